"""Finding the pectoral muscle.

The muscle's front edge is a gently bowed line from the top of the breast down to the chest wall, brighter behind
than in front. Every such line is scored, and the best one counts only if it is a clear edge.
"""

import math

import cv2
import numpy as np

from monai_mammo.imaging.anatomy.breast import WORK_SIZE, full_mask
from monai_mammo.imaging.anatomy.locate import locate_breast
from monai_mammo.imaging.anatomy.margins import film_window, only_inside, unpadded_window
from monai_mammo.imaging.io.decoded import DecodedImage, sample

HEIGHT = 160  # the breast is scaled to this many rows, so lengths below are alike for every image
WIDTHS = 8, 2 * HEIGHT
NARROWEST = 9  # columns of muscle at the top; anything thinner may be the edge of the film
LENGTHS = np.arange(20, 144, 4, dtype=np.float32)  # rows at which the edge may meet the chest wall
BOWS = np.array([-0.3, 0.0, 0.3, 0.6], np.float32)
TRIED = 30  # of the clearest lines, in turn

# The evidence for an edge is its strength times the root of its length. The less the view looks like an MLO, the more
# is needed.
FAINT, SURE = 1.0, 3.5
MIN_STEP = 0.12  # how much brighter muscle is than the tissue in front, of the breast's range


def find_pectoral(image: np.ndarray, oblique: bool = False) -> np.ndarray:
    """The muscle as a uint8 0/1 mask of the image's shape; empty for a CC view or when none is found.

    Args:
        image: 2-D, tissue bright, of any size, upright and facing either way.
        oblique: the view is known to be an MLO, so a faint edge is trusted whatever the breast's outline.
    """
    found = locate_breast(DecodedImage(image))
    if not found.breast.found:
        return np.zeros(image.shape, np.uint8)
    facing = -1 if found.chest_on_right else 1
    # Twice the breast's detail, so that averaging takes out noise and the muscle's outline is not coarse.
    fine = sample(image, 2 * WORK_SIZE)[:, ::facing]
    breast = full_mask(found.unmirror(found.breast.mask)[:, ::facing], fine.shape)
    only_inside(breast, film_window(fine) if found.breast.on_film else unpadded_window(fine))
    if not breast.any():
        return np.zeros(image.shape, np.uint8)

    left, top, width, height = cv2.boundingRect(breast)
    box = np.s_[top : top + height, left : left + width]
    columns = int(np.clip(round(HEIGHT * width / height), *WIDTHS))
    tissue, inside = _resized(fine[box], HEIGHT, columns), cv2.resize(breast[box], (columns, HEIGHT))
    muscle = np.zeros_like(breast)
    muscle[box] = _resized(_behind_edge(tissue, inside > 0, oblique), height, width) > 0
    return full_mask((muscle & breast)[:, ::facing], image.shape)


def _behind_edge(tissue: np.ndarray, inside: np.ndarray, oblique: bool) -> np.ndarray:
    """How far each pixel lies behind the muscle's edge, with the chest wall on the left; all zero if there is none."""
    nothing = np.zeros_like(tissue)
    widths = inside.sum(axis=1)
    tops = np.arange(NARROWEST, widths[: HEIGHT // 8].max(), 1.5)
    low, high = _percentiles(tissue[inside], 2, 98)
    if not len(tops) or high <= low:
        return nothing
    tissue = (tissue - low) / (high - low)
    tissue[:1], tissue[:, :1] = tissue[1:2], tissue[:, 1:2]  # the outermost pixels may be part frame or padding

    lines = np.meshgrid(tops.astype(np.float32), LENGTHS, BOWS, sparse=True)
    edge = _edge_strength(tissue, inside, *lines)
    top, length, bow = (grid.ravel() for grid in np.broadcast_arrays(*lines))
    span = np.hypot(top, length)
    clear = (edge * np.sqrt(span) >= (FAINT if oblique else _evidence_needed(widths))) & (top < 1.3 * length)
    # Of two edges that are as clear, the longer is the muscle's and the shorter a fold within it.
    score = edge * span**0.3
    for line in np.flatnonzero(clear)[np.argsort(-score[clear], kind="stable")[:TRIED]]:
        along = np.minimum(np.arange(HEIGHT, dtype=np.float32)[:, None] / length[line], 1.1)
        behind = _curve(top[line], bow[line], along) - np.arange(tissue.shape[1], dtype=np.float32)
        muscle, front = inside & (behind > 0), inside & (behind <= 0) & (behind > -10) & (along < 1)
        if muscle.any() and front.any() and tissue[muscle].mean() - tissue[front].mean() >= MIN_STEP:
            return behind
    return nothing


def _evidence_needed(widths: np.ndarray) -> float:
    """Judge the view by the breast's width in each row.

    An MLO view leaves the film as a broad band, and its outline is hollow from there to a nipple that lies low. A CC
    view tapers to the chest wall, or bulges if it is too large for the film.
    """
    first, widest = *_percentiles(widths[:8], 50), *_percentiles(widths, 95)
    if first < 0.3 * widest or first < 0.6 * _percentiles(widths[24:32], 50)[0]:
        return SURE
    upper = widths[4 : max(12, np.argmax(widths > 0.95 * widest))]
    bulge = (upper.mean() - (upper[0] + upper[-1]) / 2) / widest
    droop = np.flatnonzero(widths > 0.9 * widest).mean() / HEIGHT - 0.5
    return float(np.interp(bulge - droop / 4, (-0.02, 0.05), (FAINT, SURE)))


def _curve(top: np.ndarray, bow: np.ndarray, along: np.ndarray) -> np.ndarray:
    """The column of an edge, `along` the way from the top (0) to the chest wall (1)."""
    return top * (1 - along) * (1 + bow * along)


def _edge_strength(
    tissue: np.ndarray, inside: np.ndarray, top: np.ndarray, length: np.ndarray, bow: np.ndarray
) -> np.ndarray:
    """For each curve of a grid, how steadily the tissue darkens straight across it."""
    # The slow fade towards the skin is taken out, and so is the skin line. Strong gradients count little more than
    # weak ones, so that a short bright streak cannot outvote a long faint edge.
    detail = cv2.GaussianBlur(tissue, (0, 0), 4) - cv2.GaussianBlur(tissue, (0, 0), 1.2)
    dx, dy = cv2.Sobel(detail, -1, 1, 0, scale=1 / 8), cv2.Sobel(detail, -1, 0, 1, scale=1 / 8)
    weight = cv2.erode(inside.astype(np.uint8), np.ones((1, 7), np.uint8)) / (cv2.magnitude(dx, dy) + 0.03)

    along = np.linspace(0.02, 0.98, 32, dtype=np.float32)
    top, length, bow = top[..., None], length[..., None], bow[..., None]
    slope = top * (1 - bow + 2 * bow * along) / length
    x, y = (np.broadcast_to(a, slope.shape).reshape(-1, len(along)) for a in (_curve(top, bow, along), length * along))
    slope = slope.reshape(x.shape)
    dx, dy = (cv2.remap(d * weight, x, y, cv2.INTER_LINEAR) for d in (dx, dy))
    across, lengthwise = dx + dy * slope, dy - dx * slope
    return ((across - np.abs(lengthwise) / 2) / np.sqrt(1 + slope**2)).mean(axis=1)


def _percentiles(values: np.ndarray, *percents: int) -> list[float]:
    """As `np.percentile` with the midpoint method, in a fifth of its time; 0 for no values."""
    ranked = np.sort(values) if len(values) else np.zeros(1)
    places = (percent / 100 * (len(ranked) - 1) for percent in percents)
    return [float(ranked[math.floor(place)] + ranked[math.ceil(place)]) / 2 for place in places]


def _resized(image: np.ndarray, rows: int, columns: int) -> np.ndarray:
    shrinks = rows < len(image)
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(np.ascontiguousarray(image, np.float32), (columns, rows), interpolation=method)
