"""Tables of boxes, and the images that they lie on."""

import re
from typing import NamedTuple

import numpy as np

from monai_mammo.errors import InputError, listing
from monai_mammo.stats.boxes import Boxes
from monai_mammo.tables import Table, TableSource, read_table
from monai_mammo.tables.ids import factorize

CORNERS = ("xmin", "ymin", "xmax", "ymax")
SPELLING = re.compile(r"^.*[/\\]|^0+(?=\d)|\.([a-zA-Z]+|0)$")  # folders, leading zeros and an extension


class NamedBoxes(NamedTuple):
    image_id: np.ndarray
    corners: np.ndarray  # (boxes, 4)
    scores: np.ndarray


def _read_boxes(source: TableSource, name: str, scored: bool) -> NamedBoxes:
    """A row with no coordinates at all stands for an image without a box, as in VinDr's table."""
    table = read_table(source, ["image_id", *CORNERS, *["score"] * scored], name)
    corners = np.column_stack([table.numbers(corner, blank_ok=True) for corner in CORNERS])
    if (blank := np.isnan(corners)).any():
        boxed = np.flatnonzero(~blank.all(axis=1))
        table, corners = table.take(boxed), corners[boxed]
    for i, corner in enumerate(CORNERS):
        table.check(np.isnan(corners[:, i]), corner, "but the box has other corners. Give all four or none.")
    for i, corner in enumerate(CORNERS[2:]):
        problem = f"which is less than {CORNERS[i]}. Give corners, not a width and a height."
        table.check(corners[:, i + 2] < corners[:, i], corner, problem)
    ids = table.text("image_id")
    table.check(ids == "", "image_id", "but every box needs one. Fill it in.")
    return NamedBoxes(ids, corners, table.numbers("score") if scored else np.empty(0))


def _check_units(found: NamedBoxes, true: NamedBoxes) -> None:
    """Shares of the image never meet pixels."""
    for name, shares, pixels in ("detections", found.corners, true.corners), ("lesions", true.corners, found.corners):
        if shares.max(initial=0) <= 1.5 and (shares % 1).any() and pixels.max(initial=0) > 10:
            raise InputError(
                f"the corners of the {name} lie within 0 and 1, and the others' do not. Give both in pixels."
            )


def _check_ids(found: NamedBoxes, true: NamedBoxes) -> None:
    """Where no detection is on a lesion's image, the tables may spell the ids in two ways."""
    ours, theirs = ({SPELLING.sub("", name).casefold(): name for name in each.image_id} for each in (found, true))
    if same := sorted(ours.keys() & theirs.keys()):
        raise InputError(
            f"the detections and the lesions share no image_id, but have {ours[same[0]]!r} and {theirs[same[0]]!r}. "
            "Spell the ids alike."
        )


def read_box_tables(detections: TableSource, lesions: TableSource, images: Table | int) -> tuple[Boxes, Boxes]:
    """The detections and the true boxes, on the images of a table or on so many images."""
    found, true = _read_boxes(detections, "detections", True), _read_boxes(lesions, "lesions", False)
    listed = images.text("image_id") if isinstance(images, Table) else np.empty(0, object)
    codes, ids = factorize(np.concatenate([listed, found.image_id, true.image_id]))
    if isinstance(images, Table) and len(ids) > len(listed):
        odd = listing(map(repr, ids[len(listed) :]))
        raise InputError(f"{images.source} lacks images that have boxes: {odd}. Add them, or spell the ids alike.")
    if not isinstance(images, Table) and len(ids) > images:
        raise InputError(
            f"n_images is {images:,}, but the boxes lie on {len(ids):,} images. Count every image that was searched, "
            "and spell the ids alike in both tables."
        )
    of_detection, of_lesion = np.split(codes[len(listed) :], [len(found.image_id)])
    _check_units(found, true)
    if not np.isin(of_detection, of_lesion).any():
        _check_ids(found, true)
    return Boxes(of_detection, found.corners, found.scores), Boxes(of_lesion, true.corners)
