"""What the keys of a dictionary transform stand for: images, masks or boxes. This is decided here and nowhere else."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import MapTransform
from monai.utils import ensure_tuple

from monai_mammo.errors import InputError, listing
from monai_mammo.imaging.io.annotations import from_json
from monai_mammo.imaging.io.decoded import sample
from monai_mammo.transforms.tensors import TensorImage

Item = Mapping[Hashable, Any]
"""One entry of a datalist, on its way through dictionary transforms."""

MASK_KEYS = ("mask", "masks", "label", "labels", "seg", "segmentation", "gt", "lesion_mask")
BOX_KEY = "boxes"
FEW_VALUES = 5


def is_mask(key: Hashable, value: object, mask_keys: tuple[Hashable, ...] | None = None) -> bool:
    """A key is a mask if its tensor is marked as one, or if `mask_keys` (by default `MASK_KEYS`) lists it."""
    marked = isinstance(value, MetaTensor) and value.meta.get("is_mask")
    return bool(marked) or key in (MASK_KEYS if mask_keys is None else mask_keys)


@dataclass(frozen=True)
class KeyRoles:
    """The keys that one transform finds in one item.

    Attributes:
        source: the image that masks and boxes belong to. It need not be among the transform's keys.
        images: the keys of images.
        masks: the keys of masks.
        boxes: the keys of boxes, without those that are absent or unknown.
    """

    source: Hashable | None
    images: list[Hashable]
    masks: list[Hashable]
    boxes: list[Hashable]


class ImagesAndMasks(MapTransform):
    """A transform whose keys hold an image, its masks and boxes, and perhaps further images."""

    def __init__(
        self,
        keys: KeysCollection,
        mask_keys: KeysCollection | None,
        box_keys: KeysCollection,
        source_key: Hashable | None,
        allow_missing_keys: bool,
    ) -> None:
        self.mask_keys = None if mask_keys is None else ensure_tuple(mask_keys)
        self.box_keys = ensure_tuple(box_keys)
        self.source_key = source_key
        super().__init__(tuple(dict.fromkeys(ensure_tuple(keys) + (self.mask_keys or ()))), allow_missing_keys)

    def roles(self, data: Item) -> KeyRoles:
        """Sort the keys that the item has."""
        keys = [key for key in self.key_iterator(data) if key not in (*self.box_keys, BOX_KEY)]
        masks = [key for key in keys if is_mask(key, data[key], self.mask_keys)]
        images = [key for key in keys if key not in masks]
        # A breast mask that has replaced its image still shows where the breast is.
        replaced = [key for key in masks if not is_mask(key, None, self.mask_keys)]
        source = next(iter(images + replaced), None) if self.source_key is None else self.source_key
        # Boxes that are not in `keys` move only together with their image, and so never twice.
        listed = [key for key in self.keys if key in (*self.box_keys, BOX_KEY)]
        boxes = dict.fromkeys([*listed, *self.box_keys] if source in keys else listed)
        return KeyRoles(source, images, masks, [key for key in boxes if from_json(data.get(key)) is not None])

    def check_one_image(self, images: list[Hashable], annotations: list[Hashable]) -> None:
        """Refuse to guess which of several images a mask or a box belongs to."""
        if len(images) > 1 and annotations and self.source_key is None:
            raise InputError(
                f"{type(self).__name__} does not know which of the images {listing(images)} goes with "
                f"{listing(annotations)}. If one of them is a mask, list all masks in `mask_keys`. Otherwise use one "
                "transform for each image and its masks and boxes."
            )

    def check_no_unlisted_mask(self, images: Mapping[Hashable, TensorImage]) -> None:
        """Ask about a key that counts as an image, but has the pixels of a mask while the others do not."""
        if self.mask_keys is not None or len(images) < 2:
            return
        flat = [key for key, image in images.items() if _could_be_mask(image)]
        if 0 < len(flat) < len(images):
            raise InputError(
                f"{images[flat[0]].name}: the key {flat[0]!r} counts as an image, but it has only a few gray levels. "
                f"If it is a mask, give mask_keys=[{flat[0]!r}]. If it is an image, give mask_keys=[]."
            )


class EachImage(MapTransform):
    """A transform that treats each image alone. Masks and boxes among its keys are left as they are."""

    def __init__(
        self,
        keys: KeysCollection,
        transform: Callable[..., MetaTensor],
        new_keys: KeysCollection | None,
        allow_missing_keys: bool,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.transform = transform
        self.new_keys = self.keys if new_keys is None else ensure_tuple(new_keys)
        if len(self.new_keys) != len(self.keys):
            raise InputError(f"new_keys needs one name for each of the keys {listing(self.keys)}.")

    def __call__(self, data: Item) -> dict[Hashable, Any]:
        return {**data, **{new_key: self.apply(key, data) for key, new_key in self.image_keys(data)}}

    def image_keys(self, data: Item) -> list[tuple[Hashable, Hashable]]:
        """The keys of images, each with the key of its result. A lone key is an image, whatever it is called."""
        return [
            (key, new_key)
            for key, new_key in self.key_iterator(data, self.new_keys)
            if len(self.keys) == 1 or not (key == BOX_KEY or is_mask(key, data[key]))
        ]

    def apply(self, key: Hashable, data: Item) -> MetaTensor:
        """Transform one image of an item."""
        return self.transform(data[key])


def _could_be_mask(image: TensorImage) -> bool:
    """Whether it is nearly all two values, or a few small patches. A view is neither, however dim or blank it is."""
    pixels = image.channels[0].pixels
    counts = np.unique(sample(pixels, 128), return_counts=True)[1]
    if len(counts) == 1:  # the sample may have missed a small lesion
        return bool(pixels.min() != pixels.max())
    shares = counts / counts.sum()
    return bool(shares[0] + shares[-1] > 0.97 or (len(counts) <= FEW_VALUES and shares[0] > 0.85))
