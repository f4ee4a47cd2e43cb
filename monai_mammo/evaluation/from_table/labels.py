"""From the columns `label`, `score`, `logit` and `prediction` to a classifier's typed answers."""

from dataclasses import replace

import numpy as np

from monai_mammo.errors import InputError, column_option, listing, option
from monai_mammo.evaluation.cases import IGNORED
from monai_mammo.evaluation.from_table import classes, spelling
from monai_mammo.evaluation.from_table.classes import ClassList, check_classes, class_key
from monai_mammo.evaluation.from_table.score_checks import check_scores
from monai_mammo.evaluation.labels import CLASS_LABEL, Binary, Classes, is_multiclass
from monai_mammo.evaluation.outputs import binary_scores
from monai_mammo.evaluation.scores import (
    Scores,
    are_probabilities,
    class_scores,
    one_channel,
    positive_channels,
    sigmoid,
)
from monai_mammo.evaluation.settings import Activation, Settings
from monai_mammo.tables import Table
from monai_mammo.tables.cells import BLANKS, LABELS, class_name, is_among
from monai_mammo.tables.table import column_key


def ignored_rows(table: Table, column: str, settings: Settings) -> np.ndarray:
    """Which rows have a label of `ignore_label`. Every spelling of a blank is one label."""
    if not settings.ignore_label and table.values[column_key(column)].dtype.kind in "biuf":
        return np.zeros(len(table), dtype=bool)
    ignored = {class_name(value) for value in settings.ignore_label}
    ignored |= {IGNORED} | (BLANKS - {"none"} if ignored & BLANKS - {"none"} else set())
    codes, cells = table.distinct(column)
    return np.array([is_among(class_name(cell), ignored) for cell in cells.tolist()], dtype=bool)[codes]


def as_one_head(table: Table, channel: int | None, settings: Settings) -> tuple[Table, Settings]:
    """The table with one label and one prediction per row: those of `channel`, or the class of a one-hot row."""
    for role in "label", "prediction", *(("score", "logit") if channel is not None else ()):
        if role not in table or not table.holds_lists(role):
            continue
        values = table.numbers(role, blank_ok=True, flat=False).reshape(len(table), -1)
        if channel is None:
            one_hot = np.isin(values, (0, 1)).all(axis=1) & (values.sum(axis=1) == 1)
            table.check(
                ~one_hot, role, f"which is not one class. To score one of several heads, set {option('channel')}."
            )
        elif not 0 <= channel < values.shape[1]:
            raise InputError(
                f"{table.source}: {table.header(role)} has {values.shape[1]} channels. Set {option('channel')} from 0 to {values.shape[1] - 1}."
            )
        elif role == "score" and settings.activation == "auto" and not are_probabilities(values.min(), values.max()):
            settings = replace(settings, activation="sigmoid")
        column = values.argmax(axis=1) if channel is None else values[:, channel]
        table = table.with_columns({role: (table.header(role), column)})
    return table, settings


def read_labels(table: Table, settings: Settings) -> Binary | Classes:
    """Check the labels and the outputs, and read them as two classes or as several."""
    output, activation = _output(table, settings)
    if output is not None and output.ndim > 1 and output.shape[1] > 1:
        return _with_class_scores(table, output, activation, settings)
    if settings.task == "multiclass" and "prediction" not in table:
        raise InputError(
            f"{table.source}: scoring several classes needs one score per class, or the predicted class, but there is only "
            f"{table.header('score' if 'score' in table else 'logit')!r}. Name them, as in {column_option('score', 'a,b,c,d')} or {column_option('prediction')}."
        )
    if settings.task == "multiclass" or (output is None and not settings.positive_class and _has_many_classes(table)):
        found = classes.of_cells(table, _seen_classes(table, settings), settings)
        return Classes(found.indices(table, "label"), found.names, None, found.indices(table, "prediction"))
    label, original = binary_labels(table, settings)
    prediction = _binary_prediction(table, settings) if "prediction" in table else None
    return Binary(
        label,
        None if output is None else _one_score(table, output, activation, prediction, settings),
        prediction,
        original,
    )


def _output(table: Table, settings: Settings) -> tuple[np.ndarray | None, Activation]:
    score, logit = (table.numbers(role, flat=False) if role in table else None for role in ("score", "logit"))
    for role, values in ("score", score), ("logit", logit):
        if values is not None and values.ndim > 2:
            raise InputError(
                f"{table.source}: {table.header(role)} has shape {values.shape}. Give (cases,) or (cases, classes) or, if "
                f"each row is an exam, name its breasts or views with {option('views')}."
            )
    if logit is None or settings.activation != "auto":
        return logit if score is None else score, settings.activation
    # predictions.csv keeps logits beside probabilities, which saturate. They count only while the two agree.
    if score is None or (score.shape == logit.shape and np.allclose(sigmoid(logit), score, rtol=0, atol=1e-9)):
        return logit, "softmax" if score is None else "sigmoid"
    return score, "auto"


def _one_score(
    table: Table, output: np.ndarray, activation: Activation, prediction: np.ndarray | None, settings: Settings
) -> Scores:
    if output.ndim > 1:
        return binary_scores(output, settings, activation, table.source)
    scores = one_channel(output, activation, table.source, rated=True)
    if activation == "auto":
        check_scores(table, scores, prediction)
    return scores


def _has_many_classes(table: Table) -> bool:
    seen = {class_key(cell) for column in ("label", "prediction") for cell in table.distinct(column)[1].tolist()}
    return len(seen) > 2 and not seen <= LABELS.keys()


def _seen_classes(table: Table, settings: Settings) -> set[str]:
    columns = [name for name in ("label", "prediction") if name in table and table.raw(name).dtype != bool]
    seen = set[str]().union(*(check_classes(table, name) for name in columns))
    for name in columns if not (settings.class_names or table.classes) else ():
        words = {word for word in seen if word in LABELS and len(word) > 3}
        spelling.check_no_variants(table, name, words | (seen & LABELS.keys() if words else set()), _declaring())
    return seen


def _declaring() -> str:
    return f"If they are different classes, list all classes in {option('class_names')}."


def _with_class_scores(
    table: Table, output: np.ndarray, activation: Activation, settings: Settings
) -> Binary | Classes:
    count = output.shape[1]
    found = classes.of_scores(table, count, _seen_classes(table, settings), settings)
    output = output[:, classes.score_order(table, settings)] if table.classes else output
    label = found.indices(table, "label")
    decided = "prediction" in table and table.raw("prediction").dtype == bool
    prediction = found.indices(table, "prediction") if "prediction" in table and not decided else None
    if is_multiclass(count, settings):
        return Classes(label, found.names, class_scores(output, activation, table.source), prediction)
    positive = _positive_mask(table, found, settings)
    decision = table.labels("prediction") if decided else None if prediction is None else positive[prediction]
    original = table.text("label") if settings.positive_class else None
    return Binary(positive[label], positive_channels(output, positive, activation, table.source), decision, original)


def _positive_mask(table: Table, found: ClassList, settings: Settings) -> np.ndarray:
    places = range(len(found.names))
    if not settings.positive_class and (settings.class_names or all(class_key(name) in LABELS for name in found.names)):
        return np.array([False, True])
    chosen = {found.find(class_key(name)) for name in settings.positive_class or ()}
    if not chosen or not chosen < set(places):
        raise InputError(
            f"{table.source}: the scores are for the classes {listing(found.names, 12)}. Name those that count as malignant, but "
            f"not all, as in {option('positive_class', found.names[-1])}."
        )
    return np.isin(places, list(filter(lambda place: place is not None, chosen)))


def binary_labels(table: Table, settings: Settings) -> tuple[np.ndarray, np.ndarray | None]:
    """The labels, and the classes that `positive_class` made them from."""
    positive = settings.positive_class
    if not positive:
        try:
            return table.labels("label"), None
        except InputError as error:
            odd = sorted(check_classes(table, "label") - LABELS.keys())
            raise InputError(f"{error} {classes.ignoring(odd[0])}" if len(odd) == 1 else str(error)) from error
    column = CLASS_LABEL if CLASS_LABEL in table else "label"
    found = (
        check_classes(table, column)
        if not any(_is_placeholder(each) for each in positive)
        else set(map(class_name, table.distinct(column)[1].tolist()))
    )
    names = list(map(class_key, settings.class_names))
    if names and found.isdisjoint(names):  # the labels are places among the named classes
        positive = tuple(names.index(key) if key in names else key for key in map(class_key, positive))
    label = table.labels(column, positive)
    if column == CLASS_LABEL:
        problem = (
            f"but the file was scored for other classes than {listing(positive)}. Leave out {option('positive_class')}."
        )
        table.check(label != table.labels("label"), column, problem)
    elif not names:
        spelling.check_no_variants(table, column, set(map(class_name, positive)), _declaring())
        spelling.check_positive_classes(table, column, positive, found)
    return label, table.text(column)


def _is_placeholder(value: object) -> bool:
    return (name := class_name(value)).removeprefix("-").isdecimal() and not 0 <= int(name) < 100


def _binary_prediction(table: Table, settings: Settings) -> np.ndarray:
    """Decisions are written as the labels are. Beside labels of other classes, 0 and 1 are no and yes."""
    positive = None if CLASS_LABEL in table or table.raw("prediction").dtype == bool else settings.positive_class
    try:
        if positive:
            spelling.check_no_variants(table, "prediction", set(map(class_name, positive)), "")
            given, labels = (set(map(class_name, table.distinct(name)[1].tolist())) for name in ("prediction", "label"))
            if given <= LABELS.keys() and not given <= labels | set(map(class_name, positive)):
                positive = None
        return table.labels("prediction", positive)
    except InputError as error:
        fix = column_option("score", table.header("prediction"))
        raise InputError(
            f"{error} If that column holds probabilities, logits or ratings, it is the score column: set {fix}."
        ) from error
