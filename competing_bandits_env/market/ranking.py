"""A firm's arms in order of posterior mean, the less tried first among equals.

Arms with the very same counts are ordered by lot, which is drawn once for each firm and game. The order
therefore says nothing about an arm's number.
"""

from competing_bandits_env.market.draws import bits_at, uniform_at
from competing_bandits_env.market.state import NEVER, Firm
from competing_bandits_env.native.compiler import inline, outline


@inline
def is_before(firm: Firm, arm: int, other: int) -> bool:
    pulls, other_pulls = firm.pulls[arm], firm.pulls[other]
    lead = (firm.successes[arm] + 1) * (other_pulls + 2) - (firm.successes[other] + 1) * (pulls + 2)
    if lead:
        return lead > 0
    return pulls < other_pulls if pulls != other_pulls else firm.lots[arm] < firm.lots[other]


@inline
def _draw_lots(firm: Firm) -> None:
    key, order = bits_at(firm.key, NEVER), firm.order  # under a key that no round's draws use
    for arm in range(firm.n_arms):
        place = int(uniform_at(key, arm) * (arm + 1))
        order[arm] = order[place]
        order[place] = arm
    for place in range(firm.n_arms):
        firm.lots[order[place]] = place + 1


@outline
def sort_arms(firm: Firm) -> None:
    """Bring `firm.order` up to date. Few arms have moved, so insertion is the quickest way."""
    order = firm.order
    if not firm.lots[0]:
        _draw_lots(firm)
    for start in range(1, firm.n_arms):
        arm, place = order[start], start
        while place and is_before(firm, arm, order[place - 1]):
            order[place], place = order[place - 1], place - 1
        order[place] = arm
