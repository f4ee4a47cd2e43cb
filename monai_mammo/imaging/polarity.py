"""Recognising a negative: a picture that shows dark tissue on a white background.

Turning a positive picture is far worse than missing a negative, so every sign of a negative must be present.
"""

import cv2
import numpy as np

from monai_mammo.imaging.anatomy.shapes import (
    MIN_SIDE,
    above,
    area,
    grow,
    hull,
    largest,
    opened,
    outlines,
    quantiles,
    shrink,
    winding,
)

POLARITY_SIZE = 128
"""The long side, in pixels, of the copy that `is_negative` is meant for."""

NEAR, FLAT = 24, 3  # gray levels of 255: how far a background may be from white or black, and vary between neighbours
DARK = 0.2  # of white: an even area that is lighter than this is no black background
LEAST_EVEN = 0.05  # the part of a picture that an exactly even background covers


def is_negative(small: np.ndarray) -> bool:
    """Whether a small 2-D picture shows a breast on an even white background. Padding of any gray is ignored."""
    picture = np.ascontiguousarray(small[_inside_blank_lines(_stretched(small))], np.float32)
    if min(picture.shape) < MIN_SIDE:
        return False
    darkest, brightest = cv2.minMaxLoc(picture)[:2]
    has_black = darkest < DARK * brightest
    if _shows_breast_on_white(_stretched(picture), has_black):
        return True
    # Fat can be nearly as white as the background. If that is exactly even, the faint tones can be deepened.
    is_even = np.count_nonzero(picture == brightest) > LEAST_EVEN * picture.size
    return bool(is_even) and _shows_breast_on_white(~_stretched(np.sqrt(brightest - picture)), has_black)


def _shows_breast_on_white(gray: np.ndarray, has_black: bool) -> bool:
    gray = cv2.medianBlur(gray, 3)
    flat = ~above(grow(gray, 1) - shrink(gray, 1), FLAT)
    white, black = flat & above(gray, 254 - NEAR), flat & ~above(gray, NEAR)
    if area(white) < 0.03 * gray.size:
        return False
    low, level = quantiles(gray, white, 0.1, 0.5)
    dark = largest(opened(~above(gray, 2 * low - level - FLAT), 1))
    breast = dark & grow(largest(opened(dark, 3)), 2)  # without a film's frame, but as rough as it was
    if has_black and area(white) < 2.5 * area(black) and not _is_dense_tissue(black, breast):
        return False
    return _is_background_of(white, breast) and _looks_like_a_breast(breast, gray, level)


def _stretched(image: np.ndarray) -> np.ndarray:
    return cv2.normalize(image, np.empty(image.shape, np.uint8), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def _inside_blank_lines(gray: np.ndarray) -> tuple[slice, slice]:
    """The window inside the even lines at a picture's edges. Padding can hide other such lines, so it is cut twice."""
    top, left, (bottom, right) = 0, 0, gray.shape
    for _ in range(2):
        part = gray[top:bottom, left:right]
        rows, columns = (np.flatnonzero(np.ptp(part, axis=axis) > 2 * FLAT) for axis in (1, 0))
        if not len(rows) or not len(columns):
            return np.s_[:0, :0]
        top, bottom, left, right = top + rows[0], top + rows[-1] + 1, left + columns[0], left + columns[-1] + 1
    return np.s_[top:bottom, left:right]


def _is_dense_tissue(black: np.ndarray, shape: np.ndarray) -> bool:
    """Whether an even black area lies deep in a round breast. A black background reaches a frame or several edges."""
    edges = sum(bool(line.any()) for line in (black[1], black[-2], black[:, 1], black[:, -2]))
    _, _, width, height = cv2.boundingRect(shape)
    return edges <= 1 and area(shape) < 0.83 * width * height and not (black & ~shrink(shape, 4)).any()


def _is_background_of(white: np.ndarray, shape: np.ndarray) -> bool:
    """A background fills the space outside the breast and curves around it. Overexposed tissue does neither."""
    outside = white & ~shape
    # A wide MLO view leaves only a corner free, but its outline is then a clean arc.
    least_curve = 0.02 if area(shape) and _convexity(shape) > 0.99 else 0.1
    return (
        area(shape) > 0.05 * shape.size
        and area(outside) > max(0.85 * area(white), 0.5 * area(~shape))
        and area(hull(outside) & shape) > least_curve * area(shape)
        and not _are_corners_of_a_rotation(outside, shape)
        and _convexity(~shape) < _convexity(shape)
    )


def _are_corners_of_a_rotation(outside: np.ndarray, shape: np.ndarray) -> bool:
    """Rotating a picture leaves triangles in its corners, which some programs fill with white."""
    pieces = [cv2.convexHull(outline) for outline in outlines(outside)]
    return len(pieces) > 3 and not (cv2.drawContours(np.zeros_like(shape), pieces, -1, 255, cv2.FILLED) & shape).any()


def _convexity(shape: np.ndarray) -> float:
    return area(shape) / area(hull(shape))


def _looks_like_a_breast(shape: np.ndarray, gray: np.ndarray, background: int) -> bool:
    """A breast is nearly convex, and shaded, unlike a mask. The fainter its skin line, the smoother that must be."""
    skin = shrink(shape, 2) & ~shrink(shape, 3)
    darker, tissue, lighter = quantiles(gray, shape, 0.05, 0.5, 0.95)
    shaded = lighter - darker > FLAT and tissue > 2 * NEAR
    if not (shaded and skin.any() and _convexity(shape) > 0.8 and winding(shape) < 1.25):
        return False
    step = (background - quantiles(gray, skin, 0.5)[0]) / max(background - tissue, 1)
    roughness = area(cv2.medianBlur(shape, 7) ^ shape) / area(skin)
    return roughness < 0.16 + 0.15 * step
