"""Labels and decisions as malignant or not, where each case has at most one score."""

import numpy as np

from monai_mammo.errors import InputError, column_option, listing, option
from monai_mammo.evaluation.from_table import spelling
from monai_mammo.evaluation.from_table.classes import check_classes, class_key, classes_in, label_advice
from monai_mammo.evaluation.labels import CLASS_LABEL
from monai_mammo.evaluation.settings import Settings
from monai_mammo.tables import Table
from monai_mammo.tables.cells import LABELS


def binary_labels(table: Table, settings: Settings) -> tuple[np.ndarray, np.ndarray | None]:
    """The labels, and the classes that `positive_class` made them from."""
    if not settings.positive_class:
        try:
            return table.labels("label"), None
        except InputError as error:
            seen = check_classes(table, "label")
            raise InputError(f"{error}{label_advice(seen, seen - LABELS.keys(), 2)}") from error
    column = CLASS_LABEL if CLASS_LABEL in table else "label"
    found = check_classes(table, column, (*settings.positive_class, *settings.class_names), count=2)
    positive = _as_written(found, settings)
    label = table.labels(column, positive)
    if column == CLASS_LABEL:
        problem = f"but the file was scored for other classes than {listing(positive)}."
        table.check(label != table.labels("label"), column, f"{problem} Leave out {option('positive_class')}.")
    elif not found <= set(map(class_key, settings.class_names)):
        spelling.check_no_variants(table, column, positive)
        spelling.check_positive_classes(table, positive, found)
    codes, names = table.groups(column)
    return label, names[codes]


def _as_written(found: set[str], settings: Settings) -> list[object]:
    """The positive classes as a column writes them: by name, or by their places among `class_names`."""
    names, positive = list(map(class_key, settings.class_names)), settings.positive_class or ()
    if found.isdisjoint(names):
        return [names.index(class_key(each)) if class_key(each) in names else each for each in positive]
    return list(positive)


def binary_prediction(table: Table, settings: Settings) -> np.ndarray:
    """Decisions are written as the labels are. Beside labels that are written otherwise, 0 and 1 are no and yes."""
    positive = None
    if settings.positive_class and CLASS_LABEL not in table and table.raw("prediction").dtype != bool:
        given, labels = classes_in(table, "prediction"), classes_in(table, "label")
        known = labels | set(map(class_key, (*settings.positive_class, *settings.class_names)))
        if given <= known or not given <= LABELS.keys():
            positive = _as_written(given, settings)
        if positive and not given <= known:
            spelling.check_no_variants(table, "prediction", positive)
    try:
        return table.labels("prediction", positive)
    except InputError as error:
        fix = column_option("score", table.header("prediction"))
        raise InputError(
            f"{error} If that column holds probabilities, logits or ratings, it is the score column: set {fix}."
        ) from error
