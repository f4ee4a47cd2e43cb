"""Lists of numbers, one list per image: selecting images, and storing each list in one cell."""

from collections.abc import Iterable

import numpy as np

from monai_mammo.tables import Table

MISSED = "missed"  # stands for -inf: a lesion that nothing hit


def select(image: np.ndarray, rows: np.ndarray, n_images: int) -> tuple[np.ndarray, np.ndarray]:
    """Which items lie on these images, and their images' places in `rows`."""
    position = np.full(n_images, -1)
    position[rows] = np.arange(len(rows))
    kept = np.flatnonzero(position[image] >= 0)
    return kept, position[image[kept]]


def to_cells(values: np.ndarray, image: np.ndarray, n_images: int) -> list[str]:
    """Each image's values, with spaces between."""
    words: list[list[str]] = [[] for _ in range(n_images)]
    for value, row in zip(values.tolist(), image.tolist()):
        words[row].append(MISSED if value == -np.inf else repr(value))
    return list(map(" ".join, words))


def _items(cell: object) -> list:
    if isinstance(cell, str):
        return cell.replace(MISSED, "-inf").split()
    if isinstance(cell, Iterable):
        return list(cell)
    return [] if cell is None or cell != cell else [cell]  # a data frame turns an empty cell into NaN


def from_cells(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `to_cells`: the values, and the row of each."""
    values: list[float] = []
    sizes = []
    for row, cell in enumerate(table.raw(name).tolist()):
        try:
            values += map(float, items := _items(cell))
        except (ValueError, TypeError) as error:
            raise table.error(row, f"{name} is {cell!r:.60}. Give numbers with spaces between.") from error
        sizes.append(len(items))
    image = np.repeat(np.arange(len(table)), sizes)
    table.check(np.bincount(image, np.isnan(values), len(table)) > 0, name, "but every item must be a number.")
    return np.array(values, dtype=float), image


def sums(values: Iterable[np.ndarray], image: np.ndarray, n_images: int) -> list[np.ndarray]:
    """Sort keys for the images, from bounded values of their items."""
    return [np.bincount(image, each, n_images).round(9) for each in values]
