"""K classes, detectors, boundary distances, Efron's intervals and a user's measure, on synthetic data."""

import logging
from collections.abc import Iterator
from functools import partial

import cv2
import faster_coco_eval
import numpy as np
import pandas as pd
import scors
import surface_distance
import torch
from monai import metrics as monai_metrics
from scipy import stats
from scipy.special import softmax
from sklearn import metrics
from torchmetrics.functional import classification

import monai_mammo as mm
from benchmarks.bench_scoring import RESAMPLES, only, resampled, scors_loop, study
from benchmarks.timing import Row, best_times, race
from monai_mammo.stats.boundaries import boundary_row

SIZES = (400, 4000, 40_000)
MONAI_HD95 = "MONAI, HD95 only"


def graded(rows: int) -> dict:
    rng = np.random.default_rng(rows)
    label = rng.choice(4, rows, p=[0.1, 0.4, 0.4, 0.1])
    score = softmax(rng.normal(size=(rows, 4)) - np.abs(np.arange(4) - label[:, None]), axis=1)
    return {"label": label, "score": score, "patient_id": np.arange(rows) // 4}


def sklearn_classes(label: np.ndarray, score: np.ndarray) -> None:
    """The least that the table needs: one confusion matrix and the AUCs."""
    metrics.confusion_matrix(label, score.argmax(axis=1))
    metrics.roc_auc_score(label, score, multi_class="ovr")


def torchmetrics_classes(label: torch.Tensor, score: torch.Tensor) -> None:
    classification.multiclass_confusion_matrix(score, label, 4)
    classification.multiclass_auroc(score, label, 4)


def monai_classes(label: torch.Tensor, score: torch.Tensor) -> None:
    monai_metrics.compute_roc_auc(score, torch.nn.functional.one_hot(label, 4))


def kappa_loop(cases: dict, resamples: int) -> None:
    rng, patient, predicted = np.random.default_rng(0), cases["patient_id"], cases["score"].argmax(axis=1)
    for _ in range(resamples):
        weights = np.bincount(rng.integers(0, patient[-1] + 1, patient[-1] + 1), minlength=patient[-1] + 1)[patient]
        metrics.cohen_kappa_score(cases["label"], predicted, weights="quadratic", sample_weight=weights)


def classes() -> Iterator[Row]:
    for rows in SIZES:
        cases = only(graded(rows))
        tensors = list(map(torch.from_numpy, cases.values()))
        peers = {
            "scikit-learn": partial(sklearn_classes, *cases.values()),
            "torchmetrics": partial(torchmetrics_classes, *tensors),
            "MONAI, AUC only": partial(monai_classes, *tensors),
        }
        yield race("`evaluate`: `density`", f"{rows:,}", partial(mm.evaluate, cases, "density"), peers)
    for rows in SIZES:
        ours, loop = (
            partial(mm.evaluate, graded(rows), "density", bootstrap=RESAMPLES),
            partial(kappa_loop, graded(rows)),
        )
        yield resampled(
            "`evaluate`: `density` with intervals", f"{rows:,}", ours, "scikit-learn loop, kappa only", loop, 50
        )


def coco_map(images: int, found: pd.DataFrame, true: pd.DataFrame) -> partial:
    """faster-coco-eval with one range of areas and one limit on detections, on entries that are made beforehand."""

    def entries(table: pd.DataFrame) -> list[dict]:
        rows = enumerate(table.assign(score=table.get("score", 1)).itertuples(), 1)
        return [
            {"id": i, "image_id": r.image_id, "category_id": 1, "iscrowd": 0, "area": 1, "score": r.score}
            | {"bbox": [r.xmin, r.ymin, r.xmax - r.xmin, r.ymax - r.ymin]}
            for i, r in rows
        ]

    def run(dataset: dict, results: list[dict]) -> None:
        truth = faster_coco_eval.COCO(dataset)
        scorer = faster_coco_eval.COCOeval_faster(truth, truth.loadRes(results), "bbox", print_function=logging.debug)
        scorer.params.areaRng, scorer.params.maxDets = scorer.params.areaRng[:1], [100]
        scorer.evaluate()
        scorer.accumulate()

    dataset = {"images": [{"id": i} for i in range(images)], "categories": [{"id": 1}], "annotations": entries(true)}
    return partial(run, dataset, entries(found))


def detectors() -> Iterator[Row]:
    def table(image: np.ndarray, corners: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(corners, columns=["xmin", "ymin", "xmax", "ymax"]).assign(image_id=image)

    rng = np.random.default_rng(0)
    for images in 100, 1000, 10_000:
        low, image = rng.uniform(0, 600, (images // 2, 2)), rng.integers(0, images, images // 2)
        corners, copied = (
            np.hstack([low, low + rng.uniform(60, 200, low.shape)]),
            rng.integers(0, len(low), 10 * images),
        )
        where = np.where(rng.random(len(copied)) < 0.2, image[copied], rng.integers(0, images, len(copied)))
        guesses = corners[copied] + rng.uniform(-25, 25, (len(copied), 4))
        true, found = table(image, corners), table(where, guesses).assign(score=rng.random(len(copied)))
        ours = partial(mm.evaluate, {"image_id": np.arange(images)}, detections=found, lesions=true)
        peer = {"faster-coco-eval, mAP only": coco_map(images, found, true)}
        yield race("`evaluate`: `detection`", f"{images:,} images, 10 boxes each", ours, peer)


def blobs(shape: tuple[int, int], centres: list[tuple[float, float, float]]) -> np.ndarray:
    """Ellipses, each at a row and a column and with a radius, all as shares of the image."""
    mask = np.zeros(shape, np.uint8)
    for row, column, radius in centres:
        axes = int(radius * shape[0]), int(0.7 * radius * shape[0])
        cv2.ellipse(mask, (int(column * shape[1]), int(row * shape[0])), axes, 3000 * radius, 0, 360, 1, -1)
    return mask.view(bool)


def monai_distances(predicted: torch.Tensor, true: torch.Tensor) -> None:
    monai_metrics.compute_hausdorff_distance(predicted, true, include_background=True, percentile=95, spacing=0.07)


def deepmind_distances(predicted: np.ndarray, true: np.ndarray) -> None:
    surface_distance.compute_robust_hausdorff(
        surface_distance.compute_surface_distances(true, predicted, (0.07,) * 2), 95
    )


def boundaries() -> Iterator[Row]:
    for shape in (256, 256), (1024, 1024), (4096, 3328):
        for case, more in ("one lesion", []), ("and a far false mark", [(0.8, 0.7, 0.015)]):
            masks = blobs(shape, [(0.31, 0.3, 0.045), *more]), blobs(shape, [(0.3, 0.3, 0.04)])
            ours, size = partial(boundary_row, *masks, (0.07, 0.07), [1]), f"{shape[0]} x {shape[1]}, {case}"
            peers = {
                MONAI_HD95: partial(monai_distances, *(torch.from_numpy(mask)[None, None] for mask in masks)),
                "surface-distance": partial(deepmind_distances, *masks),
            }
            times, feature = best_times({"ours": ours, **peers}), "HD95, ASSD and surface Dice of one image"
            fastest = min(peers, key=times.__getitem__)
            yield Row(feature, size, times["ours"], fastest, times[fastest])
            if shape[0] == 4096:
                yield Row(feature, size, times["ours"], MONAI_HD95, times[MONAI_HD95], 10)


def scipy_bca(cases: dict) -> None:
    label, score = cases["label"].astype(bool).reshape(-1, 4), cases["score"].reshape(-1, 4)

    def auc(patients: np.ndarray) -> float:
        return scors.roc_auc(label[patients].ravel(), score[patients].ravel())

    stats.bootstrap([np.arange(len(label))], auc, n_resamples=RESAMPLES, batch=100)


def ratio_loop(cases: dict, resamples: int) -> None:
    rng, label, called = np.random.default_rng(0), cases["label"].reshape(-1, 4), cases["score"].reshape(-1, 4) >= 0.5
    for _ in range(resamples):
        drawn = rng.integers(0, len(label), len(label))
        metrics.class_likelihood_ratios(label[drawn].ravel(), called[drawn].ravel())


def others() -> Iterator[Row]:
    mm.register_measure("lr_plus", lambda c: (c.tp / c.positives) / (c.fp / c.negatives))
    for rows in SIZES:
        cases, size = only(study(rows, 0.1), "patient_id"), f"{rows:,}"
        auc = partial(mm.evaluate, cases, measures="auc")
        loop = partial(scors_loop, [cases])
        yield resampled(
            "`evaluate`: AUC, percentile interval", size, partial(auc, interval="percentile"), "scors loop", loop, 4
        )
        yield race(
            "`evaluate`: AUC, BCa interval",
            size,
            partial(auc, interval="bca"),
            {"SciPy + scors": partial(scipy_bca, cases)},
        )
        ours = partial(mm.evaluate, cases, measures="lr_plus", bootstrap=RESAMPLES)
        yield resampled(
            "`register_measure`: LR+ with its interval",
            size,
            ours,
            "scikit-learn loop",
            partial(ratio_loop, cases),
            200,
        )
        ours = partial(mm.evaluate, only(cases), measures="specificity_at_sensitivity_0.9")
        tensors = torch.from_numpy(cases["score"]), torch.from_numpy(cases["label"])
        peers = {
            "torchmetrics": partial(classification.binary_specificity_at_sensitivity, *tensors, 0.9),
            "scikit-learn": partial(metrics.roc_curve, cases["label"], cases["score"]),
        }
        yield race("`evaluate`: specificity at a sensitivity", size, ours, peers)


def run() -> Iterator[Row]:
    for group in classes, detectors, boundaries, others:
        yield from group()
