"""Pair a loop's predictions with their truths: class scores, masks or boxes."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import torch
from torch import Tensor

from monai_mammo.collect.options import LoopSettings
from monai_mammo.collect.values import (
    ARRAYS,
    MAPPINGS,
    SEQUENCES,
    Value,
    collated_list,
    heads,
    keys_of,
    pick,
    row_shape,
)
from monai_mammo.errors import InputError, listing, option

BOX_KEYS, SCORE_KEYS, CLASS_KEYS = ("boxes", "box"), ("scores", "labels_scores", "label_scores"), ("labels", "label")
PRED_KEYS, LABEL_KEYS = ("pred", "y_pred", "preds", "logits"), ("label", "y", "labels")
# With views or heads, a row of scores has several axes, as a map has. It is still this small.
MOST_SCORES_PER_VIEW = 64


class Found(NamedTuple):
    """One batch's predictions and truths, for each task that it has. Several keys give several values of scores."""

    scores: tuple[list[Value], list[Value]] | None = None
    masks: tuple[Value, Value] | None = None
    boxes: tuple[Sequence, Sequence] | None = None


class Finder:
    """Looks where the settings say. `tasks` are those to look for, of "labels", "masks" and "boxes"."""

    def __init__(self, settings: LoopSettings, tasks: Sequence[str]) -> None:
        self._settings, self._tasks = settings, tasks
        self._pred_keys = PRED_KEYS if settings.pred_key == ("pred",) else settings.pred_key[:1]
        self._label_keys = LABEL_KEYS if settings.label_key == ("label",) else settings.label_key[:1]
        self._stacked = len(settings.pred_key) > 1 or len(settings.label_key) > 1
        self._predicted = [key for key in (*self._pred_keys, *settings.pred_key[1:], settings.mask_pred_key) if key]
        self.box_keys: tuple[str, ...] = (settings.box_key,) if settings.box_key else BOX_KEYS
        self.score_keys: tuple[str, ...] = (settings.box_score_key,) if settings.box_score_key else SCORE_KEYS
        self.class_keys: tuple[str, ...] = CLASS_KEYS

    def ask_detector(self, detector: object) -> None:
        """Also look under the keys that one of MONAI's detectors says it uses. Anything else is passed over."""
        keys = [getattr(detector, name, None) for name in ("target_box_key", "pred_score_key", "target_label_key")]
        if all(isinstance(key, str) for key in keys):
            known = self.box_keys, self.score_keys, self.class_keys
            more = (tuple(dict.fromkeys((*names, str(key)))) for names, key in zip(known, keys, strict=True))
            self.box_keys, self.score_keys, self.class_keys = more

    def find(self, output: object, batch: object) -> Found:
        """Raises an error unless there is something to score."""
        if isinstance(output, SEQUENCES) and len(output) == 2 and not keys_of(output):
            pred, truth = output
        elif keys_of(output):
            pred = _first(self._pred_keys, [output], "pred_key")
            truth = self._truth(self._label_keys, output, batch)
        else:
            raise InputError(
                f"cannot find predictions in a loop's output of type {type(output).__name__}. Return (y_pred, y) or a "
                f"dictionary with 'pred' and 'label', or set {option('output_transform')} to a function that does."
            )
        if self.are_boxes(pred):
            return Found(boxes=(pred, self._true_boxes(truth, batch)))
        preds, truths = heads(pred), heads(truth)
        (scores, maps), (labels, masks) = self._by_kind(preds), self._by_kind(truths)
        scored = masked = None
        if scores and labels and "labels" in self._tasks:
            scored = [_only(scores, "pred_key")], [_only(labels, "label_key")]
            if collated_list(truth, batch) and isinstance(scores[0], Tensor) and len(truth[0]) == len(scores[0]):
                scored[1][0] = torch.stack(truth, 1)
            if self._stacked and keys_of(output):
                for key in self._settings.pred_key[1:]:
                    scored[0].append(_only(heads(_first([key], [output], "pred_key")), "pred_key"))
                for key in self._settings.label_key[1:]:
                    scored[1].append(_only(heads(self._truth([key], output, batch, "label_key")), "label_key"))
        if (maps or self._settings.mask_pred_key or self._settings.mask_key) and "masks" in self._tasks:
            masked = self._masks(maps, masks, output, batch)
        if scored or masked:
            return Found(scored, masked)
        if not truths:
            self._truth(self._label_keys, output, batch, "label_key")
        raise InputError(
            f"cannot score {' or '.join(self._tasks)}: each prediction has shape {listing(map(row_shape, preds))} and "
            f"each truth {listing(map(row_shape, truths))}. Class scores need labels, and maps need true masks; name "
            f"those with {option('label_key')} or {option('mask_key')}. For the scores of an exam's breasts or views, "
            f"set {option('views')}."
        )

    def network_values(self, output: object) -> tuple[list[Value], list[Value]]:
        """The scores and the maps among the network's own outputs, as far as they can be found."""
        scores, maps = self._by_kind(heads(_first(self._pred_keys, [output])))
        if self._settings.mask_pred_key:
            maps = self._by_kind(heads(pick(output, self._settings.mask_pred_key)))[1]
        return scores, maps

    def has_boxes(self, output: object) -> bool:
        return self.are_boxes(_first(self._pred_keys, [output]))

    def are_boxes(self, value: object) -> bool:
        first = value[0] if isinstance(value, SEQUENCES) and value else None
        return isinstance(first, MAPPINGS) and any(key in first for key in self.box_keys)

    def names_prediction(self, key: str) -> bool:
        """Whether the output's entry under this key is a prediction, is part of one, or contains one."""
        return any(f"{key}.".startswith(f"{own}.") or own.startswith(f"{key}.") for own in self._predicted)

    def _truth(self, keys: Sequence[str], output: object, batch: object, needed_as: str = "") -> object:
        """As `_first` in the output and then the batch, except that a prediction is never taken for the truth."""
        for key in keys:
            predicted = pick(output, key) if self.names_prediction(key) else None
            found = _first([key], [output, batch] if predicted is None else [batch])
            if predicted is not None and (found is None or output is batch or _same_array(found, predicted)):
                raise InputError(
                    f"{key!r} names both the prediction and the truth, and the batch has no separate truth under that "
                    f"key. Keep the two under different keys, and name the truth's with "
                    f"{option(needed_as or 'label_key')}."
                )
            if found is not None:
                return found
        return _first(keys, [output, batch], needed_as)

    def _true_boxes(self, truth: object, batch: object) -> Sequence:
        for place in (truth, batch, *(batch if isinstance(batch, SEQUENCES) else ())):
            if self.are_boxes(place):
                return place  # type: ignore[return-value]
        if isinstance(batch, MAPPINGS) and (key := next((key for key in self.box_keys if key in batch), None)):
            named = [name for name in (key, *self.class_keys) if name in batch]
            return [dict(zip(named, row, strict=True)) for row in zip(*map(batch.get, named), strict=True)]
        raise InputError(
            f"the loop gives predicted boxes, but no true ones. Give each image a dictionary with {self.box_keys[0]!r} "
            f"as its label, or name their place with {option('label_key')}."
        )

    def _by_kind(self, values: list[Value]) -> tuple[list[Value], list[Value]]:
        """The values that hold a few numbers per row, and those that hold a map."""
        kinds: tuple[list[Value], list[Value]] = ([], [])
        for value in values:
            shape = () if isinstance(value, Tensor) and value.ndim < 3 else row_shape(value)
            with_axes = self._settings.views or (self._settings.channel is not None and len(shape) == 2)
            kinds[prod(shape[1:]) > (MOST_SCORES_PER_VIEW if with_axes else 1)].append(value)
        return kinds

    def _masks(
        self, maps: list[Value], masks: list[Value], output: object, batch: object
    ) -> tuple[Value, Value] | None:
        pred_key, true_key = self._settings.mask_pred_key, self._settings.mask_key
        if pred_key:
            maps = self._by_kind(heads(_first([pred_key], [output], "mask_pred_key")))[1]
        if true_key or not masks:
            found = self._truth([true_key or "mask"], output, batch, "mask_key" if true_key else "")
            masks = self._by_kind(heads(found))[1]
        if maps and masks:
            return _only(maps, "mask_pred_key"), _only(masks, "mask_key")
        if pred_key or true_key:
            lacking, name = ("true", "mask_key") if maps else ("predicted", "mask_pred_key")
            raise InputError(
                f"the loop gives no {lacking} masks of (channels, rows, columns). Name them with {option(name)}."
            )
        return None


def _first(keys: Sequence[str], places: list[object], needed_as: str = "") -> object:
    """What is under the first key that is present. With `needed_as`, the name of an option, there must be one."""
    for key in keys:
        for place in places:
            if (value := pick(place, key)) is not None:
                return value
    if not needed_as:
        return None
    present = dict.fromkeys(key for place in places for key in keys_of(place) if pick(place, str(key)) is not None)
    found = listing(present, 20) or "no keys"
    raise InputError(f"the loop gives no {keys[0]!r}; it has: {found}. Name the right key with {option(needed_as)}.")


def _same_array(*values: object) -> bool:
    """Whether two values are one array, as when a step has written its predictions into the batch."""
    first, second = (value[0] if isinstance(value, list) and value else value for value in values)
    return isinstance(first, ARRAYS) and first is second


def _only(values: list[Value], name: str) -> Value:
    if len(values) > 1:
        raise InputError(
            f"the loop gives {len(values)} values of one kind, with shapes {listing(map(row_shape, values))} for each "
            f"case. Name the one to score with {option(name)}; a dot steps into a dictionary or tuple, as in 'pred.0'."
        )
    return values[0]
