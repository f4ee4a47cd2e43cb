"""Decoding JPEG, JPEG-LS, JPEG 2000 and RLE data.

Each decoder first checks the size that the data itself claims, and that its end is there: the libraries would take
any amount of memory, and fill a truncated JPEG with gray without a word.
"""

import io
import struct
import sys
import threading
from collections.abc import Sequence
from typing import Any

import cv2
import imagecodecs
import numpy as np
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.decoded import TRUNCATED, check_size
from monai_mammo.imaging.threads import share

Buffer = Any  # a memoryview, which imagecodecs takes though its type hints say otherwise

END_OF_IMAGE = b"\xff\xd9"
START_OF_SCAN = 0xDA
JPEG_LS_FRAME = 0xF7
JPEG_FRAMES = {0xC0, 0xC1, 0xC2, 0xC3, 0xC9, 0xCA, 0xCB, JPEG_LS_FRAME}
JPEG2000_START = b"\xff\x4f\xff\x51"
HIGH_THROUGHPUT = 0x4000
DISAGREE = "its compressed data and its header disagree on the image's size or depth. Export the image again."

# OpenJPH is three times as fast as OpenJPEG on HTJ2K, but no imagecodecs for Python 3.10 has it.
HAS_OPENJPH = hasattr(imagecodecs, "htj2k_decode")
HOOK_LOCK = threading.Lock()


def decode_jpeg(data: bytes, shape: tuple[int, int] | None = None) -> tuple[np.ndarray, int]:
    """JPEG of any process, or JPEG-LS, as gray values and their precision in bits. ``shape`` is checked."""
    at, marker, frame = 2, 0, None
    while marker != START_OF_SCAN:
        if at + 10 > len(data):
            raise InputError(TRUNCATED)
        marker, length = struct.unpack_from(">xBH", data, at)
        if marker in JPEG_FRAMES:
            frame = (marker, *struct.unpack_from(">BHHB", data, at + 4))
        at += 1 if marker == 0xFF else 2 + length
    if frame is None:
        raise InputError("its JPEG data has no frame header, so it is damaged. Export the image again.")
    kind, precision, rows, columns, channels = frame
    check_size(rows, columns)
    if shape and (rows, columns, channels) != (*shape, 1):
        raise InputError(DISAGREE)
    if channels not in (1, 3):
        raise InputError(f"its JPEG data has {channels} channels (CMYK?). Save it as gray or RGB.")
    if data.rfind(END_OF_IMAGE) < at:
        raise InputError(TRUNCATED)
    if kind == JPEG_LS_FRAME:
        return imagecodecs.jpegls_decode(data), precision
    return imagecodecs.jpeg8_decode(data, outcolorspace="GRAYSCALE" if channels == 3 else None), precision


def decode_jpeg2000(data: Buffer, shape: tuple[int, int], half: bool, threads: int) -> tuple[np.ndarray, int]:
    """JPEG 2000 or HTJ2K data of ``shape``, and its precision in bits. ``half`` skips the finest wavelet level."""
    data = data[bytes(data[:4096]).index(JPEG2000_START) :]  # some writers leave a JP2 wrapper around it
    abilities, right, bottom, left, top, channels, depth = struct.unpack_from(">H4I16xHB", data, 6)
    precision, signed = (depth & 0x7F) + 1, depth > 0x7F
    if (bottom - top, right - left) != shape or channels != 1 or precision > 16:
        raise InputError(DISAGREE)
    if END_OF_IMAGE not in bytes(data[-16:]):
        raise InputError(TRUNCATED)
    if abilities & HIGH_THROUGHPUT and HAS_OPENJPH:
        return _htj2k(data, half), precision
    if half and not signed:
        image = Jpeg2KImageFile(io.BytesIO(data))
        image.reduce = 1
        image.load()
        pixels = np.asarray(image)
        return pixels >> (8 * pixels.itemsize - precision), precision  # Pillow shifts values up to fill their type
    return imagecodecs.jpeg2k_decode(data, numthreads=threads), precision


def _htj2k(data: Buffer, half: bool) -> np.ndarray:
    """imagecodecs cannot raise an error that comes midway. It tells Python's hook, and leaves the rest black."""
    failures: list[object] = []
    with HOOK_LOCK:
        usual, sys.unraisablehook = sys.unraisablehook, lambda failure: failures.append(failure.object)
        try:
            pixels = imagecodecs.htj2k_decode(data, skipres=int(half))
        finally:
            sys.unraisablehook = usual
    if any("htj2k" in str(failure) for failure in failures):
        raise InputError("its HTJ2K data is damaged. Copy or export it again.")
    return pixels


def decode_rle(data: Buffer, shape: tuple[int, int], depth: int, threads: int) -> np.ndarray:
    """DICOM RLE: one PackBits segment for each of a value's ``depth`` bytes, the high byte first."""
    count, *starts = struct.unpack_from(f"<{1 + depth}I", data)
    if count != depth:
        raise InputError(DISAGREE)
    size, edges = shape[0] * shape[1], [*starts, len(data)]
    planes = np.empty((depth, size + 128), np.uint8)  # some writers pad a segment with one more run

    def unpack(segments: Sequence[int]) -> None:
        for i in segments:
            if len(imagecodecs.packbits_decode(data[edges[i] : edges[i + 1]], out=planes[i].data)) < size:
                raise InputError(TRUNCATED)

    share(unpack, range(depth), threads)
    merged = cv2.merge([plane[:size].reshape(shape) for plane in planes[::-1]], np.empty((*shape, depth), np.uint8))
    return merged.view(f"<u{depth}").reshape(shape)
