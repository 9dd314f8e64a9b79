import csv

import numpy as np
import pandas as pd
import pytest

from competing_bandits_env import make_policy, simulate, tournament
from competing_bandits_env.cli import main
from competing_bandits_env.experiments.payoffs.round_robin import TournamentInterrupted
from competing_bandits_env.experiments.plotting import save_figure

SHORT = {"horizon": 200, "seed": 4}
COMMAND = ["tournament", "--horizon", "100", "--games", "50"]


def test_cells_are_those_of_simulate():
    table = tournament(["thompson", "greedy", "random"], 60, **SHORT)
    result = simulate(["thompson", "random"], 60, **SHORT)
    assert np.array_equal(table.shares("thompson", "random"), result.market_share[:, 0])
    assert np.allclose(table.shares("random", "thompson"), result.market_share[:, 1])
    assert np.array_equal(table.end_of_game[:, 2, 0], result.end_of_game)
    assert np.array_equal(table.regret[:, 1, 1], simulate(["greedy"] * 2, 60, **SHORT).regret)
    assert np.diag(table.payoffs).tolist() == [0.5] * 3
    row = table.to_dataframe().set_index(["policy", "rival"]).loc["thompson", "random"]
    assert row.market_share == pytest.approx(result.market_share[:, 0].mean())
    assert row.market_share_ci95 == pytest.approx(
        1.96 * result.market_share[:, 0].std(ddof=1) / 60**0.5, 1e-3
    )


@pytest.mark.parametrize("incumbent", [0, 1])
def test_with_a_head_start_rows_are_the_entrant(incumbent):
    market = {"head_start": 100, "incumbent": incumbent, **SHORT}
    table = tournament(["greedy", "random"], 60, rivals=["thompson"], **market)
    firms = ["greedy", "thompson"] if incumbent else ["thompson", "greedy"]
    assert np.array_equal(table.share[:, 0, 0], simulate(firms, 60, **market).market_share[:, 1 - incumbent])
    assert table.pure_equilibria() == [("greedy", "thompson")]


def test_regret_with_externalities_is_against_the_oracle():
    table = tournament(["oracle", "random"], 60, externality=1.0, **SHORT)
    assert not table.regret[:, 0, 0].any()
    assert np.array_equal(table.regret[:, 1, 1], table.total_reward[:, 0, 0] - table.total_reward[:, 1, 1])


def test_the_oracle_is_dominant():
    table = tournament(["random", "oracle", "greedy"], 300, **SHORT)
    assert table.dominant_strategies(strict=True) == (["oracle"], ["oracle"])
    assert table.pure_equilibria() == [("oracle", "oracle")]
    assert table.mixed_equilibrium()[0] == pytest.approx({"random": 0, "oracle": 1, "greedy": 0})
    assert table.replicator_dynamics()[1][-1] == pytest.approx([0, 1, 0], abs=1e-3)


def test_ties_go_to_the_papers_simplest_policy_unless_told_otherwise():
    no_contest = {"instance": [1.0, 1.0], "horizon": 10_000}
    policies = ["thompson", make_policy("greedy", label="plain"), "ucb"]
    assert tournament(policies, 4, **no_contest).simplest_first == ("plain", "thompson", "ucb")
    order = ["ucb", "thompson", "plain"]
    table = tournament(policies, 4, simplest_first=order, **no_contest)
    table.share[:] = 0.5
    assert table.pure_equilibria() == [("ucb", "ucb")]
    assert len(table.pure_equilibria(tie_break=False)) == 9


def test_ctrl_c_keeps_the_finished_pairs():
    def impatient(firm):
        raise KeyboardInterrupt

    with pytest.raises(TournamentInterrupted) as stopped:
        tournament(["greedy", "random", impatient], 20, **SHORT)
    table = stopped.value.result
    assert np.array_equal(
        table.share[:, 0, 1], simulate(["greedy", "random"], 20, **SHORT).market_share[:, 0]
    )
    assert np.isnan(table.payoffs[0, 2])
    assert "Some pairs were not played" in str(table)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"policies": ["greedy", "DG"]}, "label 'greedy'"),
        ({"policies": "greedy"}, "policies must be a list"),
        ({"policies": ["greedy"] * 101}, "number of policies"),
        ({"n_games": 1}, "n_games"),
        ({"n_games": 10**8}, "the limit is 4 GB"),
        ({"n_firms": 3}, "n_firms"),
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
    assert [text.get_text() for text in figure.legends[0].get_texts()] == labels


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
