"""Synthetic predictions, and a result or a page for them."""

import warnings

import numpy as np

import monai_mammo as mm

LABELS = ("label", "score")
MASKS = ("mask_tp", "mask_fp", "mask_fn")
LESIONS = ("lesion_scores", "false_mark_scores")
IDS = ("image_id", "patient_id", "study_id", "laterality", "view")


def synthetic(*columns, patients=60, seed=0):
    """These columns, for four views of each patient."""
    random, n = np.random.default_rng(seed), 4 * patients
    label = np.repeat(random.random(n // 2) < 0.12, 2)
    logit = 1.6 * np.repeat(random.normal(size=n // 2), 2) + random.normal(size=n) + 3.6 * label - 3.6
    every = {
        "image_id": [f"1.2.826.0.1.3680043.8.498.{i:030}" for i in range(n)],
        "patient_id": [f"P{i // 4:04}" for i in range(n)],
        "study_id": [f"E{i // 4:04}" for i in range(n)],
        "laterality": list("LLRR") * patients,
        "view": ["CC", "MLO"] * (n // 2),
        "density": np.repeat(random.choice(list("ABCD"), patients), 4),
        "label": label,
        "score": 1 / (1 + np.exp(-logit)),
        "prediction": logit > -1,
        "mask_tp": label * random.integers(0, 90_000, n) * (random.random(n) < 0.8),
        "mask_fp": random.integers(1, 30_000, n) * (random.random(n) < 0.2),
        "mask_fn": label * random.integers(1, 30_000, n),
        "lesion_scores": [[random.random() ** 0.3 if random.random() < 0.9 else -np.inf] * int(y) for y in label],
        "false_mark_scores": [list(random.random(random.poisson(2)) ** 2) for _ in label],
    }
    return {name: every[name] for name in columns}


def scored(cases, protocol=None, bootstrap=20, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", mm.MammoWarning)
        return mm.evaluate(cases, protocol, bootstrap=bootstrap, **options)


def classes(images=400, seed=0):
    """Four classes, with a probability for each."""
    random = np.random.default_rng(seed)
    label = random.choice(4, images, p=[0.1, 0.4, 0.4, 0.1])
    weight = np.exp(-(((label + random.normal(0, 0.55, images))[:, None] - np.arange(4)) ** 2) * 1.5)
    return {"patient_id": np.arange(images) // 4, "label": label, "score": weight / weight.sum(axis=1, keepdims=True)}


def boundaries(images=60, seed=0):
    """Distances as a loop stores them. The first image's lesion was missed."""
    hd95 = np.append(300, np.random.default_rng(seed).gamma(2, 2, images - 1))
    outcome = ["missed"] + ["measured"] * (images - 1)
    fixed = {"boundary_unit": ["mm"] * images, "image_diagonal": [300] * images, "view": ["CC", "MLO"] * (images // 2)}
    return {"image_id": np.arange(images), "boundary_outcome": outcome, "hd95": hd95, "assd": hd95 / 3, **fixed}


def boxes(images=120, seed=0):
    """The images, and the keyword arguments with a detector's boxes and the lesions."""
    random, box = np.random.default_rng(seed), {"xmin": 10, "ymin": 10, "xmax": 50, "ymax": 50}
    lesions = [box | {"image_id": i} for i in range(0, images, 3)]
    hits = [each | {"xmax": random.uniform(35, 70), "score": random.random() ** 0.4} for each in lesions[3:]]
    away = box | {"xmin": 100, "xmax": 140}
    false = [away | {"image_id": i, "score": random.random() ** 2} for i in random.integers(0, images, 2 * images)]
    cases = {"image_id": np.arange(images), "patient_id": np.arange(images) // 2}
    return cases, {"detections": hits + false, "lesions": lesions}


def readings(cases=300, seed=0):
    """A model's probabilities and three readers' ratings from 1 to 5."""
    random = np.random.default_rng(seed)
    label = random.random(cases) < 0.25
    table = {"patient_id": np.arange(cases) // 2, "label": label}
    table["ai"] = 1 / (1 + np.exp(1 - 2 * label - random.normal(size=cases)))
    return table | {f"r{i}": (2 + 1.6 * label + random.normal(size=cases)).round().clip(1, 5) for i in (1, 2, 3)}
