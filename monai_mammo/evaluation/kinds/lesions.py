"""Lesion sensitivity against false positives per image: the FROC curve."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import inf, nan
from typing import TYPE_CHECKING

import numpy as np

from monai_mammo.errors import counted
from monai_mammo.evaluation.cases import Columns, Part
from monai_mammo.evaluation.kinds import lists
from monai_mammo.evaluation.kinds.base import Family, Kind, Measure
from monai_mammo.evaluation.kinds.overlap import Masks
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.stats import lesions
from monai_mammo.stats.bootstrap import Tally
from monai_mammo.stats.lesions import Froc, Marks
from monai_mammo.tables import Table

if TYPE_CHECKING:
    from monai_mammo.evaluation.groups import Group

MARK_COLUMNS = ("lesion_scores", "false_mark_scores")
FROC_MEASURES = tuple(f"lesion_sensitivity_at_{rate:g}" for rate in (0.1, 0.3, 0.5, 1, 2, 4))


@dataclass(frozen=True)
class Lesions(Part):
    """The lesions and false marks of `n_images` images. Of those, FROC skips any whose true mask is unknown.

    Attributes:
        marks: each lesion with the score at which it is found, and each false mark with its score.
        n_images: how many images there are, with or without marks.
        hit_rule: how a detection finds a lesion, as a sentence, where that is known.
    """

    marks: Marks
    n_images: int
    hit_rule: str = ""

    marker = MARK_COLUMNS[0]
    column_names = "|".join(MARK_COLUMNS)

    def take(self, rows: np.ndarray) -> "Lesions":
        kept, image = lists.select(self.marks.image, rows, self.n_images)
        return Lesions(Marks(self.marks.scores[kept], self.marks.is_lesion[kept], image), len(rows), self.hit_rule)

    def columns(self) -> Columns:
        scores, is_lesion, image = self.marks
        sides = zip(MARK_COLUMNS, (is_lesion, ~is_lesion))
        return {name: lists.to_cells(scores[side], image[side], self.n_images) for name, side in sides}

    @classmethod
    def from_columns(cls, table: Table) -> "Lesions":
        (found, on), (false, at) = (lists.from_cells(table, name) for name in MARK_COLUMNS)
        return cls(
            Marks(np.append(found, false), np.arange(len(on) + len(at)) < len(on), np.append(on, at)), len(table)
        )

    def sort_keys(self) -> list[np.ndarray]:
        scores, is_lesion, image = self.marks
        values = is_lesion, ~is_lesion, np.tanh(scores) * is_lesion, np.tanh(scores) * ~is_lesion
        return lists.sums(values, image, self.n_images)

    def truth(self) -> np.ndarray:
        return np.bincount(self.marks.image, self.marks.is_lesion, self.n_images) > 0


def _searched(pooled: PooledCases) -> np.ndarray:
    masks = pooled.cases.find(Masks)
    return np.arange(len(pooled.cases)) if masks is None else np.flatnonzero(masks.known)


def _sensitivity(rate: float) -> Measure:
    formula = partial(Froc.sensitivity, false_positives_per_image=rate)
    return Measure(f"Lesion sensitivity at {rate:g} FP/image", formula, "lesions", if_undefined=nan)


class LesionDetection(Kind[Froc]):
    name, needs, part = "lesions", f"boxes or lesions ({', '.join(MARK_COLUMNS)})", Lesions
    families = {"lesion_sensitivity_at": Family(inf, _sensitivity)}

    def tally(self, pooled: PooledCases, exact: bool) -> Tally[Froc]:
        return lesions.froc_tally(pooled.cases.part(Lesions).marks, _searched(pooled), exact)

    def summarize(self, pooled: PooledCases) -> Froc:
        return lesions.froc(pooled.cases.part(Lesions).marks, len(_searched(pooled)))

    def counts(self, pooled: PooledCases) -> dict[str, np.ndarray]:
        return {"lesions": self.of(pooled).lesions}

    def facts(self, group: "Group") -> Iterator[str]:
        yield f"Lesions: {group.counts['lesions']:,}. {group.pooled.cases.part(Lesions).hit_rule}".strip()

    def warnings(self, group: "Group") -> Iterator[str]:
        if not self.of(group.pooled).lesions:
            yield "no image has a true lesion, so lesion sensitivity is undefined."

    def methods(self, group: "Group") -> Iterator[str]:
        froc = self.of(group.pooled)
        size = f"{counted(float(froc.lesions), 'lesion')} in {counted(float(froc.images), 'image')}"
        yield (
            f"Lesion sensitivity was read from the free-response (FROC) curve of {size}, counting images without "
            "lesions; the curve is linear across tied scores and level past the last detection."
        )
        yield group.pooled.cases.part(Lesions).hit_rule


LESIONS = LesionDetection()
