"""Making sure that several models' tables hold the same cases."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monai_mammo.errors import InputError, listing, option
from monai_mammo.evaluation import levels
from monai_mammo.evaluation.kinds.classes import names_of
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.tables import Table
from monai_mammo.tables.ids import matching_codes
from monai_mammo.tables.table import column_key

GROUP_IDS = ("patient_id", "study_id", "laterality")


def _different_cases(first: Table, other: Table, mine: Counter, theirs: Counter) -> InputError:
    sides = [(first, mine - theirs), (other, theirs - mine)]
    odd = "; ".join(f"only in {table.source}: {listing(sorted(keys))}" for table, keys in sides if keys)
    return InputError(f"the models were scored on different cases ({odd}). Give both the same cases.")


def align(tables: Sequence[Table], by: Sequence[str]) -> list[Table]:
    """If all tables have `image_id`, put them in one row order, and let them share their ids and subgroups."""
    if not all("image_id" in table for table in tables):
        return list(tables)
    first, ids = tables[0], tables[0].text("image_id").tolist()
    aligned = []
    for table in tables:
        own = table.text("image_id").tolist()
        if own != ids:
            mine, theirs = np.split(matching_codes(first.text("image_id"), table.text("image_id")), [len(ids)])
            if not np.array_equal(np.sort(mine), np.sort(theirs)):
                raise _different_cases(first, table, Counter(ids), Counter(own))
            table = table.take(theirs.argsort()[mine.argsort().argsort()])
        aligned.append(table)
    shared = {column_key("image_id"): first}
    for name in (*GROUP_IDS, *by):
        if holders := [table for table in aligned if name in table]:
            shared[column_key(name)] = holders[0]
            for table in holders[1:] if name in GROUP_IDS else ():
                problem = f"but {holders[0].source} says otherwise for that image. Correct one of them."
                table.check(table.id_text(name) != holders[0].id_text(name), name, problem)
    values = {key: holder.values[key] for key, holder in shared.items()}
    headers = {key: holder.headers[key] for key, holder in shared.items()}
    return [replace(table, values=table.values | values, headers=table.headers | headers) for table in aligned]


def _case_names(pooled: PooledCases, ids: Sequence[str]) -> Counter:
    """Each scored case by its ids and its label. Order within a patient is free, since patients are resampled whole."""
    columns = [pooled.by_case(pooled.ids.id_text(name)) for name in ids]
    if pooled.labels is not None:
        columns.append(np.array([f"({name})" for name in names_of(pooled)], object)[pooled.label.astype(np.intp)])
    return Counter(map(" ".join, zip(*columns)))


def _check_rows(first: PooledCases, other: PooledCases) -> None:
    if len(first.ids) != len(other.ids):
        sizes = f"{first.ids.source} has {len(first.ids):,} rows and {other.ids.source} {len(other.ids):,}"
        raise InputError(f"the models were scored on different cases: {sizes}. Give both the same, with image_id.")
    same = "Give both the same {}; without ids, in the same order."
    if first.cases.labels and other.cases.labels:
        mine, theirs = (
            each.for_all_images(each.labels.label, -1) for each in (first.cases, other.cases) if each.labels
        )
        _refuse(other, mine != theirs, f"the label is not that in {first.ids.source}. {same.format('labels')}")
    for part in first.cases.parts:
        if same_kind := other.cases.find(type(part)):
            problem = f"the true mask or lesions are not those in {first.ids.source}. {same.format('truth')}"
            _refuse(other, part.truth() != same_kind.truth(), problem)


def _refuse(pooled: PooledCases, differs: np.ndarray, problem: str) -> None:
    if differs.any():
        raise pooled.ids.error(int(differs.argmax()), problem)


def check_paired(first: PooledCases, other: PooledCases) -> None:
    """Refuse two models' cases unless they hold the same cases with the same labels."""
    tables = first.ids, other.ids
    level = first.settings.level
    if first.labels and other.labels and names_of(first) != names_of(other):
        found = " and ".join(f"{each.ids.source} has {listing(names_of(each))}" for each in (first, other))
        raise InputError(f"the models have different classes: {found}. List them all in {option('class_names')}.")
    with_ids = [table for table in tables if any(name in table for name in ("image_id", *levels.CLUSTER_IDS))]
    if not with_ids or all("image_id" in table for table in tables):
        return _check_rows(first, other)
    for name in levels.CLUSTER_IDS if any(pooled.cluster_id for pooled in (first, other)) else ["image_id"]:
        if (name in first.ids) != (name in other.ids):
            raise InputError(f"only one of {tables[0].source} and {tables[1].source} has {name}. Add it to the other.")
    ids = [*GROUP_IDS, "view"] if level == "image" else [*levels.CLUSTER_IDS, *levels.level_ids(first.ids, level)]
    ids = [name for name in dict.fromkeys(ids) if all(name in table for table in tables)]
    mine, theirs = (_case_names(pooled, ids[:1] if level == "patient" else ids) for pooled in (first, other))
    if mine.items() != theirs.items():  # Counter compares in Python
        raise _different_cases(*tables, mine, theirs)
    return None
