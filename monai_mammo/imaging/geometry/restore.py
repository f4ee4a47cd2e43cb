"""Putting predicted masks and boxes back on the pixels of the original file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from monai_mammo.errors import InputError
from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.imaging.io.annotations import read_boxes

Geometry = Plan | str | Mapping[str, object]
SUM_TOLERANCE = 0.02  # a softmax in bfloat16 sums to 1 only this closely


def restore_mask(mask: ArrayLike, geometry: Geometry, *, nearest: bool = True) -> np.ndarray:
    """Put a mask that was predicted on a prepared file back on the pixels of the original file.

    Everything outside the crop becomes background, whether the mask holds classes, probabilities or logits.

    Args:
        mask: an array or tensor of shape (rows, columns) or (channels, rows, columns), as large as the prepared file.
        geometry: the file's row in `manifest.csv`, its item in a datalist, or the `geometry` text of either.
        nearest: copy the nearest value, which keeps classes whole. If false, interpolate, which gives probabilities
            and logits a smoother outline.

    Returns:
        An array with the original file's rows and columns.

    Examples:
        >>> import numpy as np
        >>> import monai_mammo as mm
        >>> row = {"geometry": '{"shape":[2,6],"crop":[0,2,2,6],"flip":true,"size":[1,2],"canvas":[2,2]}'}
        >>> mm.restore_mask(np.array([[1, 0], [0, 0]]), row).tolist()
        [[0, 0, 0, 0, 1, 1], [0, 0, 0, 0, 1, 1]]
    """
    plan, array = _read_plan(geometry), np.asarray(to_numpy(mask))
    if array.ndim not in (2, 3) or array.shape[-2:] != plan.canvas:
        raise InputError(
            f"the mask has the shape {array.shape}, but the prepared image has {plan.canvas}. "
            "Give one mask at a time, and first undo any resizing that came after `prepare`."
        )
    planes = restore_channels(plan, array.reshape(-1, *plan.canvas), nearest)
    return planes[0] if array.ndim == 2 else planes


def restore_boxes(boxes: ArrayLike, geometry: Geometry) -> np.ndarray:
    """Put boxes that were found on a prepared file back on the pixels of the original file.

    Args:
        boxes: rows of xmin, ymin, xmax, ymax, where x is the column, or their JSON text. Further columns, such as a
            score, are kept.
        geometry: the file's row in `manifest.csv`, its item in a datalist, or the `geometry` text of either.

    Returns:
        An array with one row per box.

    Examples:
        >>> import monai_mammo as mm
        >>> row = {"geometry": '{"shape":[2,6],"crop":[0,2,2,6],"flip":true,"size":[1,2],"canvas":[2,2]}'}
        >>> mm.restore_boxes([[0, 0, 1, 1, 0.9]], row).tolist()
        [[4.0, 0.0, 6.0, 2.0, 0.9]]
    """
    return _read_plan(geometry).move_boxes(read_boxes(to_numpy(boxes), "the image"), back=True)


def restore_channels(plan: Plan, planes: np.ndarray, nearest: bool, threads: int = 1) -> np.ndarray:
    """Undo a plan on an image or a prediction of shape (channels, rows, columns), with background outside the crop."""
    return plan.undo(planes, nearest, threads, background_values(planes) if plan.crop != (0, 0, *plan.shape) else 0)


def background_values(planes: np.ndarray) -> list[float]:
    """For each channel, the value that means "nothing here".

    Values all within [0, 1] are probabilities or brightness. Their background is 0, except in the first of several
    channels that sum to 1, which is the background class. Other values are logits, for which 0 would mean one half.
    """
    first, others = planes[0], len(planes) - 1
    low, high = float(planes.min()), float(planes.max())
    if low >= 0 and high <= 1:
        exclusive = others and np.abs(planes.sum(axis=0, dtype=np.float32) - 1).max() < SUM_TOLERANCE
        return [1.0 if exclusive else 0.0] + [0.0] * others
    gray = all(np.array_equal(first, plane) for plane in planes[1:])
    if first.dtype.kind != "f" or np.isnan(low + high) or (gray and low == 0):  # class numbers, or a scaled image
        return [0.0] * len(planes)
    # Every channel is negative, for a sigmoid, and the first is the highest, for a softmax or an argmax.
    logit = -min(max(-low, high), float(np.finfo(first.dtype).max) / 2)
    return [logit] + [logit if gray and others > 1 else 2 * logit] * others


def to_numpy(value: Any) -> Any:
    """A torch tensor as an array on the CPU, and anything else as it is. This does not import torch."""
    if not hasattr(value, "detach"):
        return value
    tensor = getattr(value, "as_tensor", value.detach)()  # each call on a MetaTensor would copy its metadata
    return (tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor).numpy(force=True)


def _read_plan(geometry: Geometry) -> Plan:
    if isinstance(geometry, Plan):
        return geometry
    text = geometry.get("geometry") if hasattr(geometry, "get") else geometry  # a pandas row is no Mapping
    if not isinstance(text, str):
        raise InputError("no geometry was found. Give one row of the manifest.csv that `monai-mammo prepare` wrote.")
    return Plan.from_json(text)
