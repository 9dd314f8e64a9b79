"""Arms from data: python examples/click_rates.py [FILE.csv]

The file has a row for each product, with whole numbers in the columns `clicks` and `impressions`. The
sample's numbers are made up.
"""

import csv
import sys
from pathlib import Path

import pandas as pd

from competing_bandits_env import simulate


def read_rates(path):
    table = pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig", dtype=str).dropna(how="all")
    table = table.rename(columns=lambda name: name.strip().lower())
    counts = []
    for name in ("clicks", "impressions"):
        if name not in table:
            raise ValueError(f"the first line must name a column {name!r}; it has {list(table)}")
        # As text, because 1.200 or 1,200 would otherwise pass for a fraction.
        if (bad := ~table[name].str.fullmatch(r"\s*\d+\s*", na=False)).any():
            raise ValueError(f"{name} must be plain digits; got {table[name][bad].iloc[0]!r}")
        counts.append(table[name].astype(int))
    clicks, impressions = counts
    if len(table) < 5 or (2 * impressions == impressions.sum()).any():
        raise ValueError("it must have five products or more, and no row of totals")
    return (clicks / impressions).to_numpy()


path = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_suffix(".csv")
try:
    rates = read_rates(path)
except (OSError, ValueError, csv.Error) as error:
    sys.exit(f"Cannot read {path} as a UTF-8 table: {error}")


def some_products(rng, n_arms):
    """Each game offers a few of the products."""
    return rng.choice(rates, n_arms, replace=False)


print(simulate(["thompson", "greedy"], instance=some_products, n_arms=5, warm_start=200, window=500))
