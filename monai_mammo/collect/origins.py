"""Where a tensor came from, and how each torch operation changes that.

An operation that is not named here gives values of unknown meaning, which the documented convention then reads.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor

Scale = Literal["logits", "probabilities", "log_probabilities"]
# "threshold" gives 0 or 1 for each value, "argmax" a class, and "merged" 0 or 1 from a class, as in `argmax >= 3`.
Decision = Literal["threshold", "argmax", "merged"]
Later = Callable[[], Tensor]


class Origin(NamedTuple):
    """What was observed of a tensor.

    Attributes:
        scale: what its values are or, for decisions, what the values were that were decided on.
        activation: the last sigmoid or softmax, as long as the values are still probabilities or their logarithms.
        decision: how its values became decisions.
        cut: the threshold, on the scale of the values that it was applied to.
        converted: the postprocessing changed the network's output in a way that may have been an activation.
        scores: gives better numbers to rank by than the tensor's own: the input of the last threshold, argmax, sigmoid
            or softmax. They have one more axis at the end, for the classes of an argmax or else of length 1.
        log_odds: `scores` gives the log-odds of each probability.
        edited: the decisions were changed after they were made, so `scores` may no longer lie in the same places.
        hidden: the tensors that were decided on, in which a NaN would otherwise go unseen.
        before: where `scores` were lost, the last values from which decisions may have been made.
        in_step: this is known only while the loop's whole step is traced, and not just its postprocessing.
    """

    scale: Scale | None = None
    activation: Literal["sigmoid", "softmax"] | None = None
    decision: Decision | None = None
    cut: float | None = None
    converted: bool = False
    scores: Later | None = None
    log_odds: bool = False
    edited: bool = False
    hidden: tuple[Later, ...] = ()
    before: "Origin | None" = None
    in_step: bool = False


UNKNOWN = Origin()
CONVERTED = Origin(converted=True)


class Call(NamedTuple):
    """One torch operation.

    Attributes:
        name: without underscores at its ends.
        inputs: the tensors among its arguments, each with its origin; None for one that the network did not give.
        hold: keeps a tensor's present values, even if the loop later changes it in place.
    """

    name: str
    function: Callable
    args: Sequence
    kwargs: Mapping
    inputs: list[tuple[Tensor, Origin | None]]
    hold: Callable[[Tensor], Later]

    def argument(self, position: int, name: str) -> object:
        return self.args[position] if len(self.args) > position else self.kwargs.get(name)

    @property
    def parents(self) -> list[Origin]:
        return [origin for _, origin in self.inputs if origin is not None]

    @property
    def first(self) -> Origin:
        return self.inputs[0][1] or CONVERTED


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


COPIES = words(
    "to type type_as float double half bfloat16 long int short char byte bool clone detach contiguous cpu cuda "
    "as_tensor asarray tensor deepcopy pin_memory requires_grad copy"
)
# These only choose or move values, so doing the same to their scores keeps both in step.
MOVES = words(
    "getitem select narrow index_select masked_select gather unbind split chunk view view_as reshape reshape_as "
    "flatten unflatten ravel squeeze unsqueeze permute transpose t movedim moveaxis swapaxes flip rot90 roll expand "
    "repeat repeat_interleave cat concat concatenate stack hstack vstack atleast_1d amax amin max min"
)
AVERAGES = words(
    "mean nanmean median quantile topk sort maximum minimum interpolate grid_sample pad avg_pool1d avg_pool2d "
    "avg_pool3d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d max_pool1d max_pool2d max_pool3d "
    "adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d nan_to_num dropout setitem"
)
ARITHMETIC = words("add radd sub rsub neg sum logsumexp mul rmul div truediv true_divide")
SHIFTS = words("add radd sub rsub")
PRODUCTS = words("mul rmul div truediv true_divide")
LAYERS = words("linear conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d")
KEEP_DECISIONS = words(
    "scatter one_hot where setitem masked_fill mul rmul and or logical_and logical_or any all maximum minimum "
    "getitem rsub invert logical_not"
)
NEGATIONS = words("rsub invert logical_not lt le less less_equal")
MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
COMPARISONS = words("gt ge greater greater_equal lt le less less_equal eq ne round")
ACTIVATIONS: dict[str, tuple[Literal["sigmoid", "softmax"], Scale]] = {
    "sigmoid": ("sigmoid", "probabilities"),
    "special_expit": ("sigmoid", "probabilities"),
    "log_sigmoid": ("sigmoid", "log_probabilities"),
    "softmax": ("softmax", "probabilities"),
    "log_softmax": ("softmax", "log_probabilities"),
}
RESCALINGS: dict[tuple[str, Scale | None], Scale] = {
    ("log", "probabilities"): "log_probabilities",
    ("exp", "log_probabilities"): "probabilities",
    ("logit", "probabilities"): "logits",
}


def derive(call: Call, part: int | None = None) -> Origin | None:
    """The origin of an operation's result, or of one part of it. None if it has nothing to do with the network."""
    name, parents = call.name, call.parents
    if name in ACTIVATIONS:
        return activate(call.first, call.hold(call.inputs[0][0]), *ACTIVATIONS[name], call.argument(1, "dim"))
    if name in COMPARISONS and not call.kwargs.get("decimals"):
        return _compare(call)
    if name == "argmax" or (name == "max" and part == 1):
        keepdim = bool(call.argument(2, "keepdim") or call.kwargs.get("keepdims"))
        dim = call.kwargs.get("axis", call.argument(1, "dim"))
        return take_argmax(call.first, call.hold(call.inputs[0][0]), dim, keepdim)
    if name == "topk" and part == 1 and call.argument(1, "k") == 1 and call.argument(3, "largest") is not False:
        dim = call.argument(2, "dim")
        return take_argmax(call.first, call.hold(call.inputs[0][0]), -1 if dim is None else dim, keepdim=True)
    if name in LAYERS and isinstance(call.argument(1, "weight"), torch.nn.Parameter):
        return Origin("logits")
    if not parents:
        return None
    if name in COPIES and isinstance(call.argument(name == "copy", "src"), Tensor):
        return call.inputs[name == "copy"][1]
    if name in MOVES and call.inputs[0][1] is not None:
        return _move(call, part)
    if all(parent.decision for parent in parents) and name in KEEP_DECISIONS:
        return _edit(parents, keeps_scores=name not in NEGATIONS)
    if scale := RESCALINGS.get((name, parents[0].scale)) if not parents[0].decision else None:
        return parents[0]._replace(scale=scale)
    if name == "mul" and {parent[:2] for parent in parents} == {("logits", None), ("probabilities", "softmax")}:
        return Origin("logits")  # weighted by attention
    linear = name in ARITHMETIC and (name not in PRODUCTS or len(parents) == 1)
    return _combine(parents, name in AVERAGES or (linear and parents[0].scale in (None, "logits")))


def activate(
    before: Origin, held: Later, kind: Literal["sigmoid", "softmax"], scale: Scale, dim: object = None
) -> Origin:
    """The origin of a sigmoid's or softmax's output."""
    activated = Origin(scale, kind, converted=True, in_step=before.in_step)
    if kind == "sigmoid":
        return activated._replace(scores=lambda: held().unsqueeze(-1), log_odds=True)
    if not isinstance(dim, int) or held().ndim == 0 or held().shape[dim] < 2:
        return activated
    return activated._replace(scores=lambda: _softmax_log_odds(held(), dim).unsqueeze(-1), log_odds=True)


def _softmax_log_odds(logits: Tensor, dim: int) -> Tensor:
    logits = logits.float() if logits.device.type == "mps" else logits.double()
    if logits.shape[dim] == 2:
        return logits - logits.flip(dim)
    # Only the largest probability can round to 1, so only its complement is summed from the other classes.
    logs, top = logits.log_softmax(dim), logits.argmax(dim, keepdim=True)
    rest = logs.scatter(dim, top, -torch.inf).logsumexp(dim, keepdim=True)
    return logs - torch.log1p(-logs.exp()).scatter(dim, top, rest)


def take_threshold(before: Origin, held: Later, cut: object = None) -> Origin:
    """The origin of `values >= threshold`."""
    if before.decision:
        return before._replace(decision="merged") if before.decision == "argmax" and not before.edited else before
    scores, cut = before.scores or (lambda: held().unsqueeze(-1)), cut if isinstance(cut, int | float) else None
    return before._replace(decision="threshold", cut=cut, scores=scores, hidden=(held,))


def take_argmax(before: Origin, held: Later, dim: object, keepdim: bool) -> Origin:
    """The origin of an argmax."""
    if before.decision:  # of one-hot decisions
        return before._replace(edited=before.decision != "argmax")

    def scores() -> Tensor:
        values = before.scores().squeeze(-1) if before.scores else held()
        if not isinstance(dim, int):
            return values.flatten()
        return values.unsqueeze(-1).transpose(dim % values.ndim, -1) if keepdim else values.movedim(dim, -1)

    return before._replace(decision="argmax", scores=scores, hidden=(held,))


def without_scores(decided: Origin) -> Origin:
    """For decisions that may no longer rise with their scores."""
    return decided._replace(scores=None, before=decided if decided.scores else decided.before)


def last_seen(origin: Origin, held: Later) -> Origin:
    """The origin of what is made of a tensor in a way that cannot be followed, as by NumPy or by cutting off digits."""
    before = take_threshold(origin, held)
    return Origin(converted=True, hidden=origin.hidden, before=before if before.scores else before.before)


def _compare(call: Call) -> Origin:
    constant_first = len(call.inputs) > 1 and call.inputs[0][1] is None
    if (
        constant_first
        and call.name in MIRRORED
        and (call.inputs[1][1] or call.inputs[0][0].ndim < call.inputs[1][0].ndim)
    ):
        return _compare(call._replace(name=MIRRORED[call.name], inputs=call.inputs[::-1]))
    (left, _), *rest = call.inputs
    before, held = call.first, call.hold(left)
    two_outputs = rest and rest[0][1] is not None and rest[0][0].shape == left.shape
    if two_outputs and not before.decision and call.name not in ("eq", "ne"):  # that is an argmax over them
        pair = [call.hold(rest[0][0]), held][:: -1 if call.name in NEGATIONS else 1]
        return take_argmax(_combine(call.parents, True), lambda: torch.stack([each() for each in pair]), 0, False)
    other = call.argument(1, "other")
    decided = take_threshold(before, held, other)
    if call.name in ("eq", "ne"):
        upright = before.decision and isinstance(other, int | float) and (other == 0) == (call.name == "ne")
    else:
        upright = call.name not in NEGATIONS
    return decided if upright else without_scores(decided)


def _move(call: Call, part: int | None) -> Origin:
    joined = isinstance(call.args[0], list | tuple) if call.args else False
    moved = call.inputs if joined else call.inputs[:1]
    origins = [origin or CONVERTED for _, origin in moved]
    first = origins[0]
    alike = all(_kind(origin) == _kind(first) for origin in origins)
    if call.name in ("max", "min") and len(call.inputs) > 1:
        return _combine(call.parents, True)
    if not (alike and first.scores and call.args) or (first.edited and joined):
        if all(origin.decision for origin in origins):
            return _edit(origins, keeps_scores=True)
        return _combine(origins, True)
    if first.edited:  # as a channel of one-hot decisions. An index that is a tensor may put the cases in another order.
        return first if len(call.inputs) == 1 else without_scores(first)
    sources = [origin.scores for origin in origins if origin.scores]
    function, rest, kwargs = call.function, call.args[1:], call.kwargs
    if call.name == "unbind":  # one row, without making all the others again
        function, rest, kwargs, part = torch.select, (call.argument(1, "dim") or 0, part), {}, None

    def scores() -> Tensor:
        classes = zip(*(source().movedim(-1, 0).contiguous().unbind() for source in sources), strict=True)
        results = [function(list(each) if joined else each[0], *rest, **kwargs) for each in classes]
        return torch.stack([result if part is None else result[part] for result in results], -1)

    return first._replace(scores=scores, hidden=tuple(held for origin in origins for held in origin.hidden))


def _kind(origin: Origin) -> tuple:
    return origin.scale, origin.activation, origin.decision, origin.log_odds, origin.edited, origin.scores is None


def _edit(parents: Sequence[Origin], keeps_scores: bool) -> Origin:
    """Decisions that were recoded, as to one-hot, or joined. They keep their scores if only one parent has any."""
    scored = {parent.scores: parent for parent in parents if parent.scores}
    kept = next(iter(scored.values()), parents[0])
    kept = kept if len(scored) == 1 and keeps_scores else without_scores(kept)
    return kept._replace(edited=True, hidden=tuple(held for parent in parents for held in parent.hidden))


def _combine(parents: Sequence[Origin], keeps_scale: bool) -> Origin:
    """New values, which rank the cases themselves."""
    first, in_step = parents[0], any(parent.in_step for parent in parents)
    hidden = tuple(held for parent in parents for held in parent.hidden) if all(p.hidden for p in parents) else ()
    if keeps_scale and all(parent.scale == first.scale and not parent.decision for parent in parents):
        converted = any(parent.converted for parent in parents)
        return Origin(first.scale, first.activation, converted=converted, hidden=hidden, in_step=in_step)
    earlier = (parent.before or (parent if parent.decision and parent.scores else None) for parent in parents)
    return Origin(converted=True, hidden=hidden, before=next(filter(None, earlier), None), in_step=in_step)
