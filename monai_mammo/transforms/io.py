"""Loading mammograms and their masks."""

import contextlib
import os
from collections.abc import Hashable, Sequence
from typing import Any, Literal, TypeGuard

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import Transform

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.annotations import from_json, read_mask
from monai_mammo.imaging.io.decoded import DecodedImage, Facts, ReadOptions
from monai_mammo.imaging.io.load import read_image
from monai_mammo.imaging.io.mask_files import MaskOptions
from monai_mammo.transforms.box_record import current_boxes, record_boxes
from monai_mammo.transforms.keys import BOX_KEY, ImagesAndMasks, Item, KeyRoles
from monai_mammo.transforms.overlay import check_stock_masks, overlay
from monai_mammo.transforms.tensors import Pixels, TensorImage, threads

Voi = Literal["auto", "table", "window", "none", "minmax"]
FilePath = str | os.PathLike


class LoadMammogram(Transform):
    """Load a DICOM, PNG, PGM, JPEG or TIFF file as it is meant to be seen.

    The result is a float32 `MetaTensor` of shape (1, rows, columns) in [0, 1], with bright tissue. Of the header, its
    metadata keeps only `spacing`, `laterality` and `view`. It also records what was done to the pixels, as `voi`,
    `inverted` and `orientation`.

    Args:
        voi: `"auto"` applies a DICOM file's VOI table, else its window, else neither. `"table"` and `"window"` insist
            on one kind. `"none"` scales the whole possible range, and `"minmax"` the image's own.
        voi_index: which table or window, from 0.
        frame: the frame to take from a file that has several, from 0.
        allow_raw: accept FOR PROCESSING images, which hold raw detector values.
        bits: the depth of 16-bit PNG and TIFF files. By default it is found from each file.
        transpose: return (1, columns, rows), as MONAI's `LoadImage` does.
        mask: load masks, as 0 and 1. A list of files is always loaded as one merged mask.
        invert: whether to swap black and white. By default a picture file with dark tissue on white is inverted, and a
            DICOM file follows its header.
        keep_classes: give masks their class numbers (stored values, palette indices or DICOM segment numbers) in place
            of 0 and 1.
        mask_background: the value of the background in mask files, such as 255 for black lesions on white.

    Examples:
        >>> import cv2, numpy as np
        >>> import monai_mammo as mm
        >>> _ = cv2.imwrite("gray.png", np.full((40, 30), 51, np.uint8))
        >>> image = mm.LoadMammogram()("gray.png")
        >>> tuple(image.shape), round(float(image.max()), 3)
        ((1, 40, 30), 0.2)
    """

    def __init__(
        self,
        voi: Voi = "auto",
        voi_index: int = 0,
        frame: int | None = None,
        allow_raw: bool = False,
        bits: int | None = None,
        transpose: bool = False,
        mask: bool = False,
        *,
        invert: bool | None = None,
        keep_classes: bool = False,
        mask_background: int | None = None,
    ) -> None:
        self.options = ReadOptions(
            voi=voi, voi_index=voi_index, frame=frame, allow_raw=allow_raw, bits=bits, invert=invert
        )
        self.mask_options = MaskOptions(keep_classes=keep_classes, background=mask_background)
        self.transpose = transpose
        self.mask = mask

    def __call__(self, filename: FilePath | Sequence[FilePath]) -> MetaTensor:
        """Load one image, or one mask from one or several files."""
        as_mask = self.mask or isinstance(filename, list | tuple)
        return _as_tensor(self.open_mask(filename) if as_mask else self.open(filename))

    def open(self, path: object, preview: bool = False) -> TensorImage:
        """Decode an image, and leave its conversion to floats for later. With `preview`, decode only a small copy."""
        if not _is_path(path):
            raise InputError(
                f"the path of one image file was expected, not {path!r:.80}. "
                "If this is a mask, name its key in `mask_keys`. If these are boxes, name it in `box_keys`."
            )
        name = os.fspath(path)
        return self._wrap(read_image(name, self.options, threads(), preview=preview), name, is_mask=False)

    def open_mask(self, value: object, image: TensorImage | None = None) -> TensorImage:
        """Read a mask. With its `image`, it gets that one's size and geometry."""
        if image is None:
            name = os.fspath(next(filter(_is_path, value if isinstance(value, list | tuple) else [value]), "the mask"))
            mask = DecodedImage(read_mask(value, None, name, self.mask_options), facts=Facts(voi="none"))
            return self._wrap(mask, name, is_mask=True)
        if image.has_moved:
            raise InputError(
                f"{image.name}: it has been flipped, cropped or resized, so a mask loaded now would not overlay it. "
                "Load the two together."
            )
        shape, orientation = image.upright().shape, int(image.meta.get("orientation", 1))
        mask = DecodedImage(read_mask(value, shape, image.name, self.mask_options, orientation))
        name = os.fspath(value) if _is_path(value) else image.name
        meta = {**image.meta, "filename_or_obj": name, "voi": "none", "inverted": False, "is_mask": True}
        return TensorImage([mask], meta, transposed=image.transposed)

    def open_keys(self, data: Item, roles: KeyRoles, preview: bool = False) -> dict[Hashable, TensorImage]:
        """The images and masks of an item, the source first. Files are opened, and tensors are taken as they are."""
        opened: dict[Hashable, TensorImage] = {}
        first = [] if roles.source is None else [roles.source]
        for key in dict.fromkeys(first + roles.images + roles.masks):
            if isinstance(data[key], Pixels):
                opened[key] = TensorImage.of(data[key])
            elif key in roles.masks:
                opened[key] = self.open_mask(data[key], opened.get(roles.source))
            else:
                opened[key] = self.open(data[key], preview)
        return opened

    def _wrap(self, image: DecodedImage, name: str, is_mask: bool) -> TensorImage:
        """Add metadata. Every format gives the same keys and types, so that any batch collates."""
        facts, order = image.facts, slice(None, None, -1 if self.transpose else 1)
        spacing = list(facts.spacing or (1.0, 1.0))[order]
        meta = {
            "filename_or_obj": name,
            "affine": torch.from_numpy(np.diag([*spacing, 1.0, 1.0])),
            "original_affine": torch.from_numpy(np.diag([*spacing, 1.0, 1.0])),
            "spatial_shape": torch.tensor(image.shape[order]),
            "original_channel_dim": 0,
            "space": "RAS",
            "spacing": torch.tensor(spacing, dtype=torch.float64),
            "spacing_known": facts.spacing is not None,
            "laterality": facts.laterality,
            "view": facts.view,
            "voi": facts.voi,
            "inverted": facts.inverted,
            "orientation": facts.orientation,
            "transposed": self.transpose,
            "is_mask": is_mask,
        }
        return TensorImage([image], meta, transposed=self.transpose)


class LoadMammogramd(ImagesAndMasks):
    """Dictionary form of [`LoadMammogram`][monai_mammo.LoadMammogram]. Masks come as 0 and 1, and overlay their image.

    A mask is a path (a picture or a DICOM SEG file), `{"circle": [column, row, radius]}`,
    `{"box": [xmin, ymin, xmax, ymax]}`, `{"polygon": [[x, y], ...]}`, `{"one_of": [paths]}`, or a list of those, which
    are merged. An empty list is a mask with no lesion. None is an unknown mask, and an error.

    Args:
        keys: the image, and its masks or further images.
        mask_keys: the keys that are masks. By default these are `mask`, `masks`, `label`, `labels`, `seg`,
            `segmentation`, `gt` and `lesion_mask`.
        source_key: the image that the masks and boxes belong to. By default it is the first key that is not a mask.
        allow_missing_keys: skip keys that an item lacks.
        box_keys: the keys that hold boxes in the file's pixels. Later transforms of ours then keep them on their
            lesions. Absent keys are skipped.
        voi: `"auto"`, `"table"`, `"window"`, `"none"` or `"minmax"`: how DICOM values become brightness.
        voi_index: which VOI table or window, from 0.
        frame: the frame to take from a file that has several, from 0.
        allow_raw: accept FOR PROCESSING images.
        bits: the depth of 16-bit PNG and TIFF files.
        transpose: return (1, columns, rows), which is MONAI's layout.
        mask: every key is a mask.
        invert: whether to swap black and white. By default negative picture files are inverted.
        keep_classes: give masks their class numbers in place of 0 and 1.
        mask_background: the value of the background in mask files.

    Examples:
        >>> import cv2, numpy as np
        >>> import monai_mammo as mm
        >>> _ = cv2.imwrite("gray.png", np.full((40, 30), 51, np.uint8))
        >>> item = mm.LoadMammogramd(["image", "mask"])({"image": "gray.png", "mask": {"box": [0, 0, 5, 2]}})
        >>> tuple(item["mask"].shape), int(item["mask"].sum())
        ((1, 40, 30), 10)
    """

    def __init__(
        self,
        keys: KeysCollection,
        mask_keys: KeysCollection | None = None,
        source_key: Hashable | None = None,
        allow_missing_keys: bool = False,
        *,
        box_keys: KeysCollection = BOX_KEY,
        voi: Voi = "auto",
        voi_index: int = 0,
        frame: int | None = None,
        allow_raw: bool = False,
        bits: int | None = None,
        transpose: bool = False,
        mask: bool = False,
        invert: bool | None = None,
        keep_classes: bool = False,
        mask_background: int | None = None,
    ) -> None:
        super().__init__(keys, keys if mask else mask_keys, box_keys, source_key, allow_missing_keys)
        self.loader = LoadMammogram(
            voi,
            voi_index,
            frame,
            allow_raw,
            bits,
            transpose,
            invert=invert,
            keep_classes=keep_classes,
            mask_background=mask_background,
        )

    def __call__(self, data: Item) -> dict[Hashable, Any]:
        """Load the files of one item."""
        out, roles = dict(data), self.roles(data)
        opened = self.loader.open_keys(data, roles)
        self.check_no_unlisted_mask({key: image for key, image in opened.items() if key not in roles.masks})
        self.check_one_image(roles.images, roles.masks)
        for key in roles.images + roles.masks:
            if not isinstance(data[key], Pixels):
                out[key] = _as_tensor(opened[key])
            elif key in roles.masks and roles.source not in (None, key):
                mask = overlay(opened[key], opened[roles.source])
                out[key] = mask.tensor([channel.pixels for channel in mask.channels])
        if roles.source in roles.images and not isinstance(data[roles.source], Pixels):
            boxes = {}
            for key in roles.boxes:
                with contextlib.suppress(InputError):  # loading needs no boxes, so a step that does will report this
                    boxes[key] = current_boxes(data[key], opened[roles.source])
            record_boxes(out[roles.source], boxes, data)
        check_stock_masks(out)
        return out


def _as_tensor(opened: TensorImage) -> MetaTensor:
    return opened.tensor([opened.channels[0].image()])


def _is_path(value: object) -> TypeGuard[FilePath]:
    return isinstance(from_json(value), FilePath)
