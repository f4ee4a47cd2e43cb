"""What every way in shares: keep batches, gather the ranks, and hand typed cases to `evaluation`."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from monai_mammo.collect.batch import Seen, Step
from monai_mammo.collect.cases import CaseMaker
from monai_mammo.collect.options import split_options
from monai_mammo.collect.private_api import plain_tensors
from monai_mammo.collect.ranks import RankBarrier, rank, world_size
from monai_mammo.collect.reader import BatchReader
from monai_mammo.collect.route import Route
from monai_mammo.collect.rows import Columns, Rows
from monai_mammo.collect.sampler_duplicates import (
    distributed_sampler,
    item_count,
    join_ranks,
    real_rows,
    unknown_duplicates,
)
from monai_mammo.collect.values import MAPPINGS, SEQUENCES, keys_of
from monai_mammo.errors import InputError, MammoWarning, option
from monai_mammo.evaluation.evaluate import check_cases, evaluate_cases
from monai_mammo.evaluation.protocols import Protocols, make_plan
from monai_mammo.evaluation.result import Result

TASKS: tuple[str, ...] = ("labels", "masks", "boxes")


class Share(NamedTuple):
    """What a rank sends to the others."""

    columns: Columns
    rows: int
    real_rows: int | None
    seen: Seen
    has_folder: bool


class Collector:
    """Scores one loop's batches. A batch that is refused leaves nothing behind.

    Args:
        protocol: as for `evaluate`.
        name: what the ranks and the messages know it by.
        options: `LoopOptions`.
        tasks: what to collect, of `TASKS`.

    Attributes:
        allow_repeats: whether an `image_id` may occur more than once.
        training: the loop draws its cases at random, so no row is a sampler's duplicate unless the sampler says so.
        has_folder: whether this rank can write the files. `writer` is the first rank that can.
    """

    def __init__(
        self, protocol: Protocols, name: str, options: Mapping[str, object], tasks: Sequence[str] = TASKS
    ) -> None:
        self.loop, self.options = split_options(options, name)
        self.plan = make_plan(protocol, **self.options)
        self.name = name
        self.reader = BatchReader(self.loop, self.plan, tasks)
        self.allow_repeats = self.training = self.has_folder = False
        self.writer = 0
        self._barrier = RankBarrier(
            f"{name} ({', '.join(each.name for each in self.plan.protocols)})", self.loop.timeout
        )
        self._layout: tuple[CaseMaker, np.ndarray, int] | None = None
        self.start()

    @property
    def shared(self) -> bool:
        """Whether other ranks take part."""
        return self.loop.distributed and world_size() > 1

    @property
    def batches(self) -> int:
        """How many batches this rank has given since `start`."""
        return self._batches

    def start(self, loader: object = None) -> None:
        """Forget all batches. `loader` is what will feed the loop, if that is known."""
        self._rows, self._seen, self._batches = Rows(), Seen(), 0
        self._error: InputError | None = None
        self._route: Route | None = None
        self._loader = loader
        self._source = loader if self.loop.sampler is None else self.loop.sampler
        if loader is not None and self.shared:
            self._barrier.announce(item_count(loader))

    def add(self, step: Step) -> None:
        """Keep one batch. The first one is also checked against the options, so that a mistake costs no epoch."""
        if shared := self.shared:
            self._barrier.still_working()
        if self._error:
            raise self._error
        try:
            self._add(step, shared)
        except InputError as error:
            if shared:
                self._error = error
                self._barrier.fail(error)
            raise
        self._batches += 1

    def _add(self, step: Step, shared: bool) -> None:
        if self._route and (step.trace is None or step.trace.is_quiet):
            with plain_tensors():
                if self._route.add(step, self._rows):
                    return
        step, id_source = self._transformed(step)
        with plain_tensors():
            batch = self.reader.read(step, id_source, self._rows)
        if batch is None:
            return
        first = not self._rows.count
        self._rows.add(batch.count, batch.numbers, batch.objects)
        if batch.score_reading:
            self._seen.scores.add(batch.score_reading)
        if batch.mask_readings:
            self._seen.masks.update(batch.mask_readings)
            self._seen.probabilities_left |= bool(step.trace and step.trace.probabilities_left)
        if first:
            try:
                self._check_first(shared)
            except InputError:
                self._rows, self._seen = Rows(), Seen()
                raise
            self._route = self.reader.route(step, batch)

    def _transformed(self, step: Step) -> tuple[Step, object]:
        """The step with the output that is scored, and where its ids are."""
        finder = self.reader.finder
        # MONAI's decollating takes a detector's dictionaries apart, unless the evaluator has its own.
        if step.network and finder.has_boxes(step.network[0]) and not finder.has_boxes(step.output):
            step = Step(*step.network)
        output, transform = step.output, self.loop.output_transform
        if transform:
            with step.trace.postprocessing() if step.trace else nullcontext():
                output = transform(output)
        if (
            isinstance(output, SEQUENCES)
            and len(output) == 3
            and isinstance(output[2], MAPPINGS)
            and not keys_of(output)
        ):
            # Without a transform, that dictionary may as well hold the arguments of ignite's Loss.
            return step._replace(output=tuple(output[:2])), step.batch if keys_of(
                step.batch
            ) and not transform else output[2]
        return step._replace(output=output) if transform else step, step.batch

    def _check_first(self, shared: bool) -> None:
        columns = self._rows.columns()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", MammoWarning)
            check_cases(self._cases(columns, [self._seen]).read, self.plan)
        named = self._by_id and ("image_id" in columns or "path" in columns)
        if shared and not (named or self._no_duplicates or distributed_sampler(self._source)):
            # Shares of different sizes were not filled up to be equal.
            sizes = {1} if self._loader is None else set(self._barrier.sizes())
            if len(sizes) == 1 and None not in sizes:
                raise unknown_duplicates()

    @property
    def _by_id(self) -> bool:
        return not self.loop.patch_pooling

    @property
    def _no_duplicates(self) -> bool:
        return self.training or self.loop.sampler == "disjoint"

    def _cases(self, columns: Columns, seen: Sequence[Seen]) -> CaseMaker:
        masks = self.reader.masks(alone="values" not in columns) if "mask" in columns else None
        return CaseMaker(columns, seen, self.loop, masks, self.allow_repeats or self.training, self.name)

    def result(self) -> Result:
        """Score every rank's cases. Each rank must call this."""
        if self._error:
            raise self._error
        count = real = self._rows.count
        if world_size() > 1:
            real = real_rows(self._source, count, self._batches)  # type: ignore[assignment]
            if real is not None and not self.loop.distributed:
                advice = (
                    f"{self.name} has {option('distributed', False)}, so it scores only this rank's share of the cases."
                )
                warnings.warn(advice, MammoWarning, stacklevel=2)
            if real is None and (self._no_duplicates or not self.loop.distributed):
                real = count
        mine = Share(self._rows.columns(), count, real, self._seen, self.has_folder)
        shares = self._barrier.gather(mine) if self.shared else [mine]
        self.writer = next((at for at, share in enumerate(shares) if share.has_folder), 0) if self.shared else rank()
        if not (filled := [share for share in shares if share.rows]):
            raise InputError(f"{self.name} has no cases to score. Give it at least one batch first.")
        reals = [share.real_rows for share in filled]
        columns, places = join_ranks([share.columns for share in filled], reals, self._by_id)
        cases = self._cases(columns, [share.seen for share in filled])
        self._layout = cases, places, sum(share.rows for share in shares)
        return evaluate_cases(cases.read, cases.with_own_threshold(self.plan))

    def per_row(self, result: Result) -> dict[str, np.ndarray]:
        """The last result's values for each row of the ranks' outputs, rank after rank, with a column per view.

        A sampler's duplicate has NaN, so that MONAI's `MetricsSaver` can pair the rows with its file names.
        """
        assert self._layout
        cases, places, rows = self._layout
        found = {}
        for name, values in result.per_image().items():
            found[name] = np.full((rows, cases.per_row), np.nan)
            found[name][places] = cases.to_rows(values)
        return found
