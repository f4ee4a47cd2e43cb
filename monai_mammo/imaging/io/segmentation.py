"""Reading a DICOM Segmentation (SEG) of one image as a mask."""

import numpy as np

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.decoded import MAX_PIXELS, DecodedImage, Facts
from monai_mammo.imaging.io.frames import Frames
from monai_mammo.imaging.io.tags import Tags, read_facts

MOST_PIXELS_IN_ALL = 20 * MAX_PIXELS


def read_segmentation(tags: Tags, frames: Frames, keep_classes: bool, threads: int) -> DecodedImage:
    """The number of the segment at each pixel, and 0 outside all. A fractional segment is cut at one half."""
    kind, each = tags.text("SegmentationType"), tags.of_frames(slice(frames.count))
    numbers = [frame.word("ReferencedSegmentNumber", 1) for frame in each]
    if len(set(numbers)) != frames.count or len({_source(frame) for frame in each} - {()}) > 1:
        raise InputError("it is a segmentation of several images or slices. Export one segmentation per image.")
    if frames.count * frames.shape[0] * frames.shape[1] > MOST_PIXELS_IN_ALL:
        raise InputError(f"its segments have over {MOST_PIXELS_IN_ALL // 10**6:,} megapixels in all. Merge them first.")
    least = (tags.word("MaximumFractionalValue", 255) + 1) // 2 if kind == "FRACTIONAL" else 1
    labels = np.zeros(frames.shape, np.uint8 if max(numbers) < 256 else np.uint16)
    for frame, number in enumerate(numbers):
        pixels = frames.decode(frame, threads)[0]
        if kind == "LABELMAP":  # its one frame holds the numbers already
            labels = pixels
            continue
        inside = pixels >= max(least, 1)
        if keep_classes and labels[inside].any():
            raise InputError("its segments overlap, so a pixel has no single class. Load it without keep_classes.")
        labels[inside] = number
    table = (np.arange(1 << 8 * labels.itemsize) > 0).astype(np.float32)
    return DecodedImage(labels, table, Facts("none", read_facts(each[0]).spacing, exact=True))


def _source(frame: Tags) -> tuple[str, ...]:
    """The image, and the frame of it, that a segment was drawn on."""
    sources = frame.items("SourceImageSequence")[:1]
    return tuple(item.text(name) for item in sources for name in ("ReferencedSOPInstanceUID", "ReferencedFrameNumber"))
