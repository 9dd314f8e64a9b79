"""A plain, slow second copy of the rules, in exact arithmetic where it can be. It imports nothing of ours."""

import functools
import math
import operator
from decimal import Decimal
from fractions import Fraction

import numpy as np

MASK = 2**64 - 1


def scramble(z):
    z = ((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9) & MASK
    z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) & MASK
    return z ^ (z >> 31)


def bits(key, index):
    return scramble((key + (index + 1) * 0x9E3779B97F4A7C15) & MASK)


def uniform(key, index):
    return (bits(key, index) >> 11) / 2**53


@functools.cache
def power(base, exponent):
    return Decimal(base) ** Decimal(exponent)


MEANS = (np.arange(32) + 0.5) / 32


@functools.lru_cache(4096)
def posterior(rewards, drift):
    """Bayes's rule, one round at a time, with None for a round in which the arm gave no result."""
    if not rewards:
        return np.full(32, 1 / 32), 0
    chances, stayed = posterior(rewards[:-1], drift)
    if rewards[-1] is not None:
        chances, stayed = chances * (MEANS if rewards[-1] else 1 - MEANS), 1
    return (1 - drift) * chances / chances.sum() + drift / 32, stayed * (1 - drift)


class Market:
    def __init__(self, config, means, seed, index=0):
        self.config, self.means, self.first_means = config, list(means), list(means)
        self.key = bits(scramble(seed), index)
        self.firms = range(config.n_firms)
        self.round = 0
        self.history = [[] for _ in self.firms]  # (arm, reward) of the customers that each firm remembers
        self.results = [[] for _ in self.firms]  # (arm, reward, round), with those that rivals shared
        self.redrawn = -1  # the last cell, in the table of rounds and arms
        self.reviews = [[] for _ in self.firms]
        self.rewarded = []  # (firm, arm), never erased
        self.chosen, self.served = [], {}
        self.regret = self.regret_before = self.total_reward = 0

    def phase(self):
        """The phase, the round within it, and its length."""
        start = 0
        for phase, length in enumerate((self.config.head_start, self.config.warm_start, self.config.horizon)):
            if self.round < start + length or phase == 2:
                return phase, self.round - start, length
            start += length

    def window(self, firm):
        return self.reviews[firm][-self.config.window :]

    def reputation(self, firm):
        window, rule = self.window(firm), self.config.reputation
        if rule == "discounted":
            kept = 1 - Fraction(1, self.config.window)
            weights = [kept**later for later in reversed(range(len(self.reviews[firm])))]
            return sum(map(operator.mul, weights, self.reviews[firm])) / (sum(weights) or 1)
        if rule == "bayesian_average":
            return Fraction(sum(window) + 1, len(window) + 2)
        return Fraction(sum(window), len(window) or 1)

    def standings(self, t):
        """Of the firms that have entered."""
        entry, loyalty = self.config.entry or [0] * len(self.firms), Fraction(str(self.config.loyalty))
        return {
            f: self.reputation(f) + loyalty * ([f] == self.chosen[-1:]) for f in self.firms if entry[f] <= t
        }

    def choose(self, t):
        config, key = self.config, bits(self.key, 1)
        draw, standings = uniform(key, 2 * t), self.standings(t)
        top = max(standings.values())
        if config.choice == "softmax":
            weights = {firm: math.exp((r - top) / config.choice_temperature) for firm, r in standings.items()}
            total = sum(weights.values())
            return next(
                firm for firm in weights if draw * total < sum(w for f, w in weights.items() if f <= firm)
            )
        options = [firm for firm, standing in standings.items() if standing == top]
        if config.choice == "hardmax_random" and uniform(key, 2 * t + 1) < config.choice_epsilon:
            options = list(standings)
        return options[int(draw * len(options))]

    def drift(self, new_means):
        """`new_means` stands in for the Beta sampler of heavy_tail, which has a test of its own."""
        config = self.config
        while config.drift:
            key = bits(bits(self.key, 2006), self.redrawn)
            gap = 0 if config.drift == 1 else int(math.log(1 - uniform(key, 0)) / math.log(1 - config.drift))
            played, arm = divmod(self.redrawn + 1 + gap, config.n_arms)
            if played >= self.round:
                return
            self.redrawn += 1 + gap
            self.means[arm] = self.first_means[int(uniform(key, 1) * config.n_arms)]
            if config.instance == "uniform":
                self.means[arm] = 0.25 + 0.5 * uniform(key, 1)
            elif config.instance == "heavy_tail":
                self.means[arm] = new_means[arm]

    def liking(self, firm):
        config, bias = self.config, self.config.externality_bias
        counted = [arm for by, arm in self.rewarded if config.externality_scope == "market" or by == firm]
        thetas = bias if isinstance(bias, tuple) else [bias] * config.n_arms
        terms = [power(t + counted.count(a), config.externality) for a, t in enumerate(thetas)]
        return [float(term / sum(terms)) for term in terms]

    def step(self, actions, new_means=None):
        config, (phase, t, _) = self.config, self.phase()
        if phase == 2:
            self.chosen.append(self.choose(t))
        servers = [[config.incumbent], self.firms, self.chosen[-1:]][phase]
        self.served = {}
        for firm in servers:
            arm = actions[firm]
            cell = t * config.n_arms + arm
            happy = uniform(bits(self.key, 3 + phase), cell) < self.means[arm]
            if config.externality is not None:
                happy = happy and uniform(bits(self.key, 6 + phase), cell) < self.liking(firm)[arm]
            self.served[firm] = int(happy)
        for firm, reward in self.served.items():
            arm = actions[firm]
            self.history[firm].append((arm, reward))
            is_shared = phase != 1 and uniform(bits(self.key, 2003 + phase), t) < config.data_sharing
            for told in self.firms if is_shared else [firm]:
                self.results[told].append((arm, reward, self.round))
            rate = config.review_rate[reward] if isinstance(config.review_rate, tuple) else config.review_rate
            if uniform(bits(self.key, 2000 + phase), t * config.n_firms + firm) < rate:
                self.reviews[firm].append(reward)
            self.rewarded += [(firm, arm)] * reward
            if phase == 2:
                self.regret += max(self.means) - self.means[arm]
                self.total_reward += reward
            else:
                self.regret_before += max(self.means) - self.means[arm]
        self.round += 1
        self.drift(new_means)
        if self.round == config.head_start and config.incumbent_keeps == "data":
            self.reviews[config.incumbent] = []
        if self.round == config.head_start and config.incumbent_keeps == "reputation":
            self.history[config.incumbent], self.results[config.incumbent] = [], []
        return phase

    def counts(self, firm):
        arms = range(self.config.n_arms)
        results = [[reward for pulled, reward, _ in self.results[firm] if pulled == arm] for arm in arms]
        return [len(rewards) for rewards in results], [sum(rewards) for rewards in results]

    def observation(self, firm, public=False):
        features = []
        for pulls, successes in zip(*self.counts(firm), strict=True):
            a, b = 1 + successes, 1 + pulls - successes
            variance = a * b / ((a + b) ** 2 * (a + b + 1))
            features += [a / (a + b), math.sqrt(variance / (1 / 12)), 1 / (pulls + 1)]
        phase, t, length = self.phase()
        features += [self.reputation(firm), len(self.window(firm)) / self.config.window]
        features += [phase == 0, phase == 1, phase == 2, 1 - t / length]
        features += [1 - self.round / self.config.n_rounds, firm in self.served]
        for arm in range(self.config.n_arms if self.config.drift else 0):
            features += self.belief(firm, arm)
        features += [self.reputation(rival) for rival in self.firms if public and rival != firm]
        return [float(feature) for feature in features]

    def belief(self, firm, arm):
        rewards = {played: reward for pulled, reward, played in self.results[firm] if pulled == arm}
        chances, stayed = posterior(tuple(map(rewards.get, range(self.round))), self.config.drift)
        mean = chances @ MEANS
        return [mean, 2 * math.sqrt(chances @ (MEANS - mean) ** 2), 1 - stayed]

    def end_of_game(self):
        return max((t for t in range(1, len(self.chosen)) if self.chosen[t] != self.chosen[t - 1]), default=0)
