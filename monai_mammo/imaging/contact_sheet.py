"""A contact sheet: each mammogram as loaded, with the outlines found, beside its prepared form."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from monai_mammo.files import SIGNATURE
from monai_mammo.imaging.anatomy.breast import full_mask
from monai_mammo.imaging.anatomy.locate import locate_breast, plan_breast
from monai_mammo.imaging.anatomy.pectoral import find_pectoral
from monai_mammo.imaging.anatomy.shapes import outlines
from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.imaging.io.decoded import DecodedImage
from monai_mammo.imaging.io.folders import signed_png
from monai_mammo.imaging.io.tags import FROM_ABOVE_OR_BELOW

SHEET_SIGNATURE = f"{SIGNATURE} preview"
COLUMNS = 4
GAP, LINE = 8, 18  # pixels

# Colours that stay apart with any kind of colour vision.
BREAST, MUSCLE, CROP, FAILED = (86, 180, 233), (230, 159, 0), (240, 240, 240), (255, 130, 110)
PAPER, INK = (48, 48, 52), (235, 235, 235)


@dataclass(frozen=True)
class Entry:
    """One file on a sheet. `picture` is RGB, and None if the file could not be read."""

    name: str
    finding: str = "not read"
    picture: np.ndarray | None = None


def draw_entry(name: str, image: DecodedImage, size: int) -> Entry:
    """The pictures before and after, each `size` pixels square, and what was found in words."""
    found, plan = locate_breast(image), plan_breast(image)
    whole = Plan.cut(image.shape).fitted((size, size))
    before, after = (
        cv2.cvtColor(cv2.convertScaleAbs(step.apply(image), alpha=255), cv2.COLOR_GRAY2RGB)
        for step in (whole, plan.fitted((size, size)))
    )
    before[whole.size[0] :] = before[:, whole.size[1] :] = PAPER
    finding = "no outline found: kept whole"
    if found.breast.found:
        top, left, bottom, right = plan.crop
        box = np.rint(whole.move_boxes(np.array([[left, top, right, bottom]]))[0]).astype(int)
        cv2.rectangle(before, box[:2].tolist(), (box[2:] - 1).tolist(), CROP)
        view = image.facts.view
        muscle = np.zeros(whole.size) if view in FROM_ABOVE_OR_BELOW else find_pectoral(image.image(), view == "MLO")
        for mask, colour in ((found.unmirror(found.breast.mask), BREAST), (muscle, MUSCLE)):
            cv2.drawContours(before, outlines(full_mask(mask, whole.size)), -1, colour)
        finding = f"chest wall on the {'right' if plan.flip else 'left'}, {'muscle' if muscle.any() else 'no muscle'}"
    gap = np.full((size, GAP // 2, 3), PAPER, np.uint8)
    if image.facts.inverted:
        finding += ", inverted"
    return Entry(name, f"{image.shape[0]} x {image.shape[1]}, {finding}", np.hstack([before, gap, after]))


def draw_sheet(entries: Sequence[Entry], size: int) -> bytes:
    """A PNG file of the entries, under a legend."""
    width, height = 2 * size + 3 * GAP, size + 2 * LINE + 2 * GAP
    columns, rows = min(COLUMNS, len(entries)), -(-len(entries) // COLUMNS)
    sheet = Image.new("RGB", (columns * width, rows * height + LINE + 2 * GAP), PAPER)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)

    x = float(GAP)
    for words, colour in (("before | after", INK), ("breast", BREAST), ("muscle", MUSCLE), ("crop", CROP)):
        pen.text((x, GAP), words, colour, font)
        x += font.getlength(words) + 2 * GAP
    for place, entry in enumerate(entries):
        left, top = place % COLUMNS * width + GAP, place // COLUMNS * height + LINE + 2 * GAP
        if entry.picture is not None:
            sheet.paste(Image.fromarray(entry.picture), (left, top))
        for line, words in enumerate((entry.name, entry.finding)):
            while font.getlength(words) > 2 * size:
                words = f"{words[: len(words) // 2 - 2]}...{words[len(words) // 2 + 2 :]}"
            pen.text((left, top + size + 2 + line * LINE), words, FAILED if entry.picture is None else INK, font)
    return signed_png(sheet, SHEET_SIGNATURE)
