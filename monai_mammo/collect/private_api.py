"""Every use of a private name of torch, ignite or MONAI. `tests/handlers/test_private_api.py` pins each one.

Engines and handlers are only passed in, so this file imports neither ignite nor MONAI.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist

# Inside this context a MetaTensor acts as a plain tensor. Otherwise even reading its shape runs MONAI's Python code.
plain_tensors = torch._C.DisableTorchFunctionSubclass


def default_store() -> "dist.Store":
    """The key-value store that the processes of the default group share."""
    return dist.distributed_c10d._get_default_store()


def is_compiled(network: object) -> bool:
    """Whether `torch.compile` was applied to a network or to one of its parts."""
    parts = network.modules() if isinstance(network, torch.nn.Module) else ()
    return any("_orig_mod" in part._modules or part._compiled_call_impl is not None for part in parts)


def event_handlers(engine: Any) -> dict[object, list[tuple[Callable[..., object], tuple, dict]]]:
    """An ignite engine's own lists of handlers and their arguments, by event and in the order in which they run."""
    return engine._event_handlers


def wrap_step(engine: Any, wrap: Callable[[Callable], Callable]) -> None:
    """Replace the function that an ignite engine calls on each batch."""
    engine._process_function = wrap(engine._process_function)


def stand_in_for(wrapper: Any, handler: Callable) -> None:
    """Let `has_event_handler` and `remove_event_handler` find a handler through its wrapper."""
    wrapper._parent = lambda: handler


def decollates(handler: Callable) -> bool:
    """Whether this is the handler by which a MONAI engine splits a batch into items."""
    return getattr(handler, "__name__", "") == "_decollate_data"


def postprocessing_of(handler: Callable) -> object:
    """The `postprocessing` argument of a MONAI engine, which only its handler's closure keeps; else None."""
    return inspect.getclosurevars(handler).nonlocals.get("posttrans") if inspect.isfunction(handler) else None


def checkpoint_sign(saver: Any, name: str, key_metric_name: str | None) -> float:
    """1 or -1 if a `CheckpointSaver` keeps the epoch with the largest or smallest value of this metric; else 0."""
    if saver._key_metric_checkpoint is None:
        return 0
    # The saver keeps its metric's name and sign in a closure, so ask it to score a state where only ours is not 0.
    state = SimpleNamespace(key_metric_name=key_metric_name, metrics=defaultdict(float, {name: 1.0}))
    return saver._key_metric_checkpoint.score_function(SimpleNamespace(state=state))


def metric_usage(metric: Any, usage: object) -> Any:
    """The `MetricUsage` that an ignite metric makes of a usage or its name."""
    return metric._check_usage(usage)
