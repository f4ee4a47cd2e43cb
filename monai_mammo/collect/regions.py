"""The connected regions of a mask, found from its runs of marked pixels.

Lesions cover a small part of a mammogram, and labelling every pixel as OpenCV and SciPy do costs by the whole area.
"""

from typing import NamedTuple

import numpy as np


class Regions(NamedTuple):
    """Regions whose pixels touch at an edge or a corner."""

    where: np.ndarray  # each marked pixel's flat position, in order
    region: np.ndarray  # each marked pixel's region, from 0
    boxes: np.ndarray  # each region's xmin, ymin, xmax, ymax
    areas: np.ndarray


def find_regions(marks: np.ndarray) -> Regions:
    """The regions of a 2-D mask of booleans."""
    where = marks.ravel().nonzero()[0]
    if not len(where):
        return Regions(where, where, np.empty((0, 4)), where)
    height, width = marks.shape
    breaks = np.ones(len(where) + 1, bool)
    np.not_equal(where[1:] - where[:-1], 1, out=breaks[1:-1])
    breaks[where.searchsorted(np.arange(width, height * width, width))] = True
    bounds = breaks.nonzero()[0]
    lengths = bounds[1:] - bounds[:-1]
    row, left = np.divmod(where[bounds[:-1]], width)
    region = _join_runs(row * (width + 1) + left, lengths, width + 1)
    areas = np.bincount(region, lengths)
    boxes = np.zeros((4, len(areas)), int)
    boxes[:2] = max(height, width)
    for side, values in enumerate((left, row, left + lengths, row + 1)):
        (np.minimum if side < 2 else np.maximum).at(boxes[side], region, values)
    return Regions(where, region.repeat(lengths), boxes.T, areas)


def _join_runs(starts: np.ndarray, lengths: np.ndarray, stride: int) -> np.ndarray:
    """Each run's region. `stride` is one more than the width, so that no run touches the far end of another row."""
    ends, runs = starts + lengths, np.arange(len(starts))
    first = ends.searchsorted(starts - stride)
    touched = starts.searchsorted(ends - stride, "right") - first
    lower = runs.repeat(touched)
    upper = np.arange(len(lower)) + (first + touched - touched.cumsum()).repeat(touched)
    root = runs.copy()
    while ((a := root[lower]) != (b := root[upper])).any():
        np.minimum.at(root, np.maximum(a, b), np.minimum(a, b))
        for _ in range(len(runs).bit_length()):  # each step halves the way to a root
            root = root[root]
    return ((root == runs).cumsum() - 1)[root]
