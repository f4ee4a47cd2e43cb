"""The classifier of Sanghvi et al. (arXiv:2604.19350), which relates a breast to its most suspicious regions."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

BASE = 10_000  # of the frequencies, for both boxes and ranks
BOX_WIDTH = 256


def _frequencies(count: int, device: torch.device) -> Tensor:
    return BASE ** -(torch.arange(count, device=device) / count)


def embed_boxes(boxes: Tensor) -> Tensor:
    """32 sines and 32 cosines for each of a box's four numbers."""
    angles = 2 * math.pi * boxes.float()[..., None] * _frequencies(BOX_WIDTH // 8, boxes.device)
    return torch.cat([angles.sin(), angles.cos()], -1).flatten(-2)


def rotate_by_rank(tokens: Tensor) -> Tensor:
    """Rotary embedding of tokens (batch, regions, width). Dimension i pairs with dimension i + width / 2."""
    first, second = tokens.chunk(2, -1)
    angles = torch.arange(tokens.shape[1], device=tokens.device)[:, None] * _frequencies(first.shape[-1], tokens.device)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).to(tokens.dtype)


class _RegionBlock(nn.Module):
    """Attention with one head, then one linear layer, each followed by layer normalization."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out, self.linear = (nn.Linear(width, width) for _ in range(5))
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor) -> Tensor:
        match = rotate_by_rank(self.query(tokens)) @ rotate_by_rank(self.key(tokens)).mT
        weights = self.dropout((match / math.sqrt(tokens.shape[-1])).softmax(-1))
        tokens = self.norm1(tokens + self.out(weights @ self.value(tokens)))
        return self.norm2(tokens + self.linear(tokens).relu())


class RegionClassifier(nn.Module):
    """Scores a mammogram from crops of the whole breast and of its most suspicious regions, as Sanghvi et al. do.

    Each crop's class token is joined to an embedding of its box. Attention blocks relate the crops, with rotary
    embeddings of their ranks, and the first crop's token gives the logit. The defaults are the published ones.

    In evaluation mode the result is one logit per image, of shape (batch, 1). In training mode it is that and the
    output tokens, which `RegionClassifierLoss` takes as a pair.

    Args:
        encoder: turns crops (count, 1, rows, columns) into class tokens (count, `in_features`), as
            `PretrainedEncoder` does. Without one, the network takes those tokens in place of crops.
        in_features: the length of a class token.
        blocks: the number of attention blocks.
        dropout: on the attention weights, and before the last layers.

    Examples:
        >>> import torch
        >>> import monai_mammo as mm
        >>> network = mm.RegionClassifier().eval()
        >>> sum(weights.numel() for weights in network.parameters())
        16086785
        >>> network(torch.rand(2, 5, 768), torch.rand(2, 5, 4)).shape
        torch.Size([2, 1])
    """

    def __init__(
        self, encoder: nn.Module | None = None, in_features: int = 768, blocks: int = 3, dropout: float = 0.25
    ) -> None:
        super().__init__()
        width = in_features + BOX_WIDTH
        self.encoder = encoder
        self.box_layer = nn.Linear(BOX_WIDTH, BOX_WIDTH)
        self.blocks = nn.Sequential(*(_RegionBlock(width, dropout) for _ in range(blocks)))
        self.head = nn.Sequential(
            nn.BatchNorm1d(width), nn.Dropout(dropout), nn.Linear(width, 256), nn.ReLU(), nn.Linear(256, 1)
        )

    def forward(self, regions: Tensor, boxes: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        """Score a batch.

        Args:
            regions: crops (batch, regions, 1, rows, columns), or their class tokens (batch, regions, `in_features`).
                The whole breast comes first, and then the other regions, best first.
            boxes: of shape (batch, regions, 4): the center's row over the image's height, its column over the width,
                and the longer side over the width and over the height. `BreastRegionsd` gives both inputs.
        """
        if self.encoder is not None:
            regions = self.encoder(regions.flatten(0, 1)).unflatten(0, regions.shape[:2])
        tokens = self.blocks(torch.cat([regions, self.box_layer(embed_boxes(boxes))], -1))
        logits = self.head(tokens[:, 0])
        return (logits, tokens) if self.training else logits


class RegionClassifierLoss(nn.Module):
    """The loss of Sanghvi et al.: weighted binary cross-entropy, plus a penalty on regions whose tokens are alike.

    The penalty is the mean squared cosine between the output tokens of two different regions of one image. The whole
    breast's token is left out.

    Args:
        positive_weight: the weight of a positive image in the cross-entropy.
        repulsion: the weight of the penalty.

    Examples:
        >>> import torch
        >>> import monai_mammo as mm
        >>> logits, equal_tokens = torch.zeros(1, 1), torch.ones(1, 5, 8)
        >>> round(mm.RegionClassifierLoss()((logits, equal_tokens), torch.tensor([0])).item(), 3)  # log(2) + 0.3
        0.993
    """

    def __init__(self, positive_weight: float = 10.0, repulsion: float = 0.3) -> None:
        super().__init__()
        self.positive_weight, self.repulsion = positive_weight, repulsion

    def forward(self, output: tuple[Tensor, Tensor], labels: Tensor) -> Tensor:
        """The loss for what `RegionClassifier` gives in training mode, and one label of 0 or 1 per image."""
        logits, tokens = (part.float() for part in output)
        loss = functional.binary_cross_entropy_with_logits(
            logits, labels.reshape(logits.shape).float(), pos_weight=logits.new_tensor(self.positive_weight)
        )
        directions = functional.normalize(tokens[:, 1:], dim=-1)
        different = ~torch.eye(directions.shape[1], dtype=torch.bool, device=tokens.device)
        cosines = (directions @ directions.mT)[:, different]
        return loss + self.repulsion * cosines.square().sum() / max(cosines.numel(), 1)
