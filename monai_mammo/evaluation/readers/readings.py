"""From a wide or a long table to the scores that every reader gave to every case."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from monai_mammo.errors import InputError, listing, option, unknown
from monai_mammo.evaluation.levels import group_codes
from monai_mammo.tables import Table, TableSource, read_table
from monai_mammo.tables.cells import as_text, class_name
from monai_mammo.tables.columns import ALIASES, Roles, with_column_note
from monai_mammo.tables.table import column_key

UNITS = {"patient_id": "patient", "study_id": "exam", "case_id": "case"}  # what the jackknife leaves out, widest first
CASE_IDS = (*UNITS, "image_id", "laterality", "view")
ROLES = ("label", "score", "reader", "modality", *CASE_IDS)
READER_ALIASES = {
    **ALIASES,
    "label": (*ALIASES["label"], "cancer", "malignant"),
    "score": (*ALIASES["score"], "rating"),
    "reader": ("reader_id", "radiologist"),
    "modality": ("modality_id", "treatment"),
    "case_id": ("case",),
}
MOST_RATINGS = 30
BIRADS_4 = {"4a": "4", "4b": "4.25", "4c": "4.5"}  # in their order, and all positive at a threshold of 4


class Readings(NamedTuple):
    """A study in which every reader scored every case, in each modality."""

    cases: Table  # one row per case
    label: np.ndarray  # (cases,)
    readers: list[str]
    modalities: list[str]  # [""] if the table names none
    scores: np.ndarray  # (modalities, readers, cases)


def choose_names(kind: str, wanted: Sequence[str], names: Sequence[str], source: str) -> list[str]:
    """The names that are wanted, in that order. `*` in a wanted name stands for any text."""
    chosen: list[str] = []
    for pattern in map(as_text, wanted):
        exact = [name for name in names if name == pattern]
        if "*" in pattern:
            found = [name for name in names if fnmatchcase(name.casefold(), pattern.casefold())]
        else:
            found = [name for name in names if column_key(name) == column_key(pattern)]
        if not exact and not found:
            raise unknown(kind, pattern, names, source)
        chosen += exact or found
    return list(dict.fromkeys(chosen))


def _choose_readers(
    kind: str, readers: Sequence[str] | None, model: str | None, names: Sequence[str], source: str
) -> list[str]:
    """The model, if there is one, and then the readers."""
    models = [] if model is None else choose_names(kind, [model], names, source)
    if len(models) > 1:
        raise InputError(f"{source}: {option('model', model)} fits {listing(models)}. Name one of them.")
    others = [name for name in (choose_names(kind, readers, names, source) if readers else names) if name not in models]
    if len(others) < 2:
        raise InputError(
            f"{source}: a reader study needs at least two readers, to see how readers vary, but it has {len(others)}. "
            "To test a model against one reader, use compare."
        )
    return [*models, *others]


def _keep(table: Table, role: str, chosen: Sequence[str]) -> tuple[Table, np.ndarray]:
    """The rows whose value in this column is among `chosen`, and each such row's position in `chosen`."""
    group_codes(table, [role])  # refuses an empty cell
    codes, names = table.groups(role)
    positions = {name: position for position, name in enumerate(chosen)}
    position = np.array([positions.get(name, -1) for name in names.tolist()])[codes]
    return (
        (table, position)
        if position.min() >= 0
        else (table.take(np.flatnonzero(position >= 0)), position[position >= 0])
    )


def _choose_modalities(table: Table, wanted: Sequence[str] | None, model: str | None) -> tuple[Table, list[str]]:
    """The modalities to use. A model that read each case only once joins the readers' modality."""
    modality, of_model = table.text("modality"), np.zeros(len(table), bool)
    if model is not None and "reader" in table:
        codes, names = table.groups("reader")
        of_model = np.isin(names, choose_names("reader", [model], names.tolist(), table.source))[codes]
        of_model &= len(set(modality[of_model])) == 1
    found = [name for name in table.take(np.flatnonzero(~of_model)).groups("modality")[1].tolist() if name]
    kept = choose_names("modality", wanted, found, table.source) if wanted else found
    needed = 2 if model is None else 1
    if len(kept) > needed:
        reason = "the test compares two" if model is None else "a model is compared with the readers in only one"
        raise InputError(
            f"{table.source}: the modalities are {listing(kept)}, but {reason}. "
            f"Choose, as in {option('modalities', kept[:needed])}."
        )
    if kept and of_model.any():
        table = table.with_columns({"modality": (table.header("modality"), np.where(of_model, kept[0], modality))})
    return table, kept


def _case_name(table: Table, row: int) -> str:
    one = table.take(np.array([row]))
    return ", ".join(f"{table.header(role)} {one.text(role)[0]!r}" for role in CASE_IDS if role in table)


def _check_complete(table: Table, case: np.ndarray, series: np.ndarray, names: Sequence[str]) -> None:
    """Refuse a repeated or a missing reading. A series is one reader in one modality, and `names` describes each."""
    cases = int(case.max()) + 1
    slot = series * cases + case
    order = slot.argsort(kind="stable")
    if (repeats := np.flatnonzero(np.diff(slot[order]) == 0)).size:
        first, again = order[repeats[0] : repeats[0] + 2].tolist()
        raise table.error(
            again,
            f"{names[series[first]]} already read this case ({_case_name(table, first)}) in row "
            f"{table.row_number(first)}. Remove one reading, or name the column that distinguishes them with "
            f"{Roles({}).option('modality')} or {Roles({}).option('image_id')}.",
        )
    if missing := len(names) * cases - len(slot):
        short = int(np.bincount(series, minlength=len(names)).argmin())
        row = int(np.flatnonzero(~np.isin(case, case[series == short]))[0])
        raise InputError(
            f"{table.source}: {missing:,} of {len(names) * cases:,} readings are missing. For example, {names[short]} "
            f"has none for the case with {_case_name(table, row)}. This analysis needs every reader to read every "
            f"case. Remove the incomplete cases, or choose the complete readers with {option('readers')}."
        )


def _column(table: Table, name: str) -> np.ndarray:
    """One column of scores, which may be BI-RADS categories."""
    if table.raw(name).dtype.kind not in "biuf":
        codes, cells = table.groups(name)
        ratings = [class_name(cell) for cell in cells.tolist()] if len(cells) <= MOST_RATINGS else []
        if ratings and all(rating.isdecimal() or rating in BIRADS_4 for rating in ratings):
            return np.array([float(BIRADS_4.get(rating, rating)) for rating in ratings])[codes]
    scores = table.numbers(name, blank_ok=True)
    problem = (
        "so a reading is missing. This analysis needs every reader to read every case. Remove the case or the reader."
    )
    table.check(np.isnan(scores), name, problem)
    return scores


def _case_codes(table: Table, roles: Roles) -> np.ndarray:
    ids = [role for role in CASE_IDS if role in table]
    if "reader" not in table and "modality" not in table:
        if "image_id" in table:
            table.check_unique("image_id")
        return np.arange(len(table))
    if not set(ids) - {"laterality", "view"}:
        raise InputError(
            f"{table.source}: no column says which case each reading is of. Name it with {roles.option('case_id')}."
        )
    return group_codes(table, ids)


def _read(source: TableSource, roles: Roles, score_columns: Sequence[str]) -> Table:
    """The table with its columns under their roles' names. A wide table needs no `score` and no `reader`."""
    table = read_table(source, [roles.need("label")], "readings")
    if not len(table):
        raise InputError(f"{table.source}: there are no readings. Give at least one row.")
    used = [role for role in ROLES if role != "score"]
    if roles.candidates(table, "reader"):
        table, used = read_table(table, [roles.need("score")]), list(ROLES)
    elif not score_columns:
        raise InputError(
            f"{table.source}: which columns hold the readers' scores? Name them with {option('readers')}. If each row "
            f"is one reading, name the column of readers with {roles.option('reader')}."
        )
    return with_column_note(roles.assign(table, used), used)


def read_readings(
    source: TableSource,
    readers: Sequence[str] | None,
    model: str | None,
    modalities: Sequence[str] | None,
    columns: Mapping[str, str | None],
    positive_class: Sequence[object] | None,
) -> Readings:
    """Read a table with one row per reading, or with one column per reader. A model is the first of the readers."""
    for role in columns.keys() - set(ROLES):
        raise unknown("column role", role, ROLES)
    roles = Roles(columns, READER_ALIASES)
    table = _read(source, roles, readers or ())
    kept, series = [""], np.zeros(len(table), np.intp)
    if "modality" in table:
        table, kept = _choose_modalities(table, modalities, model)
        table, series = _keep(table, "modality", kept)
    elif modalities:
        raise InputError(f"{table.source}: there is no column of modalities. Name it with {roles.option('modality')}.")

    if "reader" in table:
        names = _choose_readers("reader", readers, model, table.groups("reader")[1].tolist(), table.source)
        table, reader = _keep(table, "reader", names)
        series = reader + (_keep(table, "modality", kept)[1] * len(names) if "modality" in table else 0)
        values = _column(table, "score")[None]
        described = [f"reader {name!r}" for name in names]
    else:
        used = {table.header(role) for role in ROLES if role != "score" and role in table}
        free = [header for header in dict.fromkeys(table.headers.values()) if header not in used]
        names = _choose_readers("column", readers, model, free, table.source)
        values = np.array([_column(table, name) for name in names])
        described = ["each reader"]
    case = _case_codes(table, roles)
    _check_complete(table, case, series, [who + f" in modality {m!r}" * bool(m) for m in kept for who in described])

    label = table.labels("label", positive_class)
    first = np.unique(case, return_index=True)[1]
    table.check(label != label[first][case], "label", "but another reading of this case has another label. Fix one.")
    scores = np.empty((len(kept) * len(described), len(values), len(first)))
    scores[series, :, case] = values.T
    return Readings(table.take(first), label[first], names, kept, scores.reshape(len(kept), len(names), -1))
