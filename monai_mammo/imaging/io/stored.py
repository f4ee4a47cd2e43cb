"""What the reader of each picture format returns."""

from dataclasses import dataclass, field

import numpy as np

from monai_mammo.imaging.io.decoded import Facts


@dataclass(frozen=True)
class StoredPicture:
    """A picture as its file holds it.

    Attributes:
        pixels: rows by columns, and then channels if there are several.
        white: the value of white, if the file states it.
        white_is_zero: whether the file says that it is a negative.
        indices: each pixel's place in the palette, if there is one.
    """

    pixels: np.ndarray
    white: int | None = None
    facts: Facts = field(default_factory=Facts)
    white_is_zero: bool = False
    lossy: bool = False
    indices: np.ndarray | None = None


def oriented(orientation: int | None) -> Facts:
    """The facts of a file with this EXIF or TIFF orientation. Viewers ignore one that is not valid."""
    return Facts(orientation=int(orientation) if orientation and orientation in range(1, 9) else 1)
