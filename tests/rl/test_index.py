"""The learned index against a plain version that is given nothing but the firm's observations and infos."""

import numpy as np
import pytest

from competing_bandits_agents.rl import TrainedFirm, index, load_firm
from competing_bandits_env import Player, arm_counts, competing_bandits_v0, make_policy, simulate


class PlainIndex:
    def __init__(self, weights, config):
        self.weights, self.config = weights, config
        self.counts = np.zeros((2, config.n_arms))  # failures, then successes
        self.won = self.surprises = self.streak = self.thought_at = self.until = 0
        self.served_at = self.arm = self.lowest = None

    def features(self, seen, now):
        config, (pulls, successes) = self.config, arm_counts(seen, self.config.n_arms)
        reputation, arm = float(seen[3 * config.n_arms]), self.arm or 0
        free = config.head_start + config.warm_start - now
        played, free = max(-free, 0), max(free, 0)
        stayed = played > 0 and self.served_at == now - 1
        self.streak = self.streak + 1 if stayed else 0
        self.surprises += bool(self.won and not stayed and reputation > self.lowest)
        self.lowest = min(self.lowest, reputation) if stayed else reputation
        lead = 5 * (reputation - seen[1 - config.n_firms :].max())
        plain = {
            "constant": 1,
            "head_start": now < config.head_start,
            "warm_start": now >= config.head_start and free > 0,
            "free_rounds": free / (free + 10),
            "unseen_rounds": max((free - config.window) / (free + config.window), 0),
            "time_gone": played / config.horizon,
            "reputation": 4 * reputation - 2,
            "lost": 1 - self.won / played if played else 0,
            "streak": self.streak / (self.streak + 50),
            "just_back": played > 0 and not stayed,
            "margin": min(5 * (reputation - self.lowest), 1),
            "inexperience": 10 / (10 + pulls.sum()),
            "experience": pulls.sum() / (200 + pulls.sum()),
            "last_mean": 4 * (successes[arm] + 1) / (pulls[arm] + 2) - 2,
            "poverty": 4 * max(0.4 - reputation, 0),
            "drift": min(10 * config.drift**0.5, 1),
            "lead": np.clip(lead, -1, 1),
            "wide_lead": np.clip(lead - 1, 0, 1),
            "fickleness": self.surprises / (self.surprises + 2),
        }
        return plain | {
            "proven_mean": plain["last_mean"] * plain["experience"],
            "early_reputation": plain["reputation"] * plain["free_rounds"],
        }

    def allowed_arms(self, seen, now):
        features, in_a_row = self.features(seen, now), self.served_at == now - 1
        if in_a_row and now <= self.until and not self.config.drift:
            return [self.arm]
        c, a, b, fading = sum(self.weights.get(f"index.{name}", 0) * float(x) for name, x in features.items())
        if self.served_at is not None and self.config.drift:
            doubt = self.weights["index.doubt"].reshape(2, 2)[self.reward]
            self.counts[self.reward, self.arm] -= 1
            self.counts[:, self.arm] /= 1 + doubt.clip(0) ** 2 / 10
            self.counts[self.reward, self.arm] += 1
        rate = max(fading, 0) ** 2 / 100
        if self.served_at is not None:
            self.counts /= (
                1 + rate * (now - self.thought_at) if in_a_row else (1 + rate) ** (now - self.served_at)
            )
        beta, alpha = self.counts + np.exp(2 * np.arcsinh([[b / 2], [a / 2]]))
        mean = alpha / (alpha + beta)
        scores = mean + c * np.sqrt(mean * (1 - mean) / (alpha + beta + 1))
        self.thought_at = now
        return np.flatnonzero(scores > scores.max() - 1e-5)

    def served(self, arm, reward, now):
        start = self.config.head_start + self.config.warm_start
        if self.thought_at == now:
            self.until = min(
                now + min(self.counts[:, arm].sum() / 12, 24), start - 1 if now < start else np.inf
            )
        self.counts[reward, arm] += 1
        self.reward = reward
        self.arm, self.served_at, self.won = arm, now, self.won + (now >= start)


def random_firm(seed, observation):
    rng = np.random.default_rng(seed)
    return TrainedFirm(
        {
            name: row + rng.normal(0, 2 if "doubt" in name else 0.4, 4)
            for name, row in index.imitation(1, (1, 1), 1, observation).items()
        }
    )


@pytest.mark.parametrize(
    ("observation", "market"),
    [
        ("private", {"head_start": 60, "window": 15, "choice": "hardmax_random", "choice_epsilon": 0.3}),
        ("public", {"n_firms": 3, "n_arms": 5, "drift": 0.004, "window": 10}),
        ("private", {"externality": 1.0, "warm_start": 0, "n_arms": 3}),
    ],
)
def test_it_plays_as_a_plain_version_does_from_observations_alone(observation, market):
    market, kept = market | {"horizon": 150}, 0
    rivals = ["thompson"] * (market.get("n_firms", 2) - 1)
    env = competing_bandits_v0.parallel_env(rivals=rivals, observation=observation, **market)
    for seed in range(6):
        firm = random_firm(seed, observation)
        player, plain = Player(firm, env), PlainIndex(firm.weights, env.config)
        seen, infos = env.reset(seed=seed)
        while env.agents:
            before, info = seen["firm_0"], infos["firm_0"]
            arm = player.act(before, info)
            seen, _, _, _, infos = env.step({"firm_0": arm})
            if infos["firm_0"]["customers"] > info["customers"]:
                assert arm in plain.allowed_arms(before, info["round"])
                kept += plain.thought_at != info["round"]
                plain.served(arm, infos["firm_0"]["last_reward"], info["round"])
        assert (
            infos["firm_0"]["market_share"]
            == simulate([firm, *rivals], 1, seed=seed, **market).market_share[0, 0]
        )
    assert kept > 50 or "drift" in market


def test_an_imitation_plays_as_its_classic_does_while_no_arm_is_familiar():
    options, market = (
        {"c": 0.7, "prior": (0.4, 2.0), "decay": 0.9},
        {"drift": 0.02, "horizon": 100, "data_sharing": 0.5},
    )
    ours = simulate([TrainedFirm(index.imitation(**options, observation="private")), "greedy"], 300, **market)
    theirs = simulate([make_policy("discounted_index", **options), "greedy"], 300, **market)
    assert (ours.market_share == theirs.market_share).mean() > 0.99  # the weights are rounded to float32


def test_a_saved_index_plays_alike_and_one_from_a_later_release_is_refused(tmp_path):
    firm = random_firm(0, "public")
    firm.save(tmp_path / "mine.safetensors")
    shares = [
        simulate([f, "greedy", "greedy"], 50).market_share
        for f in (firm, load_firm(tmp_path / "mine.safetensors"))
    ]
    np.testing.assert_array_equal(*shares)
    with pytest.raises(ValueError, match=r"must have the shapes.*index\.mood"):
        TrainedFirm(firm.weights | {"index.mood": np.zeros(4)})
