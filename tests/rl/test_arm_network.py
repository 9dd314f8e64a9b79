import gymnasium
import pytest
import torch

from competing_bandits_agents.rl import ArmNetwork, MarketVecEnv, TrainedFirm, from_torch
from competing_bandits_env import simulate
from competing_bandits_env.competing_bandits_v0 import parallel_env, vector_env
from competing_bandits_env.envs.torchrl import TorchRLMarketEnv
from competing_bandits_env.market.observation import Layout
from support import ID


def opinionated(env):
    torch.manual_seed(0)
    network = ArmNetwork(env)
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    return network


@pytest.mark.parametrize("drift", [0.0, 0.01])
def test_reordering_the_arms_reorders_the_scores(drift):
    network = opinionated(vector_env(1, n_arms=5, n_firms=3, observation="public", drift=drift))
    layout, order = Layout(5, 2, bool(drift)), [3, 0, 4, 1, 2]
    observations = torch.rand(7, 3, layout.size)
    shuffled = observations.clone()
    for columns in (each for each in layout.positions().values() if len(each) == 5):
        shuffled[..., columns] = observations[..., columns[order]]
    scores = network(observations)
    assert scores.shape == (7, 3, 5) and scores.std(-1).min() > 0.01
    torch.testing.assert_close(network(shuffled), scores[..., order], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(network(observations[2, 1]), scores[2, 1], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gymnasium.make(ID),
        lambda: gymnasium.make(ID).observation_space,
        lambda: gymnasium.make_vec(ID, 2),
        lambda: parallel_env().observation_space("firm_1"),
        parallel_env,
        MarketVecEnv,
        TorchRLMarketEnv,
    ],
)
def test_it_takes_any_environment_or_space(make):
    assert ArmNetwork(make())(torch.rand(38)).shape == (10,)


def test_its_compiled_firm_plays_the_games_that_it_played():
    """In the ranked view, so that both break ties between like arms alike."""
    envs = vector_env(1, rivals=["greedy"], horizon=200, view="ranked", stride=0.25, drift=0.01)
    network, shares = opinionated(envs), []
    for seed in range(20):
        observations, over = envs.reset(seed=seed)[0], False
        while not over:
            observations, _, over, _, infos = envs.step(
                network(torch.tensor(observations)).argmax(-1).numpy()
            )
        shares.append(infos["market_share"].item())
    firm = from_torch(network, envs)
    assert isinstance(firm, TrainedFirm) and len(set(shares)) > 3
    played = [simulate([firm, "greedy"], 1, seed=seed, config=envs.config) for seed in range(20)]
    assert [result.market_share[0, 0] for result in played] == shares


def test_it_learns_under_vmap_as_torchrl_calls_it():
    network, observations = opinionated(vector_env(1)), torch.rand(3, 4, 38)
    plain, mapped = (
        torch.autograd.grad(call(observations).square().mean(), network.sense.weight)[0]
        for call in (network, torch.vmap(network))
    )
    torch.testing.assert_close(mapped, plain, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda: ArmNetwork(38), "one of our environments"),
        (lambda: ArmNetwork(gymnasium.make("CartPole-v1")), "one of our environments"),
        (lambda: ArmNetwork(vector_env(1, view="raw")), "view='raw' shows none"),
        (lambda: ArmNetwork(vector_env(1))(torch.rand(2, 76)), r"\(\.\.\., 38\)"),
    ],
)
def test_slips_are_named(slip, message):
    with pytest.raises(ValueError, match=message):
        slip()
