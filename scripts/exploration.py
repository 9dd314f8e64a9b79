"""How much firms explore in equilibrium, from one firm to five: python scripts/exploration.py"""

import matplotlib.pyplot as plt
from pages import IMAGES, fill, table

from competing_bandits_env import family_equilibria

FAMILY = "epsilon_greedy(epsilon=0..0.3)"
INSTANCES = ("heavy_tail", "needle_in_haystack")


def main() -> None:
    figure, grid = plt.subplots(2, 4, figsize=(11, 6.2), layout="constrained", sharex=True, sharey=True)
    rows = [[n_firms] for n_firms in range(1, 6)]
    for instance, panels in zip(INSTANCES, grid, strict=True):
        for row in rows:
            game = family_equilibria(
                FAMILY, instance=instance, n_firms=row[0], max_games=64_000, tolerance=0.005
            )
            value = dict(zip(game.rows, game.family.values, strict=True))
            shown, open_ = (
                [value[lineup[0]] for lineup in find(tie_break=False)]
                for find in (game.pure_equilibria, game.undecided_equilibria)
            )
            cell = ", ".join([*(f"{each:g}" for each in shown), *(f"perhaps {each:g}" for each in open_)])
            row.append("any" if len(shown) == len(value) else cell)
            regrets = {each: game.welfare([label] * row[0]).mean for label, each in value.items()}
            best = min(regrets, key=regrets.__getitem__)
            row += [f"{regrets[min(shown or open_)]:.0f}", f"{best:g} ({regrets[best]:.0f})"]
            if row[0] > 1:
                game.plot_best_replies(ax=panels[row[0] - 2])
                panels[row[0] - 2].set_title(f"{instance}, {row[0]} firms", fontsize=10)
                panels[row[0] - 2].label_outer()
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(IMAGES / "best-replies.png", dpi=100)
    columns = (f"`{name}`: equilibrium | Regret | Customers' best (regret)" for name in INSTANCES)
    fill("experiments.md", exploration=table(" | ".join(["Firms", *columns]), rows))


if __name__ == "__main__":
    main()
