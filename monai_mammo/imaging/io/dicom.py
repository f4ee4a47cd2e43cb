"""Reading a DICOM file: one frame's stored values, with the table that shows them."""

import math
from dataclasses import replace
from mmap import mmap

import numpy as np
from pydicom import uid

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.decoded import DecodedImage, ReadOptions, choose_frame
from monai_mammo.imaging.io.elements import DicomFile
from monai_mammo.imaging.io.frames import OVERSHOOT, Frames
from monai_mammo.imaging.io.grayscale import dicom_table
from monai_mammo.imaging.io.mapped import naming_errors
from monai_mammo.imaging.io.segmentation import read_segmentation
from monai_mammo.imaging.io.tags import Tags, damaged, is_raw, read_facts

PREVIEW_SIZE = 512  # the least long side of the level in which the breast is found
STEEPEST_STEP = 0.05  # between the gray levels of two neighbouring stored values


def read_dicom(file: mmap, name: str, options: ReadOptions, threads: int, preview: bool) -> DecodedImage:
    """Read a file, which messages call ``name``. `read_image` describes the arguments."""
    tags = Tags(DicomFile(file))
    frames = Frames(tags)
    if tags.text("SegmentationType"):
        return read_segmentation(tags, frames, options.keep_classes, threads)
    _check_kind(tags, options)
    frame = choose_frame(frames.count, options.frame)
    tags = tags.of_frame(frame)

    def shown(pixels: np.ndarray, bits: int) -> DecodedImage:
        table, voi = dicom_table(tags, pixels, bits, frames.shift, options, name)
        return DecodedImage(
            pixels, table, replace(read_facts(tags, voi), inverted=bool(options.invert)), lossy=frames.lossy
        )

    def whole() -> DecodedImage:
        return shown(*frames.decode(frame, threads))

    # The least and greatest values, which "minmax" needs, are only in the full image.
    if not preview or tags.file.syntax not in uid.JPEG2000TransferSyntaxes or frames.signed or options.voi == "minmax":
        return whole()
    data, top = frames.jpeg2000(frame), (1 << frames.bits) - 1
    found = data.coarsest(int(math.log2(max(*frames.shape, PREVIEW_SIZE) / PREVIEW_SIZE)))
    if found is None or found[0].max() > OVERSHOOT * top:
        return whole()
    small = shown(frames.as_patterns(np.minimum(found[0], top)), frames.bits)
    if not _is_smooth(small, top):
        return whole()

    def at_level(level: int) -> DecodedImage:
        if not level:
            return naming_errors(name, whole)
        pixels = naming_errors(name, lambda: data.reduced(level))
        return replace(small, pixels=frames.as_patterns(np.minimum(pixels, top)), level=level, **reduced)

    reduced = {"full_shape": frames.shape, "at_level": at_level}
    return replace(small, level=found[1], **reduced)


def _is_smooth(image: DecodedImage, top: int) -> bool:
    """Whether a mean of stored values shows as the mean of their gray levels. At a white padding value it does not."""
    return image.table is not None and np.abs(np.diff(image.table[: top + 1])).max() <= STEEPEST_STEP


def _check_kind(tags: Tags, options: ReadOptions) -> None:
    photometric = tags.text("PhotometricInterpretation")
    if not photometric:
        raise damaged("PhotometricInterpretation")
    if photometric not in ("MONOCHROME1", "MONOCHROME2") or tags.word("SamplesPerPixel", 1) != 1:
        raise InputError("it is not MONOCHROME1 or MONOCHROME2 (a colour screen capture?). Use the original image.")
    if is_raw(tags) and not (options.allow_raw or options.mask):
        raise InputError(
            "it is FOR PROCESSING: raw detector data, which looks unlike a processed mammogram. "
            "Use the FOR PRESENTATION image, or pass allow_raw=True."
        )
