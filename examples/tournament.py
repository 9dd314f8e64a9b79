"""Does a policy of your own survive competition? Run it with: python examples/tournament.py"""

from competing_bandits_env import compiled, tournament


@compiled
def stay_while_happy(firm):
    """Keep an arm while it pleases four customers in five, and otherwise try any arm."""
    arm = firm.last_arm
    if arm >= 0 and firm.successes[arm] >= 0.8 * firm.pulls[arm]:
        return arm
    return int(firm.random() * firm.n_arms)


policies = ["thompson", "greedy", stay_while_happy]
print(tournament(policies))

with_incumbent = tournament(policies, head_start=200)
print("\nWith a head start, (entrant, incumbent) settle on", with_incumbent.pure_equilibria())
