import gymnasium
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, max_cycles_test, parallel_api_test, parallel_seed_test, seed_test
from pettingzoo.test.state_test import state_test
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from competing_bandits_env import competing_bandits_v0 as market
from support import GRID, ID, run_python

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("settings", [{}, *GRID])
def test_pettingzoo(settings):
    parallel_api_test(market.parallel_env(**settings), num_cycles=100)
    api_test(market.env(**settings), num_cycles=100)
    parallel_seed_test(lambda: market.parallel_env(**settings))
    seed_test(lambda: market.env(**settings))
    state_test(market.env(**settings), market.parallel_env(**settings))


@pytest.mark.parametrize("settings", [{}, *GRID])
def test_max_cycles(settings):
    class Module:
        parallel_env = staticmethod(lambda **limit: market.parallel_env(**settings, **limit))
        env = staticmethod(lambda **limit: market.env(**settings, **limit))

    max_cycles_test(Module)


@pytest.mark.parametrize("settings", [{}, *GRID])
def test_gymnasium_and_sb3(settings):
    check_env(gymnasium.make(ID, **settings).unwrapped)
    sb3_check_env(gymnasium.make(ID, **settings))


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="this PettingZoo has no registry")
def test_pettingzoo_registry():
    assert len(pettingzoo.make("parallel", "competing_bandits-v0", n_firms=3).possible_agents) == 3
    assert pettingzoo.make("aec", "competing_bandits-v0", max_cycles=7).max_cycles == 7


def test_using_the_environment_loads_no_heavy_package():
    loaded = run_python(f"""
        import sys, gymnasium
        env = gymnasium.make({ID!r}, rivals=["ppo_uniform"])
        env.reset()
        env.step(0)
        print(*sys.modules)
    """).split()
    assert "numba" in loaded
    assert not {"torch", "pandas", "matplotlib", "pygame", "PIL"} & set(loaded)
