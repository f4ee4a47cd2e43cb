"""Scoring tables: `evaluate` and `froc`, and the reading that `compare` and `choose_threshold` share with them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np
from typing_extensions import Unpack

from monai_mammo.errors import InputError
from monai_mammo.evaluation.cases import Cases
from monai_mammo.evaluation.evaluate import evaluate_cases
from monai_mammo.evaluation.from_table.cases import read_cases, with_roles
from monai_mammo.evaluation.from_table.matching import read_box_tables
from monai_mammo.evaluation.kinds.boxes import BoxMatches, Hit, hit_rule, match_boxes, pair_boxes
from monai_mammo.evaluation.kinds.lesions import Lesions
from monai_mammo.evaluation.protocols import Plan, Protocols, make_plan
from monai_mammo.evaluation.result import Result
from monai_mammo.evaluation.settings import ScoringOptions, Settings
from monai_mammo.evaluation.signatures import expand_options
from monai_mammo.stats import boxes
from monai_mammo.stats import lesions as matching
from monai_mammo.tables import Table, TableSource, read_table

ColumnNames = Mapping[str, str | Sequence[str]]


@dataclass(frozen=True)
class BoxTables:
    """The arguments of `evaluate` that are about boxes."""

    detections: TableSource
    lesions: TableSource
    hit: Hit
    iou: float


def box_tables(detections: TableSource, lesions: TableSource, hit: Hit, iou: float) -> BoxTables | None:
    if (detections is None) != (lesions is None):
        raise InputError("FROC needs both the detections and the true lesions. Give the other table too.")
    return None if detections is None else BoxTables(detections, lesions, hit, iou)


def read_predictions(
    source: TableSource,
    plan: Plan,
    columns: ColumnNames | None = None,
    labels: TableSource = None,
    subset: bool = False,
    with_boxes: bool = False,
) -> Table:
    """One model's table, with its columns under our names."""
    return with_roles(source, columns, ["image_id"] * with_boxes)  # type: ignore[arg-type]


def read_models(
    sources: Sequence[TableSource],
    plan: Plan,
    columns: Sequence[ColumnNames | None],
    labels: TableSource,
    subset: bool,
    with_boxes: bool,
) -> list[Table]:
    """Each model's table. A file that has a column for each of many models is read once."""
    files: dict[str, Table] = {}
    tables = []
    for source, own in zip(sources, columns):
        paths = source if isinstance(source, list | tuple) else [source]
        if own and all(isinstance(path, str | os.PathLike) for path in paths):
            if (key := repr(source)) not in files:
                files[key] = read_table(source, [name for name in own.values() if name is not None])
            source = files[key]
        tables.append(read_predictions(source, plan, own, labels, subset, with_boxes))
    return tables


def typed_cases(table: Table, settings: Settings, given: BoxTables | None = None) -> Cases:
    """The table's cases, with the boxes that lie on its images."""
    cases = read_cases(table, settings)
    if given is None:
        return cases
    found, true = read_box_tables(given.detections, given.lesions, table)
    label = table.labels("label", settings.positive_class) if "label" in table and cases.labelled is None else None
    others = [part for part in cases.parts if not isinstance(part, Lesions | BoxMatches)]
    return replace(cases, parts=[*others, *match_boxes(len(table), found, true, given.hit, given.iou, label)])


@expand_options()
def evaluate(
    cases: TableSource,
    protocol: Protocols = None,
    *,
    columns: ColumnNames | None = None,
    labels: TableSource = None,
    subset: bool = False,
    detections: TableSource = None,
    lesions: TableSource = None,
    hit: Hit = "centre",
    iou: float = 0.5,
    **options: Unpack[ScoringOptions],
) -> Result:
    """Score a table of predictions.

    Args:
        cases: a path to a CSV or xlsx file, a list of paths to pool, a DataFrame or a dict of columns. It has
            `label`, and `score` or `prediction` or both, and may have `image_id`, `patient_id`, `study_id`,
            `laterality`, `view` and columns for subgroups.
        protocol: a protocol's name, path or dictionary, or several. By default both papers' protocols; or
            `multiclass` for more than two classes, and `detection` for boxes alone.
        columns: the table's own names for those columns, as in `{"score": "model_b"}`.
        labels: a second table that has the labels, joined by ids.
        subset: whether the predictions cover only some of the images in `labels` or `lesions`.
        detections: scored boxes on the images of `cases`, as for `froc`.
        lesions: the true boxes, as for `froc`.
        hit: as for `froc`.
        iou: as for `froc`.

    Raises:
        InputError: if the cases or the options cannot be used. The message names the case, the cause and the fix.

    Example:
        >>> import monai_mammo as mm
        >>> mm.evaluate({"label": [0, 0, 1, 1], "score": [0.1, 0.6, 0.4, 0.9]})["auc"]
        0.75
    """
    plan, given = make_plan(protocol, **options), box_tables(detections, lesions, hit, iou)
    table = read_predictions(cases, plan, columns, labels, subset, given is not None)
    return evaluate_cases(lambda settings: typed_cases(table, settings, given), plan)


@dataclass(frozen=True)
class FrocCurve:
    """Lesion sensitivity against false positives per image."""

    _froc: matching.Froc

    def sensitivity(self, false_positives_per_image: float) -> float:
        """The share of lesions found at this rate: linear across tied scores, and level past the last detection."""
        if not isinstance(false_positives_per_image, Real) or not false_positives_per_image >= 0:
            raise InputError(f"the rate is {false_positives_per_image!r}. Give false positives per image, 0 or more.")
        return float(self._froc.sensitivity(false_positives_per_image))

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The corners of the curve: false positives per image, and sensitivity."""
        return self._froc.curve()

    def __repr__(self) -> str:
        return f"FrocCurve(lesions={self._froc.lesions:.0f}, images={self._froc.images:.0f})"


def froc(
    detections: TableSource, lesions: TableSource, n_images: int, hit: Hit = "centre", *, iou: float = 0.5
) -> FrocCurve:
    """The FROC curve of scored boxes. For intervals and a report, give the same tables to `evaluate`.

    From the highest score down, each detection finds at most one lesion. A second hit on a lesion is neither true nor
    false.

    Args:
        detections: a table of `image_id`, `xmin`, `ymin`, `xmax`, `ymax` and `score`.
        lesions: the true boxes, likewise but without scores.
        n_images: how many images were searched, including those without lesions or detections.
        hit: `"centre"`, where a detection's centre lies in the lesion's box, or `"iou"`.
        iou: the least intersection over union of a hit under `"iou"`.

    Example:
        >>> import monai_mammo as mm
        >>> box = {"image_id": "a", "xmin": 10, "ymin": 10, "xmax": 50, "ymax": 50}
        >>> mm.froc([box | {"score": 0.9}], [box, box | {"image_id": "b"}], n_images=4).sensitivity(1)
        0.5
    """
    if not isinstance(n_images, Integral) or n_images < 1:
        raise InputError(f"n_images is {n_images!r:.80}. Give the number of images that were searched.")
    least_iou = hit_rule(hit, iou)
    found, true = read_box_tables(detections, lesions, n_images)
    if not len(true.image):
        raise InputError("the table of lesions has no boxes, so sensitivity is undefined. Give at least one.")
    pairs = pair_boxes(max(found.image.max(initial=0), true.image.max()) + 1, found, true)
    return FrocCurve(matching.froc(boxes.froc_marks(found, true, pairs, least_iou), n_images))
