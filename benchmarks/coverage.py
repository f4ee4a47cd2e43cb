"""Do 95% intervals cover, and do paired tests keep their 5% level? A seeded simulation on synthetic studies.

python -m benchmarks.coverage [--studies N]
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
from scipy.special import ndtri

import monai_mammo as mm
from monai_mammo.evaluation.measures import measure

RESAMPLES = 400
POPULATION = 20_000  # cancers in the one huge study that gives the true values
LABELS = ["auc"]
LABELS += ["recall_at_fpr_0.1", "recall_at_fpr_0.3", "recall_at_fpr_0.5"]
MASKS = ["jaccard", "jaccard_pooled", "dice", "lesion_sensitivity_at_0.3", "lesion_sensitivity_at_1"]

Study = Callable[[np.random.Generator, int], list[dict]]


def scored_study(rng: np.random.Generator, cancers: int, auc: float, views: int, spread: float) -> list[dict]:
    """Two equally good models on one sample. A tenth of the patients have cancer, and a patient's views correlate.

    ``spread`` widens the cancers' scores, so that the errors come from a few hard ones.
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


def designs() -> Iterator[tuple[Study, list[str]]]:
    for auc, views, spread in product((0.75, 0.9, 0.96), (1, 4), (1, 2)):
        yield partial(scored_study, auc=auc, views=views, spread=spread), LABELS
    for missed, views in product((0.03, 0.3), (1, 2)):
        yield partial(masked_study, missed=missed, views=views), MASKS


def coverage(study: Study, names: list[str], cancers: int, studies: int, truth: dict[str, float]) -> dict[str, float]:
    """How often each interval holds the true value, of the studies in which the measure is defined."""
    rng, held = np.random.default_rng(cancers), defaultdict(list)
    for seed in range(studies):
        result = mm.evaluate(study(rng, cancers)[0], measures=names, bootstrap=RESAMPLES, seed=seed)
        for name in set(names) - set(result.undefined):
            low, high = result.interval(name)
            held[name].append(low <= truth[name] <= high)
    return {name: float(np.mean(held[name])) for name in names}


def false_alarms(study: Study, names: list[str], cancers: int, studies: int) -> dict[str, float]:
    """How often two equally good models differ at p < 0.05."""
    rng, rejected = np.random.default_rng(cancers + 1), defaultdict(list)
    for seed in range(studies):
        a, b = study(rng, cancers)
        for row in mm.compare(a, b, measures=names, bootstrap=RESAMPLES, seed=seed).rows:
            rejected[row.measure].append(row.p_value < 0.05)
        if "label" in a:
            rejected["delong"].append(mm.delong(a["label"], a["score"], b["score"], a["patient_id"]).p_value < 0.05)
    return {name: float(np.mean(values)) for name, values in rejected.items()}


def true_values(study: Study, names: list[str], cancers: int = POPULATION) -> dict[str, float]:
    return dict(mm.evaluate(study(np.random.default_rng(0), cancers)[0], measures=names))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("--studies", type=int, default=2000, help="for each design")
    studies = parser.parse_args().studies
    warnings.simplefilter("ignore", mm.MammoWarning)
    covered, rejected = defaultdict(list), defaultdict(list)
    for study, names in designs():
        truth = true_values(study, names)
        for cancers in (20, 100):
            for name, share in coverage(study, names, cancers, studies, truth).items():
                covered[name].append(share)
            for name, share in false_alarms(study, names, cancers, studies).items():
                rejected[name].append(share)
    print("| measure | worst coverage | mean coverage | paired test: mean level | worst level |\n|---|---|---|---|---|")
    for name, levels in rejected.items():
        held = [f"{summary(covered[name]):.1%}" if name in covered else "" for summary in (min, np.mean)]
        label = measure(name).label if name in covered else "AUC, by `delong`"
        print(f"| {label} | {' | '.join(held)} | {np.mean(levels):.1%} | {max(levels):.1%} |")


if __name__ == "__main__":
    main()
