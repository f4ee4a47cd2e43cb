"""A classifier for data sets that have image labels and no lesion positions."""

import torch
from torch import Tensor, nn

from monai_mammo.networks.patch_layers import PatchProjection


class AttentionPooling(nn.Module):
    """Classifies an image from the mean of its patch features, weighted by gated attention.

    The input has the shape (batch, in_channels, rows, columns), and the output (batch, out_channels). A patch whose
    features are all 0 is background or padding, and gets no weight.

    Args:
        in_channels: the number of features per patch.
        out_channels: the number of logits.
        channels: the width of the hidden layers.
        dropout: the part of the features that is dropped in each training step.

    Examples:
        >>> import torch
        >>> import monai_mammo as mm
        >>> mm.AttentionPooling(in_channels=24)(torch.randn(3, 24, 8, 5)).shape
        torch.Size([3, 2])
    """

    def __init__(self, in_channels: int, out_channels: int = 2, channels: int = 64, dropout: float = 0.5) -> None:
        super().__init__()
        self.projection = PatchProjection(in_channels, channels, dropout)
        self.content, self.gate = nn.Linear(channels, channels), nn.Linear(channels, channels)
        self.attention = nn.Linear(channels, 1)
        self.out = nn.Linear(channels, out_channels)

    def forward(self, features: Tensor) -> Tensor:
        """The logits."""
        patches, tissue = (part.flatten(2).mT for part in self.projection(features))
        attention = self.attention(self.content(patches).tanh() * self.gate(patches).sigmoid())
        weights = attention.masked_fill(~tissue, torch.finfo(attention.dtype).min).softmax(1)
        return self.out((weights * patches).sum(1))
