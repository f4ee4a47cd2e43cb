"""The film inside an image: what is left without padding, frames and bands, and its gray levels."""

import cv2
import numpy as np

EDGE_BLUR = 3  # lines that the edge of a margin may be smeared over


def film_window(gray: np.ndarray, tolerance: float) -> tuple[slice, slice]:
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


def gray_levels(gray: np.ndarray) -> tuple[int, int]:
    """The levels of background and of tissue in a uint8 image; equal if it has only one.

    Otsu's threshold parts dark from bright. Tissue is the median of the bright part. The dark part may be mostly
    fat, so the background is its first high peak.
    """
    sample = np.ascontiguousarray(gray[::2, ::2])
    counts = cv2.calcHist([sample], [0], None, [256], [0, 256]).ravel()
    split = int(cv2.threshold(sample, 0, 1, cv2.THRESH_OTSU)[0]) + 1
    bright = np.cumsum(counts[split:])
    if not bright[-1]:
        return 0, 0
    dark = np.convolve(counts, [1, 2, 3, 4, 5, 4, 3, 2, 1], "same")[:split]
    peaks = (dark >= dark.max() / 3) & (np.diff(dark, append=0) < 0)
    return int(peaks.argmax()), split + int(np.searchsorted(bright, bright[-1] / 2))
