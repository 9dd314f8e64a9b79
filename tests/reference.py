"""A plain, slow second copy of the rules, in exact arithmetic where it can be. It imports nothing of ours."""

import math
from decimal import Decimal
from fractions import Fraction

MASK = 2**64 - 1


def scramble(z):
    z = ((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9) & MASK
    z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) & MASK
    return z ^ (z >> 31)


def bits(key, index):
    return scramble((key + (index + 1) * 0x9E3779B97F4A7C15) & MASK)


def uniform(key, index):
    return (bits(key, index) >> 11) / 2**53


class Market:
    def __init__(self, config, means, seed, index=0):
        self.config, self.means = config, list(means)
        self.key = bits(scramble(seed), index)
        self.firms = range(config.n_firms)
        self.round = 0
        self.history = [[] for _ in self.firms]  # (arm, reward) that each firm remembers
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
        return Fraction(sum(self.window(firm)), len(self.window(firm)) or 1)

    def choose(self, t):
        config, key = self.config, bits(self.key, 1)
        draw, reputations = uniform(key, 2 * t), [self.reputation(firm) for firm in self.firms]
        if config.choice == "softmax":
            weights = [math.exp((r - max(reputations)) / config.choice_temperature) for r in reputations]
            return next(firm for firm in self.firms if draw * sum(weights) < sum(weights[: firm + 1]))
        options = [firm for firm in self.firms if reputations[firm] == max(reputations)]
        if config.choice == "hardmax_random" and uniform(key, 2 * t + 1) < config.choice_epsilon:
            options = self.firms
        return options[int(draw * len(options))]

    def liking(self, firm):
        config, bias = self.config, self.config.externality_bias
        counted = [arm for by, arm in self.rewarded if config.externality_scope == "market" or by == firm]
        thetas = bias if isinstance(bias, tuple) else [bias] * config.n_arms
        terms = [Decimal(t + counted.count(a)) ** Decimal(config.externality) for a, t in enumerate(thetas)]
        return [float(term / sum(terms)) for term in terms]

    def step(self, actions):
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
            self.reviews[firm].append(reward)
            self.rewarded += [(firm, arm)] * reward
            if phase == 2:
                self.regret += max(self.means) - self.means[arm]
                self.total_reward += reward
            else:
                self.regret_before += max(self.means) - self.means[arm]
        self.round += 1
        if self.round == config.head_start and config.incumbent_keeps == "data":
            self.reviews[config.incumbent] = []
        if self.round == config.head_start and config.incumbent_keeps == "reputation":
            self.history[config.incumbent] = []
        return phase

    def counts(self, firm):
        arms = range(self.config.n_arms)
        results = [[reward for pulled, reward in self.history[firm] if pulled == arm] for arm in arms]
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
        features += [self.reputation(rival) for rival in self.firms if public and rival != firm]
        return [float(feature) for feature in features]

    def end_of_game(self):
        return max((t for t in range(1, len(self.chosen)) if self.chosen[t] != self.chosen[t - 1]), default=0)
