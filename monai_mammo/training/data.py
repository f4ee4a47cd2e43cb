"""The items that a bundle trains on, scores or predicts."""

import math
import os
import warnings
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ignite.distributed import get_rank, get_world_size
from ignite.engine import Engine, Events
from torch.utils.data import RandomSampler, Sampler, WeightedRandomSampler

from monai_mammo.datasets import load_datalist
from monai_mammo.errors import InputError, MammoWarning, listing
from monai_mammo.imaging.io.folders import images_in

Item = dict[str, Any]
Items = list[Item]
DATA_KEYS = ("label", "folds", "seed", "labels", "columns", "key_file")  # config keys for `load_datalist`


def _has_finding(item: Item) -> bool:
    """Whether an item has a lesion or, if it carries no mask, label 1."""
    return item["mask"] != "[]" if "mask" in item else item["label"] == 1


def require_data(root: str | None) -> None:
    """The first step of a run. Until then a bundle without data is only empty, so that MONAI can inspect it."""
    if root is None:
        raise InputError("no data was given. Give its place as --dataset_dir.")


def require_size(size: int, network: Any) -> None:
    """A U-Net's skip connections meet only if each stride divides the size."""
    strides = getattr(network, "strides", ())
    if all(isinstance(stride, int) for stride in strides) and size % (step := math.prod(strides)):
        raise InputError(f"the network cannot take the size {size}. Give a multiple of {step} as --size.")


def load_items(name: str, root: str | None, splits: list[str], lesions: bool, **options: Any) -> Items:
    """`load_datalist`, less the images whose mask is unknown, and checked before any long work."""
    if root is None:
        return []
    items = load_datalist(name, str(root), splits, lesions=lesions, **options)
    if lesions and (unknown := [item["image_id"] for item in items if not item["mask_known"]]):
        if len(unknown) == len(items):
            raise InputError(f"{root} has no lesion masks, so it cannot train or score a segmentation network.")
        message = f"images with no known lesion mask are left out of segmentation: {listing(unknown, 4)}."
        warnings.warn(message, MammoWarning, stacklevel=2)
        items = [item for item in items if item["mask_known"]]
    for split in splits:
        kinds = [_has_finding(item) for item in items if item["split"] == split]
        if len(kinds) < get_world_size():
            raise InputError(f"the {split} split has {len(kinds)} images. Use fewer folds or processes, or more data.")
        if split != "test" and (not any(kinds) or (all(kinds) and not lesions)):
            lack = "no lesion" if lesions else "one class only"
            raise InputError(f"the {split} split has {lack}. Use fewer folds, another label rule or more data.")
    return items


def load_split_items(keys: Mapping[str, Any], fold: int, lesions: bool) -> Items:
    """All the items that a bundle with these config keys would split, even those whose mask is unknown."""
    options = {name: keys[name] for name in DATA_KEYS if name in keys}
    splits = ["train", "val", "test"]
    return load_datalist(keys["dataset_name"], keys["dataset_dir"], splits, fold=fold, lesions=lesions, **options)


def find_images(root: str | None) -> Items:
    """An item for the file `root`, or for each image file below that folder. Ids are relative paths."""
    if root is None:
        return []
    top = Path(os.path.abspath(os.path.expanduser(str(root))))
    base = top.parent if top.is_file() else top
    return [{"image": str(path), "image_id": path.relative_to(base).as_posix()} for path in images_in(top)]


def share(items: Items, split: str) -> Items:
    """This process's part of a split. The parts do not overlap, so each image is cached and scored once."""
    own = sorted((item for item in items if item["split"] == split), key=_has_finding)
    return own[get_rank() :: get_world_size()]


def balanced_sampler(items: Items, batch_size: int, balance: bool = True) -> Sampler | None:
    """Draws whole batches from `share(items, "train")`: positives and negatives equally often, or else in turn."""
    if not items:
        return None
    counts, own = Counter(_has_finding(item) for item in items if item["split"] == "train"), share(items, "train")
    batches = -(-counts.total() // (batch_size * get_world_size()))  # the same in every process, or they would hang
    if not balance:
        return RandomSampler(own, num_samples=batches * batch_size)
    return WeightedRandomSampler([1 / counts[_has_finding(item)] for item in own], batches * batch_size)


class SeedEpochs:
    """A trainer's handler that seeds each epoch's draws afresh, so that a resumed run ends as an unbroken one does."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_STARTED, self._seed)

    def _seed(self, engine: Any) -> None:
        seed = int(np.random.SeedSequence([self.seed, engine.state.epoch, get_rank()]).generate_state(1)[0])
        torch.manual_seed(seed)
        engine.data_loader.dataset.transform.set_random_state(seed)
