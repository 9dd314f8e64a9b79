"""The option that says how ties between arms are broken."""

from competing_bandits_env.checks import check_choice


def check_ties(ties: str) -> str:
    return check_choice("ties", ties, ("random", "first"))
