"""Masks of the breast and the pectoral muscle, and blanking what lies outside the one or inside the other."""

from collections.abc import Hashable, Mapping
from typing import Any

import cv2
import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import Transform

from monai_mammo.imaging.anatomy.artifacts import find_kept
from monai_mammo.imaging.anatomy.breast import full_mask
from monai_mammo.imaging.anatomy.locate import locate_breast
from monai_mammo.imaging.anatomy.pectoral import find_pectoral
from monai_mammo.imaging.io.tags import FROM_ABOVE_OR_BELOW
from monai_mammo.transforms.item import Item
from monai_mammo.transforms.keys import EachImage


class BreastMask(Transform):
    """The breast, muscle included, as a 0/1 mask of shape (1, rows, columns). An all-tissue image gives all 1."""

    def __call__(self, img: Any) -> MetaTensor:
        item = Item.of(img)
        found = locate_breast(item.scans[0])
        return _as_mask(item, full_mask(found.unmirror(found.breast.mask), item.shape))


class RemoveArtifacts(Transform):
    """Set labels, tape, frames and all else outside the breast to 0. Tissue keeps its values."""

    def __call__(self, img: Any) -> MetaTensor:
        item = Item.of(img)
        return _keep(item, find_kept(item.scans[0].pixels))


class PectoralMask(Transform):
    """The pectoral muscle as a 0/1 mask of shape (1, rows, columns); empty for a CC view, or if none is found."""

    def __call__(self, img: Any, view: str | None = None) -> MetaTensor:
        """``view`` stands in for the metadata's, for a file that does not name its own."""
        item = Item.of(img)
        return _as_mask(item, _muscle(item, view))


class RemovePectoral(Transform):
    """Set the pectoral muscle to 0. Nothing is removed from a CC view, or if no muscle is found."""

    def __call__(self, img: Any, view: str | None = None) -> MetaTensor:
        """``view`` stands in for the metadata's, for a file that does not name its own."""
        item = Item.of(img)
        return _keep(item, _muscle(item, view) == 0)


class BreastMaskd(EachImage):
    """Dictionary form of :class:`BreastMask`. Each mask replaces its image, unless ``new_keys`` names it."""

    def __init__(
        self, keys: KeysCollection, new_keys: KeysCollection | None = None, allow_missing_keys: bool = False
    ) -> None:
        super().__init__(keys, BreastMask(), new_keys, allow_missing_keys)


class RemoveArtifactsd(EachImage):
    """Dictionary form of :class:`RemoveArtifacts`."""

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, RemoveArtifacts(), None, allow_missing_keys)


class _WithView(EachImage):
    """The item's ``view``, as data lists give it, describes its first image."""

    def apply(self, img: Any, data: Mapping[Hashable, Any]) -> MetaTensor:
        first = data[self.image_keys(data)[0][0]]
        return self.transform(img, data.get("view") if img is first else None)


class PectoralMaskd(_WithView):
    """Dictionary form of :class:`PectoralMask`. Each mask replaces its image, unless ``new_keys`` names it."""

    def __init__(
        self, keys: KeysCollection, new_keys: KeysCollection | None = None, allow_missing_keys: bool = False
    ) -> None:
        super().__init__(keys, PectoralMask(), new_keys, allow_missing_keys)


class RemovePectorald(_WithView):
    """Dictionary form of :class:`RemovePectoral`."""

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, RemovePectoral(), None, allow_missing_keys)


def _muscle(item: Item, view: str | None) -> np.ndarray:
    view = str(item.meta.get("view") or view).strip().upper()
    if view in FROM_ABOVE_OR_BELOW:
        return np.zeros(item.shape, np.uint8)
    return find_pectoral(item.upright().pixels, oblique=view == "MLO")


def _as_mask(item: Item, mask: np.ndarray) -> MetaTensor:
    left, top, width, height = cv2.boundingRect(mask)
    plane, window = np.zeros(mask.shape, np.float32), np.s_[top : top + height, left : left + width]
    plane[window] = mask[window]  # untouched zeros cost no time
    out = item.tensor([plane], torch.float32)
    out.meta["is_mask"] = True
    return out


def _keep(item: Item, keep: np.ndarray) -> MetaTensor:
    return item.tensor([scan.pixels * keep for scan in item.scans])
