"""The memory behind an array of structures, as Python sees it."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.native.structs import Struct


def element_of(struct: type[Struct], name: str) -> np.dtype[Any]:
    """The type of the items in one of a structure's arrays."""
    field = struct.field_types[name]
    return field.item.struct.dtype if hasattr(field, "item") else np.dtype(field.dtype.name)


class Table:
    """Zeroed structures. `table["field"]` is a writable NumPy view of one field of them all.

    Copies and pickles are independent: addresses are rebuilt for the new memory.
    """

    def __init__(self, struct: type[Struct], *shape: int) -> None:
        self._struct = struct
        self.rows = np.zeros(shape, struct.dtype)
        self._targets: dict[str, NDArray[Any] | Table] = {}
        self._columns: dict[str, NDArray[Any]] = {}

    @property
    def address(self) -> int:
        return self.rows.ctypes.data

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._columns:
            self._columns[name] = self.rows[name]
        return self._columns[name]

    def allocate(self, **lengths: int) -> None:
        """Give every structure a zeroed array of its own in each of these fields."""
        for name, length in lengths.items():
            self.link(name, np.zeros((*self.rows.shape, length), self._element(name)))

    def link(self, name: str, target: "NDArray[Any] | Table") -> None:
        """Point a field at the last axis of `target`, whose other axes broadcast over the structures."""
        array = target.rows if isinstance(target, Table) else target
        if not (array.flags.c_contiguous and array.dtype == self._element(name)):
            raise TypeError(f"{name} needs a contiguous array of {self._element(name)}.")
        starts = np.arange(math.prod(array.shape[:-1]), dtype=np.int64).reshape(array.shape[:-1])
        self.rows[name]["address"] = array.ctypes.data + starts * (array.shape[-1] * array.itemsize)
        self.rows[name]["length"] = array.shape[-1]
        self._targets[name], self._columns[name] = target, array

    def grow(self, resized: Collection[str], **lengths: int) -> None:
        """Like `allocate`, but arrays keep their contents, and those `resized` in play their length."""
        for name, length in lengths.items():
            old = self._targets.get(name)
            if old is None:
                self.allocate(**{name: length})
            elif (room := self[name].shape[-1]) < length:
                in_use, contents = self.rows[name]["length"].copy(), self[name]
                self.allocate(**{name: length})
                self[name][..., :room] = contents
                self.rows[name]["length"] = in_use if name in resized else length

    def arrays(self) -> list[NDArray[Any]]:
        """The structures and their arrays, less any tables that they point to."""
        return [self.rows, *(each for each in self._targets.values() if not isinstance(each, Table))]

    def _element(self, name: str) -> np.dtype[Any]:
        return element_of(self._struct, name)

    def __getstate__(self) -> tuple[Any, ...]:
        return self._struct, self.rows, self._targets

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        # Zero-copy unpickling can hand back shared or read-only buffers, which compiled code would write to.
        self._struct, rows, targets = state
        self.rows, self._targets, self._columns = rows.copy(), {}, {}
        for name, target in targets.items():
            self.link(name, target if isinstance(target, Table) else target.copy())
            self.rows[name]["length"] = rows[name]["length"]  # compiled code may have shortened some
