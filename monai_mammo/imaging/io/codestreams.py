"""Decoding JPEG, JPEG-LS and RLE data.

Each decoder first checks the size that the data itself claims, and that its end is there: the libraries would take
any amount of memory, and fill a truncated JPEG with gray without a word.
"""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import imagecodecs
import numpy as np

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.decoded import TRUNCATED, check_size
from monai_mammo.imaging.threads import share

Buffer = Any  # a memoryview, which imagecodecs takes though its type hints say otherwise

END_OF_IMAGE = b"\xff\xd9"
START_OF_SCAN, EXIF_SEGMENT = 0xDA, 0xE1
HUFFMAN_FRAMES, ARITHMETIC_FRAMES, JPEG_LS_FRAME = (0xC0, 0xC1, 0xC2, 0xC3), (0xC9, 0xCA, 0xCB), 0xF7
DISAGREE = "its compressed data and its header disagree on the image's size or depth. Export the image again."
TOO_SHORT = "its JPEG data is truncated: it holds fewer pixels than its header claims. Copy or export it again."


class JpegHeader(NamedTuple):
    """What the segments before the pixels say. `marker` names the process, and `scan` is where the pixels start."""

    marker: int
    precision: int
    rows: int
    columns: int
    channels: int
    scan: int
    exif: bytes


def decode_jpeg(data: bytes, shape: tuple[int, int] | None = None) -> tuple[np.ndarray, JpegHeader]:
    """JPEG of any process, or JPEG-LS, as gray values. `shape` is checked."""
    header = _jpeg_header(data)
    check_size(header.rows, header.columns)
    if shape and (header.rows, header.columns, header.channels) != (*shape, 1):
        raise InputError(DISAGREE)
    if header.channels not in (1, 3):
        raise InputError(f"its JPEG data has {header.channels} channels (CMYK?). Save it as gray or RGB.")
    end = data.rfind(END_OF_IMAGE)
    if end < header.scan:
        raise InputError(TRUNCATED)
    if header.marker == JPEG_LS_FRAME:
        return imagecodecs.jpegls_decode(data), header
    huffman = header.marker in HUFFMAN_FRAMES
    if huffman and 8 * (end - header.scan) < header.rows * header.columns // 64:  # a block takes at least one bit
        raise InputError(TOO_SHORT)
    gray = "GRAYSCALE" if header.channels == 3 else None
    pixels = imagecodecs.jpeg8_decode(data, outcolorspace=gray)
    # libjpeg paints middle gray once its data runs out. If more data changes such an image, it did run out.
    if huffman and (pixels[-1] == 1 << header.precision >> 1).all():
        longer = data[:end] + bytes(64) + END_OF_IMAGE
        if not np.array_equal(pixels, imagecodecs.jpeg8_decode(longer, outcolorspace=gray)):
            raise InputError(TOO_SHORT)
    return pixels, header


def _jpeg_header(data: bytes) -> JpegHeader:
    """Pillow would read this, but it refuses 12 and 16 bits and JPEG-LS, and imagecodecs reads no header alone."""
    at, marker, frame, exif = 2, 0, None, b""
    while marker != START_OF_SCAN:
        if at + 10 > len(data):
            raise InputError(TRUNCATED)
        marker, length = struct.unpack_from(">xBH", data, at)
        if marker in (*HUFFMAN_FRAMES, *ARITHMETIC_FRAMES, JPEG_LS_FRAME):
            frame = (marker, *struct.unpack_from(">BHHB", data, at + 4))
        elif marker == EXIF_SEGMENT and data.startswith(b"Exif", at + 4):
            exif = exif or data[at + 4 : at + 2 + length]
        at += 1 if marker == 0xFF else 2 + length
    if frame is None:
        raise InputError("its JPEG data has no frame header, so it is damaged. Export the image again.")
    return JpegHeader._make((*frame, at, exif))


def decode_rle(data: Buffer, shape: tuple[int, int], depth: int, threads: int) -> np.ndarray:
    """DICOM RLE: one PackBits segment for each of a value's `depth` bytes, the high byte first."""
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
