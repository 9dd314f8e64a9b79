"""A stored `get_state()` must go on for good. Running this file made `stored-states/`.

If a record's layout or a policy's memory has to change, raise `saved_states.FORMAT_VERSION`, convert these
states when they are read, and store the new format beside them.
"""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from competing_bandits_env import competing_bandits_v0
from competing_bandits_env.market.state import FirmState, GameState
from competing_bandits_env.policy.saved_states import FORMAT_VERSION

STORED = Path(__file__).with_name("stored-states")
RIVALS = ["greedy", "thompson", "ucb", "generalist", "ppo_uniform"]
EVEN = {"choice": "hardmax_random", "choice_epsilon": 0.9}  # so that every rival keeps playing
EXTRAS = {"head_start": 5, "entry": (0, 3, 0), "drift": 0.02, "data_sharing": 0.3, "externality": 1.0}
EXTRAS |= {"reputation": "discounted", "choice": "softmax", "choice_temperature": 0.3, "render_mode": "ansi"}
OPTIONS = {"view": "ranked", "stride": 0.2, "reward": "shaped", "observation": "public"}
ENVS = {
    "rivals": lambda: gymnasium.make_vec(
        "competing_bandits_env:CompetingBandits-v0", 3, rivals=RIVALS, horizon=900, **EVEN
    ),
    "options": lambda: competing_bandits_v0.vector_env(2, ["thompson"], horizon=90, **EXTRAS, **OPTIONS),
}


def play(envs, n_steps):
    told, rng = [], np.random.default_rng(0)
    for _ in range(n_steps):
        observations, rewards, *_, infos = envs.step(rng.integers(3, size=envs.action_space.shape))
        told += [
            observations.ravel(),
            rewards.ravel(),
            infos["round"].ravel(),
            envs.games.games["regret"].copy(),
        ]
    return np.concatenate(told)


def in_mid_game(name):
    envs = ENVS[name]()
    envs.reset(seed=0)
    play(envs, 40)
    return envs


def layout():
    """Each structure's size, its fields' types and offsets, and then its arrays in order."""
    return {
        struct.__name__: [
            f"{struct.dtype.itemsize} bytes",
            *(f"{name}: {kind} at {offset}" for name, (kind, offset) in struct.dtype.fields.items()),
            *(f"{name}: array of {kind}" for name, kind in struct.arrays().items()),
        ]
        for struct in (GameState, FirmState)
    }


def test_a_record_has_the_layout_of_its_format_version():
    assert layout() == json.loads((STORED / f"{FORMAT_VERSION}-layout.json").read_bytes())


@pytest.mark.parametrize("name", ENVS)
def test_a_stored_state_goes_on_as_an_unbroken_game_does(name):
    envs = ENVS[name]()
    envs.set_state((STORED / f"1-{name}.bin").read_bytes())
    unbroken = in_mid_game(name)
    # Another processor may round the floats of either width differently.
    records = [each.games.records.data for each in (envs, unbroken)]
    with np.errstate(all="ignore"):
        as_doubles, as_floats = (
            np.isclose(*(each.view(kind).ravel() for each in records), 1e-5, 0, equal_nan=True)
            for kind in (np.float64, np.float32)
        )
    assert (as_doubles | as_floats.reshape(-1, 2).all(axis=1)).all()
    np.testing.assert_allclose(play(envs, 200), play(unbroken, 200), rtol=1e-6, atol=1e-7)


def record():
    STORED.mkdir(exist_ok=True)
    files = {f"{name}.bin": in_mid_game(name).get_state() for name in ENVS}
    for name, contents in (files | {"layout.json": json.dumps(layout(), indent=1).encode() + b"\n"}).items():
        with (STORED / f"{FORMAT_VERSION}-{name}").open("xb") as file:
            file.write(contents)


if __name__ == "__main__":
    record()
