"""Drawing predictions on mammograms: overlays, and a sheet of hits, misses and false marks."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from monai_mammo.imaging.io.folders import signed_png
from monai_mammo.training.applying import Findings
from monai_mammo.training.data import Item
from monai_mammo.transforms import PrepareMammogramd

# Colors that stay apart with any kind of color vision.
TRUTH, MARK, PAPER, INK = (86, 180, 233), (230, 159, 0), (48, 48, 52), (235, 235, 235)
TILE, COLUMNS, LINE, GAP = (320, 224), 7, 20, 6


class Example(NamedTuple):
    """A lesion or mark on the sheet. A missed lesion has the score of its best mark below the threshold, or 0."""

    score: float
    item: Item
    marks: np.ndarray
    lesions: np.ndarray


def _rgb(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.convertScaleAbs(image, alpha=255), cv2.COLOR_GRAY2RGB)


def overlay(image: np.ndarray, mask: np.ndarray, boxes: np.ndarray) -> bytes:
    """A PNG file of an image at its own size, with the mask's outline and each box's score."""
    pixels, thickness = _rgb(image), max(1, round(max(image.shape) / 500))
    outlines = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    picture = Image.fromarray(cv2.drawContours(pixels, outlines, -1, MARK, thickness))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(12 * thickness)
    for left, top, _, _, score in boxes.tolist():
        place = min(left, picture.width - 26 * thickness), max(0, top - 14 * thickness)
        pen.text(place, f"{score:.2f}", MARK, font, stroke_width=thickness, stroke_fill="black")
    return signed_png(picture)


def sort_examples(images: Sequence[tuple[Item, Findings, float]]) -> dict[str, list[Example]]:
    """The hits, misses and false marks in images with their thresholds. A mark hits the box that holds its center."""
    rows: dict[str, list[Example]] = {"Hits": [], "Misses": [], "False marks": []}
    for item, found, threshold in images:
        boxes, lesions = found.boxes, found.true_boxes
        centers = (boxes[:, None, :2] + boxes[:, None, 2:4]) / 2
        hits = ((lesions[:, :2] <= centers) & (centers <= lesions[:, 2:])).all(axis=2)
        shown = boxes[:, 4] >= threshold
        for score in (hits * boxes[:, 4:]).max(axis=0, initial=0):
            rows["Hits" if score >= threshold else "Misses"].append(Example(score, item, boxes[shown], lesions))
        for score in boxes[shown & ~hits.any(axis=1), 4]:
            rows["False marks"].append(Example(score, item, boxes[shown], lesions))
    return rows


def lesion_sheet(images: Sequence[tuple[Item, Findings, float]]) -> bytes:
    """A PNG file with one row per kind of example, evenly spaced from its highest score to its lowest."""
    width, height = TILE[1] + GAP, TILE[0] + 2 * LINE + GAP
    sheet = Image.new("RGB", (COLUMNS * width + GAP, 3 * height + LINE + GAP), PAPER)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    pen.text((GAP, GAP), "true lesion", TRUTH, font)
    pen.text((GAP + 80, GAP), "the model's mark", MARK, font)
    for row, (title, examples) in enumerate(sort_examples(images).items()):
        examples.sort(key=lambda example: -example.score)
        picks = np.linspace(0, len(examples) - 1, min(COLUMNS, len(examples))).round().astype(int)
        top = row * height + LINE + GAP
        pen.text((GAP, top), f"{title}: {len(picks)} of {len(examples):,}", INK, font)
        for column, example in enumerate(examples[pick] for pick in picks):
            left = column * width + GAP
            sheet.paste(_tile(example), (left, top + LINE))
            pen.text((left, top + LINE + TILE[0]), f"{example.score:.2f}  {example.item['image_id'][-24:]}", INK, font)
    return signed_png(sheet)


def _tile(example: Example) -> Image.Image:
    boxes = np.vstack([example.lesions, example.marks[:, :4]])
    prepared = PrepareMammogramd("image", TILE)({"image": example.item["image"], "boxes": boxes})
    tile = Image.fromarray(_rgb(np.asarray(prepared["image"][0])))
    for n, box in enumerate(np.asarray(prepared["boxes"]).tolist()):
        ImageDraw.Draw(tile).rectangle(box, outline=TRUTH if n < len(example.lesions) else MARK, width=2)
    return tile
