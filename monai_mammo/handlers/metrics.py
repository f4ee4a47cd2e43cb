"""Single measures, as ignite metrics that can also be called in a hand-written loop."""

from collections.abc import Callable

import numpy as np
from ignite.engine import Engine
from ignite.metrics import EpochWise, Metric, MetricUsage
from typing_extensions import Unpack

from monai_mammo.collect import private_api
from monai_mammo.collect.batch import Step
from monai_mammo.collect.collector import TASKS, Collector
from monai_mammo.collect.options import SHOWN_DEFAULTS, MeasureOptions
from monai_mammo.errors import InputError, option
from monai_mammo.evaluation.result import Result
from monai_mammo.evaluation.signatures import expand_options
from monai_mammo.handlers import best_epoch, listener
from monai_mammo.handlers.hand_loop import hand_step
from monai_mammo.handlers.observer import move_first

OutputTransform = Callable[..., object] | None
_with_options = expand_options(SHOWN_DEFAULTS, without=["measures"])


@_with_options
class MammoMeasure(Metric):
    """Any one measure as a metric that gives a float, such as the key metric that picks checkpoints.

    Like MONAI's metrics, it can also be called on each batch of a hand-written loop, and then `aggregate`d.

    Args:
        measure: its name, such as `"kappa_quadratic"`, `"hd95"` or one of your own.
        output_transform: turns the engine's output into `(y_pred, y)`. It is seldom needed.
        **options: see `MeasureOptions`.

    Examples:
        >>> import torch, monai_mammo as mm
        >>> metric = mm.MammoMeasure("specificity")
        >>> metric(torch.tensor([2.0, -1.0, 0.5]), torch.tensor([1, 0, 0]))
        >>> metric.aggregate().item()
        0.5
    """

    _tasks: tuple[str, ...] = TASKS

    def __init__(
        self, measure: str, output_transform: OutputTransform = None, **options: Unpack[MeasureOptions]
    ) -> None:
        if "measures" in options:
            raise InputError(f"{type(self).__name__} gives one measure. For {option('measures')}, use MammoMetric.")
        given = {**options, "measures": [measure], "output_transform": output_transform}
        self._collector = Collector(None, type(self).__name__, given, self._tasks)
        self.measure = self._collector.plan.measures[0]
        # Like any ignite metric, it scores what the loop gives it, and may sit on a loop that trains.
        self._collector.allow_repeats = True
        self._listener = listener.Listener(self._collector)
        self._engine: Engine | None = None
        super().__init__()

    def __call__(self, y_pred: object, y: object, batch: object = None, **columns: object) -> None:
        """Keep one batch of a hand-written loop. The arguments are those of `MammoMetric`."""
        self._collector.add(hand_step(y_pred, y, batch, columns))

    def aggregate(self) -> np.float64:
        """The value on every batch since the last `reset`, from all ranks. It is a float that also has `item`."""
        return np.float64(self.compute())

    def attach(self, engine: Engine, name: str | None = None, usage: str | MetricUsage = EpochWise.usage_name) -> None:
        """Write the value to `engine.state.metrics[name]`; by default under the measure's name."""
        name, usage = name or self.measure, private_api.metric_usage(self, usage)
        if best_epoch.smaller_is_better(self.measure):
            best_epoch.check(name, self.measure, listener.preferences(engine, name), listener.ADVICE)
        super().attach(engine, name, usage)
        if isinstance(usage, EpochWise):
            move_first(engine, usage.COMPLETED)
        self._listener.join_when_empty(engine, lambda: self.completed(engine, name))

    def started(self, engine: Engine) -> None:
        self._engine = engine
        self._listener.start(engine, self.iteration_completed)

    def iteration_completed(self, engine: Engine) -> None:
        self._listener.collect(engine)

    def completed(self, engine: Engine, name: str) -> None:
        result = self._result()
        listener.publish(engine, name, self.measure, result[self.measure])
        listener.list_in_savers(engine, [name])
        details = self._collector.per_row(result)
        # A measure of ranking or of counts has no value for one image, so its details are what it was computed from.
        if (shown := next((key for key in (self.measure, "score", "correct") if key in details), None)) is not None:
            listener.publish_details(engine, {name: details[shown]})

    def reset(self) -> None:
        """Forget all batches."""
        self._collector.start()

    def update(self, output: object) -> None:
        self._collector.add(Step(output))

    def compute(self) -> float:
        return float(self._result()[self.measure])

    def _result(self) -> Result:
        return self._collector.result() if self._engine is None else self._listener.result(self._engine)


@_with_options
class MCC(MammoMeasure):
    """The Matthews correlation coefficient, for two classes or more. It is 0 where it is undefined.

    Args:
        output_transform: turns the engine's output into `(y_pred, y)`. It is seldom needed.
        **options: see `MeasureOptions`.

    Examples:
        >>> import torch, monai_mammo as mm
        >>> metric = mm.MCC()
        >>> metric(torch.tensor([2.0, -1.0, 0.5, -3.0]), torch.tensor([1, 0, 0, 1]))
        >>> metric.aggregate().item()
        0.0
    """

    _tasks = ("labels",)

    def __init__(self, output_transform: OutputTransform = None, **options: Unpack[MeasureOptions]) -> None:
        super().__init__("mcc", output_transform, **options)


@_with_options
class BinaryF1(MammoMeasure):
    """F1 of the malignant class.

    Args:
        output_transform: turns the engine's output into `(y_pred, y)`. It is seldom needed.
        **options: see `MeasureOptions`.

    Examples:
        >>> import torch, monai_mammo as mm
        >>> metric = mm.BinaryF1()
        >>> metric(torch.tensor([2.0, -1.0, 0.5, -3.0]), torch.tensor([1, 0, 0, 1]))
        >>> metric.aggregate().item()
        0.5
    """

    _tasks = ("labels",)

    def __init__(self, output_transform: OutputTransform = None, **options: Unpack[MeasureOptions]) -> None:
        super().__init__("f1", output_transform, **options)


@_with_options
class BinaryAUC(MammoMeasure):
    """The area under the ROC curve, from the loop's scores before any threshold or argmax.

    Args:
        output_transform: turns the engine's output into `(y_pred, y)`. It is seldom needed.
        **options: see `MeasureOptions`.

    Examples:
        >>> import torch, monai_mammo as mm
        >>> metric = mm.BinaryAUC()
        >>> metric(torch.tensor([2.0, -1.0, 0.5, -3.0]), torch.tensor([1, 0, 0, 1]))
        >>> metric.aggregate().item()
        0.5
    """

    _tasks = ("labels", "boxes")

    def __init__(self, output_transform: OutputTransform = None, **options: Unpack[MeasureOptions]) -> None:
        super().__init__("auc", output_transform, **options)


@_with_options
class JaccardIndex(MammoMeasure):
    """Intersection over union for each image, then the mean.

    Args:
        output_transform: turns the engine's output into `(y_pred, y)`. It is seldom needed.
        **options: see `MeasureOptions`.

    Examples:
        >>> import torch, monai_mammo as mm
        >>> metric = mm.JaccardIndex()
        >>> metric(torch.tensor([[[[1, 1], [0, 0]]]]), torch.tensor([[[[1, 1], [1, 1]]]]))
        >>> metric.aggregate().item()
        0.5
    """

    _tasks = ("masks",)

    def __init__(self, output_transform: OutputTransform = None, **options: Unpack[MeasureOptions]) -> None:
        super().__init__("jaccard", output_transform, **options)


@_with_options
class JaccardDistance(MammoMeasure):
    """One minus `JaccardIndex`. Smaller is better, so it is not for picking checkpoints.

    Args:
        output_transform: turns the engine's output into `(y_pred, y)`. It is seldom needed.
        **options: see `MeasureOptions`.

    Examples:
        >>> import torch, monai_mammo as mm
        >>> metric = mm.JaccardDistance()
        >>> metric(torch.tensor([[[[1, 1], [0, 0]]]]), torch.tensor([[[[1, 1], [1, 1]]]]))
        >>> metric.aggregate().item()
        0.5
    """

    _tasks = ("masks",)

    def __init__(self, output_transform: OutputTransform = None, **options: Unpack[MeasureOptions]) -> None:
        super().__init__("jaccard_distance", output_transform, **options)


@_with_options
class LesionSensitivity(MammoMeasure):
    """The share of lesions that a detector's boxes, or a probability map, find at a rate of false positives.

    Args:
        false_positives: the false positives per image.
        output_transform: turns the engine's output into `(y_pred, y)`. It is seldom needed.
        **options: see `MeasureOptions`.

    Examples:
        >>> import torch, monai_mammo as mm
        >>> metric = mm.LesionSensitivity()
        >>> metric([{"boxes": [[0, 0, 9, 9]], "scores": [0.9]}], [{"boxes": [[0, 0, 9, 9]]}])
        >>> metric.aggregate().item()
        1.0
    """

    _tasks = ("masks", "boxes")

    def __init__(
        self, false_positives: float = 1.0, output_transform: OutputTransform = None, **options: Unpack[MeasureOptions]
    ) -> None:
        super().__init__(f"lesion_sensitivity_at_{false_positives:g}", output_transform, **options)


@_with_options
class BoxMAP(MammoMeasure):
    """COCO's mean average precision of a detector's boxes.

    Args:
        iou: 0.5 for the mAP at that overlap. By default, the mean over the overlaps from 0.5 to 0.95.
        output_transform: turns the engine's output into `(y_pred, y)`. It is seldom needed.
        **options: see `MeasureOptions`.

    Examples:
        >>> import torch, monai_mammo as mm
        >>> metric = mm.BoxMAP()
        >>> metric([{"boxes": [[0, 0, 9, 9]], "scores": [0.9]}], [{"boxes": [[0, 0, 9, 9]]}])
        >>> metric.aggregate().item()
        1.0
    """

    _tasks = ("boxes",)

    def __init__(
        self, iou: float | None = None, output_transform: OutputTransform = None, **options: Unpack[MeasureOptions]
    ) -> None:
        super().__init__(_map_name(iou), output_transform, **options)


def _map_name(iou: float | None) -> str:
    if iou not in (None, 0.5):
        raise InputError(f"iou is {iou!r}. Give 0.5, or None for the mean over 0.5 to 0.95.")
    return "map" if iou is None else "map_50"
