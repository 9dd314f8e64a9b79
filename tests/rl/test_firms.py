import json
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import safetensors.numpy
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.vec_env import VecNormalize

from competing_bandits_agents.rl import (
    EquivariantPolicy,
    MarketVecEnv,
    TrainedFirm,
    firm,
    from_sb3,
    load_firm,
)
from competing_bandits_env import Player, batched, competing_bandits_v0, make_policy, simulate
from support import ID, SHORT, play_parallel

INSTANCES = ("heavy_tail", "uniform", "needle_in_haystack")
MARKET = {"horizon": 60, "choice": "hardmax_random", "choice_epsilon": 0.8}
SHIPPED = Path(firm.__file__).with_name("firms")


def scrambled(model):
    """Random weights of some size, so that the arm depends on all of the input."""
    for parameter in model.policy.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return model


@pytest.mark.parametrize(
    ("algorithm", "policy", "normalise"),
    [
        (PPO, "MlpPolicy", True),
        (A2C, "MlpPolicy", False),
        (DQN, "MlpPolicy", False),
        (RecurrentPPO, "MlpLstmPolicy", False),
    ],
)
def test_any_sb3_model_plays_as_it_predicts(algorithm, policy, normalise):
    envs = MarketVecEnv(2, **MARKET)
    envs = VecNormalize(envs) if normalise else envs
    options = (
        {"policy_kwargs": {"lstm_hidden_size": 8, "n_lstm_layers": 2}} if algorithm is RecurrentPPO else {}
    )
    model = scrambled(algorithm(policy, envs, seed=0, **options))
    envs.reset()
    result = simulate([model, "greedy"], 3, seed=2, **MARKET)

    env, arms = gymnasium.make(ID, rivals=["greedy"], **MARKET), set()
    for game in range(3):
        (observation, _), state, done = env.reset(seed=None if game else 2), None, False
        while not done:
            seen = envs.normalize_obs(observation) if normalise else observation
            action, state = model.predict(seen, state, deterministic=True)
            observation, _, done, _, info = env.step(action)
            arms.add(int(action))
        assert info["market_share"] == result.market_share[game, 0]
        assert env.unwrapped.games.games["regret"][0] == result.regret[game]
    assert len(arms) > 1

    parallel = competing_bandits_v0.parallel_env(**MARKET)
    play_parallel(parallel, [model, "greedy"], seed=2)
    assert parallel.games.games["regret"][0] == result.regret[0]
    with pytest.raises(ValueError, match="trained with n_arms=10, but this market has n_arms=3"):
        simulate([model], n_arms=3)


def test_a_model_can_sample_its_arms():
    model = PPO("MlpPolicy", MarketVecEnv(1, n_arms=2), seed=0)
    model.policy.action_net.weight.data[:] = 0
    model.policy.action_net.bias.data[:] = torch.tensor([0.2, 0.8]).log()
    result = simulate([from_sb3(model, deterministic=False)], 200, instance=[0, 1], horizon=100)
    assert result.total_reward.mean() == pytest.approx(80, abs=1.2)


def test_a_loaded_model_must_be_given_its_normaliser(tmp_path):
    envs = VecNormalize(MarketVecEnv(2, **SHORT))
    PPO("MlpPolicy", envs, n_steps=32, seed=0).learn(64).save(tmp_path / "model")
    loaded = PPO.load(tmp_path / "model")
    with pytest.raises(ValueError, match="VecNormalize"):
        from_sb3(loaded)
    assert from_sb3(loaded, normalize=envs).label == "PPO"


@pytest.mark.parametrize("settings", [{}, {"n_arms": 37}, {"n_firms": 4, "observation": "public"}])
def test_the_compiled_network_pulls_the_arm_that_torch_scores_highest(settings):
    model = scrambled(PPO(EquivariantPolicy, MarketVecEnv(1, **settings), seed=0))
    trained, env = from_sb3(model), gymnasium.make(ID, **MARKET, **settings)
    assert isinstance(trained, TrainedFirm)
    (observation, info), player, rng = env.reset(seed=0), Player(trained, env), np.random.default_rng(0)
    for _ in range(25):
        logits = model.policy.mlp_extractor.forward_actor(torch.tensor(observation[None]))[0].detach()
        assert logits[player.act(observation, info)] == pytest.approx(logits.max().item(), rel=1e-4)
        observation, _, _, _, info = env.step(rng.integers(env.action_space.n))


def test_a_saved_firm_plays_the_same_and_names_a_mismatch(tmp_path):
    model = scrambled(PPO(EquivariantPolicy, MarketVecEnv(1, n_firms=3, observation="public"), seed=0))
    path = tmp_path / "mine.safetensors"
    from_sb3(model).save(path)
    before, after = (simulate([one, "TS", "DG"], 20, n_arms=4, **MARKET) for one in (model, path))
    assert (before.regret == after.regret).all() and after.labels[0] == "mine"
    with pytest.raises(ValueError, match="public observations with n_firms=3, but this market has n_firms=2"):
        simulate([path, "TS"])
    with pytest.raises(ValueError, match="observation must be 'public' for policy 'mine'"):
        Player(path, competing_bandits_v0.parallel_env(n_firms=3))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weights, record: record.update(format_version=99), "format version 99"),
        (lambda weights, record: record["layout"]["arm"].pop(), "observation layout"),
        (lambda weights, record: record.update(kind="checkpoint"), "holds a checkpoint, not a firm"),
        (lambda weights, record: record.clear(), "is not a firm saved by this package"),
        (lambda weights, record: weights.update({"ask.bias": np.zeros(3, np.float32)}), "shapes"),
        (lambda weights, record: weights["ask.bias"].fill(np.nan), "finite"),
    ],
)
def test_a_file_that_cannot_be_played_is_refused(change, message, tmp_path):
    source = SHIPPED / "ppo_uniform.safetensors"
    with safetensors.safe_open(source, "numpy") as file:
        weights, record = (
            safetensors.numpy.load_file(source),
            json.loads(file.metadata()["competing_bandits"]),
        )
    change(weights, record)
    safetensors.numpy.save_file(
        weights, tmp_path / "x.safetensors", {"competing_bandits": json.dumps(record)}
    )
    with pytest.raises(ValueError, match=message):
        load_firm(tmp_path / "x.safetensors")


def test_a_cut_off_file_is_refused(tmp_path):
    path = Path(shutil.copy(SHIPPED / "ppo_uniform.safetensors", tmp_path))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="is damaged"):
        make_policy(path)


@pytest.mark.parametrize("instance", INSTANCES)
def test_a_shipped_firm_beats_the_papers_best_algorithm(instance):
    shipped = make_policy(f"ppo_{instance}")
    assert (SHIPPED / f"ppo_{instance}.safetensors").stat().st_size < 200_000
    assert (shipped.observation, shipped.record["settings"]["instance"]) == ("private", instance)
    paper = ("greedy", "epsilon_greedy", "thompson")

    def mean_share(policy):
        return np.mean(
            [simulate([policy, rival], 3000, instance=instance).market_share[:, 0] for rival in paper]
        )

    assert mean_share(shipped) > max(map(mean_share, paper))


def test_torchs_own_generator_is_seeded_for_a_plain_policy_and_refused_in_a_batch():
    def sample(firm):
        return torch.randint(firm.n_arms, ()).item()

    few, many = (simulate([sample], n_games, horizon=20).total_reward for n_games in (3, 9))
    assert (few == many[:3]).all()
    with pytest.raises(ValueError, match="draws from torch, which all its games would share"):
        simulate([batched(lambda firms: torch.randint(9, (len(firms),)))], 20)
