"""Typed access to a DICOM header. Errors name a tag and never quote it, since a header may hold anything anywhere."""

from typing import cast

import numpy as np
from pydicom import Dataset
from pydicom.dataelem import RawDataElement

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.decoded import Facts

FUNCTIONAL_GROUPS = (
    "FrameVOILUTSequence",
    "PixelValueTransformationSequence",
    "PixelMeasuresSequence",
    "FrameAnatomySequence",
)
VIEW_CODES = {
    "CC": ("399162004", "R-10242"),
    "MLO": ("399368009", "R-10226"),
    "ML": ("399260004", "R-10224"),
    "LM": ("399352003", "R-10228"),
    "XCCL": ("399192008", "R-1024A"),
}
VIEWS = {*VIEW_CODES, "XCC", "XCCM", "LMO", "FB", "SIO", "ISO", "AT", "CV"}
FROM_ABOVE_OR_BELOW = {"CC", "XCC", "XCCL", "XCCM", "FB", "CV"}
SIDES = {"L": "L", "LEFT": "L", "R": "R", "RIGHT": "R"}


def damaged(keyword: str, mend: str = "Export the image again.") -> InputError:
    """The error for a tag that cannot be used."""
    return InputError(f"its {keyword} is missing or not valid. {mend}")


class Tags:
    """The tags of some data sets, the first that has one winning.

    Values are read from their raw bytes: pydicom's conversion would quote a malformed value in a warning, and fails
    on the tags whose type depends on others.
    """

    def __init__(self, *datasets: Dataset, order: str = "<") -> None:
        self.datasets = datasets
        self.order = order

    def raw(self, keyword: str) -> RawDataElement | None:
        """The element, unless it is absent or empty."""
        found = (dataset.get_item(keyword, keep_deferred=True) for dataset in self.datasets)
        raw = (element for element in found if isinstance(element, RawDataElement) and element.value)
        return cast(RawDataElement | None, next(raw, None))

    def data(self, keyword: str) -> bytes:
        """The value's bytes."""
        element = self.raw(keyword)
        return element.value or b"" if element else b""

    def text(self, keyword: str) -> str:
        """A code string or a UID."""
        return self.data(keyword).decode("latin-1").strip(" \0").upper()

    def numbers(self, keyword: str) -> list[float]:
        """Decimal strings; NaN for one that is not a number."""
        return [_number(part) for part in self.text(keyword).split("\\") if part.strip()]

    def words(self, keyword: str) -> np.ndarray:
        """Unsigned 16-bit values."""
        data = self.data(keyword)
        return np.frombuffer(data, f"{self.order}u2", len(data) // 2)

    def word(self, keyword: str, default: int | None = None) -> int:
        """One unsigned 16-bit value, which is required unless it has a default."""
        words = self.words(keyword)
        if len(words):
            return int(words[0])
        if default is None:
            raise damaged(keyword)
        return default

    def items(self, keyword: str) -> list["Tags"]:
        """The items of a sequence."""
        found = (dataset.get(keyword) for dataset in self.datasets)
        return [Tags(item, order=self.order) for item in next(filter(None, found), ())]

    def of_frame(self, frame: int) -> "Tags":
        """These tags, behind the functional groups that an enhanced file keeps for ``frame``."""
        groups = self.items("PerFrameFunctionalGroupsSequence")[frame : frame + 1]
        groups += self.items("SharedFunctionalGroupsSequence")
        nested = [item.datasets[0] for group in groups for name in FUNCTIONAL_GROUPS for item in group.items(name)]
        return Tags(*nested, *self.datasets, order=self.order)


def read_facts(tags: Tags, voi: str) -> Facts:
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
    codes = [item.text("CodeValue") for item in tags.items("ViewCodeSequence")]
    coded = [view for view, known in VIEW_CODES.items() if set(known) & set(codes)]
    named = [tags.text("ViewPosition"), *coded, tags.text("PatientOrientation")]  # CBIS-DDSM uses the last
    return next((view for view in named if view in VIEWS), "")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return float("nan")
