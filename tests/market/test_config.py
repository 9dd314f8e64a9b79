import dataclasses
import re

import gymnasium
import numpy as np
import pytest

from competing_bandits_env import MarketConfig, competing_bandits_v0, simulate
from support import ID

INTERFACES = [
    MarketConfig,
    competing_bandits_v0.parallel_env,
    competing_bandits_v0.env,
    lambda **settings: gymnasium.make(ID, **settings),
    lambda **settings: gymnasium.make_vec(ID, 2, **settings),
    lambda **settings: simulate(["greedy", "greedy"], 1, **settings),
]
BAD = [
    ({"horizn": 5}, "Unknown setting 'horizn'. Did you mean 'horizon'?"),
    ({"horizon": 2.5}, "horizon must be a whole number from 1 to 1,000,000,000; got 2.5"),
    ({"horizon": 0}, "horizon must be a whole number from 1"),
    ({"horizon": 10**10}, "got 10000000000"),
    ({"horizon": "9"}, "got '9'"),
    ({"window": float("nan")}, "window must be a whole number from 1 to 1,000,000; got nan"),
    ({"warm_start": True}, "warm_start must be a whole number"),
    ({"n_arms": 10**9}, "n_arms must be a whole number from 1 to 10,000"),
    ({"instance": "heavytail"}, "Did you mean 'heavy_tail'?"),
    ({"instance": [0.5, 1.2]}, "instance[1] must be a number of at least 0 and at most 1; got 1.2"),
    ({"instance": np.array([np.nan])}, "instance[0] must be a number of at least 0 and at most 1; got nan"),
    ({"instance": []}, "a list of 1 to 10,000 means"),
    ({"instance": 0.5}, "a list of means or a callable"),
    ({"instance": [0.5, 0.3], "n_arms": 3}, "n_arms must be 2"),
    ({"choice_epsilon": 0.1}, "applies only to choice='hardmax_random', but choice is 'hardmax'"),
    ({"choice": "hardmax_random", "choice_temperature": 1}, "applies only to choice='softmax'"),
    ({"choice": "softmax", "choice_temperature": 0}, "choice_temperature must be a number above 0; got 0"),
    ({"choice": "hardmax_random", "choice_epsilon": 2}, "at most 1; got 2"),
    ({"incumbent": 2}, "incumbent must be a whole number from 0 to 1"),
    ({"externality": -1}, "externality must be a number of at least 0"),
    ({"externality_bias": float("inf")}, "externality_bias must be a number above 0; got inf"),
    ({"externality_bias": [1, 2]}, "one for each of the 10 arms"),
    ({"externality_scope": "firms"}, "Did you mean 'firm'?"),
    ({"reputation": "discount"}, "Did you mean 'discounted'?"),
    ({"review_rate": [0.5]}, "review_rate must be one chance, or two"),
    ({"review_rate": (0.5, 2)}, "review_rate[1] must be"),
    ({"loyalty": -0.1}, "loyalty must be a number of at least 0"),
    ({"entry": [5, 5]}, "entry must be 0 for at least one firm"),
    ({"entry": 100}, "a list with a round for each of the 2 firms"),
    ({"entry": [0, 1, 2], "n_firms": 2}, "a round for each of the 2 firms"),
    ({"data_sharing": 50}, "data_sharing must be a number of at least 0 and at most 1"),
    ({"drift": float("nan")}, "drift must be"),
    ({"choice": "softmax(temp=1)"}, "Unknown softmax option 'temp'"),
    ({"choice": "softmax(temperature=1)", "choice_temperature": 2}, "Keep one"),
]


@pytest.mark.parametrize(("settings", "message"), BAD)
def test_every_interface_refuses_a_bad_setting(settings, message):
    for make in INTERFACES:
        with pytest.raises(ValueError, match=re.escape(message)):
            make(**settings)


def test_settings_are_normalised_and_frozen():
    config = MarketConfig(horizon=1e4, window=np.int32(5), instance=np.array([0.5, 0.25]))
    assert (config.horizon, config.window, config.instance, config.n_arms) == (10_000, 5, (0.5, 0.25), 2)
    assert MarketConfig(**config.to_dict()) == config
    with pytest.raises(dataclasses.FrozenInstanceError):
        config.horizon = 3


def test_replace_drops_what_a_change_outdates():
    config = MarketConfig(choice="hardmax_random")
    assert (config.choice_epsilon, config.replace(choice="softmax").choice_temperature) == (0.1, 0.05)
    assert MarketConfig(choice="hardmax_random(epsilon=0.1)", entry=[0, 0], review_rate=(1, 1)) == config
    assert config.replace(instance=[0.1, 0.2]).n_arms == 2


def test_the_number_of_firms_must_match_those_given():
    with pytest.raises(ValueError, match="n_firms must be 2, the number of firms given"):
        simulate(["greedy", "greedy"], n_firms=3)
    assert gymnasium.make(ID, rivals=["greedy"] * 3, incumbent=3).unwrapped.config.n_firms == 4


@pytest.mark.parametrize(
    ("means", "message"), [([0.5], "n_arms = 10 means"), ([2] * 10, r"n_arms\)\[0\] must be")]
)
def test_a_callable_instance_is_checked(means, message):
    with pytest.raises(ValueError, match=message):
        simulate(["greedy"], 1, instance=lambda rng, n_arms: means)


def test_an_instance_that_ignores_its_generator_is_refused():
    with pytest.raises(ValueError, match="different means for the same rng"):
        simulate(["greedy"], 1, instance=lambda rng, n_arms: np.random.rand(n_arms))
