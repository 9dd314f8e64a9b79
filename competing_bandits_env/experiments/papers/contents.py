"""What the report contains, and choosing part of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from competing_bandits_env.checks import check_names, is_list, refusal
from competing_bandits_env.experiments.papers import isolation_sections, market_sections, poster_sections
from competing_bandits_env.experiments.papers.beyond import externality_duopoly
from competing_bandits_env.experiments.papers.duopoly import DOUBLINGS, Duopoly
from competing_bandits_env.experiments.papers.finding_section import finding_section
from competing_bandits_env.experiments.papers.poster import Poster
from competing_bandits_env.experiments.papers.section import Section
from competing_bandits_env.experiments.papers.table_sections import (
    discrepancy_section,
    fit_section,
    table_section,
)

CHAPTERS = {
    "findings": "The duopoly paper: findings",
    "figures": "The duopoly paper: figures",
    "tables": "The duopoly paper: tables",
    "poster": "The externality poster",
    "beyond": "Beyond both papers",
}
_ALIASES = {"table-3": ["table-8"], "table-4": ["table-19", "table-20"], "inverted-u": ["figure-1"]}


@dataclass(frozen=True)
class Item:
    """A section that has not been computed yet. Its name is also that of its files."""

    name: str
    chapter: str
    build: Callable[[], Section]


def all_items(n_games: int, seed: int, workers: int | None, longest_horizon: int) -> list[Item]:
    doublings = DOUBLINGS if longest_horizon > 10**5 else DOUBLINGS // 2  # a quick run
    published, unbiased = (
        Duopoly(as_published, n_games, seed, workers, doublings) for as_published in (True, False)
    )
    poster = Poster(n_games, seed, workers, longest_horizon)
    figures: dict[str, Callable[[Duopoly], Section]] = {
        "figure-2": isolation_sections.figure_2,
        "figure-3": isolation_sections.figure_3,
        "figure-4": market_sections.figure_4,
        "figure-5": partial(market_sections.figure_5, unbiased=unbiased),
        "figure-6": isolation_sections.figure_6,
        "figure-7": isolation_sections.figure_7,
        "appendix-reputation": isolation_sections.appendix_reputation,
        "appendix-reward": isolation_sections.appendix_reward,
        "appendix-three-arms": isolation_sections.appendix_three_arms,
    }
    tables = [number for number in range(1, 32) if f"table-{number}" not in _ALIASES]
    return [
        Item("fit", "tables", partial(fit_section, published)),
        *(Item(f"table-{n}", "tables", partial(table_section, n, published)) for n in tables),
        Item("findings", "findings", partial(finding_section, published, unbiased)),
        Item("discrepancies", "findings", partial(discrepancy_section, published, unbiased)),
        Item("figure-1", "figures", partial(market_sections.inverted_u, published, unbiased)),
        *(Item(name, "figures", partial(build, published)) for name, build in figures.items()),
        Item("poster-distributions", "poster", partial(poster_sections.distributions, poster)),
        Item("poster-growth", "poster", partial(poster_sections.regret_growth, poster)),
        Item("poster-oracle", "poster", partial(poster_sections.oracle_shortfall, poster)),
        Item("beyond", "beyond", partial(externality_duopoly, n_games, seed, workers)),
    ]


def select(items: list[Item], only: Sequence[str]) -> list[Item]:
    """The items that these names of items and chapters stand for, in the report's order."""
    if not is_list(only):
        raise refusal("only", only, "a list of names, such as ['table-1', 'figure-3']")
    check_names(
        "part of the report", only, dict.fromkeys([*CHAPTERS, *(item.name for item in items), *_ALIASES])
    )
    wanted = {name for word in only for name in _ALIASES.get(word, [word])}
    return [item for item in items if not only or wanted & {item.name, item.chapter}]
