"""Matching detections to lesions, and the FROC curve."""

from typing import NamedTuple

import numpy as np

from monai_mammo.stats import curves
from monai_mammo.stats.bootstrap import Tally
from monai_mammo.stats.curves import Sweep


class Marks(NamedTuple):
    """Lesions and false marks, each with its score and the row of its image. A lesion that nothing hit scores -inf."""

    scores: np.ndarray
    is_lesion: np.ndarray  # else a false mark
    image: np.ndarray


class Froc(NamedTuple):
    """A free-response curve: lesions are its positives, and false marks its negatives."""

    sweep: Sweep
    images: np.ndarray

    @property
    def lesions(self) -> np.ndarray:
        return self.sweep.positives

    def sensitivity(self, false_positives_per_image: float) -> np.ndarray:
        """The share of lesions found at this rate: linear across tied scores, and level past the last detection."""
        return curves.recall_at(self.sweep, false_positives_per_image * self.images)

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """False positives per image, and sensitivity."""
        false, sensitivity = curves.operating_points(self.sweep)
        return false / self.images, sensitivity


def assign(
    scores: np.ndarray, n_lesions: int, detection: np.ndarray, lesion: np.ndarray, fit: np.ndarray
) -> np.ndarray:
    """The detection that finds each lesion, or -1, from the pairs of a detection and a lesion that hit.

    From the highest score down, a detection takes the closest-fitting lesion that is still free.
    """
    finder, spent = [-1] * n_lesions, set()
    order = np.lexsort((-fit, -scores[detection]))
    for source, target in zip(detection[order].tolist(), lesion[order].tolist()):
        if source not in spent and finder[target] < 0:
            finder[target] = source
            spent.add(source)
    return np.array(finder, dtype=np.intp)


def match_pairs(
    scores: np.ndarray, n_lesions: int, detection: np.ndarray, lesion: np.ndarray, fit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The score at which each lesion is found, and which detections are false.

    A detection that hits only lesions already found is neither true nor false.
    """
    found = np.append(scores, -np.inf)[assign(scores, n_lesions, detection, lesion, fit)]
    return found, np.bincount(detection, minlength=len(scores)) == 0


def match(scores: np.ndarray, fit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lesions' and the false marks' scores in one image, where `fit[d, l] > 0` if detection d hits lesion l."""
    detection, lesion = np.nonzero(fit > 0)
    found, false = match_pairs(scores, fit.shape[1], detection, lesion, fit[detection, lesion].astype(float))
    return found, scores[false].astype(float)


def paired_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of boxes, pair by pair. A box is its low corner, then its high corner."""
    axes = a.shape[1] // 2
    shared = (np.minimum(a[:, axes:], b[:, axes:]) - np.maximum(a[:, :axes], b[:, :axes])).clip(0).prod(axis=1)
    size_a, size_b = ((box[:, axes:] - box[:, :axes]).prod(axis=1) for box in (a, b))
    return shared / np.maximum(size_a + size_b - shared, 1e-300)


def centre_inside(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Whether the centre of each box of `a` lies in its box of `b`, edges included."""
    axes = a.shape[1] // 2
    centre = (a[:, :axes] + a[:, axes:]) / 2
    return ((centre >= b[:, :axes]) & (centre <= b[:, axes:])).all(axis=1)


def froc(marks: Marks, n_images: int) -> Froc:
    hits = curves.sweep(marks.scores[marks.is_lesion & (marks.scores > -np.inf)], marks.scores[~marks.is_lesion])
    return Froc(hits._replace(positives=marks.is_lesion.sum(dtype=float)), np.array(n_images, float))


def froc_tally(marks: Marks, images: np.ndarray, exact: bool) -> Tally[Froc]:
    ranking = curves.sweep_tally(marks.scores, marks.is_lesion, marks.image, exact)
    parts = [*ranking.parts, (images, ranking.size, 1)]
    return Tally(ranking.size + 1, parts, lambda totals: Froc(ranking.read(totals[..., :-1]), totals[..., -1]))
