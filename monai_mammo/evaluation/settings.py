"""The options of an evaluation, declared and checked once wherever they come from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal, get_args

from typing_extensions import TypedDict

from monai_mammo.errors import InputError, option, unknown

Level = Literal["image", "breast", "exam", "patient"]
Pooling = Literal["mean", "max"]
Activation = Literal["auto", "sigmoid", "softmax", "exp", "none"]
IntervalMethod = Literal["agresti_coull", "percentile", "bca"]
Task = Literal["binary", "multiclass", "detection"]
Label = int | str

LEVELS, POOLINGS, ACTIVATIONS, INTERVALS, TASKS = map(get_args, (Level, Pooling, Activation, IntervalMethod, Task))
DEFAULT_RESAMPLES = 2000
MIN_RESAMPLES, MAX_RESAMPLES = 10, 100_000
MAX_CLASSES = 100


class SharedOptions(TypedDict, total=False):
    """The options that the models of a comparison share. None keeps the protocol's value, or else the default.

    Attributes:
        measures: the measures to report, in place of the protocol's.
        activation: what turns the scores into probabilities. `"exp"` is for log-probabilities, and `"none"` takes
            the scores as they are. By default, values that all lie within 0 and 1 are probabilities, and others are
            logits.
        positive_class: the class or classes that count as malignant. By default 1.
        ignore_label: the label or labels of cases, or of mask pixels, to leave out and count.
        class_names: the names of a multi-class model's classes, in the order of its outputs.
        level: what one case is. By default an image.
        pooling: how the scores of the images of one case are combined. By default their mean.
        bootstrap: the number of resamples for 95% intervals; 2000 is usual, and 0 gives no intervals.
        interval: the method of the intervals. By default `"agresti_coull"`, which holds its level with few cancers.
            Naming one sets `bootstrap` to 2000, unless that is given.
        seed: the seed of the resamples. By default 0.
        by: the columns whose subgroups are also scored.
    """

    measures: str | Sequence[str] | None
    activation: Activation | None
    positive_class: Label | Sequence[Label] | None
    ignore_label: Label | Sequence[Label] | None
    class_names: Sequence[Label] | None
    level: Level | None
    pooling: Pooling | None
    bootstrap: int | None
    interval: IntervalMethod | None
    seed: int | None
    by: str | Sequence[str] | None


class ScoringOptions(SharedOptions, total=False):
    """The options of every way to score.

    Attributes:
        threshold: a case is positive at or above this probability. By default the cases' own decisions count, and
            without them it is 0.5.
    """

    threshold: float | None


@dataclass(frozen=True)
class Settings:
    """The checked options, with their defaults, and the two settings that only a protocol can give."""

    threshold: float | None = None
    activation: Activation = "auto"
    positive_class: tuple[Label, ...] | None = None
    ignore_label: tuple[Label, ...] = ()
    class_names: tuple[str, ...] = ()
    level: Level = "image"
    pooling: Pooling = "mean"
    bootstrap: int = 0
    interval: IntervalMethod = "agresti_coull"
    seed: int = 0
    by: tuple[str, ...] = ()
    task: Task = "binary"
    usual_class_names: tuple[str, ...] = ()  # used if the model has that many classes


def _refused(name: str, value: object, fix: str) -> InputError:
    return InputError(f"{option(name)} is {value!r:.80}. {fix}")


def _choice(name: str, valid: tuple[str, ...], value: object) -> str:
    text = str(value).strip().lower()
    if text not in valid:
        raise unknown(name, value, valid)
    return text


def _several(name: str, value: object) -> tuple[Label, ...]:
    """One item or a list of them, without repeats."""
    value = value.tolist() if hasattr(value, "tolist") else value
    items: list = list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]
    if not items or not all(isinstance(item, str | Real) for item in items):
        raise _refused(name, value, "Give one name or number, or a list of them.")
    return tuple(dict.fromkeys(items))


def words(name: str, value: object) -> tuple[str, ...]:
    """Names from a list, or from text with commas between."""
    return tuple(word.strip() for item in _several(name, value) for word in str(item).split(","))


def _class_names(name: str, value: object) -> tuple[str, ...]:
    names = words(name, value) if isinstance(value, str) else tuple(map(str, _several(name, value)))
    repeated = len({each.casefold() for each in names}) < max(len(names), len(value) if isinstance(value, list) else 0)
    if repeated or not all(names) or not 2 <= len(names) <= MAX_CLASSES:
        raise _refused(name, value, f"Give 2 to {MAX_CLASSES} different names, one for each class.")
    return names


def _threshold(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not abs(value) < 1e300:  # type: ignore[operator]
        raise _refused("threshold", value, "Give a number, such as 0.5 or the result of choose_threshold.")
    return value if isinstance(value, float) else float(value)  # a chosen threshold keeps its origin


def _bootstrap(value: object) -> int:
    count = DEFAULT_RESAMPLES if value is True else value
    if not isinstance(count, Integral) or not (count == 0 or MIN_RESAMPLES <= int(count) <= MAX_RESAMPLES):
        allowed = f"0 for no intervals, or {MIN_RESAMPLES} to {MAX_RESAMPLES:,} resamples"
        raise _refused("bootstrap", value, f"Give {allowed}; {DEFAULT_RESAMPLES} is usual.")
    return int(count)


def _seed(value: object) -> int:
    if not isinstance(value, Integral) or value < 0:
        raise _refused("seed", value, "Give a whole number, 0 or more.")
    return int(value)


CHECKS: dict[str, Callable[[object], object]] = {
    "measures": partial(words, "measures"),
    "threshold": _threshold,
    "activation": partial(_choice, "activation", ACTIVATIONS),
    "positive_class": partial(_several, "positive_class"),
    "ignore_label": partial(_several, "ignore_label"),
    "class_names": partial(_class_names, "class_names"),
    "level": partial(_choice, "level", LEVELS),
    "pooling": partial(_choice, "pooling", POOLINGS),
    "bootstrap": _bootstrap,
    "interval": partial(_choice, "interval", INTERVALS),
    "seed": _seed,
    "by": lambda value: () if isinstance(value, list | tuple) and not value else words("by", value),
}
PROTOCOL_CHECKS: dict[str, Callable[[object], object]] = CHECKS | {
    "task": partial(_choice, "task", TASKS),
    "usual_class_names": partial(_class_names, "usual_class_names"),
}


def checked(options: Mapping[str, object], checks: Mapping[str, Callable[[object], object]] = CHECKS) -> dict[str, Any]:
    """The options in their one form. None means that an option is not given."""
    for name in options:
        if name not in checks:
            raise unknown("option", name, checks)
    return {name: checks[name](value) for name, value in options.items() if value is not None}


def make_settings(options: Mapping[str, Any]) -> Settings:
    """The settings from checked options."""
    settings = Settings(**{"bootstrap": DEFAULT_RESAMPLES * ("interval" in options), **options})
    if both := set(map(str, settings.ignore_label)) & set(map(str, settings.positive_class or ())):
        raise InputError(f"{min(both)} is in both {option('ignore_label')} and {option('positive_class')}. Keep one.")
    return settings
