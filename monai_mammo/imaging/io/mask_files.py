"""Which pixels of a mask file are marked, and with which class."""

import os
from dataclasses import dataclass

import numpy as np

from monai_mammo.errors import InputError, listing
from monai_mammo.imaging.io.decoded import DecodedImage, ReadOptions, check_whole, sample
from monai_mammo.imaging.io.load import read_image

MOST_LABELS = 16


@dataclass(frozen=True)
class MaskOptions:
    """How to read masks.

    Attributes:
        keep_classes: keep the stored values, palette indices or segment numbers. Otherwise all classes become 1.
        background: the stored value that is not marked. By default it is the file's lowest, or 0 for classes.
    """

    keep_classes: bool = False
    background: int | None = None

    def __post_init__(self) -> None:
        if self.background is not None:
            check_whole("mask_background", self.background, 0, 65535)


def read_mask_file(paths: list[str | os.PathLike], options: MaskOptions) -> tuple[str, DecodedImage]:
    """The name and the labels of the largest of `paths` that is a mask."""
    how = ReadOptions(voi="none", mask=True, keep_classes=options.keep_classes)
    files = [(os.fspath(path), read_image(path, how)) for path in paths]
    files = [(path, file) for path, file in files if _is_mask(file.pixels, options.keep_classes or file.facts.exact)]
    if not files:
        raise InputError(
            f"{listing(paths)}: a mask was expected, but this is an image with many gray levels. "
            "Check the path, or say which keys are masks with `mask_keys`."
        )
    path, file = max(files, key=lambda pair: pair[1].pixels.size)
    return path, DecodedImage(_labels(file, options, path), facts=file.facts)


def _is_mask(pixels: np.ndarray, many_classes: bool) -> bool:
    """Whether pixels have few values or, as in a mask saved as JPEG, are nearly all at the two ends of their range."""
    some = sample(pixels, 128).astype(np.float32)
    low, high = some.min(), some.max()
    between = np.abs(some - (low + high) / 2) < 0.4 * (high - low)
    if between.mean() < 0.03 or len(np.unique(some)) <= MOST_LABELS:
        return True
    rows = pixels[:: len(pixels) // 128 + 1]  # there may be any number of classes, but each is an even patch
    return many_classes and int(np.count_nonzero(rows[:, 1:] != rows[:, :-1])) < 0.05 * rows.size


def _labels(file: DecodedImage, options: MaskOptions, path: str) -> np.ndarray:
    """0 for the background, and 1 or the class elsewhere."""
    pixels, background = file.pixels, 0 if file.facts.exact else options.background
    if file.lossy:
        marked = _marked_despite_noise(pixels, background)
        if options.keep_classes and len(np.unique(pixels)) > MOST_LABELS:
            raise InputError(f"{path}: lossy compression has blurred its classes. Save the mask as PNG.")
    elif background is None:
        lowest = pixels.min()
        marked = pixels > (lowest if lowest and lowest < pixels.max() else 0)
    else:
        marked = pixels != background
    if background is None and _surrounds(marked):
        if file.table is not None and file.table[0] > file.table[-1]:  # the header says that the low values are white
            return (pixels < pixels.max()).view(np.uint8)
        raise InputError(
            f"{path}: nearly all of this mask is marked, up to its edges, so it seems to be black on white. "
            f"If it is, pass mask_background={np.median(pixels[0]):.0f}. If not, pass mask_background=0."
        )
    if not options.keep_classes:
        return marked.view(np.uint8)
    if background:  # 0 must be the background, so a class that is stored as 0 takes the background's number
        return np.where(marked, np.where(pixels == 0, background, pixels), 0).astype(pixels.dtype)
    return pixels


def _marked_despite_noise(pixels: np.ndarray, background: int | None) -> np.ndarray:
    """After lossy compression, the half of the range that is away from the background."""
    low, high = int(pixels.min()), int(pixels.max())
    if low == high:
        return pixels != (background or 0)
    middle = (low + high) // 2
    return pixels <= middle if background is not None and background > middle else pixels > middle


def _surrounds(marked: np.ndarray) -> bool:
    """Whether most of an image and of its border is marked. Even a tightly cropped breast leaves more border free."""
    border = np.concatenate([marked[0], marked[-1], marked[:, 0], marked[:, -1]])
    return bool(border.mean() > 0.75 and marked.mean() > 0.5)
