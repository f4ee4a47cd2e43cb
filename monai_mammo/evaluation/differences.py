"""What `compare` returns."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from monai_mammo.errors import listing
from monai_mammo.evaluation import layout
from monai_mammo.evaluation.groups import ProtocolResult
from monai_mammo.evaluation.stored import FORMAT_VERSION
from monai_mammo.evaluation.wording import p_value, plain, plain_interval
from monai_mammo.tables.grid import Grid, Printable
from monai_mammo.tables.spreadsheet import csv_rows


class Difference(NamedTuple):
    """The first model's value minus the second's. `p_value` is Holm-adjusted over this measure's pairs of models."""

    measure: str
    models: tuple[str, str]
    values: tuple[float, float]
    difference: float
    interval: tuple[float, float]
    p_value: float
    p_unadjusted: float
    subgroup: str


class Comparison(Printable, Mapping[str | tuple[str, str, str], Difference]):
    """Paired differences: `["auc"]` for the first two models, and `["auc", name_a, name_b]` for any pair.

    Attributes:
        rows: every difference, those in subgroups too.
        models: by name, each model's cases and values, without intervals.
        warnings: why a number could mislead.

    Examples:
        >>> import monai_mammo as mm
        >>> first = {"label": [0, 0, 1, 1] * 10, "score": [0.1, 0.6, 0.7, 0.9] * 10}
        >>> second = first | {"score": [0.1, 0.6, 0.4, 0.9] * 10}
        >>> mm.compare(first, second, measures="auc")["auc"].difference
        0.25
    """

    def __init__(self, rows: list[Difference], models: dict[str, ProtocolResult], warnings: list[str]) -> None:
        self.rows, self.models, self.warnings = rows, models, warnings
        self._several = len(models) > 2

    def __getitem__(self, key: str | tuple[str, str, str]) -> Difference:
        name, *models = (key, *self.rows[0].models) if isinstance(key, str) else key
        for row in self.rows:
            if (row.measure, *row.models) == (name, *models):
                return row
        measures, pairs = (listing(dict.fromkeys(column), 40) for column in list(zip(*self.rows))[:2])
        raise KeyError(f"{key!r} was not compared. The measures are {measures}; the pairs are {pairs}.")

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(row.measure for row in self.rows))

    def __len__(self) -> int:
        return len({row.measure for row in self.rows})

    def grids(self) -> list[Grid]:
        first = next(iter(self.models.values()))
        measures = {name: first.measure(name) for name in first.estimates}
        tables: dict[tuple[str, str, str], list[list[str]]] = {}
        for row in self.rows:
            m = measures[row.measure]
            numbers = [layout.number(value, row.measure) for value in (*row.values, row.difference)]
            tests = [p_value(row.p_unadjusted), p_value(row.p_value) * self._several]
            cells = [m.label, *numbers, layout.span(row.interval, row.measure), *tests, m.note]
            tables.setdefault((row.subgroup, *row.models), []).append(cells)
        header = ["difference", "95% interval", "p", "p, Holm", "note"]
        return [
            Grid(
                f"{a} against {b}{subgroup and ', '}{subgroup}", ["measure", a, b, *header], rows
            ).without_empty_columns()
            for (subgroup, a, b), rows in tables.items()
        ]

    def remarks(self) -> list[str]:
        """The facts that all models share are given once."""
        facts = {name: list(layout.facts(section)) for name, section in self.models.items()}
        shared = [fact for fact in next(iter(facts.values())) if all(fact in own for own in facts.values())]
        own = [f"[{name}] {fact}" for name in facts for fact in facts[name] if fact not in shared]
        own += dict.fromkeys(note for section in self.models.values() for note in section.pooled.notes)
        return [*shared, *own, *(f"Warning: {text}" for text in self.warnings)]

    def to_csv(self) -> str:
        """One row for each difference, with every digit."""
        names = ["subgroup", "measure", "model_a", "model_b", "a", "b", "difference", "low", "high"]
        rows = [
            [r.subgroup, r.measure, *r.models, *r.values, r.difference, *r.interval, r.p_value, r.p_unadjusted]
            for r in self.rows
        ]
        return csv_rows([[*names, "p_value", "p_unadjusted"], *rows])

    def to_dict(self) -> dict[str, Any]:
        """Plain values, with None for NaN."""
        rows = [
            row._asdict()
            | {name: plain(getattr(row, name)) for name in ("difference", "p_value", "p_unadjusted")}
            | {
                "models": list(row.models),
                "values": list(map(plain, row.values)),
                "interval": plain_interval(row.interval),
            }
            for row in self.rows
        ]
        return {
            "format_version": FORMAT_VERSION,
            "differences": rows,
            "notes": self.remarks(),
            "warnings": self.warnings,
        }
