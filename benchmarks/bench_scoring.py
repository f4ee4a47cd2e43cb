"""evaluate, compare, delong, choose_threshold and froc, on synthetic screening sets."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import scors
from monai.apps.detection.metrics.matching import matching_batch
from monai.data.box_utils import box_iou
from monai.metrics import compute_froc_curve_data
from scipy.stats import rankdata
from sklearn import metrics

import monai_mammo as mm
from benchmarks.timing import Row, best_times, race

RESAMPLES = 2000
SIZES = (400, 4000, 55_000, 550_000)
PEAK = """import resource, monai_mammo as mm, numpy as np
rng = np.random.default_rng(0); n = 1_000_000; label = np.repeat(rng.random(n // 2) < 0.02, 2)
ids = {"patient_id": [f"p{i // 4}" for i in range(n)], "laterality": ["L", "L", "R", "R"] * (n // 4)}
mm.evaluate({"label": label, "score": rng.normal(size=n) + label, **ids}, "screening", bootstrap=2000)
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])"""


def study(rows: int, prevalence: float = 0.02, digits: int | None = None, text: bool = False, seed: int = 0) -> dict:
    """Four views per patient. `digits` makes ties, and `text` makes the ids strings."""
    label = np.repeat(np.random.default_rng(0).random(rows // 2) < prevalence, 2)
    score = 1 / (1 + np.exp(2 - 1.5 * label - np.random.default_rng(seed).normal(size=rows)))
    patient = np.random.default_rng(1).permutation(rows // 4).repeat(4)
    return {
        "label": label.astype(int),
        "score": score if digits is None else score.round(digits),
        "patient_id": np.array([f"p{p:x}" for p in patient], object) if text else patient,
        "laterality": np.tile(np.array(["L", "L", "R", "R"], object), rows // 4),
    }


def only(cases: dict, *names: str) -> dict:
    return {name: cases[name] for name in ("label", "score", *names)}


def scors_auc(cases: dict) -> float:
    return scors.roc_auc(cases["label"].astype(bool), cases["score"])


def scors_loop(models: list[dict], resamples: int) -> None:
    """The fastest way that we found: sort once, then give scors each resample as weights."""
    rng, (patient, ids) = np.random.default_rng(0), pd.factorize(models[0]["patient_id"])
    orders = [np.argsort(-cases["score"]) for cases in models]
    ranked = [(cases["label"][o].astype(bool), cases["score"][o], patient[o]) for cases, o in zip(models, orders)]
    for _ in range(resamples):
        weights = np.bincount(rng.integers(0, len(ids), len(ids)), minlength=len(ids)).astype(float)
        for label, score, member in ranked:
            scors.roc_auc(label, score, weights=weights[member], order=scors.Order.DESCENDING)


def sklearn_loop(cases: dict, resamples: int) -> None:
    rng, (patient, ids) = np.random.default_rng(0), pd.factorize(cases["patient_id"])
    for _ in range(resamples):
        weights = np.bincount(rng.integers(0, len(ids), len(ids)), minlength=len(ids))
        metrics.roc_auc_score(cases["label"], cases["score"], sample_weight=weights[patient])


def sklearn_tables(cases: dict) -> None:
    """The least that both papers' tables need: one confusion matrix and one ROC curve."""
    metrics.confusion_matrix(cases["label"], cases["score"] >= 0.5)
    metrics.auc(*metrics.roc_curve(cases["label"], cases["score"])[:2])


def pandas_breasts(cases: dict) -> None:
    breasts = pd.DataFrame(cases).groupby(["patient_id", "laterality"]).agg({"label": "max", "score": "mean"})
    scors_auc({name: breasts[name].to_numpy() for name in breasts})


def pandas_subgroups(cases: dict) -> None:
    for _, group in pd.DataFrame(cases).groupby("site"):
        sklearn_tables(group)


def midrank_delong(label: np.ndarray, *scores: np.ndarray) -> float:
    """DeLong's variance from midranks (Sun and Xu's formulation), with SciPy."""

    label, both = label == 1, np.array(scores)
    ranks = rankdata(both, axis=1)
    parts = [(ranks[:, side] - rankdata(both[:, side], axis=1)) / (~side).sum() for side in (label, ~label)]
    return sum(np.var(part[0] - part[1], ddof=1) / part.shape[1] for part in parts)


def resampled(feature: str, size: str, ours: Callable, name: str, loop: Callable, share: int, goal: float = 2) -> Row:
    """A peer's loop runs one in `share` of the resamples, and its time is scaled up; set-up is not scaled."""
    times = best_times({"ours": ours, "set-up": partial(loop, 0), "loop": partial(loop, RESAMPLES // share)})
    return Row(feature, size, times["ours"], name, times["set-up"] + (times["loop"] - times["set-up"]) * share, goal)


def functions() -> Iterator[Row]:
    kinds = {"": {}, ", balanced": {"prevalence": 0.5}, ", ties": {"digits": 2}}
    for rows, kind in [(400, ""), (4000, ""), *((rows, kind) for rows in (55_000, 1_000_000) for kind in kinds)]:
        cases = only(study(rows, **kinds[kind]))
        ours = partial(mm.evaluate, cases, measures=["auc"])
        yield race("`evaluate`: AUC", f"{rows:,}{kind}", ours, {"scors": partial(scors_auc, cases)})
    for rows in SIZES:
        cases = only(study(rows))
        peer = {"scikit-learn": partial(sklearn_tables, cases)}
        yield race("`evaluate`: both papers", f"{rows:,}", partial(mm.evaluate, cases), peer)
    for rows in SIZES[1:]:
        cases = study(rows, text=True)
        peer = {"pandas + scors": partial(pandas_breasts, cases)}
        yield race(
            "`evaluate`: AUC by breast",
            f"{rows:,}, text ids",
            partial(mm.evaluate, cases, measures="auc", level="breast"),
            peer,
        )
    for rows in SIZES[1:]:
        cases = only(study(rows, 0.05)) | {"site": np.arange(rows) // 4 % 5}
        peer = {"pandas + scikit-learn": partial(pandas_subgroups, cases)}
        yield race("`evaluate`: 5 subgroups", f"{rows:,}", partial(mm.evaluate, cases, by="site"), peer)
    for rows in SIZES[1:]:
        cases = only(study(rows))
        peer = {"scikit-learn": partial(metrics.precision_recall_curve, cases["label"], cases["score"])}
        yield race("`choose_threshold`", f"{rows:,}", partial(mm.choose_threshold, cases), peer)
    for rows in SIZES[1:]:
        arrays = *only(study(rows)).values(), study(rows, seed=2)["score"]
        yield race(
            "`delong`", f"{rows:,}", partial(mm.delong, *arrays), {"SciPy midranks": partial(midrank_delong, *arrays)}
        )


def intervals() -> Iterator[Row]:
    kinds = {"": {}, ", balanced": {"prevalence": 0.5}, ", ties, text ids": {"digits": 2, "text": True}}
    for rows, kind in [(400, ""), (4000, ""), (4000, ", balanced"), *((55_000, kind) for kind in kinds), (550_000, "")]:
        cases = only(study(rows, **kinds[kind]), "patient_id")
        ours = partial(mm.evaluate, cases, measures=["auc"], bootstrap=RESAMPLES)
        loop = partial(scors_loop, [cases])
        yield resampled(
            "`evaluate`: AUC with its interval", f"{rows:,}{kind}", ours, "scors loop", loop, 1 if rows < 1e5 else 10
        )
    cases = study(55_000, text=True)
    ours, loop = partial(mm.evaluate, cases, "screening", bootstrap=RESAMPLES), partial(sklearn_loop, cases)
    yield resampled(
        "`evaluate`: `screening` with intervals", "55,000", ours, "scikit-learn loop, AUC only", loop, 40, 20
    )
    for rows in SIZES[1:]:
        models = [only(study(rows, seed=seed), "patient_id") for seed in (2, 3)]
        ours = partial(mm.compare, *models, measures=["auc"])
        yield resampled(
            "`compare`: AUC", f"{rows:,}", ours, "scors loop", partial(scors_loop, models), 1 if rows < 1e5 else 10
        )
    peak = int(subprocess.run([sys.executable, "-c", PEAK], capture_output=True, check=True).stdout) / 1024
    yield Row("`screening` with intervals: peak memory", "1,000,000", peak, "the limit", 1000, 1, "MB")


def monai_froc(found: pd.DataFrame, true: pd.DataFrame, images: int) -> None:
    """MONAI's detection matcher, image by image as its detection tutorial has it, and its FROC curve."""

    def split(table: pd.DataFrame) -> list[np.ndarray]:
        ordered = table.to_numpy()[table.image_id.to_numpy().argsort()]
        return np.split(ordered[:, 1:], ordered[:, 0].searchsorted(np.arange(1, images)))

    scored, boxes = split(found), split(true)
    zeros = [[np.zeros(len(each)) for each in side] for side in (scored, boxes)]
    results = matching_batch(
        box_iou, [0.5], [d[:, :4] for d in scored], zeros[0], [d[:, 4] for d in scored], boxes, zeros[1]
    )
    hit, score = (np.concatenate([r[0][key].ravel() for r in results if r]) for key in ("dtMatches", "dtScores"))
    compute_froc_curve_data(score[hit == 0], score[hit == 1], len(true), images)


def lesions() -> Iterator[Row]:
    def boxes(image: np.ndarray) -> pd.DataFrame:
        x, y = rng.uniform(0, 100, (2, len(image)))
        return pd.DataFrame({"image_id": image, "xmin": x, "ymin": y, "xmax": x + 150, "ymax": y + 150})

    rng = np.random.default_rng(0)
    for images in 100, 1000, 4000:
        true = boxes(rng.integers(0, images, images // 5))
        found = boxes(rng.integers(0, images, 3 * images)).assign(score=rng.random(3 * images))
        ours, peer = partial(mm.froc, found, true, images, "iou"), partial(monai_froc, found, true, images)
        yield race("`froc`", f"{images:,} images", ours, {"MONAI": peer})


def run() -> Iterator[Row]:
    for group in functions, intervals, lesions:
        yield from group()
