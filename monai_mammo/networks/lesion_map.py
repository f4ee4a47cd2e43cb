"""A map of lesions from the patch features of a frozen encoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from monai_mammo.networks.patch_layers import PatchProjection, runs_in_bfloat16

BACKGROUND_LOGIT = -10.0
SCORED_PATCHES = 5


def image_logits(maps: Tensor) -> Tensor:
    """One logit per image from `LesionDecoder`'s output: the mean of the five highest in its second channel."""
    logits = maps[:, 1].flatten(1)
    return logits.topk(min(SCORED_PATCHES, logits.shape[1])).values.mean(1)


class LesionDecoder(nn.Module):
    """Turns patch features into two logits per patch: for any lesion, and for a lesion in a positive image.

    The input has the shape (batch, in_channels, rows, columns), and the output (batch, 2, rows, columns). A patch whose
    features are all 0 is background or padding: it is never a lesion, and does not change the other patches.

    In training mode, the map is turned upside down inside the network for half of the batches. In evaluation mode,
    the result is the mean of both ways.

    Args:
        in_channels: the number of features per patch.
        channels: the width of the hidden layers.
        dropout: the part of the features that is dropped in each training step.

    Example:
        >>> import torch
        >>> import monai_mammo as mm
        >>> mm.LesionDecoder(in_channels=24)(torch.randn(1, 24, 8, 5)).shape
        torch.Size([1, 2, 8, 5])
    """

    def __init__(self, in_channels: int, channels: int = 64, dropout: float = 0.5) -> None:
        super().__init__()
        self.projection = PatchProjection(in_channels, channels, dropout)
        self.convolutions = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
        self.dropout, self.out = nn.Dropout2d(0.1), nn.Conv2d(channels, 2, 1)
        nn.init.constant_(self.out.get_parameter("bias"), -2.0)  # lesions are rare

    def forward(self, features: Tensor) -> Tensor:
        """The logits."""
        hidden, tissue = self.projection(features)
        ways = [bool(torch.rand(()) < 0.5)] if self.training else [False, True]
        with torch.autocast(features.device.type, torch.bfloat16, enabled=runs_in_bfloat16(features)):
            mixed = [
                self._mix(hidden.flip(2), tissue.flip(2)).flip(2) if way else self._mix(hidden, tissue) for way in ways
            ]
        return self.out(self.dropout(torch.stack(mixed).mean(0))).masked_fill(~tissue, BACKGROUND_LOGIT)

    def _mix(self, hidden: Tensor, tissue: Tensor) -> Tensor:
        for convolution in self.convolutions:
            hidden = hidden + functional.gelu(convolution(hidden)) * tissue
        return hidden


class LesionMapLoss(nn.Module):
    """A loss for small lesions, which cover about one patch in a hundred.

    For each image and channel, it is the mean cross-entropy over the lesion's patches plus that over the hardest other
    patches. The first channel of an image with a lesion adds a soft Dice loss.

    Args:
        hard_patches: how many patches without a lesion count.
        dice_weight: the weight of the Dice loss.

    Example:
        >>> import torch
        >>> import monai_mammo as mm
        >>> no_lesion = torch.zeros(1, 2, 8, 8)
        >>> round(mm.LesionMapLoss()(torch.zeros(1, 2, 8, 8), no_lesion).item(), 3)  # log(2) for each channel
        1.386
    """

    def __init__(self, hard_patches: int = 100, dice_weight: float = 2.0) -> None:
        super().__init__()
        self.hard_patches, self.dice_weight = hard_patches, dice_weight

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        """The mean loss of a batch.

        Args:
            logits: of shape (batch, channels, rows, columns).
            target: the part of each patch that is lesion, in that shape. Further columns on the right are ignored.
        """
        target = target[..., : logits.shape[-1]].flatten(2).float()
        logits = logits.flatten(2).float()
        area = target.sum(2)
        on_lesions = (functional.softplus(-logits) * target).sum(2) / area.clamp(min=1e-6)
        elsewhere = functional.softplus(logits) * (target == 0)
        on_hardest = elsewhere.topk(min(self.hard_patches, logits.shape[2])).values.mean(2)
        found, true = logits[:, 0].sigmoid(), target[:, 0]
        dice = 2 * (found * true).sum(1) / (found.square() + true.square()).sum(1).clamp(min=1e-6)
        return ((on_lesions + on_hardest).sum(1) + self.dice_weight * (1 - dice) * (area[:, 0] > 0)).mean()
