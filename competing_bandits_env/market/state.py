"""The state of a batch of games, as compiled code sees it. The busiest fields come first."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market.draws import Stream
from competing_bandits_env.native.structs import Struct

HEAD_START, WARM_START, COMPETITION = range(3)
NO_ARM = NOBODY = -1
NEVER = 2**62

# What a game is waiting for. When a round waits for several things, the highest comes first.
PLAYING = 0  # nothing: it only ran out of budget
LEARNER = 1  # the next step of an environment
PYTHON_POLICY = 2  # an action from a policy that is not compiled
MEANS = 3  # the means from a callable instance
NEW = 4  # to be started
OVER = 5

TERMINATED, TRUNCATED = 1, 2  # the bits of a report's ending
IN_POLICY, IN_REPUTATION_RULE = 1, 2  # what a firm is `busy` with

# Each use of chance has a key of its own under the game's. Those in the plural have one for each phase, so
# that the length of one phase never shifts the draws of the next, or one for each firm.
MEANS_KEY, CHOICE_KEY, POOL_KEY, REWARD_KEYS, LIKING_KEYS, FIRM_KEYS = 0, 1, 2, 3, 6, 9
REVIEW_KEYS, SHARING_KEYS, DRIFT_KEY, RULE_KEY, SETTINGS_KEY = 2000, 2003, 2006, 2007, 2008


class BadAnswerError(ValueError):
    """A compiled policy or rule returned what it must not. Its structure is `busy`, with the `answer`."""


class Strategy(Struct):
    """One way of playing a firm."""

    waits_for: int  # LEARNER, PYTHON_POLICY, or PLAYING if it is compiled
    function: int  # the compiled function's address
    observes: int
    skips_drift: int  # it never reads the observation's features for drift
    told_best_arm: int
    every_round: int
    keeps_memory: int
    memory_size: int
    observation_size: int
    params: NDArray[np.float64]


class Rules(Struct):
    """One market's settings as numbers, and the addresses of its compiled rules. An unused rule's is 0."""

    n_arms: int
    has_extras: int  # whether a round needs more than the paper's rules
    choose: int
    observe: int
    window: int
    n_rounds: int
    private_size: int  # of an observation

    review: int
    likes: int
    spread_word: int
    share: int
    believe: int
    redraw: int
    trace: int
    open_tastes: int
    draw_mean: int

    horizon: int
    head_start: int
    competition_start: int
    incumbent: int
    incumbent_keeps: int
    needle: float
    redraws_from_start: int
    externality: float
    n_tastes: int
    first_reputation: float
    loyalty: float
    data_sharing: float
    log_stay: float  # of the chance that a mean outlasts a round
    trace_every: int
    choice_memory: int
    review_memory: int
    means: NDArray[np.float64]  # if they are listed
    review_chances: NDArray[np.float64]  # for each reward, unless both are 1
    bias: NDArray[np.float64]
    entry: NDArray[np.int64]
    stay_chances: NDArray[np.float64]
    choice_params: NDArray[np.float64]
    review_params: NDArray[np.float64]
    strategies: Sequence[Strategy]


class Firm(Struct):
    """One firm in one game. A user's compiled code sees only a `View` of it."""

    action: int
    is_slow: int  # whether it waits for Python or observes
    function: int
    key: np.uint64
    stream: Stream
    round: int
    customers: int  # served since it last forgot
    last_arm: int

    last_reward: int
    last_round_served: int
    won: int  # competition customers
    total_reward: int
    reputation: float
    window_next: int
    window_fill: int
    window_sum: int

    pulls: NDArray[np.int64]
    successes: NDArray[np.int64]
    window: NDArray[np.uint8]  # a ring of the last reviews
    memory: NDArray[np.float64]  # the policy's own; zero at the start and after forgetting

    params: NDArray[np.float64]
    borrowed: int  # how many of its counts are rivals' results
    n_arms: int
    observation: NDArray[np.float32]
    observed_customers: int
    paid: int  # RL reward handed out so far

    waits_for: int
    observes: int
    phase: int
    horizon: int
    best_arm: int  # NO_ARM except for the oracle
    strategy: int
    told_best_arm: int
    every_round: int
    keeps_memory: int
    believes: int
    busy: int  # inside a user's function, so any exception is that function's
    answer: float
    review_memory: NDArray[np.float64]
    review_params: NDArray[np.float64]
    shared: NDArray[np.int16]  # the game's log of shared results. See sharing.py
    beliefs: NDArray[np.float32]  # see beliefs.py
    believed_at: NDArray[np.int64]
    uncounted: NDArray[np.int64]  # on request: its own pulls, then its own rewards, less its counts


class Game(Struct):
    status: int
    round: int
    first_server: int  # the firms with a customer this round are first_server to last_server
    last_server: int
    next_event: int  # the next round at which the phase, the means, the open firms or the trace change
    keeps_above: float  # the firm keeps the next customer, unasked, while its reputation is above this
    firms: Sequence[Firm]

    means: NDArray[np.float64]
    best_mean: float
    regret: float
    reward_key: np.uint64
    phase_start: int
    phase: int
    together: int  # whether several firms must act in a round

    reputations: NDArray[np.float64]
    previous: int  # who served the last competition customer
    choice_key: np.uint64
    end_of_game: int
    params: NDArray[np.float64]  # the choice rule's
    n_open: int

    market: int  # which of the batch's
    held: int  # whether steps pass it by
    steps: int
    pause: int  # the round at which an environment's step ends
    first_learner: int
    phase_end: int
    n_firms: int
    memory: NDArray[np.float64]  # the choice rule's own

    open_firms: NDArray[np.int64]  # the first `n_open` have entered
    open: NDArray[np.bool_]
    loyalty: float
    has_new_firm: int
    draws: int
    busy: int
    answer: float
    asks_all: int  # some firm must act in every round
    best_arm: int
    liking_key: np.uint64
    review_key: np.uint64
    sharing_key: np.uint64
    next_entry: int
    next_drift: int
    next_redraw: int  # a cell in the table of rounds and arms
    next_trace: int
    regret_before: float
    reward_before: int
    seed: np.uint64
    index: int
    key: np.uint64
    stream: Stream
    first_means: NDArray[np.float64]
    shared: NDArray[np.int16]
    taste_rewards: NDArray[np.int64]  # see externality.py
    taste_weights: NDArray[np.float64]
    trace_points: int  # a trajectory is flat: point by point, and within a point firm by firm
    trace_reputation: NDArray[np.float32]
    trace_won: NDArray[np.int32]
    trace_reward: NDArray[np.int64]
    trace_regret: NDArray[np.float64]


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
    games: Sequence[Game]
    first_slot: int  # the games to play now
    end_slot: int
    markets: Sequence[Rules]
    first_market: int  # new games draw their settings from this one and those after it
    pools: NDArray[np.int64]  # strategies that each seat draws from, one seat after another
    pool_weights: NDArray[np.float64]  # running totals within each seat
    pool_ends: NDArray[np.int64]
    n_learners: int  # in each game
    steps_are_rounds: int  # or else a step runs until the learner has a customer
    pays_satisfaction: int
    last_round: int
    max_steps: int
    budget: int  # customers to serve before returning to Python
    actions: NDArray[np.int64]
    reports: Sequence[Report]  # like the actions, one for each learner of each game
    observations_out: NDArray[np.float32]  # if not empty, these two get a copy of what learners are told
    reports_out: NDArray[np.float32]  # the bytes of the reports
    asked: NDArray[np.int64]  # the first `n_asked` wait for Python. They count firms through all games
    n_asked: int
    n_needing_means: int
