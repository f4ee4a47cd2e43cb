"""Distances between the boundaries of predicted and true masks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf, nan
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from monai_mammo.errors import counted
from monai_mammo.evaluation.cases import Columns, Part
from monai_mammo.evaluation.kinds.base import Family, Kind, Measure
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.stats.bootstrap import Tally
from monai_mammo.stats.boundaries import Outcome
from monai_mammo.stats.confusion import ratio
from monai_mammo.tables import Table

if TYPE_CHECKING:
    from monai_mammo.evaluation.groups import Group

OUTCOMES = [outcome.name.lower() for outcome in Outcome]
SURFACE_DICE = "surface_dice"


def _dice_name(tolerance: float) -> str:
    return f"{SURFACE_DICE}_{np.format_float_positional(tolerance, trim='-')}"


@dataclass(frozen=True)
class Distances(Part):
    """Each image's boundary distances.

    Attributes:
        rows: one `stats.boundaries.boundary_row` per image; NaN where the true mask is unknown.
        tolerances: those that the rows were made with.
        in_mm: whether each image's pixel spacing was known.
    """

    rows: np.ndarray
    tolerances: Sequence[float]
    in_mm: np.ndarray

    marker = "boundary_outcome"
    column_names = rf"boundary_outcome|boundary_unit|image_diagonal|hd95|assd|{SURFACE_DICE}_[0-9.]+"

    @property
    def scored(self) -> np.ndarray:
        """The rows of the images in which either mask holds a lesion."""
        return np.flatnonzero(self.rows[:, 0] > Outcome.BOTH_EMPTY)

    @property
    def unit(self) -> str:
        return "mm" if self.in_mm[self.scored if len(self.scored) else slice(None)].any() else "pixels"

    def take(self, rows: np.ndarray) -> "Distances":
        return Distances(self.rows[rows], self.tolerances, self.in_mm[rows])

    def columns(self) -> Columns:
        return {
            self.marker: [OUTCOMES[int(code)] if code == code else "NA" for code in self.rows[:, 0].tolist()],
            "boundary_unit": np.where(self.in_mm, "mm", "pixels"),
            "image_diagonal": self.rows[:, 1],
            **self.per_image(),
        }

    @classmethod
    def from_columns(cls, table: Table) -> "Distances":
        codes = {word: float(code) for code, word in enumerate(OUTCOMES)} | {"NA": nan, "": nan}
        outcome = np.array([codes.get(word, -1) for word in table.text(cls.marker)])
        table.check(outcome < 0, cls.marker, f"but it must be {', '.join(OUTCOMES)} or NA.")
        unit = table.text("boundary_unit")
        table.check((unit != "mm") & (unit != "pixels"), "boundary_unit", "but it must be mm or pixels.")
        dice = [
            found for name in table.headers.values() if (found := re.fullmatch(rf"{SURFACE_DICE}_(\d*\.?\d+)", name))
        ]
        columns = [outcome]
        for name in ("image_diagonal", "hd95", "assd", *(found[0] for found in dice)):
            columns.append(table.numbers(name, blank_ok=True))
            table.check((outcome > Outcome.BOTH_EMPTY) & ~(columns[-1] >= 0), name, "where 0 or more is needed.")
        return cls(np.column_stack(columns), [float(found[1]) for found in dice], unit == "mm")

    def sort_keys(self) -> list[np.ndarray]:
        return list(self.rows.T)

    def truth(self) -> np.ndarray:
        return np.where(np.isnan(self.rows[:, 0]), -1, self.in_mm)  # millimetres cannot be compared with pixels

    def per_image(self) -> dict[str, np.ndarray]:
        return dict(zip(["hd95", "assd", *map(_dice_name, self.tolerances)], self.rows.T[2:]))


class Sums(NamedTuple):
    """Sums over the images in which either mask holds a lesion."""

    images: np.ndarray
    values: dict[str, np.ndarray]


def _mean(sums: Sums, name: str) -> np.ndarray:
    return ratio(sums.values[name], sums.images)


def _distance(label: str, name: str, definition: str) -> Measure:
    formula = partial(_mean, name=name)
    return Measure(
        label, formula, "images", 0.5, nan, bounds=(0, inf), smaller_is_better=True, digits=2, definition=definition
    )


def _surface_dice(tolerance: float) -> Measure:
    definition = "Surface Dice is the share of both boundaries that lies within the tolerance of the other."
    formula = partial(_mean, name=_dice_name(tolerance))
    return Measure(f"Surface Dice at {tolerance:g}", formula, "images", 0.5, nan, definition=definition)


class Boundaries(Kind[Sums]):
    name, part = "boundaries", Distances
    needs = "the distances between the masks' boundaries (a loop measures them when this measure is asked for)"
    measures = {
        "hd95": _distance(
            "HD95", "hd95", "HD95 is the larger of the two directed 95th-percentile Hausdorff distances."
        ),
        "assd": _distance("ASSD", "assd", "ASSD is the average symmetric surface distance."),
    }
    families = {SURFACE_DICE: Family(inf, _surface_dice)}

    def adapt(self, name: str, measure: Measure, pooled: PooledCases) -> Measure | None:
        distances = pooled.cases.part(Distances)
        if name in self.measures:  # a missed lesion counts as the diagonal, so that is the top of the range
            longest = float(distances.rows[distances.scored, 1].max(initial=1e-9))
            return replace(measure, label=f"{measure.label} ({distances.unit})", bounds=(0.0, longest))
        measured = float(name.rpartition("_")[2]) in distances.tolerances
        return replace(measure, label=f"{measure.label} {distances.unit}") if measured else None

    def tally(self, pooled: PooledCases, exact: bool) -> Tally[Sums]:
        distances = pooled.cases.part(Distances)
        rows, columns = distances.scored, distances.per_image()
        if (in_pixels := rows[~distances.in_mm[rows]]).size and distances.unit == "mm":
            raise pooled.ids.error(
                int(in_pixels[0]),
                f"its pixel spacing is unknown, but that of {len(rows) - len(in_pixels):,} other images is known, and "
                "pixels cannot be averaged with millimetres. Give every true mask its spacing, or score the two sets "
                "apart.",
            )
        summed = [np.ones(len(rows)), *(values[rows] for values in columns.values())]

        def read(totals: np.ndarray) -> Sums:
            return Sums(totals[..., 0], dict(zip(columns, np.moveaxis(totals[..., 1:], -1, 0))))

        return Tally(len(summed), [(rows, slot, values) for slot, values in enumerate(summed)], read)

    def counts(self, pooled: PooledCases) -> dict[str, float]:
        outcome = pooled.cases.part(Distances).rows[:, 0]
        found = {f"boundaries_{word}": int((outcome == code).sum()) for code, word in enumerate(OUTCOMES)}
        return {**found, "boundaries_unknown": int(np.isnan(outcome).sum())}

    def details(self, pooled: PooledCases) -> dict[str, object]:
        return {"distance_unit": pooled.cases.part(Distances).unit}

    def facts(self, group: "Group") -> Iterator[str]:
        empty, false, missed, measured, unknown = (int(count) for count in self.counts(group.pooled).values())
        unit = group.pooled.cases.part(Distances).unit
        yield (
            f"Boundaries: {measured:,} measured in {unit}{', as the spacing is unknown' * (unit == 'pixels')}; "
            f"{missed:,} with a missed lesion and {false:,} with only a false mark count as the image's diagonal, or "
            f"as a surface Dice of 0; {empty:,} left out as both empty{f', {unknown:,} as unknown' * (unknown > 0)}."
        )

    def methods(self, group: "Group") -> Iterator[str]:
        empty, false, missed, _, _ = self.counts(group.pooled).values()
        yield (
            f"Boundaries were compared in {group.pooled.cases.part(Distances).unit} for each image, and the results "
            f"averaged. Where only one mask was empty ({counted(false + missed, 'image')}), a distance counted as the "
            f"image's diagonal and the surface Dice as 0. Where both were empty ({counted(empty, 'image')}), the image "
            "was left out."
        )


BOUNDARIES = Boundaries()
