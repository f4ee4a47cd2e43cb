"""What `reader_study` returns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monai_mammo.evaluation.wording import p_value
from monai_mammo.tables.grid import Grid, Printable
from monai_mammo.tables.spreadsheet import csv_rows

MEASURE_LABELS = {"auc": "AUC", "sensitivity": "sensitivity", "specificity": "specificity"}


class Arm(NamedTuple):
    """One side of the comparison: the model, the readers, or the readers in one modality.

    Attributes:
        name: What the tables call it.
        value: The mean of the measure over its readers.
        interval: The 95% interval of that mean.
        readers: Each reader's measure, by name. A model is its own only reader.
        scores: The scores, with one row per reader and one column per case.
        threshold: The score from which a case is positive. The AUC needs none.
    """

    name: str
    value: float
    interval: tuple[float, float]
    readers: dict[str, float]
    scores: np.ndarray
    threshold: float | None


def _span(interval: tuple[float, float]) -> str:
    return "{:.4f} to {:.4f}".format(*interval)


@dataclass(frozen=True, repr=False, eq=False)
class ReaderStudy(Printable):
    """The result of `reader_study`. It prints as tables, and exports like a `Result`.

    Attributes:
        measure: `"auc"`, `"sensitivity"` or `"specificity"`.
        arms: The model and the readers, or the first and the second modality. Each has a `name`, a mean `value`
            with its `interval`, and each reader's own value in `readers`.
        difference: The first arm's mean minus the second's.
        interval: The 95% interval of the difference.
        p_value: The two-sided p-value for no difference.
        standard_error: The standard error of the difference.
        degrees_of_freedom: Hillis's degrees of freedom.
        margin: The non-inferiority margin, if one was given.
        p_non_inferiority: The one-sided p-value for a difference of `-margin` or less, if a margin was given.
        label: For each case, whether it is positive.
        unit: For each case, the number of its patient, or of what the jackknife left out in place of a patient.
        unit_name: What the jackknife left out: `"patient"`, `"exam"` or `"case"`.
        notes: Sentences on the cases and on how the table was read.
        warnings: Why a number could mislead.

    Examples:
        >>> import monai_mammo as mm
        >>> table = {"label": [0, 0, 1, 1], "ai": [0.1, 0.3, 0.2, 0.4], "r1": [1, 3, 2, 5], "r2": [3, 2, 1, 4]}
        >>> model, readers = mm.reader_study(table, readers=["r1", "r2"], model="ai").arms
        >>> model.value, readers.readers
        (0.75, {'r1': 0.75, 'r2': 0.5})
    """

    measure: str
    arms: tuple[Arm, Arm]
    difference: float
    interval: tuple[float, float]
    p_value: float
    standard_error: float
    degrees_of_freedom: float
    margin: float | None
    p_non_inferiority: float | None
    label: np.ndarray
    unit: np.ndarray
    unit_name: str
    notes: list[str]
    warnings: list[str]

    @property
    def non_inferior(self) -> bool | None:
        """Whether the whole 95% interval lies above `-margin`. None without a margin."""
        return None if self.margin is None else self.interval[0] > -self.margin

    def grids(self) -> list[Grid]:
        label = MEASURE_LABELS[self.measure]
        rows = [[arm.name, f"{arm.value:.4f}", _span(arm.interval), ""] for arm in self.arms]
        rows.append(["Difference", f"{self.difference:.4f}", _span(self.interval), p_value(self.p_value)])
        title = f"{self.arms[0].name} against {self.arms[1].name}"
        human = [arm for arm in self.arms if len(arm.readers) > 1]
        each = [[name, *(f"{arm.readers[name]:.4f}" for arm in human)] for name in human[0].readers]
        header = [arm.name for arm in human] if len(human) > 1 else [label]
        return [
            Grid(title, ["", label, "95% interval", "p"], rows),
            Grid(f"Each reader's {label}", ["reader", *header], each),
        ]

    def remarks(self) -> list[str]:
        remarks = [*self.notes]
        if self.p_non_inferiority is not None:
            shown = "shown" if self.non_inferior else "not shown"
            remarks.append(
                f"Non-inferiority of {self.arms[0].name} with a margin of {self.margin:g} is {shown}: the one-sided "
                f"p-value is {p_value(self.p_non_inferiority)}, and the limit is 0.025."
            )
        return [*remarks, *(f"Warning: {text}" for text in self.warnings)]

    def to_csv(self) -> str:
        """One row for each reader, each arm and the difference, with every digit."""
        rows: list[list[object]] = [["arm", "reader", self.measure, "low", "high", "p_value"]]
        for arm in self.arms:
            rows += [[arm.name, name, value, "", "", ""] for name, value in arm.readers.items() if len(arm.readers) > 1]
            rows.append([arm.name, "", arm.value, *arm.interval, ""])
        return csv_rows([*rows, ["Difference", "", self.difference, *self.interval, self.p_value]])

    def to_dict(self) -> dict[str, object]:
        """Plain values for JSON, without the cases. Infinite degrees of freedom are None."""
        arms = [
            {key: value for key, value in arm._asdict().items() if key != "scores"} | {"interval": list(arm.interval)}
            for arm in self.arms
        ]
        return {key: value for key, value in vars(self).items() if key not in ("label", "unit")} | {
            "arms": arms,
            "interval": list(self.interval),
            "degrees_of_freedom": self.degrees_of_freedom if np.isfinite(self.degrees_of_freedom) else None,
            "non_inferior": self.non_inferior,
        }
