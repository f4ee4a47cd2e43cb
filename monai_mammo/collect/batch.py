"""One iteration of a loop, and the columns that are made of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from monai_mammo.collect.answers import Reading
from monai_mammo.collect.ids import row_name
from monai_mammo.collect.trace import Trace
from monai_mammo.errors import InputError

Made = TypeVar("Made")


class Step(NamedTuple):
    """What a loop shows of one iteration.

    Attributes:
        output: after its postprocessing.
        batch: the loader's, in which to find ids.
        trace: what was observed on the way to `output`.
        network: the output and the batch as they were before decollating and postprocessing.
    """

    output: object
    batch: object = None
    trace: Trace | None = None
    network: tuple[object, object] | None = None


@dataclass
class Seen:
    """How a rank's batches were read. Each reading of masks comes with its number of channels."""

    scores: set[Reading] = field(default_factory=set)
    masks: set[tuple[Reading, int]] = field(default_factory=set)
    probabilities_left: bool = False


class Batch:
    """The columns of `count` rows, which `before` rows preceded, and how they were read."""

    def __init__(self, count: int, before: int) -> None:
        self.count, self.before = count, before
        self.numbers: dict[str, np.ndarray] = {}
        self.objects: dict[str, list] = {}
        self.score_reading: Reading | None = None
        self.hid_values = False  # whether a NaN could hide behind its decisions
        self.mask_readings: Iterable[tuple[Reading, int]] = ()

    def error(self, at: int, problem: object) -> InputError:
        return InputError(f"{row_name(self.objects, at, self.before)}: {problem}")

    def each(self, make: Callable[[int], Made]) -> list[Made]:
        """What a function makes of each row's number. Its errors name that row."""
        made: list[Made] = []
        try:
            for at in range(self.count):
                made.append(make(at))
        except InputError as error:
            raise self.error(len(made), error) from None
        return made

    def check_peaks(self, peaks: list[list[np.ndarray]], problem: object) -> None:
        """`peaks` has those of `hidden_peaks` for each row, or for the whole batch."""
        for at, each in enumerate(peaks):
            if any(peak != peak for peak in each):
                raise self.error(at, problem if len(peaks) == self.count else f"in its batch, {problem}")
