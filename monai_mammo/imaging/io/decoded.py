"""A decoded file, and the options for reading one."""

from dataclasses import dataclass, field
from numbers import Integral

import cv2
import numpy as np

from monai_mammo.errors import InputError, unknown

MAX_PIXELS = 150_000_000
VOI_CHOICES = ("auto", "table", "window", "none", "minmax")
TOO_LARGE = f"over the limit of {MAX_PIXELS // 10**6} megapixels. It is damaged, or not a mammogram."
TRUNCATED = "the file is truncated. Copy or download it again."


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. ``LoadMammogram`` describes the fields."""

    voi: str = "auto"
    voi_index: int = 0
    frame: int | None = None
    allow_raw: bool = False
    bits: int | None = None
    half_resolution: bool = False
    mask: bool = False  # colours are classes, not brightness

    def __post_init__(self) -> None:
        if self.voi not in VOI_CHOICES:
            raise unknown("voi", self.voi, VOI_CHOICES)
        check_whole("voi_index", self.voi_index, 0)
        if self.frame is not None:
            check_whole("frame", self.frame, 0)
        if self.bits is not None:
            check_whole("bits", self.bits, 1, 16)


@dataclass(frozen=True)
class Facts:
    """All that is kept of a header. Nothing else leaves the reader, so no patient detail can."""

    voi: str = ""
    spacing: tuple[float, float] | None = None
    laterality: str = ""
    view: str = ""


@dataclass(frozen=True)
class DecodedImage:
    """Stored values, and the look-up table that shows them.

    The two stay apart so that only the pixels that are needed get converted.

    Attributes:
        pixels: rows by columns; uint8 or uint16 when there is a table.
        table: float32 in [0, 1] for every value of that type; None when ``pixels`` are shown as they are.
        full_shape: the file's own size, when ``pixels`` were decoded at half of it.
        lossy: whether compression may have changed the values.
    """

    pixels: np.ndarray
    table: np.ndarray | None = None
    facts: Facts = field(default_factory=Facts)
    full_shape: tuple[int, int] | None = None
    lossy: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        """The size that coordinates refer to."""
        return self.full_shape or (self.pixels.shape[0], self.pixels.shape[1])

    def shown(self, part: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """A part of ``pixels`` as float32, tissue bright. ``out`` is a buffer that may be used for the result."""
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
        raise InputError(f"the header claims {rows:,} x {columns:,} pixels, {TOO_LARGE}")


def choose_frame(frames: int, frame: int | None) -> int:
    """The frame to read. Among several, the user must choose."""
    if frame is None and frames > 1:
        raise InputError(
            f"it holds {frames} frames (tomosynthesis?), not one image. Choose one with frame=0 to frame={frames - 1}."
        )
    if frame is not None and frame >= frames:
        raise InputError(f"frame={frame} was asked for, but it holds {frames}. Frames count from 0.")
    return frame or 0


def sample(pixels: np.ndarray, size: int) -> np.ndarray:
    """Evenly spaced pixels, at most ``size`` on the long side. A mirrored image gives the mirrored sample."""
    step = max(pixels.shape) / size
    if step <= 1:
        return pixels

    def places(length: int) -> np.ndarray:
        half = max(1, round(length / step / 2))
        first = ((np.arange(half) + 0.5) * length / (2 * half)).astype(np.intp)
        return np.concatenate([first, length - 1 - first[::-1]])

    return pixels[places(pixels.shape[0])].take(places(pixels.shape[1]), axis=1)
