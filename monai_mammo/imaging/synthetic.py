"""Synthetic mammograms with known anatomy, for tests, pictures and the demo. They show no real patient."""

from dataclasses import dataclass

import cv2
import numpy as np

from monai_mammo.errors import unknown


@dataclass(frozen=True)
class SyntheticView:
    """A synthetic view: a float32 `image` in [0, 1], tissue bright, and boolean masks of its shape.

    `breast` includes `muscle`. `label` marks the burnt-in text.
    """

    image: np.ndarray
    breast: np.ndarray
    muscle: np.ndarray
    lesion: np.ndarray
    label: np.ndarray


def synthetic_mammogram(
    rng: np.random.Generator,
    shape: tuple[int, int] = (256, 208),
    *,
    side: str = "L",
    view: str = "MLO",
    label: bool = True,
    lesion: bool = False,
) -> SyntheticView:
    """Draw a plausible view on a black background.

    Args:
        rng: the only source of randomness.
        shape: rows and columns.
        side: `"L"` has the chest wall on the left, `"R"` on the right.
        view: `"MLO"` has a pectoral muscle, `"CC"` has none.
        label: burn the side and the view into the free top corner.
        lesion: add a bright, lobed mass.

    Returns:
        The image and its true masks.

    Examples:
        >>> import numpy as np
        >>> view = synthetic_mammogram(np.random.default_rng(0), view="CC", lesion=True)
        >>> view.image.shape, bool(view.lesion.any()), bool(view.muscle.any())
        ((256, 208), True, False)
    """
    for kind, given, valid in (("side", side, ("L", "R")), ("view", view, ("CC", "MLO"))):
        if given not in valid:
            raise unknown(kind, given, valid)
    y = np.linspace(0, 1, shape[0], dtype=np.float32)[:, None]
    x = np.linspace(0, 1, shape[1], dtype=np.float32)[None, :]
    reach = rng.uniform(0.55, 0.78)
    nipple = rng.uniform(0.57, 0.62) if view == "MLO" else rng.uniform(0.47, 0.53)
    depth = _depth(rng, x, y, reach, nipple, view)
    breast = depth > 0

    gland = np.exp(-(((x - 0.55 * reach) / (0.4 * reach)) ** 2) - ((y - nipple) / 0.2) ** 2)
    tissue = 0.36 + gland * rng.uniform(0.1, 0.28) + (0.015 + 0.045 * gland) * _texture(rng, shape)
    muscle = np.zeros(shape, bool)
    if view == "MLO":
        inside = 1 - x / (reach * rng.uniform(0.3, 0.42)) - (y / rng.uniform(0.38, 0.55)) ** 1.3
        muscle = (inside > 0) & breast
        tissue += np.clip(inside * 30 + 0.5, 0, 1) * (0.18 + 0.14 * inside)
    mass = np.zeros(shape, bool)
    if lesion:
        inside = _mass(rng, x - reach * rng.uniform(0.3, 0.62), y - nipple - rng.uniform(-0.1, 0.12))
        mass = (inside > 0) & breast
        tissue += 0.33 * np.clip(inside * 4 + 0.5, 0, 1)

    thickness = 0.3 + 0.7 * np.sqrt(np.clip(depth * 6, 0, 1))  # a compressed breast is even, but for its rim
    image = np.clip(tissue * thickness * breast, 0, 1).astype(np.float32)
    if side == "R":
        image, breast, muscle, mass = (np.ascontiguousarray(a[:, ::-1]) for a in (image, breast, muscle, mass))
    text = (_text(shape, side, view) if label else np.zeros(shape, bool)) & ~breast
    image[text] = 0.95
    return SyntheticView(image, breast, muscle, mass, text)


def _depth(
    rng: np.random.Generator, x: np.ndarray, y: np.ndarray, reach: float, nipple: float, view: str
) -> np.ndarray:
    """Positive under the skin and growing inwards: half an ellipse, which an MLO view joins to the armpit."""
    height = rng.uniform(0.31, 0.35) if view == "MLO" else rng.uniform(0.36, 0.44)
    centre = 0.25 * reach if view == "MLO" else -0.1 * reach
    depth = 1 - np.sqrt(((x - centre) / (reach - centre)) ** 2 + ((y - nipple) / height) ** 2)
    if view == "MLO":
        slope = 0.52 + 0.42 * (y / nipple) ** 2 - x / reach - 4 * np.maximum(y - nipple, 0)
        depth = np.maximum(depth, slope)
    return depth


def _texture(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Clouds at several scales, which look alike at any image size."""
    clouds: np.ndarray = np.zeros((8, 8), np.float32)
    for cells, weight in ((12, 0.7), (32, 0.6), (80, 0.5)):
        clouds = cv2.resize(clouds, (cells, cells), interpolation=cv2.INTER_CUBIC)
        clouds = clouds + weight * rng.standard_normal((cells, cells), dtype=np.float32)
    clouds = cv2.resize(clouds, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return clouds + 0.25 * rng.standard_normal(shape, dtype=np.float32)


def _mass(rng: np.random.Generator, dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
    """Positive inside a lobed disc around the origin of `dx` and `dy`."""
    dx = dx * (dx.size / dy.size)
    lobes = 1 + 0.12 * np.sin(int(rng.integers(3, 7)) * np.arctan2(dy, dx) + rng.uniform(0, 2 * np.pi))
    return 1 - np.sqrt(dx**2 + dy**2) / (rng.uniform(0.035, 0.06) * lobes)


def _text(shape: tuple[int, int], side: str, view: str) -> np.ndarray:
    """The pixels of a label such as "LMLO", in the top corner away from the chest wall."""
    stamp = np.zeros((40, 112), np.uint8)
    cv2.putText(stamp, side + view, (4, 32), cv2.FONT_HERSHEY_SIMPLEX, 1.1, 255, 3)
    rows, columns = shape
    height, width = max(1, rows // 16), max(1, columns // 5)
    top, left = rows // 20, columns - width - columns // 25 if side == "L" else columns // 25
    text = np.zeros(shape, bool)
    text[top : top + height, left : left + width] = (
        cv2.resize(stamp, (width, height), interpolation=cv2.INTER_AREA) > 99
    )
    return text
