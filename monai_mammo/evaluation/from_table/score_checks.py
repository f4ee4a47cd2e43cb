"""Refusing scores or predicted classes whose numbers are valid, but plainly not what they would be taken for."""

import numpy as np

from monai_mammo.errors import InputError, option
from monai_mammo.evaluation.labels import Classes
from monai_mammo.evaluation.scores import ENOUGH_CASES, Scores
from monai_mammo.tables import Table


def check_scores(table: Table, scores: Scores, prediction: np.ndarray | None) -> None:
    """Check the scores of a table whose activation was left to us."""
    if scores.kind == "logit" and scores.rank.max() <= 0:
        raise InputError(
            f"{table.source}: no score is above 0. If they are log-probabilities, set {option('activation', 'exp')}. "
            f"If they are logits, set {option('activation', 'sigmoid')}."
        )
    if len(table) < ENOUGH_CASES:
        return
    if scores.kind != "probability":
        _check_placeholder(table, scores.rank)
        _check_one_scale(table, scores.rank)
    elif prediction is not None:
        _check_not_confidence(table, scores.rank, prediction)


def _check_placeholder(table: Table, rank: np.ndarray) -> None:
    """One -1 for "the model failed" would turn all the probabilities into logits."""
    low = rank.min()
    if low < 0 and low.is_integer():
        rest = rank[rank > low]
        if len(rest) > len(rank) / 2 and rest.min() >= 0 and len(np.unique(rest)) >= ENOUGH_CASES / 2:
            logits = option("activation", "sigmoid")
            fix = f"If it stands for no score, leave out that row. If these are logits, set {logits}."
            table.check(rank == low, "score", f"and no other score is below 0. {fix}")


def _check_one_scale(table: Table, rank: np.ndarray) -> None:
    for number, name in enumerate(table.parts):
        part = rank[table.part_of_row == number]
        if len(part) >= ENOUGH_CASES and part.min() >= 0 and part.max() <= 1:
            raise InputError(
                f"{name} holds probabilities, but the scores pooled with it run from {rank.min():g} to "
                f"{rank.max():g}. Save all on one scale or, if all are logits, set {option('activation', 'sigmoid')}."
            )


def _check_not_confidence(table: Table, rank: np.ndarray, prediction: np.ndarray) -> None:
    """The probability of whichever class won is never below a half, and no threshold on it gives the decisions."""
    if rank.min() >= 0.5 and rank[prediction].min(initial=1) < rank[~prediction].max(initial=0):
        raise InputError(
            f"{table.source}: every score is at least 0.5, whatever the prediction, so they seem to be the confidence "
            f"in the predicted class. Give the probability of malignancy or, if they are that, set "
            f"{option('activation', 'none')}."
        )


def check_not_shifted(table: Table, found: Classes) -> None:
    """Refuse labels that count from 1 beside outputs that count from 0, or the other way round."""
    count = len(found.names)
    present = np.flatnonzero(np.bincount(found.label, minlength=count))
    if len(table) < ENOUGH_CASES or len(present) < 2:
        return
    cells = np.bincount(found.label * count + found.decision, minlength=count**2).reshape(count, count)
    if (shifts := set(cells.argmax(axis=1)[present] - present)) in ({-1}, {1}):
        side, fix = "below" if -1 in shifts else "above", "Write both in the same way."
        if -1 in shifts and found.prediction is None:
            fix = f"If the labels count from 1, set {option('class_names', list(range(1, count + 1)))}."
        own = list(found.names) if found.names[0].isdecimal() else list(range(count))
        raise InputError(
            f"{table.source}: for every class, the commonest prediction is the class {side} it, so the labels or the "
            f"outputs seem to count from 0 and the other from 1. {fix} If the model is really so far off, list the "
            f"classes as the labels write them, as in {option('class_names', own)}."
        )
