"""Reading from a device. Each read makes an accelerator finish all its work, so a batch's values travel together.

Throughout `collect`, a NumPy array is on the host and a tensor may be anywhere.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

FEW = 8


def on_host(tensor: Tensor) -> bool:
    return tensor.is_cpu


def as_array(tensor: Tensor) -> np.ndarray:
    """The values of a tensor on the host, without a copy where NumPy has its type."""
    return (tensor.float() if tensor.dtype is torch.bfloat16 else tensor).numpy(force=True)


def fetch(values: list) -> list:
    """Nested lists with every tensor in them as an array or as Python numbers, at the cost of one read per device."""
    remote: list[Tensor] = []
    arrays = _convert(values, remote)
    if not remote:
        return arrays
    read: dict[int, np.ndarray] = {}
    for device in {tensor.device for tensor in remote}:
        # The widest type first, so that each tensor's bytes start at a multiple of its own size.
        here = sorted((tensor for tensor in remote if tensor.device == device), key=lambda tensor: -tensor.itemsize)
        packed = torch.cat(list(map(_as_bytes, here))).cpu()
        for tensor, data in zip(here, packed.split([tensor.nbytes for tensor in here]), strict=True):
            read[id(tensor)] = as_array(data.view(tensor.dtype).reshape(tensor.shape))
    return _fill(arrays, (read[id(tensor)] for tensor in remote))


def _as_bytes(tensor: Tensor) -> Tensor:
    return tensor.detach().contiguous().as_strided((tensor.numel(),), (1,)).view(torch.uint8)


def _convert(values: list, remote: list[Tensor]) -> list:
    arrays: list = []
    for value in values:
        if isinstance(value, Tensor):
            if on_host(value):  # one row's few numbers are read several times faster as a list
                value = value.tolist() if value.ndim < 2 and value.numel() <= FEW else as_array(value)
            else:
                remote.append(value)
        elif isinstance(value, (list, tuple)) and value and not isinstance(value[0], str):
            value = _convert(list(value), remote)
        arrays.append(value)
    return arrays


def _fill(values: list, read: Iterator[np.ndarray]) -> list:
    return [
        next(read) if isinstance(value, Tensor) else _fill(value, read) if isinstance(value, list) else value
        for value in values
    ]
