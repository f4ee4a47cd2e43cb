"""The lines at an image's edges that show no anatomy: padding, and the frames and bands of a scanned film."""

import numpy as np

from monai_mammo.imaging.io.decoded import sample

Window = tuple[slice, slice]

EDGE_BLUR = 3  # lines that the edge of a margin may be smeared over
FRAME = 0.03  # how much a line of a frame may vary by default, as a fraction of the image's range
PADDING = 0.012  # how much padding may vary, as a fraction of the image's range
RINGING = 0.1  # and how much more beside its edge in a compressed file, as a fraction of its own brightness


def unpadded_window(image: np.ndarray) -> Window:
    """The rows and columns inside the padding: lines of one value from end to end, where the next ones have another.

    A black background is no padding, since most of the next line is as black.
    """
    rows = _inside_padding(image.T)
    return rows, _inside_padding(image[rows])


def _inside_padding(image: np.ndarray) -> slice:
    """The columns between the padding at both sides."""
    lines = np.ascontiguousarray(image[:: max(1, len(image) // 32)], np.float32)
    low, high = lines.min(axis=0), lines.max(axis=0)
    darkest, brightest = float(low.min()), float(high.max())

    def padding(order: slice) -> int:
        value = float(low[order][0])
        tolerance = PADDING * (brightest - darkest) + RINGING * (value - darkest)
        if high[order][0] > value + tolerance:
            return 0
        count = int(((high[order] > value + tolerance) | (low[order] < value - tolerance)).argmax())
        following = lines[:, order][:, count : count + EDGE_BLUR][:, -1]
        return count if 2 * np.count_nonzero(abs(following - value) > 2 * tolerance) > len(following) else 0

    start, stop = padding(np.s_[:]), len(low) - padding(np.s_[::-1])
    return slice(start, stop) if start < stop else slice(0, len(low))


def film_window(gray: np.ndarray, tolerance: float | None = None) -> Window:
    """The rows and columns inside the margins, which are even lines that end in a straight step.

    An even background is no margin, since a breast rises out of it gradually. Columns are looked at twice, because
    the sides of a padded frame are even only once the padding above and below has gone.
    """
    if tolerance is None:
        tolerance = FRAME * float(np.ptp(sample(gray, 64)))
    columns = _inside(gray.T, tolerance)
    rows = _inside(gray[:, columns], tolerance)
    return rows, columns if rows == slice(0, len(gray)) else _inside(gray[rows].T, tolerance)


def _inside(lines: np.ndarray, tolerance: float) -> slice:
    """The lines between the margins at both ends."""
    ranked = np.sort(lines[:, :: max(1, lines.shape[1] // 32)].astype(np.float32, order="C"), axis=1)
    count = ranked.shape[1]
    even = ranked[:, -1 - count // 10] - ranked[:, count // 10] <= tolerance
    level = ranked[:, count // 2]
    start, stop = _margin(even, level, tolerance), len(even) - _margin(even[::-1], level[::-1], tolerance)
    return slice(start, stop)


def _margin(even: np.ndarray, level: np.ndarray, tolerance: float) -> int:
    """How many of the leading even lines come before the last step off a plateau."""
    count = int(even.argmin())
    if not count:
        return 0
    run = np.arange(count)
    plateau = np.abs(level[:count] - level.take(run - EDGE_BLUR, mode="clip")) <= tolerance / 2
    step = np.abs(level[:count] - level.take(run + EDGE_BLUR, mode="clip")) > tolerance / 2
    (ends,) = (plateau & step).nonzero()
    return int(ends[-1]) + 1 if len(ends) else 0


def only_inside(mask: np.ndarray, window: Window) -> np.ndarray:
    """Clear a mask outside a window, in place, and return it."""
    rows, columns = window
    mask[: rows.start] = mask[rows.stop :] = mask[:, : columns.start] = mask[:, columns.stop :] = 0
    return mask
