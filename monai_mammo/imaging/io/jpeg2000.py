"""Decoding JPEG 2000 and HTJ2K data, whole or at a reduced level of its wavelet."""

import io
import os
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import imagecodecs
import numpy as np
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.codestreams import DISAGREE, END_OF_IMAGE
from monai_mammo.imaging.io.decoded import TRUNCATED

START = b"\xff\x4f\xff\x51"
HIGH_THROUGHPUT = 0x4000

# OpenJPH is three times as fast as OpenJPEG on HTJ2K, but no imagecodecs for Python 3.10 has it.
HAS_OPENJPH = hasattr(imagecodecs, "htj2k_decode")
HOOK_LOCK = threading.Lock()


class Jpeg2000:
    """A codestream that has been checked to be complete, and of the expected `shape`. Its values have `bits`."""

    def __init__(self, data: bytes, shape: tuple[int, int], bits: int) -> None:
        start, end = data.index(START), data.rfind(END_OF_IMAGE)  # some writers leave a JP2 wrapper around it
        abilities, right, bottom, left, top, channels, depth = struct.unpack_from(">H4I16xHB", data, start + 6)
        self.precision = (depth & 0x7F) + 1
        if (bottom - top, right - left) != shape or channels != 1 or self.precision > 16:
            raise InputError(DISAGREE)
        if end < start:
            raise InputError(TRUNCATED)
        self.data = data[start : end + 2]
        self._openjph = bool(abilities & HIGH_THROUGHPUT) and HAS_OPENJPH
        # A level rings past the range of the values. OpenJPH lets that wrap, which takes two spare bits to undo.
        wraps = self._openjph and bits + 2 > (8 if self.precision <= 8 else 16)
        self._reducible = depth <= 0x7F and left == top == 0 and not wraps  # unsigned, and on the wavelet's own grid

    def decode(self, threads: int) -> np.ndarray:
        """Every pixel."""
        return _htj2k(self.data, 0) if self._openjph else imagecodecs.jpeg2k_decode(self.data, numthreads=threads)

    def reduced(self, level: int, threads: int) -> np.ndarray:
        """The image with its resolution halved `level` times. Sizes are rounded up."""
        if self._openjph:
            pixels = _htj2k(self.data, level)
            return np.maximum(pixels.view(f"i{pixels.itemsize}"), 0).view(pixels.dtype)
        with _openjpeg_threads(threads):
            pixels = np.asarray(_ReducedImage(self.data, level))  # imagecodecs cannot skip levels
        return pixels >> (8 * pixels.itemsize - self.precision)  # Pillow shifts values up to fill their type

    def coarsest(self, most: int, threads: int) -> tuple[np.ndarray, int] | None:
        """The coarsest level up to `most` that the data has, and its number. None if it has no reduced level."""
        for level in range(most if self._reducible else 0, 0, -1):
            try:
                return self.reduced(level, threads), level
            except (OSError, RuntimeError):  # it has fewer levels, or is damaged, which the full decode will report
                continue
        return None


class _ReducedImage(Jpeg2KImageFile):
    """Pillow rounds a reduced size to the nearest number, and then fails where JPEG 2000 has rounded it up."""

    def __init__(self, data: bytes, level: int) -> None:
        super().__init__(io.BytesIO(data))
        step = 1 << level
        self._size = -(-self.width // step) * step, -(-self.height // step) * step
        self.reduce = level
        self.load()


@contextmanager
def _openjpeg_threads(threads: int) -> Iterator[None]:
    """Pillow has no option for threads, but OpenJPEG reads this variable for each image. A user's setting is kept."""
    ours = threads > 1 and "OPJ_NUM_THREADS" not in os.environ
    if ours:
        os.environ["OPJ_NUM_THREADS"] = str(threads)
    try:
        yield
    finally:
        if ours:
            os.environ.pop("OPJ_NUM_THREADS", None)


def _htj2k(data: bytes, level: int) -> np.ndarray:
    """imagecodecs cannot raise an error that comes midway. It calls Python's hook, and leaves the rest black."""
    failures: list[object] = []
    with HOOK_LOCK:
        usual, sys.unraisablehook = sys.unraisablehook, lambda failure: failures.append(failure.object)
        try:
            pixels = imagecodecs.htj2k_decode(data, skipres=level)
        finally:
            sys.unraisablehook = usual
    if any("htj2k" in str(failure) for failure in failures):
        raise InputError("its HTJ2K data is damaged. Copy or export it again.")
    return pixels
