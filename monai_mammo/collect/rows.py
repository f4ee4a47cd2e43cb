"""One rank's rows, kept as a few numbers each."""

from collections.abc import Mapping
from math import prod

import numpy as np

Columns = dict[str, np.ndarray]  # by name, with one row for each row of the loop's outputs
OPTIONAL = "scores"  # kept only if every batch has it


class Rows:
    """Columns of numbers and of other objects that grow by a batch at a time."""

    def __init__(self) -> None:
        self.count = 0
        self.shapes: dict[str, tuple[int, ...]] = {}
        # Bytes, because an array for each batch of one would weigh ten times its numbers.
        self._numbers: dict[str, bytearray] = {}
        self._objects: dict[str, list] = {}

    def fits(self, numbers: Mapping[str, np.ndarray]) -> bool:
        """Whether a batch has the same columns as the earlier ones, with as many numbers per row."""
        if not self.count or self.shapes == {name: values.shape[1:] for name, values in numbers.items()}:
            return True
        names = (self.shapes.keys() | numbers.keys()) - {OPTIONAL}
        return all(name in numbers and self._fits(name, numbers[name]) for name in names)

    def _fits(self, name: str, values: np.ndarray) -> bool:
        shape = self.shapes.get(name)
        return shape == values.shape[1:] or (shape is not None and prod(shape) == prod(values.shape[1:]))

    def add(self, count: int, numbers: Mapping[str, np.ndarray], objects: Mapping[str, list]) -> None:
        """Keep a batch that `fits`."""
        if not self.count:
            self.shapes = {name: values.shape[1:] for name, values in numbers.items()}
            self._numbers = {name: bytearray() for name in numbers}
        elif OPTIONAL in self.shapes and not (OPTIONAL in numbers and self._fits(OPTIONAL, numbers[OPTIONAL])):
            del self.shapes[OPTIONAL], self._numbers[OPTIONAL]
        for name, kept in self._numbers.items():
            kept += numbers[name].astype(float, copy=False).tobytes()
        for name, items in objects.items():
            column = self._objects.setdefault(name, [])
            column += [""] * (self.count - len(column)) + items
        self.count += count

    def columns(self) -> Columns:
        """A copy of the rows so far. A row that lacked an object has an empty text."""
        found = {
            name: np.frombuffer(kept[:]).reshape(self.count, *self.shapes[name]) for name, kept in self._numbers.items()
        }
        for name, items in self._objects.items():
            found[name] = np.fromiter(items + [""] * (self.count - len(items)), object)
        return found
