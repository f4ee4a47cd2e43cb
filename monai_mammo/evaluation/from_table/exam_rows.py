"""From one row per exam, with columns for the left and the right breast or their views, to one row for each."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from monai_mammo.errors import InputError, counted, listing, option
from monai_mammo.evaluation.from_table.roles import ID_ROLES, OUTPUTS, SIDED
from monai_mammo.evaluation.protocols import ScoringPlan
from monai_mammo.tables import Table
from monai_mammo.tables.cells import BLANKS
from monai_mammo.tables.columns import Roles, renamed, side_options
from monai_mammo.tables.ids import factorize
from monai_mammo.tables.reading import concatenated
from monai_mammo.tables.table import column_key

Place = tuple[str, str]  # the side, and the view if there is one

EXAM_ROW = "exam_row"  # the column that numbers the rows that were split
PLACE = r"(?P<side>left|right|l|r)(?:_?(?P<view>cc|mlo))?"
PLACED = [re.compile(pattern) for pattern in (f"{PLACE}_(?P<stem>.+)", f"(?P<stem>.+?)_{PLACE}")]
BREAST_ID = re.compile(r"(.+)[-_](l|r|left|right)", re.IGNORECASE)


@lru_cache(maxsize=4096)
def split_name(name: str) -> tuple[str, Place] | None:
    """`left_malignant` is the `malignant` of the left breast, and `score_R-CC` the `score` of one view."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).strip("_").casefold()
    match = next(filter(None, (pattern.fullmatch(words) for pattern in PLACED)), None)
    return match and (match["stem"], (match["side"][0].upper(), (match["view"] or "").upper()))


def on_any_side(fits: Callable[[str], bool], roles: Roles) -> Callable[[str], bool]:
    """A test of a column's name that also accepts it with a side, and any column that was named for a side."""
    named = {column_key(roles.named[role]) for role in SIDED if role in roles.named}
    return lru_cache(lambda name: fits(name) or column_key(name) in named or fits((split_name(name) or [""])[0]))


def scores_breasts(plan: ScoringPlan) -> bool:
    """Whether any protocol needs a label for each breast, and not only one for the exam."""
    return any(settings.level in ("image", "breast") for settings, _ in plan.steps)


def spread_views(table: Table, views: Sequence[str]) -> Table:
    """Arrays whose second axis holds `views`, as one column for each."""
    places = [split_name(f"{view}_score") for view in views]
    if not all(places) or len(set(places)) < len(views):
        raise InputError(f"views is {views!r:.80}. Give sides or views, as in {option('views', ('L', 'R'))}.")
    columns: dict[str, tuple[str, np.ndarray]] = {}
    for role in "label", *OUTPUTS:
        if role in table and (values := _as_array(table, role)).ndim > 1:
            names = ("L", "R") if role == "label" and values.shape[1] == 2 != len(views) else views
            if values.shape[1] != len(names):
                raise InputError(
                    f"{table.source}: {table.header(role)} has shape {values.shape}, which does not fit "
                    f"{option('views', tuple(views))}. Give one value per view along its second axis."
                )
            columns |= {f"{name}_{role}": (f"{name}_{role}", values[:, i]) for i, name in enumerate(names)}
            table = table.without([role])
        elif role in table and role != "label":
            raise InputError(
                f"{table.source}: {table.header(role)} has one value per row. Leave out {option('views')}."
            )
    return table.with_columns(columns)


def _as_array(table: Table, role: str) -> np.ndarray:
    printed = table.holds_lists(role) and table.raw(role).ndim == 1
    return table.numbers(role, blank_ok=True, flat=False) if printed else table.raw(role)


def split_exam_rows(table: Table, roles: Roles, wanted: Callable[[str], bool]) -> Table:
    """One row per breast or view, if the `wanted` columns come only with a side in their names."""
    named = {role: roles.choose(table, role, [name]) for role, name in roles.named.items() if name and role in SIDED}
    if not named and any(
        wanted(name) and (not split_name(name) or _is_named(name, roles)) for name in table.headers.values()
    ):
        return table
    stems: dict[str, dict[Place, str]] = {}
    for key, header in table.headers.items():
        if key not in map(column_key, named.values()) and (found := split_name(header)):
            stems.setdefault(found[0], {})[found[1]] = key
    for role, name in named.items():
        side, stem = role.split("_")
        stems.setdefault(stem, {})[side[0].upper(), ""] = str(name)
    leading = [stem for stem in stems if wanted(stem) or f"left_{stem}" in named or f"right_{stem}" in named]
    if not leading:
        return table
    places = sorted(stems[max(leading, key=lambda stem: len(stems[stem]))])
    if {side for side, _ in places} != {"L", "R"}:
        found_names = listing(table.header(name) for stem in leading for name in stems[stem].values())
        both = side_options("label" if roles.prefix else "score")
        raise InputError(f"{table.source}: only one side has a column ({found_names}). Name both, as in {both}.")
    return _stacked(table, stems, places, leading)


def _is_named(name: str, roles: Roles) -> bool:
    return column_key(name) in (column_key(part) for each in roles.named.values() for part in each.split(","))


def _stacked(table: Table, stems: dict[str, dict[Place, str]], places: list[Place], leading: list[str]) -> Table:
    rows = np.arange(len(table)).repeat(len(places))
    interleaved = np.arange(len(rows)).reshape(len(places), -1).T.ravel()
    columns, used = {EXAM_ROW: ("row", rows)}, []
    for stem, names in stems.items():
        own = [names.get(place) or names.get((place[0], "")) or "" for place in places]
        if all(own):
            columns[stem] = stem, concatenated([table.compact(name) for name in own])[interleaved]
            used += own
    for name, texts in zip(("laterality", "view"), zip(*places)):
        if any(texts):
            columns[name] = name, np.tile(np.array(texts, dtype=object), len(table))
    split = table.without(used).take(rows).with_columns(columns)
    shown = dict.fromkeys(table.header(name) for stem in leading for name in stems[stem].values())
    unit = "view" if places[0][1] else "breast"
    split = replace(split, unit="image" if unit == "view" else unit)
    split = split.with_note(f"Exams: each row gives one case per {unit}, from {listing(map(repr, shown))}.")
    # An exam may have only one breast.
    absent = np.arange(len(split))
    for stem in sorted(stems.keys() & columns.keys(), key=leading.__contains__):
        absent = absent[_is_blank(columns[stem][1][absent])] if len(absent) else absent
    if len(absent):
        split = split.take(np.delete(np.arange(len(split)), absent))
        split = split.with_note(f"Left out: {counted(len(absent), unit)} whose cells are all empty.")
    return split


def _is_blank(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "biuf":
        return np.isnan(values).reshape(len(values), -1).all(axis=1)
    codes, cells = factorize(values if values.ndim == 1 else values.reshape(-1))
    blank = np.array([str(cell).strip().casefold() in BLANKS for cell in cells])
    return blank[codes].reshape(len(values), -1).all(axis=1)


def assign_ids(table: Table, roles: Roles) -> Table:
    """The table with its ids under our names. An exam row's file name is the exam's; `10008_L` is two ids."""
    table = roles.assign(table, ID_ROLES)
    if EXAM_ROW in table and "image_id" in table:
        table = renamed(table, {"image_id": None} | ({} if "study_id" in table else {"study_id": "image_id"}))
    if "breast_id" not in table or ("patient_id" in table and "laterality" in table):
        return table
    matches = list(map(BREAST_ID.fullmatch, table.text("breast_id")))
    if "breast_id" in roles.named:
        table.check(np.array([not match for match in matches]), "breast_id", "where an id such as 10008_L is needed.")
    if not all(matches):
        return table
    parts = {
        role: np.array([match[i] for match in matches if match], dtype=object)
        for i, role in ((1, "patient_id"), (2, "laterality"))
    }
    return table.with_columns(
        {role: (table.header("breast_id"), part) for role, part in parts.items() if role not in table}
    )
