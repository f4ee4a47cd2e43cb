"""The breast on a scanned film, with its fog, labels and tape.

A threshold well above the background gives the bulk of the breast, and an opening separates it from labels and tape.
The skin line is far fainter, so it is looked for only near that bulk, against the background right there.
"""

import cv2
import numpy as np

from monai_mammo.imaging.anatomy.chest_wall import chest_on_right
from monai_mammo.imaging.anatomy.shapes import (
    above,
    area,
    closed,
    grow,
    hull,
    largest,
    opened,
    outlines,
    pixels,
    raggedness,
    winding,
)

# Levels, as fractions of the way from background to tissue.
SKIN, CORE, LABEL = 0.012, 0.4, 0.7
BULK = 0.07, 0.15, 0.3  # tried in turn

# Lengths, as fractions of the film's long side.
NECK = 0.025  # half the width of the thickest thing that is separated from the bulk
RIM = 0.05  # how far the skin may lie from the bulk

# An outline's length over its convex hull's: beyond the first it is repaired, and beyond the second it is no skin line.
RAGGED, TORN = 1.15, 1.35


def find_on_film(film: np.ndarray, black: float, noise: float) -> tuple[np.ndarray, bool] | None:
    """The mask of the breast and whether its chest wall is on the right, or None if the film shows no outline.

    Args:
        film: a small uint8 image, after a median filter and without its frame.
        black: the gray level that stands for 0 in the original, which may be negative.
        noise: the median noise, in gray levels.
    """
    background, tissue = _gray_levels(film)
    if tissue <= background:
        return None

    contrast = tissue - background
    white = above(film, tissue + max(2 / 3 * (255 - tissue), contrast / 10))
    free = ~_plates(film, white, background, contrast)
    rough, bulk = _best_bulk(film, free, background + noise, contrast)
    fog = (background - black) / (tissue - black)
    if not _has_background(film, rough, bulk, contrast, fog) or (on_right := chest_on_right(film, bulk)) is None:
        return None

    near = grow(bulk, pixels(RIM, film))
    around = grow(near, pixels(RIM, film)) & ~near & ~rough
    skin = cv2.compare(film, cv2.add(_local_level(film, around, background), SKIN * contrast + noise), cv2.CMP_GT)
    bright = above(film, background + LABEL * contrast)
    labels = bright & ~largest(bright | bulk) | white & ~grow(bulk, 2)
    rim = (skin | rough) & near & ~grow(labels, 2)
    return largest(cv2.medianBlur(bulk | rim | _folds(rough, bulk, on_right), 3)), on_right


def _gray_levels(gray: np.ndarray) -> tuple[int, int]:
    """The levels of background and of tissue in a uint8 image; equal if it has only one.

    Otsu's threshold separates dark from bright. Tissue is the median of the bright part. The dark part may be mostly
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


def _plates(film: np.ndarray, white: np.ndarray, background: int, contrast: int) -> np.ndarray:
    """Labels and frames too thick for the opening: large, white, open to the background and apart from the core."""
    plates = np.zeros_like(film)
    if not white.any():
        return plates
    core = _bulk(above(film, background + CORE * contrast))
    outside = grow(~above(film, background + BULK[1] * contrast), 1)
    least = (2 * pixels(NECK, film)) ** 2
    for contour in outlines(grow(white & ~grow(core, 1), 2)):
        if cv2.contourArea(contour) > least and outside[contour[:, 0, 1], contour[:, 0, 0]].any():
            cv2.drawContours(plates, [contour], 0, 255, cv2.FILLED)
    return plates & ~core


def _best_bulk(film: np.ndarray, free: np.ndarray, floor: float, contrast: int) -> tuple[np.ndarray, np.ndarray]:
    """The pixels above the lowest threshold that does not leak into the background, and their bulk."""
    for level in (*BULK, BULK[0]):  # if every level seems to leak, that is the breast's own shape
        rough = above(film, floor + level * contrast)
        bulk = _bulk(rough & free)
        if not _leaks(bulk):
            break
    # A steep window leaves fat nearly black, or wholly. Then the bulk is ragged, and the skin's threshold repairs it.
    faint = above(film, floor + SKIN * contrast)
    bulk = _smoother(bulk, _bulk(faint & free))
    if bulk.any() and winding(bulk) > RAGGED:
        bulk = _smoother(bulk, _bulk(hull(largest(closed(faint, pixels(RIM, film) // 2)))))
    return rough, bulk


def _smoother(bulk: np.ndarray, wider: np.ndarray) -> np.ndarray:
    return wider if raggedness(wider) < 0.95 * raggedness(bulk) and not _leaks(wider) else bulk


def _leaks(bulk: np.ndarray) -> bool:
    """A breast tapers upwards and downwards. Fog and frames run along the film's edge to its corner."""
    _, top, width, height = cv2.boundingRect(bulk)
    return max(area(bulk[row]) for row in (top, top + height - 1)) > 0.9 * width


def _has_background(film: np.ndarray, rough: np.ndarray, bulk: np.ndarray, contrast: int, fog: float) -> bool:
    """Whether what is darker than `rough` is a background, not just the fat of a view that is all tissue.

    A background is even. The less there is of it, the more even it has to be, and more so if it is gray (`fog` is
    its level over the tissue's) or if its border is too ragged for a skin line.
    """
    rest = np.sort(film[::2, ::2][rough[::2, ::2] == 0], kind="stable")
    if not len(rest) or not bulk.any():
        return False
    spread = (rest[len(rest) // 2] - rest[len(rest) // 10]) / contrast
    if spread > min(0.15, len(rest) / film[::2, ::2].size / 2):
        return False
    return bool(spread < 0.055 or (fog < 0.45 and winding(rough & grow(bulk, pixels(NECK, film))) < TORN))


def _local_level(film: np.ndarray, where: np.ndarray, default: int) -> np.ndarray:
    """A smooth image through the film's values at `where`: the fog of a scanned film is not even."""
    step = max(1, max(film.shape) // 48)
    weights = where[::step, ::step].astype(np.float32) / 255
    sigma = RIM * max(weights.shape)
    total, weight = (cv2.GaussianBlur(a, (0, 0), sigma) for a in (weights * film[::step, ::step], weights))
    level = (total + 0.002 * default) / (weight + 0.002)
    return cv2.resize(cv2.convertScaleAbs(level), film.shape[::-1])


def _folds(rough: np.ndarray, bulk: np.ndarray, on_right: bool) -> np.ndarray:
    """Tissue that runs on along the chest wall, such as the fold under the breast, too narrow to be in the bulk."""
    left, _, width, _ = cv2.boundingRect(bulk)
    depth = min(width, pixels(RIM, rough))
    start = left + width - depth if on_right else left
    folds = np.zeros_like(rough)
    folds[:, start : start + depth] = opened(rough[:, start : start + depth], pixels(NECK / 3, rough))
    return folds


def _bulk(mask: np.ndarray) -> np.ndarray:
    return largest(opened(mask, pixels(NECK, mask)))
