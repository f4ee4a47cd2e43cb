"""What `summarize` returns, as text, Markdown, CSV and LaTeX."""

import re
from dataclasses import dataclass, replace
from itertools import groupby
from math import isnan
from numbers import Integral
from typing import NamedTuple

from monai_mammo.errors import InputError, listing, option
from monai_mammo.evaluation.wording import plain, plain_interval, series
from monai_mammo.tables.grid import Grid, Printable, latex_text
from monai_mammo.tables.spreadsheet import csv_rows

MAX_DIGITS = 10


def with_interval(value: float, interval: tuple[float, float] | None, digits: int = 3) -> str:
    """A value as papers give it: `0.881 (0.832–0.918)`."""
    if isnan(value):
        return "undefined"
    if interval is None or isnan(interval[0]):
        return f"{value:.{digits}f}"
    between = " to " if interval[0] < 0 else "–"  # a dash beside a minus sign is hard to read
    return f"{value:.{digits}f} ({interval[0]:.{digits}f}{between}{interval[1]:.{digits}f})"


def with_sd(mean: float, sd: float, digits: int = 3) -> str:
    return "undefined" if isnan(mean) else f"{mean:.{digits}f} ± {sd:.{digits}f}"


class StudyCell(NamedTuple):
    """One measure of one model on one test set.

    Attributes:
        model: the model's name.
        test_set: the test set's name; empty if it has none.
        measure: the measure's name.
        value: its value, or the mean over the runs. NaN if it is undefined in any run.
        interval: the 95% interval of a single run.
        sd: the standard deviation over several runs, with n - 1 as the divisor.
        runs: each run's value.
        difference: this value minus the reference model's, where they were tested.
        p_value: the paired p-value of that difference, Holm-adjusted over the models in the column.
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
        return with_sd(self.value, self.sd, digits)


class _Column(NamedTuple):
    test_set: str
    heading: str
    cells: list[str]


def _p_text(value: float | None) -> str:
    return "" if value is None else "undefined" if isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def _latex_number(text: str) -> str:
    return text.replace("-", "$-$").replace("–", "--").replace("±", r"$\pm$").replace("<", "$<$")


@dataclass(frozen=True, repr=False)
class StudyTable(Printable):
    """Models against test sets. It prints as text, and `cell` gives the numbers.

    Attributes:
        cells: every cell, with its `model`, `test_set`, `measure`, `value`, `interval`, `sd`, `runs` and `p_value`.
        measures: what the table calls each measure, by its name.
        reference: the model that the p-values are against.
        notes: sentences on the cases, and on how they were scored.
        warnings: why a number could mislead.
        digits: how many digits are shown after the decimal point.
        caption: the title. By default it names the measures.
        label: the name by which LaTeX refers to the table.

    Example:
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
        """The test sets' names, in the order of the columns."""
        return list(dict.fromkeys(cell.test_set for cell in self.cells))

    def cell(self, model: str, test_set: str | None = None, measure: str | None = None) -> StudyCell:
        """One cell. The test set and the measure are the first ones by default."""
        key = model, self.test_sets[0] if test_set is None else test_set, measure or self.cells[0].measure
        if found := next((cell for cell in self.cells if cell[:3] == key), None):
            return found
        models, test_sets = (listing(map(repr, names), 40) for names in (self.models, self.test_sets))
        raise KeyError(f"{key} is not in the table of {models} on {test_sets}, with {listing(self.measures, 40)}.")

    def _columns(self) -> list[_Column]:
        cells, models, columns = {cell[:3]: cell for cell in self.cells}, self.models, []
        for test_set in self.test_sets:
            runs = [len(c.runs) if (c := cells.get((m, test_set, self.cells[0].measure))) else 0 for m in models]
            if max(runs) > 1:
                columns.append(_Column(test_set, "runs", [str(count or "") for count in runs]))
            for name, heading in self.measures.items():
                own = [cells.get((model, test_set, name)) for model in models]
                columns.append(_Column(test_set, heading, [c.text(self.digits) if c else "" for c in own]))
                if any(tests := [_p_text(c.p_value) if c else "" for c in own]):
                    texts = ["reference" if model == self.reference else text for model, text in zip(models, tests)]
                    columns.append(_Column(test_set, "p", texts))
        return columns

    def _title(self) -> str:
        shown = series(self.measures.values()) if len(self.measures) <= 3 else "Results"
        return f"{shown} of each model" if self.caption is None else str(self.caption)

    def _key(self) -> list[str]:
        """What the numbers in the cells are."""
        tested = {cell.model for cell in self.cells if cell.p_value is not None}
        several = any(cell.sd is not None for cell in self.cells)
        adjusted = ", with Holm's adjustment within each column" if len(tested) > 1 else ""
        sentences = {
            "95% confidence intervals are in parentheses.": any(cell.interval for cell in self.cells),
            "Several runs give the mean ± the standard deviation of their values.": several,
            f"The p-values are from two-sided paired tests against {self.reference}{adjusted}.": tested,
            "They allow for the variation between runs.": tested and several,
        }
        return [sentence for sentence, applies in sentences.items() if applies]

    def grids(self) -> list[Grid]:
        columns = self._columns()
        header = [": ".join(filter(None, column[:2])) for column in columns]
        return [Grid(self._title(), ["model", *header], list(zip(self.models, *(each.cells for each in columns))))]

    def remarks(self) -> list[str]:
        return [*self._key(), *self.notes, *(f"Warning: {text}" for text in self.warnings)]

    def _latex_header(self, columns: list[_Column]) -> list[str]:
        """One row, with a row of test sets above it if they have names."""
        lower = " & ".join(["Model", *(latex_text(column.heading) for column in columns)]) + r" \\"
        if self.test_sets == [""]:
            return [lower]
        names, rules, start = [""], [], 2
        for test_set, own in groupby(column.test_set for column in columns):
            width = len(list(own))
            names.append(rf"\multicolumn{{{width}}}{{c}}{{{latex_text(test_set)}}}")
            rules.append(rf"\cmidrule(lr){{{start}-{start + width - 1}}}")
            start += width
        return [" & ".join(names) + r" \\", " ".join(rules), lower]

    def to_latex(self, caption: str | None = None, label: str | None = None, digits: int | None = None) -> str:
        r"""The table for a manuscript that has `\usepackage{booktabs}`. The arguments replace those of `summarize`."""
        given = {"caption": caption, "label": label, "digits": digits}
        table = replace(self, **{name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]
        columns = table._columns()
        rows = zip(map(latex_text, self.models), *(map(_latex_number, column.cells) for column in columns))
        footnote = latex_text(" ".join([*self._key(), *(f"Warning: {text}" for text in self.warnings)]))
        lines = [
            r"% This table needs \usepackage{booktabs}.",
            *(f"% {latex_text(note)}" for note in self.notes),
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{latex_text(table._title())}}}",
            *([rf"\label{{{table.label}}}"] if table.label else []),
            rf"\begin{{tabular}}{{l{'c' * len(columns)}}}",
            r"\toprule",
            *self._latex_header(columns),
            r"\midrule",
            # After a rule or a row's end, booktabs would take a parenthesis for an option.
            *(re.sub(r"^\(", "{(}", " & ".join(row)) + r" \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}",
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
        return {"cells": cells, "reference": self.reference, "notes": self.notes, "warnings": self.warnings}
