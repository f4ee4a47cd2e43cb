"""The options of every way into a loop, declared and checked once."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal

from torch.utils.data import DistributedSampler

from monai_mammo.errors import InputError, option, unknown
from monai_mammo.evaluation.cases import IDS
from monai_mammo.evaluation.settings import CHECKS, Activation, Pooling, ScoringOptions

HitRule = Literal["centre", "iou"]
VIEW_NAME = re.compile(r"(L|R)(?:EFT|IGHT)?(?:[-_ ]?(\w+))?", re.IGNORECASE)


class MeasureOptions(ScoringOptions, total=False):
    """The options of handlers and metrics. One that is None keeps its default.

    Attributes:
        pred_key: the prediction's key in the output. A dot steps into a dictionary or tuple, as in `"pred.logits"`.
            Several keys are stacked as the `views`.
        label_key: the truth's key in the output or the batch; or one key for each of the `views`. A key that also
            names a prediction is looked for in the batch only.
        columns: the batch's key for an id, where it has another name, as in `{"patient_id": "subject"}`.
        channel: the head to score in a multi-label output, and in its labels if they have that axis.
        views: what axis 1 of an exam model's output holds: `("L", "R")` for breasts, or names such as `"L-CC"` for
            views. None in place of a name leaves that output out.
        patch_pooling: rows with one `image_id` are patches of that image, and their scores are combined in this way.
        mask_pred_key: the predicted mask's key, if it is not under `pred_key`.
        mask_key: the true mask's key, if it is neither `label_key` nor `"mask"`.
        mask_class: the channels or class indices of a mask that are lesion. By default 1, or `positive_class` in a
            loop that only segments.
        mask_threshold: the threshold for masks, if it is not `threshold`.
        mask_activation: the activation for masks, if it is not `activation`.
        lesions: the rule by which a detection hits a lesion. Naming it adds FROC for predicted probability maps.
        lesion_floor: in a map, a detection is a connected region with at least this probability.
        lesion_iou: the least intersection over union of a hit under `"iou"`. By default 0.1 for regions of a map,
            and 0.5 for boxes.
        box_key: the key of the boxes in a detector's dictionaries, if it is neither `"boxes"` nor `"box"`.
        box_score_key: the key of their scores, if it is not `"scores"`, `"labels_scores"` or `"label_scores"`.
        sampler: the loader's `DistributedSampler`, for a loop that does not show it; or `"disjoint"`, which says that
            no case is on two ranks.
        distributed: False scores this process's cases alone.
        timeout: the seconds to wait for a rank that neither arrives nor scores a batch. By default as long as the
            process group waits.
    """

    pred_key: str | Sequence[str] | None
    label_key: str | Sequence[str] | None
    columns: Mapping[str, str] | None
    channel: int | None
    views: Sequence[str | None] | None
    patch_pooling: Pooling | None
    mask_pred_key: str | None
    mask_key: str | None
    mask_class: int | Sequence[int] | None
    mask_threshold: float | None
    mask_activation: Activation | None
    lesions: HitRule | bool | None
    lesion_floor: float | None
    lesion_iou: float | None
    box_key: str | None
    box_score_key: str | None
    sampler: DistributedSampler | Literal["disjoint"] | None
    distributed: bool | None
    timeout: float | None


class LoopOptions(MeasureOptions, total=False):
    """Those, and the one that the single metrics take by position, as ignite's do.

    Attributes:
        output_transform: turns the loop's output into `(y_pred, y)`, or into `(y_pred, y, ids)` where `ids` is a
            dictionary of columns. It is seldom needed.
    """

    output_transform: Callable[..., object] | None


def _refused(name: str, value: object, fix: str) -> InputError:
    return InputError(f"{option(name)} is {value!r:.80}. {fix}")


def _listed(value: object) -> list:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _function(name: str, value: object) -> object:
    if not callable(value):
        raise _refused(name, value, "Give a function that turns the loop's output into (y_pred, y).")
    return value


def _key(name: str, value: object) -> str:
    if not isinstance(value, str | Integral) or value == "":
        raise _refused(name, value, "Give the name of a key.")
    return str(value)


def _keys(name: str, value: object) -> tuple[str, ...]:
    return tuple(_key(name, key) for key in _listed(value) or [""])


def _columns(name: str, value: object) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise _refused(name, value, f"Give the key of each id, as in {option(name, {'patient_id': 'subject'})}.")
    for role in value.keys() - set(IDS):
        raise unknown("id", role, IDS, option(name))
    return {role: _key(name, key) for role, key in value.items()}


def _index(name: str, value: object) -> int:
    if isinstance(value, bool) or not str(value).isdecimal():
        raise _refused(name, value, "Give a class index, counting from 0.")
    return int(str(value))


def _indices(name: str, value: object) -> tuple[int, ...]:
    return tuple(sorted({_index(name, item) for item in _listed(value) or [None]}))


def _views(name: str, value: object) -> tuple[tuple[str, str] | None, ...]:
    names = [word.strip() for word in value.split(",")] if isinstance(value, str) else _listed(value)
    found = [VIEW_NAME.fullmatch(str(each)) for each in names if each is not None]
    views = [(match[1].upper(), (match[2] or "").upper()) for match in found if match]
    if not views or len(set(views)) < len(found):
        fix = f"Give different names that start with the side, as in {option(name, ['L', 'R'])} or 'L-CC'."
        raise _refused(name, value, fix)
    return tuple(None if each is None else views.pop(0) for each in names)


def _one_of(*valid: str) -> Callable[[str, object], str]:
    def check(name: str, value: object) -> str:
        if str(value).lower() not in valid:
            raise unknown(option(name), value, valid)
        return str(value).lower()

    return check


def _hit_rule(name: str, value: object) -> str | None:
    return ("centre" if value else None) if isinstance(value, bool) else _one_of("centre", "iou")(name, value)


def _between(low: float, high: float) -> Callable[[str, object], float]:
    def check(name: str, value: object) -> float:
        if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) <= high:
            raise _refused(name, value, f"Give a number above {low:g} and at most {high:g}.")
        return float(value)

    return check


def _sampler(name: str, value: object) -> object:
    return _one_of("disjoint")(name, value) if isinstance(value, str) else value


def _flag(name: str, value: object) -> bool:
    if str(value).lower() not in ("true", "false", "1", "0"):
        raise _refused(name, value, "Give True or False.")
    return str(value).lower() in ("true", "1")


def _checked_by(check: Callable[[str, object], object], default: object = None) -> Any:
    return field(default=default, metadata={"check": check})


@dataclass(frozen=True)
class LoopSettings:
    """The checked `LoopOptions`, with their defaults. Each of the `views` is its side and its projection."""

    output_transform: Callable[..., object] | None = _checked_by(_function)
    pred_key: tuple[str, ...] = _checked_by(_keys, ("pred",))
    label_key: tuple[str, ...] = _checked_by(_keys, ("label",))
    columns: Mapping[str, str] | None = _checked_by(_columns)
    channel: int | None = _checked_by(_index)
    views: tuple[tuple[str, str] | None, ...] = _checked_by(_views, ())
    patch_pooling: Pooling | None = _checked_by(_one_of("max", "mean"))
    mask_pred_key: str | None = _checked_by(_key)
    mask_key: str | None = _checked_by(_key)
    mask_class: tuple[int, ...] | None = _checked_by(_indices)
    mask_threshold: float | None = _checked_by(_between(-1e300, 1e300))
    mask_activation: Activation | None = _checked_by(lambda _, value: CHECKS["activation"](value))
    lesions: HitRule | None = _checked_by(_hit_rule)
    lesion_floor: float = _checked_by(_between(0, 0.999), 0.1)
    lesion_iou: float | None = _checked_by(_between(0, 1))
    box_key: str | None = _checked_by(_key)
    box_score_key: str | None = _checked_by(_key)
    sampler: object = _checked_by(_sampler)
    distributed: bool = _checked_by(_flag, True)
    timeout: float | None = _checked_by(_between(0, 1e9))


# For `expand_options`, which shows them in signatures.
SHOWN_DEFAULTS = {"pred_key": "pred", "label_key": "label", "lesion_floor": 0.1, "distributed": True}


def split_options(options: Mapping[str, object], owner: str) -> tuple[LoopSettings, dict[str, Any]]:
    """The checked options for the loop, and the rest, which are for scoring."""
    checks = {each.name: each.metadata["check"] for each in fields(LoopSettings)}
    for name in options.keys() - checks.keys() - CHECKS.keys():
        raise unknown("option", option(name), map(option, ["protocol", *CHECKS, *checks]), owner)
    given = {name: value for name, value in options.items() if value is not None}
    loop = LoopSettings(**{name: checks[name](name, value) for name, value in given.items() if name in checks})
    return loop, {name: value for name, value in given.items() if name not in checks}
