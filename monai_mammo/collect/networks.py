"""Networks whose operations a trace cannot watch as they are: scripted ones and compiled ones."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from monai_mammo.collect.origins import COPIES, LAYERS, MOVES, UNKNOWN, Origin
from monai_mammo.collect.trace import Trace

SCRIPTED_LAYERS = LAYERS | {"addmm", "convolution"}


def scripted_origin(network: object) -> Origin:
    """What the graph of a TorchScript network says about its output."""
    if not isinstance(network, torch.jit.ScriptModule):
        return UNKNOWN
    graph = network.inlined_graph  # its nodes live only as long as it does
    node = next(graph.outputs()).node()
    while (name := node.kind().removeprefix("aten::").strip("_")) in COPIES | MOVES:
        node = next(node.inputs()).node()
    return Origin("logits") if name in SCRIPTED_LAYERS else UNKNOWN


@contextmanager
def watching(trace: Trace, compiled: bool) -> Iterator[None]:
    """Trace a whole step. A compiled network would be compiled again, so it runs uncompiled, and for one batch only."""
    if not compiled:
        with trace:
            yield
    elif trace.in_first_step and hasattr(torch.compiler, "set_stance"):  # from torch 2.6
        with torch.compiler.set_stance("force_eager"), trace:
            yield
    else:
        yield
