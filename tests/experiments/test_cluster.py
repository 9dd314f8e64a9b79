"""Sweeps on a real Dask cluster, bound to the loopback address."""

import socket

import pytest
from distributed import LocalCluster

from competing_bandits_env import make_policy, sweep
from competing_bandits_env.experiments.sweeps import cluster

# The first worker to reach the cell with horizon 25 is killed in the middle of it.
FATAL_POLICY = """
import os, pathlib, signal

def fatal(firm):
    fuse = pathlib.Path({fuse!r})
    if firm.horizon == 25 and firm.customers == 3 and fuse.exists():
        fuse.unlink()
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    return int(firm.random() * firm.n_arms)
"""


def local_cluster(folder, n_workers):
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": folder / "dask"}
    # A scheduler serves its status even with no dashboard. Keep that on a free loopback port.
    status_server = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=n_workers, threads_per_worker=1, scheduler_kwargs=status_server, **loopback)


def test_results_are_identical_though_a_worker_is_killed(tmp_path):
    fuse = tmp_path / "fuse"
    (tmp_path / "fatal.py").write_text(FATAL_POLICY.format(fuse=str(fuse)))
    study = {
        "lineups": [["thompson", "balanced_elimination"], [f"{tmp_path / 'fatal.py'}:fatal", "greedy"]],
        "n_games": 20,
        "grid": {"horizon": list(range(20, 32)), "externality": [1.0]},
    }
    sweep(study, tmp_path / "here")
    fuse.touch()
    with local_cluster(tmp_path, 2) as workers:
        sweep(study, tmp_path / "there", scheduler=workers.scheduler_address)
    assert not fuse.exists()
    assert (tmp_path / "there/results.csv").read_bytes() == (tmp_path / "here/results.csv").read_bytes()


def test_a_worker_never_plays_with_another_file(tmp_path, monkeypatch):
    def reader(firm):
        with open("arm.txt") as file:  # noqa: PTH123
            return int(file.read())

    study = {
        "lineups": [[reader]],
        "n_games": 2,
        "settings": {"instance": [0, 1]},
        "grid": {"horizon": [5, 6]},
    }
    here, there = tmp_path / "here", tmp_path / "there"
    here.mkdir()
    there.mkdir()
    (here / "arm.txt").write_text("1")
    monkeypatch.chdir(there)
    with local_cluster(tmp_path, 1) as workers:
        monkeypatch.chdir(here)
        with pytest.raises(ValueError, match=r"cannot find 'arm\.txt'"):
            sweep(study, "out", scheduler=workers.scheduler_address)
        (there / "arm.txt").write_text("0")
        with pytest.raises(ValueError, match=r"plays other games than this machine with policies\.reader"):
            sweep(study, "out", scheduler=workers.scheduler_address)
        (there / "arm.txt").write_text("1")
        for _ in range(2):  # the second time, the workers replay
            assert sweep(study, "out", scheduler=workers.scheduler_address).total_reward.tolist() == [5, 6]


def test_an_absent_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ValueError, match=f"Cannot reach a Dask scheduler at '{address}'"):
            sweep({"policies": ["greedy"]}, tmp_path, scheduler=address)


def test_a_worker_with_another_release_refuses():
    with pytest.raises(ValueError, match="Install the same release"):
        cluster._play(b"", "0.0.0", None, 1)


def test_a_shared_policy_is_not_sent_away(tmp_path):
    study = {"policies": [make_policy(lambda firm: 0, shared=True)]}
    with pytest.raises(ValueError, match="is shared, so it must play all its games in this process"):
        sweep(study, tmp_path, scheduler="tcp://127.0.0.1:0")
