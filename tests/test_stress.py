"""Extreme sizes, Ctrl-C, full disks and the compilation cache."""

import _thread
import os
import shutil
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import competing_bandits_env
from competing_bandits_env import (
    Interrupted,
    MarketConfig,
    arm_counts,
    competing_bandits_v0,
    compiled,
    make_policy,
    simulate,
)
from competing_bandits_env.market import limits
from competing_bandits_env.market.layout import record_size
from competing_bandits_env.policy.games import Games
from support import ID, run_python

HUGE = {"n_firms": 1000, "n_arms": 10_000}


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: simulate(["DG"], 10**9), "n_games must be a whole number from 1 to 100,000,000"),
        (lambda: simulate(["DG"] * 1001), "n_firms must be a whole number from 1 to 1,000"),
        (lambda: simulate(["DG"] * 100, 10**8), "The result of n_games=100,000,000 would take 84.0 GB"),
        (lambda: simulate(["DG"], 10**6, trajectories=True), "trajectories=k"),
        (lambda: simulate(["DG"], 1, horizon=10**9, trajectories=True), "the limit is 4 GB"),
        (lambda: gymnasium.make_vec(ID, 10**7), "num_envs must be a whole number from 1 to 1,000,000"),
        (lambda: gymnasium.make_vec(ID, 1000, **HUGE), "Use fewer environments"),
        (lambda: gymnasium.make_vec(ID, 10**5, window=10**6, horizon=10**6), "shorter window"),
        (lambda: gymnasium.make_vec(ID, 10**5, render_mode="ansi"), "Rendering adds to it"),
    ],
)
def test_a_request_past_a_limit_is_refused_before_allocating(request_, message):
    def refused():
        with pytest.raises(ValueError, match=message):
            request_()

    simulate(["DG", "TS"], 1)
    assert peak_bytes(refused) < 5e6


def test_the_stated_number_of_games_is_accepted():
    def stop(firm):
        raise KeyboardInterrupt

    with pytest.raises(Interrupted):
        simulate([stop, "DG"], limits.MAX_GAMES)


def test_switching_numba_off_is_named():
    command = [sys.executable, "-c", "import competing_bandits_env"]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}
    )
    assert "ImportError: competing-bandits-env cannot run with NUMBA_DISABLE_JIT=1" in done.stderr


def test_the_size_estimate_matches_what_is_allocated():
    config = MarketConfig(n_firms=5, n_arms=50, externality=1, externality_scope="firm", window=500)
    policy = make_policy("thompson")
    estimate = 2000 * record_size(config, policy.memory_size(config), 0)
    Games(config, [[policy]] * 5)
    assert peak_bytes(lambda: Games(config, [[policy]] * 5, 2000)) == pytest.approx(estimate, rel=0.05)


def test_memory_does_not_grow_with_the_horizon():
    simulate(["TS", "DG"], 1)
    short, long = (
        peak_bytes(lambda t=t: simulate(["TS", "DG"], 4, horizon=t, workers=1)) for t in (10**4, 10**6)
    )
    assert long <= short


def test_counts_and_observations_at_a_horizon_of_10_to_the_8():
    """The learner loses at once, so a single step plays all the rounds."""
    rounds = 10**8
    env = gymnasium.make(ID, rivals=["oracle"], instance=[0.2, 0.9], horizon=rounds, window=10**5).unwrapped
    env.reset(seed=0)
    while not (step := env.step(0))[2]:
        pass
    observation, firms = step[0], env.games.firms
    assert env.observation_space.contains(observation) and step[4]["round"] == rounds + 20
    assert firms["pulls"][0].tolist() == [[20, 0], [0, rounds + 20]]
    assert firms["successes"][0, 1, 1] / rounds == pytest.approx(0.9, abs=1.5e-4)
    assert firms["window_sum"][0, 1] == np.unpackbits(firms["reviews"][0, 1]).sum()

    # Give the learner the rival's counts, and have the market describe them.
    firms["pulls"][0, 0], firms["successes"][0, 0] = firms["pulls"][0, 1], firms["successes"][0, 1]
    firms["customers"][0, 0] = firms["customers"][0, 1]
    env.games.play_until(rounds + 20)
    observation = firms["observation"][0, 0]
    assert env.observation_space.contains(observation)
    pulls, successes = arm_counts(observation, 2)
    assert pulls == pytest.approx(firms["pulls"][0, 1], rel=2e-7)
    assert successes == pytest.approx(firms["successes"][0, 1], rel=2e-7)


@pytest.mark.parametrize("scope", ["market", "firm"])
def test_alpha_1000(scope):
    market = {
        "externality": 1000,
        "externality_scope": scope,
        "externality_bias": [1e-3, 1, 1],
        "instance": [0.9] * 3,
    }
    env = competing_bandits_v0.parallel_env(**market)
    env.reset(seed=0)
    while env.agents:
        observations = env.step({"firm_0": 1, "firm_1": 1})[0]
        assert env.state_space.contains(env.state()) and env.observation_space("firm_0").contains(
            observations["firm_0"]
        )
    assert env.state()[-3:].tolist() == [0, 1, 0]
    # After the first reward everyone likes that arm and no other.
    result = simulate([lambda firm: 2], 2, horizon=5000, **market)
    assert result.total_reward / 5000 == pytest.approx([0.9] * 2, abs=0.02)
    assert simulate(["random"], 2, horizon=10**6, **market).total_reward / 1e6 == pytest.approx(
        [0.3] * 2, abs=0.002
    )


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_keeps_the_finished_games(workers):
    started = iter(range(10**9))

    def instance(rng, n_arms):
        if next(started) == 5000:
            _thread.interrupt_main()
        return rng.random(n_arms)

    with pytest.raises(Interrupted) as caught:
        simulate(["TS", "DG"], 10**5, workers=workers, instance=instance, horizon=200)
    kept = caught.value.result
    assert 1000 < kept.n_games < 10**5
    whole = simulate(["TS", "DG"], kept.game.max() + 1, instance=instance, horizon=200)
    assert (kept.regret == whole.regret[kept.game]).all()


def interrupt(program, **options):
    """Send Ctrl-C to a program once it has printed a line. It would otherwise run for far too long."""
    with subprocess.Popen(
        [sys.executable, "-uc", program],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    ) as process:
        try:
            first = process.stdout.readline()
            process.send_signal(signal.SIGINT)
            return first + process.communicate(timeout=60)[0]
        finally:
            process.kill()


@pytest.mark.parametrize(
    "call",
    [
        "simulate(['TS', 'TS'], 4, horizon=10**9, n_arms=1000, workers=2)",
        "gymnasium.make('CompetingBandits-v0', head_start=10**9, incumbent=1, n_arms=1000).reset()",
    ],
)
def test_ctrl_c_reaches_one_long_game(call):
    program = f"""
import gymnasium, threading
from competing_bandits_env import simulate
simulate(['TS'], 1)
threading.Timer(0.5, print, ['playing']).start()
{call}"""
    assert "Interrupt" in interrupt(program)


def test_the_command_line_says_that_it_compiles_and_ctrl_c_stops_that(tmp_path):
    program = "from competing_bandits_env.cli import main; main(['play', 'TS'])"
    printed = interrupt(program, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
    assert printed.startswith("Compiling") and printed.endswith("Interrupted.\n")


def test_a_full_disk_or_a_kill_leaves_the_earlier_firm(tmp_path):
    path = tmp_path / "firm.safetensors"
    make_policy("ppo_uniform").save(path)
    before = path.read_bytes()
    start = "import os, resource, competing_bandits_env as env; firm = env.make_policy('ppo_heavy_tail')"
    faults = {
        "resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))": 1,
        "os.fsync = lambda file: os.kill(os.getpid(), 9)": -9,
    }
    for fault, status in faults.items():
        command = [sys.executable, "-c", f"{start}; {fault}; firm.save({str(path)!r})"]
        assert subprocess.run(command, capture_output=True).returncode == status
        assert path.read_bytes() == before


def test_a_later_process_compiles_nothing():
    program = """
        import gymnasium
        from numba.core import event
        from competing_bandits_env import *
        from competing_bandits_env.policy import policy_names
        with event.install_recorder("numba:compile") as compiles:
            names = [name for name in policy_names() if name not in ("sb3", "trained")]
            simulate(names, 2, horizon=9, choice="softmax", externality=2, head_start=3, trajectories=True)
            simulate([lambda firm: int(firm.random() < 0.5), "TS"], 2, horizon=9, instance=[0.1, 0.2])
            env = gymnasium.make("CompetingBandits-v0", n_arms=3)
            Player("ucb", env).act(*env.reset())
        print(len(names), len(compiles.buffer))
    """
    run_python(program)  # each policy compiles at its first use on a machine
    printed = run_python(program).split()
    assert int(printed[0]) >= 13 and printed[1] == "0"


NEEDLE = """
    import competing_bandits_env as package
    env = package.competing_bandits_v0.parallel_env(instance="needle_in_haystack")
    env.reset(seed=0)
    print(package.__file__, round(float(env.state()[-10:].max()), 2))
"""


DOUBLING = """
from numba import int64
from competing_bandits_env.native.compiler import kernel

@kernel(int64)
def double(number):
    return 2 * number

print(double.call(21))
"""


@pytest.fixture
def installed(tmp_path):
    """A copy of the package with nothing compiled, which a program run in this folder imports."""
    source = Path(competing_bandits_env.__file__).parent
    shutil.copytree(source, tmp_path / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path / source.name


def test_processes_compile_at_once_and_an_upgrade_runs_no_stale_code(installed):
    def needle(_=None):
        file, mean = run_python(
            NEEDLE, cwd=installed.parent, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        ).split()
        assert Path(file).parent == installed
        return mean

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(needle, range(2))) == ["0.7"] * 2
    assert list(installed.rglob("*.nbc")) and needle() == "0.7"
    # Change a function that the cached loop calls, in another file, keeping the size and the date.
    callee = installed / "market" / "instances.py"
    stamp = callee.stat()
    callee.write_text(callee.read_text(encoding="utf-8").replace("return 0.5", "return 0.9"))
    os.utime(callee, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert needle() == "0.9"


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_a_damaged_cache_file_is_compiled_again(suffix, tmp_path):
    (tmp_path / "doubling.py").write_text(DOUBLING, encoding="utf-8")
    options = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}}
    assert run_python("import doubling", **options) == "42\n"
    (file,) = tmp_path.rglob(f"doubling*{suffix}")
    file.write_bytes(cut := file.read_bytes()[:40])
    assert run_python("import doubling", **options) == "42\n" and file.read_bytes() != cut


def test_a_users_compiled_code_has_counts_of_64_bits():
    """The record's are narrow and unsigned, so these would wrap round."""

    @compiled
    def wide(firm):
        is_right = (firm.successes - firm.pulls).max() <= 0 and (firm.pulls**9)[0] == firm.customers**9
        return 0 if is_right else 1

    assert simulate([wide], 1, horizon=100, details=True).pulls[0, 0, 0] == 120


def test_numba_5566_a_read_only_install_with_no_writable_cache_runs(installed):
    # Permissions do not bind root, but nobody can make a folder where there is a file.
    for package in list(installed.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(installed / "py.typed"))
    assert run_python(NEEDLE, cwd=installed.parent, env=os.environ | nowhere).split()[1] == "0.7"
    assert not list(installed.parent.rglob("*.nbc"))
