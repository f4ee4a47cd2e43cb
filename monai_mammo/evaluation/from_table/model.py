"""One model's tables, read and joined, and the typed cases that they give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import TypedDict

from monai_mammo.errors import InputError, column_option, option, unknown
from monai_mammo.evaluation import levels
from monai_mammo.evaluation.cases import Cases
from monai_mammo.evaluation.from_table import label_table, predictions
from monai_mammo.evaluation.from_table.binary import binary_labels
from monai_mammo.evaluation.from_table.label_cells import labelled_rows, one_head, without_one_hot
from monai_mammo.evaluation.from_table.labels import read_labels
from monai_mammo.evaluation.from_table.matching import BoxSources, BoxTables
from monai_mammo.evaluation.from_table.roles import MARKERS, OUTPUTS, Columns, Naming, check_found_in_models
from monai_mammo.evaluation.kinds.boxes import BoxMatches
from monai_mammo.evaluation.kinds.lesions import Lesions
from monai_mammo.evaluation.labels import Binary, Classes
from monai_mammo.evaluation.measures import PARTS
from monai_mammo.evaluation.protocols import ScoringPlan
from monai_mammo.evaluation.settings import CHECKS, POOLINGS, Pooling, Settings, words
from monai_mammo.tables import Table, TableSource

IMAGE_NUMBER = "patch_image"  # the column that says which image's patches a row stands for


class TableOptions(TypedDict, total=False):
    """The options that say how tables are laid out.

    Attributes:
        labels: a second table with the labels, or a public data set's own table. It is joined by ids.
        subset: whether the predictions may cover only some of the images in `labels` or `lesions`.
        views: where each row is an exam, what the second axis of its arrays holds, such as `("L", "R")` or
            `("L-CC", "R-CC", "L-MLO", "R-MLO")`.
        channel: where each row has the scores of several heads, the one to score.
        patch_pooling: where rows with one `image_id` are patches of that image, how to combine their scores.
    """

    labels: TableSource | None
    subset: bool | None
    views: Sequence[str] | None
    channel: int | None
    patch_pooling: Pooling | None


def split_options(options: TableOptions) -> tuple[TableOptions, dict]:
    """The options about tables, checked, and all the others."""
    own: Any = dict(options)
    scoring = {name: own.pop(name) for name in options if name in CHECKS}
    for name in own:
        if name not in TableOptions.__annotations__:
            raise unknown("option", name, ["columns", *TableOptions.__annotations__, *CHECKS])
    if own.get("patch_pooling") not in (None, *POOLINGS):
        raise unknown(option("patch_pooling"), own["patch_pooling"], POOLINGS)
    if own.get("channel") is not None and not isinstance(own["channel"], Integral):
        raise InputError(f"{option('channel')} is {own['channel']!r:.80}. Give a head's index, such as 1.")
    return own, scoring


class Answers(NamedTuple):
    """A classifier's share of `Cases`."""

    labels: Binary | Classes | None
    labelled: np.ndarray | None
    notes: list[str]


@dataclass(frozen=True)
class Model:
    """One model's predictions.

    Attributes:
        table: one row per image, with its columns under our names. Its rows may be put in another order.
        options: how it was read.
        patches: all the rows, where several make one image.
        boxes: the detections and the lesions, if they were given.
    """

    table: Table
    options: TableOptions
    patches: Table | None = None
    boxes: BoxTables | None = None

    def cases(self, settings: Settings) -> Cases:
        """Check every column that scoring reads."""
        table = self.table
        parts = [part.from_columns(table) for part in PARTS if part.marker in table]
        labels, labelled, said = self._labels(table, settings) if self.patches is None else self._of_patches(settings)
        if self.boxes is not None:
            matched = self.boxes.match(table, self._truth(labels, labelled, settings))
            parts = [*(part for part in parts if not isinstance(part, Lesions | BoxMatches)), *matched]
        return Cases(table, labels, parts, labelled, (*table.notes, *said, *(self.boxes.notes if self.boxes else ())))

    def _labels(self, table: Table, settings: Settings) -> Answers:
        if "label" not in table:
            return Answers(None, None, [])
        if (channel := self.options.get("channel")) is not None:
            table, settings = one_head(table, channel, settings)
        table = without_one_hot(table)
        if (labelled := labelled_rows(table, settings)) is not None:
            table = table.take(np.flatnonzero(labelled))
        if not (len(table) and table.has_any(OUTPUTS)):
            return Answers(None, labelled, [])
        labels, notes = read_labels(table, settings)
        return Answers(labels, labelled, notes)

    def _truth(
        self, labels: Binary | Classes | None, labelled: np.ndarray | None, settings: Settings
    ) -> np.ndarray | None:
        """Which images are positive for a detector's AUC, if the table says so."""
        if "label" not in self.table or isinstance(labels, Classes):
            return None
        rows = np.arange(len(self.table)) if labelled is None else np.flatnonzero(labelled)
        truth = np.zeros(len(self.table), dtype=bool)
        truth[rows] = labels.label if labels else binary_labels(self.table.take(rows), settings)[0]
        return truth

    def _of_patches(self, settings: Settings) -> Answers:
        """An image is positive if any patch is, and has a label if any patch has."""
        assert self.patches is not None
        patches, known, notes = self._labels(self.patches, settings)
        row_of_image = np.argsort(self.table.raw(IMAGE_NUMBER))
        row = row_of_image[self.patches.raw(IMAGE_NUMBER)][slice(None) if known is None else known]
        labelled = np.bincount(row, minlength=len(self.table)) > 0
        unit, pooling = (labelled.cumsum() - 1)[row], str(self.options["patch_pooling"])
        if isinstance(patches, Classes):
            patches = levels.pool_classes(patches, unit, pooling)
        elif patches is not None:
            if patches.scores is None:
                raise InputError(f"{self.table.source}: pooling patches needs their scores. Add a score column.")
            patches = levels.pool_binary(patches, unit, pooling)
        return Answers(patches, None if labelled.all() else labelled, notes)


def read_models(
    sources: Sequence[TableSource],
    plan: ScoringPlan,
    columns: Sequence[Columns | None],
    options: TableOptions,
    boxes: Sequence[BoxSources | None],
) -> list[Model]:
    """Each model's tables. A file that serves several models is read once."""
    files: dict[object, Table] = {}
    labels, models, namings = options.get("labels"), [], []
    others = len(set(map(_identity, sources))) > 1
    for source, own, box_sources in zip(sources, columns, boxes):
        tables = ["cases", *["labels"] * (labels is not None), *["detections", "lesions"] * bool(box_sources)]
        naming = Naming(own, tables, others)
        key = _identity(source)
        files[key] = predictions.read_rows(files.get(key, source), naming)
        views = options.get("views")
        table = predictions.with_roles(files[key], naming, plan, views if views is None else words("views", views))
        if "image_id" in table and not options.get("patch_pooling"):
            predictions.check_images(table)
        if labels is not None:
            labels = label_table.read_rows(labels, naming)
            table = label_table.join_labels(table, labels, naming, plan, bool(options.get("subset")))
        predictions.check_folds(table)
        predictions.check_runs_in_one_table(table, plan)
        predictions.check_one_model(table, naming)
        model = Model(predictions.with_exam_ids(table), options)
        if box_sources:
            model = replace(model, boxes=box_sources.read(naming, bool(options.get("subset"))))
        namings.append(naming)
        models.append(model)
    check_found_in_models(namings, [model.table for model in models])
    return list(map(_with_patches, models)) if options.get("patch_pooling") else models


def _identity(source: TableSource) -> object:
    """What is equal for two mentions of one table."""
    if isinstance(source, list | tuple) and source and isinstance(source[0], str | PurePath):
        return tuple(map(_identity, source))
    return str(source) if isinstance(source, str | PurePath) else id(source)


def read_model(
    source: TableSource,
    plan: ScoringPlan,
    columns: Columns | None,
    options: TableOptions,
    boxes: BoxSources | None = None,
) -> Model:
    return read_models([source], plan, [columns], options, [boxes])[0]


def _with_patches(model: Model) -> Model:
    table = model.table
    if "image_id" not in table or table.has_any(MARKERS):
        raise InputError(
            f"{table.source}: {option('patch_pooling')} joins the scores of rows with one image id, so it needs "
            f"such ids and no masks. Name their column, as in {column_option('image_id')}."
        )
    image = levels.group_codes(table, ["image_id"])
    rows = levels.one_row_each(image)
    for name in "patient_id", "study_id", "laterality", "view":
        if name in table:
            codes = table.groups(name)[0]
            table.check(
                codes != codes[rows][image],
                name,
                "but another patch of that image has another. Give each image its own id.",
            )
    patches = table.with_columns({IMAGE_NUMBER: (IMAGE_NUMBER, image)})
    note = f"Patches: {len(table):,} were pooled into {len(rows):,} images by their {model.options['patch_pooling']}."
    return replace(model, table=patches.take(rows).with_note(note), patches=patches)
