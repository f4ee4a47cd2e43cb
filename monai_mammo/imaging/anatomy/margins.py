"""The lines at an image's edges that show no anatomy: padding, and the frames and bands of a scanned film."""

import numpy as np

Window = tuple[slice, slice]

EDGE_BLUR = 3  # lines that the edge of a margin may be smeared over


def unpadded_window(image: np.ndarray, tolerance: float) -> Window:
    """The rows and columns inside the padding: lines of one value from end to end, where the next ones have another.

    A black background is no padding, since most of the next line is as black.
    """
    rows = _inside_padding(image, tolerance)
    return rows, _inside_padding(image[rows].T, tolerance)


def _inside_padding(lines: np.ndarray, tolerance: float) -> slice:
    lines = np.ascontiguousarray(lines[:, :: max(1, lines.shape[1] // 32)].T, np.float32)
    low, high = lines.min(axis=0), lines.max(axis=0)

    def padding(order: slice) -> int:
        value = low[order][0]
        count = int(((high[order] - value > tolerance) | (value - low[order] > tolerance)).argmax())
        following = lines[:, order][:, count : count + EDGE_BLUR][:, -1]
        return count if 2 * np.count_nonzero(abs(following - value) > 2 * tolerance) > len(following) else 0

    start, stop = padding(np.s_[:]), len(low) - padding(np.s_[::-1])
    return slice(start, stop) if start < stop else slice(0, len(low))


def film_window(gray: np.ndarray, tolerance: float) -> Window:
    """The rows and columns inside the margins, which are even lines that end in a straight step.

    An even background is no margin, since a breast rises out of it gradually. Columns are looked at twice, because
    the sides of a padded frame are even only once the padding above and below has gone.
    """
    columns = _inside(gray.T, tolerance)
    rows = _inside(gray[:, columns], tolerance)
    return rows, _inside(gray[rows].T, tolerance)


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
    run = np.arange(even.argmin())
    plateau = np.abs(level[run] - level.take(run - EDGE_BLUR, mode="clip")) <= tolerance / 2
    step = np.abs(level[run] - level.take(run + EDGE_BLUR, mode="clip")) > tolerance / 2
    ends = np.flatnonzero(plateau & step)
    return int(ends[-1]) + 1 if len(ends) else 0


def only_inside(mask: np.ndarray, window: Window) -> np.ndarray:
    """Clear a mask outside a window, in place, and return it."""
    rows, columns = window
    mask[: rows.start] = mask[rows.stop :] = mask[:, : columns.start] = mask[:, columns.stop :] = 0
    return mask
