"""Reading a DICOM file: one frame's stored values, with the table that shows them."""

from dataclasses import replace
from mmap import mmap

import numpy as np

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.decoded import DecodedImage, ReadOptions, choose_frame
from monai_mammo.imaging.io.elements import DicomFile
from monai_mammo.imaging.io.frames import Frames
from monai_mammo.imaging.io.grayscale import dicom_table
from monai_mammo.imaging.io.mapped import naming_errors
from monai_mammo.imaging.io.segmentation import read_segmentation
from monai_mammo.imaging.io.tags import Tags, damaged, is_raw, read_facts

STEEPEST_STEP = 0.05  # between the gray levels of two neighbouring stored values


def read_dicom(file: mmap, name: str, options: ReadOptions, threads: int, preview: bool) -> DecodedImage:
    """Read a file, which messages call `name`. `read_image` describes the arguments."""
    tags = Tags(DicomFile(file))
    frames = Frames(tags)
    if tags.text("SegmentationType"):
        return read_segmentation(tags, frames, options.keep_classes, threads)
    _check_kind(tags, options)
    frame = choose_frame(frames.count, options.frame)
    tags = tags.of_frame(frame)

    def shown(pixels: np.ndarray, bits: int) -> DecodedImage:
        table, voi = dicom_table(tags, pixels, bits, frames.shift, options, name)
        facts = replace(read_facts(tags, voi), inverted=bool(options.invert))
        return DecodedImage(pixels, table, facts, lossy=frames.lossy)

    # The least and greatest values, which "minmax" needs, are only in the full image.
    small = frames.preview(frame, threads) if preview and options.voi != "minmax" else None
    if small is None or not _is_smooth(image := shown(small[0], frames.bits), frames.bits):
        return shown(*frames.decode(frame, threads))

    def at_level(level: int) -> DecodedImage:
        if not level:
            return naming_errors(name, lambda: shown(*frames.decode(frame, threads)))
        return reduced(naming_errors(name, lambda: frames.reduced(frame, level, threads)), level)

    def reduced(pixels: np.ndarray, level: int) -> DecodedImage:
        return replace(image, pixels=pixels, full_shape=frames.shape, level=level, at_level=at_level)

    return reduced(*small)


def _is_smooth(image: DecodedImage, bits: int) -> bool:
    """Whether a mean of stored values shows as the mean of their gray levels. At a white padding value it does not."""
    return image.table is not None and np.abs(np.diff(image.table[: 1 << bits])).max() <= STEEPEST_STEP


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
