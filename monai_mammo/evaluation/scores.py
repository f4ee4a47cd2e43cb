"""What scores are: probabilities, logits or values on a scale of their own. This is decided once for all cases."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from monai_mammo.errors import InputError, option
from monai_mammo.evaluation.settings import Activation

DEFAULT_THRESHOLD = 0.5
PROBABILITY_SLACK = 1e-6  # arithmetic in float32 pushes probabilities this far past 0 and 1
SUM_TOLERANCE = 0.01  # a softmax in bfloat16, or saved with two decimals, sums to 1 no more closely
ENOUGH_CASES = 20  # with fewer, any pattern in the scores can be chance
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Scores:
    """One number per case, larger for the positive class; or, for K classes, one per case and class.

    Attributes:
        rank: what the cases are ranked by: the logit where there is one, so that saturation costs nothing.
        kind: `"raw"` is the user's own scale. `"unsure"` is a column with no value below 0 and some above 1.
        activation: the one that was applied.
        reading: how the scores were read, in words.
        doubt: why that reading may be wrong, as a warning.
    """

    rank: np.ndarray
    kind: Literal["probability", "logit", "raw", "unsure"]
    activation: Activation
    reading: str
    doubt: str = ""

    @cached_property
    def value(self) -> np.ndarray:
        """The probability, or else the score as it was given."""
        return sigmoid(self.rank) if self.kind == "logit" else self.rank

    @property
    def probable(self) -> bool:
        """Whether the scores give probabilities."""
        return self.kind in ("probability", "logit")

    def take(self, rows: np.ndarray) -> "Scores":
        return replace(self, rank=self.rank[rows])

    def reversed(self) -> "Scores":
        """The scores of the other class."""
        return replace(self, rank=1 - self.rank if self.kind == "probability" else -self.rank)


def are_probabilities(low: float, high: float) -> bool:
    """The convention for scores and masks of unknown origin: all within 0 and 1 are probabilities, others logits."""
    return low >= -PROBABILITY_SLACK and high <= 1 + PROBABILITY_SLACK


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logit))


def logit_scores(rank: np.ndarray) -> Scores:
    return Scores(rank, "logit", "sigmoid", "logits, through a sigmoid")


def _doubt(values: np.ndarray, high: float) -> str:
    """Why values that the convention takes for logits may be something else."""
    if values.ndim == 1 and high <= 0:
        return (
            f"the scores were read as logits, but none is above 0. If they are log-probabilities, set "
            f"{option('activation', 'exp')}. If they are logits, set {option('activation', 'sigmoid')}."
        )
    if len(values) >= ENOUGH_CASES and np.count_nonzero((values >= 0) & (values <= 1)) > NEARLY_ALL * values.size:
        named = option("activation", "softmax" if values.ndim > 1 else "sigmoid")
        return (
            "the scores were read as logits, though nearly all lie within 0 and 1. If they are probabilities, clip "
            f"them to that range. If they are logits, set {named}."
        )
    return ""


def _exp(values: np.ndarray, source: str) -> Scores:
    if (high := values.max()) > PROBABILITY_SLACK:
        raise InputError(
            f"{source}: {option('activation', 'exp')} is for log-probabilities, which are never above 0, but the "
            f"scores reach {high:g}. Leave that option out."
        )
    return Scores(np.exp(np.minimum(values, 0)), "probability", "exp", "log-probabilities")


def one_channel(values: np.ndarray, activation: Activation, source: str, rated: bool = False) -> Scores:
    """Read one number per case. If they may be `rated` by people, a scale such as 1 to 5 is not taken for logits."""
    if activation in ("sigmoid", "softmax"):
        return logit_scores(values)
    if activation == "exp":
        return _exp(values, source)
    low, high = values.min(), values.max()
    if are_probabilities(low, high):
        return Scores(values if low >= 0 and high <= 1 else values.clip(0, 1), "probability", "none", "probabilities")
    if activation == "auto" and (low < 0 or not rated):
        return replace(logit_scores(values), doubt=_doubt(values, high))
    return Scores(values, "raw" if activation == "none" and low < 0 else "unsure", "none", "scores on their own scale")


def _sum_to_one(probabilities: np.ndarray) -> bool:
    return bool(np.abs(probabilities.sum(axis=1) - 1).max() <= SUM_TOLERANCE)


def positive_channels(output: np.ndarray, positive: np.ndarray, activation: Activation, source: str) -> Scores:
    """Read a (cases, channels) output as one score for the channels that `positive` marks."""
    inside, outside = output[:, positive], output[:, ~positive]
    logits = activation == "auto" and not are_probabilities(output.min(), output.max())
    if logits or activation == "softmax" or (activation == "exp" and _sum_to_one(_exp(output, source).rank)):
        # The logit of the softmax's positive share. For two channels it is exactly their difference.
        odds = np.logaddexp.reduce(inside, axis=1) - np.logaddexp.reduce(outside, axis=1)
        if activation == "exp":
            return Scores(odds, "logit", "exp", "log-probabilities")
        reading = f"logits of {output.shape[1]} classes, through a softmax"
        return Scores(odds, "logit", "softmax", reading, _doubt(output, np.inf) if logits else "")
    if activation == "auto" and _sum_to_one(output):
        return Scores(inside.sum(axis=1).clip(0, 1), "probability", "none", "class probabilities")
    if inside.shape[1] > 1 and (each := class_scores(output, activation, source)).probable:
        # Separate probabilities cannot be added as they are, since their sum may pass 1.
        share = each.rank[:, positive].sum(axis=1) / np.maximum(each.rank.sum(axis=1), np.finfo(float).tiny)
        return replace(each, rank=share.clip(0, 1), reading="the positive classes' share of separate probabilities")
    return one_channel(inside.sum(axis=1), activation, source)


def class_scores(output: np.ndarray, activation: Activation, source: str) -> Scores:
    """Read a (cases, classes) output as the probability of each class."""
    if activation == "exp":
        return _exp(output, source)
    if activation == "sigmoid":
        return Scores(sigmoid(output), "probability", "sigmoid", "logits, each through a sigmoid")
    if activation != "softmax" and are_probabilities(output.min(), output.max()):
        return Scores(output.clip(0, 1), "probability", "none", "class probabilities")
    if activation == "none":
        return Scores(output, "raw", "none", "scores on their own scale")
    shares = np.array(output.T, order="C")  # NumPy reduces quickly over a short first axis, but not over a last one
    shares -= shares.max(axis=0)
    np.exp(shares, out=shares)
    shares /= shares.sum(axis=0)
    reading = f"logits of {len(shares)} classes, through a softmax"
    return Scores(shares.T, "probability", "softmax", reading, _doubt(output, np.inf) if activation == "auto" else "")
