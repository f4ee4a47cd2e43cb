"""Which images make one breast, exam or patient, and pooling their scores."""

from dataclasses import replace

import numpy as np

from monai_mammo.errors import InputError, column_option, option
from monai_mammo.evaluation.labels import Binary, Classes
from monai_mammo.evaluation.scores import Scores
from monai_mammo.tables import Table

CLUSTER_IDS = {"patient_id": "patient", "study_id": "exam"}  # the widest first


def _codes(table: Table, name: str) -> np.ndarray:
    if name == "laterality":
        return table.on_right(name).astype(np.intp)
    codes, names = table.groups(name)
    if len(names) and names[0] == "":
        table.check(codes == 0, name, "but grouping needs it in every row. Fill it in, or drop the column.")
    return codes


def group_codes(table: Table, names: list[str]) -> np.ndarray:
    """A number for each row, from 0 up in the order of these ids, so that row order plays no part."""
    codes = _codes(table, names[0])
    for name in names[1:]:
        more = _codes(table, name)
        codes = codes * (more.max(initial=0) + 1) + more
        dense = codes.max(initial=0) < 8 * len(codes)  # then counting beats sorting
        codes = (np.bincount(codes) > 0).cumsum()[codes] - 1 if dense else np.unique(codes, return_inverse=True)[1]
    return codes


def level_ids(table: Table, level: str) -> list[str]:
    """The columns that name one case. Without `study_id`, a patient is taken to have one exam's breasts."""
    present = [name for name in CLUSTER_IDS if name in table]
    needed = {"patient": ["patient_id"], "exam": ["study_id"], "breast": ["laterality", *(present or ["study_id"])]}
    if absent := [name for name in needed[level] if name not in table]:
        hint = " (patient_id can stand in for study_id)" if level == "breast" and "study_id" in absent else ""
        raise InputError(
            f"{table.source}: level {level!r} needs {' and '.join(absent)}, which the cases lack{hint}. "
            f"Add the ids, say where they are with {column_option(absent[0])}, or set {option('level', 'image')}."
        )
    return {"patient": ["patient_id"], "exam": present, "breast": [*present, "laterality"]}[level]


def one_row_each(unit: np.ndarray) -> np.ndarray:
    """The row of one image of each case."""
    rows = np.zeros(unit.max(initial=-1) + 1, np.intp)
    rows[unit] = np.arange(len(unit))
    return rows


def highest(values: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """The highest value among each case's images. For booleans, whether any is true."""
    if values.dtype == bool:
        return np.bincount(unit, values) > 0
    pooled = values[one_row_each(unit)]
    np.maximum.at(pooled, unit, values)
    return pooled


def pool_scores(scores: Scores, unit: np.ndarray, pooling: str) -> Scores:
    """The highest score of each case, or the mean of its probabilities."""
    if scores.rank.ndim > 1:
        each = [pool_scores(replace(scores, rank=column), unit, pooling).rank for column in scores.rank.T]
        return replace(scores, rank=np.array(each).T)
    if pooling == "max":
        return replace(scores, rank=highest(scores.rank, unit))
    sizes = np.bincount(unit)
    # Sums of three or more depend on their order, and their last digit can make or break a tie.
    order = scores.rank.argsort() if sizes.max(initial=0) > 2 else slice(None)
    unit, rank = unit[order], scores.rank[order]
    if scores.kind != "logit":
        return replace(scores, rank=np.bincount(unit, rank) / sizes)
    # The logit of the mean, from the two tails apart, so that probabilities near 1 keep their order.
    tails = np.full((2, len(sizes)), -np.inf)
    for tail, sign in zip(tails, (-1, 1)):
        np.logaddexp.at(tail, unit, -np.logaddexp(0, sign * rank))
    return replace(scores, rank=tails[0] - tails[1])


def pool_binary(images: Binary, unit: np.ndarray, pooling: str) -> Binary:
    """A case is positive if any of its images is.

    With max pooling, so is its decision. With mean pooling, the threshold applies to the mean score.
    """
    assert images.scores is not None
    decision = highest(images.prediction, unit) if images.prediction is not None and pooling == "max" else None
    return Binary(highest(images.label, unit), pool_scores(images.scores, unit, pooling), decision)


def pool_classes(images: Classes, unit: np.ndarray, pooling: str) -> Classes:
    """A case has the highest class of its images.

    With max pooling, it is predicted to have their highest predicted class. With mean pooling, the class with the
    highest mean probability wins, or without scores the one with the most votes, and of equal votes the highest.
    """
    label, count = highest(images.label, unit), len(images.names)
    scores = images.scores and pool_scores(images.scores, unit, pooling)
    if pooling == "max":
        return Classes(label, images.names, scores, highest(images.decision, unit))
    if scores is not None:
        return Classes(label, images.names, scores)
    votes = np.bincount(unit * count + images.decision, minlength=len(label) * count).reshape(-1, count)
    return Classes(label, images.names, None, count - 1 - votes[:, ::-1].argmax(axis=1))
