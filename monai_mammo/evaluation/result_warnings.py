"""What to warn of when a valid number could mislead."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from monai_mammo.errors import column_option, listing
from monai_mammo.evaluation import levels
from monai_mammo.evaluation.cases import IDS
from monai_mammo.evaluation.groups import Group
from monai_mammo.evaluation.stored import is_stored_column
from monai_mammo.tables import Table
from monai_mammo.tables.ids import factorize
from monai_mammo.tables.table import column_key

MANY_UNDEFINED = 0.05  # as a share of the resamples
MOST_IMAGES_PER_PATIENT = 20  # on average; a column with larger groups, such as the site, is no id
FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")


def _could_group(values: np.ndarray) -> bool:
    """Whether a column puts the rows into many small groups, as an id of patients or exams does."""
    if values.ndim > 1 or any(FRACTION.fullmatch(str(cell).strip()) for cell in values[:20].tolist()):
        return False
    try:
        codes, distinct = factorize(values)
    except TypeError:  # cells that are lists
        return False
    return max(len(values) / MOST_IMAGES_PER_PATIENT, 3) <= len(distinct) < len(values) > 2 * np.bincount(codes).max()


def unused_ids(ids: Table, used: Iterable[str] = ()) -> Iterator[str]:
    """For a table without patient or exam ids: a warning if a column, other than those `used`, could be such an id."""
    taken = {ids.headers.get(column_key(name)) for name in (*IDS, "label", "score", "prediction", *used)}
    others = {name: key for key, name in ids.headers.items() if name not in taken and not is_stored_column(name)}
    if found := [name for name, key in others.items() if _could_group(ids.raw(key))]:
        yield (
            f"no id groups the images, so the intervals treat them as independent, and may be too narrow. If "
            f"{listing(map(repr, found), 4)} {'identifies' if len(found) == 1 else 'identify'} patients or exams, set "
            f"{column_option('patient_id', found[0])}."
        )


def _ids_in_two_sites(ids: Table) -> Iterator[str]:
    for column in levels.SITE_COLUMNS if "patient_id" in ids else ():
        if column in ids and (odd := levels.rows_that_differ(ids, column, ids.groups("patient_id")[0])).size:
            yield (
                f"some patient ids, such as {ids.text('patient_id')[odd[0]]!r}, occur in more than one {column}. Each "
                f"counts as one patient. If they are different people, put the {column} into every patient id."
            )


def result_warnings(group: Group) -> Iterator[str]:
    pooled, resamples = group.pooled, group.settings.bootstrap
    if group.classifies and pooled.given_scores and pooled.given_scores.doubt:
        yield pooled.given_scores.doubt
    if resamples and not pooled.cluster_id:
        yield from unused_ids(pooled.ids, group.settings.by)
    yield from _ids_in_two_sites(pooled.ids)
    for kind in group.kinds:
        yield from kind.warnings(group)
    most = MANY_UNDEFINED * resamples
    if thin := [name for name, each in group.estimates.items() if each.defined and each.undefined_replicates > most]:
        yield f"over {MANY_UNDEFINED:.0%} of the resamples leave {', '.join(thin)} undefined: the cases are too few."
