"""Do 95% intervals cover, and do paired tests keep their 5% level? A seeded simulation on synthetic studies.

python -m benchmarks.coverage {methods,measures,constants} [--studies N]
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

import monai_mammo as mm
from benchmarks import studies
from monai_mammo.evaluation.kinds.calibration import CALIBRATION, SOFT_COUNTS
from monai_mammo.evaluation.kinds.classes import CLASS_DECISIONS
from monai_mammo.evaluation.kinds.decisions import DECISIONS
from monai_mammo.evaluation.kinds.ranking import RANKING
from monai_mammo.evaluation.settings import INTERVALS

RESAMPLES = 400
POPULATION = 40_000  # the size of the one huge study that gives the true values
USUAL = ["auc", "average_precision", "sensitivity", "specificity", "f1", "mcc", "recall_at_fpr_0.1", "brier"]
SCALES = ("ratings", "skewed", "occult")

Study = Callable[[np.random.Generator, int], list[dict]]
Design = tuple[Study, list[str], tuple[int, ...]]  # with its measures and its sizes


def designs_of_constants() -> Iterator[Design]:
    """The designs on which the default method's constants were set."""
    labels = [name for kind in (DECISIONS, RANKING, SOFT_COUNTS, CALIBRATION) for name in kind.measures]
    labels += ["recall_at_fpr_0.1", "recall_at_fpr_0.3", "recall_at_fpr_0.5"]
    masks = ["jaccard", "jaccard_pooled", "dice", "lesion_sensitivity_at_0.3", "lesion_sensitivity_at_1"]
    for auc, views, spread in product((0.75, 0.9, 0.96), (1, 4), (1, 2)):
        yield partial(studies.scored_study, auc=auc, views=views, spread=spread), labels, (20, 100)
    for missed, views in product((0.03, 0.3), (1, 2)):
        yield partial(studies.masked_study, missed=missed, views=views), masks, (20, 100)


def designs_of_other_measures() -> Iterator[Design]:
    """K classes, detectors, boundaries, a fixed sensitivity, and a user's likelihood ratio."""
    mm.register_measure("lr_plus", lambda c: (c.tp / c.positives) / (c.fp / c.negatives))
    for shares, skill in product([(0.1, 0.4, 0.4, 0.1), (0.62, 0.24, 0.06, 0.05, 0.03)], (1.2, 3)):
        study = partial(studies.graded_study, shares=shares, skill=skill)
        yield study, [*CLASS_DECISIONS.measures, "auc_macro"], (100, 500)
    for error in 0.04, 0.15:
        yield partial(studies.boxed_study, error=error), ["map_50", "map"], (20, 100)
    for missed in 0.002, 0.03, 0.2:
        yield partial(studies.outlined_study, missed=missed), ["hd95", "assd", "surface_dice_2"], (20, 100)
    for scale in SCALES:
        names = ["specificity_at_sensitivity_0.8", "specificity_at_sensitivity_0.95", "lr_plus"]
        yield partial(studies.unequal_study, scale=scale), names, (20, 100)


def true_values(study: Study, names: list[str], size: int = POPULATION) -> dict[str, float]:
    return dict(mm.evaluate(study(np.random.default_rng(0), size)[0], measures=names))


def coverage(
    study: Study, names: list[str], size: int, count: int, truth: dict[str, float], method: str = INTERVALS[0]
) -> dict[str, float]:
    """How often each interval holds the true value, of the `count` studies in which the measure is defined."""
    rng, held = np.random.default_rng(size), defaultdict(list)
    for seed in range(count):
        result = mm.evaluate(study(rng, size)[0], measures=names, bootstrap=RESAMPLES, seed=seed, interval=method)
        for name in set(names) - set(result.undefined):
            low, high = result.interval(name)
            held[name].append(low <= truth[name] <= high)
    return {name: float(np.mean(held[name])) for name in names}


def false_alarms(study: Study, names: list[str], size: int, count: int) -> dict[str, float]:
    """How often two equally good models differ at p < 0.05."""
    rng, rejected = np.random.default_rng(size + 1), defaultdict(list)
    for seed in range(count):
        for row in mm.compare(*study(rng, size), measures=names, bootstrap=RESAMPLES, seed=seed).rows:
            rejected[row.measure].append(row.p_value < 0.05)
    return {name: float(np.mean(values)) for name, values in rejected.items()}


def print_measures(designs: Iterator[Design], count: int) -> None:
    """The default method, measure by measure. Each design runs its paired test on a quarter as many studies."""
    covered, rejected = defaultdict(list), defaultdict(list)
    for study, names, sizes in designs:
        truth = true_values(study, names)
        for size in sizes:
            held, alarms = coverage(study, names, size, count, truth), false_alarms(study, names, size, count // 4)
            for name in names:
                covered[name].append(held[name])
                rejected[name].append(alarms[name])
    print("| measure | worst coverage | mean coverage | paired test: mean level |\n|---|---|---|---|")
    for name, shares in covered.items():
        print(f"| `{name}` | {min(shares):.1%} | {np.mean(shares):.1%} | {np.mean(rejected[name]):.1%} |")


def print_methods(count: int) -> None:
    """The three methods on the same studies, from designs that set no constant."""
    designs = [partial(studies.unequal_study, scale=scale) for scale in SCALES]
    truths = [true_values(study, USUAL) for study in designs]
    header = [f"`{method}`: {summary}" for method in INTERVALS for summary in ("worst", "mean")]
    print(f"| patients with cancer | {' | '.join(header)} |\n{'|---' * (len(header) + 1)}|")
    for size in 10, 30, 100, 500:
        cells = []
        for method in INTERVALS:
            held = [coverage(study, USUAL, size, count, truth, method) for study, truth in zip(designs, truths)]
            shares = [share for each in held for share in each.values()]
            cells += [f"{min(shares):.1%}", f"{np.mean(shares):.1%}"]
        print(f"| {size} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("table", choices=("methods", "measures", "constants"))
    parser.add_argument("--studies", type=int, default=1000, help="for each design")
    args = parser.parse_args()
    warnings.simplefilter("ignore", mm.MammoWarning)
    if args.table == "methods":
        print_methods(args.studies)
    else:
        print_measures(
            designs_of_other_measures() if args.table == "measures" else designs_of_constants(), args.studies
        )


if __name__ == "__main__":
    main()
