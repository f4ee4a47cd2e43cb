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
EVEN = 2  # how much the darkest part of the background may vary
CLEAR = 20  # a single pixel this far above the background is no noise or compression artifact

SHARP = 0.25  # the level just under a digital skin line is at least this fraction of the tissue's
HALO, FOG = 0.04, 0.07  # or else, at most this fraction of the body is below this fraction of the tissue's level
SMOOTH, RAGGED = 1.1, 1.3  # an outline's length over its convex hull's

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
    darkest, background = quantiles(gray, None, 0.002, 0.03)
    if background - darkest > EVEN:
        return None
    seen = above(gray, background + 1 + 3 * (background - darkest)) | above(raw, background + CLEAR)
    body = largest(seen)
    if not _has_free_outline(body, seen) or _has_frame(body):
        return None
    turns = winding(body)
    if not _has_clear_edge(body, gray, background, smooth=turns < SMOOTH):
        return None
    if turns < RAGGED:
        return body
    # A steep window turns fat black, and leaves only pieces of the skin line.
    body = largest(closed(seen, pixels(GAP, seen)))
    body = hull(body) if winding(body) > RAGGED else body
    return body if _has_free_outline(body, seen) else None


def _has_free_outline(body: np.ndarray, seen: np.ndarray) -> bool:
    """Whether the body leaves corners of its box free. A film's fog or frame fills them, or encloses the background."""
    _, _, width, height = cv2.boundingRect(body)
    free = width * height - area(body)
    return free > max(0.02 * width * height, area(body & ~seen) / 4)


def _has_clear_edge(body: np.ndarray, gray: np.ndarray, background: int, smooth: bool) -> bool:
    """Whether the body ends at a skin line. On film it fades into a wide or ragged halo of fog."""
    faint, tissue = (level - background for level in quantiles(gray, body, HALO, 0.5))
    if smooth and faint > FOG * tissue:
        return True
    left, _, width, _ = cv2.boundingRect(body)
    inner = shrink(body, 2)
    skin = inner & ~shrink(inner, 1)
    skin[:, : left + 5] = skin[:, left + width - 5 :] = 0  # a chest wall is sharp on film too
    return quantiles(gray, skin, 0.5)[0] - background >= SHARP * tissue


def _has_frame(body: np.ndarray) -> bool:
    """Whether a thin strip runs on along the top or the bottom, as the clear edge of a film does."""
    _, top, _, height = cv2.boundingRect(body)
    widths = np.count_nonzero(body[top : top + height], axis=1)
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
    loose = above(gray, quantiles(gray, ~body, 0.5)[0] + CLEAR) & ~body
    if not loose[:, wall].any():
        return body
    whole = body.copy()
    for outline in outlines(loose):
        piece = cv2.drawContours(np.zeros_like(body), [outline], 0, 255, cv2.FILLED)
        if piece[:, wall].any() and opened(piece, pixels(FOLD, body)).any():
            whole |= piece
    return whole
