"""Reduce one batch to a few numbers per row, with at most two reads from its device."""

from collections.abc import Sequence
from typing import Any

from monai_mammo.collect import device
from monai_mammo.collect.batch import Batch, Step
from monai_mammo.collect.finding import Finder
from monai_mammo.collect.ids import IdFinder
from monai_mammo.collect.masks import MaskReader
from monai_mammo.collect.options import LoopSettings
from monai_mammo.collect.route import Route
from monai_mammo.collect.rows import Rows
from monai_mammo.collect.tasks import BoxTask, MaskTask, ScoreTask
from monai_mammo.collect.values import collated_list, is_one_value, keys_of, pick
from monai_mammo.errors import InputError, listing
from monai_mammo.evaluation.protocols import ScoringPlan


class BatchReader:
    """Reads batches for one collector. `tasks` are as for `Finder`."""

    def __init__(self, loop: LoopSettings, plan: ScoringPlan, tasks: Sequence[str]) -> None:
        self.finder = Finder(loop, tasks)
        self._ids = IdFinder(loop, [name for settings, _ in plan.steps for name in settings.by])
        self._loop, self._plan, self._mask_readers = loop, plan, dict[bool, MaskReader]()
        if loop.mask_threshold is not None:
            self.masks(alone=False)  # so that a wrong one is refused at once

    def masks(self, alone: bool) -> MaskReader:
        if alone not in self._mask_readers:
            self._mask_readers[alone] = MaskReader(self._loop, self._plan, alone)
        return self._mask_readers[alone]

    def route(self, step: Step, first: Batch) -> Route | None:
        """The way to the next batches' values, if the first held only class scores and labels, as they were given."""
        if first.numbers.keys() != {"values", "label"} or first.hid_values or self._loop.output_transform:
            return None
        pred_key, label_key = self._loop.pred_key, self._loop.label_key
        keys = (pred_key[0], label_key[0]) if keys_of(step.output) else None
        if len(pred_key + label_key) > 2 or not (keys or isinstance(step.output, tuple)):
            return None
        if keys and self.finder.names_prediction(keys[1]):  # so the labels came from the batch
            return None
        given: Any = [pick(step.output, key) for key in keys] if keys else step.output
        plain = all(is_one_value(value) and not collated_list(value, step.batch) for value in given)
        return Route(keys, self._ids) if plain else None

    def read(self, step: Step, id_source: object, rows: Rows) -> Batch | None:
        """The batch's columns; None if it is empty. `id_source` is the batch, or what stands in for it."""
        found = self.finder.find(step.output, step.batch)
        scores, maps = self.finder.network_values(step.network[0]) if step.network and not found.boxes else ([], [])
        tasks: list[ScoreTask | MaskTask | BoxTask] = []
        if found.scores:
            tasks.append(ScoreTask(*found.scores, step.trace, scores))
        if found.masks:
            tasks.append(MaskTask(*found.masks, step, maps, self.masks(alone=not found.scores)))
        if found.boxes:
            tasks.append(BoxTask(*found.boxes, self.finder))
        ids = self._ids.pick(id_source)
        fetched_ids, *fetched = device.fetch([list(ids.values()), *[task.wanted for task in tasks]])
        counts = [count for task, values in zip(tasks, fetched, strict=True) for count in task.receive(values, rows)]
        if len(set(counts)) > 1:
            raise InputError(
                f"the batch from case {rows.count} has predictions and truths of {listing(counts)} cases. Give one of "
                "each for every case, batch first."
            )
        if not counts[0]:
            return None
        batch = Batch(counts[0], rows.count)
        if ids:
            batch.objects = self._ids.read(dict(zip(ids, fetched_ids, strict=True)), batch.count)
        for task in tasks:
            task.keep(batch)
        if not rows.fits(batch.numbers):
            raise batch.error(
                0,
                "its output or label differs in shape or kind from the earlier cases'. Keep the same classes and tasks "
                "throughout an evaluation.",
            )
        return batch
