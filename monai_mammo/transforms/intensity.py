"""Local contrast enhancement."""

from typing import Any

from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import Transform

from monai_mammo.errors import InputError
from monai_mammo.imaging.clahe import clahe
from monai_mammo.imaging.io.decoded import check_whole
from monai_mammo.transforms.item import Item, threads
from monai_mammo.transforms.keys import EachImage

ROUNDING = 1e-3


class Clahe(Transform):
    """Contrast-limited adaptive histogram equalisation of an image in [0, 1], at 16-bit precision. Black stays black.

    Args:
        clip_limit: the most that a bin may hold, as a multiple of the mean bin. It acts as OpenCV's does at 8 bits.
        tiles: the number of tiles along each side.
    """

    def __init__(self, clip_limit: float = 2.0, tiles: int = 8) -> None:
        check_whole("tiles", tiles, 1, 64)
        if not clip_limit > 0:
            raise InputError(f"clip_limit must be above 0, not {clip_limit!r}. The usual value is 2.")
        self.clip_limit = clip_limit
        self.tiles = tiles

    def __call__(self, img: Any) -> MetaTensor:
        item = Item.of(img)
        planes = [scan.shown(scan.pixels) for scan in item.scans]
        for plane in planes:
            low, high = plane.min(), plane.max()
            if not -ROUNDING <= low <= high <= 1 + ROUNDING:
                raise InputError(
                    f"{item.name}: Clahe needs values in [0, 1], not from {low:g} to {high:g}. "
                    "Put it before any normalisation."
                )
        return item.tensor([clahe(p, self.clip_limit, self.tiles, threads()) for p in planes], item.float_dtype)


class Clahed(EachImage):
    """Dictionary form of :class:`Clahe`."""

    def __init__(
        self, keys: KeysCollection, clip_limit: float = 2.0, tiles: int = 8, allow_missing_keys: bool = False
    ) -> None:
        super().__init__(keys, Clahe(clip_limit, tiles), None, allow_missing_keys)
