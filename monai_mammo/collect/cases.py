"""From all the ranks' rows to the typed cases that `evaluation` scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from monai_mammo.collect.answers import Reading, merge_readings
from monai_mammo.collect.batch import Seen
from monai_mammo.collect.boxes import box_parts
from monai_mammo.collect.ids import number_repeats
from monai_mammo.collect.masks import MaskReader
from monai_mammo.collect.options import LoopSettings
from monai_mammo.collect.rows import Columns
from monai_mammo.collect.scores import first_is_positive, read_classifier
from monai_mammo.collect.views import kept_views, view_ids
from monai_mammo.errors import InputError, column_option, option
from monai_mammo.evaluation import levels
from monai_mammo.evaluation.cases import Cases, Part, id_table
from monai_mammo.evaluation.kinds.overlap import Masks
from monai_mammo.evaluation.labels import Binary, Classes
from monai_mammo.evaluation.outputs import read_outputs
from monai_mammo.evaluation.pooled import averages_scores
from monai_mammo.evaluation.protocols import ScoringPlan
from monai_mammo.evaluation.scores import Scores
from monai_mammo.evaluation.settings import Pooling, Settings
from monai_mammo.tables import Table
from monai_mammo.tables.ids import file_ids

OUTPUT_COLUMNS = ("values", "scores", "label", "mask", "lesions", "lesion_map", "boundary", "found", "true")


class CaseMaker:
    """Reads one evaluation's rows. A row gives one case, one for each of its views, or a patch of one.

    Args:
        columns: the rows.
        seen: how each rank read its batches.
        loop: the options.
        masks: what measured the masks, if there are any.
        allow_repeats: whether an `image_id` may occur more than once.
        name: what messages call the cases by.

    Attributes:
        per_row: how many cases or patches one row gives.
    """

    def __init__(
        self,
        columns: Columns,
        seen: Sequence[Seen],
        loop: LoopSettings,
        masks: MaskReader | None,
        allow_repeats: bool,
        name: str,
    ) -> None:
        self._columns, self._loop = columns, loop
        self._reading = merge_readings({reading for each in seen for reading in each.scores})
        self.per_row = len(kept_views(loop)) or 1
        if loop.views and (masks or "found" in columns):
            raise InputError(f"{option('views')} is for class scores. Give masks and boxes with one image per row.")
        self._ids = self._id_table(name, allow_repeats)
        self._image = self._patch_images() if loop.patch_pooling else None
        self._labelled: np.ndarray | None = None
        self._parts: list[Part] = []
        self._notes: list[str] = []
        if masks:
            readings = {reading for each in seen for reading in each.masks}
            self._parts, self._notes = masks.parts(columns, readings, any(each.probabilities_left for each in seen))

    def _id_table(self, name: str, allow_repeats: bool) -> Table:
        ids = {key: column for key, column in self._columns.items() if key not in OUTPUT_COLUMNS}
        rows, paths = len(next(iter(self._columns.values()))), ids.pop("path", None)
        from_files = "image_id" not in ids and paths is not None and all(paths) and not isinstance(paths[0], tuple)
        if from_files:
            ids["image_id"] = np.array(file_ids(paths.tolist(), whole_path=True), object)  # type: ignore[union-attr]
        patches = self._loop.patch_pooling
        if "image_id" in ids and (from_files or allow_repeats) and not patches and isinstance(ids["image_id"][0], str):
            ids["image_id"] = np.asarray(number_repeats(ids["image_id"].tolist()), object)
        views = [view for view in self._loop.views if view]
        breasts = bool(views) and not any(projection for _, projection in views)
        ids = view_ids(ids, rows, self._loop) if views else ids
        table = id_table(ids, rows * self.per_row, name, unit="breast" if breasts else "image")
        if "image_id" in table and not (patches or from_files or allow_repeats):
            try:
                table.check_unique("image_id")
            except InputError as error:
                advice = f"If those rows are patches of one image, set {option('patch_pooling', 'max')} or 'mean'."
                raise InputError(f"{error} {advice}") from None
        return table

    def _patch_images(self) -> np.ndarray:
        """The image of each patch."""
        if "image_id" not in self._ids:
            raise InputError(
                f"{option('patch_pooling')} needs to know each patch's image. Give each item an image_id, or name its "
                f"key with {column_option('image_id')}."
            )
        if {"lesions", "boundary", "found"} & self._columns.keys():
            raise InputError(
                f"lesions and boundaries cannot be measured on patches. Join the patches in the loop, as MONAI's "
                f"SlidingWindowInferer does, and leave out {option('patch_pooling')}."
            )
        image = levels.group_codes(self._ids, ["image_id"])
        first = levels.one_row_each(image)[image]
        for name in self._ids.values:
            text = self._ids.text(name)
            self._ids.check(
                text != text[first], name, "but another patch of its image has another. Check the image_id."
            )
        return image

    def read(self, settings: Settings) -> Cases:
        """The cases, as these settings read them."""
        labels = labelled = None
        if "values" in self._columns:
            outputs = read_classifier(self._columns, self._reading, self._ids, self._loop, settings)
            labels, labelled = read_outputs(self._ids, outputs, settings)
        parts = box_parts(self._columns, self._loop, settings) if "found" in self._columns else self._parts
        cases = Cases(self._ids, labels, parts, labelled, self._notes)
        if self._image is not None and self._loop.patch_pooling:
            cases = _join_patches(cases, self._image, self._loop.patch_pooling, self._reading, settings)
        self._labelled = cases.labelled
        return cases

    def with_own_threshold(self, plan: ScoringPlan) -> ScoringPlan:
        """The plan in which the loop's own threshold also applies to the mean score of a breast, exam or patient."""
        steps = []
        for settings, protocols in plan.steps:
            if settings.threshold is None and averages_scores(settings):
                labels = None if self._reading.cut is None else self.read(settings).labels
                if isinstance(labels, Binary):
                    settings = replace(settings, threshold=_own_threshold(self._reading, labels.scores, settings))
            steps.append((settings, protocols))
        return replace(plan, steps=steps)

    def to_rows(self, values: np.ndarray) -> np.ndarray:
        """Values of the scored cases as (rows, `per_row`). An ignored case has NaN, and a patch its image's value."""
        if self._labelled is not None and len(values) < len(self._labelled):
            values, scored = np.full(len(self._labelled), np.nan), values
            values[self._labelled] = scored
        return (values if self._image is None else values[self._image]).reshape(-1, self.per_row)


def _own_threshold(reading: Reading, scores: Scores | None, settings: Settings) -> float | None:
    """The loop's threshold as a probability of the positive class, if one was seen."""
    if (cut := reading.cut) is None or reading.unseen or not (scores and scores.probable):
        return None
    if reading.scale == "log_probabilities" or scores.activation == "exp":
        cut = float(np.exp(cut))
    elif scores.kind == "logit" and reading.scale != "probabilities":
        cut = float(expit(cut))
    return cut if 0 <= cut <= 1 and not first_is_positive(settings) else None


def _join_patches(patches: Cases, image: np.ndarray, pooling: Pooling, reading: Reading, settings: Settings) -> Cases:
    """An image is positive if any of its patches is. Its pixel counts are their sums."""
    labels, labelled = patches.labels, patches.labelled
    unit = image if labelled is None else np.unique(image[labelled], return_inverse=True)[1]
    if isinstance(labels, Classes):
        labels = levels.pool_classes(labels, unit, pooling)
    elif isinstance(labels, Binary):
        decisions = Scores(np.asarray(labels.prediction, float), "probability", "none", "hard 0/1 predictions")
        labels = levels.pool_binary(replace(labels, scores=labels.scores or decisions), unit, pooling)
        if (
            pooling == "mean"
            and labels.scores
            and (cut := _own_threshold(reading, labels.scores, settings)) is not None
        ):
            labels = replace(labels, prediction=labels.scores.value >= cut)
    parts = [
        replace(part, counts=np.column_stack([np.bincount(image, column) for column in part.counts.T]))
        for part in patches.parts
        if isinstance(part, Masks)
    ]
    note = (
        f"Patches: {len(image):,} were joined into images by their {'highest' if pooling == 'max' else 'mean'} score."
    )
    labelled = None if labelled is None else levels.highest(labelled, image)
    return Cases(patches.ids.take(levels.one_row_each(image)), labels, parts, labelled, [*patches.notes, note])
