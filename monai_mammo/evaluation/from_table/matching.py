"""The tables of detections and lesions, and the images that their boxes lie on."""

from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import NamedTuple

import numpy as np

from monai_mammo.errors import InputError, column_option, listing, option
from monai_mammo.evaluation.from_table.box_columns import read_boxes
from monai_mammo.evaluation.from_table.roles import Naming
from monai_mammo.evaluation.kinds.boxes import BoxMatches, Hit, match_boxes
from monai_mammo.evaluation.kinds.lesions import Lesions
from monai_mammo.stats.boxes import Boxes
from monai_mammo.tables import Table, TableSource
from monai_mammo.tables.cells import class_name
from monai_mammo.tables.ids import factorize, matching_codes


class BoxSources(NamedTuple):
    """The arguments of `evaluate` that are about boxes."""

    detections: TableSource
    lesions: TableSource
    hit: Hit
    iou: float

    def read(self, naming: Naming, subset: bool = False) -> "BoxTables":
        (found, found_corners), (true, true_corners) = (
            read_boxes(getattr(self, name), name, naming) for name in ("detections", "lesions")
        )
        _check_units(found_corners, true_corners)
        ids = [table.text("image_id") for table in (found, true)]
        for table, own in zip((found, true), ids):
            table.check(own == "", "image_id", "but every box needs one. Fill it in.")
        classes = _classes(found, true)
        detections = Boxes(ids[0], found_corners, found.numbers("score"), classes[0])
        return BoxTables(
            detections, Boxes(ids[1], true_corners, None, classes[1]), self, subset, found.notes + true.notes
        )


def box_sources(detections: TableSource | None, lesions: TableSource | None, hit: Hit, iou: float) -> BoxSources | None:
    if detections is None and lesions is None:
        return None
    if detections is None or lesions is None:
        raise InputError(
            f"scoring boxes needs both {option('detections')} and {option('lesions')}. Give the other too."
        )
    return BoxSources(detections, lesions, hit, iou)


@dataclass(frozen=True)
class BoxTables:
    """The detections and the true boxes, whose `image` is still an id."""

    found: Boxes
    true: Boxes
    sources: BoxSources
    subset: bool
    notes: tuple[str, ...]

    def match(self, images: Table, label: np.ndarray | None) -> tuple[Lesions, BoxMatches]:
        """What the detections come to, on the images of this table."""
        found, true = (
            _on_images(self.found, images, "detections", False),
            _on_images(self.true, images, "lesions", self.subset),
        )
        return match_boxes(len(images), found, true, self.sources.hit, self.sources.iou, label)

    def numbered(self, n_images: int) -> tuple[Boxes, Boxes]:
        """The boxes on so many images, of which there is no list."""
        codes = factorize(np.concatenate([self.found.image, self.true.image]))[0]
        if not self._meet(codes):
            codes = matching_codes(self.found.image, self.true.image)
        if not self._meet(codes):
            _check_spelling(self.found.image, self.true.image)
        if (count := codes.max(initial=-1) + 1) > n_images:
            raise InputError(
                f"n_images is {n_images:,}, but the boxes lie on {count:,} images. Count every image that was "
                "searched, and spell the ids alike in both tables."
            )
        of_found, of_true = np.split(codes, [len(self.found.image)])
        return self.found._replace(image=of_found), self.true._replace(image=of_true)

    def _meet(self, codes: np.ndarray) -> bool:
        """Whether any detection is on an image with a lesion."""
        return bool(np.isin(codes[: len(self.found.image)], codes[len(self.found.image) :]).any())


def _check_spelling(found: np.ndarray, true: np.ndarray) -> None:
    ours, theirs = ({PureWindowsPath(name).stem.casefold(): name for name in ids} for ids in (found, true))
    if same := sorted(ours.keys() & theirs.keys()):
        raise InputError(
            f"the detections and the lesions share no image_id, but have {ours[same[0]]!r} and {theirs[same[0]]!r}. "
            "Spell the ids alike."
        )


def _on_images(boxes: Boxes, images: Table, name: str, subset: bool) -> Boxes:
    codes = matching_codes(boxes.image, images.text("image_id"))
    row_of_code = np.full(codes.max() + 1, -1)
    row_of_code[codes[len(boxes.image) :]] = np.arange(len(images))
    rows = row_of_code[codes[: len(boxes.image)]]
    if (absent := rows < 0).any() and (not subset or absent.all()):
        others = f" To leave out their lesions, set {option('subset', True)}." * (
            name == "lesions" and not absent.all()
        )
        raise InputError(
            f"{images.source} lacks images that have boxes: {listing(map(repr, dict.fromkeys(boxes.image[absent])))} "
            f"in the {name}. Add them, or spell the ids alike.{others}"
        )
    return Boxes(*(None if column is None else column[~absent] for column in boxes._replace(image=rows)))  # type: ignore[arg-type]


def _check_units(found: np.ndarray, true: np.ndarray) -> None:
    """Shares of the image never meet pixels."""
    for name, shares, pixels in ("detections", found, true), ("lesions", true, found):
        if shares.max(initial=0) <= 1.5 and (shares % 1).any() and pixels.max(initial=0) > 10:
            raise InputError(
                f"the corners of the {name} lie within 0 and 1, and the others' do not. Give both in pixels."
            )


def _classes(found: Table, true: Table) -> list[np.ndarray | None]:
    """A number for the class of each detection and of each lesion, if both tables have classes."""
    if not all("class" in table and len(table) for table in (found, true)):
        return [None, None]
    names = []
    for table in found, true:
        codes, cells = table.distinct("class")
        names.append(np.array(list(map(class_name, cells.tolist())))[codes])
    if set(names[0]).isdisjoint(names[1]):
        raise InputError(
            f"the detections ({listing(np.unique(names[0]))}) and the lesions ({listing(np.unique(names[1]))}) have no "
            f"class in common. Write the classes alike or, to score all boxes as one class, set "
            f"{column_option('class', '')}."
        )
    return list(np.split(np.unique(np.concatenate(names), return_inverse=True)[1], [len(found)]))
