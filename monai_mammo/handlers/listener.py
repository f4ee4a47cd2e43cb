"""What ignite handlers and metrics both do on an engine: feed a collector, and publish its result."""

import math
import warnings
from collections.abc import Callable, Mapping

import numpy as np
from ignite.engine import Engine, Events
from monai.engines import Trainer, Workflow
from monai.handlers import CheckpointSaver, MetricsSaver

from monai_mammo.collect import private_api
from monai_mammo.collect.collector import Collector
from monai_mammo.errors import MammoWarning
from monai_mammo.evaluation.result import Result
from monai_mammo.handlers import best_epoch
from monai_mammo.handlers.observer import Observer, attached, move_after_postprocessing

ADVICE = "Use a measure where larger is better as the key metric, such as JaccardIndex."


class Listener:
    """Feeds a collector from an engine's iterations."""

    def __init__(self, collector: Collector) -> None:
        self.collector = collector
        self._observer: Observer | None = None

    def start(self, engine: Engine, collects: Callable[..., object]) -> None:
        """Begin an epoch. `collects` is our handler for an iteration."""
        self._observer = Observer.of(engine)
        self._observer.start_epoch(engine)
        move_after_postprocessing(engine, collects)
        # Training draws images again to balance the classes, and crops several from one.
        self.collector.training = isinstance(engine, Trainer)
        self.collector.start(engine.state.dataloader)
        inferer = getattr(engine, "inferer", None)
        self.collector.reader.finder.ask_detector(getattr(inferer, "detector", getattr(engine, "network", None)))

    def collect(self, engine: Engine) -> None:
        """Keep the iteration that has just ended."""
        self._observer = self._observer or Observer.of(engine)
        self.collector.add(self._observer.step(engine))

    def result(self, engine: Engine) -> Result:
        """Score the epoch."""
        result, batches, whole = self.collector.result(), self.collector.batches, engine.state.epoch_length or 0
        if batches < whole and engine.last_event_name == Events.EPOCH_COMPLETED:
            result.warnings.append(f"the epoch was cut short or resumed: only {batches} of {whole} batches count.")
            warnings.warn(result.warnings[-1], MammoWarning, stacklevel=2)
        return result

    def join_when_empty(self, engine: Engine, finish: Callable[[], None]) -> None:
        """MONAI fires no event on a rank with no data, so have its `run` call `finish` to meet the other ranks."""
        if not isinstance(engine, Workflow) or engine.state.epoch_length or not self.collector.loop.distributed:
            return
        run, empty = engine.run, engine.__dict__.setdefault("_monai_mammo_empty", [])
        empty.insert(0, (self.collector, finish))  # in the order in which the other ranks finish
        if len(empty) > 1:
            return

        def join_and_run(*args: object, **kwargs: object) -> None:
            joining = [each for each in empty if each[0].shared and engine.state.epoch_length == 0]
            for collector, _ in joining:
                collector.start(engine.data_loader)
            for _, finishes in joining:
                finishes()
            run(*args, **kwargs)

        engine.run = join_and_run  # type: ignore[method-assign]


def publish(engine: Engine, name: str, measure_name: str, value: float) -> None:
    """Put a value where loggers and savers find it, unless it would pick the wrong checkpoint."""
    if math.isnan(value) or best_epoch.smaller_is_better(measure_name):
        best_epoch.check(name, measure_name, preferences(engine, name), ADVICE, value)
    engine.state.metrics[name] = float(value)


def publish_details(engine: Engine, details: Mapping[str, np.ndarray]) -> None:
    """Put values for each row where `MetricsSaver` finds them."""
    if not hasattr(engine.state, "metric_details"):
        engine.state.metric_details = {}  # type: ignore[attr-defined]
    engine.state.metric_details.update(details)  # type: ignore[attr-defined]


def list_in_savers(engine: Engine, names: list[str]) -> None:
    """Add `names` to the fixed list of each `MetricsSaver`."""
    for saver in attached(engine, MetricsSaver):
        if saver.metrics is not None:
            saver.metrics = tuple(dict.fromkeys((*saver.metrics, *names)))


def preferences(engine: Engine, name: str) -> set[best_epoch.Mode]:
    """Whether a metric's largest or smallest value wins, for each thing on the engine that picks a best epoch."""
    key = getattr(engine.state, "key_metric_name", None)
    larger = [engine.metric_cmp_fn(1.0, 0.0)] if key == name else []  # type: ignore[attr-defined]
    signs = (private_api.checkpoint_sign(saver, name, key) for saver in attached(engine, CheckpointSaver))
    return {"max" if wins else "min" for wins in (*larger, *(sign > 0 for sign in signs if sign))}
