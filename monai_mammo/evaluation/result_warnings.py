"""What to warn of when a valid number could mislead."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from monai_mammo.errors import column_option, listing
from monai_mammo.evaluation.cases import IDS
from monai_mammo.evaluation.groups import Group
from monai_mammo.evaluation.reused_ids import ids_in_two_sites
from monai_mammo.evaluation.stored import is_stored_column
from monai_mammo.tables import Table
from monai_mammo.tables.table import column_key

MANY_UNDEFINED = 0.05  # as a share of the resamples
MOST_IMAGES_PER_PATIENT = 20  # on average; a column with larger groups, such as the site, is no id
SAMPLED_CELLS = 20
FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")


def _has_fractions(cells: np.ndarray) -> bool:
    return any(FRACTION.fullmatch(str(cell).strip()) for cell in cells[:SAMPLED_CELLS].tolist())


def _could_group(table: Table, head: Table, name: str) -> bool:
    """Whether a column puts the rows into many small groups, as an id of patients or exams does."""
    first = head.raw(name)  # enough to rule out other models' scores, without converting their whole columns
    if first.ndim > 1 or isinstance(first[0], list) or _has_fractions(first):
        return False
    codes, distinct = table.distinct(name)
    many = max(len(table) / MOST_IMAGES_PER_PATIENT, 3) <= len(distinct) < len(table)
    return many and np.bincount(codes).max() < len(table) / 2 and not _has_fractions(distinct)


def unused_ids(ids: Table, used: Iterable[str] = ()) -> Iterator[str]:
    """For a table without patient or exam ids: a warning if a column, other than those `used`, could be such an id."""
    taken = {ids.headers.get(column_key(name)) for name in (*IDS, "label", "score", "prediction", *used)}
    others = {name: key for key, name in ids.headers.items() if name not in taken and not is_stored_column(name)}
    head = ids.take(np.arange(min(len(ids), SAMPLED_CELLS)))
    if found := [name for name, key in others.items() if _could_group(ids, head, key)]:
        yield (
            f"no id groups the images, so the intervals treat them as independent, and may be too narrow. If "
            f"{listing(map(repr, found), 4)} {'identifies' if len(found) == 1 else 'identify'} patients or exams, set "
            f"{column_option('patient_id', found[0])}."
        )


def result_warnings(group: Group) -> Iterator[str]:
    pooled, resamples = group.pooled, group.settings.bootstrap
    if (scores := pooled.given_scores) and scores.doubt and group.classifies:
        yield scores.doubt
    if resamples and not pooled.cluster_id:
        yield from unused_ids(pooled.ids, group.settings.by)
    yield from ids_in_two_sites(pooled.ids)
    yield from pooled.warnings
    for kind in group.kinds:
        yield from kind.warnings(group)
    most = MANY_UNDEFINED * resamples
    if thin := [name for name, each in group.estimates.items() if each.defined and each.undefined_replicates > most]:
        yield f"over {MANY_UNDEFINED:.0%} of the resamples leave {', '.join(thin)} undefined: the cases are too few."
