"""Reading PNG, PGM, JPEG and TIFF files."""

import io
import re
import struct
from mmap import mmap

import cv2
import imagecodecs
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import PHOTOMETRIC_INTERPRETATION, TiffImageFile

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.codestreams import decode_jpeg
from monai_mammo.imaging.io.decoded import (
    TOO_LARGE,
    TRUNCATED,
    DecodedImage,
    Facts,
    ReadOptions,
    check_size,
    choose_frame,
)
from monai_mammo.imaging.io.grayscale import stretch

PNG, JPEG = b"\x89PNG", b"\xff\xd8\xff"
TIFF = (b"II*\0", b"MM\0*", b"II+\0")
PGM_HEADER = re.compile(rb"P([25])" + rb"(?:\s|#[^\n]*\n)+(\d{1,12})" * 3 + rb"\s")
DEPTHS = (1, 8, 10, 12, 14, 16)
GRAY = 0  # in a PNG header
WHITE_IS_ZERO, PALETTE = 0, 3  # in a TIFF header


def read_picture(file: mmap, options: ReadOptions) -> DecodedImage:
    """Read a file. Its format is told from its first bytes, not from its name."""
    start = file[:4096]
    white, negative = None, False
    if start.startswith(PNG):
        pixels = _png(file)
    elif start.startswith(JPEG):
        pixels, precision = decode_jpeg(file[:])
        white = (1 << precision) - 1 if precision < 16 else None
    elif start.startswith(TIFF):
        pixels, negative = _tiff(file, options.frame)
    elif header := PGM_HEADER.match(start):
        pixels, white = _pgm(memoryview(file), header)
    else:
        raise InputError("it is not a DICOM, PNG, PGM, JPEG or TIFF file. Check the path, or convert the image.")
    pixels = _gray(_marks(pixels, file) if options.mask and pixels.ndim == 3 else pixels)
    table, voi = _table(pixels, white, options)
    return DecodedImage(pixels, 1 - table if negative else table, Facts(voi), lossy=start.startswith(JPEG))


def _png(data: mmap) -> np.ndarray:
    if len(data) < 45:  # the signature, the header chunk and the end chunk
        raise InputError(TRUNCATED)
    columns, rows = struct.unpack_from(">II", data, 16)
    check_size(rows, columns)
    if b"IEND" not in data[-4096:]:
        raise InputError(TRUNCATED)
    depth, colour = data[24:26]
    if colour == GRAY and depth >= 8:  # Pillow is the faster, but keeps every bit only of gray
        return np.asarray(PngImageFile(io.BytesIO(data)))
    return imagecodecs.png_decode(data)


def _tiff(file: mmap, frame: int | None) -> tuple[np.ndarray, bool]:
    try:
        image = TiffImageFile(io.BytesIO(file))
        page = choose_frame(image.n_frames, frame)
        image.seek(page)
    except Image.DecompressionBombError:  # Pillow's own limit, which is above ours
        raise InputError(f"the header claims a size {TOO_LARGE}") from None
    check_size(image.height, image.width)
    if image.mode == "1":
        return np.asarray(image).astype(np.uint8), False
    photometric = image.tag_v2.get(PHOTOMETRIC_INTERPRETATION)
    pixels = imagecodecs.tiff_decode(file, page, asrgb=photometric == PALETTE)
    if pixels.shape[:2] != (image.height, image.width):  # colours stored plane by plane
        pixels = np.moveaxis(pixels, 0, -1)
    return pixels, photometric == WHITE_IS_ZERO


def _pgm(data: memoryview, header: re.Match[bytes]) -> tuple[np.ndarray, int]:
    kind, columns, rows, white = map(int, header.groups())
    check_size(rows, columns)
    if not 1 <= white <= 65535:
        raise InputError(f"its maxval is {white}, and must be from 1 to 65535. Export the image again.")
    body, dtype = data[header.end() :], np.dtype("u1" if white < 256 else ">u2")
    if kind == 2:
        pixels = np.array(bytes(body).split(), dtype)
    else:
        pixels = np.frombuffer(body, dtype, len(body) // dtype.itemsize)
    if len(pixels) < rows * columns:
        raise InputError(TRUNCATED)
    return pixels[: rows * columns].reshape(rows, columns).astype(dtype.newbyteorder("="), copy=False), white


def _gray(pixels: np.ndarray) -> np.ndarray:
    """One channel: the luma of colours, which is exact for gray saved as RGB. Alpha is ignored."""
    if pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"its pixels are {pixels.dtype}. Save it with unsigned values of 8 or 16 bits.")
    if pixels.ndim == 2:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.shape[2] > 2 else np.ascontiguousarray(pixels[..., 0])


def _marks(pixels: np.ndarray, file: mmap) -> np.ndarray:
    """A coloured mask as one channel whose lowest value is the background: what is transparent, black or index 0."""
    planes = cv2.split(pixels)
    if len(planes) % 2 == 0 and planes[-1].min() < planes[-1].max():
        return planes[-1]
    colours = planes[: 3 if len(planes) > 2 else 1]
    brightest = np.maximum.reduce(colours)
    if brightest.min() == 0 or all(np.array_equal(plane, brightest) for plane in colours):
        return brightest
    if (image := Image.open(io.BytesIO(file))).mode != "P":
        raise InputError("it is a coloured mask with no black or transparent background. Save it as gray, 0 and 255.")
    return np.asarray(image)


def _table(pixels: np.ndarray, white: int | None, options: ReadOptions) -> tuple[np.ndarray, str]:
    """The table that scales by ``white``, or else by the fewest bits that hold the brightest pixel."""
    values = np.arange(1 << 8 * pixels.itemsize, dtype=np.float32)
    if options.voi in ("table", "window"):
        raise InputError(f'voi="{options.voi}" was asked for, but only DICOM files have one. Use voi="auto".')
    if options.voi == "minmax":
        return stretch(values, np.array([pixels.min(), pixels.max()], np.float32)).astype(np.float32), "minmax"
    if white is None:
        needed = int(pixels.max()).bit_length()
        bits = options.bits if options.bits and pixels.itemsize == 2 else next(b for b in DEPTHS if b >= needed)
        if bits < needed:
            raise InputError(f"bits={bits} was asked for, but its brightest pixel needs {needed}. Raise bits.")
        white = (1 << bits) - 1
    return np.minimum(values / white, 1), f"none: white is {white}"
