"""The encoder behind the baseline, beside transformers' own forward pass, and the steps that follow it.

The encoder has the architecture of DINOv2-small and random weights, which are as fast and need no download.
"""

import tempfile
from collections.abc import Iterator

import numpy as np
import torch
import transformers

import monai_mammo as mm
from benchmarks.timing import Row, race
from monai_mammo.imaging.synthetic import synthetic_mammogram
from monai_mammo.networks.encoder import has_fast_bfloat16
from monai_mammo.training.features import EncodePatchesd, loaded
from monai_mammo.training.outlines import OutlineLesionsd

SIZES = (252, 784, 1260)


def run() -> Iterator[Row]:
    dtype = torch.bfloat16 if has_fast_bfloat16(torch.device("cpu")) else torch.float32
    stock = transformers.Dinov2Model(transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518))
    with tempfile.TemporaryDirectory() as folder:
        stock.eval().save_pretrained(folder)
        stock.to(dtype)
        for size in SIZES:
            yield from _rows(size, folder, stock)
    for batch in (4, 32, 320):
        yield _region_step(batch)


def _rows(size: int, folder: str, stock: torch.nn.Module) -> Iterator[Row]:
    drawn = synthetic_mammogram(np.random.default_rng(size), view="MLO", lesion=True)
    item, name = {"image": mm.PrepareMammogram(size)(drawn.image[None])}, f"{size} px"
    columns = -(-int(item["image"][0].any(0).sum()) // 14) * 14
    trimmed = item["image"].as_tensor()[None, ..., :columns].expand(1, 3, -1, -1).to(stock.dtype)
    peers = {"transformers, same precision, breast's columns": torch.no_grad()(lambda: stock(trimmed))}
    encode = EncodePatchesd("image", model=folder)
    cached = EncodePatchesd("image", model=folder, feature_dir=f"{folder}/features")
    yield race("patch features, first time", name, lambda: encode(item), peers)
    yield race("patch features, cached", name, lambda: loaded(cached(item)["patches"]), peers)

    features, decoder = encode(item)["patches"][None], mm.LesionDecoder(encode.width)
    target = torch.zeros(1, 2, *decoder(features).shape[2:])
    target[..., 20:30, 10:20] = 1
    yield race("lesion map, training step", name, lambda: mm.LesionMapLoss()(decoder(features), target).backward(), {})
    outline, logits = OutlineLesionsd("pred", size, encode.cell_size), decoder(features)[0].detach()
    yield race("lesion map, outlines", name, lambda: outline({"pred": logits}), {})


def _region_step(batch: int) -> Row:
    network, loss = mm.RegionClassifier(in_features=384, blocks=1), mm.RegionClassifierLoss()
    tokens, boxes, labels = torch.randn(batch, 5, 384), torch.rand(batch, 5, 4), torch.arange(batch) % 2
    name = f"{batch} images"
    return race("region classifier, training step", name, lambda: loss(network(tokens, boxes), labels).backward(), {})
