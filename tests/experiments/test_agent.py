"""An agent that is scored through its own environment plays the games that a policy gets."""

import functools

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import FrameStackObservation, TimeLimit, vector

from competing_bandits_env import Agent, Scenario, batched, benchmark, competing_bandits_v0, simulate
from competing_bandits_env.market.steps import StepOptions

ID = "CompetingBandits-v0"
LATE = Scenario("Late", "thompson", {"horizon": 60, "head_start": 20, "incumbent": 1, "warm_start": 0})
THREE = Scenario("Three", "ucb", {"horizon": 40, "n_firms": 3, "choice": "softmax"})
GAMES = {
    "n_games": 23,
    "scenarios": ["Short", LATE, THREE, Scenario("Alone", "ucb", {"horizon": 5, "n_firms": 1})],
    "seeds": [0, 4],
}


def markets(num_envs=5, **options):
    return functools.partial(gymnasium.make_vec, ID, num_envs, **options)


def best_mean(observations):
    return np.asarray(observations)[..., 0:30:3].argmax(-1)


def greedy(observations, state, starts):
    return best_mean(observations), state


@functools.cache
def greedy_shares():
    return benchmark("greedy(ties=first)", **GAMES).shares


def negated(**market):
    return vector.RecordEpisodeStatistics(vector.TransformObservation(markets()(**market), np.negative))


def stacked(**market):
    wrappers = [lambda env: FrameStackObservation(env, 3)]
    return gymnasium.make_vec(ID, 3, vectorization_mode="sync", wrappers=wrappers, **market)


@pytest.mark.parametrize(
    ("make_env", "unwrap"),
    [
        *((markets(size), np.asarray) for size in (1, 5, 23, 40)),
        (markets(autoreset_mode="same_step", reward="shaped"), np.asarray),
        (lambda **market: vector.DictInfoToList(markets(autoreset_mode="same_step")(**market)), np.asarray),
        (negated, np.negative),
        (stacked, lambda frames: frames[:, -1]),
        (functools.partial(competing_bandits_v0.vector_env, 4), np.asarray),
    ],
)
def test_any_batch_and_wrapper_plays_the_policys_games(make_env, unwrap):
    sizes = set()

    def choose(observations, state, starts):
        sizes.add(len(observations))
        return best_mean(unwrap(observations)), None

    result = benchmark(Agent(choose, make_env, "mine"), **GAMES)
    np.testing.assert_array_equal(result.shares, greedy_shares())
    assert (result.firm, len(sizes)) == ("mine", 1)


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_a_recurrent_agent_with_a_view_and_a_stride(mode):
    """It counts its steps, and takes the second rank in every third."""

    def choose(observations, steps, starts):
        steps = np.where(starts, 0, steps) + 1
        return (steps % 3 == 0).astype(int), steps

    @batched(memory=1)
    def policy(firms):
        firms.memory[:, 0] += 1
        return (firms.memory[:, 0] % 3 == 0).astype(int)

    policy.step_options = StepOptions("ranked", 0.25)
    agent = Agent(choose, markets(view="ranked", stride=0.25, autoreset_mode=mode))
    np.testing.assert_array_equal(benchmark(agent, **GAMES).shares, benchmark(policy, **GAMES).shares)


class Reseeding(gymnasium.Wrapper):
    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=0)


def wrapped(wrapper):
    return markets(vectorization_mode="sync", wrappers=[wrapper])


@pytest.mark.parametrize(
    ("choose", "make_env", "message"),
    [
        (greedy, lambda **market: gymnasium.make(ID, **market), "must be a vector environment"),
        (greedy, lambda **market: None, "must be a vector environment"),
        (greedy, lambda **market: gymnasium.make_vec("CartPole-v1", 2), "of this market"),
        (greedy, lambda rivals, **market: markets()(**market), "pass on its keywords"),
        (greedy, lambda rivals, **market: markets()(rivals=rivals), "pass on its keywords"),
        (greedy, markets(ranges={"loyalty": (0, 0.1)}), "pass on its keywords"),
        (greedy, markets(max_cycles=25), "cut a game short"),
        (greedy, wrapped(lambda env: TimeLimit(env, 5)), "cut a game short"),
        (greedy, wrapped(Reseeding), "left the benchmark's games"),
        (greedy, markets(observation="public"), "which Drift hides"),
        (lambda observations, *_: best_mean(observations), markets(2), r"must be \(actions, state\)"),
        (greedy, "CompetingBandits-v0", "make_env must be a function"),
    ],
)
def test_slips_are_named(choose, make_env, message):
    with pytest.raises(ValueError, match=message):
        benchmark(Agent(choose, make_env), 4, scenarios=["Drift"])


def test_an_agent_is_not_a_policy():
    with pytest.raises(ValueError, match=r"A policy must be.*got Agent"):
        simulate([Agent(greedy, markets()), "greedy"], 2)
