"""A decoded file, and the options for reading one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral

import cv2
import numpy as np

from monai_mammo.errors import InputError, unknown

MAX_PIXELS = 150_000_000
VOI_CHOICES = ("auto", "table", "window", "none", "minmax")
TRUNCATED = "the file is truncated. Copy or download it again."


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. `LoadMammogram` describes the fields."""

    voi: str = "auto"
    voi_index: int = 0
    frame: int | None = None
    allow_raw: bool = False
    bits: int | None = None
    invert: bool | None = None
    mask: bool = False  # the stored values are wanted, and colours are classes, not brightness
    keep_classes: bool = False  # a mask's classes must stay apart

    def __post_init__(self) -> None:
        if self.voi not in VOI_CHOICES:
            raise unknown("voi", self.voi, VOI_CHOICES)
        check_whole("voi_index", self.voi_index, 0)
        if self.frame is not None:
            check_whole("frame", self.frame, 0)
        if self.bits is not None:
            check_whole("bits", self.bits, 1, 16)
        if self.invert not in (None, True, False):
            raise InputError(f"invert must be True, False or None, not {self.invert!r}.")


@dataclass(frozen=True)
class Facts:
    """All that is kept of a header. Nothing else leaves the reader, so no patient detail can.

    Attributes:
        voi: how stored values became gray levels, in words.
        spacing: a pixel's height and width in mm, if known.
        laterality: "L", "R", or empty if unknown.
        view: a code such as "CC" or "MLO", or empty if unknown.
        inverted: whether the image was taken for a negative and turned, beyond what its header asks for.
        orientation: the EXIF or TIFF orientation that has been applied. 1 means none.
        exact: whether the file says what its values mean, as our own PNG files and DICOM segmentations do.
        geometry: a prepared file's note on where its pixels came from.
    """

    voi: str = ""
    spacing: tuple[float, float] | None = None
    laterality: str = ""
    view: str = ""
    inverted: bool = False
    orientation: int = 1
    exact: bool = False
    geometry: str = ""


@dataclass(frozen=True)
class DecodedImage:
    """Stored values, and the look-up table that shows them.

    The two stay apart so that only the pixels that are needed get converted.

    Attributes:
        pixels: rows by columns; uint8 or uint16 when there is a table.
        table: float32 in [0, 1] for every value of that type; None when `pixels` are shown as they are.
        facts: what is kept of the header.
        full_shape: the file's own size, when `pixels` are a reduced level of it.
        lossy: whether compression may have changed the values.
        level: how many times the resolution of `pixels` has been halved.
        at_level: decodes the file again at a finer level. Only a reduced image has it.
    """

    pixels: np.ndarray
    table: np.ndarray | None = None
    facts: Facts = field(default_factory=Facts)
    full_shape: tuple[int, int] | None = None
    lossy: bool = False
    level: int = 0
    at_level: Callable[[int], "DecodedImage"] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """The size that coordinates refer to."""
        return self.full_shape or (self.pixels.shape[0], self.pixels.shape[1])

    def in_pixels(self, edge: float) -> float:
        """Where an edge between the file's rows or columns lies in `pixels`.

        A wavelet level keeps the centres of the even pixels, so it is not simply the image at a smaller scale.
        """
        return (edge - 0.5) / (1 << self.level) + 0.5

    def shown(self, part: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """A part of `pixels` as float32, tissue bright. `out` is a buffer that may be used for the result."""
        return part.astype(np.float32, copy=False) if self.table is None else cv2.LUT(part, self.table, dst=out)

    def image(self) -> np.ndarray:
        """The whole image as float32, tissue bright."""
        return self.shown(self.pixels, np.empty(self.pixels.shape, np.float32))


def check_whole(name: str, value: object, least: int, most: int = 1 << 15) -> None:
    """Refuse an option that is not a whole number in its range."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")


def check_size(rows: int, columns: int) -> None:
    """Refuse a claimed size before any memory is taken for it."""
    if rows < 1 or columns < 1:
        raise InputError(f"the header claims {rows} x {columns} pixels, so it is damaged. Export the image again.")
    if rows * columns > MAX_PIXELS:
        raise InputError(
            f"the header claims {rows:,} x {columns:,} pixels, over the limit of {MAX_PIXELS // 10**6} megapixels. "
            "It is damaged, or not a mammogram."
        )


def choose_frame(frames: int, frame: int | None) -> int:
    """The frame to read. Among several, the user must choose."""
    if frame is None and frames > 1:
        raise InputError(
            f"it holds {frames} frames (tomosynthesis?), not one image. Choose one with frame=0 to frame={frames - 1}."
        )
    if frame is not None and frame >= frames:
        raise InputError(f"frame={frame} was asked for, but it holds {frames}. Frames count from 0.")
    return frame or 0


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Stored pixels as a viewer shows them, for an EXIF or TIFF orientation from 1 to 8."""
    if orientation >= 5:
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return pixels if flip is None else cv2.flip(pixels, flip)


def sample(pixels: np.ndarray, size: int) -> np.ndarray:
    """Evenly spaced pixels, at most `size` on the long side. A mirrored image gives the mirrored sample."""
    step = max(pixels.shape) / size
    if step <= 1:
        return pixels

    def places(length: int) -> np.ndarray:
        half = max(1, round(length / step / 2))
        first = ((np.arange(half) + 0.5) * length / (2 * half)).astype(np.intp)
        return np.concatenate([first, length - 1 - first[::-1]])

    return pixels[places(pixels.shape[0])].take(places(pixels.shape[1]), axis=1)
