"""Prepared PNG files, which load back to exactly the values that were written, and load fast."""

import io
import json
import os
from collections.abc import Mapping
from mmap import mmap
from typing import Any

import imagecodecs
import numpy as np
from PIL.PngImagePlugin import PngImageFile, putchunk

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.decoded import Facts
from monai_mammo.imaging.io.mapped import read_mapped

PREPARED_SIGNATURE = "monai_mammo prepared"  # the keyword of the text chunk, which is the first after the header
FORMAT_VERSION = 1
END_OF_HEADER = 33  # PNG's signature and its header chunk
NO_FACTS = Facts()


def prepared_png(
    pixels: np.ndarray, facts: Facts = NO_FACTS, notes: Mapping[str, str] | None = None, compress: bool = False
) -> bytes:
    """A PNG file that is loaded with no guess at its depth or polarity. The same input gives the same bytes.

    Args:
        pixels: rows by columns. Floats in [0, 1] are rounded to 16 bits, and uint8 and uint16 are stored as they are.
        facts: the spacing, laterality and view, which the loader gives back.
        notes: any text, for `read_notes`. The loader gives the note "geometry" back among its facts.
        compress: make the file two to five times smaller, and two to four times slower to load.
    """
    if pixels.dtype.kind == "f":
        pixels = np.rint(np.clip(pixels, 0, 1) * np.float64(65535)).astype(np.uint16)
    row_filter = imagecodecs.PNG.FILTER.UP if compress else imagecodecs.PNG.FILTER.NONE
    png = imagecodecs.png_encode(np.ascontiguousarray(pixels), level=int(compress), filter=row_filter)
    record = {
        "format_version": FORMAT_VERSION,
        "spacing": facts.spacing and [float(side) for side in facts.spacing],
        "laterality": facts.laterality,
        "view": facts.view,
        "notes": dict(notes or {}),
    }
    text = io.BytesIO()
    putchunk(text, b"tEXt", f"{PREPARED_SIGNATURE}\0{json.dumps(record, sort_keys=True)}".encode())
    return b"".join([png[:END_OF_HEADER], text.getvalue(), png[END_OF_HEADER:]])


def read_notes(path: str | os.PathLike) -> dict[str, str] | None:
    """A prepared file's notes, without decoding its pixels. None for any other file."""

    def read(file: mmap) -> dict[str, str] | None:
        if file[:4] != b"\x89PNG":
            return None
        with PngImageFile(os.fspath(path)) as image:
            return (_record(image) or {}).get("notes")

    return read_mapped(path, read)


def prepared_facts(image: PngImageFile) -> Facts | None:
    """The facts of a prepared file. None for any other PNG file."""
    record = _record(image)
    if record is None:
        return None
    spacing = record["spacing"] and (float(record["spacing"][0]), float(record["spacing"][1]))
    geometry = record["notes"].get("geometry", "")
    return Facts("", spacing, record["laterality"], record["view"], exact=True, geometry=geometry)


def _record(image: PngImageFile) -> dict[str, Any] | None:
    if PREPARED_SIGNATURE not in image.info:
        return None
    record = json.loads(image.info[PREPARED_SIGNATURE])
    if record["format_version"] > FORMAT_VERSION:
        raise InputError("it was prepared by a newer monai_mammo. Upgrade, or prepare it again.")
    return record
