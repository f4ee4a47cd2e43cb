"""From the columns `label`, `score`, `logit` and `prediction` to a classifier's typed answers."""

import numpy as np

from monai_mammo.errors import InputError, column_option, listing, option
from monai_mammo.evaluation.from_table import classes, spelling
from monai_mammo.evaluation.from_table.binary import binary_labels, binary_prediction
from monai_mammo.evaluation.from_table.classes import ClassList, check_classes, class_key, classes_in
from monai_mammo.evaluation.from_table.score_checks import check_not_shifted, check_scores
from monai_mammo.evaluation.labels import Binary, Classes, is_multiclass
from monai_mammo.evaluation.outputs import binary_scores
from monai_mammo.evaluation.scores import class_scores, one_channel, positive_channels, sigmoid
from monai_mammo.evaluation.settings import Activation, Settings
from monai_mammo.tables import Table
from monai_mammo.tables.cells import LABELS


def read_labels(table: Table, settings: Settings) -> tuple[Binary | Classes, list[str]]:
    """The labels and the outputs, read as two classes or as several, with notes on how classes were matched."""
    labels, notes = _read(table, settings)
    if isinstance(labels, Classes) and _may_be_shifted(table, labels, settings):
        check_not_shifted(table, labels)
    return labels, notes


def _may_be_shifted(table: Table, labels: Classes, settings: Settings) -> bool:
    """A shift leaves a class without labels. Labels that are among `class_names` are not in doubt."""
    complete = np.bincount(labels.label, minlength=len(labels.names)).all()
    return not (complete or classes_in(table, "label") <= set(map(class_key, settings.class_names)))


def _read(table: Table, settings: Settings) -> tuple[Binary | Classes, list[str]]:
    output, activation = _output(table, settings)
    if output is not None and output.ndim > 1 and output.shape[1] > 1:
        return _with_class_scores(table, output, activation, settings)
    if "prediction" in table and (settings.task == "multiclass" or _has_many_classes(table, settings)):
        seen = _seen_classes(table, settings)
        found = classes.of_cells(table, seen, settings)
        labels = Classes(found.indices(table, "label"), found.names, None, found.indices(table, "prediction"))
        unused = ["Scores: not used, because there is one per case and not one per class."] * (output is not None)
        return labels, found.notes(seen) + unused
    if settings.task == "multiclass" and not classes_in(table, "label") <= LABELS.keys():
        raise InputError(
            f"{table.source}: scoring several classes needs one score per class, or the predicted class. Name their "
            f"columns, as in {column_option('score', 'a,b,c,d')} or {column_option('prediction')}."
        )
    label, original = binary_labels(table, settings)
    prediction = binary_prediction(table, settings) if "prediction" in table else None
    scores = None
    if output is not None and output.ndim > 1:
        scores = binary_scores(output, settings, activation, table.source)
    elif output is not None:
        scores = one_channel(output, activation, table.source, rated=True)
        if activation == "auto":
            check_scores(table, scores, prediction)
    return Binary(label, scores, prediction, original), []


def _output(table: Table, settings: Settings) -> tuple[np.ndarray | None, Activation]:
    """The scores or the logits, and what turns them into probabilities."""
    score, logit = (table.numbers(role, flat=False) if role in table else None for role in ("score", "logit"))
    for role, values in ("score", score), ("logit", logit):
        if values is not None and values.ndim > 2:
            raise InputError(
                f"{table.source}: {table.header(role)} has shape {values.shape}. Give (cases,) or (cases, classes) or, "
                f"if each row is an exam, name its breasts or views with {option('views')}."
            )
    if logit is None or settings.activation != "auto":
        return logit if score is None else score, settings.activation
    # predictions.csv keeps logits beside probabilities, which saturate. They count only while the two agree.
    if score is None or (score.shape == logit.shape and np.allclose(sigmoid(logit), score, rtol=0, atol=1e-9)):
        return logit, "softmax" if score is None else "sigmoid"
    return score, "auto"


def _has_many_classes(table: Table, settings: Settings) -> bool:
    if settings.positive_class or (labels := classes_in(table, "label")) <= LABELS.keys():
        return False
    predicted = classes_in(table, "prediction")
    # Beside a score, decisions of only 0 and 1 come from a binary model.
    return len(labels | predicted) > 2 and not ("score" in table and predicted <= LABELS.keys())


def _seen_classes(table: Table, settings: Settings) -> set[str]:
    declared = (*settings.class_names, *table.classes)
    columns = ["label", *["prediction"] * ("prediction" in table and table.raw("prediction").dtype != bool)]
    seen = set[str]().union(*(check_classes(table, column, declared) for column in columns))
    for column in () if declared else columns:
        spelling.check_no_variants(table, column, [key for key in seen if key in LABELS and not key.isdecimal()])
    return seen


def _with_class_scores(
    table: Table, output: np.ndarray, activation: Activation, settings: Settings
) -> tuple[Binary | Classes, list[str]]:
    count, seen = output.shape[1], _seen_classes(table, settings)
    found = classes.of_scores(table, count, seen, settings)
    output = output[:, classes.score_order(table, settings)] if table.classes else output
    positive = None if is_multiclass(count, settings) else _positive_mask(table, found, settings)
    label = found.indices(table, "label")
    decided = "prediction" in table and table.raw("prediction").dtype == bool
    prediction = found.indices(table, "prediction") if "prediction" in table and not decided else None
    if positive is None:
        labels = Classes(label, found.names, class_scores(output, activation, table.source), prediction)
        return labels, found.notes(seen)
    decision = table.labels("prediction") if decided else None if prediction is None else positive[prediction]
    scores = positive_channels(output, positive, activation, table.source)
    original = table.text("label") if settings.positive_class else None
    return Binary(positive[label], scores, decision, original), found.notes(seen) if count > 2 else []


def _positive_mask(table: Table, found: ClassList, settings: Settings) -> np.ndarray:
    """Which of the classes count as malignant."""
    truths = [LABELS.get(class_key(name)) for name in found.names]
    if not settings.positive_class and (truths == [False, True] or (settings.class_names and not any(truths))):
        return np.array([False, True])
    chosen = {found.find(class_key(name)) for name in settings.positive_class or ()}
    if not chosen or not chosen < set(range(len(found.names))):
        one = f" If the columns are separate models, name one with {column_option('score')}." * bool(table.classes)
        example = found.names[truths.index(True) if True in truths else -1]
        raise InputError(
            f"{table.source}: the scores are for the classes {listing(found.names, 12)}. Name those that count as "
            f"positive, but not all, as in {option('positive_class', example)}.{one}"
        )
    return np.array([place in chosen for place in range(len(found.names))])
