import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

from competing_bandits_agents.rl import (
    EquivariantPolicy,
    MarketVecEnv,
    MultiAgentVecEnv,
    SelfPlayVecEnv,
    from_sb3,
)
from competing_bandits_env import Player, competing_bandits_v0, simulate
from support import GRID, ID, MANY_LEARNERS, SHORT, assert_plays_parallel_games


@pytest.mark.parametrize("settings", [*GRID, SHORT | {"max_cycles": 7}])
def test_it_matches_sb3s_loop_over_single_envs(settings):
    ours, theirs = MarketVecEnv(4, **settings), DummyVecEnv([lambda: gymnasium.make(ID, **settings)] * 4)
    assert ours.seed(3) == theirs.seed(3)
    rng, episodes = np.random.default_rng(0), 0
    for _ in range(2):
        assert (ours.reset() == theirs.reset()).all()
        for _ in range(70):
            actions = rng.integers(ours.action_space.n, size=4)
            (*left, infos), (*right, expected) = ours.step(actions), theirs.step(actions)
            for a, b in zip(left, right, strict=True):
                np.testing.assert_array_equal(a, b, strict=True)
            np.testing.assert_equal(
                infos, [info if done else {} for info, done in zip(expected, left[2], strict=True)]
            )
            assert ours.reset_infos == theirs.reset_infos
            episodes += left[2].sum()
    assert episodes >= 8


def test_attributes_and_methods():
    env = MarketVecEnv(3, **SHORT)
    assert env.get_attr("action_space", [0, 2]) == [gymnasium.spaces.Discrete(10)] * 2
    assert env.env_is_wrapped(gymnasium.Wrapper) == [False] * 3
    env.set_attr("max_cycles", 1)
    env.reset()
    assert all(info["TimeLimit.truncated"] for info in env.step(np.zeros(3, int))[3])
    env.set_attr("reward", "satisfaction")
    env.set_attr("max_cycles", None)
    twin = MarketVecEnv(3, reward="satisfaction", **SHORT)
    for each in (env, twin):
        each.seed(0)
        each.reset()
    paid = [[each.step(np.zeros(3, int))[1] for _ in range(3)] for each in (env, twin)]
    assert np.array_equal(*paid) and np.any(paid)  # in the warm start, where market share pays nothing
    for name in ("observation", "rivals", "render_mode", "n_arms", "rewrd"):
        with pytest.raises(ValueError, match=name):
            env.set_attr(name, 3)
    assert env.env_method("close") == [None] * 3
    with pytest.raises(ValueError, match="applies to all"):
        env.set_attr("max_cycles", 2, indices=0)


@pytest.mark.parametrize("make", [lambda: MarketVecEnv(8, **SHORT), lambda: SelfPlayVecEnv(4, **SHORT)])
def test_sb3s_tools_work_and_a_seed_fixes_the_run(make, tmp_path):
    def run():
        env, test_env = (VecNormalize(VecMonitor(make())) for _ in range(2))
        model = PPO("MlpPolicy", env, n_steps=32, n_epochs=1, seed=0)
        for markets in (env.unwrapped, test_env.unwrapped):
            if isinstance(markets, SelfPlayVecEnv):
                markets.share(model)
        test_env.seed(1)
        callback = EvalCallback(test_env, eval_freq=32, best_model_save_path=tmp_path, verbose=0)
        model.learn(512, callback)
        return callback.best_mean_reward, evaluate_policy(model, test_env, 16, return_episode_rewards=True)

    best, (rewards, lengths) = run()
    assert (best, (rewards, lengths)) == run()
    assert np.subtract(lengths, rewards).tolist() == [SHORT["warm_start"]] * 16
    assert (tmp_path / "best_model.zip").exists()


@pytest.mark.parametrize("policy", ["MlpPolicy", EquivariantPolicy])
def test_self_play_slots_are_the_firms_of_one_market(policy):
    market = {"n_firms": 3, "head_start": 4, "incumbent": 1, "choice": "softmax", **SHORT}
    env = SelfPlayVecEnv(2, **market)
    model = PPO(policy, env, n_steps=32, learning_rate=0.01, seed=0)
    with pytest.raises(RuntimeError, match=r"env.share\(model\)"):
        env.reset()
    env.share(model)
    model.learn(400)  # the other firms must follow these updates

    env.seed(9)
    firm, totals, steps, live = from_sb3(model), np.zeros(6), np.zeros(6), np.ones(6, bool)
    observations, games = env.reset(), env.envs.games
    while live.any():
        actions = [arm_of(firm, games, slot, observations[slot]) for slot in range(6)]
        observations, rewards, dones, _ = env.step(np.array(actions))
        totals, steps, live = totals + rewards * live, steps + live, live & ~dones
    expected = [simulate([firm] * 3, 1, seed=seed, **market).market_share[0] * 30 for seed in (9, 10)]
    assert totals == pytest.approx(np.ravel(expected))
    assert (steps - totals).tolist() == [3, 7, 3] * 2  # no step without a customer


def arm_of(firm, games, slot, observation):
    """The arm that `firm` pulls in a self-play slot, with that firm's own draws for ties."""
    seed, seat = int(games.games["seed"][slot]), slot % 3
    env = competing_bandits_v0.parallel_env(config=games.config)
    observations, infos = env.reset(seed=seed)
    players = {agent: Player(firm, env, agent) for agent in env.agents}
    while env.agents:
        actions = {agent: player.act(observations[agent], infos[agent]) for agent, player in players.items()}
        if (observations[f"firm_{seat}"] == observation).all():
            return actions[f"firm_{seat}"]
        observations, _, _, _, infos = env.step(actions)
    return 0  # the slot has gone on to its next game


def test_reordering_the_arms_reorders_the_logits():
    policy = PPO(EquivariantPolicy, MarketVecEnv(1), seed=0).policy
    torch.nn.init.normal_(policy.actor.ask.weight)
    observations, order = torch.rand(5, 38), torch.randperm(10)
    shuffled = torch.cat(
        [observations[:, :30].reshape(5, 10, 3)[:, order].flatten(1), observations[:, 30:]], 1
    )
    logits, moved = (policy.get_distribution(o).distribution.logits for o in (observations, shuffled))
    assert torch.allclose(logits[:, order], moved, atol=1e-5) and logits.std() > 0.1
    assert torch.allclose(policy.predict_values(observations), policy.predict_values(shuffled), atol=1e-5)


def test_the_pooling_gradient_is_torchs():
    from competing_bandits_agents.rl.arm_network import MaxOverArms

    values, weights = torch.randint(3, (6, 4, 5)).float().requires_grad_(), torch.rand(4, 5)
    ours, theirs = (
        torch.autograd.grad(top, values, weights)[0] for top in (MaxOverArms.apply(values), values.amax(0))
    )
    assert torch.allclose(ours, theirs)


@pytest.mark.parametrize("settings", MANY_LEARNERS)
def test_the_multi_agent_form_plays_the_parallel_games(settings):
    env, rounds = MultiAgentVecEnv(3, **settings), []
    env.seed(5)
    before = env.reset()
    arms = np.random.default_rng(0).integers(env.action_space.n, size=(90, env.num_envs))
    for actions in arms:
        observations, rewards, dones, infos = env.step(actions)
        after = [info.get("terminal_observation", own) for info, own in zip(infos, observations, strict=True)]
        cut = np.array([info.get("TimeLimit.truncated", False) for info in infos])
        rounds.append((before, after, rewards, dones & ~cut))
        before = observations
    before, after, rewards, terminated = (
        np.reshape(each, (90, 3, -1, *np.shape(each)[2:])) for each in zip(*rounds, strict=True)
    )
    played = {"before": before, "after": after, "rewards": rewards, "terminated": terminated.all(axis=2)}
    assert_plays_parallel_games(settings, 5, arms.reshape(90, 3, -1), **played)


@pytest.mark.parametrize("kind", [MarketVecEnv, MultiAgentVecEnv])
def test_sb3s_own_calls_change_the_settings(kind):
    env = kind(2, horizon=9)
    calls = [
        lambda: env.set_attr("horizon", 3),
        lambda: env.env_method("change_settings", horizon=4),
        lambda: env.set_options({"horizon": 5}),
    ]
    for horizon, call in enumerate(calls, 3):
        call()
        env.reset()
        assert env.get_attr("horizon")[0] == env.env_method("current_configs")[0][1].horizon == horizon
