"""Operations on small masks. They are uint8, 0 or 255, so that `~`, `&` and OpenCV all take them as they are."""

from functools import cache

import cv2
import numpy as np

MIN_SIDE = 12  # pixels; a smaller image shows no anatomy


def above(image: np.ndarray, level: float) -> np.ndarray:
    """The mask of a uint8 image's pixels above `level`."""
    return cv2.threshold(image, level, 255, cv2.THRESH_BINARY)[1]


def area(mask: np.ndarray) -> int:
    """The number of pixels in the mask."""
    return cv2.countNonZero(mask)


def quantiles(image: np.ndarray, where: np.ndarray | None, *fractions: float) -> list[int]:
    """Quantiles of a uint8 image's values in a mask, or everywhere, from every third row; 0 for an empty mask."""
    counts = cv2.calcHist([image[::3]], [0], None if where is None else where[::3], [256], [0, 256]).cumsum()
    return [int(counts.searchsorted(fraction * counts[-1])) for fraction in fractions]


def grow(mask: np.ndarray, radius: int) -> np.ndarray:
    """The mask dilated by a square."""
    return cv2.dilate(mask, _square(radius))


def shrink(mask: np.ndarray, radius: int, from_edge: bool = False) -> np.ndarray:
    """The mask eroded by a square; from the image's edge too if `from_edge`."""
    return cv2.erode(mask, _square(radius), borderType=cv2.BORDER_CONSTANT, borderValue=(0 if from_edge else 255,))


def opened(mask: np.ndarray, radius: int) -> np.ndarray:
    """The parts of the mask that a square fits into."""
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, _square(radius), borderType=cv2.BORDER_CONSTANT, borderValue=(0,))


def closed(mask: np.ndarray, radius: int) -> np.ndarray:
    """The mask with the gaps filled that a square does not fit into."""
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _square(radius))


def hull(mask: np.ndarray) -> np.ndarray:
    """The convex hull of a mask that is not empty."""
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), cv2.convexHull(np.concatenate(outlines(mask))), (255,))


def largest(mask: np.ndarray) -> np.ndarray:
    """The largest piece, with its holes filled."""
    piece = np.zeros(mask.shape, np.uint8)
    if pieces := outlines(mask):
        cv2.drawContours(piece, [max(pieces, key=cv2.contourArea)], 0, 255, cv2.FILLED)
    return piece


def outlines(mask: np.ndarray) -> list[np.ndarray]:
    """The outer contour of each piece."""
    return list(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])


def raggedness(mask: np.ndarray) -> float:
    """The length of the outline, for the size of what it holds."""
    return sum(cv2.arcLength(outline, True) for outline in outlines(mask)) / (area(mask) + 1) ** 0.5


def winding(mask: np.ndarray) -> float:
    """The length of the largest piece's outline over that of its convex hull."""
    outline = max(outlines(mask), key=cv2.contourArea)
    return cv2.arcLength(outline, True) / max(cv2.arcLength(cv2.convexHull(outline), True), 1)


def hull_sides(piece: np.ndarray) -> np.ndarray:
    """The sides of a polygon around one piece, as steps in x and y. They run down on the right and up on the left."""
    corners = cv2.approxPolyDP(cv2.convexHull(outlines(piece)[0]), pixels(0.012, piece), True)[:, 0]
    return np.concatenate([corners[1:], corners[:1]]) - corners


def pixels(fraction: float, image: np.ndarray) -> int:
    """A fraction of the image's long side, in whole pixels and at least one."""
    return max(1, round(fraction * max(image.shape)))


@cache
def _square(radius: int) -> np.ndarray:
    return np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)
