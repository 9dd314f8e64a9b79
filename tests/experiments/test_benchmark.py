import json
from pathlib import Path

import numpy as np
import pytest

from competing_bandits_env import BenchmarkResult, Scenario, benchmark, make_policy, simulate
from competing_bandits_env.cli import main
from competing_bandits_env.experiments.anchors import ANCHORS
from competing_bandits_env.experiments.scores import SUITE_SEED
from competing_bandits_env.scenarios import ALL_SCENARIOS, SUITES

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
    assert (len(shares), saved["suite_version"], saved["format_version"]) == (13, 1, 3)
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


@pytest.mark.parametrize("stored", ["stored", "stored-0.2"])
def test_a_released_result_gains_normalised_scores_and_loses_nothing(stored, tmp_path):
    path = RELEASED.parents[1] / stored / "benchmark.json"
    saved, result = json.loads(path.read_bytes()), BenchmarkResult.load(path)
    assert [(row.name, row.share, row.ci95) for row in result.scenarios] == [
        tuple(row.values()) for row in saved["scenarios"]
    ]
    again = benchmark("greedy", result.n_games, suite=result.suite)
    assert result.score.normalised == pytest.approx(again.score.normalised)
    assert result.to_array() == pytest.approx(again.to_array())
    result.save(tmp_path / "again.json")
    assert BenchmarkResult.load(tmp_path / "again.json") == result


@pytest.mark.parametrize("name", ALL_SCENARIOS)
def test_the_floor_scores_zero_and_the_tuned_classic_one(name):
    anchors = ANCHORS[name]
    for firm, expected in (("one_arm", 0), (anchors.classic, 1)):
        score = benchmark(firm, 400, scenarios=[name], workers=1).score
        assert score.normalised == pytest.approx(
            expected, abs=1.5 * score.ci95 / (anchors.top - anchors.floor)
        )


def test_the_anchors_are_the_shares_of_the_benchmarks_games():
    firms = ("one_arm", ANCHORS["Short"].classic)
    scores = [benchmark(firm, 20_000, scenarios=["Short"]).score.normalised for firm in firms]
    assert scores == pytest.approx([0, 1], abs=1e-4)


def test_normalised_scores_by_seed_and_scenario():
    names = ["Tiny", "Short"]
    result = benchmark(["greedy", "random", "oracle"], 50, scenarios=names)
    floor, top = np.array([ANCHORS[name][:2] for name in names]).T
    shares = np.array(
        [
            [
                simulate([firm], 50, seed=SUITE_SEED + seed, scenario=name).market_share[:, 0].mean()
                for name in names
            ]
            for seed, firm in enumerate(["greedy", "random", "oracle"])
        ]
    )
    assert result.to_array(normalised=False) == pytest.approx(shares)
    assert result.to_array() == pytest.approx((shares - floor) / (top - floor))
    by_seed = (shares - floor).sum(axis=1) / (top - floor).sum()
    assert [score.normalised for score in result.by_seed] == pytest.approx(by_seed)
    assert str(result).endswith(f"normalised {by_seed.mean():5.2f}")


def test_a_gain_is_never_normalised(tmp_path):
    gain = benchmark("greedy", 9, scenarios=["Tiny"], seeds=2).minus(
        benchmark("ucb", 9, scenarios=["Tiny"], seeds=2)
    )
    for version in (2, 3):
        (tmp_path / "gain.json").write_text(json.dumps(gain.to_dict() | {"format_version": version}))
        assert "normalised" not in str(BenchmarkResult.load(tmp_path / "gain.json"))
    with pytest.raises(ValueError, match="pass normalised=False"):
        gain.to_array()


def test_scenarios_and_rivals_of_ones_own():
    mine = Scenario("Mine", "ucb", {"n_arms": 4, "n_firms": 3, "horizon": 40})
    firms = {"Mine": "thompson", "Short": "greedy"}
    result = benchmark(firms, 30, scenarios=[mine, "Short"], rivals=["exp3", "DEG(epsilon=0.5)"])
    assert [row.name for row in result.scenarios][::2] == ["Mine vs exp3", "Short vs exp3"]
    direct = simulate(["thompson", *["DEG(epsilon=0.5)"] * 2], 30, seed=SUITE_SEED, **mine.settings)
    np.testing.assert_array_equal(result.shares[1, 0], direct.market_share[:, 0])
    assert {row.normalised for row in (*result.scenarios, result.score)} == {None}

    ours = benchmark("greedy", 5, scenarios=[mine])
    assert not ours.minus(benchmark("greedy", 5, scenarios=[mine._replace(rival="UCB")])).shares.any()
    for other in (mine._replace(rival="ucb(gamma=1)"), mine._replace(settings={"horizon": 40})):
        with pytest.raises(ValueError, match="different suites"):
            ours.minus(benchmark("greedy", 5, scenarios=[other]))
    assert benchmark("random", 2, scenarios=SUITES["strategy"]).suite == "strategy"


def test_the_command_takes_scenarios_and_rivals(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    words = ["benchmark", "greedy", "--scenarios", "Tiny", "Short", "--n-games", "20"]
    assert main(words) == 0
    assert f"{benchmark('greedy', 20, scenarios=['Tiny', 'Short'])}\n" in capsys.readouterr().out
    assert main([*words, "--rivals", "ucb", "--out", "ucb"]) == 0
    assert main([*words, "--rivals", "ucb", "--against", "ucb.json"]) == 0
    assert "Short vs ucb     0.000" in capsys.readouterr().out


def test_simulate_starts_from_a_scenario():
    def shares(firms, **settings):
        return simulate(firms, 20, **settings).market_share.tolist()

    assert shares(["ucb"], scenario="Short") == shares(["ucb", "greedy"], horizon=30)
    assert shares(["ucb", "ts", "deg"], scenario="Short", n_arms=4) == shares(
        ["ucb", "ts", "deg"], horizon=30, n_arms=4
    )
    assert shares(["ucb"], scenario=Scenario("Mine", "ts", {"n_arms": 2})) == shares(["ucb", "ts"], n_arms=2)
    three = ALL_SCENARIOS["Drift-ThreeFirms"]
    assert shares(["ucb", "ts"], scenario=three.name) == shares(["ucb", "ts", three.rival], **three.settings)
    with pytest.raises(ValueError, match="Keep one"):
        simulate(["ucb"], scenario="Short", config={"horizon": 9})


@pytest.mark.parametrize(
    ("firm", "options", "message"),
    [
        ({"HMR": "greedy"}, {}, "No firm was given for HeavyTail-DG"),
        ({"default": "greedy", "Entrnt": "greedy"}, {}, "Unknown scenario 'Entrnt'"),
        (["greedy", "thompson"], {"seeds": 3}, "2 firms, but there are 3 seeds"),
        ("greedy", {"seeds": [1, 1]}, "different seeds"),
        ("drift_specialist", {"suite": "strategy"}, "reputations, which Drift hides"),
        ("greedy", {"suite": "strategic"}, "Did you mean 'strategy'"),
        ("drift_specialist", {"scenarios": ["Drift"], "rivals": ["ucb"]}, "which Drift hides"),
        ("greedy", {"scenarios": "Short"}, "a list of one or more names"),
        ("greedy", {"scenarios": ["Shrt"]}, "Did you mean 'Short'"),
        ("greedy", {"scenarios": ["Short", "Short"]}, "Short is listed twice"),
        ("greedy", {"scenarios": ["Short"], "suite": "paper"}, "Keep one"),
        ("greedy", {"scenarios": [Scenario("Short", "ucb")]}, "another name"),
        ("greedy", {"scenarios": [Scenario("Mine", "ucb", {"horizn": 9})]}, "Did you mean 'horizon'"),
        ("greedy", {"scenarios": [Scenario("Mine", "ubc")]}, "Mine: .*ubc"),
        ("greedy", {"scenarios": [Scenario("Mine", "ucb", None)]}, "settings of Mine must be a dictionary"),
        ("greedy", {"rivals": "ucb"}, "rivals must be a list"),
    ],
)
def test_mistakes_are_named(firm, options, message):
    with pytest.raises(ValueError, match=message):
        benchmark(firm, **options)
