"""A map of lesions from the patch features of a frozen encoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from monai_mammo.networks.patch_layers import PatchProjection, runs_in_bfloat16

BACKGROUND_LOGIT = -10.0
SCORED_PATCHES = 5
CELLS = 4  # the map has this many cells along the side of a patch


def pixel_channels(image: Tensor, patch_size: int) -> Tensor:
    """The 16 channels that end `LesionDecoder`'s input: each cell's contrast with the 5 x 5 patches around it.

    Args:
        image: of shape (1, rows, columns), with values in [0, 1].
        patch_size: the side of a patch, in pixels.
    """
    rows, columns = (-side % patch_size for side in image.shape[1:])
    image = functional.pad(image, (0, columns, 0, rows))[None]
    patches = functional.avg_pool2d(image, patch_size)
    cells = functional.adaptive_avg_pool2d(image, (patches.shape[2] * CELLS, patches.shape[3] * CELLS))
    around = functional.avg_pool2d(patches, 5, stride=1, padding=2, count_include_pad=False)
    return functional.pixel_unshuffle(10 * (cells - _enlarged(around)), CELLS)[0]


def _enlarged(patches: Tensor, mode: str = "bilinear") -> Tensor:
    return functional.interpolate(patches, scale_factor=CELLS, mode=mode)


def image_logits(maps: Tensor) -> Tensor:
    """One logit per image from `LesionDecoder`'s output: the mean of the five highest patches of its last map."""
    logits = maps[:, -1, ::CELLS, ::CELLS].flatten(1)
    return logits.topk(min(SCORED_PATCHES, logits.shape[1])).values.mean(1)


class LesionDecoder(nn.Module):
    """Turns patch features into three maps of logits: lesions in detail, lesions, and positive lesions.

    A positive lesion is one in an image with label 1. The last two maps have one value per patch. The first is the
    second, sharpened with the pixels.

    The input has the shape (batch, in_channels, rows, columns). Its last 16 channels hold each patch's pixels, reduced
    to 4 x 4. `monai_mammo.training.features.EncodePatchesd` makes such an input. The
    output has the shape (batch, 3, 4 * rows, 4 * columns). A patch whose channels are all 0 is background or padding,
    and is never a lesion.

    In training mode, the features are turned upside down inside the network for half of the batches. In evaluation
    mode, both ways are averaged.

    Args:
        in_channels: the number of channels per patch, with its pixels.
        channels: the width of the hidden layers.
        dropout: the part of the features that is dropped in each training step.

    Examples:
        >>> import torch
        >>> import monai_mammo as mm
        >>> mm.LesionDecoder(in_channels=24)(torch.randn(1, 24, 8, 5)).shape
        torch.Size([1, 3, 32, 20])
    """

    def __init__(self, in_channels: int, channels: int = 64, dropout: float = 0.3) -> None:
        super().__init__()
        self.projection = PatchProjection(in_channels, channels, dropout)
        self.convolutions = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
        self.dropout, self.out = nn.Dropout2d(0.1), nn.Conv2d(channels, 2, 1)
        nn.init.constant_(self.out.get_parameter("bias"), -2.0)  # lesions are rare
        self.context = nn.Conv2d(channels, 8, 1)
        self.sharpen = nn.Sequential(
            nn.Conv2d(10, 8, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(8, 8, 3, padding=2, dilation=2),
            nn.ReLU(),
            nn.Conv2d(8, 1, 3, padding=1),
        )

    def forward(self, features: Tensor) -> Tensor:
        """The logits."""
        hidden, tissue = self.projection(features)
        ways = [bool(torch.rand(()) < 0.5)] if self.training else [False, True]
        with torch.autocast(features.device.type, torch.bfloat16, enabled=runs_in_bfloat16(features)):
            mixed = [
                self._mix(hidden.flip(2), tissue.flip(2)).flip(2) if way else self._mix(hidden, tissue) for way in ways
            ]
            hidden = torch.stack(mixed).mean(0)
            with torch.autocast(features.device.type, enabled=False):  # bfloat16 would give many images one score
                coarse = self.out(self.dropout(hidden)).masked_fill(~tissue, BACKGROUND_LOGIT)
            lesion, context = _enlarged(coarse[:, :1]), _enlarged(self.context(hidden).float())
            pixels = functional.pixel_shuffle(features[:, -(CELLS**2) :].float(), CELLS)
            detail = self.sharpen(
                torch.cat([context, pixels, lesion / 4], 1).contiguous(memory_format=torch.channels_last)
            )
        lesion = (lesion + detail).masked_fill(_enlarged(tissue.float(), "nearest") == 0, BACKGROUND_LOGIT)
        return torch.cat([lesion, _enlarged(coarse, "nearest")], 1)

    def _mix(self, hidden: Tensor, tissue: Tensor) -> Tensor:
        for convolution in self.convolutions:
            hidden = hidden + functional.gelu(convolution(hidden)) * tissue
        return hidden


class LesionMapLoss(nn.Module):
    """The loss for `LesionDecoder`. It suits small lesions, which cover about one patch in a hundred.

    For each of the two maps by patch, it is the mean cross-entropy over the lesion's patches plus that over the
    hardest other patches. In an image with a lesion, the map in detail adds a soft Dice loss. The image's own
    logit, the mean of the five highest in the last map, adds its cross-entropy.

    Args:
        hard_patches: how many patches without a lesion count.
        dice_weight: the weight of the Dice loss.
        image_weight: the weight of the image's cross-entropy. An image is positive if it has a positive lesion.

    Examples:
        >>> import torch
        >>> import monai_mammo as mm
        >>> no_lesion = torch.zeros(1, 2, 8, 8)
        >>> round(mm.LesionMapLoss()(torch.zeros(1, 3, 8, 8), no_lesion).item(), 3)  # (2 + 0.3) * log(2)
        1.594
    """

    def __init__(self, hard_patches: int = 40, dice_weight: float = 2.0, image_weight: float = 0.3) -> None:
        super().__init__()
        self.hard_patches, self.dice_weight, self.image_weight = hard_patches, dice_weight, image_weight

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        """The mean loss of a batch.

        Args:
            logits: of shape (batch, 3, rows, columns).
            target: two masks, of every lesion and of the positive ones, with values from 0 to 1 and the shape
                (batch, 2, rows, columns). Further columns on the right are ignored.
        """
        logits, target = logits.float(), target[..., : logits.shape[-1]].float()
        found, true = logits[:, 0].sigmoid().flatten(1), target[:, 0].flatten(1)
        dice = 2 * (found * true).sum(1) / (found.square() + true.square()).sum(1).clamp(min=1e-6)
        on_images = functional.binary_cross_entropy_with_logits(
            image_logits(logits), target[:, 1].flatten(1).any(1).float()
        )

        logits, target = logits[:, 1:, ::CELLS, ::CELLS].flatten(2), functional.avg_pool2d(target, CELLS).flatten(2)
        on_lesions = (functional.softplus(-logits) * target).sum(2) / target.sum(2).clamp(min=1e-6)
        elsewhere = functional.softplus(logits) * (target == 0)
        on_hardest = elsewhere.topk(min(self.hard_patches, logits.shape[2])).values.mean(2)
        on_maps = (on_lesions + on_hardest).sum(1) + self.dice_weight * (1 - dice) * true.any(1)
        return on_maps.mean() + self.image_weight * on_images
