"""`simulate` shares plain policies' games with other processes, and the user notices only the speed."""

import functools
import logging
import os
import signal
import subprocess
import sys
import textwrap
import threading
import traceback
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from competing_bandits_env import MarketConfig, Policy, batched, compiled, make_policy, simulate
from competing_bandits_env.experiments.simulation import helpers, play_games
from competing_bandits_env.experiments.simulation.chunks import Chunks
from competing_bandits_env.experiments.simulation.run import Run
from support import run_python

MARKET = {"horizon": 20, "warm_start": 2, "details": True, "trajectories": 5}
N_GAMES = 24


@pytest.fixture
def helped(monkeypatch):
    """The chunks that helpers played. Any run has them, and they get as far as they can before the caller."""
    chunks, attended = [], []
    keep, take, attend = Run._keep, Chunks.take, helpers._attend

    def attend_first(*arguments):
        attend(*arguments)
        attended.append(arguments[2])

    def take_last(self):
        while self._n_helpers and self not in attended:
            threading.Event().wait(0.01)
        return take(self)

    while helpers._staff._busy:  # an earlier test's may still be starting
        threading.Event().wait(0.01)
    monkeypatch.setattr(helpers, "_ROUNDS_TO_SHARE", 1)
    monkeypatch.setattr(helpers, "_ROUNDS_TO_START", 1)
    monkeypatch.setattr(helpers, "_attend", attend_first)
    monkeypatch.setattr(Chunks, "take", take_last)
    monkeypatch.setattr(
        Run, "_keep", lambda run, chunk, arrays: (keep(run, chunk, arrays), chunks.extend(chunk))
    )
    return chunks


def games(*firms, workers=2, **settings):
    result = simulate(firms, N_GAMES, workers=workers, **MARKET | settings)
    kept = result.trajectories
    arrays = [*result.columns().values(), kept.reputation, kept.share, kept.reward, kept.regret]
    return [array.tolist() for array in arrays]


BONUS = 1


def hopeful(firm, bonus=0):
    return np.argmax((firm.successes + BONUS + bonus) / (firm.pulls + 2))


@dataclass
class Learner(Policy):
    step: float = 0.3

    def __post_init__(self):
        self.values, self.history, self.rng = np.ones(10), [], np.random.default_rng(0)

    def act(self, firm):
        return np.argmax(self.values + self.rng.random(10))

    def learn(self, arm, reward):
        self.values[arm] += self.step * (reward - self.values[arm])
        self.history.append(arm)


def closure():
    counts = Counter()

    def least_lost(firm):
        counts[firm.last_arm] += 1 - firm.last_reward
        return min(range(firm.n_arms), key=lambda arm: counts[arm])

    return least_lost


@pytest.mark.parametrize(
    ("firms", "settings"),
    [
        ([hopeful, "thompson"], {}),
        ([Learner(0.5), closure()], {"data_sharing": 0.5}),
        ([functools.partial(hopeful, bonus=2), make_policy(hopeful, bonus=3)], {"externality": 1}),
        ([lambda firm: np.random.randint(10), lambda firm: stats.randint.rvs(0, 10)], {}),
        ([hopeful, compiled(lambda firm: firm.round % 3)], {"instance": lambda rng, n: rng.random(n)}),
    ],
)
def test_helpers_play_the_same_games(firms, settings, helped):
    assert games(*firms, **settings) == games(*firms, workers=1, **settings)
    assert sorted(helped) == list(range(N_GAMES))


def test_helpers_play_a_later_stretch_of_games(helped):
    firms, config = [make_policy(hopeful)], MarketConfig(n_firms=1, horizon=20)
    whole, later = play_games(firms, config, 1, range(30), 1), play_games(firms, config, 1, range(10, 30), 2)
    assert later.market_regret.tolist() == whole.market_regret[10:].tolist() and len(helped) == 20


def test_helpers_follow_variables_and_files(helped, monkeypatch, tmp_path):
    played = []
    for bonus in (1, 9):
        monkeypatch.setitem(globals(), "BONUS", bonus)
        (folder := tmp_path / str(bonus)).mkdir()
        monkeypatch.chdir(folder)
        np.save("arm.npy", bonus)
        (folder / "params.py").write_text(f"ARM = {bonus}", encoding="utf-8")
        (folder / "mine.py").write_text("import params\nact = lambda firm: params.ARM", encoding="utf-8")
        for policy in (hopeful, "mine.py:act", lambda firm: int(np.load("arm.npy"))):
            played.append(games(policy))
            assert played[-1] == games(policy, workers=1)
    assert len(helped) == 6 * N_GAMES and all(played[at] != played[at + 3] for at in range(3))


def test_runs_in_several_threads_keep_their_own_games(helped):
    policies = [make_policy(hopeful, bonus=bonus) for bonus in range(4)] + [closure()] * 2
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(games, policies)) == [games(policy, workers=1) for policy in policies]
    assert helped


def test_side_effects_reach_the_caller(helped, capsys, caplog, tmp_path):
    rounds, noted, calls = [], [], N_GAMES * 22
    note = noted.append

    class Shared:
        def __init__(self):
            self.seen = []

        def __deepcopy__(self, memo):
            return self

        def act(self, firm):
            self.seen.append(firm.round)
            return 0

    def appends(firm):
        rounds.append(firm.round)
        return 0

    def writes(firm):
        with (tmp_path / "log").open("a") as file:
            file.write("x")
        return 0

    shared = Shared()
    speakers = [lambda firm: print("x", end="") or 0, lambda firm: logging.warning("x") or 0]
    for policy in (appends, writes, lambda firm: note(firm.round) or 0, shared, *speakers):
        games(policy)
    assert len(rounds) == len(noted) == len(shared.seen) == caplog.messages.count("x") == calls
    assert capsys.readouterr().out == (tmp_path / "log").read_text(encoding="utf-8") == "x" * calls
    assert not helped


def test_what_cannot_travel_plays_here(helped):
    remembered = functools.cache(lambda customers: customers % 10)
    expected = games(lambda firm: firm.customers % 10, workers=1)
    assert games(lambda firm: remembered(firm.customers)) == expected
    assert games(batched(lambda firms: firms.customers % 10)) == expected and not helped


def divides(firm):
    return 0 * int(np.float64(1) / (firm.round - 7) > 0)


@pytest.mark.parametrize(
    ("policy", "error"),
    [
        (lambda firm: [0][firm.round], IndexError),
        (lambda firm: firm.round, ValueError),
        (divides, ArithmeticError),
    ],
)
def test_an_error_has_the_same_message_and_traceback(policy, error, helped):
    seen = []
    for workers in (1, 2):
        with np.errstate(divide="raise"), pytest.raises(error) as caught:
            games(policy, workers=workers)
        frames = [frame.name for frame in traceback.extract_tb(caught.tb)]
        seen.append((repr(caught.value), caught.value.__cause__, frames[:6], frames[-1]))
    assert seen[0] == seen[1]


def test_warnings_follow_the_callers_filters(helped):
    with pytest.warns(RuntimeWarning, match="divide by zero") as warned:
        games(divides)
    assert len(helped) == N_GAMES and warned[0].filename == __file__
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
        games(divides)


def test_a_helper_that_dies_is_replaced(helped):
    expected = games(hopeful)
    for helper in helpers._staff._idle:
        os.kill(helper.call(os.getpid), signal.SIGTERM)
    assert games(hopeful) == expected
    helped.clear()
    assert games(hopeful) == expected and helped


def test_chunks_cover_every_game_once_and_end_small():
    chunks, taken = Chunks(1000, 128), []
    chunks.lend_to(1)
    with pytest.raises(KeyError), chunks.settling(chunks.lend()):
        raise KeyError
    while chunk := chunks.take():
        taken.append(chunk)
    assert [game for chunk in taken for game in chunk] == list(range(1000))
    assert len(taken[0]) == 128 and len(taken[-2]) <= 4 and len(taken) < 20


def test_small_runs_start_no_process():
    program = """
        import sys
        from competing_bandits_env import simulate
        simulate([lambda firm: 0], 50, workers=2)
        print("loky" in sys.modules)
    """
    assert run_python(program) == "False\n"


def run_script(folder, script):
    """What it printed, once it and all that it started have closed their output."""
    (folder / "script.py").write_text(textwrap.dedent(script), encoding="utf-8")
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "start_new_session": True}
    with subprocess.Popen([sys.executable, folder / "script.py"], text=True, **options) as process:
        try:
            return process.communicate(timeout=90)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise


@pytest.mark.skipif(os.name != "posix", reason="it signals a process group")
def test_a_script_with_no_guard_runs_once_and_stops_at_ctrl_c(tmp_path):
    (tmp_path / "params.py").write_text("print('imported')\nARM = 0", encoding="utf-8")
    script = """
        import os, signal, params
        from competing_bandits_env import Policy, simulate
        from competing_bandits_env.experiments.simulation import run

        class Mine(Policy):
            def act(self, firm):
                return params.ARM

        def keep_then_interrupt(self, *arguments, keep=run.Run._keep):
            keep(self, *arguments)
            os.killpg(0, signal.SIGINT)

        params.ARM, run.Run._keep = 1, keep_then_interrupt
        try:
            simulate([Mine], 10**6, workers=2, instance=[0, 1], horizon=100)
        except KeyboardInterrupt as stopped:
            print(set(stopped.result.total_reward.tolist()), 128 <= stopped.result.n_games < 10**5)
    """
    assert run_script(tmp_path, script) == "imported\n{100} True\n"


@pytest.mark.skipif(os.name != "posix", reason="it signals a process group")
def test_ctrl_c_ends_a_helper_whose_policy_never_returns(tmp_path):
    script = """
        import os, signal, threading
        from competing_bandits_env import Interrupted, simulate
        from competing_bandits_env.experiments.simulation.chunks import Chunks

        def endless(firm):
            while True:
                pass

        def lend_then_interrupt(self, lend=Chunks.lend):
            threading.Timer(0.5, os.killpg, (0, signal.SIGINT)).start()
            return lend(self)

        Chunks.lend = lend_then_interrupt
        try:
            simulate([endless], workers=2)
        except Interrupted as stopped:
            print(stopped.result.n_games)
    """
    assert run_script(tmp_path, script) == "0\n"
