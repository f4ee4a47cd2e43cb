"""Synthetic studies for the coverage simulation. Each gives two equally good models' tables for one sample."""

import numpy as np
from scipy.special import expit, ndtri

from monai_mammo.evaluation.kinds.boxes import match_boxes
from monai_mammo.stats.boxes import Boxes


def scored_study(rng: np.random.Generator, cancers: int, auc: float, views: int, spread: float) -> list[dict]:
    """Two equally good models on one sample. A tenth of the patients have cancer, and a patient's views correlate.

    `spread` widens the cancers' scores, so that the errors come from a few hard ones.
    """
    patient = np.repeat(np.arange(10 * cancers), views)
    label = (rng.random(10 * cancers) < 0.1)[patient]
    gap, scale = np.hypot(1, spread) * ndtri(auc), np.where(label, spread, 1)

    def noise() -> np.ndarray:
        return np.sqrt(0.7) * rng.normal(size=10 * cancers)[patient] + np.sqrt(0.3) * rng.normal(size=len(patient))

    shared = noise()
    logits = [gap * (label - 0.5) + scale * (np.sqrt(0.6) * shared + np.sqrt(0.4) * noise()) for _ in range(2)]
    return [{"label": label, "score": 1 / (1 + np.exp(-2 * each)), "patient_id": patient} for each in logits]


def masked_study(rng: np.random.Generator, cancers: int, missed: float, views: int) -> list[dict]:
    """Two equally good segmenters, which miss some lesions wholly and mark some healthy images."""
    patient = np.repeat(np.arange(4 * cancers), views)
    ill = (rng.random(4 * cancers) < 0.25)[patient]
    area = ill * np.ceil(rng.lognormal(6, 0.7, 4 * cancers))[patient]
    ease, models = rng.normal(size=4 * cancers)[patient], []
    for _ in range(2):
        skill = 0.8 * ease + 0.6 * rng.normal(size=len(patient))
        found = ill & (skill > ndtri(missed))
        tp = np.floor(found * area / (1 + np.exp(-1.5 - skill)))
        stray = rng.random(len(patient)) < missed / 3
        fp = np.floor(found * area * 0.2 * rng.random(len(patient))) + 200 * stray
        hits = [[score] * lesion for score, lesion in zip(np.where(found, skill + 1.5, -np.inf).tolist(), ill.tolist())]
        marks = [rng.normal(size=count).tolist() for count in rng.poisson(1.5, len(patient))]
        masks = {"mask_tp": tp, "mask_fp": fp, "mask_fn": area - tp}
        models.append({**masks, "lesion_scores": hits, "false_mark_scores": marks, "patient_id": patient})
    return models


def _views(rng: np.random.Generator, patients: int) -> np.ndarray:
    """The patient of each image. Most patients have one or two images, and a few have eight."""
    return np.repeat(np.arange(patients), rng.choice([1, 2, 4, 8], patients, p=[0.45, 0.35, 0.15, 0.05]))


def _latent(rng: np.random.Generator, patient: np.ndarray, *shape: int) -> list[np.ndarray]:
    """Standard normal noise for two models. It correlates within a patient, and between the models."""
    own = rng.normal(size=(3, patient[-1] + 1, *shape))[:, patient] + rng.normal(size=(3, len(patient), *shape))
    return [(own[0] + own[model]) / 2 for model in (1, 2)]


def unequal_study(rng: np.random.Generator, cancers: int, scale: str) -> list[dict]:
    """A fifth of the patients have cancer. The scores are five ratings, skewed, or blind to a tenth of the cancers."""
    patient = _views(rng, 5 * cancers)
    label, occult = (rng.random((2, 5 * cancers)) < [[0.2], [0.1]])[:, patient]
    shapes = {
        "ratings": lambda z: (np.digitize(z + 1.8 * label, [0, 0.7, 1.3, 2.2]) + 0.5) / 5.5,
        "skewed": lambda z: expit(np.exp(0.5 * z) * np.where(label, 4, 1) - 2.3),
        "occult": lambda z: expit(z + 3 * (label & ~occult) - 1.8),
    }
    return [{"label": label, "score": shapes[scale](z), "patient_id": patient} for z in _latent(rng, patient)]


def graded_study(rng: np.random.Generator, patients: int, shares: tuple[float, ...], skill: float) -> list[dict]:
    """Ordered classes with these shares. The models mostly confuse neighbours."""
    patient = _views(rng, patients)
    label = rng.choice(len(shares), patients, p=shares)[patient]
    closeness = -skill * np.abs(np.arange(len(shares)) - label[:, None])
    return [{"label": label, "score": closeness + z, "patient_id": patient} for z in _latent(rng, patient, len(shares))]


def boxed_study(rng: np.random.Generator, cancers: int, error: float) -> list[dict]:
    """A third of the patients have a lesion. A detector's box is off by about `error` of the lesion's size."""
    patient = _views(rng, 3 * cancers)
    ill = np.flatnonzero((rng.random(3 * cancers) < 1 / 3)[patient])
    true, models = Boxes(ill, np.tile([0.0, 0, 1, 1], (len(ill), 1))), []
    for z in _latent(rng, patient):
        stray = np.repeat(np.arange(len(patient)), rng.poisson(1, len(patient)))
        shift = np.append(rng.normal(size=len(ill)) * error * np.exp(-z[ill] / 2), np.full(len(stray), 5))
        scores = expit(np.append(z[ill] + 2, rng.normal(size=len(stray))))
        found = Boxes(np.append(ill, stray), np.array([0, 0, 1, 1]) + shift[:, None], scores)
        lesions, matches = match_boxes(len(patient), found, true)
        models.append({"patient_id": patient, **lesions.columns(), **matches.columns()})
    return models


def outlined_study(rng: np.random.Generator, patients: int, missed: float) -> list[dict]:
    """Boundary distances with a long tail, on images with a diagonal of 300 mm. Some lesions are missed."""
    patient, models = _views(rng, patients), []
    for z in _latent(rng, patient):
        lost, distance = z > ndtri(1 - missed), np.minimum(np.exp(1.5 + z), 300)
        models.append(
            {
                "patient_id": patient,
                "boundary_outcome": np.where(lost, "missed", "measured"),
                "boundary_unit": np.full(len(z), "mm"),
                "image_diagonal": np.full(len(z), 300),
                "hd95": np.where(lost, 300, distance),
                "assd": np.where(lost, 300, distance / 3),
                "surface_dice_2": np.where(lost, 0, expit(1 - z)),
            }
        )
    return models
