import json
from pathlib import Path

import numpy as np
import pytest

from competing_bandits_env import BenchmarkResult, benchmark, make_policy, simulate
from competing_bandits_env.cli import main
from competing_bandits_env.experiments.scores import SUITE_SEED
from competing_bandits_env.scenarios import SUITES

RELEASED = Path(__file__).parents[1] / "release" / "stored" / "benchmark.json"


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        assert main(["benchmark", "greedy", "--n-games", "200"]) == 0
    assert {path.name for path in tmp_path.iterdir()} == {
        f"benchmark-greedy{again}.{suffix}" for again in ("", "-2") for suffix in ("json", "png")
    }
    saved = json.loads((tmp_path / "benchmark-greedy.json").read_text(encoding="utf-8"))
    shares = {row["name"]: row["share"] for row in saved["scenarios"]}
    direct = simulate(["greedy", "thompson"], 200, seed=SUITE_SEED, head_start=200, incumbent=1)
    assert (len(shares), saved["suite_version"], saved["format_version"]) == (13, 1, 2)
    assert shares["Entrant"] == pytest.approx(direct.market_share[:, 0].mean())
    assert saved["score"]["share"] == pytest.approx(np.mean(list(shares.values())))
    assert f"{saved['score']['share']:.3f}" in capsys.readouterr().out

    words = "benchmark greedy(ties=random) Entrant=oracle --n-games 50 --against benchmark-greedy.json"
    assert main(words.split()) == 0
    gains = [line.split() for line in capsys.readouterr().out.split("game by game:\n")[1].splitlines()]
    assert [name for name, gain, *_ in gains if float(gain) > 0] == ["Entrant", "Score"]


def test_each_scenario_and_seed_plays_its_own_firm_and_games(tmp_path):
    last = SUITES["strategy"][-1]
    for seed, name in ((3, "generalist"), (5, "ppo_uniform")):
        make_policy(name).save(tmp_path / f"{last.name}-{seed}.safetensors")
    firms = {"default": ["greedy", "random"], last.name: tmp_path / "{scenario}-{seed}.safetensors"}
    result = benchmark(firms, 30, suite="strategy", seeds=[3, 5])
    for scenario, at, firm in ((SUITES["strategy"][0], 0, "random"), (last, -1, "ppo_uniform")):
        direct = simulate([firm, *scenario.rivals], 30, seed=SUITE_SEED + 5, **scenario.settings)
        np.testing.assert_array_equal(result.shares[at, 1], direct.market_share[:, 0])
    assert (
        benchmark({"default": "random", "Drift": "greedy"}, 2, suite="strategy").firm == "random and 1 more"
    )
    assert np.mean([score.share for score in result.by_seed]) == pytest.approx(result.score.share)

    result.save(tmp_path / "result.json")
    loaded, other = (
        BenchmarkResult.load(tmp_path / "result.json"),
        benchmark("random", 20, suite="strategy", seeds=[5]),
    )
    assert loaded == result
    gains = loaded.minus(other)
    assert gains.shares.shape[1:] == (1, 20) and not gains.shares[:-1].any() and gains.scenarios[-1].share > 0


def test_the_scores_interval_allows_for_scenarios_that_share_their_luck():
    """Thirteen scenarios with the very same games say no more than one of them does."""
    games = np.random.default_rng(0).random(4000)
    result = BenchmarkResult.of("firm", "paper", list("abcdefghijklm"), (0,), np.tile(games, (13, 1, 1)))
    assert result.score.ci95 == pytest.approx(1.96 * games.std() / 4000**0.5, rel=0.05)


def test_a_released_result_opens_but_has_no_games_to_compare():
    result = BenchmarkResult.load(RELEASED)
    assert (result.suite, result.score.share) == (
        "paper",
        json.loads(RELEASED.read_bytes())["score"]["share"],
    )
    with pytest.raises(ValueError, match="no games to compare"):
        benchmark("greedy", 2).minus(result)


@pytest.mark.parametrize(
    ("firm", "options", "message"),
    [
        ({"HMR": "greedy"}, {}, "No firm was given for HeavyTail-DG"),
        ({"default": "greedy", "Entrnt": "greedy"}, {}, "Unknown scenario 'Entrnt'"),
        (["greedy", "thompson"], {"seeds": 3}, "2 firms, but there are 3 seeds"),
        ("greedy", {"seeds": [1, 1]}, "different seeds"),
        ("drift_specialist", {"suite": "strategy"}, "reputations, which Drift hides"),
        ("greedy", {"suite": "strategic"}, "Did you mean 'strategy'"),
    ],
)
def test_mistakes_are_named(firm, options, message):
    with pytest.raises(ValueError, match=message):
        benchmark(firm, **options)
