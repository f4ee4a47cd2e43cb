"""The breast on an even black background, as a digital detector shows it.

There the skin line is sharp, and nothing but the body touches the breast. So whatever is connected to it is kept,
however bright or thin: thickened skin, the nipple and the fold of the abdomen.
"""

import cv2
import numpy as np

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
    quantiles,
    shrink,
    winding,
)

# Gray levels of 255.
DARK = 10  # how much the background may vary after a median filter
CLEAR = 20  # a single pixel this far above the background is no noise or compression artifact

SHARP, FAINT = 0.25, 0.1  # the usual step at the skin, or the least one if the outline is smooth and round
SMOOTH, RAGGED = 1.2, 1.3  # an outline's length over its convex hull's
HOLLOW = 1.12  # the most that a convex hull may multiply the area by
FREE, ROUND = 0.02, 0.15  # the fraction of its box that any breast leaves free, and that a round one does

# Lengths, as fractions of the image's long side.
GAP = 0.025  # half the widest gap that is closed in a ragged outline
FRAME_DEPTH, FRAME_LENGTH = 0.08, 0.15  # a frame is thinner than the first, and juts out further than the second
FOLD = 0.008  # half the width of the thinnest fold; the strokes of a letter are thinner


def find_body(raw: np.ndarray, gray: np.ndarray) -> np.ndarray | None:
    """The mask of all that is connected to the breast, or None if the image is not one on even black.

    Args:
        raw: a small uint8 image without padding.
        gray: the same, after a median filter.
    """
    dark = shrink(~above(gray, quantiles(gray, None, 0.01)[0] + DARK), 1)
    darkest, background = quantiles(gray, dark, 0.05, 0.25)
    (noise,) = quantiles(cv2.absdiff(raw, gray), dark, 0.6)
    # The darkest fat of a view that is all tissue is noisy too, but it is small and uneven.
    if area(dark) < (0.12 if noise else 0.01) * dark.size or background - darkest > noise:
        return None
    seen = above(gray, background + 1 + 3 * noise) | above(raw, background + CLEAR + 3 * noise)
    body = largest(seen)
    free = _free_corners(body, seen)
    if free < FREE or _has_frame(body & seen):
        return None
    turns = winding(body)
    plain = turns < SMOOTH and free > ROUND and not noise
    least, usual = _edge_steps(body, gray, background)
    if usual < SHARP and not (plain and least >= FAINT):
        return _inside_skin_line(raw, seen, background)
    if turns < RAGGED:
        return body
    repaired = None if noise else _repaired(seen)
    return _inside_skin_line(raw, seen, background) if repaired is None else repaired


def _inside_skin_line(raw: np.ndarray, seen: np.ndarray, background: int) -> np.ndarray | None:
    """The body of a breast whose fat is nearly black, but whose skin is a bright line. None if it has no such line."""
    whole = hull(largest(seen))
    _, _, width, height = cv2.boundingRect(whole)
    if area(whole) > (1 - ROUND / 2) * width * height:  # the line is a film's frame
        return None
    rim = shrink(whole, 1, from_edge=True) & ~shrink(whole, 2)  # the image's edge is no skin
    (skin,) = quantiles(grow(raw, 2), rim, 0.4)
    (fat,) = quantiles(raw, shrink(whole, 4) & ~shrink(whole, 8), 0.7)
    return whole if skin - background > 3 * max(fat - background, CLEAR) else None


def _repaired(seen: np.ndarray) -> np.ndarray | None:
    """The body where a steep window turns fat black and leaves only pieces of the skin line; None if it is fog."""
    body = largest(closed(seen, pixels(GAP, seen)))
    whole = hull(body) if winding(body) > RAGGED else body
    return whole if area(whole) < HOLLOW * area(body) and _free_corners(whole, seen) >= FREE else None


def _free_corners(body: np.ndarray, seen: np.ndarray) -> float:
    """The fraction of its box that the body leaves free. A film's fog fills it, and a frame encloses the background."""
    _, _, width, height = cv2.boundingRect(body)
    free = width * height - area(body)
    return free / (width * height) if free > area(body & ~seen) / 4 else 0


def _edge_steps(body: np.ndarray, gray: np.ndarray, background: int) -> list[float]:
    """The least and the usual level just inside the outline, as fractions of the tissue's. A film fades into fog.

    The usual level is taken below the median, because a chest wall is sharp on film too.
    """
    inner = shrink(body, 2, from_edge=True)
    tissue = max(quantiles(gray, body, 0.5)[0] - background, 1)
    return [(level - background) / tissue for level in quantiles(gray, inner & ~shrink(inner, 1), 0.03, 0.3)]


def _has_frame(body: np.ndarray) -> bool:
    """Whether a thin strip runs on along the top or the bottom, as the clear edge of a film does."""
    _, top, _, height = cv2.boundingRect(body)
    widths = cv2.reduce(body[top : top + height], 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[:, 0] // 255
    depth = pixels(FRAME_DEPTH, body)
    for end in widths[:depth], widths[::-1][:depth]:
        juts_out = (np.maximum.accumulate(end) - end).max() > FRAME_LENGTH * max(body.shape)
        if juts_out and end.max() > 0.75 * widths.max():  # an arm or the abdomen is shorter than the breast
            return True
    return False


def with_folds(body: np.ndarray, gray: np.ndarray, on_right: bool) -> np.ndarray:
    """The body, and the loose pieces that its chest wall cuts off too: the abdomen, the arm or the other breast."""
    left, _, width, _ = cv2.boundingRect(body)
    wall = slice(left + width - 3, left + width) if on_right else slice(left, left + 3)
    loose = above(gray, int(gray.min()) + DARK + CLEAR) & ~body
    if not loose[:, wall].any():
        return body
    whole = body.copy()
    for outline in outlines(loose):
        piece = cv2.drawContours(np.zeros_like(body), [outline], 0, 255, cv2.FILLED)
        if piece[:, wall].any() and opened(piece, pixels(FOLD, body)).any():
            whole |= piece
    return whole
