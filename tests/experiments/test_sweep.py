import csv
import errno
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from competing_bandits_env import make_policy, simulate, sweep
from support import run_python

STUDY = {
    "policies": ["thompson", "greedy"],
    "n_games": 30,
    "seed": 7,
    "settings": {"horizon": 50},
    "grid": {"instance": ["uniform", [0.2, 0.9]], "externality": ["none", 1]},
}
# Plays normally, but waits for ever in the third cell if HOLD is set.
HELD_POLICY = """
import os, time

def held(firm):
    while firm.horizon == 30 and os.environ.get("HOLD"):
        open("waiting", "w").close()
        time.sleep(0.02)
    return int(firm.random() * firm.n_arms)
"""
HELD_STUDY = 'lineups = [["held.py:held", "greedy"]]\nn_games = 20\n[grid]\nhorizon = [10, 20, 30, 40]'


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_rows_are_the_means_of_simulate(tmp_path):
    table = sweep(STUDY, tmp_path)
    assert len(table) == 4 * 4 * 2
    market = {"horizon": 50, "instance": [0.2, 0.9], "externality": 1, "seed": 7}
    result, oracle = (simulate(firms, 30, **market) for firms in (["greedy", "thompson"], ["oracle"] * 2))
    chosen = "policy == 'thompson' and rivals == 'greedy' and firm == 1 and externality == 1 and n_arms == 2"
    (row,) = pd.read_csv(tmp_path / "results.csv").query(chosen).itertuples()
    assert row.market_share == pytest.approx(result.market_share[:, 1].mean())
    assert row.regret == pytest.approx((oracle.total_reward - result.total_reward).mean())
    assert row.regret == pytest.approx(result.regret.mean())
    assert row.regret_ci95 == pytest.approx(result.interval("regret").half_width)
    assert row.market_regret == pytest.approx(result.market_regret.mean())
    assert (row.instance, row.horizon, row.n_games, row.seed, row.format_version) == (
        "[0.2, 0.9]",
        50,
        30,
        7,
        2,
    )


def test_policy_options_are_swept_and_get_a_column(tmp_path):
    (tmp_path / "mine.py").write_text("def means(rng, n_arms, top=1): return top * rng.random(n_arms)")
    (tmp_path / "study.toml").write_text("""
        n_games = 20
        lineups = [[{policy = "DEG", label = "mine"}, "greedy"], ["bayes_index(c=0..3)", "greedy"]]
        [settings]
        instance = "mine.py:means(top=0.5)"
        horizon = 50
        [grid]
        mine.epsilon = [0.1, 0.9]
    """)
    table = sweep(tmp_path / "study.toml", tmp_path / "out").query("firm == 0")
    assert table["mine.epsilon"].dropna().tolist() == [0.1, 0.9] and set(table.instance) == {"means(top=0.5)"}
    assert table["bayes_index.c"].dropna().tolist() == [0, 0.5, 1, 1.5, 2, 2.5, 3]
    direct = simulate(["DEG(epsilon=0.9)", "DG"], 20, horizon=50, instance=lambda rng, n: rng.random(n) / 2)
    assert table.set_index("policy").total_reward["mine(epsilon=0.9)"] == direct.total_reward.mean()
    with pytest.raises(ValueError, match=r"Unknown policy 'gredy'\. Did you mean 'greedy'"):
        sweep({"policies": ["greedy"], "grid": {"gredy.ties": ["first"]}}, tmp_path / "other")


def test_a_study_takes_the_objects_that_simulate_takes_and_keeps_details(tmp_path):
    def fixed(firm, arm=0):
        return arm

    study = {"lineups": [[fixed, make_policy("TS")]], "n_games": 3, "details": True}
    study |= {"settings": {"instance": lambda rng, n_arms: [0, 1], "n_arms": 2, "horizon": 5}}
    table = sweep(study | {"grid": {"fixed.arm": np.arange(2)}}, tmp_path).query("firm == 0 and game == 0")
    assert table.means.tolist() == ["[0.0, 1.0]"] * 2 and table.pulls.iloc[0] == "[20, 0]"
    assert table.rewards.tolist() == ["[0, 0]", table.pulls.iloc[1]]


def test_per_game_rows_in_parquet(tmp_path):
    study = {
        "lineups": [["greedy"], ["ucb", "greedy", "random"]],
        "per_game": True,
        "n_games": 5,
        "seed": 2**64 - 1,
    }
    table = sweep(study | {"grid": {"externality_bias": [2, [1] * 10]}}, tmp_path, format="parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "results.parquet"), table)
    expected = simulate(study["lineups"][1], 5, seed=study["seed"]).to_dataframe()
    rows = table.query("cell == 2").reset_index()
    assert rows[expected.columns].to_dict("list") == expected.to_dict("list")
    assert (rows.rivals[1], rows.seed[1]) == ('["ucb", "random"]', study["seed"])


@pytest.mark.parametrize("label", ["=1+1", "+cmd", "-2", "@SUM(A1)", "\t=1", "007", "1/2", "'quoted"])
def test_labels_stay_text_in_a_spreadsheet(label, tmp_path):
    table = sweep({"policies": [{"policy": "greedy", "label": label}], "n_games": 2}, tmp_path)
    with (tmp_path / "results.csv").open(newline="", encoding="utf-8") as file:
        row = next(csv.DictReader(file))
    assert (row["policy"], row["rivals"], table.policy[0]) == (f"'{label}", f"'{label}", label)


def test_a_header_stays_text_in_a_spreadsheet(tmp_path):
    study = {"lineups": [[{"policy": "DEG", "label": "=1+1"}]], "n_games": 2, "grid": {"=1+1.epsilon": [0.5]}}
    assert sweep(study, tmp_path)["=1+1.epsilon"][0] == 0.5
    assert pd.read_csv(tmp_path / "results.csv")["'=1+1.epsilon"][0] == 0.5


def test_options_that_print_alike_are_not_taken_for_one_policy(tmp_path):
    def pick(firm, scores):
        return int(scores.argmax())

    lineups = [[{"policy": pick, "scores": np.eye(2000)[arm]}] for arm in (4, 5)]
    with pytest.raises(ValueError, match="2 policies have the label"):
        sweep({"lineups": lineups, "n_games": 2}, tmp_path)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 8}, "seed"),
        ({"n_games": 31}, "n_games"),
        ({"per_game": True}, "per_game"),
        ({"settings": {"horizon": 51}}, "settings.horizon"),
        ({"policies": ["greedy", "thompson"]}, "cells"),
        ({"policies": ["thompson", {"policy": "random", "label": "greedy"}]}, "policies.greedy"),
    ],
)
def test_another_study_is_refused(change, named, tmp_path):
    sweep(STUDY, tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=f"another study, which differs in: {named}"):
        sweep(STUDY | change, tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("edited", ["mine.py", "sweep_helper.py", "arm.txt"])
@pytest.mark.parametrize("source", ["mine.py", "mine"])
def test_an_edited_policy_is_another_study(edited, source, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(lambda: [sys.modules.pop(name, None) for name in ("mine", "sweep_helper")])
    (tmp_path / "arm.txt").write_text("1")
    (tmp_path / "sweep_helper.py").write_text("def read(path):\n    return int(open(path).read())\n")
    (tmp_path / "mine.py").write_text(
        "from sweep_helper import read\n"
        "class Fixed:\n"
        "    def __init__(self, path): self.arm = read(path)\n"
        "    def act(self, firm): return self.arm\n"
    )
    study = {
        "policies": [{"policy": f"{source}:Fixed", "path": "arm.txt"}],
        "n_games": 2,
        "settings": {"horizon": 5},
    }
    pd.testing.assert_frame_equal(sweep(study, "out"), sweep(study, "out"))
    (tmp_path / edited).write_text("2" if edited == "arm.txt" else (tmp_path / edited).read_text() + "\n")
    with pytest.raises(ValueError, match=r"differs in: policies\.Fixed"):
        sweep(study, "out")


def test_a_retrained_firm_is_another_study(tmp_path):
    from competing_bandits_agents.rl.firm import TrainedFirm
    from competing_bandits_agents.rl.forward import weight_shapes
    from competing_bandits_env.market.observation import N_OWN_FEATURES

    def save_firm(weight):
        weights = {name: np.full(shape, weight) for name, shape in weight_shapes(N_OWN_FEATURES).items()}
        TrainedFirm(weights).save(tmp_path / "mine.safetensors")

    study = {"policies": [tmp_path / "mine.safetensors"], "n_games": 2, "settings": {"horizon": 5}}
    save_firm(0.1)
    sweep(study, tmp_path / "out")
    save_firm(0.2)
    with pytest.raises(ValueError, match=r"differs in: policies\.mine"):
        sweep(study, tmp_path / "out")


@pytest.mark.parametrize("name", ["results.csv", "manifest.json"])
def test_a_users_own_files_are_left_alone(name, tmp_path):
    (tmp_path / name).write_text("precious")
    for out in (tmp_path, tmp_path / name):
        with pytest.raises(ValueError, match="Nothing was changed"):
            sweep(STUDY, out)
    assert contents(tmp_path) == {tmp_path / name: b"precious"}


def test_a_study_that_fails_at_once_leaves_the_folder_to_its_corrected_form(tmp_path):
    study = {"policies": [f"{tmp_path / 'mine.py'}:pick"], "n_games": 2, "settings": {"horizon": 5}}
    (tmp_path / "mine.py").write_text("def pick(firm): return -1")
    with pytest.raises(ValueError, match="The arm from policy 'pick'"):
        sweep(study, tmp_path / "out")
    (tmp_path / "mine.py").write_text("def pick(firm): return 1")
    assert sweep(study, tmp_path / "out").market_share.sum() == pytest.approx(1)


def test_a_damaged_cell_is_named(tmp_path):
    sweep(STUDY, tmp_path)
    cell = tmp_path / "cells/000003.npz"
    cell.write_bytes(cell.read_bytes()[:100])
    with pytest.raises(ValueError, match=r"000003\.npz is damaged"):
        sweep(STUDY, tmp_path)


def test_a_full_disk_leaves_the_earlier_results(tmp_path, monkeypatch):
    def fill_disk(table, path, **options):
        path.write_text("half a ro")
        raise OSError(errno.ENOSPC, "No space left on device")

    sweep(STUDY, tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(pd.DataFrame, "to_csv", fill_disk)
    with pytest.raises(OSError, match="No space"):
        sweep(STUDY, tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(("signal_name", "status"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_a_stopped_sweep_resumes_to_the_same_result(signal_name, status, tmp_path):
    (tmp_path / "held.py").write_text(HELD_POLICY)
    (tmp_path / "study.toml").write_text(HELD_STUDY)
    # A test runner in the background hands down an ignored SIGINT, so the child restores the usual handler.
    program = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from competing_bandits_env.cli import main; sys.exit(main(['sweep', 'study.toml']))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | {"HOLD": "1"}
    ) as process:
        while process.poll() is None and not (tmp_path / "waiting").exists():
            time.sleep(0.02)
        process.send_signal(getattr(signal, signal_name))
    assert process.returncode == status
    out = tmp_path / "runs/study"
    kept = {path: path.stat().st_mtime_ns for path in (out / "cells").iterdir()}
    assert len(kept) == 2
    sweep(tmp_path / "study.toml", out)
    sweep(tmp_path / "study.toml", tmp_path / "unbroken")
    assert (out / "results.csv").read_bytes() == (tmp_path / "unbroken/results.csv").read_bytes()
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def test_importing_the_tools_loads_no_optional_package():
    program = """
        import sys
        from competing_bandits_env import sweep, tournament
        import competing_bandits_env.experiments.isolation
        print(sorted({"pandas", "matplotlib", "rich", "distributed", "scipy.stats"} & set(sys.modules)))
    """
    assert run_python(program).strip() == "[]"
