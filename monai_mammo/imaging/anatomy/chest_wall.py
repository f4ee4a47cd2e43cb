"""The chest wall: the straight side of a breast's outline."""

import cv2
import numpy as np

from monai_mammo.imaging.anatomy.shapes import hull_sides


def has_chest_wall(breast: np.ndarray) -> bool:
    """A breast is large and has a straight side, the chest wall. A mass or a specimen has none."""
    _, _, width, height = cv2.boundingRect(breast)
    straight = np.hypot(*hull_sides(breast).T).max() > 0.6 * min(width, height)
    return bool(straight and max(width, height) > max(breast.shape) / 5)


def chest_on_right(gray: np.ndarray, breast: np.ndarray) -> bool:
    """The chest wall is the tallest straight side, even on a film that lies askew.

    A breast too large for the film is cut off at both ends. There the muscle decides: its upper corner is brighter.
    """
    rises = hull_sides(breast)[:, 1]
    on_left, on_right = -rises.min(), rises.max()
    if min(on_left, on_right) > max(on_left, on_right) * 2 / 3:
        left, top, width, height = cv2.boundingRect(breast)
        upper = (gray & breast)[top : top + height // 3, left : left + width]
        on_left, on_right = upper[:, : width // 4].sum(), upper[:, width - width // 4 :].sum()
    return bool(on_right > on_left)
