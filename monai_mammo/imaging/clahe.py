"""Contrast-limited adaptive histogram equalisation (Zuiderveld 1994) that keeps every gray level.

OpenCV's has one bin for each value. At 8 bits it loses levels. At 16 bits most bins of a 12-bit image are empty, so
the clip limit flattens the rest and little is enhanced. Here there are always 256 bins, and values are interpolated
inside them.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from monai_mammo.imaging.geometry.resample import as_matrix, find_taps
from monai_mammo.imaging.io.decoded import sample
from monai_mammo.imaging.threads import share

BINS = 256
KNOTS = 2048 if cv2.getVersionMajor() < 5 else BINS  # OpenCV 4 interpolates in 32nds, and 2048 x 32 is 16 bits
SAMPLE_SIZE = 1024
STRIP_ROWS = 64


def clahe(image: np.ndarray, clip_limit: float, tiles: int, threads: int = 1) -> np.ndarray:
    """Equalise a float32 image in [0, 1] over a grid of `tiles` by `tiles`."""
    (rows, columns), tiles = image.shape, min(tiles, *image.shape)
    curves = _curves(sample(image, SAMPLE_SIZE), clip_limit, tiles).reshape(tiles, -1)
    taps, weights = find_taps(0, tiles, rows, tiles)
    # Every row blends the curves above and below it. Stacked, they are an image by tile and value, so that one remap
    # interpolates both between the tiles of a row and inside a bin.
    across = np.clip((np.arange(columns, dtype=np.float32) + 0.5) * tiles / columns - 0.5, 0, tiles - 1)
    places = across + tiles * np.arange(STRIP_ROWS, dtype=np.float32)[:, None]
    out = np.zeros(image.shape, np.float32)

    def fill(starts: Sequence[int]) -> None:
        for start in starts:
            strip = slice(start, start + STRIP_ROWS)
            lit = np.flatnonzero(image[strip].max(axis=0) > 0)  # black stays black, and most of a mammogram is
            if len(lit):
                span = slice(lit[0], lit[-1] + 1)
                table = (as_matrix(taps[strip], weights[strip], tiles) @ curves).reshape(-1, KNOTS + 2)
                knots = image[strip, span] * KNOTS
                shown = cv2.remap(table, knots, places[: len(knots), span], cv2.INTER_LINEAR)
                np.minimum(shown, 1, out=out[strip, span])

    share(fill, range(0, rows, STRIP_ROWS), threads)
    return out


def _curves(image: np.ndarray, clip_limit: float, tiles: int) -> np.ndarray:
    """Each tile's mapping at the knots: the running sum of its clipped histogram."""
    levels = cv2.convertScaleAbs(image, alpha=BINS, beta=-0.499)
    rows, columns = (np.linspace(0, n, tiles + 1).astype(int) for n in levels.shape)
    counts = np.array(
        [
            cv2.calcHist([levels[top:bottom, left:right]], [0], None, [BINS], [0, BINS])
            for top, bottom in zip(rows, rows[1:])
            for left, right in zip(columns, columns[1:])
        ]
    ).reshape(tiles, tiles, BINS)
    fractions = np.minimum(counts / counts.sum(-1, keepdims=True), clip_limit / BINS)
    fractions += (1 - fractions.sum(-1, keepdims=True)) / BINS
    steps = np.repeat(fractions.astype(np.float64) * BINS / KNOTS, KNOTS // BINS, axis=-1)
    # A spare knot at the end, since interpolation reads a step past the last.
    return np.pad(steps, ((0, 0), (0, 0), (1, 1))).cumsum(-1).astype(np.float32)
