"""The forms in which loops hand over their values.

A *value* is a batch-first tensor or, once decollated, a list with one item per row.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

Value = Tensor | list
ARRAYS = (Tensor, np.ndarray)
# The concrete type first: a check against an abstract class costs as much as copying a small batch.
MAPPINGS = (dict, Mapping)
SEQUENCES = (list, tuple)


def keys_of(data: object) -> Mapping:
    """The dictionary that shows which keys a batch has, decollated or not; empty if it has none."""
    if data is None or isinstance(data, tuple):
        return {}
    first = data[0] if isinstance(data, list) and data else data
    return first if isinstance(first, MAPPINGS) else {}


def pick(data: object, key: str) -> object:
    """What a batch has under `key`, or None. A dot steps into a dictionary or tuple, as in `pred.logits`."""
    first = keys_of(data)
    found = first[key] if key in first else _item(first, key)
    if found is None or not isinstance(data, list):
        return found
    return [row.get(key) for row in data] if key in first else [_item(row, key) for row in data]


def _item(data: object, key: str) -> object:
    if isinstance(data, SEQUENCES):
        if key.isdigit() and int(key) < len(data):
            return data[int(key)]
    elif isinstance(data, MAPPINGS) and key in data:
        return data[key]
    head, dot, rest = key.partition(".")
    return _item(_item(data, head), rest) if dot else None


def heads(output: object) -> list[Value]:
    """The value of each head of a network that returns one tensor, a tuple or a dictionary."""
    if isinstance(output, Tensor):
        return [output]
    if not isinstance(output, SEQUENCES):
        if isinstance(output, MAPPINGS):
            return [head for part in output.values() for head in heads(part)]
        whole = _tensor(output)
        return [] if output is None else [whole if isinstance(whole, Tensor) else np.array(whole, ndmin=1).tolist()]
    first = output[0] if output else None
    if isinstance(output, tuple) and any(isinstance(part, list) for part in output) and any(map(_has_arrays, output)):
        return heads(dict(enumerate(output)))
    if isinstance(first, ARRAYS):
        items: list = [item if isinstance(item, Tensor) else _tensor(item) for item in output]
        # Decollating gives a list whose items have the same number of axes; anything else is a network's heads.
        axes = {item.ndim for item in items if isinstance(item, ARRAYS)}
        return items if len(axes) > 1 or (isinstance(output, tuple) and min(axes) > 1) else [items]
    if _has_arrays(first):
        return heads(dict(enumerate(map(list, zip(*output, strict=True)))))
    if isinstance(first, MAPPINGS):
        return heads({key: [row[key] for row in output] for key in first})
    return [list(output)]


def _has_arrays(item: object) -> bool:
    return any(isinstance(part, ARRAYS) for part in (item if isinstance(item, SEQUENCES) else [item]))


def _tensor(item: object) -> object:
    if isinstance(item, np.ndarray) and item.dtype.kind in "biuf":
        return torch.from_numpy(np.require(item, requirements=["C", "W"]))
    return item


def is_one_value(found: object) -> bool:
    """Whether this is a batch-first array, or a list with a number or a row of scores for each row."""
    if not isinstance(found, list):
        return isinstance(found, ARRAYS)
    return all(isinstance(row, (*ARRAYS, int, float)) for row in found) and len(heads(found)) == 1


def row_shape(value: Value) -> tuple[int, ...]:
    """The shape of a value's first row."""
    if isinstance(value, Tensor):
        return tuple(value.shape)[1:]
    return tuple(value[0].shape) if value and isinstance(value[0], Tensor) else ()


def parts(value: Value) -> list:
    """The tensors that make up a value: the one for the batch, or one for each row."""
    return [value] if isinstance(value, Tensor) else value


def collated_list(found: object, batch: object) -> bool:
    """Whether `found` is a batch's entry for items that held lists. Collating turns those inside out."""
    if not (isinstance(found, list) and found and isinstance(batch, MAPPINGS)):
        return False
    inner = all(isinstance(part, SEQUENCES) or getattr(part, "ndim", 0) == 1 for part in found)
    return inner and len(set(map(len, found))) == 1 and any(found is entry for entry in batch.values())
