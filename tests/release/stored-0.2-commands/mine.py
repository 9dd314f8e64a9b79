from pathlib import Path

PATIENCE, SCALE, FAVOURITE = map(int, Path("numbers.txt").read_text(encoding="utf-8").split())


def steady(firm):
    return firm.customers // PATIENCE % firm.n_arms


def means(rng, n_arms, top=1.0):
    return top * rng.random(n_arms) / SCALE


def habit(market):
    return FAVOURITE
