import csv
import itertools
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from competing_bandits_env import MarketConfig, Result, family_equilibria, make_policy, simulate, tournament
from competing_bandits_env.cli import main
from competing_bandits_env.experiments.intervals import interval
from competing_bandits_env.experiments.payoffs.game import PolicyGame
from competing_bandits_env.experiments.payoffs.mixes import MixedGame
from competing_bandits_env.experiments.payoffs.round_robin import RoundRobin, TournamentInterrupted
from competing_bandits_env.experiments.plotting import save_figure
from competing_bandits_env.experiments.simulation import Archive

SHORT = {"horizon": 200, "seed": 4}
COMMAND = ["tournament", "--horizon", "100", "--games", "50"]


def test_a_cell_is_the_mean_of_both_seatings():
    table = tournament(["thompson", "greedy", "random"], 60, **SHORT)
    first, second = (simulate(firms, 60, **SHORT) for firms in (["TS", "random"], ["random", "TS"]))
    shares = (first.market_share[:, 0] + second.market_share[:, 1]) / 2
    assert np.allclose(table.shares("thompson", "random"), shares)
    assert np.allclose(table.shares("random", "thompson"), 1 - shares)
    assert np.array_equal(table.end_of_game[:, 2, 0], (first.end_of_game + second.end_of_game) / 2)
    assert np.array_equal(table.regret[:, 1, 1], simulate(["greedy"] * 2, 60, **SHORT).regret)
    assert np.diag(table.payoffs).tolist() == [0.5] * 3
    row = table.to_dataframe().set_index(["policy", "rival"]).loc["thompson", "random"]
    assert (row.market_share, row.market_share_ci95) == pytest.approx(
        (shares.mean(), interval(shares).half_width)
    )


@pytest.mark.parametrize("market", [{}, {"n_firms": 3}, {"n_firms": 3, "head_start": 9, "incumbent": 1}])
def test_reordering_the_policies_only_reorders_the_results(market):
    def facts(policies):
        table = tournament(policies, max_games=2000, horizon=30, **market)
        cells = table.comparisons().assign(
            against=lambda c: c.against.str.split(" + ", regex=False).map(frozenset)
        )
        return (
            {
                (*row[:4], round(row[4], 9), round(row[5], 9), row[-1])
                for row in cells.itertuples(index=False)
            },
            [
                {frozenset(p) for p in found}
                for found in (table.pure_equilibria(), table.undecided_equilibria())
            ],
            [{label: round(chance, 6) for label, chance in mix.items()} for mix in table.mixed_equilibrium()],
        )

    policies = ["bayes_index(c=0.5)", "bayes_index(c=0.75)", "ucb"]
    assert facts(policies) == facts(policies[::-1])


def test_the_needle_gives_thompson():
    table = tournament(["thompson", "epsilon_greedy", "greedy"], instance="needle_in_haystack")
    assert (table.pure_equilibria(), table.undecided_equilibria()) == ([("thompson", "thompson")], [])
    assert table.games_played.max() > table.n_games == len(table.share) == 1000
    assert table.compare("epsilon_greedy", "thompson", against="thompson") == "worse"


def test_three_firms_with_known_shares():
    """Firms on the arm that always pays split the market evenly, and the others get nothing."""
    market = {"instance": [0.0, 1.0], "horizon": 60, "n_firms": 3}
    table = tournament([make_policy(lambda firm: 0, label="bad"), "oracle"], 200, details=True, **market)
    assert table.columns == ("bad + bad", "bad + oracle", "oracle + oracle")
    assert table.payoffs == pytest.approx(np.array([[1 / 3, 0, 0], [1, 1 / 2, 1 / 3]]))
    assert table.pure_equilibria() == [("oracle",) * 3] and table.dominant_strategies()[0] == ["oracle"]
    assert (table.welfare(["bad"] * 3).mean, table.welfare().mean) == (60, 0)
    seatings = table.results("oracle", "bad", "bad")
    assert sorted(result.pulls[0, :, 1].argmax() for result in seatings) == [0, 1, 2]


@pytest.mark.parametrize("n_firms", [3, 5])
def test_a_symmetric_mix_leaves_no_gain_in_any_game(n_firms):
    """Random shares that add up to one. The gains are worked out over every draw of the rivals' policies."""
    rng, labels = np.random.default_rng(n_firms), ("c", "a", "b")
    game = PolicyGame(MarketConfig(n_firms=n_firms), labels, None)
    mixed = 0
    for _ in range(15):
        weights = {(profile, label): rng.random() ** 3 for profile in game.profiles for label in labels}

        def share(label, rivals, weights=weights):
            profile = game.joined(0, label, rivals)
            return weights[profile, label] / sum(weights[profile, each] for each in profile)

        means = np.array([[share(label, rivals) for rivals in game.rivals[0]] for label in labels])
        mix = dict(zip(labels, MixedGame(game, [means]).equilibrium()[0], strict=True))
        draws = list(itertools.product(labels, repeat=n_firms - 1))
        best = max(
            sum(np.prod([mix[r] for r in draw]) * share(own, draw) for draw in draws) for own in labels
        )
        assert best == pytest.approx(1 / n_firms, abs=1e-6)
        mixed += max(mix.values()) < 0.99
    assert mixed > 2


class Coins:
    """Stands in for the market. In each game one firm takes all, with chances that are known."""

    config, seed, details = MarketConfig(), 0, False

    def __init__(self, strengths, seed):
        self._strengths, self._seed = strengths, seed

    def result(self, firms, n_games):
        a, b = labels = tuple(firm.label for firm in firms)
        draws = np.random.default_rng([self._seed, int(a), int(b)]).random(n_games)
        won = draws < 0.5 + self._strengths[int(a)] - self._strengths[int(b)]
        return Result(self.config, labels, 0, np.arange(n_games), np.stack([won, ~won], 1) * 1.0, *[None] * 4)


def test_a_wrong_verdict_is_rare_where_it_is_hardest():
    """Two gains lie a hair inside the tolerance and one outside, and each is looked at six times."""
    strengths, wrong, decided = [0, 0.0099, 0.0198, 0.1], 0, 0
    policies = [make_policy("random", label=str(index)) for index in range(4)]
    for seed in range(150):
        plan = RoundRobin(Coins(strengths, seed), policies[: 3 + seed % 2], max_games=32_000)
        cells = plan.play().comparisons().query("verdict != 'undecided'")
        gains = np.take(strengths, cells.policy.astype(int)) - np.take(strengths, cells.other.astype(int))
        truth = np.select([gains > 0.01, gains < -0.01], ["better", "worse"], "tied")
        wrong, decided = wrong + (cells.verdict != truth).any(), decided + len(cells)
    assert wrong < 0.05 * 150 and decided > 1000


def test_the_gain_over_a_mix_allows_for_luck():
    policies = [make_policy("random", label=str(index)) for index in range(2)]
    table = RoundRobin(Coins([0, 0], 0), policies, 2000).play()
    lead = abs(table.payoffs[0, 1] - 0.5)
    # 4,000 tosses of a fair coin, and an error rate that two comparisons share.
    luck = NormalDist().inv_cdf(1 - 0.05 / 4) * 0.5 / 4000**0.5
    assert 0 < lead < luck / 2 and table.gain_over_mix == pytest.approx(luck - lead, abs=0.002)


def test_two_policies_of_one_label_are_never_taken_for_one():
    def fixed(arm):
        return lambda firm: arm

    market = {"n_games": 2, "instance": [1, 0], "horizon": 5}
    assert tournament([fixed(0)], rivals=[fixed(0)], **market).rows == ("<lambda>",)
    with pytest.raises(ValueError, match="2 policies have the label"):
        tournament([fixed(0)], rivals=[fixed(1)], **market)
    archive = Archive(MarketConfig(n_firms=1, instance=[1, 0], horizon=5), 0)
    assert [archive.result([make_policy(fixed(arm))], 1).total_reward[0] for arm in range(2)] == [5, 0]


def test_the_error_rate_covers_every_comparison_and_look():
    table = tournament(["oracle", "random", "greedy"], max_games=8000, horizon=5)
    assert table.evidence.error_rate == pytest.approx(0.05 / (9 * 4))


def test_best_replies_over_a_family(tmp_path):
    """With one good arm, found in the warm start, any exploration is a pure loss."""
    market = {"instance": [0.0, 1.0], "horizon": 50, "n_firms": 4, "points": 3}
    table = family_equilibria("DEG(epsilon=0..0.6)", 500, **market)
    assert table.pure_equilibria() == [("epsilon_greedy(epsilon=0.0)",) * 4] and table.payoffs.shape == (3, 3)
    assert table.plot_best_replies().axes[0].lines[1].get_ydata().tolist() == [0, 0, 0]
    words = f"best-replies DEG(epsilon=0..0.6) --points 3 --games 20 --horizon 9 --out {tmp_path / 'a.svg'}"
    assert main(words.split()) == 0 and "Best epsilon</text>" in (tmp_path / "a.svg").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize("incumbent", [0, 1])
def test_with_a_head_start_rows_are_the_entrant(incumbent):
    market = {"head_start": 100, "incumbent": incumbent, **SHORT}
    table = tournament(["greedy", "random"], 600, rivals=["thompson"], **market)
    firms = ["greedy", "thompson"] if incumbent else ["thompson", "greedy"]
    assert np.array_equal(table.share[:, 0, 0], simulate(firms, 600, **market).market_share[:, 1 - incumbent])
    assert table.pure_equilibria() == [("greedy", "thompson")]


def test_regret_with_externalities_is_against_the_oracle():
    table = tournament(["oracle", "random"], 60, externality=1.0, **SHORT)
    assert not table.regret[:, 0, 0].any()
    assert np.array_equal(table.regret[:, 1, 1], table.total_reward[:, 0, 0] - table.total_reward[:, 1, 1])


def test_the_oracle_is_dominant():
    table = tournament(["random", "oracle", "greedy"], 1000, **SHORT)
    assert table.dominant_strategies(strict=True) == (["oracle"], ["oracle"])
    assert table.pure_equilibria() == [("oracle", "oracle")]
    assert table.mixed_equilibrium()[0] == pytest.approx({"random": 0, "oracle": 1, "greedy": 0})
    assert table.replicator_dynamics()[1][-1] == pytest.approx([0, 1, 0], abs=1e-3)


def test_ties_go_to_the_papers_simplest_policy_unless_told_otherwise():
    no_contest = {"instance": [1.0, 1.0], "horizon": 5}
    policies = ["thompson", make_policy("greedy", label="plain"), "ucb"]
    assert tournament(policies, **no_contest).pure_equilibria() == [("plain", "plain")]
    table = tournament(policies, simplest_first=["ucb", "thompson", "plain"], **no_contest)
    assert table.pure_equilibria() == [("ucb", "ucb")]
    assert len(table.pure_equilibria(tie_break=False)) == 6
    assert len(tournament(["ucb", "random"], **no_contest).pure_equilibria()) == 3
    assert tournament(policies, 4, **no_contest).pure_equilibria() == []


def test_ctrl_c_keeps_the_finished_pairs():
    def impatient(firm):
        raise KeyboardInterrupt

    with pytest.raises(TournamentInterrupted) as stopped:
        tournament(["greedy", "random", impatient], 20, **SHORT)
    table = stopped.value.result
    assert np.array_equal(table.share[:, 0, 1], tournament(["greedy", "random"], 20, **SHORT).share[:, 0, 1])
    assert np.isnan(table.payoffs[0, 2])
    assert "Some line-ups were not played" in str(table)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"policies": ["greedy", "DG"]}, "label 'greedy'"),
        ({"policies": "greedy"}, "policies must be a list"),
        ({"policies": ["greedy"] * 101}, "number of policies"),
        ({"n_games": 1}, "n_games"),
        ({"n_games": 10**8}, "the limit is 4 GB"),
        ({"n_firms": 21}, "n_firms must be a whole number from 1 to 20"),
        ({"n_firms": 12, "policies": "DEG(epsilon=0..1)"}, "18,564 line-ups; the limit is 10,000"),
        ({"n_games": 9, "max_games": 99}, "Give one"),
        ({"rivals": [make_policy("ucb", label="greedy")]}, "label 'greedy'"),
        ({"horizn": 3}, "Did you mean 'horizon'"),
        ({"simplest_first": ["greedy"]}, "simplest_first"),
    ],
)
def test_mistakes_are_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        tournament(**{"policies": ["greedy", "thompson"]} | arguments)


def test_labels_are_drawn_as_written(tmp_path):
    labels = [r"$\nonsense{$", "_hidden"]
    table = tournament([make_policy("greedy", label=label) for label in labels], 10, head_start=5, **SHORT)
    for figure in (table.plot(), table.plot_replicator()):
        save_figure(figure, tmp_path / "figure.png")
    own = Figure().add_subplot()
    assert table.plot(ax=own) is own.figure and len(own.images) == 1
    table.plot_replicator().savefig(tmp_path / "figure.svg")
    assert all(
        f">{label}</text>" in (tmp_path / "figure.svg").read_text(encoding="utf-8") for label in labels
    )
    table.plot().savefig(tmp_path / "figure.pdf")
    assert b"/FontFile2" in (pdf := (tmp_path / "figure.pdf").read_bytes()) and b"/Type3" not in pdf
    assert r"\$\textbackslash nonsense\{\$ & \_hidden" in table.to_latex()


def test_the_command_writes_its_files_and_no_others(tmp_path, capsys):
    out = ["--out", str(tmp_path)]
    assert main([*COMMAND, "oracle", "random", *out]) == 0
    assert "Dominant for either firm: oracle (strictly)" in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "payoffs.csv")
    assert table[["horizon", "n_games", "seed", "format_version"]].iloc[0].tolist() == [100, 50, 0, 2]
    assert (tmp_path / "heat-map.png").read_bytes().startswith(b"\x89PNG")
    before = (tmp_path / "payoffs.csv").read_bytes()
    assert main([*COMMAND, "oracle", "random", "--window", "5", *out]) == 2
    assert "differs in: settings.window" in capsys.readouterr().err
    assert (tmp_path / "payoffs.csv").read_bytes() == before


def test_the_command_tells_apart_policies_of_one_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for arm in range(2):
        (tmp_path / f"arm{arm}.py").write_text(f"def pick(firm):\n    return {arm}\n")
    assert (
        main([*COMMAND, "arm0.py:pick", "--rivals", "arm1.py:pick", "--instance", "1,0", "--out", "out"]) == 0
    )
    (row,) = csv.DictReader((tmp_path / "out/payoffs.csv").read_text(encoding="utf-8").splitlines())
    assert (row["policy"], row["rival"], row["market_share"]) == ("arm0.py:pick", "arm1.py:pick", "1.0")
