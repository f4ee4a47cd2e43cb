"""One plan of crop, flip, resize and padding, so that an image, its masks and its boxes cannot disagree."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from monai_mammo.errors import InputError
from monai_mammo.imaging.geometry.resample import Box, resample_nearest, resample_smooth
from monai_mammo.imaging.io.decoded import MAX_PIXELS, DecodedImage

Shape = tuple[int, int]
"""Rows and columns."""

SHAPE_FIELDS = ("shape", "size", "canvas")


@dataclass(frozen=True)
class Plan:
    """Take `crop` from an image of `shape`, mirror it if `flip`, resize it to `size`, and pad it to `canvas`.

    Padding is black, and goes below and to the right, away from the chest wall.
    """

    shape: Shape
    crop: Box
    flip: bool
    size: Shape
    canvas: Shape

    @classmethod
    def cut(cls, shape: Shape, crop: Box | None = None, flip: bool = False) -> "Plan":
        """A plan that keeps the scale."""
        top, left, bottom, right = crop = crop or (0, 0, *shape)
        size = bottom - top, right - left
        return cls(shape, crop, flip, size, size)

    @classmethod
    def from_dict(cls, fields: Mapping) -> "Plan":
        """The plan with these fields, whose numbers may be in lists or tensors."""
        (rows, columns), size, canvas = ((int(a), int(b)) for a, b in map(fields.__getitem__, SHAPE_FIELDS))
        top, left, bottom, right = map(int, fields["crop"])
        return cls((rows, columns), (top, left, bottom, right), bool(fields["flip"]), size, canvas)

    @classmethod
    def from_json(cls, text: str) -> "Plan":
        """The plan that `to_json` stored.

        Raises:
            InputError: the text is not such a plan.
        """
        try:
            plan = cls.from_dict(json.loads(text))
        except (KeyError, TypeError, ValueError, OverflowError):
            plan = None
        if plan is None or not plan._is_valid():
            raise InputError(f"{text!r:.120} is not a geometry. Give the `geometry` of a manifest row, unchanged.")
        return plan

    def to_json(self) -> str:
        """The plan as one line of JSON, which a manifest stores as `geometry`."""
        return json.dumps(vars(Plan.from_dict(vars(self))), separators=(",", ":"))

    def fitted(self, canvas: Shape, keep_aspect: bool = True) -> "Plan":
        """This plan, followed by a resize to `canvas`."""
        scale = min(canvas[0] / self.size[0], canvas[1] / self.size[1])
        size = max(1, round(self.size[0] * scale)), max(1, round(self.size[1] * scale))
        return replace(self, size=size if keep_aspect else canvas, canvas=canvas)

    @property
    def window(self) -> tuple[slice, slice]:
        """The crop, as an index."""
        top, left, bottom, right = self.crop
        return slice(top, bottom), slice(left, right)

    @property
    def resizes(self) -> bool:
        """Whether values must be interpolated."""
        top, left, bottom, right = self.crop
        return self.size != (bottom - top, right - left)

    def apply(self, image: DecodedImage, nearest: bool = False, threads: int = 1) -> np.ndarray:
        """The planned image. Interpolated or looked-up values are float32, and others keep their type."""
        picks = image.level == 0 and (nearest or not self.resizes)
        if picks and image.table is None and self == Plan.cut(self.shape, self.crop):
            return image.pixels[self.window]  # a view, as MONAI's crops are
        out = np.empty(self.canvas, image.pixels.dtype if picks else np.float32)
        inner = out[: self.size[0], : self.size[1]]
        if not picks:
            resample_smooth(image, self.crop, self.flip, inner, threads)
        elif self.resizes:
            resample_nearest(image.pixels[self.window], self.flip, inner)
        else:
            _copy(image.pixels[self.window], self.flip, inner)
        if picks and image.table is not None:
            out = image.shown(out)
        out[self.size[0] :] = out[:, self.size[1] :] = 0
        return out

    def undo(self, planned: np.ndarray, nearest: bool = False, threads: int = 1, fill: ArrayLike = 0) -> np.ndarray:
        """A planned image back on the original pixels, with `fill` outside the crop.

        The image may have channels before its rows and columns, and `fill` then one value for each.
        """
        dtype = np.float32 if self.resizes and not nearest else planned.dtype
        out, fills = np.zeros((*planned.shape[:-2], *self.shape), dtype), np.broadcast_to(fill, planned.shape[:-2])
        for channel in np.ndindex(fills.shape):
            inner, target = planned[channel][: self.size[0], : self.size[1]], out[channel][self.window]
            if fills[channel]:
                out[channel].fill(fills[channel])
            if not self.resizes:
                _copy(inner, self.flip, target)
            elif nearest:
                resample_nearest(inner, self.flip, target)
            else:
                resample_smooth(DecodedImage(inner), (0, 0, *self.size), self.flip, target, threads)
        return out

    def move_boxes(self, boxes: np.ndarray, back: bool = False) -> np.ndarray:
        """Boxes in the planned image, or `back` in the original. They are not clipped, so the inverse is exact.

        Each row is xmin, ymin, xmax, ymax, where x is the column. Further columns are kept.
        """
        scale, offset = (np.tile(part[::-1], 2) for part in self._edges())
        moved = boxes[:, :4] * scale + offset if back else (boxes[:, :4] - offset) / scale
        return np.hstack([moved[:, [2, 1, 0, 3]] if self.flip else moved, boxes[:, 4:]])

    def matrix(self) -> np.ndarray:
        """The 3 x 3 matrix from a planned pixel's row and column to its place in the original."""
        scale, offset = self._edges()
        matrix = np.diag([*scale, 1.0])
        matrix[:2, 2] = offset + scale / 2 - 0.5  # an index names a pixel's centre
        return matrix

    def new_spacing(self, spacing: tuple[float, float]) -> tuple[float, float]:
        """The size of a planned pixel, by row and column, from that of an original one."""
        down, across = np.abs(self._edges()[0]) * spacing
        return float(down), float(across)

    def _is_valid(self) -> bool:
        (rows, columns), (top, left, bottom, right) = self.shape, self.crop
        fits = all(0 < side <= room for side, room in zip(self.size, self.canvas))
        return fits and 0 <= top < bottom <= rows and 0 <= left < right <= columns and rows * columns <= MAX_PIXELS

    def _edges(self) -> tuple[np.ndarray, np.ndarray]:
        """The scale and offset, by row and column, from planned pixel edges to original ones."""
        top, left, bottom, right = self.crop
        start, stop = np.array([(top, right), (bottom, left)] if self.flip else [(top, left), (bottom, right)], float)
        return (stop - start) / self.size, start


def _copy(pixels: np.ndarray, flip: bool, out: np.ndarray) -> None:
    if flip and pixels.dtype in (np.uint8, np.uint16, np.float32):  # OpenCV is faster, but takes only some types
        cv2.flip(pixels, 1, dst=out)
    else:
        out[:] = pixels[:, ::-1] if flip else pixels
