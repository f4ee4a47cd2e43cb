"""Tables of more than two classes."""

import numpy as np

from monai_mammo.errors import listing
from monai_mammo.evaluation.labels import Classes, class_names, is_multiclass
from monai_mammo.evaluation.scores import class_scores
from monai_mammo.evaluation.settings import MAX_CLASSES, Settings
from monai_mammo.tables import Table
from monai_mammo.tables.cells import class_name


def _indices(table: Table, column: str, names: tuple[str, ...]) -> np.ndarray:
    """Each row's class, given by name or else by index."""
    codes, found = table.groups(column)
    spelt, index = list(map(class_name, found)), {class_name(name): i for i, name in enumerate(names)}
    if not set(spelt) <= index.keys() and all(map(str.isdecimal, spelt)):
        index = {str(i): i for i in range(len(names))}
    indices = np.array([index.get(name, -1) for name in spelt])[codes]
    table.check(indices < 0, column, f"which is none of the {len(names)} classes ({listing(names)}).")
    return indices


def read_classes(table: Table, settings: Settings) -> Classes | None:
    """The labels as K classes, or None if they are to be scored as two."""
    stored = [name for name in table.headers.values() if name.startswith("score_")] * ("score" not in table)
    output = None
    if "score" in table or "logit" in table:
        if (
            "score" not in table
            or table.raw("score").ndim != 2
            or not is_multiclass(table.raw("score").shape[1], settings)
        ):
            return None
        output = table.numbers("score", flat=False)
        names = class_names(output.shape[1], settings, table.source)
    elif len(stored) > 2:
        output, names = np.column_stack([table.numbers(name) for name in stored]), tuple(name[6:] for name in stored)
    else:
        found = {class_name(name) for column in ("label", "prediction") for name in table.groups(column)[1]}
        numbers = [int(name) for name in found if name.isdecimal() and int(name) < MAX_CLASSES]
        if len(numbers) < len(found) and not settings.class_names:
            return None
        names = settings.class_names or tuple(map(str, range(min(numbers), max(numbers) + 1)))
    if not is_multiclass(len(names), settings):
        return None
    scores = None if output is None else class_scores(output, settings.activation, table.source)
    prediction = _indices(table, "prediction", names) if "prediction" in table else None
    return Classes(_indices(table, "label", names), names, scores, prediction)
