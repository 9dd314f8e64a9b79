"""On request, other processes play plain policies' games, and the user notices only the speed."""

import contextlib
import os
import signal
import subprocess
import sys
import textwrap
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import psutil
import pytest

from competing_bandits_env import MarketConfig, Policy, compiled, make_policy, simulate
from competing_bandits_env.experiments.simulation import play_games
from support import run_python

MARKET = {"horizon": 20, "warm_start": 2, "details": True, "trajectories": 5}
BONUS = 1


def games(*firms, workers=2, **settings):
    result = simulate(firms, 70, workers=workers, **MARKET | settings)
    kept = result.trajectories
    arrays = [*result.columns().values(), kept.reputation, kept.share, kept.reward, kept.regret]
    return [array.tolist() for array in arrays]


def hopeful(firm, bonus=0):
    return np.argmax((firm.successes + BONUS + bonus) / (firm.pulls + 2))


@dataclass
class Learner(Policy):
    step: float = 0.3

    def __post_init__(self):
        self.values = np.random.random(10)

    def act(self, firm):
        return np.argmax(self.values + np.random.normal(size=10) / 9)

    def learn(self, arm, reward):
        self.values[arm] += self.step * (reward - self.values[arm])


@pytest.fixture
def played_here(caplog):
    """What went wrong in other processes, whose games this one then played."""
    caplog.set_level("DEBUG", "competing_bandits_env")
    return lambda: [message for message in caplog.messages if "in this process" in message]


@pytest.mark.parametrize(
    ("firms", "settings"),
    [
        ([make_policy(Learner, step=0.5), hopeful], {"data_sharing": 0.5, "externality": 1}),
        ([hopeful, compiled(lambda firm: firm.round % 3)], {"instance": lambda rng, n: rng.random(n)}),
    ],
)
def test_other_processes_play_the_same_games(firms, settings, played_here):
    assert games(*firms, **settings) == games(*firms, workers=1, **settings) and not played_here()


def test_they_are_used_only_on_request(tmp_path):
    def signs(firm):
        (tmp_path / str(os.getpid())).touch()
        return 0

    simulate([signs], 200, horizon=1, warm_start=0)
    simulate([make_policy(signs, shared=True)], 200, horizon=1, warm_start=0, workers=2)
    assert [path.name for path in tmp_path.iterdir()] == [str(os.getpid())]
    simulate([signs], 200, horizon=1, warm_start=0, workers=2)
    assert len(list(tmp_path.iterdir())) > 1


def test_they_play_a_later_stretch_of_games():
    firms, config = [make_policy(hopeful)], MarketConfig(n_firms=1, horizon=20)
    whole, later = play_games(firms, config, 1, range(30), 1), play_games(firms, config, 1, range(10, 30), 2)
    assert later.market_regret.tolist() == whole.market_regret[10:].tolist()


def test_they_follow_variables_and_files(monkeypatch, tmp_path, played_here):
    played = []
    for bonus in (1, 9):
        monkeypatch.setitem(globals(), "BONUS", bonus)
        (folder := tmp_path / str(bonus)).mkdir()
        monkeypatch.chdir(folder)
        (folder / "params.py").write_text(f"ARM = {bonus}", encoding="utf-8")
        late = "def act(firm):\n    import params\n    return params.ARM"
        (folder / "mine.py").write_text(late, encoding="utf-8")
        for policy in (hopeful, "mine.py:act", lambda firm: os.path.getsize("params.py") * BONUS % 10):  # noqa: PTH202
            played.append(games(policy))
            assert played[-1] == games(policy, workers=1)
    assert not played_here() and all(played[at] != played[at + 3] for at in range(3))


def test_a_leak_in_another_process_is_refused():
    losses = []
    with pytest.raises(ValueError, match="played one game twice"):
        games(lambda firm: (firm.last_reward or losses.append(0), len(losses) % 10)[1])


def test_runs_in_several_threads_keep_their_own_games():
    policies = [make_policy(Learner, step=step) for step in (0.1, 0.3, 0.5, 0.7)]
    with ThreadPoolExecutor(4) as pool:
        played = list(
            pool.map(lambda policy, workers: games(policy, workers=workers), policies, [1, 2, 1, 2])
        )
    assert played == [games(policy, workers=1) for policy in policies]


def test_what_cannot_travel_plays_here(tmp_path):
    with (tmp_path / "log").open("w") as file:
        assert games(lambda firm: file.write("x")) == games(lambda firm: 1, workers=1)
    assert (tmp_path / "log").stat().st_size == 71 * 22  # one game is played twice


def test_an_error_has_the_same_message_and_traceback():
    seen = []
    for workers in (1, 2):
        with np.errstate(divide="raise"), pytest.raises(ArithmeticError) as caught:
            games(lambda firm: 0 * int(np.float64(1) / (firm.round - 7) > 0), workers=workers)
        seen.append((repr(caught.value), [frame.name for frame in traceback.extract_tb(caught.tb)]))
    assert seen[0] == seen[1]


def test_the_number_of_cores_follows_a_limit():
    program = "from competing_bandits_env.market.limits import available_cores; print(available_cores())"
    assert run_python(program, env=os.environ | {"LOKY_MAX_CPU_COUNT": "1"}) == "1\n"


@pytest.mark.skipif(os.name != "posix", reason="it sends signals")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_script_runs_once_and_no_process_outlives_it(ending, tmp_path):
    (tmp_path / "params.py").write_text("print('imported')\nWORD = 'as imported'", encoding="utf-8")
    script = """
        import params
        from competing_bandits_env import Interrupted, simulate

        def endless(firm):
            print(params.WORD + "\\n", end="", flush=True)
            while True:
                pass

        params.WORD = "as set"
        try:
            simulate([endless], workers=2)
        except Interrupted as stopped:
            print(stopped.result.n_games, "games")
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script), encoding="utf-8")
    command = [sys.executable, "-u", tmp_path / "script.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        started = [process.stdout.readline() for _ in range(3)]
        children = psutil.Process(process.pid).children(recursive=True)
        try:
            process.send_signal(getattr(signal, ending))
            rest = process.communicate(timeout=60)[0]  # it ends once every process has closed its output
        finally:
            for child in children:
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
    assert started == ["imported\n", "as set\n", "as set\n"] and len(children) >= 2
    assert rest == "0 games\n" * (ending == "SIGINT")
