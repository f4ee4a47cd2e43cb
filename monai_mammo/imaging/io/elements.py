"""Finding the elements of a DICOM file. pydicom reads each element, and this file follows the sequences.

pydicom's own `dcmread` is not used. It builds a `Dataset` for each item of each sequence, which is most of its time.
It also inflates and parses without a limit, and quotes a damaged header, patient and all, in its warnings.
"""

import io
import struct
import zlib
from itertools import repeat
from mmap import mmap
from typing import BinaryIO, NamedTuple, cast

from pydicom import uid
from pydicom.filereader import data_element_generator

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.decoded import TRUNCATED

LAST_META_TAG, TRANSFER_SYNTAX, CHARACTER_SET, PIXEL_DATA = 0x0002FFFF, 0x00020010, 0x00080005, 0x7FE00010
ITEM, END_OF_SEQUENCE = (0xFFFE, 0xE000), (0xFFFE, 0xE0DD)
UNDEFINED_LENGTH = 0xFFFFFFFF
MOST_ELEMENTS = 200_000  # a mammogram has a few hundred, and tomosynthesis about a hundred per frame
LARGEST_DEFLATED_HEADER = 1 << 24
NO_PIXELS = "it has no pixel data: it is truncated, or not an image. Copy it again, or leave it out."


class Element(NamedTuple):
    """Where a value lies. A sequence of undefined length has its items too, since they had to be read to pass it."""

    vr: str | None
    start: int
    length: int
    items: "list[Elements] | None" = None


# By tag. The fields are those of `Element`, which is made only for the few that are read.
Elements = dict[int, tuple[str | None, int, int, "list[Elements] | None"]]


def is_dicom(data: mmap) -> bool:
    """Whether a file has DICOM's mark or, like some old ones, starts at once with its first group of tags."""
    return data[128:132] == b"DICM" or (data[:2] in (b"\x02\0", b"\x08\0") and data[3:4] == b"\0")


class DicomFile:
    """A file's transfer syntax, and its top-level elements up to the pixels.

    Attributes:
        order: "<" for little-endian numbers, and ">" for big-endian ones.
    """

    def __init__(self, file: mmap) -> None:
        self.stream, self.data = cast(BinaryIO, file), memoryview(file)
        self.order = "<"
        self._allowance = repeat(1, MOST_ELEMENTS)
        self._deflated: memoryview | None = None
        self.stream.seek(132 if file[128:132] == b"DICM" else 0)
        syntax = self._elements(False, len(file), LAST_META_TAG).get(TRANSFER_SYNTAX)
        self.syntax: str = uid.ImplicitVRLittleEndian
        if syntax:
            self.syntax = self.value(Element(*syntax)).decode("latin-1").strip(" \0") or self.syntax
        if self.syntax == uid.ExplicitVRBigEndian:
            self.order = ">"
        elif self.syntax == uid.DeflatedExplicitVRLittleEndian:
            self._deflated = self.data[self.stream.tell() :]
            header = _inflate(self._deflated, 0, LARGEST_DEFLATED_HEADER)
            self.stream, self.data = io.BytesIO(header), memoryview(header)
        # Some files state the wrong syntax. The first element shows whether types are spelt out.
        first_type = bytes(self.data[self.stream.tell() + 4 :][:2])
        self.elements = self._elements(not (first_type.isalpha() and first_type.isupper()), len(self.data))

    def value(self, element: Element) -> bytes:
        """A short value's bytes."""
        return b"" if element.length == UNDEFINED_LENGTH else bytes(self.data[element.start :][: element.length])

    def part(self, start: int, size: int) -> memoryview:
        """Bytes of the pixels, which are not copied unless they must be inflated."""
        part = self.data[start : start + size]
        if len(part) < size and self._deflated is not None:
            part = memoryview(_inflate(self._deflated, start, size))
        if len(part) < size:
            raise InputError(TRUNCATED)
        return part

    def items(self, sequence: Element) -> list[Elements]:
        """The items of a sequence."""
        if sequence.items is not None:
            return sequence.items
        self.stream.seek(sequence.start)
        items: list[Elements] = []
        while self.stream.tell() < sequence.start + sequence.length:
            self._count_one()
            group, number, length = struct.unpack(self.order + "HHI", self.stream.read(8))
            if (group, number) == END_OF_SEQUENCE:
                break
            if (group, number) != ITEM:
                raise InputError("a sequence in its header is damaged or truncated. Copy or export it again.")
            end = self.stream.tell() + length
            if sequence.vr not in ("OB", "OW"):  # those are the compressed fragments of an icon
                items.append(self._elements(sequence.vr in (None, "UN"), end, UNDEFINED_LENGTH))
            if length != UNDEFINED_LENGTH:
                self.stream.seek(end)
        return items

    def _elements(self, implicit: bool, end: int, last_tag: int = PIXEL_DATA) -> Elements:
        """The elements from here to the position `end`, the end of this item, or `last_tag`."""
        found: Elements = {}
        passed_by_us: list[int] = []
        tell, allowance = self.stream.tell, self._allowance

        def note(tag: int, vr: str | None, length: int) -> bool:
            """Record an element. True stops pydicom before its value."""
            tag, start = int(tag), tell()
            if start > end or not 0 < tag <= last_tag or not next(allowance, 0):
                return True  # the tag 0 is the zeros of an unfinished download
            found[tag] = vr, start, length, None
            if tag != last_tag and (length == UNDEFINED_LENGTH or tag == CHARACTER_SET):
                passed_by_us.append(tag)
                return True
            return tag == last_tag

        while tell() < end:
            # No element has the tag 0, so pydicom passes over every value without copying it.
            next(data_element_generator(self.stream, implicit, self.order == "<", note, specific_tags=[0]), None)
            self._count_one()
            if not passed_by_us:
                break
            element = Element(*found[tag := passed_by_us.pop()])
            if element.length == UNDEFINED_LENGTH:
                found[tag] = *element[:3], self.items(element)
            else:
                self.stream.seek(element.start + element.length)
        return found

    def _count_one(self) -> None:
        if not next(self._allowance, 0):
            raise InputError(f"its header has over {MOST_ELEMENTS:,} elements. It is damaged, or not a mammogram.")


def _inflate(deflated: memoryview, start: int, size: int) -> bytes:
    """Up to `size` inflated bytes from `start` on. What lies before them is not kept."""
    inflater, parts, at, step = zlib.decompressobj(-zlib.MAX_WBITS), [], 0, 1 << 14
    for offset in range(0, len(deflated), step):
        part = inflater.decompress(deflated[offset : offset + step])
        parts.append(part[max(start - at, 0) : start + size - at])
        at += len(part)
        if at >= start + size or inflater.eof:
            break
    return b"".join(parts)
