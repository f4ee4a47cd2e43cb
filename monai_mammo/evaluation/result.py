"""What `evaluate` returns: values by name, a printed table, and the stored form."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from monai_mammo import __version__
from monai_mammo.errors import InputError, listing, option
from monai_mammo.evaluation import layout, stored
from monai_mammo.evaluation.cases import Columns
from monai_mammo.evaluation.groups import Group, ProtocolResult, score_protocols
from monai_mammo.evaluation.kinds.classes import CLASS_DECISIONS
from monai_mammo.evaluation.labels import Classes
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.protocols import Protocol
from monai_mammo.evaluation.resampling import Estimate
from monai_mammo.evaluation.result_warnings import result_warnings
from monai_mammo.evaluation.settings import DEFAULT_RESAMPLES, Activation
from monai_mammo.tables.grid import Grid, Printable
from monai_mammo.tables.spreadsheet import csv_rows


class Result(Printable, Mapping[str, float]):
    """The measures by name, as fractions: `result["auc"]`.

    Where two protocols score one measure in different ways, its bare name means the first protocol's;
    `result["rsna2023_auc"]` is always exact. The same goes for `counts`, `threshold`, `activation` and
    `subgroups`, which `sections` has for every protocol.

    Attributes:
        sections: one for each set of settings among the protocols.
        warnings: why a number could mislead.
        notes: more about how the numbers came about.

    Examples:
        >>> import monai_mammo as mm
        >>> result = mm.evaluate({"label": [0, 0, 1, 1], "score": [0.1, 0.6, 0.4, 0.9]})
        >>> result["auc"], result.counts["fp"], result.confusion_matrix.tolist()
        (0.75, 1, [[1, 1], [1, 1]])
    """

    def __init__(self, sections: list[ProtocolResult], warnings: list[str], notes: list[str] | None = None) -> None:
        self.sections, self.warnings, self.notes = sections, warnings, notes or []
        self._bare: dict[str, Estimate] = {}
        self._full: dict[str, Estimate] = {}
        for section, protocol in self._tables():
            for name in protocol.measures:
                self._bare.setdefault(name, section.estimates[name])
                self._full[f"{protocol.name}_{name}"] = section.estimates[name]

    def _tables(self) -> list[tuple[ProtocolResult, Protocol]]:
        return [(section, protocol) for section in self.sections for protocol in section.protocols]

    def _estimate(self, name: str) -> Estimate:
        if found := self._bare.get(name) or self._full.get(name):
            return found
        raise KeyError(f"{name!r} is not in this result, which has {listing(self, 40)}. Ask for it in measures.")

    def __getitem__(self, name: str) -> float:
        return self._estimate(name).value

    def __iter__(self) -> Iterator[str]:
        return iter(self._bare)

    def __len__(self) -> int:
        return len(self._bare)

    def interval(self, name: str) -> tuple[float, float]:
        """The 95% interval; NaN for a measure that is undefined."""
        if (interval := self._estimate(name).interval) is None:
            raise InputError(
                f"this result has no intervals. Ask for them with {option('bootstrap', DEFAULT_RESAMPLES)}."
            )
        return interval

    def metrics(self) -> dict[str, float]:
        """Every value under `<protocol>_<measure>`."""
        return {name: estimate.value for name, estimate in self._full.items()}

    @property
    def primary(self) -> str:
        """The name of the first protocol's main measure."""
        return self.sections[0].protocols[0].primary

    @property
    def undefined(self) -> list[str]:
        """The measures whose denominator is zero."""
        return [name for name, estimate in self._bare.items() if not estimate.defined]

    @property
    def counts(self) -> dict[str, int]:
        """The numbers of images, patients and cancers, and the 2x2 table."""
        return self.sections[0].counts

    @property
    def threshold(self) -> float | None:
        """None where the decisions came with the cases."""
        return self.sections[0].pooled.threshold

    @property
    def activation(self) -> Activation | None:
        """The activation that was applied to the scores. It is never `"auto"`."""
        labels = self.sections[0].pooled.labels
        return labels.scores.activation if labels and labels.scores else None

    @property
    def subgroups(self) -> dict[str, dict[str, Group]]:
        """By column and value: `result.subgroups["density"]["C"]["auc"]`."""
        return self.sections[0].subgroups

    def _classified(self) -> PooledCases:
        if (pooled := self.sections[0].pooled).labels is None:
            raise InputError("this result has no class labels, only masks or lesions.")
        return pooled

    @property
    def confusion_matrix(self) -> np.ndarray:
        """The counts of cases, with a row for each true class and a column for each predicted class."""
        return CLASS_DECISIONS.of(self._classified()).cells.astype(int)

    @property
    def per_class(self) -> dict[str, dict[str, float]]:
        """Each class against the rest, in the order of the matrix: `result.per_class["D"]["sensitivity"]`."""
        return CLASS_DECISIONS.per_class(self._classified())

    def per_image(self) -> dict[str, np.ndarray]:
        """The values that each image has, such as `score`, `correct` and `dice`, in the order of `columns`."""
        pooled = stored.image_level(self.sections[0].pooled)
        cases, found = pooled.cases, {}
        if isinstance(pooled.labels, Classes):
            found["correct"] = pooled.labels.decision == pooled.label
        elif pooled.labels is not None:
            found["score"] = pooled.scores.value
            if any(kind.stepwise for kind in self.sections[0].kinds):
                found["correct"] = pooled.decision == pooled.label
        found = {name: cases.for_all_images(values.astype(float), np.nan) for name, values in found.items()}
        return found | {name: values for part in cases.parts for name, values in part.per_image().items()}

    def columns(self) -> Columns:
        """What `predictions.csv` holds: one row per image, from which `evaluate` gives the same numbers again."""
        return stored.stored_columns(self.sections)

    def with_intervals(self) -> "Result":
        """This result, resampled wherever it was not."""
        sections, warnings = list(self.sections), list(self.warnings)
        for index, section in enumerate(sections):
            if not section.settings.bootstrap:
                pooled = PooledCases(section.pooled.cases, replace(section.settings, bootstrap=DEFAULT_RESAMPLES))
                sections[index] = score_protocols(pooled, section.protocols)
                warnings += result_warnings(sections[index])
        return Result(sections, list(dict.fromkeys(warnings)), list(self.notes))

    def grids(self) -> list[Grid]:
        tables = []
        for section in self.sections:
            tables += [layout.protocol_grid(section, each) for each in section.protocols] + layout.detail_grids(section)
        return tables + [grid for section in self.sections for grid in layout.subgroup_grids(section)]

    def remarks(self) -> list[str]:
        lines = []
        for section in self.sections:
            lead = f"[{', '.join(each.name for each in section.protocols)}] " if len(self.sections) > 1 else ""
            lines += [lead + fact for fact in layout.facts(section)]
        return [*lines, *self.notes, *(f"Warning: {text}" for text in self.warnings)]

    def to_csv(self) -> str:
        """One row for each protocol, subgroup and measure, with every digit."""
        header = ["protocol", "level", "by", "subgroup", "cases", "positives", "measure", "value", "low", "high"]
        rows: list[list[Any]] = [[*header, "defined"]]
        for section, protocol in self._tables():
            parts = [(by, value, group) for by, groups in section.subgroups.items() for value, group in groups.items()]
            for by, value, group in [("", "", section), *parts]:
                size = group.counts.get("cases", group.counts["images"]), group.counts.get("positives", "")
                lead = [protocol.name, section.settings.level, by, value, *size]
                for name in protocol.measures:
                    each = group.estimates[name]
                    rows.append([*lead, name, each.value, *(each.interval or ("", "")), each.defined])
        return csv_rows(rows)

    def to_dict(self) -> dict[str, Any]:
        """What `result.json` holds: plain values, with None for NaN."""
        return {
            "format_version": stored.FORMAT_VERSION,
            "monai_mammo": __version__,
            "measures": {name: stored.measure_entry(estimate) for name, estimate in self._bare.items()},
            "undefined": self.undefined,
            "warnings": list(self.warnings),
            "notes": list(self.notes),
            "protocols": {
                protocol.name: stored.protocol_entry(section, protocol) for section, protocol in self._tables()
            },
        }
