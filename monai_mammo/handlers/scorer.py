"""What every way in shares: collect batches, gather the ranks, and hand the cases to ``evaluate``."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from monai_mammo.errors import InputError, MammoWarning, unknown
from monai_mammo.evaluation.from_table.api import evaluate
from monai_mammo.evaluation.protocols import Protocols, make_plan
from monai_mammo.evaluation.result import Result
from monai_mammo.evaluation.settings import CHECKS
from monai_mammo.handlers import hooks
from monai_mammo.handlers.collector import Collector
from monai_mammo.handlers.decisions import read_answers
from monai_mammo.handlers.ensemble import activates, combine
from monai_mammo.handlers.identity import IdFinder, name_cases
from monai_mammo.handlers.lesions import LesionRule, lesion_columns
from monai_mammo.handlers.masks import MaskCounts, mask_columns
from monai_mammo.handlers.outputs import case_shape, fingerprint, keys_of, rows
from monai_mammo.handlers.padding import Part, join, unpadded_length
from monai_mammo.handlers.pixels import MaskRule, class_indices
from monai_mammo.handlers.ranks import Meeting, rank, world_size
from monai_mammo.handlers.reader import Reader


class Share(NamedTuple):
    """What a rank sends to the others."""

    part: Part
    padded: bool
    maps_changed: bool
    ensemble: bool
    activated: bool
    fault: str


class Scorer:
    """Scores a loop's batches. Handlers and metrics pass their options on to here.

    Args:
        protocol: as for ``evaluate``.
        name: what the ranks and the messages know this scorer by.
        tasks: what to collect, of ``"labels"`` and ``"masks"``.
        output_transform: turns the loop's output into ``(y_pred, y)``.
        pred_key: the prediction's key in the output. A dot steps into a dictionary or tuple: ``"pred.logits"``.
        label_key: the truth's key in the output or the batch.
        mask_pred_key: the predicted mask's key, if it is not under ``pred_key``.
        mask_key: the true mask's key, if it is neither ``label_key`` nor ``"mask"``.
        columns: the batch's key for an id, where it has another name, as in ``{"patient_id": "subject"}``.
        mask_class: the channels or class indices of a mask that are lesion. By default 1, or ``positive_class`` in a
            loop that only segments.
        mask_threshold: the threshold for masks, if it is not ``threshold``.
        mask_activation: the activation for masks, if it is not ``activation``.
        lesions: ``"centre"`` or ``"iou"``: the hit rule by which to report FROC from predicted probability maps.
        lesion_floor: a detection is a connected region with at least this probability, scored by its peak.
        lesion_iou: the IoU in pixels that makes a hit under ``"iou"``.
        sampler: the loader's ``DistributedSampler``, for a loop that does not show it.
        distributed: False scores this process's cases alone.
        timeout: seconds to wait for a rank that neither joins nor scores a batch.
        **overrides: as for ``evaluate``.
    """

    def __init__(
        self,
        protocol: Protocols,
        name: str,
        tasks: tuple[str, ...] = ("labels", "masks"),
        *,
        output_transform: Callable | None = None,
        pred_key: str = "pred",
        label_key: str = "label",
        mask_pred_key: str | None = None,
        mask_key: str | None = None,
        columns: Mapping[str, str] | None = None,
        mask_class: int | Sequence[int] | None = None,
        mask_threshold: float | None = None,
        mask_activation: str | None = None,
        lesions: str | bool | None = None,
        lesion_floor: float = 0.1,
        lesion_iou: float = 0.1,
        sampler: Any = None,
        distributed: bool = True,
        timeout: float = 40.0,
        **overrides: Any,
    ) -> None:
        for option in overrides.keys() - CHECKS.keys():
            raise unknown("option", option, ["protocol", *CHECKS, *inspect.getfullargspec(Scorer).kwonlyargs], name)
        steps = make_plan(protocol, **overrides).steps
        self.protocols = [each for _, protocols in steps for each in protocols]
        self.output_transform, self.distributed, self.name = output_transform, distributed, name
        self.allow_repeats = False
        self._protocol, self._overrides, self._sampler = protocol, overrides, sampler
        self._reader = Reader(pred_key, label_key, mask_pred_key, mask_key, tasks)
        self._ids = IdFinder(columns or {}, [name for settings, _ in steps for name in settings.by])
        first = steps[0][0]
        self._activation, self._positive = first.activation, class_indices(first.positive_class)
        self._masks = MaskRule.of(first, mask_threshold, mask_activation, mask_class)
        self._masks_alone = replace(self._masks, classes=self._masks.classes or self._positive)
        if lesions is None and make_plan(protocol, **overrides).reads("lesions"):
            lesions = True
        hit = "centre" if lesions is True else lesions
        self._lesions = LesionRule(hit, lesion_floor, lesion_iou) if hit else None
        self._meeting = Meeting(f"{name} ({', '.join(each.name for each in self.protocols)})", timeout)
        self.reset()

    @property
    def shared(self) -> bool:
        """Whether other ranks take part."""
        return self.distributed and world_size() > 1

    def reset(self) -> None:
        """Forget all cases."""
        self._collector = Collector(self._ids, self._lesions)
        self._raw: np.ndarray | None = None
        self._raw_map: list | None = None
        self._one_channel = self._maps_changed = self._ensemble = self._activated = False
        self._fault = ""

    def see_raw(self, output: Any, members: tuple[str, ...], combining: Any) -> None:
        """Copy the network's scores before postprocessing can change them. ``combining`` joins an ensemble's."""
        # An output of some other form is the business of the user's postprocessing or output_transform.
        with hooks.plain_tensors(), suppress(ValueError):
            values, maps = self._reader.raw(output, members)
            scores = [rows(value) for value in values if isinstance(value, Tensor)]
            if len(scores) == 1:
                self._raw = scores[0]
            elif len({each.shape for each in scores}) == 1:
                combined = combining and combine(output, members, combining, self._reader.pred_key)
                self._raw, self._ensemble = rows(combined) if combined else np.mean(scores, axis=0), not combined
                self._activated = bool(combined) and activates(combining)
            if maps and not self._collector.count:  # what holds of the first map holds of all
                self._one_channel = case_shape(maps[0])[0] == 1 and not self.output_transform
                self._raw_map = fingerprint(maps[0][0])

    def add(self, output: Any, batch: Any) -> None:
        """Keep one batch. Among several ranks a fault waits for ``result``, where all of them raise it."""
        raw, self._raw = self._raw, None
        if shared := self.shared:
            self._meeting.still_working()
        if self._fault:
            return
        try:
            with hooks.plain_tensors():
                self._add(output, batch, raw)
        except InputError as error:
            if not shared:
                raise
            self._fault = f"rank {rank()}: {error}"

    def _add(self, output: Any, batch: Any, raw: np.ndarray | None) -> None:
        pair = raw is None and isinstance(output, tuple) and len(output) == 2
        if pair and not keys_of(batch) and self._collector.add_like_last(*output):
            return
        scored, masked = self._reader.read(output, batch)
        rule = self._masks if scored else self._masks_alone
        if self._one_channel and rule.classes:
            rule = replace(rule, one_channel=True)
        self._collector.add(scored, masked, raw, batch, rule)
        if masked and self._raw_map is not None:
            self._maps_changed, self._raw_map = fingerprint(masked[0][0]) != self._raw_map, None

    def result(self, loader: Any = None) -> Result:
        """Score every rank's cases. ``loader`` is what fed the loop, if that is known."""
        real = None
        if world_size() > 1:
            real = unpadded_length(loader if self._sampler is None else self._sampler, self._collector.count)
            if real is not None and not self.distributed:
                advice = f"{self.name} has distributed=False, so it scores only what a DistributedSampler dealt it."
                warnings.warn(advice, MammoWarning, stacklevel=2)
        part = {name: column[:real] for name, column in self._collector.part().items()}
        mine = Share(part, real is None, self._maps_changed, self._ensemble, self._activated, self._fault)
        shares: list[Share] = self._meeting.gather(mine) if self.shared else [mine]
        if fault := next((share.fault for share in shares if share.fault), None):
            raise InputError(fault)
        if not (filled := [share for share in shares if share.part]):
            raise InputError(f"{self.name} has no cases to score. Give it at least one batch first.")
        cases: dict[str, Any] = join([share.part for share in filled], any(share.padded for share in filled))
        name_cases(cases, self.allow_repeats)
        notes = self._read_masks(cases, any(share.maps_changed for share in filled)) if "mask" in cases else []
        raw = cases.pop("raw", None)
        settled = self._read_scores(cases, raw, filled[0].activated) if "final" in cases else {}
        overrides: dict[str, Any] = self._overrides | settled
        if filled[0].ensemble and raw is not None and cases.get("score") is raw:
            notes.append("Ensemble: cases are ranked by the plain mean of the members' raw outputs.")
        result = evaluate(cases, self._protocol, **overrides)
        result.notes.extend(notes)
        return result

    def _read_scores(self, cases: dict[str, Any], raw: np.ndarray | None, activated: bool) -> dict[str, str]:
        """Put in the columns that ``evaluate`` reads, and return the overrides that they need."""
        same_head = not self.output_transform and self._reader.pred_key == "pred"
        owed = "auto" if activated and self._activation != "none" else self._activation
        score, prediction, activation = read_answers(raw, cases.pop("final"), owed, self._positive, same_head)
        columns = {"label": cases["label"].ravel(), "score": score, "prediction": prediction}
        cases |= {name: column for name, column in columns.items() if column is not None}
        return {} if activation == self._activation else {"activation": activation}

    def _read_masks(self, cases: dict[str, Any], postprocessed: bool) -> list[str]:
        """Put in the columns that ``evaluate`` reads, and return notes on how the masks were read."""
        counts = MaskCounts(*cases.pop("mask").T)
        rule = self._masks if "final" in cases else self._masks_alone
        columns, as_logits, note = mask_columns(counts, rule, postprocessed)
        cases |= columns
        if not self._lesions:
            return [note]
        cases |= lesion_columns(cases.pop("lesions"), counts, as_logits)
        return [note, str(self._lesions)]
