"""Cropping, flipping and resizing in one pass, with antialiasing or by nearest neighbour."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.sparse import csr_array

from monai_mammo.imaging.io.decoded import DecodedImage
from monai_mammo.imaging.threads import share

Box = tuple[int, int, int, int]
"""Top, left, bottom and right, in pixels; the last two are not included."""

STRIP_PIXELS = 1 << 18
WEIGHT_ERROR = 1e-5  # the weights may sum to a hair over 1, and white must stay white


def resample_smooth(image: DecodedImage, crop: Box, flip: bool, out: np.ndarray, threads: int = 1) -> None:
    """Fill `out` with the `crop` of an image: the mean over each pixel's area to shrink, linear to enlarge.

    A resize is one sparse matrix on each side of the image. Strips of rows go through the look-up table and both
    matrices while they are in the cache, so no float copy of the image is ever made.
    """
    if image.level == 0 and out.shape[0] >= crop[2] - crop[0] and out.shape[1] >= crop[3] - crop[1]:
        part = image.shown(image.pixels[crop[0] : crop[2], crop[1] : crop[3]])
        cv2.resize(cv2.flip(part, 1) if flip else part, out.shape[::-1], dst=out)  # it is faster only at enlarging
        return
    top, left, bottom, right = map(image.in_pixels, crop)
    row_taps, row_weights = find_taps(top, bottom, out.shape[0], image.pixels.shape[0])
    column_taps, column_weights = find_taps(left, right, out.shape[1], image.pixels.shape[1])
    pixels = image.pixels[:, column_taps[0, 0] : column_taps[-1, -1] + 1]
    order = slice(None, None, -1 if flip else 1)
    across = as_matrix(column_taps[order] - column_taps[0, 0], column_weights[order], pixels.shape[1])
    step = max(1, int(STRIP_PIXELS / pixels.shape[1] / max(1, (bottom - top) / out.shape[0])))

    def fill(starts: Sequence[int]) -> None:
        for start in starts:
            rows = slice(start, start + step)
            taps = row_taps[rows]
            strip = image.shown(pixels[taps[0, 0] : taps[-1, -1] + 1])
            down = as_matrix(taps - taps[0, 0], row_weights[rows], len(strip))
            turned = across @ cv2.transpose(down @ strip)
            if 1 < turned.max() < 1 + WEIGHT_ERROR:
                np.minimum(turned, 1, out=turned)
            out[rows] = cv2.transpose(turned)

    share(fill, range(0, out.shape[0], step), threads)


def resample_nearest(pixels: np.ndarray, flip: bool, out: np.ndarray) -> None:
    """Fill `out` with the pixel under each of its pixels' centres. Any type of value is kept as it is."""
    rows, columns = nearest_places(pixels.shape, out.shape, flip)
    # Whole rows copy quickly and single columns do not, so columns are picked where there are fewer rows.
    if len(rows) < len(pixels):
        out[:] = pixels[rows].take(columns, axis=1)
    else:
        out[:] = pixels.take(columns, axis=1)[rows]


def nearest_places(shape: tuple[int, ...], new_shape: tuple[int, ...], flip: bool) -> tuple[np.ndarray, np.ndarray]:
    """The old row under the centre of each new row, and the same for columns."""
    rows, columns = ((2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(shape, new_shape))
    return rows, shape[1] - 1 - columns if flip else columns


def find_taps(start: float, stop: float, count: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """For each of `count` new pixels between two edges, the old pixels that it covers and the weight of each."""
    scale = (stop - start) / count
    reach = max(scale, 1) / 2  # a window one old pixel wide gives linear interpolation
    centres = start + (np.arange(count)[:, None] + 0.5) * scale
    low, high = np.maximum(centres - reach, start), np.minimum(centres + reach, stop)
    taps = low.astype(np.int32) + np.arange(int(np.ceil(2 * reach)) + 1, dtype=np.int32)
    weights = np.maximum(np.minimum(taps + 1, high) - np.maximum(taps, low), 0) / (high - low)
    return np.minimum(taps, min(int(np.ceil(stop)), length) - 1), weights.astype(np.float32)


def as_matrix(taps: np.ndarray, weights: np.ndarray, length: int) -> csr_array:
    """The matrix that makes new pixels from `length` old ones."""
    starts = np.arange(0, taps.size + 1, taps.shape[1], dtype=np.int32)
    return csr_array((weights.ravel(), taps.ravel(), starts), shape=(len(taps), length))
