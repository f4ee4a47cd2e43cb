"""Applying the trained bundles of a baseline to images: first the segmenter, then the classifier."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from ignite.distributed import get_rank, get_world_size
from monai.transforms import Invertd
from tqdm import tqdm

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.annotations import read_boxes
from monai_mammo.networks.lesion_map import image_logits
from monai_mammo.tables import csv_text
from monai_mammo.training.data import Item, Items
from monai_mammo.training.outlines import OutlineLesionsd
from monai_mammo.training.processes import gathered, own_device
from monai_mammo.training.runner import open_bundle, plain_errors
from monai_mammo.training.runs import BaselineRun
from monai_mammo.training.saving import positive_logit
from monai_mammo.transforms import LoadMammogramd

CORNERS = ("xmin", "ymin", "xmax", "ymax")
LESION_MAP, CLASSIFIER = "lesion_map", "classifier"


@dataclass
class Findings:
    """What the models found in one image, on the file's own pixels.

    Attributes:
        logits: the image's logit from each model that gives one.
        boxes: one row of xmin, ymin, xmax, ymax and score per marked lesion, best first.
        areas: the pixels in each of them.
        overlaps: how many of those are in the true mask.
        true_area: the pixels in the true mask, if it is known.
        true_boxes: the true lesions.
    """

    logits: dict[str, float] = field(default_factory=dict)
    boxes: np.ndarray = field(default_factory=lambda: np.empty((0, 5)))
    areas: np.ndarray = field(default_factory=lambda: np.empty(0))
    overlaps: np.ndarray = field(default_factory=lambda: np.empty(0))
    true_area: int | None = None
    true_boxes: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))


def box_columns(boxes: Mapping[str, np.ndarray], names: tuple[str, ...] = (*CORNERS, "score")) -> dict[str, list]:
    """A table of each image's boxes. An image without any has one row with blank corners."""
    rows = [[image, *box] for image, own in boxes.items() for box in own.tolist() or [[""] * len(names)]]
    return {name: [row[n] for row in rows] for n, name in enumerate(("image_id", *names))}


def connected_parts(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A mask's parts: a map that numbers them from 1, their boxes and their areas."""
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return numbers, np.hstack([stats[1:, :2], stats[1:, :2] + stats[1:, 2:4]]).astype(float), stats[1:, 4]


def describe_lesions(lesions: np.ndarray, item: Item) -> Findings:
    """The findings in a map of `outline_lesions`, beside the item's true mask if it has one."""
    numbers, boxes, areas = connected_parts(lesions > 0)
    scores, marked = np.zeros(len(boxes) + 1), numbers > 0
    np.maximum.at(scores, numbers[marked], lesions[marked].astype(float))
    order = np.argsort(-scores[1:], kind="stable")
    found = Findings(boxes=np.column_stack([boxes, scores[1:]])[order], areas=areas[order])
    if item.get("mask_known"):
        files = LoadMammogramd(["image", "mask"])({"image": item["image"], "mask": item["mask"]})
        truth = np.asarray(files["mask"][0]) > 0
        found.overlaps = np.bincount(numbers[truth], minlength=len(scores))[1:][order]
        found.true_area = int(truth.sum())
        has_boxes = item["boxes"] != "null"
        found.true_boxes = read_boxes(item["boxes"], item["image"])[:, :4] if has_boxes else connected_parts(truth)[1]
    return found


class FoldModels:
    """The models that a baseline trained on one fold. Under torchrun, the processes share the images.

    Args:
        run: the baseline.
        fold: the fold.
        skip_unreadable: list an image that cannot be read in `failures`, and go on.
    """

    def __init__(self, run: BaselineRun, fold: int, skip_unreadable: bool = False) -> None:
        self.run, self.fold, self.skip_unreadable = run, fold, skip_unreadable
        self.failures: dict[str, str] = {}

    def find_lesions(
        self, items: Items, each_map: Callable[[Item, np.ndarray], None] | None = None
    ) -> dict[str, Findings]:
        """The first stage's findings by image id. `each_map` is called with each item and its map of lesions."""
        if "segmentation" not in self.run.tasks:
            return {item["image_id"]: Findings() for item in items}
        parts, own = self._open("segmentation"), []
        outline = OutlineLesionsd("pred", parts["size"], getattr(parts["prepare"][-1], "cell_size", 1))
        restore = Invertd("pred", parts["preprocessing"], orig_keys="image", nearest_interp=True)
        for item, prepared, output in self._outputs(parts, items, "finding lesions"):
            lesions = np.asarray(restore(outline({"image": prepared, "pred": output}))["pred"][0])
            with plain_errors():
                found = describe_lesions(lesions, item)
            if "lesion_map" in self.run.tasks["segmentation"]:
                found.logits[LESION_MAP] = image_logits(output[None]).item()
            if each_map:
                each_map(item, lesions)
            own.append((item["image_id"], found))
        return dict(gathered(own))

    def classify(self, items: Items, findings: Mapping[str, Findings], detections: str | None = None) -> None:
        """Add the classifier's logits to the findings. Its regions are theirs, or else those in `detections`."""
        if "classification" not in self.run.tasks:
            return
        with tempfile.TemporaryDirectory() as folder:
            if self.run.uses_regions and not detections:
                table = Path(folder, "detections.csv")
                table.write_bytes(detections_csv(findings).encode())
                detections = str(table)
            parts = self._open("classification", detections=detections)
        outputs = self._outputs(parts, [item for item in items if item["image_id"] not in self.failures], "classifying")
        for image, logit in gathered([(item["image_id"], positive_logit(output)) for item, _, output in outputs]):
            findings[image].logits[CLASSIFIER] = logit

    def _open(self, task: str, **overrides: object) -> dict[str, Any]:
        """The parts of a bundle's inference config, with the trained weights in its network."""
        keys = self.run.config_keys(task, self.fold) | overrides | {"dataset_dir": None, "device": own_device()}
        with plain_errors():
            parser = open_bundle(self.run.bundle(task), ["inference", *self.run.tasks[task]], **keys).parser
            names = ("size", "prepare", "preprocessing", "network", "weights")
            parts = {name: parser.get_parsed_content(name) for name in names}
            parts["weights"].load(parts["network"].eval())
        return parts

    def _outputs(
        self, parts: Mapping[str, Any], items: Items, title: str
    ) -> Iterator[tuple[Item, torch.Tensor, torch.Tensor]]:
        """Each of this process's items, with the network's input and output. The network sees no mask or true box."""
        for item in tqdm(items[get_rank() :: get_world_size()], title, unit="image", disable=get_rank() > 0):
            try:
                with plain_errors():
                    data = parts["preprocessing"]({name: item[name] for name in ("image", "image_id")})
            except InputError as error:
                if not self.skip_unreadable:
                    raise
                self.failures[item["image_id"]] = str(error)
                continue
            inputs = [data[name].as_subclass(torch.Tensor) for name in ("image", "region_boxes") if name in data]
            with torch.no_grad():
                output = parts["network"](*(each[None].to(own_device()) for each in inputs))[0].cpu()
            yield item, data["image"], output
        self.failures = dict(gathered(list(self.failures.items())))


def detections_csv(findings: Mapping[str, Findings]) -> str:
    """The marked lesions, as the table that `--detections` takes."""
    return csv_text(box_columns({image: findings[image].boxes for image in sorted(findings)}))
