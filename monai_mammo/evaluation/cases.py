"""Typed cases: what a loop or a table hands over to be scored, with one row per image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Self

from monai_mammo.evaluation.labels import Binary, Classes
from monai_mammo.tables import Table
from monai_mammo.tables.table import column_key

IDS = ("image_id", "patient_id", "study_id", "laterality", "view")
IGNORED = "ignored"  # in predictions.csv: the label of an image that is scored only for its masks or lesions

Columns = dict[str, Sequence[object] | np.ndarray]


class Part:
    """What is kept of one kind of output beside labels, such as the pixel counts of masks, for every image."""

    marker = ""  # the column by which a stored table shows that it has this part
    column_names = ""  # a regular expression for the names of all its columns

    def take(self, rows: np.ndarray) -> Self:
        """The part for these images."""
        raise NotImplementedError

    def columns(self) -> Columns:
        """Its columns in `predictions.csv`."""
        raise NotImplementedError

    @classmethod
    def from_columns(cls, table: Table) -> Self:
        """The inverse of `columns`."""
        raise NotImplementedError

    def sort_keys(self) -> list[np.ndarray]:
        """Numbers for each image that differ wherever a measure could distinguish two images."""
        raise NotImplementedError

    def truth(self) -> np.ndarray:
        """A number for each image that depends on the truth alone, so that it is the same for every model."""
        raise NotImplementedError

    def per_image(self) -> dict[str, np.ndarray]:
        """The measures that have a value for each image."""
        return {}


SomePart = TypeVar("SomePart", bound=Part)


def id_table(columns: Mapping[str, ArrayLike], size: int, source: str = "cases", unit: str = "image") -> Table:
    """The ids and subgroup columns of `size` images, or of another `unit`. Messages call the cases by `source`."""
    values = {column_key(name): np.asarray(column) for name, column in columns.items()}
    return Table(source, values, {column_key(name): name for name in columns}, size, unit=unit)


@dataclass(frozen=True)
class Cases:
    """Checked outputs and truths.

    Attributes:
        ids: each image's ids and subgroups, and any other columns that came with them.
        labels: the classifier's answers for the images that are `labelled`.
        parts: the other kinds of output, for all images.
        labelled: False for each image whose label is in `ignore_label`; None if there is none.
        notes: sentences for the result about how the cases were read.
        ignored: how many images were left out altogether.
    """

    ids: Table
    labels: Binary | Classes | None = None
    parts: Sequence[Part] = ()
    labelled: np.ndarray | None = None
    notes: Sequence[str] = ()
    ignored: int = 0

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, kind: type[SomePart]) -> SomePart | None:
        """The part of this type, if there is one."""
        return next((part for part in self.parts if isinstance(part, kind)), None)

    def part(self, kind: type[SomePart]) -> SomePart:
        """The part of this type, which must be there."""
        return next(part for part in self.parts if isinstance(part, kind))

    def take(self, rows: np.ndarray) -> "Cases":
        """The cases of these images."""
        parts = [part.take(rows) for part in self.parts]
        if self.labelled is None:
            return Cases(self.ids.take(rows), self.labels and self.labels.take(rows), parts)
        known = self.labelled[rows]
        labels = self.labels and self.labels.take((self.labelled.cumsum() - 1)[rows[known]])
        return Cases(self.ids.take(rows), labels, parts, known)

    def without_ignored(self) -> "Cases":
        """An image whose label is ignored stays only if it has masks or lesions to score."""
        if self.labelled is None or self.parts:
            return self
        kept = np.flatnonzero(self.labelled)
        return replace(self, ids=self.ids.take(kept), labelled=None, ignored=len(self) - len(kept))

    def for_all_images(self, values: np.ndarray, blank: object) -> np.ndarray:
        """The labelled images' values, with `blank` for the others."""
        if self.labelled is None:
            return values
        full = np.full(len(self), blank, dtype=object if isinstance(blank, str) else float)
        full[self.labelled] = values
        return full

    def columns(self, extra: Sequence[str] = ()) -> Columns:
        """What scoring again needs, with the ids and the `extra` columns, and nothing else about the patient."""
        found: Columns = {name: self.ids.text(name) for name in (*IDS, *extra) if name in self.ids}
        for part in self.parts:
            found |= part.columns()
        for name, values in self.labels.columns().items() if self.labels else ():
            found[name] = self.for_all_images(values, IGNORED if name == "label" else "")
        return found

    def sort_keys(self) -> list[np.ndarray]:
        """Everything about an image that a measure can see."""
        keys = [self.for_all_images(key, np.inf) for key in self.labels.sort_keys()] if self.labels else []
        return keys + [key for part in self.parts for key in part.sort_keys()]
