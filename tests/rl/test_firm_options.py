"""A network that learned with a view or a stride plays as a firm the games that it played in training."""

import json

import gymnasium
import numpy as np
import pytest
import safetensors
import torch
from stable_baselines3 import PPO

from competing_bandits_agents.rl import (
    EquivariantPolicy,
    MarketVecEnv,
    TrainedFirm,
    from_sb3,
    load_firm,
    train,
)
from competing_bandits_env import batched, competing_bandits_v0, make_policy, simulate
from competing_bandits_env.envs.sb3 import MultiAgentVecEnv
from competing_bandits_env.policy.fingerprint import fingerprint
from support import ID

SEED, N_GAMES = 5, 3
BASE = {"n_arms": 4, "horizon": 60, "warm_start": 3, "window": 8, "instance": "uniform"}
BASE |= {"choice": "hardmax_random", "choice_epsilon": 0.5}
MARKETS = {
    "plain": BASE,
    "public drift": BASE | {"n_firms": 3, "observation": "public", "drift": 0.05, "data_sharing": 0.3},
    "late": BASE | {"head_start": 6, "incumbent": 1, "incumbent_keeps": "reputation", "warm_start": 0},
}
OPTIONS = [{"view": "ranked"}, {"stride": 0.3}, {"view": "ranked", "stride": 0.3}]


def scrambled(network, seed=0):
    """Random weights of some size, so that the arm depends on all of the input."""
    generator = torch.Generator().manual_seed(seed)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.5, generator=generator)
    return network


def outcome(env):
    games = env.unwrapped.games
    return (
        games.games["regret"][0],
        games.competition_rewards()[0],
        *games.firms["won"][0] / env.unwrapped.horizon,
    )


def in_training(act, settings, n_learners):
    """The outcomes of `act(observations, state) -> (actions, state)`. With 0 learners, in Gymnasium."""
    rivals, outcomes = ["thompson"] * (settings.get("n_firms", 2) - max(n_learners, 1)), []
    if n_learners:
        env = competing_bandits_v0.parallel_env(rivals=rivals, **{"n_firms": 2} | settings)
    else:
        env = gymnasium.make(ID, rivals=rivals, **settings)
    for game in range(N_GAMES):
        (seen, _), state, done = env.reset(seed=None if game else SEED), None, False
        while not done:
            actions, state = act(np.stack(list(seen.values()) if n_learners else [seen]), state)
            seen, _, done, *_ = env.step(dict(zip(seen, actions, strict=True)) if n_learners else actions[0])
            done = not env.agents if n_learners else done
        outcomes.append(outcome(env))
    return np.array(outcomes)


def as_firm(firm, settings, n_learners):
    market = {
        name: value for name, value in settings.items() if name not in ("view", "stride", "observation")
    }
    firms = [firm] * max(n_learners, 1)
    result = simulate(
        firms + ["thompson"] * (settings.get("n_firms", 2) - len(firms)), N_GAMES, seed=SEED, **market
    )
    return np.column_stack([result.regret, result.total_reward, result.market_share])


def vec_env(settings, n_learners):
    return (MultiAgentVecEnv if n_learners else MarketVecEnv)(1, **settings)


def predicting(model):
    return lambda seen, state: model.predict(seen, state, deterministic=True)


def equivariant(settings, n_learners=0):
    model = PPO(EquivariantPolicy, vec_env(settings, n_learners), seed=0)
    scrambled(model.policy)
    return model


@pytest.mark.parametrize("n_learners", [0, 1, 2])
@pytest.mark.parametrize("stride", [0, 0.3])
@pytest.mark.parametrize("market", MARKETS)
def test_a_compiled_network_plays_the_ranked_view_as_torch_did(market, stride, n_learners, tmp_path):
    settings = MARKETS[market] | {"view": "ranked", "stride": stride}
    model = equivariant(settings, n_learners)
    from_sb3(model).save(tmp_path / "firm.safetensors")
    expected = in_training(predicting(model), settings, n_learners)
    assert (as_firm(tmp_path / "firm.safetensors", settings, n_learners) == expected).all()


@pytest.mark.parametrize("n_learners", [0, 1, 2])
@pytest.mark.parametrize("market", MARKETS)
def test_a_compiled_network_holds_an_arm_that_torch_scores_highest(market, n_learners, tmp_path):
    """Without the ranked view it draws among the arms that tie, so its own draws lead the game here."""
    settings = MARKETS[market] | {"stride": 0.3}
    model = equivariant(settings, n_learners)
    from_sb3(model).save(tmp_path / "firm.safetensors")
    firm = load_firm(tmp_path / "firm.safetensors")

    @batched(observation=firm.observation, every_round=bool(n_learners))
    def in_torch(firms):
        logits = model.policy.mlp_extractor.forward_actor(torch.tensor(firms.observation)).detach().numpy()
        tied = logits >= logits.max(axis=1, keepdims=True) - 1e-5
        return (tied.cumsum(axis=1) > (firms.random() * tied.sum(axis=1)).astype(int)[:, None]).argmax(axis=1)

    in_torch.step_options = firm.step_options
    assert firm.step_options == (None, 0.3)
    assert (as_firm(firm, settings, n_learners) == as_firm(in_torch, settings, n_learners)).all()


def test_only_a_firm_with_options_has_a_new_fingerprint_and_format(tmp_path):
    weights = make_policy("ppo_uniform").weights
    options = [{}, *OPTIONS, {"stride": 0.2}, {"stride": 0.2, "every_round": True}]
    prints = []
    for each in options:
        TrainedFirm(weights, **each).save(tmp_path / "firm.safetensors")
        with safetensors.safe_open(tmp_path / "firm.safetensors", "numpy") as file:
            assert json.loads(file.metadata()["competing_bandits"])["format_version"] == 2 + bool(each)
        loaded = load_firm(tmp_path / "firm.safetensors")
        assert (loaded.options, loaded.record) == (each, {})
        prints.append(fingerprint(loaded))
    assert len(set(prints)) == len(options) and prints[0] == fingerprint(
        [TrainedFirm, sorted(weights.items())]
    )


def test_a_search_keeps_the_options_of_its_start_when_it_resumes(tmp_path):
    options = {"view": "ranked", "stride": 0.3, "every_round": True}
    start = TrainedFirm(make_policy("ppo_uniform").weights, **options)
    for steps in (60, 120):
        firm = train(
            tmp_path, ["greedy"], start=start, steps=steps, eval_games=10, horizon=30, progress=False
        )
        assert firm.options == options


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("generalist", {"stride": 0.2}, "index has no view and no stride"),
        ("ppo_uniform", {"view": "raw"}, "view must be"),
        ("ppo_uniform", {"stride": 4}, "stride must be"),
    ],
)
def test_options_that_a_firm_cannot_play_are_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        TrainedFirm(make_policy(name).weights, **options)


def test_shared_weights_refuse_the_raw_view():
    with pytest.raises(ValueError, match="view='raw' shows none"):
        PPO(EquivariantPolicy, MarketVecEnv(1, view="raw"))
