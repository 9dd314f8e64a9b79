"""An agent of any library, which the benchmark plays through the environment and the user's wrappers."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.checks import is_list, refusal
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import make_policy
from competing_bandits_env.policy.fingerprint import describe_market
from competing_bandits_env.scenarios import Scenario


@dataclass(frozen=True)
class Agent:
    """An agent that `benchmark` plays through its own environment, on the very games that a policy gets.

    Args:
        choose: `choose(observations, state, starts)` returns `(actions, state)`, as SB3's `predict` does. It
            always gets the whole batch. `state` is None at first, and `starts` marks the rows of new games.
        make_env: `make_env(**market)` returns a vector environment in this process, Gymnasium's or SB3's,
            with any options and wrappers. It must pass on `market`, a scenario's settings and rivals.
        label: Its name in results.
    """

    choose: Callable[[Any, Any, NDArray[np.bool_]], tuple[Any, Any]]
    make_env: Callable[..., Any]
    label: str = "agent"

    def __post_init__(self) -> None:
        for name in ("choose", "make_env"):
            if not callable(getattr(self, name)):
                raise refusal(name, getattr(self, name), "a function")


def observation_of(agent: Agent, scenario: Scenario) -> str:
    """Whether an agent's environment is private or public. This also checks that it plays the scenario."""
    with _opened(agent, scenario) as (_, markets):
        return max(market.observation for market in markets)


def play_agent(agent: Agent, scenario: Scenario, seed: int, n_games: int) -> NDArray[np.float64]:
    """The agent's share of each of a seed's first games.

    Each copy plays a stretch of them in order, and then spare games until all the copies have finished.
    """
    n_rounds = MarketConfig(**scenario.settings).n_rounds
    with _opened(agent, scenario) as (env, markets):
        shares = np.zeros((env.num_envs, -(-n_games // env.num_envs)))
        first, finished = np.arange(env.num_envs) * shares.shape[1], np.zeros(env.num_envs, int)
        wanted = (n_games - first).clip(0, shares.shape[1])
        observations, state, before = _start(env, markets, seed, first), None, first - 1
        while (finished < wanted).any():
            games = _games_under_way(markets, seed, first + finished)
            answer, before = agent.choose(observations, state, games != before), games
            if not (isinstance(answer, tuple) and len(answer) == 2):
                raise refusal("What choose returns", answer, "(actions, state), with None for no state")
            actions, state = answer
            observations, _, *endings, infos = env.step(actions)  # SB3 has one ending, and Gymnasium two
            for slot in np.flatnonzero(sum(map(np.asarray, endings))).tolist():
                if _final(infos, slot, "round") != n_rounds:
                    raise ValueError("The agent's environment cut a game short. Score it with no time limit.")
                if finished[slot] < wanted[slot]:
                    shares[slot, finished[slot]] = _final(infos, slot, "market_share")
                finished[slot] += 1
    return shares.ravel()[:n_games]


@contextlib.contextmanager
def _opened(agent: Agent, scenario: Scenario) -> Iterator[tuple[Any, list[Any]]]:
    """The agent's environment for a scenario, and this package's own within it."""
    rivals = list(map(make_policy, scenario.rivals))
    env = agent.make_env(rivals=rivals, **scenario.settings)
    markets = _markets_in(env)
    if sum(market.games.n_slots for market in markets) != getattr(env, "num_envs", None):
        raise refusal(
            "What make_env returns",
            type(env).__name__,
            "a vector environment of this market in this process, Gymnasium's or SB3's. For wrappers of a "
            "single environment, use make_vec(..., vectorization_mode='sync', wrappers=[...])",
        )
    with contextlib.closing(env):
        asked = [describe_market(MarketConfig(**scenario.settings))], [[rival.label] for rival in rivals]
        for games in (market.games for market in markets):
            made = (
                list(map(describe_market, games.configs)),
                [[p.label for p in pool] for pool in games.pools],
            )
            if made != asked:
                raise ValueError(
                    f"make_env was asked for the settings and rivals {asked}, but made {made}. Let it pass "
                    "on its keywords, and add no setting or rival of its own."
                )
        yield env, markets


def _markets_in(env: Any) -> list[Any]:
    env = getattr(env, "unwrapped", env)
    if hasattr(env, "queue_games"):
        return [env]
    inner = getattr(env, "envs", [])
    return [market for each in (inner if is_list(inner) else [inner]) for market in _markets_in(each)]


def _start(env: Any, markets: list[Any], seed: int, first: NDArray[np.int64]) -> Any:
    env.reset()  # SB3 keeps a seed until the next reset, where it would replace ours
    for market, indices in zip(markets, np.split(first, len(markets)), strict=True):
        market.queue_games(seed, indices)
    outcome = env.reset()
    is_sb3 = hasattr(env, "reset_infos")
    return outcome if is_sb3 else outcome[0]


def _games_under_way(markets: list[Any], seed: int, due: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each copy's game. It is the one that is due, or the last one while that waits for its autoreset."""
    seeds, games = (np.concatenate([m.games.games[name] for m in markets]) for name in ("seed", "index"))
    if (seeds != seed).any() or ((games != due) & (games != due - 1)).any():
        raise ValueError(
            "The agent's environment left the benchmark's games. A wrapper must not seed it, or reset it "
            "except between games."
        )
    return games


def _final(infos: Any, slot: int, name: str) -> float:
    """A number in the info with which a copy's game ended. Infos are a dictionary of arrays, or a list."""
    if isinstance(infos, Mapping):
        return infos.get("final_info", infos)[name][slot].item()
    return np.asarray(infos[slot].get("final_info", infos[slot])[name]).item()
