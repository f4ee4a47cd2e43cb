"""Local contrast enhancement."""

from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import Transform

from monai_mammo.errors import InputError
from monai_mammo.imaging.clahe import clahe
from monai_mammo.imaging.io.decoded import check_whole
from monai_mammo.transforms.keys import EachImage
from monai_mammo.transforms.tensors import Pixels, TensorImage, threads

RANGE_TOLERANCE = 1e-3


class Clahe(Transform):
    """Contrast-limited adaptive histogram equalisation of an image in [0, 1], at 16-bit precision. Black stays black.

    Args:
        clip_limit: the most that a bin may hold, as a multiple of the mean bin. It acts as OpenCV's does at 8 bits.
        tiles: the number of tiles along each side.

    Examples:
        >>> import torch
        >>> import monai_mammo as mm
        >>> dim = 0.4 + 0.1 * torch.rand(1, 256, 256)
        >>> bool(mm.Clahe()(dim).std() > 2 * dim.std())
        True
    """

    def __init__(self, clip_limit: float = 2.0, tiles: int = 8) -> None:
        check_whole("tiles", tiles, 1, 64)
        if not clip_limit > 0:
            raise InputError(f"clip_limit must be above 0, not {clip_limit!r}. The usual value is 2.")
        self.clip_limit = clip_limit
        self.tiles = tiles

    def __call__(self, img: Pixels) -> MetaTensor:
        image = TensorImage.of(img)
        planes = [channel.shown(channel.pixels) for channel in image.channels]
        for plane in planes:
            low, high = plane.min(), plane.max()
            if not -RANGE_TOLERANCE <= low <= high <= 1 + RANGE_TOLERANCE:
                raise InputError(
                    f"{image.name}: Clahe needs values in [0, 1], not from {low:g} to {high:g}. "
                    "Put it before any normalisation."
                )
        return image.tensor([clahe(p, self.clip_limit, self.tiles, threads()) for p in planes], image.float_dtype)


class Clahed(EachImage):
    """Dictionary form of [`Clahe`][monai_mammo.Clahe].

    Args:
        keys: the images. Masks among several keys are left as they are.
        clip_limit: the most that a bin may hold, as a multiple of the mean bin.
        tiles: the number of tiles along each side.
        allow_missing_keys: skip keys that an item lacks.

    Examples:
        >>> import torch
        >>> import monai_mammo as mm
        >>> tuple(mm.Clahed("image", tiles=4)({"image": torch.rand(1, 64, 48)})["image"].shape)
        (1, 64, 48)
    """

    def __init__(
        self, keys: KeysCollection, clip_limit: float = 2.0, tiles: int = 8, allow_missing_keys: bool = False
    ) -> None:
        super().__init__(keys, Clahe(clip_limit, tiles), None, allow_missing_keys)
