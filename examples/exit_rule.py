"""A market rule of your own: a firm that goes too long without a customer leaves for good."""

from competing_bandits_env import choice_rule, tournament


@choice_rule(memory=lambda config: config.n_firms)
def with_exit(market, patience=50, wander=0.1):
    """The best reputation, or with chance `wander` any firm, of those that have had a recent customer."""
    idle = market.memory  # each firm's rounds since its last customer
    wanders, best, top = market.random() < wander, 0, -1.0
    for firm in range(market.n_firms):
        if market.open[firm] and idle[firm] < patience:
            # The draw breaks ties, and decides alone for a customer who wanders.
            appeal = market.random() * 1e-9 + (0.0 if wanders else market.reputations[firm])
            if appeal > top:
                best, top = firm, appeal
        idle[firm] += market.open[firm]
    idle[best] = 0
    return best


for patience in (20, 2000):
    game = tournament(["thompson", "greedy"], choice=with_exit(patience=patience, wander=0.4))
    share = game.shares("thompson", "greedy").mean()
    print(
        f"patience {patience}: thompson wins {share:.2f} of the market. Equilibria: {game.pure_equilibria()}"
    )
