"""A pretrained vision transformer from the Hugging Face hub, for gray images of any size."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from monai_mammo.errors import InputError

IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
# The kinds of model that can be used, each with the color statistics for a folder that states none.
MODEL_TYPES = {
    "dinov2": IMAGENET,
    "dinov2_with_registers": IMAGENET,
    "vit": {"image_mean": (0.5, 0.5, 0.5), "image_std": (0.5, 0.5, 0.5)},
}


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 itself. Where it is emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    ask = getattr(torch.cpu, "_is_avx512_bf16_supported", None)  # torch 2.4 cannot say
    return device.type == "cpu" and ask is not None and ask()


class PretrainedEncoder(nn.Module):
    """A DINOv2 or ViT that turns gray images into class tokens. It needs the `dinov2` extra.

    The architecture and the color statistics are read from the model's own files. An image whose sides are not
    multiples of the patch size is padded with black, below and to the right.

    Args:
        model: a name on the Hugging Face hub, or a folder written by `save_pretrained`.
        frozen_blocks: freeze the patch embedding and this many blocks. By default, all weights are frozen.

    Attributes:
        width: the length of a token.
        patch_size: the side of a patch, in pixels.

    Examples:
        >>> import torch, transformers
        >>> import monai_mammo as mm
        >>> tiny = transformers.Dinov2Config(hidden_size=16, num_hidden_layers=2, num_attention_heads=2)
        >>> transformers.Dinov2Model(tiny).save_pretrained("tiny-encoder")
        >>> mm.PretrainedEncoder("tiny-encoder")(torch.rand(3, 1, 56, 42)).shape
        torch.Size([3, 16])
    """

    mean: Tensor
    std: Tensor

    def __init__(self, model: str = "facebook/dinov2-small", frozen_blocks: int | None = None) -> None:
        super().__init__()
        self.model = str(model)
        loaded, colors = _load(self.model)
        config = loaded.config
        self.width: int = config.hidden_size
        self.patch_size: int = config.patch_size
        self.embeddings, self.norm = loaded.embeddings, loaded.layernorm
        self.blocks = next(part for part in loaded.modules() if isinstance(part, nn.ModuleList))
        self._embedding_options = {"interpolate_pos_encoding": True} if config.model_type == "vit" else {}
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(colors[f"image_{name}"]).reshape(-1, 1, 1))
        frozen = [self] if frozen_blocks is None else [self.embeddings, *self.blocks[:frozen_blocks]]
        for part in frozen:
            part.requires_grad_(False)

    def forward(self, images: Tensor) -> Tensor:
        """The class tokens (batch, width) of images of shape (batch, 1, rows, columns), with values in [0, 1]."""
        return self.tokens(images)[0]

    def tokens(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The last block's class tokens (batch, width) and patch tokens (batch, patches, width)."""
        leading, patches = self._embed(images)
        *_, last = self._run_blocks(torch.cat([leading, patches], 1), len(self.blocks))
        last = self.norm(last.float())
        return last[:, 0], last[:, leading.shape[1] :]

    def patch_tokens(self, image: Tensor, wanted: Tensor, blocks: Sequence[int]) -> Tensor:
        """The tokens of some patches of one image. The other patches are never computed, nor attended to.

        Args:
            image: of shape (1, rows, columns).
            wanted: true for the patches to encode, of shape (patch rows, patch columns).
            blocks: the blocks whose outputs are joined, counted from 1.

        Returns:
            One row per wanted patch, of length `width * len(blocks)`.
        """
        leading, patches = self._embed(image[None])
        outputs = list(self._run_blocks(torch.cat([leading, patches[:, wanted.flatten()]], 1), max(blocks)))
        return torch.cat([outputs[block - 1][0, leading.shape[1] :] for block in blocks], 1)

    def digest(self) -> str:
        """A hash of the weights and color statistics, which does not depend on the model's name or place."""
        found = hashlib.sha256()
        # The order and names of the weights differ between versions of transformers.
        for each in sorted(hashlib.sha256(part.float().cpu().numpy()).digest() for part in self.state_dict().values()):
            found.update(each)
        return found.hexdigest()

    def _embed(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The class and register tokens, and the patch tokens."""
        rows, columns = (-side % self.patch_size for side in images.shape[2:])
        images = functional.pad(images, (0, columns, 0, rows))
        tokens = self.embeddings((images - self.mean) / self.std, **self._embedding_options)
        patches = images.shape[2] * images.shape[3] // self.patch_size**2
        return tokens[:, :-patches], tokens[:, -patches:]

    def _run_blocks(self, tokens: Tensor, count: int) -> Iterator[Tensor]:
        tokens = tokens.to(next(self.blocks.parameters()).dtype)
        for block in self.blocks[:count]:
            output = block(tokens)
            tokens = output[0] if isinstance(output, tuple) else output  # a tuple before transformers 4.56
            yield tokens


def _load(model: str) -> tuple[Any, dict]:
    """The model in float32, and its color statistics."""
    if find_spec("transformers") is None:
        raise InputError("pretrained encoders need the dinov2 extra. Add it with: pip install transformers")
    import transformers

    try:
        config = transformers.AutoConfig.from_pretrained(model)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load {model}. Check the name and the connection, or give a folder.") from error
    if config.model_type not in MODEL_TYPES:
        raise InputError(f"{model} is of the type {config.model_type}. Give a model of: {', '.join(MODEL_TYPES)}.")
    options: dict[str, Any] = {"add_pooling_layer": False} if config.model_type == "vit" else {}
    try:
        loaded, report = transformers.AutoModel.from_pretrained(model, output_loading_info=True, **options)
    except OSError as error:
        raise InputError(f"cannot load the weights of {model}. Check the connection, or give a folder.") from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"{model} lacks weights, such as {missing[0]}, which would be random. Give a whole model.")
    colors = dict(MODEL_TYPES[config.model_type])
    with suppress(OSError):  # save_pretrained on a model alone writes no statistics
        stated = transformers.ImageProcessingMixin.get_image_processor_dict(model)[0]
        colors |= stated if stated.get("do_normalize", True) else {"image_mean": (0.0,) * 3, "image_std": (1.0,) * 3}
    return loaded.float(), colors
