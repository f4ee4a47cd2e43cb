"""Assigning patients to training, validation and test sets."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from monai_mammo.errors import InputError

SPLITS = ("train", "val", "test")
DROPPED = "dropped"


def stratified_folds(positives: np.ndarray, images: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """A fold for each patient. Similar patients go to the folds in turn, so the folds match in cancers and in size."""
    # RandomState, because NumPy promises that its stream never changes, and so neither do the folds.
    order = np.lexsort((np.random.RandomState(seed).permutation(len(images)), images, positives))
    return np.argsort(order) % folds


def in_order(patients: np.ndarray, order: Sequence[int]) -> np.ndarray:
    """Ids for the same patients that sort by `order`, which has a number for each image."""
    first = pd.Series(order).groupby(patients).transform("min").to_numpy()
    return first * len(patients) + pd.factorize(patients, sort=True)[0]


def assign_splits(
    patients: np.ndarray, labels: np.ndarray, published: np.ndarray | None, fold: int, folds: int, seed: int
) -> np.ndarray:
    """The split of each image, by patient and whatever the order of the rows.

    What `published` calls test or validation stays so, and the other patients are assigned to folds. Fold `fold`
    becomes the first of those two sets that is lacking, and the next fold the second. An image whose patient also has
    one in a later set (training, then validation, then test) is `DROPPED`.
    """
    patient, names = pd.factorize(patients, sort=True)
    given = np.zeros(len(patient), int) if published is None else pd.Index(SPLITS).get_indexer(published)
    side = np.zeros(len(names), int)
    np.maximum.at(side, patient, given)
    dropped = given < side[patient]

    lacking = [number for number in (2, 1) if not (given == number).any()]
    if folds <= len(lacking):
        raise InputError(f"{folds} folds leave none to train on. Use at least {len(lacking) + 1}.")
    free = np.flatnonzero(side == 0)
    assigned = stratified_folds(np.bincount(patient, labels)[free], np.bincount(patient)[free], folds, seed)
    for step, number in enumerate(lacking):
        side[free[assigned == (fold + step) % folds]] = number
    return np.array([*SPLITS, DROPPED], dtype=object)[np.where(dropped, len(SPLITS), side[patient])]
