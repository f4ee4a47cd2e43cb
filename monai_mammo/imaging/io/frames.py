"""The stored values of a DICOM file's frames, taken straight from the file's bytes or through a decoder."""

import math
from functools import cached_property

import numpy as np
from pydicom import uid
from pydicom.encaps import get_frame, parse_basic_offsets, parse_fragments

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.codestreams import decode_jpeg, decode_rle
from monai_mammo.imaging.io.decoded import check_size
from monai_mammo.imaging.io.elements import NO_PIXELS, UNDEFINED_LENGTH
from monai_mammo.imaging.io.jpeg2000 import Jpeg2000
from monai_mammo.imaging.io.tags import Tags

JPEG = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes)
COMPRESSED = (uid.RLELossless, *JPEG, *uid.JPEG2000TransferSyntaxes)
LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K)
OVERSHOOT = 1.25  # lossy compression can pass the greatest stored value by this factor
PREVIEW_SIZE = 512  # the usual least long side of the level in which the breast is found


class Frames:
    """The pixel data of a file.

    Attributes:
        allocated: the bits that a pixel takes.
        bits: the bits that its value has.
        shift: the bit at which that value starts.
    """

    def __init__(self, tags: Tags) -> None:
        element = tags.element("PixelData")
        if element is None:
            raise InputError(NO_PIXELS)
        self.file, self.element = tags.file, element
        self.compressed = element.length == UNDEFINED_LENGTH
        if self.file.syntax not in (COMPRESSED if self.compressed else uid.UncompressedTransferSyntaxes):
            raise InputError(
                "its transfer syntax is not supported. "
                "Export it uncompressed, or as RLE, JPEG, JPEG-LS, JPEG 2000 or HTJ2K."
            )
        self.lossy = self.file.syntax in LOSSY
        self.count = tags.frame_count()
        self.shape = tags.word("Rows"), tags.word("Columns")
        check_size(*self.shape)
        self.signed = tags.word("PixelRepresentation", 0) == 1
        self.allocated = allocated = tags.word("BitsAllocated")
        self.bits = bits = tags.word("BitsStored", allocated)
        if allocated not in (1, 8, 16) or not 1 <= bits <= allocated:
            raise InputError(f"it stores {bits} of {allocated} bits per pixel. Export it with 8 or 16 bits allocated.")
        as_stored = not self.compressed or self.file.syntax == uid.RLELossless
        self.shift = min(max(tags.word("HighBit", 0) + 1 - bits, 0), allocated - bits) if as_stored else 0

    def decode(self, frame: int, threads: int) -> tuple[np.ndarray, int]:
        """A frame as bit patterns, and the bits that its values really have."""
        bits = precision = self.bits
        if not self.compressed:
            pixels = self._uncompressed(frame)
        elif self.file.syntax == uid.RLELossless:
            pixels = decode_rle(self._codestream(frame), self.shape, self.allocated // 8, threads)
        elif self.file.syntax in JPEG:
            pixels, header = decode_jpeg(bytes(self._codestream(frame)), self.shape)
            precision = header.precision
        else:
            data = self._jpeg2000(frame)
            pixels, precision = data.decode(threads), data.precision
        if precision > bits and pixels.dtype.kind == "u" and not self.signed:
            # Values past BitsStored must not wrap: a little is lossy overshoot, and more means that the tag is wrong.
            top, brightest = (1 << bits) - 1, int(pixels.max())
            if brightest > OVERSHOOT * top:
                bits = precision
            elif brightest > top:
                pixels = np.minimum(pixels, top)
        return self._as_patterns(pixels), bits

    def preview(self, frame: int, threads: int) -> tuple[np.ndarray, int] | None:
        """A small level of a frame, and its number. None if the frame has none, or is small itself."""
        if self.file.syntax not in uid.JPEG2000TransferSyntaxes or self.signed or max(self.shape) < 2 * PREVIEW_SIZE:
            return None
        # At least level 2, which adds little to a full decode if one is needed after all.
        found = self._jpeg2000(frame).coarsest(max(2, int(math.log2(max(self.shape) / PREVIEW_SIZE))), threads)
        if found is None or found[0].max() > OVERSHOOT * (1 << self.bits):  # BitsStored may be wrong
            return None
        return self._in_range(found[0]), found[1]

    def reduced(self, frame: int, level: int, threads: int) -> np.ndarray:
        """A level of a frame that has a preview."""
        return self._in_range(self._jpeg2000(frame).reduced(level, threads))

    def _in_range(self, pixels: np.ndarray) -> np.ndarray:
        return self._as_patterns(np.minimum(pixels, min((1 << self.bits) - 1, np.iinfo(pixels.dtype).max)))

    def _as_patterns(self, pixels: np.ndarray) -> np.ndarray:
        """Decoded values as unsigned numbers of the allocated width, since those index the look-up table."""
        width = max(self.allocated // 8, pixels.itemsize)
        return pixels.astype(f"{pixels.dtype.kind}{width}", copy=False).view(f"u{width}")

    def _jpeg2000(self, frame: int) -> Jpeg2000:
        return Jpeg2000(bytes(self._codestream(frame)), self.shape, self.bits)

    def _uncompressed(self, frame: int) -> np.ndarray:
        size = self.shape[0] * self.shape[1]
        # A frame of bits or bytes may start in the middle of a 16-bit word, so whole words are read.
        first, last = frame * size * self.allocated, (frame + 1) * size * self.allocated
        swapped = self.file.order == ">" and (self.allocated == 16 or self.element.vr == "OW")
        unit = 16 if swapped else 8
        start, stop = first // unit * unit // 8, -(-last // unit) * unit // 8
        if stop > self.element.length:
            raise InputError("its pixel data is truncated: the header claims more. Export the image again.")
        data = np.frombuffer(self.file.part(self.element.start + start, stop - start), np.uint8)
        if swapped:
            data = data.view(">u2").astype("<u2").view(np.uint8)
        values = (
            np.unpackbits(data, bitorder="little") if self.allocated == 1 else data.view(f"<u{self.allocated // 8}")
        )
        return values[first % unit // self.allocated :][:size].reshape(self.shape)

    @cached_property
    def _fragments(self) -> list[int]:
        """Where each fragment's item starts."""
        self.file.stream.seek(self.element.start)
        parse_basic_offsets(self.file.stream)
        return parse_fragments(self.file.stream)[1]

    def _codestream(self, frame: int) -> memoryview:
        """One frame's compressed data. The usual case, one fragment per frame, is not copied."""
        if len(self._fragments) == self.count:
            start = self._fragments[frame]
            return self.file.part(start + 8, int.from_bytes(self.file.part(start + 4, 4), "little"))
        self.file.stream.seek(self.element.start)
        return memoryview(get_frame(self.file.stream, frame, number_of_frames=self.count))
