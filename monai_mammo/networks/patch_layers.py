"""The first layer of the networks that read a frozen encoder's patch features."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from monai_mammo.networks.encoder import has_fast_bfloat16

MEASURED_BATCHES = 64


def runs_in_bfloat16(features: Tensor) -> bool:
    """Whether features are in bfloat16, on a device that computes in it."""
    return features.dtype == torch.bfloat16 and has_fast_bfloat16(features.device)


class PatchProjection(nn.Module):
    """Standardizes each feature, drops some while training, and maps the rest to a few channels.

    The means and variances are those of the tissue patches in the first training batches. Unlike batch normalization,
    this works with one image per batch.
    """

    moments: Tensor
    batches: Tensor

    def __init__(self, in_channels: int, channels: int, dropout: float) -> None:
        super().__init__()
        self.linear, self.dropout = nn.Linear(in_channels, channels), nn.Dropout(dropout)
        self.register_buffer("moments", torch.stack([torch.zeros(in_channels), torch.ones(in_channels)]))
        self.register_buffer("batches", torch.tensor(0))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """For features (batch, in_channels, rows, columns), the new channels, and where there is tissue."""
        patches = features.permute(0, 2, 3, 1)
        tissue = patches.amax(-1) != patches.amin(-1)
        if self.training and self.batches < MEASURED_BATCHES and tissue.any():
            seen = patches[tissue].detach().float()
            self.batches += 1
            self.moments.lerp_(torch.stack([seen.mean(0), seen.square().mean(0)]), 1 / self.batches)
        mean, mean_square = self.moments
        # Scaling the small weight matrix costs far less than scaling the features.
        weight = self.linear.weight * self.dropout((mean_square - mean.square()).clamp(min=1e-6).rsqrt())
        bias = self.linear.bias - weight @ mean
        dtype = torch.bfloat16 if runs_in_bfloat16(features) else weight.dtype
        projected = functional.linear(patches.to(dtype), weight.to(dtype))
        return (functional.gelu(projected.float() + bias) * tissue[..., None]).permute(0, 3, 1, 2), tissue[:, None]
