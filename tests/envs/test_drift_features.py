import numpy as np
import pytest

from competing_bandits_env import competing_bandits_v0
from competing_bandits_env.market.observation import layout_of


def test_the_belief_about_an_untouched_arm_fades_at_every_age():
    drift, n_rounds = 2e-4, 10_000
    env = competing_bandits_v0.parallel_env(n_firms=1, n_arms=2, drift=drift, warm_start=0, horizon=n_rounds)
    env.reset(seed=0)
    seen = np.array([env.step({"firm_0": min(played, 1)})[0]["firm_0"] for played in range(n_rounds)])
    first_arm = {name: seen[:, at[0]] for name, at in layout_of(env.config).positions().items() if len(at)}
    stayed = (1 - drift) ** np.arange(1, n_rounds + 1)
    assert first_arm["staleness"] == pytest.approx(1 - stayed, abs=1e-5)
    # One result moves a uniform prior's mean to 1/3 or 2/3.
    assert abs(first_arm["recent_mean"] - 0.5) == pytest.approx(stayed / 6, abs=1e-3)
