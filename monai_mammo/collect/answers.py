"""What a loop's outputs mean. Class scores and masks are both read here, by one order of evidence.

1. An activation that the loop was seen to apply is never applied again.
2. Otherwise the activation that the user named is applied.
3. Otherwise an output that came from a linear or convolution layer is logits.
4. Otherwise values that all lie within 0 and 1 are probabilities, and others are logits.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from torch import Tensor

from monai_mammo.collect.origins import CONVERTED, UNKNOWN, Decision, Origin, Scale
from monai_mammo.collect.trace import Trace
from monai_mammo.collect.values import Value, parts
from monai_mammo.evaluation.settings import Activation


class Reading(NamedTuple):
    """The part of an `Origin` that holds for a whole evaluation, and that ranks can send to each other."""

    scale: Scale | None = None
    activation: Literal["sigmoid", "softmax"] | None = None
    decision: Decision | None = None
    converted: bool = False
    log_odds: bool = False
    edited: bool = False

    @classmethod
    def of(cls, origin: Origin, with_scores: bool) -> "Reading":
        """For the origin's `scores` or, without them, for the tensor's own values."""
        log_odds = origin.log_odds and with_scores
        return cls(origin.scale, origin.activation, origin.decision, origin.converted, log_odds, origin.edited)

    def owed(self, named: Activation, channels: int) -> tuple[Activation, Activation]:
        """The activation that the values still need: if all lie within 0 and 1, and if they do not."""
        if self.log_odds:
            joined = channels > 1 and (named == "softmax" or (self.decision == "argmax" and channels == 2))
            return ("softmax", "softmax") if joined and self.activation == "sigmoid" else ("sigmoid", "sigmoid")
        if self.scale == "log_probabilities":
            return "exp", "exp"
        if self.scale == "probabilities" or named == "none":
            return "none", "none"
        usual: Activation = "softmax" if channels > 1 else "sigmoid"
        of_logits = usual if named == "auto" else named
        certain = self.scale == "logits" or (named != "auto" and not self.converted)
        return (of_logits if certain else "none"), of_logits


MIXED = Reading(converted=True)


def merge_readings(readings: set[Reading]) -> Reading:
    """The one reading of many rows. If they went through different steps, only their final values count."""
    return next(iter(readings)) if len(readings) == 1 else MIXED


def earlier_scores(origin: Origin) -> Tensor | None:
    """What the loop had before its last activation, threshold or argmax, if that was seen."""
    try:
        return origin.scores() if origin.scores else None
    except (RuntimeError, IndexError, ValueError):  # a later step moved the values in a way that these cannot follow
        return None


def origins_of(value: Value, trace: Trace | None, network: Sequence[Value] = ()) -> list[Origin]:
    """The origin of each of a value's `parts`. `network` holds the network's own outputs of this kind."""
    if trace is None:
        return [UNKNOWN] * len(parts(value))
    origins = [trace.origin(part) if isinstance(part, Tensor) else None for part in parts(value)]
    source = network[0] if len(network) == 1 and isinstance(network[0], Tensor) else None
    if source is not None and not all(origins):
        # The values left torch on the way, where a threshold may have hidden a NaN of the network's.
        rows = [source] if isinstance(value, Tensor) else source if source.ndim and len(source) == len(value) else None
        if rows is not None:
            return [origin or _lost(rows[at]) for at, origin in enumerate(origins)]
    return [origin or CONVERTED for origin in origins]


def _lost(source: Tensor) -> Origin:
    return CONVERTED._replace(hidden=(lambda: source,))


def hidden_peaks(origin: Origin) -> list[Tensor]:
    """The largest value of each tensor that was decided on. It is NaN if any value is."""
    tensors = (held() for held in dict.fromkeys(origin.hidden))
    return [tensor.max() for tensor in tensors if tensor.is_floating_point() and tensor.numel()]
