"""Synthetic screening studies, and scikit-learn's answers for them."""

import numpy as np
from sklearn import metrics

import monai_mammo as mm
from monai_mammo.evaluation.cases import Cases, id_table
from monai_mammo.evaluation.evaluate import evaluate_cases
from monai_mammo.evaluation.outputs import read_outputs
from monai_mammo.evaluation.protocols import make_plan
from monai_mammo.tables import csv_text


def study(seed=0, patients=60, digits=None, skill=2.0):
    """Four views per patient. `digits` rounds the scores, which makes ties."""
    rng = np.random.default_rng(seed)
    cancer = rng.random(2 * patients) < 0.25
    cancer[:2], cancer[2:4] = True, False
    label = np.repeat(cancer, 2)
    logit = skill * label + np.repeat(rng.normal(size=patients), 4) + rng.normal(size=4 * patients) - 1
    score = 1 / (1 + np.exp(-logit))
    return {
        "image_id": np.array([f"i{i}" for i in range(4 * patients)]),
        "patient_id": np.repeat([f"p{i}" for i in range(patients)], 4),
        "laterality": np.tile(["L", "L", "R", "R"], patients),
        "view": np.tile(["CC", "MLO"], 2 * patients),
        "label": label.astype(int),
        "score": score if digits is None else score.round(digits),
    }


def shuffled(cases, seed=1):
    order = np.random.default_rng(seed).permutation(len(next(iter(cases.values()))))
    return {name: np.asarray(column)[order] for name, column in cases.items()}


def without(cases, *names):
    return {name: column for name, column in cases.items() if name not in names}


def reference(label, score, threshold=0.5):
    label, score = np.asarray(label), np.asarray(score)
    said = (score >= threshold).astype(int)
    fpr, tpr, _ = metrics.roc_curve(label, score, drop_intermediate=False)
    precisions, recalls, _ = metrics.precision_recall_curve(label, score)
    precision = metrics.precision_score(label, said, zero_division=0)
    sensitivity, specificity = (metrics.recall_score(label, said, pos_label=k) for k in (1, 0))
    bins = np.minimum((score * 10).astype(int), 9)
    return {
        "accuracy": metrics.accuracy_score(label, said),
        "precision": precision,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "npv": metrics.precision_score(label, said, pos_label=0, zero_division=0),
        "fdr": 1 - precision if said.any() else 0,
        "fnr": 1 - sensitivity,
        "fpr": 1 - specificity,
        "f1": metrics.f1_score(label, said, zero_division=0),
        "mcc": metrics.matthews_corrcoef(label, said),
        "balanced_accuracy": metrics.balanced_accuracy_score(label, said),
        "recall_rate": said.mean(),
        "cancers_per_1000": 1000 * (said & label).mean(),
        "auc": metrics.roc_auc_score(label, score),
        "average_precision": metrics.average_precision_score(label, score),
        "f1_best": (2 * precisions * recalls / np.maximum(precisions + recalls, 1e-300)).max(),
        "recall_at_fpr_0.1": np.interp(0.1 + 1e-14, fpr, tpr),
        "recall_at_fpr_0.37": np.interp(0.37 + 1e-14, fpr, tpr),
        "sensitivity_at_specificity_0.75": np.interp(0.25 + 1e-14, fpr, tpr),
        "pf1": 2 * score[label == 1].sum() / (score.sum() + label.sum()),
        "brier": metrics.brier_score_loss(label, score),
        "ece": sum(abs((label - score)[bins == b].sum()) for b in range(10)) / len(label),
    }


def from_counts(tp, fp, fn, tn):
    return {"label": np.repeat([1, 0, 1, 0], [tp, fp, fn, tn]), "prediction": np.repeat([1, 0], [tp + fp, fn + tn])}


def rescored(result, folder, *arguments, **options):
    """The result of scoring the stored predictions again."""
    (folder / "predictions.csv").write_text(csv_text(result.columns()), "utf-8", newline="")
    return mm.evaluate(folder / "predictions.csv", *arguments, **options)


def from_loop(outputs=None, parts=(), ids=None, protocol=None, size=None, scorer=evaluate_cases, **options):
    """Score typed cases, as a loop does."""
    table = id_table(ids or {}, size or len(outputs.label))

    def read(settings):
        labels, labelled = read_outputs(table, outputs, settings) if outputs else (None, None)
        return Cases(table, labels, parts, labelled)

    return scorer(read, make_plan(protocol, **options))
