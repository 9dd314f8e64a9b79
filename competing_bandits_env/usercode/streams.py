"""The random streams that a whole process shares: `np.random`, `random`, and torch's on the CPU."""

import contextlib
import os
import random
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

_lock = threading.RLock()  # held while games have the streams
if hasattr(os, "register_at_fork"):  # another thread may hold it, and a child has no such thread
    os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]


class Stream(NamedTuple):
    generator: Any
    seed: Callable[[int], Any]  # from 64 bits
    save: Callable[[], Any]  # its state, in a form that `==` compares
    restore: Callable[[Any], Any]
    draw: Callable[[], float]

    def has_moved(self, seed: int) -> bool:
        """Whether it has been used since it was given this seed, which it then has again."""
        next_draw = self.draw()
        self.seed(seed)
        first_draw = self.draw()
        self.seed(seed)
        return next_draw != first_draw


def _numpy_state() -> dict[str, Any]:
    state: Any = np.random.get_state(legacy=False)
    state["state"] = {name: np.asarray(part).tolist() for name, part in state["state"].items()}
    return state


_STREAMS = {
    "np.random": Stream(
        np.random.random.__self__,  # type: ignore[attr-defined]
        lambda seed: np.random.seed(seed >> 32),
        _numpy_state,
        np.random.set_state,
        np.random.random,
    ),
    "random": Stream(random.seed.__self__, random.seed, random.getstate, random.setstate, random.random),  # type: ignore[attr-defined]
}


def global_streams() -> dict[str, Stream]:
    """Torch's is among them once torch has been imported."""
    if "torch" not in _STREAMS and hasattr(torch := sys.modules.get("torch"), "rand"):
        _STREAMS["torch"] = _torch_stream(torch)
    return dict(_STREAMS)


def _torch_stream(torch: Any) -> Stream:
    generator = torch.default_generator
    return Stream(
        generator,
        generator.manual_seed,
        lambda: generator.get_state().numpy().tobytes(),
        lambda state: generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8)),
        lambda: torch.rand((), dtype=torch.float64, device="cpu").item(),
    )


def stream_states() -> dict[str, Any]:
    return {name: stream.save() for name, stream in global_streams().items()}


def seed_streams(seed: int) -> None:
    for stream in global_streams().values():
        stream.seed(seed)


@contextlib.contextmanager
def borrowed_streams() -> Iterator[None]:
    """Within this, one thread's games may seed the streams. Afterwards they are as the user left them."""
    with _lock:
        states = stream_states()
        try:
            yield
        finally:
            for name, state in states.items():
                _STREAMS[name].restore(state)
