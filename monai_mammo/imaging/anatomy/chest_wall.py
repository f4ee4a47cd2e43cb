"""The chest wall: the straight side of a breast's outline."""

import cv2
import numpy as np

from monai_mammo.imaging.anatomy.shapes import hull_sides


def chest_on_right(gray: np.ndarray, breast: np.ndarray) -> bool | None:
    """The side of the chest wall, or None for a shape that is small or has no straight side, such as a mass.

    The chest wall is the tallest straight side, even on a film that lies askew. A breast too large for the film is
    cut off at both ends. There the muscle decides: its upper corner is brighter.
    """
    left, top, width, height = cv2.boundingRect(breast)
    runs, rises = hull_sides(breast).T
    if np.hypot(runs, rises).max() <= 0.6 * min(width, height) or max(width, height) <= max(breast.shape) / 5:
        return None
    on_left, on_right = -rises.min(), rises.max()
    if min(on_left, on_right) > max(on_left, on_right) * 2 / 3:
        upper = (gray & breast)[top : top + height // 3, left : left + width]
        on_left, on_right = upper[:, : width // 4].sum(), upper[:, width - width // 4 :].sum()
    return bool(on_right > on_left)
