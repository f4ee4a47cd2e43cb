"""From the rows of an output to cases: the breasts or views of an exam, and one head of several."""

from math import prod

import numpy as np

from monai_mammo.collect.options import LoopSettings
from monai_mammo.collect.rows import Columns
from monai_mammo.errors import InputError, option


def kept_views(settings: LoopSettings) -> list[int]:
    """The places on axis 1 that are scored."""
    return [at for at, view in enumerate(settings.views) if view]


def _without_unit_axes(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), *(size for size in values.shape[1:] if size != 1))


def split_views(values: np.ndarray, settings: LoopSettings, what: str, first_row: str) -> np.ndarray:
    """One row per case, with no axis of length 1. Labels may have one column per breast where outputs have views."""
    values, views = _without_unit_axes(values), settings.views
    if len(views) < 2:
        return values
    places = kept_views(settings)
    sides = [view[0] for view in views if view]
    size = values.shape[1] if values.ndim > 1 else 1
    if what == "label" and size != len(views) and size in (len(places), len(set(sides))):
        places = list(range(size)) if size == len(places) else list(map(list(dict.fromkeys(sides)).index, sides))
        values = values.reshape(len(values), size, *values.shape[2:])
    elif size != len(views):
        each = "each view, or one for each breast" if what == "label" else "each of them"
        raise InputError(
            f"{first_row}: its {what} has shape {values.shape[1:]}, but {option('views')} names {len(views)}. Give one "
            f"{what} for {each}, on the axis after the batch."
        )
    return values[:, places].reshape(-1, *values.shape[2:])


def count_heads(output: np.ndarray, settings: LoopSettings, first_row: str) -> int:
    """The length of the axis that `channel` picks from."""
    count = output.shape[1] if output.ndim > 1 else 1
    if settings.channel is None:
        if output.ndim > 2:
            raise InputError(
                f"{first_row}: its output has shape {output.shape[1:]}, where one score per class is needed. If the "
                f"first of those axes holds several heads, pick one with {option('channel')}."
            )
    elif settings.channel >= count:
        raise InputError(f"{first_row}: {option('channel')} is {settings.channel}, but the heads are 0 to {count - 1}.")
    return count


def pick_head(values: np.ndarray, heads: int, channel: int | None) -> np.ndarray:
    """(cases, channels), for one head if the values have that axis."""
    if channel is not None and values.ndim > 1 and values.shape[1] == heads:
        values = values[:, channel]
    return values.reshape(len(values), prod(values.shape[1:]))


def view_ids(ids: Columns, rows: int, settings: LoopSettings) -> Columns:
    """The ids of each breast or view. Every row is one exam, of the same patient."""
    places, views = kept_views(settings), [view for view in settings.views if view]
    found = {
        name: np.array([cell[at] if isinstance(cell, tuple) else cell for cell in column for at in places], object)
        for name, column in ids.items()
    }
    exams = ids.get("image_id", np.array([f"exam-{row}" for row in range(rows)], object))
    if not isinstance(exams[0], tuple):
        names = ["-".join(filter(None, view)) for view in views]
        if "image_id" in ids:
            found["image_id"] = np.array([f"{exam}_{name}" for exam in exams for name in names], object)
    else:
        exams = np.array([exam[places[0]] for exam in exams], object)
    found.setdefault("study_id", exams.repeat(len(places)))
    found["laterality"] = np.tile(np.array([side for side, _ in views], object), rows)
    if any(projection for _, projection in views):
        found["view"] = np.tile(np.array([projection for _, projection in views], object), rows)
    return found
