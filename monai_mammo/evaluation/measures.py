"""Finding a measure by its name, and adding one."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from math import inf, isfinite, nan
from typing import Any, Literal, NamedTuple

import numpy as np

from monai_mammo.errors import InputError, unknown
from monai_mammo.evaluation.kinds import custom
from monai_mammo.evaluation.kinds.base import BinaryKind, Kind, Measure, proportion_interval
from monai_mammo.evaluation.kinds.boundaries import BOUNDARIES
from monai_mammo.evaluation.kinds.boxes import BOXES
from monai_mammo.evaluation.kinds.calibration import CALIBRATION, SOFT_COUNTS
from monai_mammo.evaluation.kinds.classes import CLASS_DECISIONS, CLASS_RANKING
from monai_mammo.evaluation.kinds.decisions import DECISIONS
from monai_mammo.evaluation.kinds.lesions import LESIONS
from monai_mammo.evaluation.kinds.overlap import OVERLAP
from monai_mammo.evaluation.kinds.ranking import RANKING
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.settings import words
from monai_mammo.stats.confusion import Counts

# Where two kinds have a measure of one name, such as accuracy, the first that applies to the cases gives it.
BUILT_IN: tuple[Kind[Any], ...] = (
    *(DECISIONS, RANKING, SOFT_COUNTS, CALIBRATION, CLASS_DECISIONS, CLASS_RANKING),
    *(OVERLAP, BOUNDARIES, LESIONS, BOXES),
)
KINDS: tuple[Kind[Any], ...] = (*BUILT_IN, custom.USER_COUNTS, custom.USER_SCORES)
PARTS = tuple(kind.part for kind in KINDS if kind.part)

# The nearest spelling would mislead: ppv is not npv, and recall is not recall_rate.
OTHER_NAMES = {"ppv": "precision", "recall": "sensitivity", "tpr": "sensitivity", "tnr": "specificity"}
OTHER_NAMES |= {"iou": "jaccard", "auroc": "auc", "auprc": "average_precision", "ap": "average_precision"}
OTHER_NAMES |= {"qwk": "kappa_quadratic", "hausdorff": "hd95"}


class Offer(NamedTuple):
    """A measure with the kind whose summary it reads."""

    kind: Kind[Any]
    measure: Measure


def _offers(name: str, kinds: tuple[Kind[Any], ...]) -> Iterator[Offer]:
    numbered = re.fullmatch(r"(\w+)_([0-9]*\.?[0-9]+)", name)
    for kind in kinds:
        if name in kind.measures:
            yield Offer(kind, kind.measures[name])
        elif numbered and (family := kind.families.get(numbered[1])):
            if float(numbered[2]) > family.largest:
                raise InputError(
                    f"measure {name!r}: the number must be a fraction from 0 to 1, as in {numbered[1]}_0.9."
                )
            yield Offer(kind, family.make(float(numbered[2])))


@lru_cache(maxsize=256)
def offers(name: str) -> tuple[Offer, ...]:
    """Every measure of this name. There is at least one."""
    if found := tuple(_offers(name, KINDS)):
        return found
    if name in OTHER_NAMES:
        raise InputError(f"unknown measure {name!r}. Here it is called {OTHER_NAMES[name]!r}.")
    known = (each for kind in KINDS for each in (*kind.measures, *(f"{family}_X" for family in kind.families)))
    raise unknown("measure", name, dict.fromkeys(known))


def measure(name: str) -> Measure:
    """The measure of this name, for what does not depend on the cases, such as whether smaller is better."""
    return offers(name)[0].measure


def offer_for(name: str, pooled: PooledCases) -> Offer | None:
    """The measure as it is on these cases, or None if they cannot give it."""
    for kind, general in offers(name):
        if kind.applies(pooled) and (adapted := kind.adapt(name, general, pooled)):
            return Offer(kind, adapted)
    return None


def is_binary(name: str) -> bool:
    """Whether the measure exists only for two classes."""
    return all(isinstance(kind, BinaryKind) for kind, _ in offers(name))


def known_measures(names: Iterable[str]) -> tuple[str, ...]:
    """These names, checked, in lower case and without repeats."""
    return tuple({name: offers(name) for name in map(str.lower, names)})


def measure_names(value: object) -> tuple[str, ...]:
    """Checked names, from a list or from text with commas between."""
    return known_measures(words("measures", value))


def _on_counts(formula: Callable[[Counts], np.ndarray], counts: Counts) -> np.ndarray:
    with np.errstate(all="ignore"):
        try:
            return np.broadcast_to(np.asarray(formula(counts), dtype=float), np.shape(counts.tp))
        except (TypeError, ValueError):  # written for single numbers, with `if` or `math`
            return np.vectorize(lambda *cells: formula(Counts(*map(np.asarray, cells))), otypes=[float])(*counts)


def register_measure(
    name: str,
    formula: Callable[[Counts], np.ndarray] | Callable[[np.ndarray, np.ndarray], float],
    *,
    reads: Literal["counts", "scores"] = "counts",
    label: str | None = None,
    bounds: tuple[float, float] = (-inf, inf),
    smaller_is_better: bool = False,
) -> None:
    """Add a measure of your own, which then works wherever ours do: in loops, protocols, subgroups and comparisons.

    Registering a name again replaces your earlier measure. Every process that scores must register it.

    Args:
        name: what to call it in `measures`: lower-case letters, digits and underscores.
        formula: a function of what `reads` names.
        reads: with `"counts"`, the formula gets the 2x2 table, which has `tp`, `fp`, `fn` and `tn`. With `"scores"`,
            it gets arrays of the labels (0 or 1) and the probabilities, as scikit-learn's metrics do.
        label: its name in tables. By default `name`.
        bounds: its lowest and highest possible value. They choose the method of its interval.
        smaller_is_better: whether a smaller value is the better one.

    Examples:
        >>> import monai_mammo as mm
        >>> mm.register_measure("lr_plus", lambda c: (c.tp / (c.tp + c.fn)) / (c.fp / (c.fp + c.tn)))
        >>> cases = {"label": [1, 1, 0, 0, 0, 0], "prediction": [1, 1, 1, 0, 0, 0]}
        >>> mm.evaluate(cases, measures="lr_plus")["lr_plus"]
        4.0
    """
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise InputError(f"the measure's name is {name!r:.80}. Use lower-case letters, digits and underscores.")
    if any(_offers(name, BUILT_IN)):
        raise InputError(f"{name!r} is one of our measures. Give yours another name.")
    if reads not in ("counts", "scores"):
        raise unknown("value of reads", reads, ("counts", "scores"))
    _check_formula(name, formula, reads)
    if not (np.shape(bounds) == (2,) and bounds[0] < bounds[1]):
        raise InputError(f"the bounds of {name} are {bounds!r:.80}. Give its lowest and highest value, as in (0, 1).")
    kind = custom.USER_COUNTS if reads == "counts" else custom.USER_SCORES
    apply = _on_counts if reads == "counts" else custom.on_each_resample
    interval = proportion_interval if reads == "scores" and all(map(isfinite, bounds)) else custom.unbounded_interval
    for each in custom.USER_COUNTS, custom.USER_SCORES:
        each.measures.pop(name, None)
    kind.measures[name] = Measure(
        label or name,
        partial(apply, formula),  # type: ignore[arg-type]
        "rarer_class",
        if_undefined=nan,
        bounds=bounds,
        smaller_is_better=smaller_is_better,
        interval=interval,
        interval_note=custom.INTERVAL_NOTES[reads] if interval is custom.unbounded_interval else "",
    )
    offers.cache_clear()


def _check_formula(name: str, formula: Callable[..., object], reads: str) -> None:
    try:
        inspect.signature(formula).bind(*[None] * (1 if reads == "counts" else 2))
    except TypeError as error:
        raise InputError(
            f"the formula of {name} does not fit reads={reads!r} ({error}). Give a function of the 2x2 table with "
            "reads='counts', or a function of labels and scores with reads='scores'."
        ) from error
