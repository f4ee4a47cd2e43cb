"""Masks of the breast and the pectoral muscle, and blanking what lies outside the one or inside the other."""

from collections.abc import Hashable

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
from monai_mammo.transforms.keys import EachImage, Item
from monai_mammo.transforms.tensors import Pixels, TensorImage


class BreastMask(Transform):
    """The breast, muscle included, as a 0/1 mask of shape (1, rows, columns). An all-tissue image gives all 1.

    Examples:
        >>> import numpy as np
        >>> import monai_mammo as mm
        >>> from monai_mammo.imaging.synthetic import synthetic_mammogram
        >>> view = synthetic_mammogram(np.random.default_rng(0), (400, 320))
        >>> mm.BreastMask()(view.image[None]).unique().tolist()
        [0.0, 1.0]
    """

    def __call__(self, img: Pixels) -> MetaTensor:
        image = TensorImage.of(img)
        found = locate_breast(image.channels[0])
        return _as_mask(image, full_mask(found.unmirror(found.breast.mask), image.shape))


class RemoveArtifacts(Transform):
    """Set labels, tape, frames and all else outside the breast to 0. Tissue keeps its values.

    Examples:
        >>> import numpy as np
        >>> import monai_mammo as mm
        >>> from monai_mammo.imaging.synthetic import synthetic_mammogram
        >>> view = synthetic_mammogram(np.random.default_rng(0), (400, 320))
        >>> clean = mm.RemoveArtifacts()(view.image[None])[0].numpy()
        >>> bool(view.image[view.label].any()), bool(clean[view.label].any())
        (True, False)
    """

    def __call__(self, img: Pixels) -> MetaTensor:
        image = TensorImage.of(img)
        return _keep(image, find_kept(image.channels[0].pixels))


class PectoralMask(Transform):
    """The pectoral muscle as a 0/1 mask of shape (1, rows, columns); empty for a CC view, or if none is found.

    Examples:
        >>> import numpy as np
        >>> import monai_mammo as mm
        >>> from monai_mammo.imaging.synthetic import synthetic_mammogram
        >>> view = synthetic_mammogram(np.random.default_rng(0), (400, 320))
        >>> [bool(mm.PectoralMask()(view.image[None], view=name).any()) for name in ("MLO", "CC")]
        [True, False]
    """

    def __call__(self, img: Pixels, view: str | None = None) -> MetaTensor:
        """`view` stands in for the metadata's, for a file that does not name its own."""
        image = TensorImage.of(img)
        return _as_mask(image, _muscle(image, view))


class RemovePectoral(Transform):
    """Set the pectoral muscle to 0. Nothing is removed from a CC view, or if no muscle is found.

    Examples:
        >>> import numpy as np
        >>> import monai_mammo as mm
        >>> from monai_mammo.imaging.synthetic import synthetic_mammogram
        >>> view = synthetic_mammogram(np.random.default_rng(0), (400, 320))
        >>> bool(mm.RemovePectoral()(view.image[None], view="MLO").sum() < view.image.sum())
        True
    """

    def __call__(self, img: Pixels, view: str | None = None) -> MetaTensor:
        """`view` stands in for the metadata's, for a file that does not name its own."""
        image = TensorImage.of(img)
        return _erase(image, _muscle(image, view))


class BreastMaskd(EachImage):
    """Dictionary form of [`BreastMask`][monai_mammo.BreastMask].

    Args:
        keys: the images. Masks among several keys are left as they are.
        new_keys: where the masks go. By default each replaces its image.
        allow_missing_keys: skip keys that an item lacks.

    Examples:
        >>> import numpy as np
        >>> import monai_mammo as mm
        >>> from monai_mammo.imaging.synthetic import synthetic_mammogram
        >>> view = synthetic_mammogram(np.random.default_rng(0), (400, 320))
        >>> list(mm.BreastMaskd("image", new_keys="breast")({"image": view.image[None]}))
        ['image', 'breast']
    """

    def __init__(
        self, keys: KeysCollection, new_keys: KeysCollection | None = None, allow_missing_keys: bool = False
    ) -> None:
        super().__init__(keys, BreastMask(), new_keys, allow_missing_keys)


class RemoveArtifactsd(EachImage):
    """Dictionary form of [`RemoveArtifacts`][monai_mammo.RemoveArtifacts].

    Args:
        keys: the images. Masks among several keys are left as they are.
        allow_missing_keys: skip keys that an item lacks.

    Examples:
        >>> import numpy as np
        >>> import monai_mammo as mm
        >>> from monai_mammo.imaging.synthetic import synthetic_mammogram
        >>> view = synthetic_mammogram(np.random.default_rng(0), (400, 320))
        >>> tuple(mm.RemoveArtifactsd("image")({"image": view.image[None]})["image"].shape)
        (1, 400, 320)
    """

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, RemoveArtifacts(), None, allow_missing_keys)


class _WithView(EachImage):
    """The item's `view`, as datalists give it, describes its first image."""

    def apply(self, key: Hashable, data: Item) -> MetaTensor:
        is_first = key == self.image_keys(data)[0][0]
        return self.transform(data[key], data.get("view") if is_first else None)


class PectoralMaskd(_WithView):
    """Dictionary form of [`PectoralMask`][monai_mammo.PectoralMask]. The item's `view` describes its first image.

    Args:
        keys: the images. Masks among several keys are left as they are.
        new_keys: where the masks go. By default each replaces its image.
        allow_missing_keys: skip keys that an item lacks.

    Examples:
        >>> import numpy as np
        >>> import monai_mammo as mm
        >>> from monai_mammo.imaging.synthetic import synthetic_mammogram
        >>> view = synthetic_mammogram(np.random.default_rng(0), (400, 320))
        >>> item = mm.PectoralMaskd("image", new_keys="muscle")({"image": view.image[None], "view": "MLO"})
        >>> bool(item["muscle"].any())
        True
    """

    def __init__(
        self, keys: KeysCollection, new_keys: KeysCollection | None = None, allow_missing_keys: bool = False
    ) -> None:
        super().__init__(keys, PectoralMask(), new_keys, allow_missing_keys)


class RemovePectorald(_WithView):
    """Dictionary form of [`RemovePectoral`][monai_mammo.RemovePectoral]. The item's `view` describes its first image.

    Args:
        keys: the images. Masks among several keys are left as they are.
        allow_missing_keys: skip keys that an item lacks.

    Examples:
        >>> import numpy as np
        >>> import monai_mammo as mm
        >>> from monai_mammo.imaging.synthetic import synthetic_mammogram
        >>> view = synthetic_mammogram(np.random.default_rng(0), (400, 320))
        >>> item = mm.RemovePectorald("image")({"image": view.image[None], "view": "CC"})
        >>> np.array_equal(item["image"][0], view.image)
        True
    """

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, RemovePectoral(), None, allow_missing_keys)


def _muscle(image: TensorImage, view: str | None) -> np.ndarray:
    view = str(image.meta.get("view") or view).strip().upper()
    if view in FROM_ABOVE_OR_BELOW:
        return np.zeros(image.shape, np.uint8)
    return find_pectoral(image.upright().pixels, oblique=view == "MLO")


def _as_mask(image: TensorImage, mask: np.ndarray) -> MetaTensor:
    plane, window = np.zeros(mask.shape, np.float32), _window(mask)
    plane[window] = mask[window]
    out = image.tensor([plane], torch.float32)
    out.meta["is_mask"] = True
    return out


def _keep(image: TensorImage, mask: np.ndarray) -> MetaTensor:
    planes, window = [np.zeros(image.shape, channel.pixels.dtype) for channel in image.channels], _window(mask)
    for plane, channel in zip(planes, image.channels):
        np.multiply(channel.pixels[window], mask[window].view(bool), out=plane[window])
    return image.tensor(planes)


def _erase(image: TensorImage, mask: np.ndarray) -> MetaTensor:
    planes, window = [channel.pixels.copy() for channel in image.channels], _window(mask)
    for plane in planes:
        np.copyto(plane[window], plane.dtype.type(0), where=mask[window].view(bool))
    return image.tensor(planes)


def _window(mask: np.ndarray) -> tuple[slice, slice]:
    """The part of a 0/1 mask that holds every 1. Most of a mammogram is outside it, and need not be touched."""
    left, top, width, height = cv2.boundingRect(mask)
    return slice(top, top + height), slice(left, left + width)
