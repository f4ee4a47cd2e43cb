"""From a file to a network's input in one step."""

from collections.abc import Hashable, Sequence
from typing import Literal

import numpy as np
from monai.config import KeysCollection
from monai.data import MetaTensor

from monai_mammo.errors import InputError
from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.imaging.prepare import PrepareOptions, move_image
from monai_mammo.transforms.geometric import GeometricTransform, GeometricTransformd
from monai_mammo.transforms.io import FilePath, LoadMammogram, Voi
from monai_mammo.transforms.keys import BOX_KEY, Item, KeyRoles
from monai_mammo.transforms.tensors import Pixels, TensorImage, threads


class PrepareMammogram(GeometricTransform):
    """Load a file, put the chest wall on the left, crop to the breast, and resize with antialiasing.

    This does the work of `LoadMammogram`, `OrientBreast`, `CropBreast` and a resize, but converts only the pixels of
    the breast. It also accepts an image that is already loaded. A file from `monai-mammo prepare` is only resized.

    Args:
        size: the side of the result, or its rows and columns. None keeps the full resolution, so that results differ
            in size.
        keep_aspect: pad below and to the right with 0. If false, stretch the breast to fill `size`.
        orient: put the chest wall on the left.
        crop: crop to the breast.
        half_resolution: decode JPEG 2000 at the lowest of its resolutions (a half, a quarter and so on) at which the
            breast is still as large as the result. If false, decode every pixel. The crop is the same either way.
        channels: 3 repeats the image in three channels, for a network that was trained on colour pictures.
        voi: `"auto"`, `"table"`, `"window"`, `"none"` or `"minmax"`: how DICOM values become brightness.
        voi_index: which VOI table or window, from 0.
        frame: the frame to take from a file that has several, from 0.
        allow_raw: accept FOR PROCESSING images.
        bits: the depth of 16-bit PNG and TIFF files.
        transpose: return (channels, columns, rows), which is MONAI's layout.
        invert: whether to swap black and white. By default negative picture files are inverted.

    Examples:
        >>> import numpy as np
        >>> import monai_mammo as mm
        >>> from monai_mammo.imaging.synthetic import synthetic_mammogram
        >>> image = synthetic_mammogram(np.random.default_rng(0), (200, 160)).image[None]  # or the path of a file
        >>> tuple(mm.PrepareMammogram(size=64, channels=3)(image).shape)
        (3, 64, 64)
    """

    def __init__(
        self,
        size: int | Sequence[int] | None = 1024,
        keep_aspect: bool = True,
        orient: bool = True,
        crop: bool = True,
        half_resolution: bool = True,
        *,
        channels: Literal[1, 3] = 1,
        voi: Voi = "auto",
        voi_index: int = 0,
        frame: int | None = None,
        allow_raw: bool = False,
        bits: int | None = None,
        transpose: bool = False,
        invert: bool | None = None,
    ) -> None:
        if channels not in (1, 3):
            raise InputError(f"channels must be 1 or 3, not {channels!r}.")
        self.options = PrepareOptions(size, keep_aspect, orient, crop, half_resolution)
        self.channels = channels
        self.loader = LoadMammogram(voi, voi_index, frame, allow_raw, bits, transpose, invert=invert)

    def __call__(self, img: FilePath | Pixels) -> MetaTensor:
        """Prepare one file, or one image of shape (channels, rows, columns)."""
        if isinstance(img, Pixels):
            return super().__call__(img)
        image = self.loader.open(img, preview=True)
        return self.follow(self.plan(image), image, is_mask=False)

    def plan(self, image: TensorImage) -> Plan:
        return self.options.plan(image.upright() if self.options.orient else image.channels[0])

    def move_image(self, plan: Plan, image: TensorImage) -> list[np.ndarray]:
        planes = [move_image(plan, channel, self.options.half_resolution, threads()) for channel in image.channels]
        return planes * self.channels if len(planes) == 1 else planes


class PrepareMammogramd(GeometricTransformd):
    """Dictionary form of [`PrepareMammogram`][monai_mammo.PrepareMammogram]. Masks and boxes move with their image.

    Masks are given as for [`LoadMammogramd`][monai_mammo.LoadMammogramd], and resized by nearest neighbour. A further
    image, such as a second view, is turned and cropped to its own breast. MONAI's `Invertd` undoes it all.

    Args:
        keys: the image, and its masks or further images.
        size: the side of the result, or its rows and columns, or None for the full resolution.
        mask_keys: the keys that are masks. By default these are `mask`, `masks`, `label`, `labels`, `seg`,
            `segmentation`, `gt` and `lesion_mask`. A tensor that was loaded as a mask is always one.
        box_keys: the keys that hold rows of xmin, ymin, xmax, ymax, where x is the column. Absent keys are skipped.
        source_key: the image whose geometry every key follows, further images too.
        allow_missing_keys: skip keys that an item lacks.
        keep_aspect: pad with 0. If false, stretch the breast to fill `size`.
        orient: put the chest wall on the left.
        crop: crop to the breast.
        half_resolution: decode JPEG 2000 only at the resolution that `size` needs.
        channels: 1 or 3, for images. Masks keep their own.
        voi: `"auto"`, `"table"`, `"window"`, `"none"` or `"minmax"`: how DICOM values become brightness.
        voi_index: which VOI table or window, from 0.
        frame: the frame to take from a file that has several, from 0.
        allow_raw: accept FOR PROCESSING images.
        bits: the depth of 16-bit PNG and TIFF files.
        transpose: return (channels, columns, rows), the layout of MONAI's detection transforms and networks.
        invert: whether to swap black and white. By default negative picture files are inverted.
        keep_classes: give masks their class numbers in place of 0 and 1.
        mask_background: the value of the background in mask files.

    Examples:
        >>> import numpy as np
        >>> import monai_mammo as mm
        >>> from monai_mammo.imaging.synthetic import synthetic_mammogram
        >>> view = synthetic_mammogram(np.random.default_rng(0), (200, 160), lesion=True)
        >>> prepare = mm.PrepareMammogramd(["image", "mask"], size=64)
        >>> item = prepare({"image": view.image[None], "mask": view.lesion[None]})
        >>> tuple(item["mask"].shape), tuple(prepare.inverse(item)["mask"].shape)
        ((1, 64, 64), (1, 200, 160))
    """

    def __init__(
        self,
        keys: KeysCollection,
        size: int | Sequence[int] | None = 1024,
        mask_keys: KeysCollection | None = None,
        box_keys: KeysCollection = BOX_KEY,
        source_key: Hashable | None = None,
        allow_missing_keys: bool = False,
        *,
        keep_aspect: bool = True,
        orient: bool = True,
        crop: bool = True,
        half_resolution: bool = True,
        channels: Literal[1, 3] = 1,
        voi: Voi = "auto",
        voi_index: int = 0,
        frame: int | None = None,
        allow_raw: bool = False,
        bits: int | None = None,
        transpose: bool = False,
        invert: bool | None = None,
        keep_classes: bool = False,
        mask_background: int | None = None,
    ) -> None:
        transform = PrepareMammogram(size, keep_aspect, orient, crop, half_resolution, channels=channels)
        super().__init__(transform, keys, mask_keys, box_keys, source_key, allow_missing_keys)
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

    def open(self, data: Item, roles: KeyRoles) -> dict[Hashable, TensorImage]:
        return self.loader.open_keys(data, roles, preview=True)
