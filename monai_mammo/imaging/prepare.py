"""From a file and its annotations to prepared arrays. `PrepareMammogram` and `monai-mammo prepare` both use this."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monai_mammo.errors import InputError, MammoWarning
from monai_mammo.imaging.anatomy.locate import plan_breast
from monai_mammo.imaging.geometry.masks import resize_mask
from monai_mammo.imaging.geometry.plan import Plan, Shape
from monai_mammo.imaging.io.annotations import from_json, read_boxes, read_mask
from monai_mammo.imaging.io.decoded import DecodedImage, Facts, ReadOptions, check_whole
from monai_mammo.imaging.io.load import DEFAULTS, read_image
from monai_mammo.imaging.io.mask_files import MaskOptions
from monai_mammo.imaging.resolution import decode_for

LARGEST_SIZE = 12_000


@dataclass(frozen=True)
class PrepareOptions:
    """How to prepare an image. `PrepareMammogram` describes the fields."""

    size: int | Sequence[int] | None = 1024
    keep_aspect: bool = True
    orient: bool = True
    crop: bool = True
    half_resolution: bool = True

    def __post_init__(self) -> None:
        if isinstance(self.size, Sequence) and (isinstance(self.size, str) or len(self.size) != 2):
            raise InputError(f"size must be one number, rows and columns, or None for no resizing, not {self.size!r}.")
        for side in self.canvas or ():
            check_whole("size", side, 1, LARGEST_SIZE)

    @property
    def canvas(self) -> Shape | None:
        """The rows and columns of the result, or None if it keeps the full resolution."""
        if isinstance(self.size, Sequence):
            return self.size[0], self.size[1]
        return None if self.size is None else (self.size, self.size)

    def plan(self, image: DecodedImage) -> Plan:
        """The flip, crop and resize for an image."""
        if image.facts.geometry:  # it was prepared already, and a second search would move it by a few pixels
            rows, columns = Plan.from_json(image.facts.geometry).size if self.crop else image.shape
            plan = Plan.cut(image.shape, (0, 0, min(rows, image.shape[0]), min(columns, image.shape[1])))
        else:
            plan = plan_breast(image, self.orient, self.crop)
        return plan if self.canvas is None else plan.fitted(self.canvas, self.keep_aspect)


@dataclass(frozen=True)
class PreparedImage:
    """A prepared image, with its annotations in the same pixels.

    Attributes:
        image: float32 in [0, 1], rows by columns.
        mask: whole numbers of the same shape, or None if no mask was given.
        boxes: rows of xmin, ymin, xmax, ymax and any further columns, or None if no boxes were given.
        plan: what was done, which `restore_mask` and `restore_boxes` undo.
        facts: what the original file's header says.
    """

    image: np.ndarray
    mask: np.ndarray | None
    boxes: np.ndarray | None
    plan: Plan
    facts: Facts

    @property
    def spacing(self) -> tuple[float, float] | None:
        """The size of a prepared pixel in mm, by row and column, if the file gives its own."""
        return self.facts.spacing and self.plan.new_spacing(self.facts.spacing)


def prepare_file(
    path: str | os.PathLike,
    options: PrepareOptions,
    read: ReadOptions = DEFAULTS,
    *,
    mask: object = None,
    boxes: object = None,
    keep_classes: bool = False,
    mask_background: int | None = None,
    threads: int = 1,
) -> PreparedImage:
    """Prepare one file as `PrepareMammogramd` does, with its mask and boxes in any form that a datalist holds.

    Raises:
        InputError: the file, its mask or its boxes cannot be used. The message names the file and the cause.
    """
    name, decoded = os.fspath(path), read_image(path, read, threads, preview=True)
    plan = options.plan(decoded)
    moved_mask = moved_boxes = None
    if from_json(mask) is not None:
        mask_options = MaskOptions(keep_classes, mask_background)
        pixels = read_mask(mask, decoded.shape, name, mask_options, decoded.facts.orientation)
        (moved_mask,) = move_mask(plan, [DecodedImage(pixels)], name)
    if from_json(boxes) is not None:
        moved_boxes = plan.move_boxes(read_boxes(boxes, name))
    image = move_image(plan, decoded, options.half_resolution, threads)
    return PreparedImage(image, moved_mask, moved_boxes, plan, decoded.facts)


def move_image(plan: Plan, image: DecodedImage, half_resolution: bool, threads: int) -> np.ndarray:
    """Follow a plan with an image. If that is a preview, first decode the resolution that the plan needs."""
    return plan.apply(decode_for(plan, image, half_resolution), threads=threads)


def move_mask(plan: Plan, channels: Sequence[DecodedImage], name: str) -> list[np.ndarray]:
    """Follow a plan with each channel of a mask, and warn if the crop leaves nothing of it."""
    if plan.resizes and len(channels) == 1:  # several channels may exclude each other, so none of those may grow
        planes = [resize_mask(plan, channels[0].pixels)]
    else:
        planes = [plan.apply(channel, nearest=True) for channel in channels]
    if not any(map(_has_foreground, planes)) and any(_has_foreground(channel.pixels) for channel in channels):
        warnings.warn(
            f"{name}: nothing is left of the mask. It lies outside the breast. Check that it belongs to this image.",
            MammoWarning,
            stacklevel=2,
        )
    return planes


def _has_foreground(plane: np.ndarray) -> bool:
    return bool(plane[::16].max() > 0 or plane.max() > 0)  # a few rows are usually enough
