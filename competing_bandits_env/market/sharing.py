"""Data sharing: a customer's arm and reward may also enter every other firm's counts.

The game keeps a log with an entry for each round, from which a policy can learn these results in order. The
entry is 0 if nothing was shared, and otherwise 2 x arm + reward + 1.
"""

from typing import Any

from competing_bandits_env.market.draws import bits_at, chance_at
from competing_bandits_env.market.hooks import hook
from competing_bandits_env.market.observation import observe_arm
from competing_bandits_env.market.state import SHARING_KEYS, Firm, Game, firm_of
from competing_bandits_env.native.calls import call_at
from competing_bandits_env.native.compiler import inline, outline, unsigned


@outline
def _pass_on(firm: Firm, arm: int, reward: int, count: int) -> None:
    """Update all else that follows a firm's counts. The caller avoids a branch on the random `count`."""
    if not count:
        return
    if firm.is_slow:
        observe_arm(firm, arm)
    if firm.believes:
        call_at(firm.believe, (firm, arm, reward))
    if len(firm.uncounted):
        firm.uncounted[arm] -= 1
        firm.uncounted[firm.n_arms + arm] -= reward


@hook
def share(game: Game, server: int) -> int:
    arm, reward = firm_of(game, server).last_arm, firm_of(game, server).last_reward
    key = bits_at(game.game_key, SHARING_KEYS + game.phase)
    count = chance_at(key, game.round - game.phase_start, game.data_sharing)
    game.shared[unsigned(game.round)] = count * (2 * arm + reward + 1)
    # Adding nothing to a few rivals' counts is quicker than a mispredicted branch.
    for rival in range((game.n_firms - 1) * (count | (game.n_firms < 8))):
        firm = firm_of(game, rival + (rival >= server))
        firm.borrowed += count
        firm.pulls[arm] += count
        firm.successes[arm] += count * reward
        if firm.is_slow | len(firm.uncounted):
            _pass_on(firm, arm, reward, count)
    return 0


@inline
def unheard_rounds(firm: Firm) -> range:
    """The rounds since a firm last served, in which results may have been shared with it."""
    return range(max(firm.last_round_served + 1, 0), firm.round if firm.borrowed else 0)


@inline
def shared_result(entry: Any) -> tuple[Any, Any]:
    """The arm and the reward in an entry of the log. The arm is -1 if nothing was shared."""
    return (entry - 1) >> 1, (entry - 1) & 1
