"""Showing progress on standard error, from the first process alone."""

import sys
from typing import Any

from ignite.distributed import get_rank
from ignite.engine import Engine, Events
from tqdm import tqdm


def say(message: str) -> None:
    """Print a line of progress."""
    if get_rank() == 0:
        print(message, file=sys.stderr)


class Progress:
    """A handler that shows progress on standard error and, for a trainer, the loss and the validation metric.

    List it last: like MONAI's `StatsHandler`, it raises an error again, and later handlers do not see it.

    Args:
        title: the text before the bar.
        evaluator: a trainer's validation engine.
    """

    def __init__(self, title: str, evaluator: Any = None) -> None:
        self.title, self.evaluator = title, evaluator
        self.bar: Any = None

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._step)
        # A trainer's bar waits for the last validation. An evaluator's must end before the tables are printed.
        engine.add_event_handler(Events.EPOCH_COMPLETED if self.evaluator else Events.ITERATION_COMPLETED, self._end)
        engine.add_event_handler(Events.COMPLETED, self._close)  # training can stop early
        engine.add_event_handler(Events.EXCEPTION_RAISED, self._close_and_raise)

    def _step(self, engine: Any) -> None:
        state = engine.state
        if self.bar is None:  # made late, so that it starts where a resumed run does
            total, done = state.epoch_length * state.max_epochs, state.iteration - 1
            self.bar = tqdm(None, self.title, total, initial=done, unit="batch", mininterval=1, disable=get_rank() > 0)
        self._describe(state)
        self.bar.update()

    def _describe(self, state: Any) -> None:
        if self.evaluator:
            figures = {"epoch": state.epoch, "loss": state.output["loss"].item()}
            self.bar.set_postfix(figures | self.evaluator.state.metrics, refresh=False)

    def _end(self, engine: Any) -> None:
        if self.bar is not None and engine.state.iteration == self.bar.total:
            self._describe(engine.state)
            self._close()

    def _close(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None

    def _close_and_raise(self, engine: Engine, error: BaseException) -> None:
        self._close()
        raise error
