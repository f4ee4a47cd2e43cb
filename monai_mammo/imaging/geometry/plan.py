"""One plan of crop, flip, resize and padding, so that an image, its masks and its boxes cannot disagree."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from monai_mammo.imaging.geometry.resample import Box, resample_nearest, resample_smooth
from monai_mammo.imaging.io.decoded import DecodedImage

Shape = tuple[int, int]


@dataclass(frozen=True)
class Plan:
    """Take ``crop`` from an image of ``shape``, mirror it if ``flip``, resize it to ``size``, and pad it to ``canvas``.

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

    def fitted(self, canvas: Shape, keep_aspect: bool = True) -> "Plan":
        """This plan, followed by a resize to ``canvas``."""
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

    def apply(self, scan: DecodedImage, nearest: bool = False, threads: int = 1) -> np.ndarray:
        """The planned image. Interpolated or looked-up values are float32, and others keep their type."""
        picks = scan.full_shape is None and (nearest or not self.resizes)
        if picks and scan.table is None and self == Plan.cut(self.shape, self.crop):
            return scan.pixels[self.window]  # a view, as MONAI's crops are
        out = np.empty(self.canvas, scan.pixels.dtype if picks else np.float32)
        inner = out[: self.size[0], : self.size[1]]
        if not picks:
            resample_smooth(scan, self.crop, self.flip, inner, threads)
        elif self.resizes:
            resample_nearest(scan.pixels[self.window], self.flip, inner)
        else:
            _copy(scan.pixels[self.window], self.flip, inner)
        if picks and scan.table is not None:
            out = scan.shown(out)
        out[self.size[0] :] = out[:, self.size[1] :] = 0
        return out

    def undo(self, image: np.ndarray, nearest: bool = False, threads: int = 1) -> np.ndarray:
        """A planned image back on the original pixels, with 0 outside the crop."""
        inner = image[: self.size[0], : self.size[1]]
        out = np.zeros(self.shape, np.float32 if self.resizes and not nearest else image.dtype)
        if not self.resizes:
            _copy(inner, self.flip, out[self.window])
        elif nearest:
            resample_nearest(inner, self.flip, out[self.window])
        else:
            resample_smooth(DecodedImage(inner), (0, 0, *self.size), self.flip, out[self.window], threads)
        return out

    def move_boxes(self, boxes: np.ndarray, back: bool = False) -> np.ndarray:
        """Rows of xmin, ymin, xmax, ymax, where x is the column, in the planned image or ``back`` in the original."""
        scale, offset = (np.tile(part[::-1], 2) for part in self._edges())
        moved = boxes * scale + offset if back else (boxes - offset) / scale
        return moved[:, [2, 1, 0, 3]] if self.flip else moved

    def matrix(self) -> np.ndarray:
        """The 3 x 3 matrix from a planned pixel's row and column to its place in the original."""
        scale, offset = self._edges()
        matrix = np.diag([*scale, 1.0])
        matrix[:2, 2] = offset + scale / 2 - 0.5  # an index names a pixel's centre
        return matrix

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
