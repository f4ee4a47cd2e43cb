"""Cases with their measures: the whole set under the protocols that share one set of settings, and its subgroups."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from monai_mammo.errors import InputError
from monai_mammo.evaluation.kinds.base import Kind, Measure
from monai_mammo.evaluation.measures import KINDS
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.protocols import Protocol, measures_of
from monai_mammo.evaluation.resampling import Estimate, estimates, offers_for
from monai_mammo.evaluation.settings import Settings
from monai_mammo.tables import Table
from monai_mammo.tables.cells import class_name
from monai_mammo.tables.table import column_key

MAX_GROUPS = 500
MANY_GROUPS = 20
BLANK = "(blank)"


@dataclass(frozen=True)
class Group:
    """Some cases and their measures: `group["auc"]` is a value, and `group.estimates["auc"]` also has its interval."""

    pooled: PooledCases
    estimates: dict[str, Estimate]

    def __getitem__(self, name: str) -> float:
        return self.estimates[name].value

    @property
    def settings(self) -> Settings:
        return self.pooled.settings

    def measure(self, name: str) -> Measure:
        """The measure as it is on these cases. For a distance, its label has the unit."""
        return offers_for([name], self.pooled)[name].measure

    @cached_property
    def _kind_names(self) -> set[str]:  # names, because a result can be pickled and a user's formula cannot
        return {offer.kind.name for offer in offers_for(list(self.estimates), self.pooled).values()}

    @property
    def kinds(self) -> list[Kind[Any]]:
        """The kinds of the measures here."""
        return [kind for kind in KINDS if kind.name in self._kind_names]

    def reads(self, kind: Kind[Any]) -> bool:
        """Whether any measure here is of this kind."""
        return any(isinstance(each, type(kind)) for each in self.kinds)

    @property
    def classifies(self) -> bool:
        """Whether any measure here is one of labels, and not of masks or lesions."""
        return any(kind.part is None for kind in self.kinds)

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many images, patients, cases, cancers, errors, masks and lesions there are, as far as that is known."""
        pooled, ids, labelled = self.pooled, self.pooled.ids, self.pooled.cases.labelled
        found: dict[str, Any] = {"images": len(ids)}
        for name, column in ("patients", "patient_id"), ("exams", "study_id"):
            if column in ids:
                found[name] = np.count_nonzero(ids.groups(column)[1] != "")
        if pooled.labels is not None:
            found["cases"] = len(pooled.label)
        if pooled.is_binary:
            found["positives"] = np.count_nonzero(pooled.label)
        if ignored := pooled.cases.ignored + (0 if labelled is None else np.count_nonzero(~labelled)):
            found["ignored"] = ignored
        if pooled.disagreeing and self.settings.level == "breast":
            found["views_disagree"] = pooled.disagreeing
        for kind in self.kinds:
            found |= kind.counts(pooled)
        return {name: int(count) for name, count in found.items()}


@dataclass(frozen=True)
class ProtocolResult(Group):
    """All the cases. Each protocol lists only the measures that apply to them."""

    protocols: list[Protocol]
    subgroups: dict[str, dict[str, Group]]  # by column, then by value


def subgroup_rows(table: Table, column: str) -> Iterator[tuple[str, np.ndarray]]:
    """Each value of the column with its rows. Spellings that differ only in case, or as 2 and 2.0, are one value."""
    if column_key(column) == "laterality":
        names, codes = np.unique(table.sides(column), return_inverse=True)
    else:
        codes, names = table.groups(column)
    spellings: dict[str, list[int]] = {}
    for code, name in enumerate(names):
        spellings.setdefault(class_name(name), []).append(code)
    if len(spellings) > MAX_GROUPS:
        raise InputError(
            f"{table.source}: {column} has {len(spellings):,} values, over the limit of {MAX_GROUPS} subgroups. "
            "Put them in bands first."
        )
    rows = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum())
    for key in sorted(spellings, key=lambda key: (not key, key.zfill(20) if key.isdigit() else key)):
        yield str(names[spellings[key][0]]) or BLANK, np.concatenate([rows[code] for code in spellings[key]])


def score_protocols(pooled: PooledCases, protocols: list[Protocol]) -> ProtocolResult:
    names = measures_of(protocols)
    members = {column: list(subgroup_rows(pooled.ids, column)) for column in pooled.settings.by}
    whole = estimates(pooled, names)
    subgroups: dict[str, dict[str, Group]] = {column: {} for column in members}
    for column, groups in members.items():
        for value, rows in groups:
            part = pooled.take(rows)
            subgroups[column][value] = Group(part, estimates(part, names))
    return ProtocolResult(pooled, whole, protocols, subgroups)


def small_subgroups(section: ProtocolResult) -> Iterator[str]:
    """A note for each column whose values are too many to be useful as subgroups."""
    for column, groups in section.subgroups.items():
        if len(groups) > MANY_GROUPS:
            yield (
                f"Subgroups: {column} has {len(groups)} values, so each has few cases. For a number such as age, add a "
                "column of bands, for example with pandas.cut, and use that."
            )
