"""Writing predicted masks, one file per image."""

import hashlib
import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
from monai.config import KeysCollection
from monai.transforms import MapTransform
from PIL import Image

from monai_mammo.errors import InputError
from monai_mammo.files import SIGNATURE, check_replaceable, is_ours, write_files
from monai_mammo.imaging.geometry.restore import restore_mask
from monai_mammo.imaging.io.folders import MASK_SUFFIX, signed_png
from monai_mammo.transforms.keys import Item
from monai_mammo.transforms.tensors import TensorImage

MASK_OF = f"{SIGNATURE} mask of "


class SaveMaskd(MapTransform):
    """Write a mask as a PNG file that overlays its image. Two images never get one file.

    The file is `<output_dir>/<image_id>.mask.png`. An item without an id gets `<name>-<code>.mask.png`, from the name
    of its image file and a code made from that file's path. With several keys, each key is added before `.mask.png`.
    Saving an image again replaces its mask. The mask of another image, or a file of your own, is never replaced.

    Args:
        keys: masks of shape (1, rows, columns), after `Invertd` and a threshold or an argmax.
        output_dir: the folder, which is made if need be.
        id_key: the image's id, if the item has one. A `/` in it makes a subfolder.
        geometry_key: if the item has it, as those from the manifest of `monai-mammo prepare` do, the mask is put back
            on the pixels of the original file. None leaves it on those of the prepared file.
        keep_classes: write class numbers. By default the mask must hold 0 and 1, and is written as 0 and 255.
        allow_missing_keys: skip keys that an item lacks.

    Examples:
        >>> import os, torch
        >>> import monai_mammo as mm
        >>> _ = mm.SaveMaskd("pred", "masks")({"pred": torch.ones(1, 4, 4), "image_id": "P1-L-CC"})
        >>> os.listdir("masks")
        ['P1-L-CC.mask.png']
    """

    def __init__(
        self,
        keys: KeysCollection,
        output_dir: str | os.PathLike,
        *,
        id_key: Hashable | None = "image_id",
        geometry_key: Hashable | None = "geometry",
        keep_classes: bool = False,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.output_dir = output_dir
        self.id_key = id_key
        self.geometry_key = geometry_key
        self.keep_classes = keep_classes

    def __call__(self, data: Item) -> dict[Hashable, Any]:
        """Write the masks of one item, and return the item unchanged."""
        for key in self.key_iterator(data):
            mask = TensorImage.of(data[key])
            name, source = self._identify(mask, data)
            pixels = self._stored_values(mask, name)
            if geometry := data.get(self.geometry_key):
                if mask.has_moved:
                    raise InputError(f"{name}: the mask is not on its file's pixels yet. Put Invertd before SaveMaskd.")
                pixels = restore_mask(pixels, geometry)
            path = Path(self.output_dir, (name if len(self.keys) == 1 else f"{name}.{key}") + MASK_SUFFIX)
            # The file itself says whose it is, so the check holds across processes and runs.
            signature = MASK_OF + short_code(f"{key}\n{name}\n{source}")
            check_replaceable(path)
            if is_ours(path, MASK_OF) and not is_ours(path, signature):
                raise InputError(
                    f"{source or name}: {path} already holds the mask of another image file, or of another key. "
                    f"Give each image its own {self.id_key}, or choose another output_dir."
                )
            write_files({path: signed_png(Image.fromarray(pixels), signature)})
        return dict(data)

    def _identify(self, mask: TensorImage, data: Item) -> tuple[str, str]:
        """The start of the mask's file name, and the path of its image, which may be unknown."""
        image_meta = getattr(data.get("image"), "meta", {})
        file = mask.meta.get("filename_or_obj") or image_meta.get("filename_or_obj", "")
        source, image_id = os.path.realpath(file) if file else "", data.get(self.id_key)
        if image_id is None or image_id == "":
            if not source:
                raise InputError(f"SaveMaskd cannot name the file: the item has no {self.id_key}. Add one to it.")
            return f"{Path(file).stem}-{short_code(source)}", source
        name = str(image_id.item() if hasattr(image_id, "item") else image_id)
        if Path(name).anchor or ".." in Path(name).parts:  # it would lead out of the folder
            return f"{Path(name).name}-{short_code(name)}", source
        return name, source

    def _stored_values(self, mask: TensorImage, name: str) -> np.ndarray:
        if mask.is_from_other_loader and not mask.was_swapped:
            raise InputError(f"{mask.name} was not read by LoadMammogram. Save its mask with MONAI's SaveImaged.")
        values, highest = mask.channels[0].pixels, 65535 if self.keep_classes else 1
        with np.errstate(invalid="ignore"):  # a value that does not fit fails the comparison below
            whole = values.astype(np.uint16 if self.keep_classes and values.max() > 255 else np.uint8)
        if len(mask.channels) == 1 and whole.max() <= highest and np.array_equal(whole, values):
            return whole if self.keep_classes else np.multiply(whole, 255)
        raise InputError(
            f"{name}: a mask must have one channel of whole numbers from 0 to {highest}. Put AsDiscreted before "
            "SaveMaskd, with a threshold or argmax=True. For more than two classes, give keep_classes=True."
        )


def short_code(text: str) -> str:
    """Twelve characters that distinguish one text, such as a path, from all others."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]
