"""Lesion masks and boxes, from the forms in which data sets give them."""

import json
import math
import os
import warnings
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from monai_mammo.errors import InputError, MammoWarning
from monai_mammo.imaging.geometry.plan import Plan, Shape
from monai_mammo.imaging.io.decoded import DecodedImage, upright
from monai_mammo.imaging.io.mask_files import MaskOptions, read_mask_file

ASPECT_TOLERANCE = 0.02
FARTHEST_POINT = 1e6
AS_ZERO_AND_ONE = MaskOptions()
FORMS = (
    'a path, {"circle": [column, row, radius]}, {"box": [xmin, ymin, xmax, ymax]}, {"polygon": [[x, y], ...]}, '
    '{"one_of": [paths]}'
)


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


def read_mask(
    value: Any, shape: Shape | None, image: str, options: MaskOptions = AS_ZERO_AND_ONE, orientation: int = 1
) -> np.ndarray:
    """The union of the masks in `value`, as 0 and 1 or as classes.

    Args:
        value: a mask in one of the `FORMS`, or a list of them.
        shape: the size of the image. Without it, the first mask file gives the size.
        image: what messages call the image.
        options: how to read mask files. Where the classes of two files overlap, the higher number is kept.
        orientation: the EXIF or TIFF orientation that was applied to the image.
    """
    value = from_json(value)
    if value is None:
        raise InputError(
            f"{image}: its mask is unknown, which is not the same as empty. "
            "Leave the image out, or give [] if it is known to have no lesion."
        )
    union = None
    for entry in value if isinstance(value, list | tuple) else [value]:
        if isinstance(entry, Mapping) and entry.keys() in ({"circle"}, {"box"}, {"polygon"}):
            if shape is None:
                break
            union = np.zeros(shape, np.uint8) if union is None else np.require(union, requirements="W")
            if not _draw(entry, union, image):
                warnings.warn(f"{image}: {entry!r:.80} lies outside the image.", MammoWarning, stacklevel=2)
            continue
        path, file = read_mask_file(_paths(entry, image), options)
        if shape is None:
            shape, image = file.shape, path
        mask = fit_mask(_turned_like_image(file, shape, orientation, path), shape, path, image)
        union = mask if union is None else np.maximum(union, mask)
    if shape is None:
        raise InputError("a drawn or empty mask takes its size from its image. Put the image's key in `keys` too.")
    return np.zeros(shape, np.uint8) if union is None else union


def fit_mask(mask: np.ndarray, shape: Shape, name: str, image: str) -> np.ndarray:
    """A mask at its image's size. One of another aspect is of another image, or a crop, and is refused."""
    if mask.shape == shape:
        return mask
    sizes = f"the mask {name} is {mask.shape[0]} x {mask.shape[1]}, but its image {image} is {shape[0]} x {shape[1]}"
    if not same_aspect(mask.shape, shape):
        raise InputError(
            f"{sizes}. Their aspect ratios differ, so they cannot overlay. Check that they belong together."
        )
    warnings.warn(f"{sizes}. The mask was resized to overlay it.", MammoWarning, stacklevel=2)
    decoded = DecodedImage(mask)
    return Plan.cut(decoded.shape).fitted(shape, keep_aspect=False).apply(decoded, nearest=True)


def _paths(entry: Any, image: str) -> list[str | os.PathLike]:
    paths = entry["one_of"] if isinstance(entry, Mapping) and entry.keys() == {"one_of"} else [entry]
    if not (isinstance(paths, list | tuple) and paths and all(isinstance(path, str | os.PathLike) for path in paths)):
        raise InputError(f"{image}: {entry!r:.80} is not a mask. Give {FORMS}, or a list of those.")
    return list(paths)


def _turned_like_image(mask: DecodedImage, shape: Shape, orientation: int, name: str) -> np.ndarray:
    """A mask with no orientation of its own is upright, unless its size shows that it lies as its image is stored."""
    if orientation == 1 or mask.facts.orientation != 1:
        return mask.pixels
    if orientation < 5 or same_aspect(shape, shape[::-1]):
        warnings.warn(
            f"{name}: its image is turned by its orientation tag, and this mask has no such tag. It was taken to be "
            "drawn on the upright image. If it was drawn on the stored pixels, give it the image's tag.",
            MammoWarning,
            stacklevel=2,
        )
        return mask.pixels
    return upright(mask.pixels, orientation) if same_aspect(mask.shape, shape[::-1]) else mask.pixels


def same_aspect(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether two sizes could be one picture at two scales."""
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= ASPECT_TOLERANCE


def _draw(entry: Mapping[str, Any], mask: np.ndarray, image: str) -> bool:
    """Mark a circle, a polygon with its outline, or the pixels that a box touches. False if none is on the image."""
    ((form, given),) = entry.items()
    if form == "box":
        left, top, right, bottom = read_boxes([given], image)[0, :4]
        part = mask[_span(top, bottom, mask.shape[0]), _span(left, right, mask.shape[1])]
        np.maximum(part, 1, out=part)
        return bool(part.size)
    try:
        numbers = np.array(given, np.float64)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    usable = numbers.size and (np.abs(numbers) < FARTHEST_POINT).all()
    if form == "circle":
        if not (usable and numbers.shape == (3,) and numbers[2] >= 0):
            raise InputError(f"{image}: {entry!r:.80} is not a circle. Give its column, row and radius.")
        column, row, radius = numbers
        window = tuple(_span(at - radius, at + radius + 1, length) for at, length in zip((row, column), mask.shape))
        rows, columns = np.ogrid[window]
        inside = (rows - row) ** 2 + (columns - column) ** 2 <= radius**2
    else:
        if not (usable and numbers.shape[1:] == (2,)):
            raise InputError(f"{image}: {entry!r:.80} is not a polygon. Give a list of its points, each as [x, y].")
        points = np.rint(numbers).astype(np.int32)
        window = tuple(_span(axis.min(), axis.max() + 1, length) for axis, length in zip(points.T[::-1], mask.shape))
        inside = np.zeros(mask[window].shape, np.uint8)
        if inside.size:
            cv2.fillPoly(inside, [points], 1, offset=(-window[1].start, -window[0].start))
    mask[window] = np.maximum(mask[window], inside)
    return bool(inside.size)


def _span(start: float, stop: float, length: int) -> slice:
    return slice(min(max(math.floor(start), 0), length), min(max(math.ceil(stop), 0), length))
