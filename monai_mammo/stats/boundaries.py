"""Distances between the boundaries of two masks, as MONAI defines them."""

from collections.abc import Sequence
from enum import IntEnum
from math import prod

import numpy as np

PIXELS_PER_POINT = 20  # a search for one point costs about as much as a distance map of this many pixels


class Outcome(IntEnum):
    """Which of an image's two masks hold a lesion."""

    BOTH_EMPTY = 0
    FALSE_MARK = 1
    MISSED = 2
    MEASURED = 3


def boundary_points(mask: np.ndarray) -> np.ndarray:
    """The (points, axes) indices of the mask's pixels that have a side on the background or on the image's edge."""
    kept = []
    for axis in range(mask.ndim):
        # Lesions are small, so drop the empty rows and columns, but for one after each run that keeps the runs apart.
        used = np.logical_or.reduce(mask, axis=tuple(other for other in range(mask.ndim) if other != axis))
        used[1:] |= used[:-1].copy()
        kept.append(np.flatnonzero(used))
        if not len(kept[-1]):
            return np.empty((0, mask.ndim), np.intp)
        mask = mask.take(kept[-1], axis)  # unlike indexing, this keeps each row together in memory
    inside = mask.copy()
    for axis in range(mask.ndim):
        whole, inner = np.moveaxis(mask, axis, 0), np.moveaxis(inside, axis, 0)
        inner[1:] &= whole[:-1]
        inner[:-1] &= whole[1:]
        inner[0] = inner[-1] = False
    places = np.unravel_index(np.flatnonzero(mask ^ inside), mask.shape)
    return np.column_stack([index[place] for index, place in zip(kept, places)])


def _to_nearest(points: np.ndarray, targets: np.ndarray, scale: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The distance from each point to the nearest target."""
    from scipy import ndimage, spatial  # slow to import

    if (len(points) + len(targets)) * PIXELS_PER_POINT < prod(shape):
        return spatial.cKDTree(targets * scale, leafsize=32, balanced_tree=False).query(points * scale)[0]
    background = np.ones(shape, bool)  # an untrained network's speckled mask has a boundary nearly everywhere
    background[tuple(targets.T)] = False
    return ndimage.distance_transform_edt(background, sampling=scale)[tuple(points.T)]


def _percentile_95(values: np.ndarray) -> float:
    return float(np.interp(0.95 * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def boundary_row(
    predicted: np.ndarray,
    true: np.ndarray,
    spacing: Sequence[float] | None = None,
    tolerances: Sequence[float] = (),
    ignored: np.ndarray | None = None,
) -> np.ndarray:
    """All that is kept of one image's boundaries.

    Where exactly one mask is empty, the distances are the image's diagonal, which no distance can exceed, and the
    surface Dice is 0. Where both are empty, they are NaN.

    Args:
        predicted: the predicted mask, as booleans, with one axis for each axis of the image.
        true: the true mask, likewise.
        spacing: the size of a pixel along each axis. Without it, distances are in pixels.
        tolerances: the distances within which boundaries agree, one for each surface Dice.
        ignored: pixels that count as background in both masks.

    Returns:
        The `Outcome`, the diagonal, the 95th-percentile Hausdorff distance, the average symmetric surface distance,
        and the surface Dice at each tolerance.
    """
    scale = np.ones(true.ndim) if spacing is None else np.asarray(spacing, float)
    ours, theirs = (boundary_points(mask if ignored is None else mask & ~ignored) for mask in (predicted, true))
    outcome, diagonal = Outcome(bool(len(ours)) + 2 * bool(len(theirs))), np.linalg.norm(scale * true.shape)
    if outcome == Outcome.BOTH_EMPTY:
        return np.array([outcome, diagonal, *[np.nan] * (2 + len(tolerances))])
    if outcome != Outcome.MEASURED:
        return np.array([outcome, diagonal, diagonal, diagonal, *[0] * len(tolerances)])
    directed = _to_nearest(ours, theirs, scale, true.shape), _to_nearest(theirs, ours, scale, true.shape)
    both = np.concatenate(directed)
    # In float32, three pixels of 0.1 mm are within 0.3 mm.
    agreeing = [np.mean(both.astype(np.float32) <= np.float32(tolerance)) for tolerance in tolerances]
    return np.array([outcome, diagonal, max(map(_percentile_95, directed)), both.mean(), *agreeing])
