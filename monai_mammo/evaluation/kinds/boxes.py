"""A detector's boxes: matching them, COCO's mean average precision, and each image's best box as its score."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import nan
from numbers import Real
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from monai_mammo.errors import InputError, listing, option, unknown
from monai_mammo.evaluation.cases import Columns, Part
from monai_mammo.evaluation.kinds import lists
from monai_mammo.evaluation.kinds.base import Kind, Measure
from monai_mammo.evaluation.kinds.lesions import Lesions
from monai_mammo.evaluation.labels import Binary
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.scores import Scores, are_probabilities
from monai_mammo.evaluation.settings import MAX_CLASSES
from monai_mammo.stats import boxes, classes, curves
from monai_mammo.stats.bootstrap import Tally, joined
from monai_mammo.stats.boxes import IOU_THRESHOLDS, Boxes
from monai_mammo.stats.curves import Sweep
from monai_mammo.tables import Table

if TYPE_CHECKING:
    from monai_mammo.evaluation.groups import Group

Hit = Literal["centre", "iou"]
HITS = ("centre", "iou")
MAX_PAIRS = 20_000_000
BEST_BOX = "the score of each image's best box"
BOX_COLUMNS = ("box_scores", "box_matches", "box_classes", "true_box_classes", "box_image_label")


@dataclass(frozen=True)
class BoxMatches(Part):
    """What COCO's measures need of each box. The first four have one value per detection.

    Attributes:
        image: the row of its image.
        scores: its score.
        matches: bit t is set if it matches a true box at the t-th of COCO's ten IoU thresholds.
        classes: its class.
        true_image: the row of each true box's image.
        true_classes: the class of each true box.
        label: whether each image is positive.
    """

    image: np.ndarray
    scores: np.ndarray
    matches: np.ndarray
    classes: np.ndarray
    true_image: np.ndarray
    true_classes: np.ndarray
    label: np.ndarray

    marker = BOX_COLUMNS[1]
    column_names = "|".join(BOX_COLUMNS)

    def take(self, rows: np.ndarray) -> "BoxMatches":
        kept, image = lists.select(self.image, rows, len(self.label))
        true, true_image = lists.select(self.true_image, rows, len(self.label))
        found = (values[kept] for values in (self.scores, self.matches, self.classes))
        return BoxMatches(image, *found, true_image, self.true_classes[true], self.label[rows])  # type: ignore[call-arg]

    def columns(self) -> Columns:
        cells = [
            lists.to_cells(values, self.image, len(self.label)) for values in (self.scores, self.matches, self.classes)
        ]
        true = lists.to_cells(self.true_classes, self.true_image, len(self.label))
        return dict(zip(BOX_COLUMNS, [*cells, true, self.label.astype(int)]))

    @classmethod
    def from_columns(cls, table: Table) -> "BoxMatches":
        (scores, image), (matches, _), (kinds, _), (true, true_image) = read = [
            lists.from_cells(table, name) for name in BOX_COLUMNS[:4]
        ]
        sizes = [np.bincount(rows, minlength=len(table)) for _, rows in read]
        for name, size in zip(BOX_COLUMNS[1:3], sizes[1:]):
            table.check(size != sizes[0], name, "but it needs one number for each of the box_scores.")
        label = table.labels(BOX_COLUMNS[4])
        return cls(image, scores, matches.astype(int), kinds.astype(int), true_image, true.astype(int), label)

    def sort_keys(self) -> list[np.ndarray]:
        return [*lists.sums((np.tanh(self.scores), self.matches), self.image, len(self.label)), self.label]

    def truth(self) -> np.ndarray:
        return 2 * np.bincount(self.true_image, minlength=len(self.label)) + self.label

    def by_best_box(self) -> Binary:
        """The detector as a classifier. An image without a box ranks below every image with one."""
        low, high = self.scores.min(initial=1), self.scores.max(initial=0)
        best = np.full(len(self.label), 0.0 if low > 0 else low - 1)
        np.maximum.at(best, self.image, self.scores)
        kind: Literal["probability", "raw"] = "probability" if low > 0 and are_probabilities(low, high) else "raw"
        return Binary(self.label, Scores(best, kind, "none", BEST_BOX))


def hit_rule(hit: str, iou: float) -> float | None:
    """The least IoU of a hit, or None where a detection hits by its centre."""
    if (rule := str(hit).lower().replace("center", "centre")) not in HITS:
        raise unknown("hit rule", hit, HITS)
    if not isinstance(iou, Real) or not 0 < iou <= 1:
        raise InputError(f"{option('iou')} is {iou!r}. Give the least overlap of a hit, above 0 and at most 1.")
    return iou if rule == "iou" else None


def pair_boxes(n_images: int, found: Boxes, true: Boxes) -> boxes.Pairs:
    """Every detection with every true box of its image, unless there are too many."""
    if (total := np.bincount(true.image, minlength=n_images)[found.image].sum()) > MAX_PAIRS:
        limit = f"over the limit of {MAX_PAIRS:,}"
        raise InputError(f"detections and lesions make {total:,} pairs, {limit}. Keep each image's best detections.")
    return boxes.pair_up(found, true, n_images)


def match_boxes(
    n_images: int, found: Boxes, true: Boxes, hit: Hit = "centre", iou: float = 0.5, label: np.ndarray | None = None
) -> tuple[Lesions, BoxMatches]:
    """The parts of `Cases` for a detector. Classes count for COCO's measures, and only if both sides have them.

    Args:
        n_images: how many images were searched.
        found: the detections, with scores.
        true: the lesions.
        hit: how a detection finds a lesion, for FROC.
        iou: the least overlap under `hit="iou"`.
        label: whether each image is positive. By default, those with a true box are.
    """
    least_iou, pairs = hit_rule(hit, iou), pair_boxes(n_images, found, true)
    if found.classes is None or true.classes is None:
        found, true = (each._replace(classes=np.zeros(len(each.image), np.intp)) for each in (found, true))
    assert found.scores is not None and found.classes is not None and true.classes is not None
    rule = "its centre lies in the lesion's box" if least_iou is None else f"their IoU is at least {iou:g}"
    lesions = Lesions(
        boxes.froc_marks(found, true, pairs, least_iou), n_images, f"A detection hits a lesion if {rule}."
    )
    kept, matches = boxes.coco_matches(found, true, pairs)
    label = np.bincount(true.image, minlength=n_images) > 0 if label is None else label
    image, scores, kinds = found.image[kept], found.scores[kept].astype(float), found.classes[kept].astype(np.intp)
    return lesions, BoxMatches(image, scores, matches, kinds, true.image, true.classes.astype(np.intp), label)


class Precisions(NamedTuple):
    """The average precision of each class at each IoU threshold."""

    values: np.ndarray  # (..., thresholds, classes)
    true_boxes: np.ndarray


def _by_class(pooled: PooledCases) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each true class: its detections' images and matches by falling score, and its true boxes' images."""
    part = pooled.cases.part(BoxMatches)
    order = np.argsort(-part.scores)
    if (np.diff(part.scores[order]) == 0).any():  # COCO breaks ties by image id; shorter first keeps 9 before 10
        place = np.arange(len(part.label))
        if "image_id" in pooled.ids:
            codes, names = pooled.ids.groups("image_id")
            place = (np.array(list(map(len, names))) * len(names))[codes] + codes
        order = np.lexsort((place[part.image], -part.scores))
    if len(present := np.unique(part.true_classes)) > MAX_CLASSES:
        raise InputError(f"the true boxes have {len(present):,} classes, over the limit of {MAX_CLASSES}.")
    for kind in present if len(present) else [0]:
        own = order[part.classes[order] == kind]
        yield part.image[own], part.matches[own], part.true_image[part.true_classes == kind]


def _precisions(sweeps: list[Sweep], true_boxes: np.ndarray) -> Precisions:
    """`sweeps` runs through the thresholds for each class in turn. `true_boxes` has the classes on its last axis."""
    count = len(IOU_THRESHOLDS)
    each = [boxes.average_precision(sweep, true_boxes[..., i // count]) for i, sweep in enumerate(sweeps)]
    values = np.stack(each, axis=-1).reshape(*true_boxes.shape, count).swapaxes(-1, -2)
    return Precisions(values, true_boxes.sum(axis=-1))


def _hits(matches: np.ndarray) -> list[np.ndarray]:
    return [(matches & (1 << bit)) > 0 for bit in range(len(IOU_THRESHOLDS))]


class BoxPrecision(Kind[Precisions]):
    name, needs, part = "boxes", "a detector's boxes and the true boxes", BoxMatches
    measures = {
        "map_50": Measure("mAP at IoU 0.5", lambda p: classes.macro(p.values[..., 0, :]), "true_boxes", 1.0, nan),
        "map": Measure("mAP, IoU 0.5 to 0.95", lambda p: classes.macro(p.values).mean(axis=-1), "true_boxes", 0.5, nan),
    }

    def tally(self, pooled: PooledCases, exact: bool) -> Tally[Precisions]:
        ranked = list(_by_class(pooled))
        every = joined(
            [
                curves.sweep_tally(-np.arange(len(image), dtype=float), hit, image, exact)
                for image, matches, _ in ranked
                for hit in _hits(matches)
            ]
        )
        parts = [*every.parts, *((true, every.size + slot, 1.0) for slot, (_, _, true) in enumerate(ranked))]
        return Tally(every.size + len(ranked), parts, lambda t: _precisions(every.read(t), t[..., every.size :]))

    def summarize(self, pooled: PooledCases) -> Precisions:
        values, true_boxes = [], 0.0
        for _, matches, true in _by_class(pooled):
            place = np.flatnonzero(matches)  # only these can be steps, at any threshold
            found = np.array(_hits(matches[place]), dtype=float)
            false, positives = place + 1 - found.cumsum(axis=1), found.sum(axis=1)
            sweep = Sweep(-place, found, false, false, positives, len(matches) - positives)
            values.append(boxes.average_precision(sweep, np.array(len(true), dtype=float)))
            true_boxes += len(true)
        return Precisions(np.column_stack(values), np.array(true_boxes))

    def warnings(self, group: "Group") -> Iterator[str]:
        part = group.pooled.cases.part(BoxMatches)
        if len(part.true_classes) and len(odd := np.setdiff1d(part.classes, part.true_classes)):
            yield (
                f"no true box has class {listing(odd)}, so mAP leaves out the detections of that class. Check that the "
                "detections and the true boxes number their classes in the same way."
            )

    def methods(self, group: "Group") -> Iterator[str]:
        yield (
            "Mean average precision (mAP) followed COCO: precision was interpolated at 101 recalls, with at most "
            f"{boxes.MAX_DETECTIONS} detections per image and class, and averaged over the classes."
        )


BOXES = BoxPrecision()
