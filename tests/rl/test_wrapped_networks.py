"""A torch module behind wrappers wins the shares that it wins in its own environment, or is refused."""

import copy

import gymnasium
import numpy as np
import pytest
import supersuit
import torch
from gymnasium import wrappers
from pettingzoo.utils import BaseParallelWrapper, OrderEnforcingWrapper
from pettingzoo.utils import wrappers as pettingzoo_wrappers
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

from competing_bandits_agents.rl import MarketVecEnv, from_torch
from competing_bandits_env import competing_bandits_v0, simulate
from competing_bandits_env.policy.fingerprint import fingerprint
from support import ID, run_python

MARKET = {"horizon": 40, "warm_start": 3, "choice": "softmax", "choice_temperature": 0.5}
N_GAMES = 12


@pytest.fixture
def network():
    torch.manual_seed(0)
    layer = torch.nn.Linear(38, 10).requires_grad_(False)
    torch.nn.init.normal_(layer.weight)
    return layer


def arms(network, seen):
    return network(torch.as_tensor(seen, dtype=torch.float32)).argmax(-1).numpy()


def single():
    return gymnasium.make(ID, rivals=["greedy"], **MARKET)


def parallel():
    return competing_bandits_v0.parallel_env(rivals=["greedy"], **MARKET)


def own_shares(network, env):
    """From the user's own loop over a Gymnasium or PettingZoo environment."""
    shares, is_single = [], isinstance(env, gymnasium.Env)
    for game in range(N_GAMES):
        (seen, _), done = env.reset(seed=None if game else 0), False
        while not done:
            outcome = env.step(
                arms(network, seen) if is_single else {"firm_0": arms(network, seen["firm_0"])}
            )
            seen, (done, _, info) = (
                outcome[0],
                (each if is_single else each["firm_0"] for each in outcome[2:]),
            )
        shares.append(info["market_share"])
    return shares


def shares(firm):
    return simulate([firm, "greedy"], N_GAMES, **MARKET).market_share[:, 0].tolist()


def test_a_vec_normalize_is_applied_as_it_stood(network):
    env = VecMonitor(VecNormalize(MarketVecEnv(1, ["greedy"], **MARKET)))
    env.seed(5)
    env.reset()
    for step in range(200):
        env.step(np.array([step % 10]))
    firm, expected, env.venv.training = from_torch(network, env), [], False
    env.seed(0)
    seen = env.reset()
    while len(expected) < N_GAMES:
        seen, _, (done,), (info,) = env.step(arms(network, seen))
        expected += [info["market_share"]] if done else []
    env.venv.obs_rms.mean += 1  # the firm has its own copy
    assert shares(firm) == expected != own_shares(network, single())


class Centring(gymnasium.Wrapper):
    def reset(self, **options):
        seen, info = super().reset(**options)
        return 4 * seen - 2, info

    def step(self, action):
        seen, *rest = super().step(action)
        return 4 * seen - 2, *rest


class CentringFirms(BaseParallelWrapper):
    def reset(self, seed=None, options=None):
        seen, infos = super().reset(seed, options)
        return {firm: 4 * each - 2 for firm, each in seen.items()}, infos

    def step(self, actions):
        seen, *rest = super().step(actions)
        return {firm: 4 * each - 2 for firm, each in seen.items()}, *rest


class Bonus(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward + self.bonus()

    def bonus(self):
        return 1.0


class BonusAndCentring(Centring, Bonus):
    pass


def patched():
    env = wrappers.TimeLimit(single(), 99)
    inner = Centring(env.env)
    env.reset, env.step = inner.reset, inner.step
    return env


def rescaled_by_pettingzoo():
    if not hasattr(pettingzoo_wrappers, "RescaleObservationParallelV1"):
        pytest.skip("This PettingZoo has no observation wrappers.")
    return pettingzoo_wrappers.RescaleObservationParallelV1(parallel(), -2.0, 2.0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Monitor(Centring(single())),
        lambda: BonusAndCentring(single()),
        patched,
        lambda: CentringFirms(parallel()),
        rescaled_by_pettingzoo,
        lambda: supersuit.normalize_obs_v0(parallel(), -2.0, 2.0),
    ],
)
def test_an_unknown_wrapper_needs_the_users_function(make, network):
    env = make()
    with pytest.raises(ValueError, match="normalize=function"):
        from_torch(network, env)
    firm = from_torch(network, env, normalize=lambda seen: 4 * seen - 2)
    assert shares(firm) == own_shares(network, env) != own_shares(network, single())


@pytest.mark.parametrize(
    "make",
    [
        lambda: wrappers.RecordEpisodeStatistics(
            wrappers.NormalizeReward(wrappers.FlattenObservation(single()))
        ),
        lambda: Bonus(wrappers.ClipReward(Monitor(single()), 0, 0.5)),
        lambda: supersuit.clip_reward_v0(parallel()),
    ],
)
def test_wrappers_that_change_nothing_need_no_word(make, network):
    env = make()
    assert shares(from_torch(network, env)) == own_shares(network, env)


def test_every_kind_of_environment_is_looked_into(network):
    expected = own_shares(network, single())
    for env in (
        OrderEnforcingWrapper(competing_bandits_v0.env()),
        DummyVecEnv([single]),
        gymnasium.make_vec(ID, 2, "sync"),
        wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec(ID, 2)),
    ):
        assert shares(from_torch(network, env)) == expected


def test_a_wrapper_of_actions_is_refused(network):
    with pytest.raises(ValueError, match="shared_wrapper"):
        from_torch(network, supersuit.sticky_actions_v0(parallel(), 0.1))
    for normalize in (None, False, np.sqrt):
        with pytest.raises(ValueError, match="changes actions"):
            from_torch(
                network, wrappers.TransformAction(single(), lambda arm: 9 - arm, None), normalize=normalize
            )


def test_running_statistics_are_never_moved_and_must_be_frozen(network):
    env = wrappers.NormalizeObservation(single())
    own_shares(network, env)
    before = copy.deepcopy(vars(env.obs_rms))

    def normalize(seen):
        return np.array([env.observation(row) for row in seen])

    with pytest.raises(ValueError, match="freeze them"):
        from_torch(network, env, normalize=normalize)
    np.testing.assert_equal(vars(env.obs_rms), before)
    env.update_running_mean = False
    assert shares(from_torch(network, env, normalize=normalize)) == own_shares(network, env)


SCRIPT = """
import gymnasium, numpy, torch
from competing_bandits_agents.rl import from_torch

steps = []

class Counting(gymnasium.wrappers.NormalizeObservation):
    def step(self, action):
        steps.append(action)
        return super().step(action)

env = Counting(gymnasium.make("competing_bandits_env:CompetingBandits-v0"))
env.reset(seed=0)

def scale(row):
    return env.observation(row)

def normalize(seen):
    return numpy.array([scale(row) for row in seen])

try:
    from_torch(torch.nn.Linear(38, 10), env, normalize=normalize)
except ValueError as error:
    print("freeze" in str(error), round(env.obs_rms.count))
env.step(7)
print(steps)
"""


def test_a_function_in_a_script_or_a_module_leaves_its_globals_alone(tmp_path):
    (tmp_path / "mine.py").write_text(SCRIPT, encoding="utf-8")
    assert run_python(SCRIPT + "import mine", cwd=tmp_path).split() == ["True", "1", "[7]"] * 2


def test_a_game_under_way_goes_on_undisturbed(network):
    envs = [Centring(single()) for _ in range(2)]
    for env in envs:
        env.reset(seed=0)
        env.step(3)
    from_torch(network, envs[0], normalize=lambda seen: 4 * seen - 2)
    np.testing.assert_equal(*([env.step(1), env.reset()] for env in envs))


@pytest.mark.parametrize(
    ("normalize", "message"),
    [
        (True, "False, a VecNormalize or a function"),
        (lambda seen: seen - seen.mean(), "each row by itself"),
        (lambda seen: seen.clamp(0, 1), "must take a NumPy array"),
        (lambda seen: seen[:, :30], "cannot play"),
    ],
)
def test_slips_in_the_function_are_named(normalize, message, network):
    with pytest.raises(ValueError, match=message):
        from_torch(network, single(), normalize=normalize)


def test_a_folder_tells_firms_apart_by_their_preprocessing(network):
    def code(scale):
        firm = from_torch(network, single(), normalize=scale and (lambda seen: scale * seen))
        return fingerprint(firm)

    assert code(2) == code(2) != code(3) != code(False) == code(None)
