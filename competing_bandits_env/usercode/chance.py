"""Putting the random generators that a user's code draws from under the market's seed."""

import random
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Source(NamedTuple):
    """A generator that the whole process shares."""

    name: str
    owner: Any
    seed: Callable[[int], Any]
    save: Callable[[], Any]
    restore: Callable[[Any], Any]

    def is_at(self, saved: Any) -> bool:
        return _comparable(self.save()) == _comparable(saved)


def _comparable(state: Any) -> Any:
    if isinstance(state, tuple):
        return [part.tobytes() if isinstance(part, np.ndarray) else part for part in state]
    return state.numpy().tobytes()


def shared_sources() -> list[Source]:
    numpy_owner, python_owner = np.random.seed, random.seed
    sources = [
        Source(
            "np.random",
            np.random.beta.__self__,  # type: ignore[attr-defined]
            lambda seed: numpy_owner(seed >> 32),
            np.random.get_state,
            np.random.set_state,
        ),
        Source("random", python_owner.__self__, python_owner, random.getstate, random.setstate),  # type: ignore[attr-defined]
    ]
    if torch := sys.modules.get("torch"):
        owner = torch.default_generator
        sources.append(Source("torch", owner, owner.manual_seed, owner.get_state, owner.set_state))
    return sources


def reseeded(generator: Any, seed: list[int]) -> Any:
    """A new generator of the same kind."""
    sequence = np.random.SeedSequence(seed)
    if isinstance(generator, np.random.Generator):
        return np.random.Generator(type(generator.bit_generator)(sequence))
    if isinstance(generator, np.random.RandomState):
        return np.random.RandomState(np.random.MT19937(sequence))
    number = int(sequence.generate_state(1, np.uint64)[0])
    if isinstance(generator, random.Random):
        return random.Random(number)
    return type(generator)(generator.device).manual_seed(number)  # torch's
