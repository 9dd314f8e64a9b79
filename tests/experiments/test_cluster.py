"""Sweeps on a real Dask cluster, bound to the loopback address."""

import socket

import pytest
from distributed import LocalCluster

from competing_bandits_env import sweep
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
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path / "dask"}
    # A scheduler serves its status even with no dashboard. Keep that on a free loopback port.
    status_server = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, scheduler_kwargs=status_server, **loopback
    ) as workers:
        sweep(study, tmp_path / "there", scheduler=workers.scheduler_address)
    assert not fuse.exists()
    assert (tmp_path / "there/results.csv").read_bytes() == (tmp_path / "here/results.csv").read_bytes()


def test_an_absent_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ValueError, match=f"Cannot reach a Dask scheduler at '{address}'"):
            sweep({"policies": ["greedy"]}, tmp_path, scheduler=address)


def test_a_worker_with_another_release_refuses():
    with pytest.raises(ValueError, match="Install the same release"):
        cluster._play(b"", "0.0.0", None, {})
