"""Postprocessing that consists only of MONAI's `Activationsd` and `AsDiscreted`.

Their settings say what they do. Reading those costs a twentieth of tracing the dozens of operations that they run.
"""

from collections.abc import Callable
from functools import partial

from monai.transforms import Activations, Activationsd, AsDiscrete, AsDiscreted, Compose
from torch import Tensor

from monai_mammo.collect.origins import Later, Origin, activate, take_argmax, take_threshold
from monai_mammo.collect.trace import Trace


class StockSteps:
    """Within `with`, each step also tells the trace what it did. Afterwards the steps are as they were."""

    def __init__(self, steps: list[Activationsd | AsDiscreted], trace: Trace) -> None:
        self._converters = {step: step.converter for step in steps}
        self._trace = trace

    @classmethod
    def of(cls, postprocessing: object, trace: Trace) -> "StockSteps | None":
        """None if the postprocessing has any other step."""
        steps = _leaves(postprocessing)
        plain = (type(step) is AsDiscreted or (type(step) is Activationsd and not any(step.other)) for step in steps)
        return cls(steps, trace) if all(plain) else None

    def __enter__(self) -> None:
        for step, converter in self._converters.items():
            step.converter = partial(self._run, converter)  # type: ignore[assignment]

    def __exit__(self, *error: object) -> None:
        for step, converter in self._converters.items():
            step.converter = converter

    def _run(self, converter: Activations | AsDiscrete, values: Tensor, *settings: object) -> object:
        result = converter(values, *settings)  # type: ignore[arg-type]
        change: Callable[..., Origin] = _activated if isinstance(converter, Activations) else _discrete
        self._trace.note(values, result, partial(change, converter.kwargs, *settings))  # type: ignore[arg-type]
        return result


def _leaves(step: object) -> list:
    return [leaf for inner in step.transforms for leaf in _leaves(inner)] if type(step) is Compose else [step]


def _activated(options: dict, sigmoid: bool, softmax: bool, _: None, origin: Origin, held: Later) -> Origin:
    if not (sigmoid or softmax):
        return origin
    return activate(origin, held, "sigmoid" if sigmoid else "softmax", "probabilities", options.get("dim", 0))


def _discrete(
    options: dict,
    argmax: bool,
    one_hot: int | None,
    threshold: float | None,
    rounding: str | None,
    origin: Origin,
    held: Later,
) -> Origin:
    if argmax:
        origin = take_argmax(origin, held, options.get("dim", 0), options.get("keepdim", True))
    if one_hot is not None:
        origin = origin._replace(edited=True) if origin.decision else Origin(converted=True)
    return origin if threshold is None and rounding is None else take_threshold(origin, held, threshold)
