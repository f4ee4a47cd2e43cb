"""Writing pixels as DICOM in every supported encoding, for tests and benchmarks."""

from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate


def _rle(pixels: np.ndarray, bits: int) -> bytes:
    planes = pixels.view(np.uint8).reshape(*pixels.shape, -1)
    segments = [imagecodecs.packbits_encode(np.ascontiguousarray(planes[..., i])) for i in range(pixels.itemsize)[::-1]]
    segments = [segment + b"\0" * (len(segment) % 2) for segment in segments]
    header = np.zeros(16, "<u4")
    header[: 1 + len(segments)] = len(segments), *np.cumsum([64, *map(len, segments[:-1])])
    return header.tobytes() + b"".join(segments)


def _jpeg(pixels: np.ndarray, bits: int, **options: object) -> bytes:
    return imagecodecs.jpeg8_encode(pixels.view(f"u{pixels.itemsize}"), bitspersample=bits, **options)


def _jpeg_ls(pixels: np.ndarray, bits: int) -> bytes:
    return imagecodecs.jpegls_encode(pixels.view(f"u{pixels.itemsize}"))


def _jpeg2000(pixels: np.ndarray, bits: int) -> bytes:
    return imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", bitspersample=bits, reversible=True, numthreads=2)


def _htj2k(pixels: np.ndarray, bits: int) -> bytes:
    return imagecodecs.htj2k_encode(pixels, reversible=True)


ENCODINGS = {
    "uncompressed": (uid.ExplicitVRLittleEndian, None),
    "RLE": (uid.RLELossless, _rle),
    "lossless JPEG": (uid.JPEGLosslessSV1, partial(_jpeg, lossless=True, predictor=1)),
    "12-bit JPEG": (uid.JPEGExtended12Bit, partial(_jpeg, level=95)),
    "JPEG-LS": (uid.JPEGLSLossless, _jpeg_ls),
    "JPEG 2000": (uid.JPEG2000Lossless, _jpeg2000),
}
if hasattr(imagecodecs, "htj2k_encode"):
    ENCODINGS["HTJ2K"] = uid.HTJ2KLossless, _htj2k


def dataset(**tags: object) -> Dataset:
    """A data set, or an item of a sequence."""
    made = Dataset()
    made.update(tags)
    return made


def dicom(pixels: np.ndarray, encoding: str = "uncompressed", **tags: object) -> Dataset:
    """A 12-bit (or 8-bit) mammogram of one or several frames. `tags` add to its header, or replace parts of it."""
    frames = np.ascontiguousarray(pixels).reshape(-1, *pixels.shape[-2:])
    bits = tags.get("BitsStored", min(12, 8 * pixels.itemsize))
    made = dataset(
        SOPClassUID=uid.DigitalMammographyXRayImageStorageForPresentation,
        SOPInstanceUID="1.2.3",
        Modality="MG",
        Rows=frames.shape[1],
        Columns=frames.shape[2],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        PixelRepresentation=int(pixels.dtype.kind == "i"),
        BitsAllocated=8 * pixels.itemsize,
        BitsStored=bits,
        HighBit=bits - 1,
    )
    if pixels.ndim == 3:
        made.NumberOfFrames = len(frames)
    syntax, encode = ENCODINGS[encoding]
    made.file_meta = FileMetaDataset(dataset(TransferSyntaxUID=syntax))
    if encode is None:
        made.add_new("PixelData", "OW", frames.tobytes())
    else:
        made.add_new("PixelData", "OB", encapsulate([encode(frame, bits) for frame in frames]))
    made.update(tags)
    return made


def write_dicom(path: Path, pixels: np.ndarray, encoding: str = "uncompressed", **tags: object) -> str:
    """Write what `dicom` makes, and return the path."""
    dicom(pixels, encoding, **tags).save_as(path, enforce_file_format=True)
    return str(path)
