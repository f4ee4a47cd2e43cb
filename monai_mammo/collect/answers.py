"""What a loop's outputs mean. Class scores and masks are both read here, by one order of evidence.

1. An activation that the loop was seen to apply is never applied again.
2. Otherwise the activation that the user named is applied.
3. Otherwise an output that came from a linear or convolution layer is logits.
4. Otherwise values that all lie within 0 and 1 are probabilities, and others are logits.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from torch import Tensor

from monai_mammo.collect.device import as_array, on_host
from monai_mammo.collect.origins import CONVERTED, UNKNOWN, Decision, Later, Origin, Scale, last_seen
from monai_mammo.collect.trace import Trace
from monai_mammo.collect.values import Value, parts
from monai_mammo.evaluation.settings import Activation


class Reading(NamedTuple):
    """The part of an `Origin` that holds for a whole evaluation, and that ranks can send to each other."""

    scale: Scale | None = None
    activation: Literal["sigmoid", "softmax"] | None = None
    decision: Decision | None = None
    cut: float | None = None
    converted: bool = False
    log_odds: bool = False
    edited: bool = False
    unseen: bool = False  # the scores are the last that were seen; if a decision followed, it was not

    @classmethod
    def of(cls, origin: Origin, with_scores: bool) -> "Reading":
        """For the origin's `scores` or, without them, for the tensor's own values."""
        log_odds = origin.log_odds and with_scores
        return cls(
            origin.scale, origin.activation, origin.decision, origin.cut, origin.converted, log_odds, origin.edited
        )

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
# Values that are nowhere negative and reach past this are more likely percent or gray levels than logits.
PERCENT_LIKE = 50


def merge_readings(readings: set[Reading]) -> Reading:
    """The one reading of many rows. If they went through different steps, only their final values count."""
    if len(readings) > 1:
        readings = {reading._replace(cut=None) for reading in readings}
    return next(iter(readings)) if len(readings) == 1 else MIXED


def earlier_scores(origin: Origin) -> Tensor | None:
    """What the loop had before its last activation, threshold or argmax, if that was seen."""
    try:
        return origin.scores() if origin.scores else None
    except (RuntimeError, IndexError, ValueError):  # a later step moved the values in a way that these cannot follow
        return None


def origins_of(value: Value, trace: Trace | None, network: Sequence[Value] = ()) -> list[Origin]:
    """The origin of each of a value's `parts`. `network` holds the network's own outputs of this kind."""
    pieces = parts(value)
    if trace is None:
        return [UNKNOWN] * len(pieces)
    origins = [trace.origin(piece) if isinstance(piece, Tensor) else None for piece in pieces]
    if all(origins):
        return origins  # type: ignore[return-value]
    # These values left torch on the way. Every row goes through the same steps, so each left it equally often.
    left = [each for each in trace.left if isinstance(value, list) or each[0]().shape[:1] == value.shape[:1]]
    times, rest = divmod(len(left), len(pieces))
    found = []
    for at, (piece, origin) in enumerate(zip(pieces, origins, strict=True)):
        if origin is None and times and not rest:
            origin = _after_leaving(piece, *left[(at + 1) * times - 1])
            trace.traces_step |= origin.in_step
        found.append(origin or CONVERTED)
    return _with_nan_check(found, value, network[0]) if len(network) == 1 else found


def _after_leaving(piece: object, held: Later, origin: Origin) -> Origin:
    tensor = held()
    if on_host(tensor) and (not isinstance(piece, Tensor) or on_host(piece)):
        given = np.ravel(as_array(piece) if isinstance(piece, Tensor) else np.array(piece))
        if np.array_equal(given, as_array(tensor).ravel()):
            return origin
    return last_seen(origin, held)._replace(in_step=origin.in_step)


def _with_nan_check(origins: list[Origin], value: Value, network: Value) -> list[Origin]:
    """A threshold outside torch may have hidden a NaN of the network's."""
    if not isinstance(network, Tensor) or (isinstance(value, list) and network.shape[:1] != (len(value),)):
        return origins
    rows = list(network) if isinstance(value, list) else [network]
    return [
        origin._replace(hidden=(row.detach,)) if origin.converted and not (origin.hidden or origin.scale) else origin
        for origin, row in zip(origins, rows, strict=True)
    ]


def hidden_peaks(origin: Origin) -> list[Tensor]:
    """The largest value of each tensor that was decided on. It is NaN if any value is."""
    tensors = (held() for held in dict.fromkeys(origin.hidden))
    return [tensor.max() for tensor in tensors if tensor.is_floating_point() and tensor.numel()]
