"""The Obuchowski-Rockette analysis of a reader study, with Hillis's degrees of freedom and jackknife covariances.

Both designs reduce to one question: what is the mean over readers of one number per reader? For a model against
readers, that number is the model's measure minus the reader's. For two modalities it is the reader's own difference,
whose mean square and covariance are twice MS(modality x reader) and twice Cov2 - Cov3.
"""

from typing import NamedTuple

import numpy as np

from monai_mammo.stats.confusion import ratio


class Jackknife(NamedTuple):
    """Each reader's measure on all patients, and without each patient in turn."""

    values: np.ndarray  # (readers,)
    left_out: np.ndarray  # (readers, patients)

    def minus(self, other: "Jackknife") -> "Jackknife":
        return Jackknife(self.values - other.values, self.left_out - other.left_out)


class ReaderMean(NamedTuple):
    """A mean over readers, whose variance treats both the readers and the patients as random samples."""

    value: float
    variance: float
    degrees_of_freedom: float


def _wins(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each of `own`, how many of `other` lie below it. A tie counts half."""
    other = np.sort(other)
    return (other.searchsorted(own, "left") + other.searchsorted(own, "right")) / 2


def jackknife_auc(label: np.ndarray, scores: np.ndarray, patient: np.ndarray) -> Jackknife:
    """The AUC of each row of `scores`, which has shape (readers, cases). `patient` numbers the patients from 0.

    No AUC is computed again. Leaving a patient out removes the pairs that hold one of her positive cases and those
    that hold one of her negative cases, and the pairs that hold both must be removed only once.
    """
    patients = int(patient.max()) + 1
    of_positive, of_negative = patient[label], patient[~label]
    positives, negatives = (np.bincount(members, minlength=patients) for members in (of_positive, of_negative))
    earlier_negatives = (negatives.cumsum() - negatives)[of_positive]
    totals, removed = np.empty(len(scores)), np.empty((len(scores), patients))
    for reader, score in enumerate(scores):
        rank = np.unique(score, return_inverse=True)[1]
        won, lost = _wins(rank[label], rank[~label]), len(of_positive) - _wins(rank[~label], rank[label])
        by_patient = patient * len(label) + rank  # sorts by patient, then by score
        won_within = _wins(by_patient[label], by_patient[~label]) - earlier_negatives
        totals[reader] = won.sum()
        removed[reader] = np.bincount(of_positive, won - won_within, patients)
        removed[reader] += np.bincount(of_negative, lost, patients)
    pairs_left = (len(of_positive) - positives) * (len(of_negative) - negatives)
    return Jackknife(totals / (len(of_positive) * len(of_negative)), ratio(totals[:, None] - removed, pairs_left))


def jackknife_proportion(counted: np.ndarray, correct: np.ndarray, patient: np.ndarray) -> Jackknife:
    """The proportion of the `counted` cases that each row of `correct`, of shape (readers, cases), gets right."""
    cases = np.bincount(patient, counted)
    right = np.array([np.bincount(patient, row & counted) for row in correct])
    totals = right.sum(axis=1)
    return Jackknife(totals / cases.sum(), ratio(totals[:, None] - right, cases.sum() - cases))


def reader_mean(jackknife: Jackknife) -> ReaderMean:
    """The mean over readers. A single row is a model, which is fixed, so that only the patients vary."""
    readers, patients = jackknife.left_out.shape
    centred = jackknife.left_out - jackknife.left_out.mean(axis=1, keepdims=True)
    scale, squares = (patients - 1) / patients, (centred**2).sum()
    mean = float(jackknife.values.mean())
    if readers == 1:
        return ReaderMean(mean, float(scale * squares), np.inf)
    covariance = scale * ((centred.sum(axis=0) ** 2).sum() - squares) / (readers * (readers - 1))
    mean_square = jackknife.values.var(ddof=1)
    denominator = mean_square + readers * max(covariance, 0)
    degrees = (readers - 1) * (denominator / mean_square) ** 2 if mean_square else np.inf
    return ReaderMean(mean, float(denominator / readers), float(degrees))
