"""Finding the breast and its chest wall on a small copy of a mammogram.

A threshold well above the background gives the bulk of the breast, and an opening parts it from labels and tape.
The skin line is far fainter, so it is looked for only near that bulk, against the background right there.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from monai_mammo.imaging.anatomy.film import film_window, gray_levels
from monai_mammo.imaging.anatomy.shapes import (
    above,
    closed,
    grow,
    hull,
    hull_sides,
    largest,
    opened,
    outlines,
    pixels,
    raggedness,
    winding,
)

WORK_SIZE = 256
"""The long side, in pixels, of the copy that ``find_breast`` is meant for."""

MIN_SIDE = 12  # pixels; a smaller image shows no anatomy

# Levels, as fractions of the way from background to tissue.
SKIN, CORE, LABEL = 0.012, 0.4, 0.7
BULK = 0.07, 0.15, 0.3  # tried in turn

# Lengths, as fractions of the film's long side.
NECK = 0.025  # half the width of the thickest thing that is parted from the bulk
RIM = 0.05  # how far the skin may lie from the bulk
MARGIN = 0.02  # around the box

# An outline's length over its convex hull's: beyond the first it is mended, and beyond the second it is no skin line.
RAGGED, TORN = 1.15, 1.35


@dataclass(frozen=True)
class Breast:
    """Where the breast lies.

    Attributes:
        mask: boolean, muscle included; all True if nothing was found.
        found: False for a blank image, or one that is all tissue.
        chest_on_right: the side of the chest wall; False if nothing was found.
        box: top, left, bottom and right as fractions of the image, with a margin.
    """

    mask: np.ndarray
    found: bool
    chest_on_right: bool
    box: tuple[float, float, float, float]


def find_breast(small: np.ndarray) -> Breast:
    """Find the breast in a 2-D float32 image in [0, 1], tissue bright, whose long side is near ``WORK_SIZE``."""
    nothing = Breast(np.ones(small.shape, bool), False, False, (0.0, 0.0, 1.0, 1.0))
    if min(small.shape) < MIN_SIDE:
        return nothing
    gray, black, noise = _stretch(small)
    window = film_window(gray, 5 + 3 * noise)
    film = np.ascontiguousarray(gray[window])
    background, tissue = gray_levels(film) if min(film.shape) >= MIN_SIDE else (0, 0)
    if tissue <= background:
        return nothing

    contrast = tissue - background
    white = above(film, tissue + max(2 / 3 * (255 - tissue), contrast / 10))
    free = ~_plates(film, white, background, contrast)
    rough, bulk = _best_bulk(film, free, background + noise, contrast)
    fog = (background - black) / (tissue - black)
    if not (_has_background(film, rough, bulk, contrast, fog) and _has_breast_shape(bulk)):
        return nothing
    on_right = _chest_on_right(film, bulk)

    near = grow(bulk, pixels(RIM, film))
    around = grow(near, pixels(RIM, film)) & ~near & ~rough
    skin = cv2.compare(film, cv2.add(_local_level(film, around, background), SKIN * contrast + noise), cv2.CMP_GT)
    bright = above(film, background + LABEL * contrast)
    labels = bright & ~largest(bright | bulk) | white & ~grow(bulk, 2)
    rim = (skin | rough) & near & ~grow(labels, 2)
    outline = largest(cv2.medianBlur(bulk | rim | _folds(rough, bulk, on_right), 3))

    mask = np.zeros(small.shape, np.uint8)
    mask[window] = outline
    return Breast(mask > 0, True, on_right, _box(mask, MARGIN * max(film.shape)))


def full_mask(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A small mask enlarged to ``shape``, as uint8 0/1 with a smooth outline."""
    soft = cv2.GaussianBlur(mask.astype(np.uint8) * np.uint8(255), (3, 3), 0)
    full = cv2.resize(soft, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)
    return cv2.threshold(full, 127, 1, cv2.THRESH_BINARY, dst=full)[1]


def _stretch(small: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The image without speckle, stretched over 0 to 255, and on that scale its level of 0 and its median noise."""
    ranked = np.sort(small[::4, ::4], axis=None)
    low = float(ranked[0])
    span = min(float(ranked[-1]) - low, 2 * (float(ranked[-len(ranked) // 50]) - low))  # a label may outshine all else
    scale = 255 / span if span > 0 else 0
    raw = cv2.addWeighted(small, scale, small, 0, -low * scale, dtype=cv2.CV_8U)
    gray = cv2.medianBlur(raw, 3)
    speckle = np.sort(cv2.absdiff(raw, gray)[::4, ::4], axis=None, kind="stable")
    return gray, -low * scale, float(speckle[len(speckle) // 2])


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
    # A steep window leaves fat nearly black, or wholly. Then the bulk is ragged, and the skin's threshold mends it.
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
    return max(cv2.countNonZero(bulk[row]) for row in (top, top + height - 1)) > 0.9 * width


def _has_background(film: np.ndarray, rough: np.ndarray, bulk: np.ndarray, contrast: int, fog: float) -> bool:
    """Whether what is darker than ``rough`` is a background, not just the fat of a view that is all tissue.

    A background is even. The less there is of it, the more even it has to be, and more so if it is gray (``fog`` is
    its level over the tissue's) or if its border is too ragged for a skin line.
    """
    rest = np.sort(film[::2, ::2][rough[::2, ::2] == 0], kind="stable")
    if not len(rest) or not bulk.any():
        return False
    spread = (rest[len(rest) // 2] - rest[len(rest) // 10]) / contrast
    if spread > min(0.15, len(rest) / film[::2, ::2].size / 2):
        return False
    return bool(spread < 0.055 or (fog < 0.45 and winding(rough & grow(bulk, pixels(NECK, film))) < TORN))


def _has_breast_shape(bulk: np.ndarray) -> bool:
    """A breast is large and has a straight side, the chest wall. A mass or a specimen has none."""
    _, _, width, height = cv2.boundingRect(bulk)
    straight = np.hypot(*hull_sides(bulk).T).max() > 0.6 * min(width, height)
    return bool(straight and max(width, height) > max(bulk.shape) / 5)


def _chest_on_right(film: np.ndarray, bulk: np.ndarray) -> bool:
    """The chest wall is the tallest straight side, even on a film that lies askew.

    A breast too large for the film is cut off at both ends. There the muscle decides: its upper corner is brighter.
    """
    rises = hull_sides(bulk)[:, 1]
    on_left, on_right = -rises.min(), rises.max()
    if min(on_left, on_right) > max(on_left, on_right) * 2 / 3:
        left, top, width, height = cv2.boundingRect(bulk)
        upper = (film & bulk)[top : top + height // 3, left : left + width]
        on_left, on_right = upper[:, : width // 4].sum(), upper[:, width - width // 4 :].sum()
    return bool(on_right > on_left)


def _local_level(film: np.ndarray, where: np.ndarray, default: int) -> np.ndarray:
    """A smooth image through the film's values at ``where``: the fog of a scanned film is not even."""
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


def _box(mask: np.ndarray, margin: float) -> tuple[float, float, float, float]:
    left, top, width, height = cv2.boundingRect(mask)
    rows, columns = mask.shape
    return (
        max(top - margin, 0) / rows,
        max(left - margin, 0) / columns,
        min(top + height + margin, rows) / rows,
        min(left + width + margin, columns) / columns,
    )


def _bulk(mask: np.ndarray) -> np.ndarray:
    return largest(opened(mask, pixels(NECK, mask)))
