"""Lesion masks and boxes, from the forms in which data sets give them."""

import json
import math
import os
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from monai_mammo.errors import InputError, MammoWarning, listing
from monai_mammo.imaging.geometry.plan import Plan, Shape
from monai_mammo.imaging.io.decoded import DecodedImage, ReadOptions, sample
from monai_mammo.imaging.io.load import read_image

ASPECT_TOLERANCE = 0.02
MOST_LABELS = 16
AS_MASK = ReadOptions(mask=True)
FORMS = 'a path, {"circle": [column, row, radius]}, {"box": [xmin, ymin, xmax, ymax]}, {"one_of": [paths]}'


def from_json(value: Any) -> Any:
    """Data lists keep masks and boxes as JSON text, since lists of uneven length do not collate."""
    if not (isinstance(value, str) and (value == "null" or (value.startswith("[") and value.endswith("]")))):
        return value
    try:
        return json.loads(value)
    except json.JSONDecodeError as error:
        raise InputError(f"{value[:80]!r} is not valid JSON: {error.msg}.") from None


def read_boxes(value: Any, image: str) -> np.ndarray:
    """Rows of xmin, ymin, xmax, ymax, and any further columns such as a score."""
    try:
        boxes = np.array(from_json(value), np.float64, ndmin=2)
    except (TypeError, ValueError):
        boxes = np.full((1, 1), np.nan)
    if not boxes.size:
        return np.zeros((0, max(4, boxes.shape[-1])))
    if boxes.ndim != 2 or boxes.shape[1] < 4 or not np.isfinite(boxes).all() or (boxes[:, 2:4] < boxes[:, :2]).any():
        raise InputError(
            f"{image}: its boxes are unknown or malformed. Give rows of xmin, ymin, xmax, ymax, or [] for none."
        )
    return boxes


def looks_like_mask(pixels: np.ndarray) -> bool:
    """Whether pixels have few values or, as in a mask saved as JPEG, are nearly all at the two ends of their range."""
    some = sample(pixels, 128).astype(np.float32)
    low, high = some.min(), some.max()
    between = np.abs(some - (low + high) / 2) < 0.4 * (high - low)
    return len(np.unique(some)) <= MOST_LABELS or between.mean() < 0.03


def read_mask(value: Any, shape: Shape | None, image: str) -> np.ndarray:
    """The union of the masks in ``value``, as uint8 0/1 over the file ``image``, which has ``shape``.

    Without a shape, the first mask file gives it.
    """
    value = from_json(value)
    if value is None:
        raise InputError(
            f"{image}: its mask is unknown, which is not the same as empty. "
            "Leave the image out, or give [] if it is known to have no lesion."
        )
    union = None if shape is None else np.zeros(shape, np.uint8)
    for entry in value if isinstance(value, list | tuple) else [value]:
        if isinstance(entry, Mapping) and entry.keys() in ({"circle"}, {"box"}):
            if union is not None:
                if not _draw(entry, union, image):
                    warnings.warn(f"{image}: {entry} lies outside the image.", MammoWarning, stacklevel=2)
                continue
            break
        path, scan = _mask_file(entry, image)
        if union is None:
            union, image = np.zeros(scan.shape, np.uint8), path
        union |= fit_mask(foreground(scan), (union.shape[0], union.shape[1]), path, image)
    if union is None:
        raise InputError("a drawn or empty mask takes its size from its image. Put the image's key in `keys` too.")
    return union


def foreground(scan: DecodedImage) -> np.ndarray:
    """All but the lowest value, as uint8 0/1. After lossy compression, the upper half of the range."""
    low, high = int(scan.pixels.min()), int(scan.pixels.max())
    return (scan.pixels > (0 if low == high else (low + high) // 2 if scan.lossy else low)).view(np.uint8)


def fit_mask(mask: np.ndarray, shape: Shape, name: str, image: str) -> np.ndarray:
    """A mask at its image's size. One of another aspect is of another image, or a crop, and is refused."""
    if mask.shape == shape:
        return mask
    sizes = f"the mask {name} is {mask.shape[0]} x {mask.shape[1]}, but its image {image} is {shape[0]} x {shape[1]}"
    if abs(mask.shape[0] * shape[1] / (mask.shape[1] * shape[0]) - 1) > ASPECT_TOLERANCE:
        raise InputError(f"{sizes}. Their aspects differ, so they cannot overlay. Check that they belong together.")
    warnings.warn(f"{sizes}. The mask was resized to overlay it.", MammoWarning, stacklevel=2)
    scan = DecodedImage(mask)
    return Plan.cut(scan.shape).fitted(shape, keep_aspect=False).apply(scan, nearest=True)


def _mask_file(entry: Any, image: str) -> tuple[str, DecodedImage]:
    """The file of an entry. Of ``one_of``, the largest that looks like a mask."""
    paths = entry["one_of"] if isinstance(entry, Mapping) and entry.keys() == {"one_of"} else [entry]
    if not (isinstance(paths, list | tuple) and paths and all(isinstance(path, str | os.PathLike) for path in paths)):
        raise InputError(f"{image}: {entry!r:.80} is not a mask. Give {FORMS}, or a list of those.")
    masks = [(os.fspath(path), scan) for path in paths if looks_like_mask((scan := read_image(path, AS_MASK)).pixels)]
    if not masks:
        raise InputError(
            f"{listing(paths)}: a mask was expected, but this is an image with many gray levels. "
            "Check the path, or say which keys are masks with `mask_keys`."
        )
    return max(masks, key=lambda mask: mask[1].pixels.size)


def _draw(entry: Mapping[str, Any], mask: np.ndarray, image: str) -> bool:
    """Set the pixels of a circle, or those that a box touches. False if none of it is on the image."""
    if "box" in entry:
        left, top, right, bottom = read_boxes([entry["box"]], image)[0, :4]
        part = mask[_span(top, bottom, mask.shape[0]), _span(left, right, mask.shape[1])]
        part[:] = 1
        return bool(part.size)
    try:
        column, row, radius = map(float, entry["circle"])
    except (TypeError, ValueError):
        column = row = radius = math.nan
    if not (math.isfinite(column + row + radius) and radius >= 0):
        raise InputError(f"{image}: {entry!r:.80} is not a circle. Give its column, row and radius.")
    window = tuple(_span(at - radius, at + radius + 1, length) for at, length in zip((row, column), mask.shape))
    rows, columns = np.ogrid[window]
    mask[window] |= (rows - row) ** 2 + (columns - column) ** 2 <= radius**2
    return bool(mask[window].size)


def _span(start: float, stop: float, length: int) -> slice:
    return slice(min(max(math.floor(start), 0), length), min(max(math.ceil(stop), 0), length))
