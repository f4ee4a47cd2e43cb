"""Flat shapes on black, of 512 pixels, whose right answer is plain: everything above 0 is breast."""

import cv2
import numpy as np


def half_ellipse():
    """Fat of 0.2 around a core of 0.65. The chest wall is on the left, and the skin ends at column 300."""
    image = cv2.ellipse(np.zeros((512, 512), np.float32), (0, 256), (300, 220), 0, 0, 360, 0.2, -1)
    return cv2.ellipse(image, (0, 256), (220, 150), 0, 0, 360, 0.65, -1)


def wide_mlo():
    """As wide at the top as at the nipple, with fat of 0.1."""
    image = cv2.ellipse(np.zeros((512, 512), np.float32), (0, 280), (300, 200), 0, 0, 360, 0.1, -1)
    image[:280, :301] = 0.1
    cv2.fillConvexPoly(image, np.array([(0, 0), (140, 0), (0, 260)]), 0.7)
    return cv2.circle(image, (150, 320), 90, 0.6, -1)


PHANTOMS = {
    "a bright disc at the skin": cv2.circle(half_ellipse(), (280, 256), 24, 0.9, -1),
    "a bright disc on the skin": cv2.circle(half_ellipse(), (322, 256), 24, 0.9, -1),
    "a thick skin line": cv2.ellipse(half_ellipse(), (0, 256), (300, 220), 0, 0, 360, 0.95, 8),
    "a nipple": cv2.rectangle(half_ellipse(), (295, 249), (335, 263), 1.0, -1),
    "the fold of the abdomen": cv2.fillConvexPoly(half_ellipse(), np.array([(0, 460), (110, 511), (0, 511)]), 1.0),
    "a loose fold": cv2.fillConvexPoly(half_ellipse(), np.array([(0, 485), (60, 511), (0, 511)]), 1.0),
    "a wide MLO view": wide_mlo(),
}
