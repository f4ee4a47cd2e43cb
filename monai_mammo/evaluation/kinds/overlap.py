"""Measures of how masks overlap, from each image's pixel counts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from monai_mammo.errors import counted
from monai_mammo.evaluation.cases import Columns, Part
from monai_mammo.evaluation.kinds.base import Kind, Measure
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.evaluation.wording import series
from monai_mammo.stats import confusion, overlap
from monai_mammo.stats.bootstrap import Tally
from monai_mammo.tables import Table

if TYPE_CHECKING:
    from monai_mammo.evaluation.groups import Group

MASK_COLUMNS = ("mask_tp", "mask_fp", "mask_fn")

_per_image = partial(Measure, base="images", dispersion=0.5)


@dataclass(frozen=True)
class Masks(Part):
    """Pixel counts of predicted masks against true masks.

    Attributes:
        counts: of shape (images, 3), with TP, FP and FN; NaN where the true mask is unknown.
        ignored_pixels: how many pixels `ignore_label` left out.
    """

    counts: np.ndarray
    ignored_pixels: int = 0

    marker = MASK_COLUMNS[0]
    column_names = "|".join(MASK_COLUMNS)

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.counts[:, 0])

    def take(self, rows: np.ndarray) -> "Masks":
        return Masks(self.counts[rows])

    def columns(self) -> Columns:
        pixels = zip(MASK_COLUMNS, self.counts.T.tolist())
        return {name: [int(count) if count == count else "NA" for count in counts] for name, counts in pixels}

    @classmethod
    def from_columns(cls, table: Table) -> "Masks":
        masks = np.column_stack([table.numbers(name, blank_ok=True) for name in MASK_COLUMNS])
        known = ~np.isnan(masks).all(axis=1)
        for name, counts in zip(MASK_COLUMNS, masks.T):
            table.check(known & ~((counts >= 0) & (counts % 1 == 0)), name, "where a count of pixels is needed.")
        return cls(masks)

    def sort_keys(self) -> list[np.ndarray]:
        return list(self.counts.T)

    def truth(self) -> np.ndarray:
        return self.known  # not the lesion's size, since models may work at different resolutions

    def per_image(self) -> dict[str, np.ndarray]:
        pixels = overlap.pixel_counts(self.counts)
        jaccard = confusion.jaccard(pixels)
        return {"jaccard": jaccard, "jaccard_distance": 1 - jaccard, "dice": confusion.f1(pixels)}


class MaskOverlap(Kind[overlap.Overlap]):
    name, needs, part = "overlap", f"masks ({', '.join(MASK_COLUMNS)})", Masks
    measures = {
        "jaccard": _per_image("Jaccard", overlap.jaccard),
        "jaccard_distance": _per_image(
            "1 - Jaccard", overlap.jaccard_distance, if_undefined=1.0, smaller_is_better=True
        ),
        "jaccard_pooled": Measure(
            "Jaccard, pixels pooled",
            overlap.jaccard_pooled,
            "union",
            dispersion=0.5,
            definition="Pooled Jaccard summed the pixels of all images first.",
        ),
        "dice": _per_image("Dice", overlap.dice),
    }

    def tally(self, pooled: PooledCases, exact: bool) -> Tally[overlap.Overlap]:
        return overlap.overlap_tally(pooled.cases.part(Masks).counts)

    def counts(self, pooled: PooledCases) -> dict[str, float]:
        masks, scored = pooled.cases.part(Masks), float(self.of(pooled).images)
        known = int(masks.known.sum())
        found = {"masks_scored": scored, "masks_empty": known - scored, "masks_unknown": len(masks.counts) - known}
        return found | ({"ignored_pixels": masks.ignored_pixels} if masks.ignored_pixels else {})

    def facts(self, group: "Group") -> Iterator[str]:
        counts = group.counts
        unknown = f", {counts['masks_unknown']:,} as unknown" if counts["masks_unknown"] else ""
        ignored = f"; {counted(counts['ignored_pixels'], 'pixel')} ignored" if "ignored_pixels" in counts else ""
        empty = f"{counts['masks_empty']:,} left out as both empty"
        yield f"Masks: {counts['masks_scored']:,} scored; {empty}{unknown}{ignored}."

    def warnings(self, group: "Group") -> Iterator[str]:
        summary = self.of(group.pooled)
        if not summary.images:
            yield f"the masks of all {len(group.pooled.ids):,} images are empty or unknown, so Jaccard is undefined."
        elif not summary.pixels.positives:
            yield "no true mask holds a lesion, so Jaccard can only be 0. Check the masks, and the lesion's class."

    def methods(self, group: "Group") -> Iterator[str]:
        counts = group.counts
        yield f"Masks were compared in {counted(counts['masks_scored'], 'image')}."
        if each := [
            name.title() for name in ("jaccard", "dice") if group.estimates.keys() & {name, f"{name}_distance"}
        ]:
            yield (
                f"Overlap ({series(each)}) was computed for each image and then averaged; "
                "a predicted mask on a lesion-free image scored 0."
            )
        reasons = {"masks_empty": "both masks were empty", "masks_unknown": "the true mask was unknown"}
        if left := [f"{counted(counts[key], 'image')} in which {why}" for key, why in reasons.items() if counts[key]]:
            yield f"This leaves out {series(left)}."


OVERLAP = MaskOverlap()
