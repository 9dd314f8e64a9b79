"""Playing many games in chunks: on threads if they are compiled, and on request in other processes."""

import contextlib
import copy
import functools
import logging
import multiprocessing
import pickle
import threading
import uuid
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.experiments.simulation.processes import map_in_processes
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.market.layout import record_size
from competing_bandits_env.market.limits import available_cores
from competing_bandits_env.market.observation import observation_size
from competing_bandits_env.market.state import NEVER
from competing_bandits_env.policy import BasePolicy, BatchPolicy, CompiledPolicy, Policy
from competing_bandits_env.policy.games import Games
from competing_bandits_env.usercode.snapshots import Snapshot

CHUNK_BYTES = 2**24
logger = logging.getLogger("competing_bandits_env")

#: Arrays by name, each with a row for each game.
Columns = dict[str, NDArray[Any]]
#: A job's number, and the places of some of its games.
Chunk = tuple[int, range]
#: Stores what was read from a chunk at each pause.
Keep = Callable[[Chunk, list[Columns]], None]


def slowness(policies: Sequence[BasePolicy]) -> int:
    """Roughly how many compiled rounds take as long as one of the slowest of these policies."""
    return max(
        1 if isinstance(p, CompiledPolicy) else 4 if isinstance(p, BatchPolicy) else 48 for p in policies
    )


@dataclass(frozen=True)
class Job:
    """Some games of one seed. Each firm draws its policy for each game from its pool.

    Attributes:
        read: Reads the games.
        pauses: The rounds after which to do so. Nothing is played after the last.
    """

    config: MarketConfig
    pools: Sequence[Sequence[BasePolicy]]
    seed: int
    games: range
    read: Callable[[Games], Columns]
    pauses: tuple[int, ...] = (NEVER,)
    every: int = 0
    details: bool = False

    @functools.cached_property
    def policies(self) -> list[BasePolicy]:
        return [policy for pool in self.pools for policy in pool]

    def has(self, kind: type) -> bool:
        return any(isinstance(policy, kind) for policy in self.policies)

    @property
    def is_shared(self) -> bool:
        return any(policy.shared for policy in self.policies)

    def slots(self, fair_size: int) -> int:
        """How many games are played side by side. Chunks of `fair_size` even out the threads' loads."""
        config, n_games = self.config, len(self.games)
        if self.has(Policy):  # one at a time, as in a user's own loop, unless a batched policy needs company
            wanted = 128 if self.has(BatchPolicy) and not self.is_shared else 1
        elif self.has(BatchPolicy):
            wanted = 2048
        else:  # with enough rounds to hide Python's share
            wanted = min(4096, max(fair_size, 50_000 // min(self.pauses[-1], config.n_rounds)))
        memory = max(policy.memory_size(config) for policy in self.policies)
        room = record_size(config, memory, observation_size(config, "public"), self.every, self.details)
        return max(1, min(wanted, n_games, CHUNK_BYTES // room))


def play_jobs(jobs: Sequence[Job], workers: int | None, keep: Keep) -> None:
    """Play all their games. No result depends on `workers`.

    `keep` may be called from several threads, and after Ctrl-C for games that are not over.
    """
    is_compiled = not any(job.has(Policy) or job.has(BatchPolicy) for job in jobs)
    threads = (workers or available_cores()) if is_compiled else 1
    n_games = sum(len(job.games) for job in jobs)
    slots = [job.slots(n_games // (32 * threads)) for job in jobs]
    first = _ChunkPlayer(jobs, slots, threading.Event())
    first.prepare()
    if workers and workers > 1 and (pickled := _for_processes(jobs)):
        chunks = _chunks(jobs, [min(max(n_games // (16 * workers), 1), 256)] * len(jobs))
        chunks = _play_in_processes(pickled, chunks, workers, keep)
    else:
        chunks = _chunks(jobs, slots if is_compiled else [len(job.games) for job in jobs])
    if (threads := min(threads, len(chunks))) <= 1:
        return first.play(chunks, keep)
    players = [first, *(_ChunkPlayer(jobs, slots, first.stop) for _ in range(threads - 1))]
    with ThreadPoolExecutor(threads) as pool:
        try:
            waiting = iter(chunks)
            tasks = [pool.submit(player.play, waiting, keep) for player in players]
            while tasks:
                done, tasks = wait(tasks, 0.1, FIRST_EXCEPTION)  # type: ignore[assignment]
                for task in done:
                    task.result()
        finally:
            first.stop.set()


def _chunks(jobs: Sequence[Job], sizes: list[int]) -> list[Chunk]:
    return [
        (number, range(start, min(start + size, len(job.games))))
        for number, (job, size) in enumerate(zip(jobs, sizes, strict=True))
        for start in range(0, len(job.games), size)
    ]


class _ChunkPlayer:
    """One thread's or process's share of the work. It keeps its `Games` from chunk to chunk."""

    def __init__(self, jobs: Sequence[Job], slots: list[int], stop: threading.Event) -> None:
        self._jobs, self._slots, self.stop = jobs, slots, stop
        self._number = -1
        self._streams: set[str] | None = None  # those that plain policies draw from, once a game has shown it

    def prepare(self) -> None:
        """Check and compile in the calling thread, where Ctrl-C can stop a compilation."""
        self._games_for(0, self._slots[0]).play()  # no game has started, so this only loads the loop
        for policy in {id(policy): policy for job in self._jobs[1:] for policy in job.policies}.values():
            if isinstance(policy, CompiledPolicy):
                policy.address()

    def _games_for(self, number: int, size: int) -> Games:
        if number != self._number or size != self._games.n_slots:
            job, self._number = self._jobs[number], number
            self._games: Games = Games(
                job.config, job.pools, size, trace_every=job.every, details=job.details
            )
        return self._games

    def play(self, chunks: Iterable[Chunk], keep: Keep) -> None:
        for number, places in chunks:
            size = 1 if self._streams is None and self._jobs[number].has(Policy) else self._slots[number]
            while places and not self.stop.is_set():
                self._play_together((number, places[:size]), keep)
                places, size = places[size:], self._slots[number]

    def _play_together(self, chunk: Chunk, keep: Keep) -> None:
        number, places = chunk
        job, games = self._jobs[number], self._games_for(number, len(places))
        readings: list[Columns] = []

        def play() -> None:
            readings.clear()
            games.start(job.seed, np.array(places) + job.games.start)
            for pause in job.pauses:
                try:
                    games.play_until(pause, self.stop.is_set)
                finally:
                    readings.append(job.read(games))

        try:
            self._streams = games.plain.play_whole(play, self._streams)
        finally:
            if len(readings) == len(job.pauses):
                keep(chunk, readings)


def _for_processes(jobs: Sequence[Job]) -> bytes | None:
    """The jobs as other processes receive them. None if they stay here."""
    # A batched policy gains little, and may round differently in chunks of another size.
    if not any(job.has(Policy) for job in jobs) or any(job.has(BatchPolicy) or job.is_shared for job in jobs):
        return None
    if multiprocessing.parent_process():  # whoever started this process is sharing out the cores already
        return None
    snapshot = Snapshot((uuid.uuid4().hex, jobs))  # no run takes over the variables that another has changed
    return snapshot.pickled if snapshot.is_whole else None


def _play_in_processes(pickled: bytes, chunks: list[Chunk], workers: int, keep: Keep) -> list[Chunk]:
    """Return the chunks that are left after a failure. Played here, they raise the usual error."""
    left, played = (
        dict.fromkeys(chunks),
        map_in_processes(functools.partial(_play_sent, pickled), chunks, workers),
    )
    try:
        with contextlib.closing(played):
            for chunk, parts in played:
                for part in parts:
                    keep(*part)
                del left[chunk]
    except Exception as error:
        logger.debug("Playing on in this process, after %r", error)
    return list(left)


def _play_sent(pickled: bytes, chunk: Chunk) -> list[tuple[Chunk, list[Columns]]]:
    parts: list[Any] = []
    _player_of(pickled).play([chunk], lambda *part: parts.append(copy.deepcopy(part)))
    return parts


@functools.lru_cache(1)
def _player_of(pickled: bytes) -> _ChunkPlayer:
    _, jobs = pickle.loads(pickled)
    return _ChunkPlayer(jobs, [1] * len(jobs), threading.Event())
