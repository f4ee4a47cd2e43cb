"""Watch the torch operations that a loop runs, to learn what its outputs are.

The trace sits around the loop's own code and changes no result. It never runs any of that code a second time.
"""

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Literal

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from monai_mammo.collect.origins import (
    CONVERTED,
    COPIES,
    MOVES,
    SHIFTS,
    UNKNOWN,
    Call,
    Later,
    Origin,
    derive,
    last_seen,
    words,
)
from monai_mammo.collect.private_api import plain_tensors

# These say nothing about the values of their arguments.
SKIPPED = words(
    "__get__ __set__ __len__ device eye dim size numel zeros ones empty full zeros_like ones_like empty_like full_like "
    "rand_like randn_like new_zeros new_ones new_empty new_full backward"
)
IN_PLACE = words("__setitem__ __iadd__ __isub__ __imul__ __itruediv__ __iand__ __ior__")
LEAVE_TORCH = words("numpy __array__ item tolist __float__ __int__ __bool__")
SMALL = 4096

View = tuple[int, tuple[int, ...], tuple[int, ...]]  # offset, shape and strides


class _Memory:
    """What is known of one block of memory. MONAI wraps the same memory in a new tensor at every step."""

    __slots__ = ("changed", "default", "exported", "held", "views")

    def __init__(self) -> None:
        self.views: dict[View, Origin] = {}
        self.default: Origin | None = None  # of every other view of it
        self.changed: list[View] = []
        self.exported: list[tuple[Tensor, Tensor, Origin]] = []  # views that NumPy shares, with a copy of each
        self.held: list[weakref.ref[_Held]] = []


class _Held:
    """A tensor that is copied only if the loop is about to change it in place."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor.detach()

    def __call__(self) -> Tensor:
        return self.tensor


def _places(value: object, place: tuple = ()) -> Iterator[tuple[tuple, Tensor]]:
    """The tensors in nested lists, tuples and dictionaries, each with the keys that lead to it."""
    if isinstance(value, Tensor):
        yield place, value
    elif isinstance(value, list | tuple | Mapping):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _places(item, (*place, key))


def _view(tensor: Tensor) -> View:
    return int(tensor.storage_offset()), tensor.shape, tensor.stride()


def _is_dense(tensor: Tensor) -> bool:
    try:
        return not tensor.is_nested and tensor.untyped_storage() is not None
    except (RuntimeError, NotImplementedError):  # sparse tensors, and those inside vmap
        return False


class Trace(TorchFunctionMode):
    """The origins of one loop's tensors. It watches the code that runs within `with trace:`.

    The first batch of an epoch is traced whole. Later ones are traced from the network's output on, unless the first
    showed that the step itself applies an activation or a threshold to what is scored.

    Attributes:
        phase: "network" until `network_done`, then "step", and "postprocessing" while such steps run.
        traces_step: whether the next step has to be traced whole.
        left: the tensors whose values this step took out of torch, in order, with their origins.
        probabilities_left: whether probabilities were handed to NumPy, where no trace can follow them.
    """

    def __init__(self) -> None:
        super().__init__()
        self.is_on = self._traced = self._used = False
        self._unmarked: tuple[object, Origin] | None = None
        self.left: list[tuple[Later, Origin]] = []
        self.phase: Literal["network", "step", "postprocessing"] = "network"
        self._memory: weakref.WeakKeyDictionary[torch.UntypedStorage, _Memory] = weakref.WeakKeyDictionary()
        self.start_epoch()

    def start_epoch(self) -> None:
        self.traces_step, self.probabilities_left = True, False
        self._network_origins: dict[tuple, Origin] | None = None

    @property
    def in_first_step(self) -> bool:
        return self._network_origins is None

    def start_step(self) -> bool:
        """Forget the last batch, and return whether to trace this step whole."""
        self.forget()
        self.phase = "network"
        whole, self.traces_step = self.traces_step, self.traces_step and self._network_origins is not None
        return whole

    @contextmanager
    def postprocessing(self) -> Iterator[None]:
        """Watch steps that come after the network, whether or not the trace is on already."""
        phase, self.phase = self.phase, "postprocessing"
        try:
            with nullcontext() if self.is_on else self:
                yield
        finally:
            self.phase = phase

    def __enter__(self) -> "Trace":
        self._mark()
        self.is_on = self._traced = True
        return super().__enter__()

    def __exit__(self, *error: object) -> None:
        self.is_on = False
        super().__exit__(*error)

    def forget(self) -> None:
        """Let go of the tensors that were held."""
        self._unmarked, self._traced = None, False
        if self._used:
            self._used = False
            self.left.clear()
            self._memory.clear()

    def network_done(self, output: object, otherwise: Origin = UNKNOWN) -> None:
        """Mark the network's output. If the network was not traced, it is what it was in the first batch.

        `otherwise` is what is known of an output that even the first batch did not show.
        """
        self.phase, self._unmarked = "step", (output, otherwise)
        if self._traced or self._network_origins is None:
            self._mark()

    @property
    def is_quiet(self) -> bool:
        """Whether nothing of this step has been watched, so that its output is what the first step's was."""
        return self._unmarked is not None

    def _mark(self) -> None:
        if self._unmarked is None:
            return
        (output, otherwise), self._unmarked = self._unmarked, None
        with plain_tensors():
            placed = [(place, tensor) for place, tensor in _places(output) if _is_dense(tensor)]
            seen = [self._lookup(tensor) for _, tensor in placed]
            if self._network_origins is None:
                self._network_origins = {
                    place: Origin(origin.scale, origin.activation)
                    for (place, _), origin in zip(placed, seen, strict=True)
                    if origin and origin.scale
                }
            for (place, tensor), origin in zip(placed, seen, strict=True):
                memory = self._memory_of(tensor)
                memory.changed.clear()
                memory.default = self._network_origins.get(place, otherwise)
                if origin and (origin.scores or origin.decision or origin.before):
                    memory.views[_view(tensor)] = origin._replace(in_step=True)
                else:
                    memory.views.pop(_view(tensor), None)

    def origin(self, tensor: Tensor) -> Origin | None:
        """The origin of a tensor that is scored; None if the trace lost it."""
        self._mark()
        origin = self._lookup(tensor)
        if origin and origin.in_step:
            self.traces_step = True
        return origin

    def note(self, before: object, after: Tensor, change: Callable[[Origin, Later], Origin]) -> None:
        """Record a step that ran untraced, because its settings say what it does."""
        self._mark()
        with plain_tensors():
            before = torch.as_tensor(before)
            self._memory_of(after).views[_view(after)] = change(self._lookup(before) or CONVERTED, self._hold(before))

    def __torch_function__(
        self, func: Callable, types: Sequence[type], args: Sequence = (), kwargs: dict | None = None
    ) -> object:
        kwargs = kwargs or {}
        if torch.compiler.is_compiling() or (name := getattr(func, "__name__", "")) in SKIPPED:
            return func(*args, **kwargs)
        in_place = name in IN_PLACE or (name[-1:] == "_" and name[0] != "_") or kwargs.get("inplace")
        with plain_tensors():
            given = _places(args[:1] if name in COPIES else [args, kwargs])
            inputs = [(tensor, self._lookup(tensor)) for _, tensor in given if _is_dense(tensor)]
            call = Call(name.strip("_"), func, args, kwargs, inputs, self._hold)
            if in_place and inputs:
                origin = self._derive(call)
                self._overwrite(inputs[0][0], origin)
            elif name in LEAVE_TORCH and call.parents and self.phase != "step":
                self._leave(inputs[0][0], call.first, shared=name in ("numpy", "__array__"))
        result = func(*args, **kwargs)
        if inputs and not in_place:
            with plain_tensors():
                self._record(call, result)
        return result

    def _leave(self, tensor: Tensor, origin: Origin, shared: bool) -> None:
        if shared and tensor.is_cpu and self.phase == "postprocessing":
            view, tensor = tensor.detach(), tensor.detach().clone()
            self._memory_of(view).exported.append((view, tensor, origin))
        self.probabilities_left |= origin.scale == "probabilities" and self.phase == "postprocessing"
        self.left.append((self._hold(tensor), origin._replace(in_step=origin.in_step or self.phase == "network")))

    def _record(self, call: Call, result: object) -> None:
        parts = enumerate(result) if isinstance(result, tuple | list) and call.name != "tolist" else [(None, result)]
        for part, tensor in parts:
            if isinstance(tensor, Tensor) and _is_dense(tensor) and (origin := self._derive(call, part)):
                already_lost = origin.before and not call.inputs[0][0].is_floating_point()
                # Indices, or values cut to whole numbers.
                if not (tensor.is_floating_point() or origin.decision or already_lost):
                    origin = last_seen(call.first, self._hold(call.inputs[0][0]))._replace(in_step=origin.in_step)
                self._memory_of(tensor).views[_view(tensor)] = origin

    def _derive(self, call: Call, part: int | None = None) -> Origin | None:
        origin = derive(call, part)
        if origin and self.phase == "postprocessing" and call.name in SHIFTS and len(call.parents) == 1:
            # Shifting and scaling is also a way to bring logits within 0 and 1.
            return CONVERTED._replace(hidden=origin.hidden, before=origin.before) if not origin.decision else origin
        if origin and self.phase == "step" and call.name not in COPIES and call.name not in MOVES:
            return origin._replace(in_step=True)
        return origin

    def _lookup(self, tensor: Tensor) -> Origin | None:
        memory = self._memory.get(tensor.untyped_storage())
        if memory and memory.exported:
            self._check_exported(memory)
        if memory is None or not memory.views:
            return memory.default if memory else None
        view = _view(tensor)
        if (origin := memory.views.get(view)) or not memory.default:
            return origin
        return CONVERTED if any(_overlap(view, changed) for changed in memory.changed) else memory.default

    def _check_exported(self, memory: _Memory) -> None:
        """Notice a change in place by NumPy. A whole map is compared only once, since that takes long."""
        exported, memory.exported = memory.exported, []
        for tensor, copy, origin in exported:
            if not torch.equal(tensor, copy):
                self._overwrite(tensor, last_seen(origin, copy.detach))
            elif tensor.numel() <= SMALL:
                memory.exported.append((tensor, copy, origin))

    def _memory_of(self, tensor: Tensor) -> _Memory:
        storage = tensor.untyped_storage()
        if (memory := self._memory.get(storage)) is None:
            memory = self._memory[storage] = _Memory()
            self._used = True
        return memory

    def _hold(self, tensor: Tensor) -> Later:
        held = _Held(tensor)
        self._memory_of(tensor).held.append(weakref.ref(held))
        return held

    def _overwrite(self, tensor: Tensor, origin: Origin | None) -> None:
        """Prepare for a change in place, which also reaches every other view of the same values."""
        memory = self._memory_of(tensor)
        for reference in memory.held:
            if held := reference():
                held.tensor = held.tensor.clone()
        memory.held.clear()
        memory.changed.append(changed := _view(tensor))
        overlapping = {view: before for view, before in memory.views.items() if _overlap(view, changed)}
        for view, before in overlapping.items():  # a sliding window adds logits to logits, a part at a time
            alike = origin and before.scale == origin.scale == "logits" and not (before.decision or origin.decision)
            memory.views[view] = Origin("logits") if alike else CONVERTED._replace(hidden=before.hidden)
        if origin:
            memory.views[changed] = origin


def _overlap(first: View, second: View) -> bool:
    return first[0] <= _last_place(second) and second[0] <= _last_place(first)


def _last_place(view: View) -> int:
    offset, shape, strides = view
    return offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
