"""From a file to a network's input in one step."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from monai.config import KeysCollection

from monai_mammo.errors import InputError
from monai_mammo.imaging.anatomy.locate import plan_breast
from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.imaging.io.decoded import check_whole
from monai_mammo.transforms.io import LoadMammogram, open_items
from monai_mammo.transforms.item import Item, is_array
from monai_mammo.transforms.planned import Planned, Plannedd

LARGEST_SIZE = 12_000


class PrepareMammogram(Planned):
    """Load a file, put the chest wall on the left, crop to the breast, and resize with antialiasing.

    The result is that of :class:`LoadMammogram`, :class:`OrientBreast`, :class:`CropBreast` and a resize, but only
    the breast's pixels are ever converted. An image that is already loaded is accepted too.

    Args:
        size: the side of the result, or its rows and columns.
        keep_aspect: pad below and to the right with 0. If false, stretch the breast to fill ``size``.
        orient: put the chest wall on the left.
        crop: crop to the breast.
        half_resolution: decode JPEG 2000 at half size, which is faster and changes pixels a little.
        options: as for :class:`LoadMammogram`.
    """

    def __init__(
        self,
        size: int | Sequence[int] = 1024,
        keep_aspect: bool = True,
        orient: bool = True,
        crop: bool = True,
        half_resolution: bool = False,
        **options: Any,
    ) -> None:
        sides = tuple(size) if isinstance(size, Sequence) else (size, size)
        if len(sides) != 2:
            raise InputError(f"size must be one number, or rows and columns, not {size!r}.")
        for side in sides:
            check_whole("size", side, 1, LARGEST_SIZE)
        self.size = int(sides[0]), int(sides[1])
        self.keep_aspect = keep_aspect
        self.orient = orient
        self.crop = crop
        self.loader = LoadMammogram(**options)
        if self.loader.mask:
            raise InputError('a mask follows its image. Use PrepareMammogramd(keys=["image", "mask"]), not mask=True.')
        self.loader.options = replace(self.loader.options, half_resolution=half_resolution)

    def open(self, img: Any) -> Item:
        return Item.of(img) if is_array(img) else self.loader.open(img)

    def plan(self, item: Item) -> Plan:
        scan = item.upright() if self.orient else item.scans[0]
        return plan_breast(scan, self.orient, self.crop).fitted(self.size, self.keep_aspect)


class PrepareMammogramd(Plannedd):
    """Dictionary form of :class:`PrepareMammogram`. Masks and boxes move with their image, and ``Invertd`` undoes it.

    Masks are given as for :class:`LoadMammogramd`, and resized by nearest neighbour. A further image, such as a second
    view, is turned and cropped to its own breast.

    Args:
        keys: the image, then its masks or further images.
        size: the side of the result, or its rows and columns.
        mask_keys: the keys that are masks. By default, those with mask, label, seg or gt in their name, and
            any other after the image that has few gray levels.
        box_keys: the keys that hold rows of xmin, ymin, xmax, ymax, where x is the column. Absent ones are skipped.
        source_key: the image whose geometry every key follows, further images too.
        allow_missing_keys: skip keys that an item lacks.
        options: as for :class:`PrepareMammogram` and :class:`LoadMammogram`.
    """

    transform: PrepareMammogram

    def __init__(
        self,
        keys: KeysCollection,
        size: int | Sequence[int] = 1024,
        mask_keys: KeysCollection | None = None,
        box_keys: KeysCollection = "boxes",
        source_key: Hashable | None = None,
        allow_missing_keys: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(PrepareMammogram(size, **options), keys, mask_keys, box_keys, source_key, allow_missing_keys)

    def open(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Item]:
        return open_items(self, self.transform.loader, data)
