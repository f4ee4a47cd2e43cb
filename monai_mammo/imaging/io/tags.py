"""Typed access to a DICOM header. Errors name a tag and never quote it, since a header may hold anything anywhere."""

import struct

import numpy as np
from pydicom import uid
from pydicom.datadict import keyword_dict

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.decoded import Facts
from monai_mammo.imaging.io.elements import DicomFile, Element, Elements

FUNCTIONAL_GROUPS = (
    "FrameVOILUTSequence",
    "PixelValueTransformationSequence",
    "PixelMeasuresSequence",
    "FramePixelDataPropertiesSequence",
    "FrameAnatomySequence",
    "SegmentIdentificationSequence",
    "DerivationImageSequence",
)
RAW_CLASSES = (uid.DigitalMammographyXRayImageStorageForProcessing, uid.DigitalXRayImageStorageForProcessing)
VIEW_CODES = {
    "CC": ("399162004", "R-10242"),
    "MLO": ("399368009", "R-10226"),
    "ML": ("399260004", "R-10224"),
    "LM": ("399352003", "R-10228"),
    "XCCL": ("399192008", "R-1024A"),
    "XCCM": ("399101009", "R-1024B"),
    "XCC": ("399265009", "R-102CF"),
    "FB": ("399196006", "R-10244"),
    "LMO": ("399099002", "R-10230"),
    "SIO": ("399188001", "R-102D0"),
    "ISO": ("441555000", "R-40AAA"),
}
CODED_VIEWS = {code: view for view, codes in VIEW_CODES.items() for code in codes}
VIEWS = {*VIEW_CODES, "AT", "CV"}
FROM_ABOVE_OR_BELOW = {"CC", "XCC", "XCCL", "XCCM", "FB", "CV"}
SIDES = {"L": "L", "LEFT": "L", "R": "R", "RIGHT": "R"}


def damaged(keyword: str, fix: str = "Export the image again.") -> InputError:
    """The error for a tag that cannot be used."""
    return InputError(f"its {keyword} is missing or not valid. {fix}")


class Tags:
    """The tags of some data sets of one file. The first that has a tag gives its value.

    Values are read from their raw bytes: pydicom's conversion would quote a malformed value in a warning, and fails
    on the tags whose type depends on others.
    """

    def __init__(self, file: DicomFile, *datasets: Elements) -> None:
        self.file = file
        self.datasets = datasets or (file.elements,)

    def element(self, keyword: str) -> Element | None:
        """The element, unless it is absent or empty."""
        tag = keyword_dict[keyword]
        for dataset in self.datasets:
            if tag in dataset and (element := Element._make(dataset[tag])).length:
                return element
        return None

    def data(self, keyword: str) -> bytes:
        """The value's bytes."""
        element = self.element(keyword)
        return self.file.value(element) if element else b""

    def text(self, keyword: str) -> str:
        """A code string or a UID."""
        return self.data(keyword).decode("latin-1").strip(" \0").upper()

    def numbers(self, keyword: str) -> list[float]:
        """Decimal strings; NaN for one that is not a number."""
        return [_number(part) for part in self.text(keyword).split("\\") if part.strip()]

    def words(self, keyword: str) -> np.ndarray:
        """Unsigned 16-bit values."""
        data = self.data(keyword)
        return np.frombuffer(data, f"{self.file.order}u2", len(data) // 2)

    def word(self, keyword: str, default: int | None = None) -> int:
        """One unsigned 16-bit value, which is required unless it has a default."""
        data = self.data(keyword)
        if len(data) >= 2:
            return struct.unpack_from(self.file.order + "H", data)[0]
        if default is None:
            raise damaged(keyword)
        return default

    def items(self, keyword: str) -> list["Tags"]:
        """The items of a sequence."""
        element = self.element(keyword)
        return [Tags(self.file, item) for item in self.file.items(element)] if element else []

    def frame_count(self) -> int:
        """How many frames the file holds."""
        count = [*self.numbers("NumberOfFrames"), 1][0] or 1
        if not 1 <= count < 1e6:
            raise damaged("NumberOfFrames")
        return int(count)

    def of_frames(self, frames: slice) -> list["Tags"]:
        """For each frame, these tags behind the functional groups that an enhanced file keeps for that frame."""
        shared = self.items("SharedFunctionalGroupsSequence")
        return [
            Tags(self.file, *_grouped([own, *shared]), *self.datasets)
            for own in self.items("PerFrameFunctionalGroupsSequence")[frames]
        ] or [Tags(self.file, *_grouped(shared), *self.datasets)]

    def of_frame(self, frame: int) -> "Tags":
        """The tags of one frame."""
        return self.of_frames(slice(frame, frame + 1))[0]


def _grouped(groups: list[Tags]) -> list[Elements]:
    return [item.datasets[0] for group in groups for name in FUNCTIONAL_GROUPS for item in group.items(name)]


def is_raw(tags: Tags) -> bool:
    """Whether a file holds the detector's values, and not an image that is meant to be seen."""
    return tags.text("PresentationIntentType") == "FOR PROCESSING" or tags.text("SOPClassUID") in RAW_CLASSES


def read_facts(tags: Tags, voi: str = "") -> Facts:
    """The allow-list. Text is matched against known codes, never copied."""
    spacings = map(tags.numbers, ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing"))
    sides = map(tags.text, ("ImageLaterality", "FrameLaterality", "Laterality"))
    return Facts(
        voi=voi,
        spacing=next(((s[0], s[-1]) for s in spacings if len(s) in (1, 2) and all(0 < x < 1e3 for x in s)), None),
        laterality=next((SIDES[side] for side in sides if side in SIDES), ""),
        view=_view(tags),
    )


def _view(tags: Tags) -> str:
    coded = [CODED_VIEWS.get(item.text("CodeValue"), "") for item in tags.items("ViewCodeSequence")]
    named = [tags.text("ViewPosition"), *coded, tags.text("PatientOrientation")]  # CBIS-DDSM uses the last
    return next((view for view in named if view in VIEWS), "")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return float("nan")
