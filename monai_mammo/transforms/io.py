"""Loading mammograms and their masks."""

import os
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import Transform

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.annotations import from_json, looks_like_mask, read_mask
from monai_mammo.imaging.io.decoded import DecodedImage, Facts, ReadOptions
from monai_mammo.imaging.io.load import read_image
from monai_mammo.transforms.item import Item, is_array, threads
from monai_mammo.transforms.keys import ImagesAndMasks


class LoadMammogram(Transform):
    """Load a DICOM, PNG, PGM, JPEG or TIFF file as it is meant to be seen.

    The result is a float32 ``MetaTensor`` of shape (1, rows, columns) in [0, 1], tissue bright. Its metadata keeps
    ``spacing``, ``laterality``, ``view`` and the ``voi`` applied, and nothing else from the header.

    Args:
        voi: ``"auto"`` applies the file's VOI table, else its window, else neither. ``"table"`` and ``"window"``
            insist on one kind. ``"none"`` scales the whole possible range, and ``"minmax"`` the image's own.
        voi_index: which table or window, from 0.
        frame: the frame to take from a file that has several, from 0.
        allow_raw: accept FOR PROCESSING images, which hold raw detector values.
        bits: the depth of 16-bit PNG and TIFF files. By default, the least of 8, 10, 12, 14 and 16 that holds the
            file's brightest pixel.
        transpose: return (1, columns, rows), as MONAI's ``LoadImage`` does.
        mask: load masks, as 0 and 1. A list of files is always loaded as one merged mask.
    """

    def __init__(
        self,
        voi: str = "auto",
        voi_index: int = 0,
        frame: int | None = None,
        allow_raw: bool = False,
        bits: int | None = None,
        transpose: bool = False,
        mask: bool = False,
    ) -> None:
        self.options = ReadOptions(voi, voi_index, frame, allow_raw, bits)
        self.transpose = transpose
        self.mask = mask

    def __call__(self, filename: Any) -> MetaTensor:
        item = self.open_mask(filename) if self.mask or isinstance(filename, list | tuple) else self.open(filename)
        return as_tensor(item)

    def open(self, path: Any) -> Item:
        """Decode an image, and leave its conversion to floats for later."""
        if not _is_path(path):
            raise InputError(f"the path of one image file was expected, not {type(path).__name__} {path!r:.80}.")
        scan = read_image(path, self.options, threads())
        return Item([scan], self._meta(scan, os.fspath(path)))

    def open_mask(self, value: Any, image: Item | None = None) -> Item:
        """Read a mask. With its ``image``, it gets that one's size and geometry."""
        if image is None:
            paths = filter(_is_path, value if isinstance(value, list | tuple) else [value])
            name = os.fspath(next(paths, "the mask"))
            scan = DecodedImage(read_mask(value, None, name), facts=Facts("none"))
            return Item([scan], {**self._meta(scan, name), "is_mask": True})
        if "original_affine" in image.meta and not np.allclose(image.meta["original_affine"], image.meta["affine"]):
            raise InputError(
                f"{image.name}: it has been flipped, cropped or resized, so a mask loaded now would not overlay it. "
                "Load the two together."
            )
        scan = DecodedImage(read_mask(value, image.shape, image.name))
        name = os.fspath(value) if _is_path(value) else image.name
        return Item([scan], {**image.meta, "filename_or_obj": name, "voi": "none", "is_mask": True})

    def _meta(self, scan: DecodedImage, name: str) -> dict[str, Any]:
        """The same keys and types for every format, so that any batch collates and any cache reloads."""
        order = slice(None, None, -1 if self.transpose else 1)
        spacing = list(scan.facts.spacing or (1.0, 1.0))[order]
        affine = torch.diag(torch.tensor([*spacing, 1, 1], dtype=torch.float64))
        return {
            "filename_or_obj": name,
            "affine": affine,
            "original_affine": affine.clone(),
            "spatial_shape": torch.tensor(scan.shape[order]),
            "original_channel_dim": 0,
            "space": "RAS",
            "spacing": torch.tensor(spacing, dtype=torch.float64),
            "spacing_known": scan.facts.spacing is not None,
            "laterality": scan.facts.laterality,
            "view": scan.facts.view,
            "voi": scan.facts.voi,
            "transposed": self.transpose,
            "is_mask": False,
        }


class LoadMammogramd(ImagesAndMasks):
    """Dictionary form of :class:`LoadMammogram`. Masks come as 0 and 1, and overlay their image.

    A mask is a path, ``{"circle": [column, row, radius]}``, ``{"box": [xmin, ymin, xmax, ymax]}``,
    ``{"one_of": [paths]}``, or a list of those, which merge. An empty list is a mask with no lesion. None is an
    unknown mask, and an error.

    Args:
        keys: the image, then its masks or further images.
        mask_keys: the keys that are masks. By default, those with mask, label, seg or gt in their name, and
            any other after the image whose file has few gray levels.
        source_key: the image that the masks belong to. By default, the first key that is not a mask.
        allow_missing_keys: skip keys that an item lacks.
        options: as for :class:`LoadMammogram`.
    """

    def __init__(
        self,
        keys: KeysCollection,
        mask_keys: KeysCollection | None = None,
        source_key: Hashable | None = None,
        allow_missing_keys: bool = False,
        **options: Any,
    ) -> None:
        self.loader = LoadMammogram(**options)
        super().__init__(keys, keys if self.loader.mask else mask_keys, source_key, allow_missing_keys)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        items = open_items(self, self.loader, data)
        masks = [key for key, item in items.items() if item.meta.get("is_mask")]
        self.check_one_image([key for key in items if key not in masks], masks)
        return {**data, **{k: as_tensor(item) for k, item in items.items() if k in self.keys and not is_array(data[k])}}


def open_items(roles: ImagesAndMasks, loader: LoadMammogram, data: Mapping[Hashable, Any]) -> dict[Hashable, Item]:
    """The item for each key, the source first. Files are opened, and tensors are taken as they are."""
    keys = roles.pixel_keys(data)
    source = roles.source(keys)
    items: dict[Hashable, Item] = {}
    for key in dict.fromkeys(keys if source is None else [source, *keys]):
        value, is_mask = data[key], roles.named_mask(key)
        if is_array(value):
            items[key] = Item.of(value)
        elif key == source or is_mask is False:
            items[key] = loader.open(value)
        elif is_mask is None and _is_path(value) and not looks_like_mask((item := loader.open(value)).scans[0].pixels):
            items[key] = item
        else:
            items[key] = loader.open_mask(value, items.get(source))
    return items


def as_tensor(item: Item) -> MetaTensor:
    """An opened file as a tensor."""
    return item.tensor([item.scans[0].image()])


def _is_path(value: object) -> bool:
    return isinstance(from_json(value), str | os.PathLike)
