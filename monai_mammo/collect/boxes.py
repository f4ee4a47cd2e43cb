"""A detector's outputs: each image's boxes, kept until the epoch ends and then matched all at once.

Predicted and true boxes have the same order of axes within one loop, whether that is torchvision's (x, y) or MONAI's
(first axis, second axis). No measure depends on which it is, so the corners are taken as they come: lows, then highs.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from monai_mammo.collect.options import LoopSettings
from monai_mammo.collect.rows import Columns
from monai_mammo.errors import InputError, listing, option
from monai_mammo.evaluation.cases import Part
from monai_mammo.evaluation.kinds.boxes import match_boxes
from monai_mammo.evaluation.settings import Settings
from monai_mammo.stats.boxes import Boxes, faulty


def pick_boxes(
    images: Sequence[Mapping], box_keys: Sequence[str], score_keys: Sequence[str], class_keys: Sequence[str]
) -> list[list[object]]:
    """Each image's corners, scores and classes, as they are given; None for what is not there."""
    keys = (box_keys, score_keys, class_keys)
    return [[next((image[key] for key in names if key in image), None) for names in keys] for image in images]


def box_table(picked: Sequence, predicted: bool) -> np.ndarray:
    """One image's picked boxes, once on the host, as rows of corners, score and class. A missing class is NaN."""
    corners, scores, classes = picked
    which = "predicted" if predicted else "true"
    if corners is None or (predicted and scores is None):
        lacking, name = ("boxes", "box_key") if corners is None else ("scores", "box_score_key")
        raise InputError(f"its {which} boxes' dictionary has no {lacking}. Name their key with {option(name)}.")
    corners = np.asarray(corners, float)
    if not corners.size:
        return np.empty((0, 0))
    corners = corners[None] if corners.ndim == 1 else corners
    if corners.ndim != 2 or corners.shape[1] not in (4, 6):
        raise InputError(f"its {which} boxes have shape {corners.shape}. Give (boxes, 4), or (boxes, 6) for volumes.")
    table = np.empty((len(corners), corners.shape[1] + 2))
    table[:, :-2], table[:, -2:] = corners, (0, np.nan)
    for at, name, column in ((-2, "scores", scores if predicted else None), (-1, "classes", classes)):
        if column is not None:
            if (column := np.asarray(column)).size != len(table) or column.dtype.kind not in "biuf":
                raise InputError(f"it has {len(table)} {which} boxes and {column.size} {name}. Give each box a number.")
            table[:, at] = column.ravel()
    return table


def first_fault(tables: Sequence[np.ndarray], which: str) -> tuple[int, str] | None:
    """The first image of a batch that has an impossible box, and what is wrong with it."""
    filled = [table for table in tables if len(table)]
    if len({table.shape[1] for table in filled}) > 1:
        return 0, "its batch has boxes with 4 corners and with 6. Give every box as many."
    rows = np.concatenate(filled) if filled else np.empty((0, 6))
    if not (bad := faulty(rows[:, :-2], rows[:, -2])).any():
        return None
    row = rows[bad.argmax()]
    score = f" with the score {row[-2]:g}" if which == "predicted" else ""
    return int(np.searchsorted(np.cumsum(list(map(len, tables))), bad.argmax(), "right")), (
        f"it has the {which} box [{listing(f'{value:g}' for value in row[:-2])}]{score}. Give finite numbers, and the "
        "low corner before the high one, not a width and a height."
    )


def box_parts(columns: Columns, loop: LoopSettings, settings: Settings) -> list[Part]:
    """The typed parts of all images. `positive_class` and `ignore_label` choose among the boxes' classes."""
    widths = {table.shape[1] for name in ("found", "true") for table in columns[name] if len(table)}
    if len(widths) > 1:
        raise InputError("some boxes have 4 corners and others 6. Give predicted and true boxes as many.")
    found, true = (_boxes(columns[name], max(widths, default=6), settings) for name in ("found", "true"))
    if found.classes is None or true.classes is None:
        found, true = found._replace(classes=None), true._replace(classes=None)
    hit = loop.lesions or "centre"
    return list(match_boxes(len(columns["found"]), found, true._replace(scores=None), hit, loop.lesion_iou or 0.5))


def _boxes(tables: np.ndarray, width: int, settings: Settings) -> Boxes:
    rows = np.concatenate([np.empty((0, width)), *(table for table in tables if len(table))])
    image = np.arange(len(tables)).repeat(list(map(len, tables)))
    if np.isnan(rows[:, -1]).any():
        return Boxes(image, rows[:, :-2], rows[:, -2], None)
    kept = ~np.isin(rows[:, -1], _numbers(settings.ignore_label))
    if settings.positive_class:
        kept &= np.isin(rows[:, -1], _numbers(settings.positive_class))
    return Boxes(image[kept], rows[kept, :-2], rows[kept, -2], rows[kept, -1].astype(np.intp))


def _numbers(labels: Sequence[int | str]) -> list[float]:
    return [float(label) for label in labels if str(label).lstrip("-").replace(".", "", 1).isdecimal()]
