"""What `summarize` returns, as text, Markdown, CSV and LaTeX."""

import re
from dataclasses import dataclass, replace
from math import isnan
from numbers import Integral
from typing import NamedTuple

from monai_mammo.errors import InputError, listing, option
from monai_mammo.evaluation.study_latex import Column, latex_body
from monai_mammo.evaluation.wording import plain, plain_interval, series
from monai_mammo.tables.grid import Grid, Printable, latex_text, one_line
from monai_mammo.tables.spreadsheet import csv_rows

MAX_DIGITS = 10


def _in_parentheses(interval: tuple[float, float] | None, digits: int) -> str:
    if interval is None or isnan(interval[0]):
        return ""
    between = " to " if interval[0] < 0 else "–"  # a dash beside a minus sign is hard to read
    return f" ({interval[0]:.{digits}f}{between}{interval[1]:.{digits}f})"


def with_interval(value: float, interval: tuple[float, float] | None, digits: int = 3) -> str:
    """A value as papers give it: `0.881 (0.832–0.918)`."""
    return "undefined" if isnan(value) else f"{value:.{digits}f}{_in_parentheses(interval, digits)}"


def with_sd(mean: float, sd: float, interval: tuple[float, float] | None, digits: int = 3) -> str:
    return "undefined" if isnan(mean) else f"{mean:.{digits}f} ± {sd:.{digits}f}{_in_parentheses(interval, digits)}"


class StudyCell(NamedTuple):
    """One measure of one model on one test set.

    Attributes:
        model: the model's name.
        test_set: the test set's name; empty if it has none.
        measure: the measure's name.
        value: its value, or the mean over the runs. NaN if it is undefined in any run.
        interval: the 95% interval of the value, from resamples of the patients. The mean of folds has none.
        sd: the standard deviation over several runs, with n - 1 as the divisor.
        runs: each run's value.
        difference: this value minus the reference model's, where they were tested.
        p_value: the paired p-value of that difference, Holm-adjusted over the models.
        p_unadjusted: the same without the adjustment.
    """

    model: str
    test_set: str
    measure: str
    value: float
    interval: tuple[float, float] | None
    sd: float | None
    runs: tuple[float, ...]
    difference: float | None = None
    p_value: float | None = None
    p_unadjusted: float | None = None

    def text(self, digits: int = 3) -> str:
        """The cell as the table shows it."""
        if self.sd is None:
            return with_interval(self.value, self.interval, digits)
        return with_sd(self.value, self.sd, self.interval, digits)


def _p_text(value: float | None) -> str:
    return "" if value is None else "undefined" if isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


@dataclass(frozen=True, repr=False)
class StudyTable(Printable):
    """Models against test sets. It prints as text, and `cell` gives the numbers.

    Attributes:
        cells: every cell, with its `model`, `test_set`, `measure`, `value`, `interval`, `sd`, `runs` and `p_value`.
        measures: what the table calls each measure, by its name.
        reference: the model that the p-values are against.
        notes: sentences on the cases, and on how they were scored.
        warnings: why a number could mislead.
        methods: a paragraph for a paper, which says how this table was made.
        interval_method: how the intervals were made, in a few words.
        subgroups: with `by`, each subgroup counts as a test set. By that name, its whole test set and its own name.
        digits: how many digits are shown after the decimal point.
        caption: the title. By default it names the measures.
        label: the name by which LaTeX refers to the table.

    Examples:
        >>> import monai_mammo as mm
        >>> table = mm.summarize({"ours": {"label": [0, 0, 1, 1], "score": [0.1, 0.6, 0.4, 0.9]}}, bootstrap=0)
        >>> "ours & 0.75 " in table.to_latex(caption="Results", label="tab:results", digits=2)
        True
    """

    cells: list[StudyCell]
    measures: dict[str, str]
    reference: str | None
    notes: list[str]
    warnings: list[str]
    methods: str
    interval_method: str
    subgroups: dict[str, tuple[str, str]]
    digits: int = 3
    caption: str | None = None
    label: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.digits, Integral) or not 0 <= self.digits <= MAX_DIGITS:
            raise InputError(f"{option('digits')} is {self.digits!r:.80}. Give a whole number from 0 to {MAX_DIGITS}.")
        if self.label is not None and not re.fullmatch(r"[\w:./+ -]+", str(self.label), re.ASCII):
            raise InputError(
                f"LaTeX cannot use {self.label!r:.80} as a label. Use letters, digits and colons, as in "
                f"{option('label', 'tab:results')}."
            )

    @property
    def models(self) -> list[str]:
        """The models' names, in the order of the rows."""
        return list(dict.fromkeys(cell.model for cell in self.cells))

    @property
    def test_sets(self) -> list[str]:
        """The test sets' names, with their subgroups."""
        return list(dict.fromkeys(cell.test_set for cell in self.cells))

    def cell(self, model: str, test_set: str | None = None, measure: str | None = None) -> StudyCell:
        """One cell. The test set and the measure are the first ones by default."""
        key = model, self.test_sets[0] if test_set is None else test_set, measure or self.cells[0].measure
        if found := next((cell for cell in self.cells if cell[:3] == key), None):
            return found
        models, test_sets = (listing(map(repr, names), 40) for names in (self.models, self.test_sets))
        raise KeyError(f"{key} is not in the table of {models} on {test_sets}, with {listing(self.measures, 40)}.")

    def _layout(self) -> tuple[list[list[str]], list[Column]]:
        """The columns that name the rows, each led by its heading, and those of numbers. Subgroups go in rows."""
        places = {name: self.subgroups.get(name, (name, "")) for name in self.test_sets}
        cells = {(*places[cell.test_set], cell.model, cell.measure): cell for cell in self.cells}
        present = {key[1:3] for key in cells}
        groups, models = dict.fromkeys(group for _, group in places.values()), self.models
        rows = [(group, model) for group in groups for model in models if (group, model) in present]
        names = [["model", *(model for _, model in rows)]]
        if self.subgroups:
            starts = (group * (group != above) for (group, _), (above, _) in zip(rows, [("", ""), *rows]))
            names.insert(0, ["subgroup", *starts])
        columns = []
        for test_set in dict.fromkeys(test_set for test_set, _ in places.values()):
            for number, (name, heading) in enumerate(self.measures.items()):
                own = [cells.get((test_set, *row, name)) for row in rows]
                if not number and any(c and len(c.runs) > 1 for c in own):
                    columns.append(Column(test_set, name, "runs", [str(len(c.runs)) if c else "" for c in own]))
                columns.append(Column(test_set, name, heading, [c.text(self.digits) if c else "" for c in own]))
                if any(tests := [_p_text(c.p_value) if c else "" for c in own]):
                    texts = ["reference" if model == self.reference else text for (_, model), text in zip(rows, tests)]
                    columns.append(Column(test_set, name, "p", texts))
        return names, columns

    def _title(self) -> str:
        shown = series(self.measures.values()) if len(self.measures) <= 3 else "Results"
        return f"{shown} of each model" if self.caption is None else str(self.caption)

    def _key(self) -> list[str]:
        """What the numbers in the cells are."""
        tested = {cell.model for cell in self.cells if cell.p_value is not None}
        several = any(cell.sd is not None for cell in self.cells)
        adjusted = ", with Holm's adjustment for the number of models" if len(tested) > 1 else ""
        sentences = {
            f"95% confidence intervals are in parentheses ({self.interval_method}).": self.interval_method,
            "Several runs give the mean ± the standard deviation of their values.": several,
            "For seeds, the standard deviation does not cover the choice of test patients.": several,
            "The interval of their mean covers that choice, but not the choice of seeds.": any(
                cell.interval and cell.sd is not None for cell in self.cells
            ),
            f"The p-values are from two-sided paired tests against {self.reference}{adjusted}.": tested,
            "These tests allow for the variation between runs.": tested and several,
        }
        return [sentence for sentence, applies in sentences.items() if applies]

    def grids(self) -> list[Grid]:
        names, columns = self._layout()
        numbers = [[": ".join(filter(None, [each.test_set, each.heading])), *each.cells] for each in columns]
        header, *rows = zip(*names, *numbers)
        return [Grid(self._title(), list(header), rows)]

    def remarks(self) -> list[str]:
        return [*self._key(), *self.notes, *(f"Warning: {text}" for text in self.warnings)]

    def to_latex(self, caption: str | None = None, label: str | None = None, digits: int | None = None) -> str:
        r"""The table for a manuscript that has `\usepackage{booktabs}`. The arguments replace those of `summarize`."""
        given = {"caption": caption, "label": label, "digits": digits}
        table = replace(self, **{name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]
        names, columns = table._layout()
        footnote = latex_text(" ".join([*self._key(), *(f"Warning: {text}" for text in self.warnings)]))
        lines = [
            r"% This table needs \usepackage{booktabs}.",
            *(f"% {one_line(note)}" for note in self.notes),
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{latex_text(table._title())}}}",
            *([rf"\label{{{table.label}}}"] if table.label else []),
            *latex_body([[heading.capitalize(), *rest] for heading, *rest in names], columns),
            *([rf"\par\smallskip{{\footnotesize {footnote}\par}}"] if footnote else []),
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def to_csv(self) -> str:
        """One row for each cell: as the table shows it, and with every digit."""
        header = [
            "model",
            "test_set",
            "measure",
            "text",
            "value",
            "low",
            "high",
            "sd",
            "runs",
            "difference",
            "p_value",
            "p_unadjusted",
        ]
        rows = [
            [*c[:3], c.text(self.digits), c.value, *(c.interval or (None, None)), c.sd, len(c.runs), *c[-3:]]
            for c in self.cells
        ]
        return csv_rows([header, *rows])

    def to_dict(self) -> dict[str, object]:
        """Plain values for JSON, with None for NaN."""
        cells = [
            {name: plain(value) if isinstance(value, float) else value for name, value in cell._asdict().items()}
            | {"interval": plain_interval(cell.interval), "runs": list(map(plain, cell.runs))}
            for cell in self.cells
        ]
        return {
            "cells": cells,
            "reference": self.reference,
            "notes": self.notes,
            "warnings": self.warnings,
            "methods": self.methods,
        }
