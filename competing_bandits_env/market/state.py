"""A game, as compiled code sees it.

All that changes in a game is one *record*: a `GameState` with its arrays, and then for each firm a
`FirmState` with its arrays. A record holds no address, so a copy of its bytes is a copy of the game. The
settings and the functions lie outside it, in `Rules` and `Strategy`. layout.py says where each array lies.

Fields are listed from the widest to the narrowest, so that all are aligned.
"""

from collections.abc import MutableSequence, Sequence

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.market.draws import Stream
from competing_bandits_env.native.arrays import part
from competing_bandits_env.native.compiler import inline, inline_view
from competing_bandits_env.native.structs import Flag, Int8, Int16, Int32, Record, Struct, UInt32, struct_at

HEAD_START, WARM_START, COMPETITION = range(3)
NO_ARM = NOBODY = -1
NEVER = 2**32 - 1  # later than any round, since each of the three phases has at most 10^9

# What a game is waiting for. When a round waits for several things, the highest comes first.
PLAYING = 0  # nothing: it only ran out of budget
LEARNER = 1  # the next step of an environment
PYTHON_POLICY = 2  # an action from a policy that is not compiled
MEANS = 3  # the means from a callable instance
NEW = 4  # to be started
OVER = 5

IN_CHOICE_RULE, IN_REPUTATION_RULE = -1, -2  # values of `busy`

# Each use of chance has a key of its own under the game's. Those in the plural have one for each phase, so
# that the length of one phase never shifts the draws of the next, or one for each firm.
MEANS_KEY, CHOICE_KEY, POOL_KEY, REWARD_KEYS, LIKING_KEYS, FIRM_KEYS = 0, 1, 2, 3, 6, 9
REVIEW_KEYS, SHARING_KEYS, DRIFT_KEY, RULE_KEY, SETTINGS_KEY = 2000, 2003, 2006, 2007, 2008


class BadAnswerError(ValueError):
    """A compiled policy or rule returned what it must not. The game is `busy`, and has the `answer`."""


class FirmState(Record):
    key: np.uint64
    stream: Stream
    reputation: float
    last_round_served: int
    paid: float  # the RL reward that has been handed out so far

    customers: UInt32  # served since it last forgot
    won: UInt32  # competition customers
    total_reward: UInt32
    borrowed: UInt32  # how many of its counts are rivals' results
    observed_customers: UInt32  # `customers` when the observation was last brought up to date
    window_next: Int32
    window_fill: Int32
    window_sum: Int32
    strategy: Int32  # its place in `Rules.strategies`

    action: Int16
    last_arm: Int16
    last_reward: Int8

    reviews: NDArray[np.uint8]  # a ring of the last `window_length` reviews, as bits
    pulls: MutableSequence[UInt32]
    successes: MutableSequence[UInt32]
    beliefs: NDArray[np.float32]  # see beliefs.py
    believed_at: NDArray[np.int64]
    review_memory: NDArray[np.float64]
    uncounted: NDArray[np.int64]  # add it to the counts to get the firm's own totals. Only with `details`
    hold: NDArray[np.int64]  # only with a stride. See steps.py
    order: MutableSequence[Int16]  # only with a stride or the ranked view. See ranking.py
    lots: MutableSequence[Int16]
    features: NDArray[np.float32]  # the observation with no view. The two are one array unless a firm has one
    rival_reputations: NDArray[np.float32]  # the end of the features, if they are public
    observation: NDArray[np.float32]
    memory: NDArray[np.float64]  # the policy's own; zero at the start and after forgetting


class GameState(Record):
    seed: np.uint64
    index: int
    game_key: np.uint64
    reward_key: np.uint64
    choice_key: np.uint64
    means_stream: Stream
    next_redraw: int  # a cell in the table of rounds and arms
    keeps_above: float  # the firm keeps the next customer, unasked, while its reputation is above this
    best_mean: float
    regret: float
    regret_before: float
    reward_before: int
    answer: float

    round: UInt32
    phase_start: UInt32
    phase_end: UInt32
    next_event: UInt32  # the next round at which the phase, the means, the open firms or the trace change
    next_entry: UInt32
    next_drift: UInt32
    next_trace: UInt32
    end_of_game: UInt32
    steps: UInt32  # of an environment
    draws: UInt32  # by a user's choice rule, for this customer
    market: Int32  # its place in `Batch.markets`
    busy: Int32  # the strategy or rule whose function is running, if it is a user's. For naming it in errors

    first_server: Int16  # the firms with a customer this round are first_server to last_server
    last_server: Int16
    previous: Int16  # who served the last competition customer
    n_open: Int16
    best_arm: Int16
    first_learner: Int16

    status: Int8
    phase: Int8
    together: Int8  # whether several firms must act in a round
    asks_all: Int8  # whether some firm must act in every round
    has_new_firm: Int8

    open: NDArray[np.bool_]
    open_firms: MutableSequence[Int16]  # the first `n_open` have entered
    shared: NDArray[np.int16]  # the log of shared results. See sharing.py
    reputations: NDArray[np.float64]
    choice_memory: NDArray[np.float64]
    means: NDArray[np.float64]
    first_means: NDArray[np.float64]  # only with drift
    taste_rewards: NDArray[np.int64]  # see externality.py
    taste_weights: NDArray[np.float64]
    trace_reputation: NDArray[np.float32]  # a trajectory is flat: point by point, then firm by firm
    trace_won: NDArray[np.int32]
    trace_reward: NDArray[np.int64]
    trace_regret: NDArray[np.float64]
    firms: NDArray[np.uint8]  # see `firm_of`


class Strategy(Struct, locates=FirmState):
    """One way of playing a firm, in one market."""

    waits_for: int  # LEARNER, PYTHON_POLICY, or PLAYING if it is compiled
    function: int  # the compiled function's address
    observes: int  # whether its observation is brought up to date before it acts
    is_slow: int  # whether it waits for Python or has an observation
    believes: int  # whether its observation has the features for drift
    every_round: int
    keeps_memory: int
    view_index: int
    stride: float
    show: int  # these three are the addresses of the functions in steps.py, where it needs them
    holds: int
    arm_for: int
    params: NDArray[np.float64]


class Rules(Struct, locates=GameState):
    """One market's settings as numbers, and the addresses of its compiled rules. An unused rule's is 0."""

    n_arms: int
    n_firms: int
    firm_size: int  # in bytes
    has_extras: int  # whether a round needs more than the paper's rules
    window: int
    window_length: int  # the most reviews that the window can come to hold
    horizon: int
    n_rounds: int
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

    choose: int
    observe_drift: int
    review: int
    likes: int
    spread_word: int
    share: int
    believe: int
    redraw: int
    trace: int
    open_tastes: int
    draw_mean: int

    listed_means: NDArray[np.float64]
    review_chances: NDArray[np.float64]  # for each reward, unless both are 1
    bias: NDArray[np.float64]
    entry: NDArray[np.int64]
    stay_chances: NDArray[np.float64]
    choice_params: NDArray[np.float64]
    review_params: NDArray[np.float64]
    strategies: Sequence[Strategy]


class Game(GameState, Rules):
    """A game's record, with its market's settings."""


class Firm(FirmState, Strategy, Game):
    """A firm within its game, so `firm.round` is the game's. A user's code sees only a `View` of it."""


class Report(Struct):
    """What a learner is told at the end of a step."""

    reward: float
    round: int
    customers: int
    last_arm: int
    last_reward: int
    market_share: float
    terminated: Flag
    truncated: Flag
    served: Flag  # whether it had a customer in the step


INFO_FIELDS = ("round", "customers", "last_arm", "last_reward", "market_share")


class Batch(Struct):
    """Some games, and what the engine needs to play them."""

    records: NDArray[np.uint8]
    record_size: int
    markets: Sequence[Rules]
    first_market: int  # new games draw their settings from this one and those after it
    pools: NDArray[np.int64]  # strategies that each seat draws from, one seat after another
    pool_weights: NDArray[np.float64]  # running totals within each seat
    pool_ends: NDArray[np.int64]
    n_learners: int  # in each game
    steps_are_rounds: int  # or else a step runs until a learner must act
    reward: int  # its place in `steps.REWARDS`
    last_round: int
    max_steps: int
    budget: int  # customers to serve before returning to Python

    actions: NDArray[np.int64]  # one for each learner of each game
    paused: NDArray[np.bool_]  # if it is not empty, a step skips the games for which it is true
    reports: Sequence[Report]  # like the actions
    observation_size: int
    observations: NDArray[np.float32]  # if it is not empty, it gets a copy of each learner's
    asked: NDArray[np.int64]  # the first `n_asked` firms wait for Python. Each is its offset in words
    n_asked: int
    needs_means: int


batch_at, join_game, join_firm = struct_at(Batch), struct_at(Game), struct_at(Firm)
_game_state_at, _firm_state_at = struct_at(GameState), struct_at(FirmState)


@inline_view
def record_at(batch: Batch, slot: int) -> NDArray[np.uint8]:
    return part(batch.records, slot * batch.record_size, batch.record_size)


@inline
def game_at(batch: Batch, slot: int) -> Game:
    state = _game_state_at(record_at(batch, slot))
    return join_game(state, batch.markets[state.market])


@inline
def firm_of(game: Game, index: int) -> Firm:
    state = _firm_state_at(part(game.firms, index * game.firm_size, game.firm_size))
    return join_firm(state, game.strategies[state.strategy], game)


@inline
def learner_of(game: Game, index: int) -> Firm:
    return join_firm(part(game.firms, index * game.firm_size, game.firm_size), game.strategies[0], game)
