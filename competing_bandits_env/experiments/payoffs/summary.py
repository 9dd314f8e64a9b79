"""A tournament as text."""

from collections.abc import Iterable
from typing import Any

from competing_bandits_env.extras import needs_extra

_MOST_LISTED = 12


def listed(items: Iterable[Any]) -> str:
    """Items, or line-ups of labels, as text."""
    words = [f"({', '.join(item)})" if isinstance(item, tuple) else str(item) for item in items]
    more = f" and {len(words) - _MOST_LISTED:,} more" if len(words) > _MOST_LISTED else ""
    return ", ".join(words[:_MOST_LISTED]) + more or "none"


def mix_text(mix: dict[str, float]) -> str:
    return listed(f"{label} {chance:.2f}" for label, chance in mix.items() if chance >= 0.005)


def describe(table: Any) -> str:
    row, most = table.roles[0], table.games_played.max()
    games = f"{table.n_games:,}" + (f" to {most:,}" if most > table.n_games else "")
    rivals = f"the {table.roles[1]}" if table.config.n_firms == 2 else "the other firms"
    parts = [
        f"{games} games a line-up, seed {table.seed}. Means with 95% intervals. Rows: the {row}. Columns: "
        f"{rivals}.",
        f"Market share of the {row}\n{_matrix(table, 'market_share')}",
        f"End of game\n{_matrix(table, 'end_of_game')}",
        f"Customers' regret\n{_matrix(table, 'regret')}",
        "\n".join(_solutions(table)) if table.finished else "Some line-ups were not played.",
    ]
    return "\n\n".join(parts)


def _matrix(table: Any, measure: str) -> str:
    with needs_extra("studies"):
        import pandas as pd

    cells = table.cells(measure).items()
    texts = {row: {name: value.text(style) for name, (value, style) in own.items()} for row, own in cells}
    return pd.DataFrame.from_dict(texts, "index").to_string(col_space=17, line_width=120)


def _with_undecided(title: str, established: Iterable[Any], undecided: list[Any]) -> str:
    return f"{title}: {listed(established)}" + (f". Undecided: {listed(undecided)}" if undecided else "")


def _solutions(table: Any) -> list[str]:
    tolerance, alike = table.evidence.tolerance, table.evidence.game.alike
    lines = [
        f"A gain of up to {tolerance:g} of the market is a tie. All that follows holds with a chance of 95%."
    ]
    anyone = "either firm" if table.config.n_firms == 2 else "any firm"
    roles = [anyone] if table.symmetric else [f"the {role}" for role in table.roles]
    weak, strict, open_ = (
        table.dominant_strategies(),
        table.dominant_strategies(strict=True),
        table.undecided_dominant(),
    )
    for side, role in enumerate([] if alike else roles):
        dominant = (f"{label} ({'strictly' if strict[side] else 'weakly'})" for label in weak[side])
        lines.append(_with_undecided(f"Dominant for {role}", dominant, open_[side]))
    for tie_break, title in enumerate(["Pure equilibria", "With ties going to the simpler policy"]):
        found, undecided = (
            table.pure_equilibria(tie_break=tie_break),
            table.undecided_equilibria(tie_break=tie_break),
        )
        lines.append(_with_undecided(title, found, undecided))
    for lineup in table.pure_equilibria(tie_break=False)[:_MOST_LISTED]:
        lines.append(f"Customers' regret at {listed([lineup])}: {table.welfare(lineup).text('.1f')}")
    if not alike:
        established = table.gain_over_mix <= tolerance + 1e-9
        for role, mix in zip(roles, table.mixed_equilibrium(), strict=False):
            lines.append(f"{'Equilibrium' if established else 'Undecided'} mix for {role}: {mix_text(mix)}")
        lines.append(
            f"Leaving the mix gains at most {table.gain_over_mix:.3f}. Customers' regret there: "
            f"{table.welfare().text('.1f')}"
        )
    return lines
