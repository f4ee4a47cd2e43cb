"""Finding the breast and its chest wall on a small copy of a mammogram, digital or scanned from film."""

from dataclasses import dataclass

import cv2
import numpy as np

from monai_mammo.imaging.anatomy.chest_wall import chest_on_right
from monai_mammo.imaging.anatomy.digital import find_body, with_folds
from monai_mammo.imaging.anatomy.film import find_on_film
from monai_mammo.imaging.anatomy.margins import Window, film_window, unpadded_window
from monai_mammo.imaging.anatomy.shapes import MIN_SIDE, above, quantiles

WORK_SIZE = 256
"""The long side, in pixels, of the copy that `find_breast` is meant for."""

MARGIN = 0.02  # around the box, as a fraction of the long side inside any padding or frame


@dataclass(frozen=True)
class Breast:
    """Where the breast lies.

    Attributes:
        mask: boolean, muscle included; all True if nothing was found.
        found: False for a blank image, or one that is all tissue.
        chest_on_right: the side of the chest wall; False if nothing was found.
        box: top, left, bottom and right as fractions of the image, with a margin.
        on_film: whether the rules for scanned film found it.
        framed: whether the box reaches into padding or a frame that is not black.
    """

    mask: np.ndarray
    found: bool = False
    chest_on_right: bool = False
    box: tuple[float, float, float, float] = (0.0, 0.0, 1.0, 1.0)
    on_film: bool = False
    framed: bool = False


def find_breast(small: np.ndarray) -> Breast:
    """Find the breast in a 2-D float32 image in [0, 1], tissue bright, whose long side is near `WORK_SIZE`."""
    found = None
    if min(small.shape) >= MIN_SIDE:
        raw, black = _stretch(small)
        gray = cv2.medianBlur(raw, 3)
        found = _on_black(raw, gray) or _on_film(raw, gray, black)
    return found or Breast(np.ones(small.shape, bool))


def full_mask(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A small mask enlarged to `shape`, as uint8 0/1 with a smooth outline."""
    soft = cv2.GaussianBlur(above(mask.astype(np.uint8), 0), (3, 3), 0)
    full = cv2.resize(soft, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)
    return cv2.threshold(full, 127, 1, cv2.THRESH_BINARY, dst=full)[1]


def _stretch(small: np.ndarray) -> tuple[np.ndarray, float]:
    """The image stretched over 0 to 255, and its level of 0 on that scale."""
    ranked = np.sort(small[::4, ::4], axis=None)
    low = float(ranked[0])
    span = min(float(ranked[-1]) - low, 2 * (float(ranked[-len(ranked) // 50]) - low))  # a label may outshine all else
    scale = 255 / span if span > 0 else 0
    return cv2.addWeighted(small, scale, small, 0, -low * scale, dtype=cv2.CV_8U), -low * scale


def _on_black(raw: np.ndarray, gray: np.ndarray) -> Breast | None:
    window = unpadded_window(raw)
    inside = gray[window]
    body = find_body(raw[window], inside) if min(inside.shape) >= MIN_SIDE else None
    if body is None or (on_right := chest_on_right(inside, body)) is None:
        return None
    return _placed(with_folds(body, inside, on_right), on_right, raw, window, on_film=False)


def _on_film(raw: np.ndarray, gray: np.ndarray, black: float) -> Breast | None:
    (noise,) = quantiles(cv2.absdiff(raw, gray), None, 0.5)
    window = film_window(gray, 5 + 3 * noise)
    film = np.ascontiguousarray(gray[window])
    found = find_on_film(film, black, noise) if min(film.shape) >= MIN_SIDE else None
    return found and _placed(*found, raw, window, on_film=True)


def _placed(outline: np.ndarray, on_right: bool, raw: np.ndarray, window: Window, on_film: bool) -> Breast:
    """The breast in the whole image `raw`, from its `outline` in a `window` of it."""
    mask = np.zeros_like(raw)
    mask[window] = outline
    rows, columns = mask.shape
    x, y, width, height = cv2.boundingRect(mask)
    margin = MARGIN * max(outline.shape)
    top, left = max(y - margin, 0), max(x - margin, 0)
    bottom, right = min(y + height + margin, rows), min(x + width + margin, columns)
    margins = raw.copy()
    margins[window] = 0
    framed = margins[int(top) : int(bottom) + 1, int(left) : int(right) + 1].max() > 32
    return Breast(
        mask > 0, True, on_right, (top / rows, left / columns, bottom / rows, right / columns), on_film, bool(framed)
    )
