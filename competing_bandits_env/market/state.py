"""The state of a batch of games, as compiled code sees it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market.draws import Stream
from competing_bandits_env.native.structs import Struct

HEAD_START, WARM_START, COMPETITION = range(3)
NO_ARM = -1

# What a game is waiting for. When a round waits for several things, the highest comes first.
PLAYING = 0  # nothing: it only ran out of budget
LEARNER = 1  # an action through an environment's step
PYTHON_POLICY = 2  # an action from a policy that is not compiled
MEANS = 3  # the means from a callable instance
NEW = 4  # to be started
OVER = 5

TERMINATED, TRUNCATED = 1, 2  # the bits of a report's ending


class BadAnswerError(ValueError):
    """A compiled policy or rule returned what it must not. Its structure is `busy`, with the `answer`."""


class Rules(Struct):
    """The settings as numbers. A named option is its position in the tuple that config.py lists."""

    n_arms: int
    window: int
    head_start: int
    competition_start: int
    n_rounds: int
    last_round: int  # n_rounds, or less under max_cycles
    instance: int
    choice: int
    choice_epsilon: float
    choice_temperature: float
    incumbent: int
    incumbent_keeps: int
    externality: float
    private_size: int  # of an observation
    max_steps: int
    pays_satisfaction: int
    trace_every: int  # 0 keeps no trajectory


class Strategy(Struct):
    """One way of playing a firm."""

    waits_for: int  # LEARNER, PYTHON_POLICY, or PLAYING if it is compiled
    function: int  # the compiled function's address
    observes: int
    told_best_arm: int
    every_round: int
    keeps_memory: int
    memory_size: int
    observation_size: int
    params: NDArray[np.float64]


class Firm(Struct):
    """One firm in one game. A user's compiled policy sees only `policy.compiled_view.FIRM` of it."""

    n_arms: int
    horizon: int
    customers: int  # served since it last forgot
    last_arm: int
    last_reward: int
    pulls: NDArray[np.int64]
    successes: NDArray[np.int64]
    memory: NDArray[np.float64]  # the policy's own; zero at the start and after forgetting
    params: NDArray[np.float64]
    stream: Stream
    key: np.uint64
    best_arm: int  # NO_ARM except for the oracle

    # These four are brought up to date by `observe`.
    round: int
    phase: int
    reputation: float
    observation: NDArray[np.float32]
    observed_customers: int

    window: NDArray[np.uint8]  # a ring of the last rewards
    window_next: int
    window_fill: int
    window_sum: int

    strategy: int
    function: int
    observes: int
    waits_for: int
    action: int
    last_round_served: int
    won: int  # competition customers
    total_reward: int
    paid: int  # RL reward handed out so far
    told_best_arm: int
    every_round: int
    keeps_memory: int
    busy: int  # inside a user's function, so any exception is that function's
    answer: float


class Tastes(Struct):
    """What customers like under externalities: one for the market, or one for each firm."""

    rewards: NDArray[np.int64]
    weights: NDArray[np.float64]
    bias: NDArray[np.float64]


class Trace(Struct):
    """A game's trajectory, flat: point by point, and within a point firm by firm."""

    reputation: NDArray[np.float32]
    won: NDArray[np.int32]
    reward: NDArray[np.int64]
    regret: NDArray[np.float64]


class Game(Struct):
    status: int
    round: int
    phase: int
    phase_start: int
    phase_end: int
    first_server: int  # the firms with a customer this round are first_server to last_server
    last_server: int
    firms: Sequence[Firm]
    means: NDArray[np.float64]
    best_mean: float
    reward_key: np.uint64
    choice_key: np.uint64
    leader: int  # the firm with the strictly best reputation, or -1
    runner_up: int
    end_of_game: int
    regret: float
    reward: int
    tastes: Sequence[Tastes]
    next_trace: int
    first_learner: int
    steps: int
    asks_all: int  # some firm must act in every round

    best_arm: int
    liking_key: np.uint64
    appeal: NDArray[np.float64]  # softmax weights, relative to `appeal_origin`
    appeal_origin: float
    regret_before: float
    reward_before: int
    seed: np.uint64
    index: int
    key: np.uint64
    stream: Stream
    trace: Sequence[Trace]
    trace_points: int


class Report(Struct):
    """What a learner is told at the end of a step. After the first two fields comes its info."""

    reward: float
    ending: int
    round: int
    customers: int
    last_arm: int
    last_reward: int
    market_share: float


class Batch(Struct):
    rules: Rules
    games: Sequence[Game]
    strategies: Sequence[Strategy]
    pools: NDArray[np.int64]  # strategies that each seat draws from, one seat after another
    pool_ends: NDArray[np.int64]
    n_learners: int  # in each game
    budget: int  # customers to serve before returning to Python
    actions: NDArray[np.int64]
    asked: NDArray[
        np.int64
    ]  # the first `n_asked` are the firms, counted through all games, that wait for Python
    n_asked: int
    n_needing_means: int
    reports: Sequence[Report]  # like the actions, one for each learner of each game
