"""From a path to pixels, whatever the format."""

import os
from mmap import mmap

import numpy as np

from monai_mammo.imaging.io.decoded import DecodedImage, ReadOptions
from monai_mammo.imaging.io.dicom import read_dicom
from monai_mammo.imaging.io.elements import is_dicom
from monai_mammo.imaging.io.mapped import read_mapped
from monai_mammo.imaging.io.pictures import read_picture

DEFAULTS = ReadOptions()


def read_image(
    path: str | os.PathLike, options: ReadOptions = DEFAULTS, threads: int = 1, preview: bool = False
) -> DecodedImage:
    """Decode a file.

    Args:
        path: the file. Its format is recognised from its first bytes, not from its name.
        options: how to read it.
        threads: how many threads the decoder may use.
        preview: decode only a small level of JPEG 2000 data, which is enough to find the breast.
            `monai_mammo.imaging.resolution.decode_for` then decodes the level that the output needs.

    Raises:
        InputError: the file cannot be used. The message names it and the cause.
    """

    def read(file: mmap) -> DecodedImage:
        if is_dicom(file):
            return read_dicom(file, os.fspath(path), options, threads, preview)
        return read_picture(file, options, threads)

    return read_mapped(path, read)


def load_image(path: str | os.PathLike, options: ReadOptions = DEFAULTS) -> np.ndarray:
    """A file as a 2-D float32 array in [0, 1], tissue bright."""
    return read_image(path, options).image()
