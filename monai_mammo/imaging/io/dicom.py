"""Reading a DICOM file: pydicom parses the header, and the pixels are taken straight from the file's bytes."""

import io
import struct
import zlib
from mmap import mmap
from typing import BinaryIO, cast

import numpy as np
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.filereader import read_dataset

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.codestreams import decode_jpeg, decode_jpeg2000, decode_rle
from monai_mammo.imaging.io.decoded import MAX_PIXELS, TRUNCATED, DecodedImage, ReadOptions, check_size, choose_frame
from monai_mammo.imaging.io.grayscale import dicom_table
from monai_mammo.imaging.io.tags import Tags, damaged, read_facts

CHARACTER_SET, PIXEL_DATA = 0x00080005, 0x7FE00010
ITEM, END_OF_ITEMS = 0xE000FFFE, 0xE0DDFFFE  # as little-endian 32-bit numbers
UNDEFINED_LENGTH = 0xFFFFFFFF
UNCOMPRESSED = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian)
JPEG = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes)
COMPRESSED = (uid.RLELossless, *JPEG, *uid.JPEG2000TransferSyntaxes)
LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K)
RAW_CLASSES = (uid.DigitalMammographyXRayImageStorageForProcessing, uid.DigitalXRayImageStorageForProcessing)
UNSUPPORTED = (
    "its transfer syntax is not supported. Export it uncompressed, or as RLE, JPEG, JPEG-LS, JPEG 2000 or HTJ2K."
)


def is_dicom(data: mmap) -> bool:
    """Whether a file has DICOM's mark or, like some old ones, starts at once with its first group of tags."""
    return data[128:132] == b"DICM" or (data[:2] in (b"\x02\0", b"\x08\0") and data[3:4] == b"\0")


def read_dicom(file: mmap, name: str, options: ReadOptions, threads: int) -> DecodedImage:
    """Read a file, which warnings call ``name``."""
    syntax, tags, body, encapsulated = _parse(file)
    _check_kind(tags, options)
    frames = [*tags.numbers("NumberOfFrames"), 1][0] or 1
    if not 1 <= frames < 1e6:
        raise damaged("NumberOfFrames")
    frame = choose_frame(int(frames), options.frame)

    shape = tags.word("Rows"), tags.word("Columns")
    check_size(*shape)
    allocated = tags.word("BitsAllocated")
    bits = tags.word("BitsStored", allocated)
    if allocated not in (8, 16) or not 1 <= bits <= allocated:
        raise InputError(f"it stores {bits} of {allocated} bits a pixel. Export it with 8 or 16 bits allocated.")
    shift = min(max(tags.word("HighBit", 0) + 1 - bits, 0), allocated - bits)

    if not encapsulated:
        pixels = _uncompressed(body, shape, np.dtype(f"{tags.order}u{allocated // 8}"), frame)
    elif syntax == uid.RLELossless:
        pixels = decode_rle(_frame(body, frame, int(frames)), shape, allocated // 8, threads)
    else:
        stream, shift = _frame(body, frame, int(frames)), 0
        if syntax in JPEG:
            pixels, precision = decode_jpeg(bytes(stream), shape)
        else:
            pixels, precision = decode_jpeg2000(stream, shape, options.half_resolution, threads)
        if precision > bits and pixels.dtype.kind == "u" and not tags.word("PixelRepresentation", 0):
            pixels, bits = _fit_range(pixels, bits, precision)

    # The table is indexed by bit patterns, so signed values are read as unsigned.
    width = max(allocated // 8, pixels.itemsize)
    pixels = pixels.astype(f"{pixels.dtype.kind}{width}", copy=False).view(f"u{width}")
    tags = tags.of_frame(frame)
    table, voi = dicom_table(tags, pixels, bits, shift, options, name)
    return DecodedImage(pixels, table, read_facts(tags, voi), None if pixels.shape == shape else shape, syntax in LOSSY)


def _parse(file: mmap) -> tuple[str, Tags, memoryview, bool]:
    """The transfer syntax, the tags, the pixels' bytes, and whether those are compressed fragments.

    Not by ``dcmread``, which inflates without a limit and quotes a damaged header, patient and all, in its warnings.
    """
    stream, data = cast(BinaryIO, file), memoryview(file)
    stream.seek(132 if data[128:132] == b"DICM" else 0)
    meta = Tags(read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2))
    syntax = meta.text("TransferSyntaxUID") or uid.ImplicitVRLittleEndian
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data[stream.tell() :], 2 * MAX_PIXELS + (1 << 20))
        stream, data, syntax = io.BytesIO(inflated), memoryview(inflated), uid.ExplicitVRLittleEndian
    little = syntax != uid.ExplicitVRBigEndian
    header = read_dataset(stream, syntax == uid.ImplicitVRLittleEndian, little, stop_when=_header_ends)
    tags = Tags(header, order="<" if little else ">")
    body, encapsulated = _pixel_data(data[stream.tell() :], tags.order, bool(header.original_encoding[0]))
    if syntax not in (COMPRESSED if encapsulated else UNCOMPRESSED):
        raise InputError(UNSUPPORTED)
    return syntax, tags, body, encapsulated


def _header_ends(tag: int, _: object, length: int) -> bool:
    """At the pixels; at the zeros of an unfinished download; at a character set so long that it must be damaged."""
    return not 0 < int(tag) < PIXEL_DATA or (int(tag) == CHARACTER_SET and length > 64)


def _check_kind(tags: Tags, options: ReadOptions) -> None:
    photometric = tags.text("PhotometricInterpretation")
    if not photometric:
        raise damaged("PhotometricInterpretation")
    if photometric not in ("MONOCHROME1", "MONOCHROME2") or tags.word("SamplesPerPixel", 1) != 1:
        raise InputError("it is not MONOCHROME1 or MONOCHROME2 (a colour screen capture?). Use the original image.")
    raw = tags.text("PresentationIntentType") == "FOR PROCESSING" or tags.text("SOPClassUID") in RAW_CLASSES
    if raw and not options.allow_raw:
        raise InputError(
            "it is FOR PROCESSING: raw detector data, which looks unlike a processed mammogram. "
            "Use the FOR PRESENTATION image, or pass allow_raw=True."
        )


def _pixel_data(element: memoryview, order: str, implicit: bool) -> tuple[memoryview, bool]:
    """The value of the PixelData element, and whether it is a list of compressed fragments."""
    layout = struct.Struct(order + ("HHI" if implicit else "HH4xI"))
    group, number, length = layout.unpack_from(element) if len(element) >= layout.size else (0, 0, 0)
    if group << 16 | number != PIXEL_DATA:
        raise InputError("it has no pixel data: it is truncated, or not an image. Copy it again, or leave it out.")
    body = element[layout.size :]
    return (body, True) if length == UNDEFINED_LENGTH else (body[:length], False)


def _uncompressed(body: memoryview, shape: tuple[int, int], dtype: np.dtype, frame: int) -> np.ndarray:
    size = shape[0] * shape[1] * dtype.itemsize
    if len(body) < (frame + 1) * size:
        raise InputError(TRUNCATED)
    return np.frombuffer(body[frame * size : (frame + 1) * size], dtype).reshape(shape)


def _frame(body: memoryview, frame: int, frames: int) -> memoryview:
    """One frame's compressed data. The usual case, one fragment, is not copied."""
    items, at = [], 0
    while True:
        tag, length = struct.unpack_from("<II", body, at) if at + 8 <= len(body) else (0, 0)
        if tag == END_OF_ITEMS:
            break
        if tag != ITEM:
            raise InputError(TRUNCATED)
        items.append(body[at + 8 : at + 8 + length])
        at += 8 + length
    fragments = items[1:]  # the first item is a table of offsets
    if len(fragments) == frames:
        return fragments[frame]
    return memoryview(get_frame(bytes(body[: at + 8]), frame, number_of_frames=frames))


def _fit_range(pixels: np.ndarray, bits: int, precision: int) -> tuple[np.ndarray, int]:
    """Values that pass BitsStored must not wrap: a little is lossy overshoot, and more means that the tag is wrong."""
    top, brightest = (1 << bits) - 1, int(pixels.max())
    if brightest > 1.25 * top:
        return pixels, precision
    return (np.minimum(pixels, top) if brightest > top else pixels), bits
