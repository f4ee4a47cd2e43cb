"""Features of a frozen encoder, computed once per image and cached on disk."""

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor, list_data_collate
from monai.transforms import MapTransform, RandomizableTrait
from torch import Tensor
from torch.nn import functional

from monai_mammo.errors import InputError
from monai_mammo.files import write_files
from monai_mammo.networks.encoder import PretrainedEncoder, has_fast_bfloat16
from monai_mammo.networks.lesion_map import CELLS, pixel_channels
from monai_mammo.training.user_folders import make_private
from monai_mammo.training.weights import to_bytes

BACKGROUND = 0.08  # a patch is background if all of it is darker than this part of the image's maximum


@cache
def _frozen(model: str, device: torch.device, dtype: torch.dtype) -> tuple[PretrainedEncoder, str]:
    """The encoder and its digest. Every fold and bundle in a process shares them."""
    encoder = PretrainedEncoder(model).eval()
    digest = encoder.digest()
    encoder.blocks.to(dtype)
    return encoder.to(device), digest


class FrozenEncoderTransform(MapTransform):
    """The base of the transforms that run a frozen encoder.

    A cached file is named by a hash of the pixels that the encoder sees, its weights and its precision. So a change
    in an image or in its preparation never meets old features, and equal images share a file.

    Args:
        keys: the images, with values in [0, 1].
        model: a name on the Hugging Face hub, or a folder.
        device: where the encoder runs.
        feature_dir: where features are cached. By default, nothing is written.
        bfloat16: compute in bfloat16 if the device has it.
    """

    def __init__(
        self,
        keys: KeysCollection,
        model: str = "facebook/dinov2-small",
        device: str | torch.device = "cpu",
        feature_dir: str | Path | None = None,
        bfloat16: bool = True,
    ) -> None:
        super().__init__(keys)
        self.model, self.device = str(model), torch.device(device)
        self.feature_dir = Path(feature_dir).expanduser() if feature_dir else None
        self.dtype = torch.bfloat16 if bfloat16 and has_fast_bfloat16(self.device) else torch.float32
        self.encoder_digest = _frozen(self.model, self.device, self.dtype)[1]
        if self.feature_dir:
            make_private(self.feature_dir)

    @property
    def encoder(self) -> PretrainedEncoder:
        """The network. It is no attribute, so that a loader's workers are not sent a copy."""
        return _frozen(self.model, self.device, self.dtype)[0]

    @property
    def width(self) -> int:
        """The length of a token."""
        return self.encoder.width

    def features(self, images: Tensor, encode: Callable[[Tensor], Tensor], kind: str) -> Tensor | str:
        """The path of the file that holds `encode(images)` or, without a cache, those features themselves."""
        pixels, path = np.ascontiguousarray(images, np.float32), None
        if self.feature_dir:
            key = hashlib.sha256(f"{kind} {self.encoder_digest} {self.dtype} {pixels.shape}".encode())
            key.update(pixels.data)
            path = self.feature_dir / key.hexdigest()[:2] / f"{key.hexdigest()[2:32]}.pt"
            if path.is_file():
                return str(path)
        with torch.no_grad():
            # A copy, since a slice of the tokens would keep all of them, in memory and in the file.
            features = encode(torch.from_numpy(pixels).to(self.device)).cpu().clone()
        if path is None:
            return features
        write_files({path: to_bytes(features)})
        return str(path)


def loaded(features: Tensor | str) -> Tensor:
    """The tensor for what `FrozenEncoderTransform.features` gave."""
    if isinstance(features, Tensor):
        return features
    try:
        return torch.load(features, weights_only=True)
    except Exception as error:  # a damaged file fails in the zip or in the pickle, in many ways
        raise InputError(f"the cached features in {features} are damaged. Delete the file, and run again.") from error


class EncodePatchesd(FrozenEncoderTransform):
    """Encode the patches of an image, for `LoadPatchesd`. The item's new key `patches` holds only a path.

    Background patches, which are over half of a prepared mammogram, are not encoded.

    Args:
        keys: one image, of shape (1, rows, columns).
        depths: whose outputs to use, as parts of the encoder's depth: 0.5 is block 6 of 12.
        model: as for `FrozenEncoderTransform`.
        device: likewise.
        feature_dir: likewise. Without it, the item holds the features themselves.
    """

    def __init__(
        self,
        keys: KeysCollection,
        depths: Sequence[float] = (0.5, 0.67, 1.0),
        model: str = "facebook/dinov2-small",
        device: str | torch.device = "cpu",
        feature_dir: str | Path | None = None,
    ) -> None:
        super().__init__(keys, model, device, feature_dir)
        if not depths or not all(0 < depth <= 1 for depth in depths):
            raise InputError(f"depths is {depths!r}. Give parts of the encoder's depth, above 0 and at most 1.")
        self.depths = tuple(depths)
        self.blocks = [max(1, round(depth * len(self.encoder.blocks))) for depth in depths]
        self.patch_size = self.encoder.patch_size

    @property
    def width(self) -> int:
        """The number of channels per patch: the blocks' outputs, and then its reduced pixels."""
        return self.encoder.width * len(self.blocks) + CELLS**2

    @property
    def cell_size(self) -> float:
        """The pixels per logit of `LesionDecoder`, along a side."""
        return self.patch_size / CELLS

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        kind = f"patches {self.blocks} {BACKGROUND}"
        return {**data, "patches": self.features(data[self.keys[0]], self._encode, kind)}

    def _encode(self, image: Tensor) -> Tensor:
        """Features of shape (width, patch rows, patch columns), 0 for background, and cut off after the breast."""
        brightest = functional.max_pool2d(image, self.patch_size, ceil_mode=True)[0]
        tissue = brightest >= BACKGROUND * brightest.max()
        grid = torch.zeros(*tissue.shape, self.width, dtype=torch.bfloat16, device=image.device)
        tokens, pixels = self.encoder.patch_tokens(image, tissue, self.blocks), pixel_channels(image, self.patch_size)
        grid[tissue] = torch.cat([tokens, pixels[:, tissue].T], 1).to(grid.dtype)
        columns = int(tissue.any(0).nonzero().max()) + 1
        return grid[:, :columns].contiguous().permute(2, 0, 1)


class LoadPatchesd(MapTransform, RandomizableTrait):
    """Put the features of `EncodePatchesd` in the image's place. They keep its history, for `Invertd`.

    It is marked as random so that `CacheDataset` runs it in every epoch, and keeps no features in memory.

    Args:
        keys: the image. The item may lack it.
    """

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        out = dict(data)
        features, image = loaded(out.pop("patches")), out.get(self.keys[0])
        if isinstance(image, MetaTensor):
            features = MetaTensor(features, meta=image.meta, applied_operations=image.applied_operations)
        return out | {self.keys[0]: features}


def pad_columns(items: Sequence[Mapping[Hashable, Any]]) -> dict[Hashable, Any]:
    """Collate items whose features, under `image`, have different numbers of columns."""
    columns = max(item["image"].shape[-1] for item in items)
    if isinstance(items[0]["image"], MetaTensor):  # it has a history to collate
        return list_data_collate([{**item, "image": _padded(item["image"], columns)} for item in items])
    # The channels stay last in memory, as the networks read them.
    features = torch.stack([_padded(item["image"], columns).permute(1, 2, 0) for item in items]).permute(0, 3, 1, 2)
    return list_data_collate([{**item, "image": 0} for item in items]) | {"image": features}


def _padded(features: Tensor, columns: int) -> Tensor:
    return functional.pad(features, (0, missing)) if (missing := columns - features.shape[-1]) else features


class EncodeRegionsd(FrozenEncoderTransform):
    """Replace crops (count, 1, rows, columns) by their class tokens (count, width), for `RegionClassifier`."""

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        tokens = {key: loaded(self.features(data[key], self.encoder, "class")) for key in self.key_iterator(data)}
        return {**data, **tokens}
