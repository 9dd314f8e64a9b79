"""Reading a study file."""

from pathlib import Path

import pandas as pd
import pytest

from competing_bandits_env.cli import main
from competing_bandits_env.experiments.sweeps.reading import load_study

EXAMPLE = Path(__file__).parents[2] / "examples/study.toml"
GREEDY = 'policies = ["greedy"]\n'


def test_a_choice_setting_applies_only_to_the_cells_that_use_it():
    cells = load_study(EXAMPLE).cells
    choices = {(cell.config.choice, cell.config.choice_epsilon) for cell in cells}
    assert choices == {("hardmax", None), ("hardmax_random", 0.1), ("hardmax_random", 0.3)}
    assert len(cells) == 3 * 2 * 9


def test_a_byte_order_mark_and_crlf_change_nothing(tmp_path):
    (tmp_path / "windows.toml").write_text(
        EXAMPLE.read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n"
    )
    assert load_study(tmp_path / "windows.toml").identity() == load_study(EXAMPLE).identity()


def test_paths_count_from_the_study_file(tmp_path):
    (tmp_path / "mine.py").write_text("def first(firm):\n    return 0\n")
    (tmp_path / "study.toml").write_text(
        'lineups = [["mine.py:first"]]\nn_games = 2\n[grid]\nexternality = ["none", 0]'
    )
    assert main(["sweep", str(tmp_path / "study.toml"), "--out", str(tmp_path / "out")]) == 0
    table = pd.read_csv(tmp_path / "out/results.csv", keep_default_na=False)
    assert table[["policy", "externality"]].values.tolist() == [["first", ""], ["first", "0.0"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "either policies or lineups"),
        (GREEDY + "games = 5", "Unknown key 'games'. Did you mean 'n_games'"),
        (GREEDY + "n_games = 0", "n_games must be"),
        (GREEDY + "per_game = 1", "per_game must be"),
        (GREEDY + "format_version = 2", "format_version must be 1"),
        (GREEDY + "horizon = 5", "horizon is a market setting"),
        (GREEDY + "[grid]\nseed = [1, 2]", "seed is not a market setting"),
        (GREEDY + "[grid]\nwarmstart = [1]", "[grid]: Unknown setting 'warmstart'"),
        (GREEDY + "[grid]\nwindow = 5", "grid.window must be a list"),
        (GREEDY + "[grid]\nwindow = []", "grid.window must be a list"),
        (GREEDY + "[grid]\nwindow = [5, -1]", "window must be a whole number"),
        (GREEDY + "[settings]\nwindow = 5\n[grid]\nwindow = [5]", "window is under both"),
        (GREEDY + "[settings]\nchoice_epsilon = 0.5", "choice_epsilon=0.5 applies only"),
        (GREEDY + "[settings]\nchoice = softmax", "line 3"),
        (
            "n_games = 5\npolicies = [\u201cgreedy\u201d]",
            "\u201cgreedy\u201d]\nThis has a left double quotation mark",
        ),
        (GREEDY + "n_games =\u00a05", "n_games =\u00a05\nThis has a no-break space"),
        (GREEDY + "per_game = true\nn_games = 100_000_000", "the limit is 4 GB"),
        ('policies = ["greedy", "ts"]\n[settings]\nn_firms = 100', "more than 100,000 cells"),
        ('policies = ["greedy", "tompson"]', "policies[1]: Unknown policy 'tompson'"),
        ('policies = [{name = "greedy"}]', "policies[0] must be"),
        ('policies = [{policy = "greedy", tie = "first"}]', "policies[0]: Unknown Greedy option 'tie'"),
        ('policies = ["greedy", "DG"]', "label 'greedy'"),
        ('lineups = ["greedy", "thompson"]', "lineups[0] must be a list"),
    ],
)
def test_a_mistake_is_named_before_any_work(text, cause, tmp_path, capsys):
    (tmp_path / "study.toml").write_text(text, encoding="utf-8")
    assert main(["sweep", str(tmp_path / "study.toml"), "--out", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
