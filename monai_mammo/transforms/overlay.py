"""Making sure that a mask lies on the same pixels as its image, before the two are used together."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from monai.data import MetaTensor

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.annotations import fit_mask, same_aspect
from monai_mammo.imaging.io.decoded import DecodedImage, ReadOptions
from monai_mammo.imaging.io.load import read_image
from monai_mammo.imaging.resolution import decode_for
from monai_mammo.transforms.keys import is_mask
from monai_mammo.transforms.tensors import TensorImage, is_from_our_loader

GEOMETRY_META = ("affine", "original_affine", "spatial_shape", "transposed")
CORNER_TOLERANCE = 0.005  # as a fraction of the file's side


def overlay(mask: TensorImage, image: TensorImage) -> TensorImage:
    """A mask, or a further image, with the axes and the size of the image that it follows.

    Raises:
        InputError: the two were moved differently, or the order of the mask's axes is unknown.
    """
    lacks_geometry = is_from_our_loader(image.meta) and not is_from_our_loader(mask.meta)
    if lacks_geometry and image.transposed:
        mask = replace(mask, channels=_swap(mask), transposed=True)  # it has MONAI's layout, like its image
    check_moved_alike(mask, image)
    if needs_swap(mask, image):
        mask = replace(mask, channels=_swap(mask))
    if mask.shape == image.shape:
        return _with_geometry_of(image, mask) if lacks_geometry else mask
    channels = [decode_for(None, channel) for channel in mask.channels]
    fitted = [replace(c, pixels=fit_mask(c.pixels, image.shape, mask.name, image.name)) for c in channels]
    return _with_geometry_of(image, replace(mask, channels=fitted))


def needs_swap(mask: TensorImage, image: TensorImage) -> bool:
    """Whether rows and columns must be swapped, because only one of the two came from MONAI's `LoadImage`.

    That loader swaps the axes of most formats and does not record it. The shapes show it, or else the mask's file.

    Raises:
        InputError: neither shows it, or MONAI has already moved the swapped mask.
    """
    other, ours = (mask, image) if mask.is_from_other_loader else (image, mask)
    if not (other.is_from_other_loader and is_from_our_loader(ours.meta)) or other.was_swapped:
        return False
    if image.transposed:  # both have MONAI's layout
        return False
    fits, fits_swapped = (same_aspect(mask.loaded_shape[::order], image.loaded_shape) for order in (1, -1))
    can_swap = other is mask and not mask.operations
    if fits and fits_swapped:  # it is square
        fits, fits_swapped = _matches_its_file(mask) if can_swap else (False, False)
    if fits or (fits_swapped and can_swap):
        return not fits
    raise _two_loaders(other, ours)


def check_stock_masks(item: Mapping) -> None:
    """Refuse an item in which a mask from MONAI's `LoadImage` lies sideways on an image of ours."""
    loaded = {
        key: each for key, each in item.items() if isinstance(each, MetaTensor) and "filename_or_obj" in each.meta
    }
    stock = {key: each for key, each in loaded.items() if not is_from_our_loader(each.meta)}
    images = [each for key, each in loaded.items() if key not in stock and each.ndim == 3 and not is_mask(key, each)]
    if len(images) != 1 or not all(is_mask(key, each) for key, each in stock.items()):
        return  # the masks may belong to another image
    for each in stock.values():
        if each.ndim in (2, 3):
            mask, image = TensorImage.of(each if each.ndim == 3 else each[None]), TensorImage.of(images[0])
            if needs_swap(mask, image):
                raise _two_loaders(mask, image)


def _matches_its_file(mask: TensorImage) -> tuple[bool, bool]:
    """Whether a mask marks the same pixels as its file, and whether it does with its axes swapped."""
    try:
        stored = read_image(mask.name, ReadOptions(voi="none", mask=True)).pixels
    except InputError:  # a format that only MONAI reads
        return False, False
    given, stored = (pixels > pixels.min() for pixels in (mask.channels[0].pixels, stored))
    return np.array_equal(given, stored), np.array_equal(given.T, stored)


def _two_loaders(other: TensorImage, ours: TensorImage) -> InputError:
    return InputError(
        f"{other.name} was read by MONAI's LoadImage, which swaps rows and columns, and {ours.name} by LoadMammogram, "
        'which does not. Load both with LoadMammogramd(["image", "mask"]), or put Transposed(key, (0, 2, 1)) after '
        "LoadImaged."
    )


def check_moved_alike(mask: TensorImage, image: TensorImage) -> None:
    """Refuse a mask that shows another part of its file than the image does, or shows it another way round."""
    if not (mask.operations or image.operations):
        return
    first, second = _corners(mask), _corners(image)
    if first is not None and second is not None and np.abs(first - second).max() > CORNER_TOLERANCE:
        raise InputError(
            f"{image.name}: it was not flipped, cropped and resized as its mask was, so they do not overlay. "
            "Load the two together, and give both keys to each transform that moves pixels."
        )


def _corners(image: TensorImage) -> np.ndarray | None:
    """Where three of its corners lie in its file."""
    to_file, (rows, columns) = image.to_file(), image.shape
    return None if to_file is None else to_file @ [[-0.5, rows - 0.5, -0.5], [-0.5, -0.5, columns - 0.5], [1, 1, 1]]


def _swap(mask: TensorImage) -> list[DecodedImage]:
    return [replace(channel, pixels=channel.pixels.T) for channel in mask.channels]


def _with_geometry_of(image: TensorImage, mask: TensorImage) -> TensorImage:
    meta = {key: value for key, value in mask.meta.items() if key not in GEOMETRY_META}
    meta |= {key: value for key, value in image.meta.items() if key in GEOMETRY_META}
    return replace(mask, meta=meta, transposed=image.transposed)
