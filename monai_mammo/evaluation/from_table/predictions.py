"""From a user's table of predictions to one whose columns have our names, with one row per image or breast."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from monai_mammo.errors import InputError, Interface, column_option, interface, listing, option
from monai_mammo.evaluation.cases import IDS
from monai_mammo.evaluation.from_table.exam_rows import (
    EXAM_ROW,
    assign_ids,
    on_any_side,
    scores_breasts,
    split_exam_rows,
    spread_views,
)
from monai_mammo.evaluation.from_table.output_columns import assign_outputs, is_label, is_output
from monai_mammo.evaluation.from_table.roles import ID_ROLES, MARKERS, OUTPUTS, STORED, Naming
from monai_mammo.evaluation.protocols import ScoringPlan
from monai_mammo.evaluation.scores import ENOUGH_CASES, SUM_TOLERANCE
from monai_mammo.tables import Table, TableSource, read_table
from monai_mammo.tables.columns import Roles, renamed, side_options, with_column_note
from monai_mammo.tables.ids import combined_codes
from monai_mammo.tables.reading import Need
from monai_mammo.tables.table import column_key, column_keys


def read_rows(source: TableSource, naming: Naming) -> Table:
    """The table as the user wrote it."""
    table = read_table(source, _needs(naming.roles("cases"), naming.tables, interface()))
    if not len(table):
        raise InputError(f"{table.source}: there are no cases. Give at least one row.")
    naming.saw(table)
    return table


def with_roles(table: Table, naming: Naming, plan: ScoringPlan, views: Sequence[str] | None) -> Table:
    """The table with its columns under our names. It has labels only if they are not in a table of their own."""
    roles, labelled_elsewhere = naming.roles("cases"), "labels" in naming.tables
    if views:
        table = spread_views(assign_outputs(table, roles, labelled_elsewhere), views)
        roles = Roles({role: name for role, name in roles.named.items() if role in ID_ROLES}, preferred=roles.preferred)
    whole = table
    table = assign_ids(split_exam_rows(table, roles, partial(is_output, roles=roles)), roles)
    table = assign_outputs(table, roles, labelled_elsewhere)
    if stored := [role for role in roles.named if role in STORED]:
        table = roles.assign(table, stored)
    if EXAM_ROW in table and "label" in table and table.header("label") in whole and scores_breasts(plan):
        raise InputError(
            f"{table.source}: the scores are per breast, but {table.header('label')!r} is per exam. Name each breast's "
            f"label, as in {side_options('label')}. To score whole exams, set "
            f"{option('level', 'exam')}."
        )
    if "detections" not in naming.tables:
        _check_complete(table, whole, labelled_elsewhere)
    return with_column_note(table, ("label", *OUTPUTS, *IDS))


def _check_complete(table: Table, whole: Table, labelled_elsewhere: bool) -> None:
    """A column such as `cancer` fits both needs of a header, but can have only one role."""
    has_label, has_output = labelled_elsewhere or "label" in table, table.has_any(OUTPUTS)
    if (has_label and has_output) or table.has_any(MARKERS):
        return
    label, score = map(side_options if EXAM_ROW in table else column_option, ("label", "score"))
    found = listing(whole.headers.values(), 30)
    raise InputError(
        f"{whole.source}: scoring needs both labels and scores. Its columns are: {found}. Name the labels with "
        f"{label}, or give their table as {option('labels')}. Name the scores with {score}."
    )


def _label_need(roles: Roles) -> Need:
    need = roles.need("label")
    return need._replace(fix=f"{need.fix} If the labels are in another table, give it as {option('labels')}.")


@lru_cache
def _needs(roles: Roles, tables: tuple[str, ...], spelt_for: Interface) -> list[Need]:
    """What a row must hold to be the header. The fixes are spelt for one interface, so the cache depends on it."""
    if "detections" in tables:
        return [roles.need("image_id")]
    output = roles.need(next((role for role in OUTPUTS if roles.named.get(role)), "score"))
    others = (*MARKERS, "label") if "labels" in tables else MARKERS
    needs = [output._replace(fits=on_any_side(lambda name: is_output(name, roles) or roles.fits(name, *others), roles))]
    if "labels" not in tables:
        label = on_any_side(lambda name: is_label(name, roles) or roles.fits(name, *MARKERS), roles)
        needs.insert(0, _label_need(roles)._replace(fits=label))
    return needs


def check_images(table: Table) -> None:
    """Refuse an empty or repeated image id."""
    try:
        table.check_unique("image_id", fix="")
    except InputError as error:
        raise InputError(
            f"{error}{_repeat_advice(table)}" if "" not in table.text("image_id") else str(error)
        ) from None


def _repeat_advice(table: Table) -> str:
    """Pooling runs or readers as if they were patches would score an ensemble, so they are named first."""
    patches = f"Only if they are patches cut from one image, set {option('patch_pooling', 'max')}."
    if table.parts:
        advice = "If the files are runs on the same cases, use `monai-mammo table` or mm.summarize."
    elif (column := _distinguishing_column(table)) is not None:
        advice = (
            f"The rows differ in {column!r}. For seeds, folds or models, use `monai-mammo table` or mm.summarize with "
            f"{option('runs', column)}. For readers, use `monai-mammo readers` or mm.reader_study."
        )
    else:
        advice = "Remove one, or give each its own id."
    if column_key(table.header("image_id")) != column_key("image_id"):
        advice += f" If that column does not identify the images, set {column_option('image_id', '')}."
    return f"{advice} {patches}"


def _distinguishing_column(table: Table) -> str | None:
    """The column with the fewest values that, with the image's id, identifies each row."""
    image, sizes = table.distinct("image_id")[0], {}
    for key, header in table.without(("label", *OUTPUTS, "image_id")).headers.items():
        if not table.holds_lists(key):
            codes, values = table.distinct(key)
            if len(values) <= len(table) / 2 and combined_codes([image, codes]).max() == len(table) - 1:
                sizes[header] = len(values)
    return min(sizes, key=sizes.__getitem__, default=None)


def check_folds(table: Table) -> None:
    """Pooling several runs on the same cases would count each case several times, and shrink the intervals."""
    if table.part_of_row is None or "image_id" in table:
        return
    identified = "patient_id" in table or "study_id" in table
    names = [name for name in (IDS if identified else ("label", *IDS)) if name in table]
    if not identified and "label" not in table:
        return
    codes = combined_codes(_row_codes(table, name) for name in names)
    seen: dict[bytes, int] = {}
    for part, name in enumerate(table.parts):
        own = codes[table.part_of_row == part]
        earlier = seen.setdefault((np.sort(own) if identified else own).tobytes(), part)
        if earlier != part and len(own):
            raise InputError(
                f"{table.parts[earlier]} and {name} have the same {'ids' if identified else 'labels in the same order'}"
                ", so they seem to be runs on the same cases, not folds. Pooling would count each case again. "
                "Summarize runs with `monai-mammo table` or mm.summarize. If they are different cases, add a column of "
                "image ids."
            )


def check_runs_in_one_table(table: Table, plan: ScoringPlan) -> None:
    """Without ids, runs that were saved one under another show only by their labels, and a column that numbers them."""
    others = table.values.keys() - column_keys(("label", *OUTPUTS))
    if not others or table.has_any(IDS[:3]) or "label" not in table or len(table) < 2 * ENOUGH_CASES:
        return
    for key in sorted(others - {column_key(name) for settings, _ in plan.steps for name in settings.by}):
        first, second, last = (str(table.values[key][row]) for row in (0, ENOUGH_CASES - 1, -1))
        if first != second or first == last or table.holds_lists(key):
            continue
        run, values = table.distinct(key)
        if np.array_equal(run, np.arange(len(values)).repeat(len(table) // len(values))):
            labels = _row_codes(table, "label").reshape(len(values), -1)
            if (labels == labels[0]).all() and np.ptp(labels[0]):
                raise InputError(
                    f"{table.source}: every value of {table.header(key)!r} has the same labels in the same order, so "
                    "they seem to be runs on the same cases. Pooling would count each case again. Use `monai-mammo "
                    f"table` or mm.summarize with {option('runs', table.header(key))}. If they are different cases, "
                    "add a column of image ids."
                )


def _row_codes(table: Table, name: str) -> np.ndarray:
    if table.raw(name).ndim == 1:
        return table.groups(name)[0]
    return np.unique(table.numbers(name, blank_ok=True, flat=False), axis=0, return_inverse=True)[1].reshape(-1)


def check_one_model(table: Table, naming: Naming) -> None:
    """`score_0` and `score_1` may be two classes, but also two models or two heads."""
    if not table.classes or "score" not in table or "score" in naming.named:
        return
    names, scores = table.header("score").split(", "), table.raw("score")
    several = len(names) > 2 and "label" in table and len(table.distinct("label")[1]) > 2 and (scores % 1).any()
    if not several and np.abs(scores.sum(axis=1) - 1).max() > SUM_TOLERANCE * len(names):
        raise InputError(
            f"{table.source}: {listing(names)} do not add up to 1, so they may not be the classes of one model. Name "
            f"one of them, as in {column_option('score', names[-1])}, or all in the classes' order, as in "
            f"{column_option('score', ','.join(names))}."
        )


def with_exam_ids(table: Table) -> Table:
    """The breasts of one row are one exam, also where no id says so."""
    if EXAM_ROW not in table:
        return table
    exams = np.count_nonzero(np.bincount(table.raw(EXAM_ROW)))
    if "study_id" not in table and ("patient_id" not in table or len(table.groups("patient_id")[1]) < exams):
        table = renamed(table, {"study_id": EXAM_ROW})
    return table.without([EXAM_ROW])
