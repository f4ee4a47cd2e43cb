"""Writing what a trained baseline finds in new mammograms, on their original pixels."""

from pathlib import Path
from urllib.parse import quote

import numpy as np

from monai_mammo.files import check_replaceable, write_files
from monai_mammo.imaging.geometry.restore import restore_boxes, restore_mask
from monai_mammo.tables import csv_text
from monai_mammo.training.applying import FoldModels, box_columns, describe_lesions
from monai_mammo.training.choices import Choices
from monai_mammo.training.data import Item, Items
from monai_mammo.training.pictures import overlay
from monai_mammo.training.processes import on_first_process
from monai_mammo.training.runs import BaselineRun
from monai_mammo.transforms import LoadMammogram, SaveMaskd


def predict_images(
    run: BaselineRun, fold: int, items: Items, folder: Path, detections: str | None = None, overlays: bool = True
) -> dict[str, str]:
    """Write `scores.csv`, `boxes.csv`, and a mask and an overlay per image, as far as the models give them.

    Args:
        run: the baseline.
        fold: the fold whose models and thresholds to use.
        items: the images. Those from a manifest have a `geometry`, which leads back to the original file's pixels.
        folder: where the files go.
        detections: a table of boxes for the region classifier, in place of the lesion map's.
        overlays: whether to draw the overlays.

    Returns:
        The images that could not be read, each with the cause.
    """
    choices, models = Choices.read(run.choices(fold)), FoldModels(run, fold, skip_unreadable=True)
    save_mask = SaveMaskd("mask", folder / "masks")

    def save_pictures(item: Item, lesions: np.ndarray) -> None:
        lesions = lesions * (lesions.astype(float) >= choices.lesion_threshold)
        save_mask(item | {"mask": lesions[None] > 0})
        if overlays:
            image = np.asarray(LoadMammogram()(item["image"])[0])
            if item.get("geometry"):
                image, lesions = restore_mask(image, item, nearest=False), restore_mask(lesions, item)
            check_replaceable(path := folder / "overlays" / f"{_file_name(item['image_id'])}.png")
            write_files({path: overlay(image, lesions > 0, describe_lesions(lesions, {}).boxes)})

    findings = models.find_lesions(items, save_pictures)
    models.classify(items, findings, detections)
    items = [item for item in items if item["image_id"] not in models.failures]
    found, tables = [findings[item["image_id"]] for item in items], {}
    if items and (scores := choices.score_columns(found, choices.chosen)):
        tables[folder / "scores.csv"] = csv_text({"image_id": [item["image_id"] for item in items], **scores})
    if items and "segmentation" in run.tasks:
        boxes = {
            item["image_id"]: restore_boxes(each.boxes, item) if item.get("geometry") else each.boxes
            for item, each in zip(items, found)
        }
        tables[folder / "boxes.csv"] = csv_text(box_columns(boxes))
    on_first_process(lambda: write_files(tables))
    return models.failures


def _file_name(image_id: str) -> str:
    """The id itself, unless it would lead out of the folder."""
    return quote(image_id, safe="") if Path(image_id).anchor or ".." in Path(image_id).parts else image_id
