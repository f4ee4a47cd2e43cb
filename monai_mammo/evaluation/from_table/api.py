"""`evaluate` and `froc`."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from typing_extensions import Unpack

from monai_mammo.errors import InputError
from monai_mammo.evaluation.evaluate import evaluate_cases
from monai_mammo.evaluation.from_table.matching import BoxSources, box_sources
from monai_mammo.evaluation.from_table.model import TableOptions, read_model, split_options
from monai_mammo.evaluation.from_table.roles import Columns, Naming
from monai_mammo.evaluation.kinds.boxes import Hit, hit_rule, pair_boxes
from monai_mammo.evaluation.protocols import Protocols, make_plan
from monai_mammo.evaluation.result import Result
from monai_mammo.evaluation.settings import ScoringOptions
from monai_mammo.evaluation.signatures import expand_options
from monai_mammo.stats import boxes
from monai_mammo.stats import lesions as matching
from monai_mammo.tables import TableSource


class EvaluateOptions(TableOptions, ScoringOptions, total=False):
    """The options for reading and scoring one model's table."""


@expand_options()
def evaluate(
    cases: TableSource,
    protocol: Protocols = None,
    *,
    columns: Columns | None = None,
    detections: TableSource | None = None,
    lesions: TableSource | None = None,
    hit: Hit = "centre",
    iou: float = 0.5,
    **options: Unpack[EvaluateOptions],
) -> Result:
    """Score a table of predictions.

    Args:
        cases: a path to a CSV, xlsx or Parquet file, a list of paths to pool, a DataFrame or a dict of columns. It has
            `label`, and `score` or `prediction` or both, and may have `image_id`, `patient_id`, `study_id`,
            `laterality`, `view` and columns for subgroups.
        protocol: a protocol's name, path or dictionary, or several. By default both papers' protocols; or
            `multiclass` for more than two classes, and `detection` for boxes alone.
        columns: the tables' own names for their columns, as in `{"score": "model_b"}`. The usual ones, such as
            `y_true` and `y_prob`, need not be given.
        detections: scored boxes on the images of `cases`, as for `froc`.
        lesions: the true boxes, as for `froc`.
        hit: as for `froc`.
        iou: as for `froc`.

    Raises:
        InputError: if the cases or the options cannot be used. The message names the case, the cause and the fix.

    Examples:
        >>> import monai_mammo as mm
        >>> mm.evaluate({"label": [0, 0, 1, 1], "score": [0.1, 0.6, 0.4, 0.9]})["auc"]
        0.75
    """
    layout, scoring = split_options(options)
    plan = make_plan(protocol, **scoring)
    model = read_model(cases, plan, columns, layout, box_sources(detections, lesions, hit, iou))
    return evaluate_cases(model.cases, plan)


@dataclass(frozen=True)
class FrocCurve:
    """Lesion sensitivity against false positives per image."""

    _froc: matching.Froc

    def sensitivity(self, false_positives_per_image: float) -> float:
        """The share of lesions found at this rate: linear across tied scores, and flat after the last detection."""
        if not isinstance(false_positives_per_image, Real) or not false_positives_per_image >= 0:
            raise InputError(f"the rate is {false_positives_per_image!r}. Give false positives per image, 0 or more.")
        return float(self._froc.sensitivity(false_positives_per_image))

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The corners of the curve: false positives per image, and sensitivity."""
        return self._froc.curve()

    def __repr__(self) -> str:
        return f"FrocCurve(lesions={self._froc.lesions:.0f}, images={self._froc.images:.0f})"


def froc(
    detections: TableSource,
    lesions: TableSource,
    n_images: int,
    hit: Hit = "centre",
    *,
    iou: float = 0.5,
    columns: Columns | None = None,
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
        columns: the tables' own names for their columns, as in `{"image_id": "file", "detections_score": "p"}`.

    Examples:
        >>> import monai_mammo as mm
        >>> box = {"image_id": "a", "xmin": 10, "ymin": 10, "xmax": 50, "ymax": 50}
        >>> mm.froc([box | {"score": 0.9}], [box, box | {"image_id": "b"}], n_images=4).sensitivity(1)
        0.5
    """
    if not isinstance(n_images, Integral) or n_images < 1:
        raise InputError(f"n_images is {n_images!r:.80}. Give the number of images that were searched.")
    least_iou = hit_rule(hit, iou)
    naming = Naming(columns, ["detections", "lesions"])
    found, true = BoxSources(detections, lesions, hit, iou).read(naming).numbered(n_images)
    naming.check_found()
    if not len(true.image):
        raise InputError("the table of lesions has no boxes, so sensitivity is undefined. Give at least one.")
    pairs = pair_boxes(max(found.image.max(initial=0), true.image.max()) + 1, found, true)
    return FrocCurve(matching.froc(boxes.froc_marks(found, true, pairs, least_iou), n_images))
