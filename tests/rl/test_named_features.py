"""A saved network finds its inputs by name, though the observation has gained features or moved them."""

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO

from competing_bandits_agents.rl import EquivariantPolicy, TrainedFirm, from_sb3, load_firm, storage
from competing_bandits_env import Player, make_policy, simulate
from competing_bandits_env.policy.fingerprint import fingerprint
from support import ID

MARKET = {"n_firms": 3, "n_arms": 4, "horizon": 60, "choice": "hardmax_random", "choice_epsilon": 0.8}
PUBLIC = MARKET | {"observation": "public", "drift": 0.05}
# The manual's layout, written out for four arms.
ARM = {"mean": 0, "spread": 1, "novelty": 2, "recent_mean": 20, "recent_spread": 21, "staleness": 22}
OWN = {"reputation": 12, "window_fill": 13, "time_left": 18, "served": 19}


def saved(path, arm, own, n_rivals=0):
    shapes = {"sense": len(arm), "embed": 32, "pool": 32 + len(own) + n_rivals, "ask": 32}
    rng = np.random.default_rng(0)
    weights = {f"{layer}.weight": rng.normal(size=(32, size)) for layer, size in shapes.items()}
    weights |= {f"{layer}.bias": rng.normal(size=32) for layer in shapes}
    storage.write(path, "firm", weights, {"layout": {"arm": arm, "own": own, "rival_reputations": n_rivals}})
    return weights


def play(firm, choices, **settings):
    """Check each of a firm's arms against the set that `choices(observation)` allows."""
    env, pulled = gymnasium.make(ID, **settings), set()
    player, (seen, info), done = Player(firm, env), env.reset(seed=0), False
    while not done:
        arm = player.act(seen, info)
        assert arm in choices(seen)
        pulled.add(arm)
        seen, _, done, _, info = env.step(info["round"] % 4)
    assert len(pulled) > 1


@pytest.mark.parametrize(
    ("arm", "own", "n_rivals"),
    [
        (["novelty", "mean"], ["served", "reputation", "time_left"], 0),
        (["staleness", "spread", "recent_mean", "mean"], ["window_fill", "reputation"], 2),
    ],
)
def test_a_firm_with_fewer_features_in_another_order_reads_the_right_ones(arm, own, n_rivals, tmp_path):
    weights = saved(tmp_path / "old.safetensors", arm, own, n_rivals)

    def layer(name, inputs):
        return inputs @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def best_arms(seen):
        arms = np.array([[seen[ARM[name] + 3 * at] for name in arm] for at in range(4)])
        embeddings = layer("embed", layer("sense", arms).clip(0)).clip(0)
        others = [*(seen[OWN[name]] for name in own), *seen[len(seen) - n_rivals :]]
        scores = embeddings @ layer("ask", layer("pool", np.r_[embeddings.max(axis=0), others]).clip(0))
        return np.flatnonzero(np.isclose(scores, scores.max(), rtol=1e-5))

    play(tmp_path / "old.safetensors", best_arms, **PUBLIC)


def test_an_index_may_list_its_features_in_any_order(tmp_path):
    weights = make_policy("generalist").weights
    names = [name.removeprefix("index.") for name in sorted(weights)]
    storage.write(tmp_path / "x.safetensors", "firm", weights, {"layout": {"index": names}})
    assert fingerprint(load_firm(tmp_path / "x.safetensors")) == fingerprint(TrainedFirm(weights))
    storage.write(tmp_path / "x.safetensors", "firm", weights, {"layout": {"index": [*names, "mood"]}})
    with pytest.raises(ValueError, match="reads 'mood', which this release does not have"):
        load_firm(tmp_path / "x.safetensors")


@pytest.mark.parametrize(
    ("arm", "own", "message"),
    [
        (["mean", "mood"], ["served"], r"x\.safetensors cannot be played: it reads 'mood'"),
        (["mean"], ["mean"], "reads 'mean'"),
        (["mean", "mean"], ["served"], "does not name each column of sense.weight once"),
    ],
)
def test_a_feature_that_cannot_be_found_is_named(arm, own, message, tmp_path):
    saved(tmp_path / "x.safetensors", arm, own)
    with pytest.raises(ValueError, match=message):
        load_firm(tmp_path / "x.safetensors")


def old_model(features, size, path, policy="MlpPolicy"):
    """A model as a release would have saved it whose observation had these features."""
    env = gymnasium.make(ID, **MARKET).unwrapped
    note = env.observation_space.market | {"features": features}
    env.observation_space = gymnasium.spaces.Box(0, 1, (size,))
    env.observation_space.market = note
    model = PPO(policy, env, seed=0)
    for parameter in model.policy.parameters():
        torch.nn.init.normal_(parameter, std=1.0 * (parameter.ndim > 1))
    model.save(path / "model")
    return PPO.load(path / "model")


@pytest.mark.parametrize("drift", [0, 0.05])
def test_an_sb3_model_with_fewer_features_in_another_order_reads_the_right_ones(drift, tmp_path):
    model = old_model([["served", "reputation"], ["novelty", "mean"]], 10, tmp_path)
    columns = [19, 12, 2, 0, 5, 3, 8, 6, 11, 9]
    firm = from_sb3(model, normalize=False)
    play(firm, lambda seen: [model.predict(seen[columns], deterministic=True)[0]], **MARKET, drift=drift)


def test_shared_weights_follow_another_order_too(tmp_path):
    arm, *others = gymnasium.make(ID, **MARKET).observation_space.market["features"]
    model = old_model([arm[::-1], *others], 20, tmp_path, EquivariantPolicy)
    columns = [2, 1, 0, 5, 4, 3, 8, 7, 6, 11, 10, 9, *range(12, 20)]
    firm = from_sb3(model, normalize=False)
    play(firm, lambda seen: [model.predict(seen[columns], deterministic=True)[0]], **MARKET)


def test_an_sb3_model_that_reads_an_unknown_feature_is_refused_by_its_name(tmp_path):
    with pytest.raises(ValueError, match="reads 'mood', which this release does not have"):
        from_sb3(old_model([["mean", "mood"]], 8, tmp_path), normalize=False)


@pytest.mark.parametrize("settings", [MARKET, PUBLIC])
def test_a_model_of_release_0_2_has_that_releases_features(settings):
    model = PPO("MlpPolicy", gymnasium.make(ID, **settings), seed=0)
    for parameter in model.policy.parameters():
        torch.nn.init.normal_(parameter, std=1.0 * (parameter.ndim > 1))
    firms, note = [make_policy(model)], vars(model.action_space).pop("market")
    model.observation_space.market = {
        name: note[name] for name in ("n_arms", "n_rivals", "drift", "every_round")
    }
    firms.append(make_policy(model))
    now, then = (simulate([firm, "TS", "TS"], 5, drift=0.05, **MARKET).regret for firm in firms)
    assert (now == then).all()
