"""What a DICOM header says about its image and its patient, for listing a folder without decoding any pixels."""

import os
from dataclasses import dataclass
from typing import Literal

from pydicom import uid
from pydicom.charset import python_encoding

from monai_mammo.errors import InputError
from monai_mammo.imaging.io.elements import NO_PIXELS, DicomFile, is_dicom
from monai_mammo.imaging.io.mapped import read_mapped
from monai_mammo.imaging.io.tags import Tags, is_raw, read_facts

Kind = Literal["mammogram", "raw", "tomosynthesis", "other"]

TOMOSYNTHESIS_CLASSES = (
    uid.BreastTomosynthesisImageStorage,
    uid.BreastProjectionXRayImageStorageForPresentation,
    uid.BreastProjectionXRayImageStorageForProcessing,
)
BREAST_CLASSES = (
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
    *TOMOSYNTHESIS_CLASSES,
)
OTHER_X_RAYS = ("CR", "DX", "RG", "OT", "SC")  # scanned films and older devices have these modalities
SYNTHESIZED = "GENERATED_2D"  # in ImageType
MODIFIER_CODES = {  # PS3.16, CID 4015
    "cleavage": ("399161006", "R-102D2"),
    "axillary tail": ("399011000", "R-102D1"),
    "rolled lateral": ("399197002", "R-102D3"),
    "rolled medial": ("399226006", "R-102D4"),
    "rolled inferior": ("414493004", "R-102CA"),
    "rolled superior": ("415670009", "R-102C9"),
    "implant displaced": ("399209000", "R-102D5"),
    "magnification": ("399163009", "R-102D6"),
    "spot compression": ("399055006", "R-102D7"),
    "tangential": ("399110001", "R-102C2"),
}
MODIFIERS = {code: name for name, codes in MODIFIER_CODES.items() for code in codes}


@dataclass(frozen=True, slots=True)
class DicomHeader:
    """The tags that group a file into a patient, an exam and a view. Absent text is empty.

    The ids and dates are the real ones. They must not be stored or shown as they are.

    Attributes:
        kind: "mammogram" for one processed two-dimensional view. "other" covers other modalities,
            colour images and files with no image.
        acquired: the date and time, as text that sorts.
        view_modifiers: such as "spot compression". An unknown modifier is "other".
        synthesized: whether the view was computed from tomosynthesis.
    """

    kind: Kind = "mammogram"
    patient_id: str = ""
    study_uid: str = ""
    instance_uid: str = ""
    accession: str = ""
    study_date: str = ""
    acquired: str = ""
    instance_number: float = 0
    laterality: str = ""
    view: str = ""
    view_modifiers: tuple[str, ...] = ()
    synthesized: bool = False


def read_header(path: str | os.PathLike) -> DicomHeader | None:
    """Read a file's header, or return None if it is not a DICOM file.

    Raises:
        InputError: the file is empty, damaged or cannot be opened. The message names it and the cause.
    """
    return read_mapped(path, lambda file: _header(Tags(DicomFile(file))) if is_dicom(file) else None)


def _header(tags: Tags) -> DicomHeader:
    facts = read_facts(tags.of_frame(0))
    encoding = python_encoding.get(tags.text("SpecificCharacterSet"), "latin-1")

    def exact(keyword: str) -> str:
        return tags.data(keyword).decode(encoding, "backslashreplace").strip(" \0")

    def first(*keywords: str) -> str:
        return next(filter(None, map(tags.text, keywords)), "")

    modifiers = [item for view in tags.items("ViewCodeSequence") for item in view.items("ViewModifierCodeSequence")]
    return DicomHeader(
        kind=_kind(tags, facts.view),
        patient_id=exact("PatientID"),
        study_uid=exact("StudyInstanceUID"),
        instance_uid=exact("SOPInstanceUID"),
        accession=exact("AccessionNumber"),
        study_date=tags.text("StudyDate"),
        acquired=tags.text("AcquisitionDateTime")
        or first("AcquisitionDate", "ContentDate", "StudyDate") + first("AcquisitionTime", "ContentTime"),
        instance_number=next((number for number in tags.numbers("InstanceNumber") if number >= 0), 0),
        laterality=facts.laterality,
        view=facts.view,
        view_modifiers=tuple(MODIFIERS.get(item.text("CodeValue"), "other") for item in modifiers),
        synthesized=SYNTHESIZED in tags.text("ImageType"),
    )


def _kind(tags: Tags, view: str) -> Kind:
    modality, sop_class, body_part = map(tags.text, ("Modality", "SOPClassUID", "BodyPartExamined"))
    if not tags.element("PixelData"):
        is_directory = tags.element("DirectoryRecordSequence")
        if modality == "MG" or sop_class in BREAST_CLASSES or not (sop_class or is_directory):
            raise InputError(NO_PIXELS)
        return "other"
    names_the_breast = bool(view) or body_part == "BREAST"
    if modality:
        of_a_breast = modality == "MG" or (modality in OTHER_X_RAYS and names_the_breast)
    else:  # some public data sets keep almost no tags
        of_a_breast = names_the_breast or not body_part
    of_a_breast |= sop_class in BREAST_CLASSES
    if not of_a_breast or not tags.text("PhotometricInterpretation").startswith("MONOCHROME"):
        return "other"
    image_type = tags.text("ImageType")
    from_tomosynthesis = sop_class in TOMOSYNTHESIS_CLASSES or "TOMO" in image_type
    if tags.frame_count() > 1 or (from_tomosynthesis and SYNTHESIZED not in image_type):
        return "tomosynthesis"
    return "raw" if is_raw(tags) else "mammogram"
