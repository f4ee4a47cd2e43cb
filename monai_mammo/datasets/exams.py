"""Grouping images into exams of four views."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np

from monai_mammo.datasets.listing import warn
from monai_mammo.errors import InputError, counted, listing, option, unknown

VIEWS = ("L-CC", "R-CC", "L-MLO", "R-MLO")
OTHER_VIEW = dict(zip(VIEWS, VIEWS[2:] + VIEWS[:2]))  # of the same breast
IMAGE_FIELDS = {"image", "image_id", "laterality", "view", "view_modifier", "label", "mask", "boxes", "mask_known"}
IMAGE_FIELDS |= {"synthesized", "geometry", "spacing"}
RULES = {"missing": ("drop", "copy", "error"), "repeated": ("last", "first", "error")}

Item = dict[str, Any]


def group_exams(
    items: Iterable[Mapping[str, Any]],
    *,
    missing: Literal["drop", "copy", "error"] = "drop",
    repeated: Literal["last", "first", "error"] = "last",
) -> list[Item]:
    """Group the items of `load_datalist` into one item per exam, for a model that reads four views together.

    An exam is the images with one `patient_id` and, where there is one, one `study_id`. Only the standard views count:
    CC and MLO, without spot compression, magnification or another view modifier. A view that was synthesized from
    tomosynthesis is taken only where there is no real exposure of it.

    Args:
        items: One item per image.
        missing: What to do with an exam that lacks a view. `"drop"` leaves it out, and a warning counts those exams.
            `"copy"` puts the other view of the same breast in its place, and drops only exams that lack a breast.
        repeated: Which image to take where a view was taken several times, by the order of `items`. A folder of DICOM
            files is listed in the order of acquisition, so `"last"` takes the retake.

    Returns:
        Items with the paths of the four images under `"L-CC"`, `"R-CC"`, `"L-MLO"` and `"R-MLO"`, and `label` as an
        array in that order. They also have the other fields on which the images of every exam agree, such as
        `patient_id` and `split`.

    Raises:
        InputError: No exam is complete, or a rule is `"error"` and an exam breaks it.

    Examples:
        >>> import monai_mammo as mm
        >>> items = [
        ...     {"image": f"{side}_{view}.dcm", "patient_id": "p1", "laterality": side, "view": view, "label": label}
        ...     for side, label in [("L", 1), ("R", 0)]
        ...     for view in ["CC", "MLO"]
        ... ]
        >>> (exam,) = mm.group_exams(items)
        >>> exam["R-MLO"], exam["label"].tolist()
        ('R_MLO.dcm', [1, 0, 1, 0])
    """
    for name, rule in (("missing", missing), ("repeated", repeated)):
        if rule not in RULES[name]:
            raise unknown(name, rule, RULES[name])
    complete, incomplete = [], []
    for name, views in _standard_views(items, repeated).items():
        if missing == "copy":
            views = {OTHER_VIEW[view]: item for view, item in views.items()} | views
        if len(views) == len(VIEWS):
            complete.append([views[view] for view in VIEWS])
        elif missing == "error":
            absent = listing(view for view in VIEWS if view not in views)
            raise InputError(f"the exam of {name} lacks {absent}. Add that, or set {option('missing', 'drop')}.")
        else:
            incomplete.append(name)
    if not complete:
        raise InputError(f"no exam has the four views {listing(VIEWS)}. Check the items' laterality and view.")
    if incomplete:
        warn(f"left out {counted(len(incomplete), 'exam')} with a missing view: {listing(incomplete, 3)}.")
    return _exam_items(complete)


def _standard_views(items: Iterable[Mapping[str, Any]], repeated: str) -> dict[str, dict[str, Mapping[str, Any]]]:
    """For each exam, by the name that messages give it, the item of each view that it has."""
    exams: dict[str, dict[str, Mapping[str, Any]]] = {}
    for item in items:
        study = item.get("study_id", "").strip()  # a datalist file holds a space where a field is blank
        name = f"patient {item['patient_id']}" + (f" (study {study})" if study else "")
        views = exams.setdefault(name, {})
        view = f"{item['laterality']}-{item['view']}"
        if view not in VIEWS or item.get("view_modifier", "").strip():
            continue
        if view in views and (synthesized := _is_synthesized(item)) != _is_synthesized(views[view]):
            views[view] = views[view] if synthesized else item
        elif view in views and repeated == "error":
            raise InputError(f"the exam of {name} has {view} twice. Remove one, or set {option('repeated', 'last')}.")
        elif view not in views or repeated == "last":
            views[view] = item
    return exams


def _is_synthesized(item: Mapping[str, Any]) -> bool:
    return bool(item.get("synthesized") == "1")


def _exam_items(exams: list[list[Mapping[str, Any]]]) -> list[Item]:
    # Every item gets the same keys, or a batch would not collate.
    fields = [name for name in exams[0][0] if name not in IMAGE_FIELDS]
    shared = [name for name in fields if all(view[name] == exam[0][name] for exam in exams for view in exam)]
    items = []
    for exam in exams:
        item = {view: image["image"] for view, image in zip(VIEWS, exam)} | {name: exam[0][name] for name in shared}
        if "label" in exam[0]:
            item["label"] = np.array([image["label"] for image in exam])
        items.append(item)
    return items
