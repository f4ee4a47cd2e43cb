"""The size of a true mask's pixels, from MONAI's metadata."""

from collections.abc import Mapping

import numpy as np
from torch import Tensor

from monai_mammo.collect.values import Value, parts, row_shape


def _meta(tensor: object) -> Mapping:
    return getattr(tensor, "meta", None) or {}


def _lacks_affine(tensor: object) -> bool:
    """MONAI's transforms give a plain tensor the identity as its affine."""
    affine = _meta(tensor).get("affine")
    return affine is None or bool((np.asarray(affine) == np.eye(affine.shape[-1])).all())


def affines(truth: Value, label: object) -> list[list[object]]:
    """For each of a value's `parts`: its affine, and its file's affine if the mask has been transformed since.

    `label` is the batch's label from before the postprocessing, which may have stripped the mask of its metadata.
    """
    if isinstance(label, Tensor) and label.shape[2:] == row_shape(truth)[1:] and all(map(_lacks_affine, parts(truth))):
        truth = label
    return [
        [_meta(part).get("affine"), _meta(part).get("original_affine") if _steps(part) else None]
        for part in parts(truth)
    ]


def pixel_size(pair: list, row: int, axes: int) -> tuple[float, ...] | None:
    """The mm per pixel along each axis, from one of `affines` on the host. None if it is not known.

    MONAI gives a picture without a pixel size the identity as its affine, and resizing the picture scales that.
    """
    sizes = []
    for affine in pair:
        if affine is not None:
            matrix = np.asarray(affine, float)
            matrix = matrix[row] if matrix.ndim == 3 else matrix
            sizes.append(np.linalg.norm(matrix[:-1, :-1], axis=0)[:axes])
    known = pair[0] is not None and len(sizes[0]) == axes and not np.allclose(sizes[-1], 1, rtol=1e-9, atol=0)
    return tuple(sizes[0].tolist()) if known else None


def _steps(tensor: object) -> list[Mapping]:
    steps = getattr(tensor, "applied_operations", [])
    return steps[0] if steps and isinstance(steps[0], list) else steps
