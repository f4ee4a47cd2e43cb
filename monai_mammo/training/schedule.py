"""Training for a fixed number of epochs, with a learning rate that falls to 0."""

from collections.abc import Callable
from typing import Any

import torch
from ignite.engine import Engine, Events
from ignite.metrics import Loss, Metric


class DecayRate:
    """A trainer's handler that raises the learning rate over the first 5% of training, then lowers it to 0.

    The rate follows from the iteration alone, so a resumed run needs no saved schedule.
    """

    WARM_UP = 0.05

    def __init__(self, peak: float) -> None:
        self.peak = peak

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.ITERATION_STARTED, self._set)

    def _set(self, engine: Any) -> None:
        done = (engine.state.iteration - 0.5) / (engine.state.epoch_length * engine.state.max_epochs)
        for group in engine.optimizer.param_groups:
            group["lr"] = self.peak * min(done / self.WARM_UP, (1 - done) / (1 - self.WARM_UP))


def negative_loss(loss: Callable) -> Metric:
    """A validation metric that is higher for a lower loss, for an evaluator that decollates its output."""
    return -1 * Loss(loss, lambda items: [torch.stack([item[key] for item in items]) for key in ("pred", "label")])
