"""The memory behind an array of structures, as Python sees it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from competing_bandits_env.native.structs import Struct


def span_of(array: NDArray[Any]) -> tuple[int, int]:
    """The value for a field that is to point at a contiguous array. The caller must keep the array alive."""
    return array.ctypes.data, array.size


class Table:
    """Zeroed structures. It holds addresses, so it is built again and never copied.

    Attributes:
        rows: The structures.
    """

    def __init__(self, struct: type[Struct], *shape: int) -> None:
        self.rows = np.zeros(shape, struct.dtype)
        self.address: int = self.rows.ctypes.data
        self._struct = struct
        self._kept: dict[Any, Any] = {}

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A writable view of one field of all the structures."""
        return self.rows[name]

    def fill(self, index: Any, values: Mapping[str, Any]) -> None:
        """Set some fields of one structure. An array's field gets a lasting copy of the given numbers."""
        row, arrays = self.rows[index], self._struct.arrays()
        for name, value in values.items():
            row[name] = span_of(self._copy(value, arrays[name])) if name in arrays else value

    def _copy(self, values: ArrayLike, dtype: np.dtype[Any]) -> NDArray[Any]:
        array = np.array(values, dtype).ravel()
        return self._kept.setdefault((dtype, array.tobytes()), array)  # equal arrays share their memory

    def point_rows_at(self, name: str, other: "Table") -> None:
        """Point each structure's field at its own row of a table with two axes."""
        self.rows[name], self._kept[name] = list(map(span_of, other.rows)), other

    def allocate(self, name: str, length: int) -> NDArray[Any]:
        """Point a field at a new array of zeros, and return that."""
        array = self._kept[name] = np.zeros(length, self._struct.fields[name].stored)
        self.rows[name] = span_of(array)
        return array
