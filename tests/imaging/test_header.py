"""Reading a DICOM header without its pixels."""

import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import uid

from benchmarks.image_files import dataset, write_dicom
from monai_mammo.errors import InputError
from monai_mammo.imaging.io.header import DicomHeader, read_header

PIXELS = np.zeros((4, 4), np.uint16)
CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage}


def test_the_tags_that_group_a_file(tmp_path):
    modifiers = [dataset(CodeValue="399055006"), dataset(CodeValue="JANE DOE")]
    tags = {
        "SpecificCharacterSet": "ISO_IR 192",
        "PatientID": "Pö 7",
        "StudyInstanceUID": "1.2.4",
        "AccessionNumber": "a1",
        "StudyDate": "20200102",
        "AcquisitionTime": "0930",
        "InstanceNumber": 3,
        "ImageLaterality": "R",
        "ViewCodeSequence": [dataset(CodeValue="R-10226", ViewModifierCodeSequence=modifiers)],
    }
    assert read_header(write_dicom(tmp_path / "a", PIXELS, **tags)) == DicomHeader(
        "mammogram",
        "Pö 7",
        "1.2.4",
        "1.2.3",
        "a1",
        "20200102",
        "202001020930",
        3,
        "R",
        "MLO",
        ("spot compression", "other"),
    )


@pytest.mark.parametrize(
    ("tags", "kind"),
    [
        ({"Modality": "", **CAPTURE}, "mammogram"),
        ({"Modality": "RG", "ViewPosition": "MLO", **CAPTURE}, "mammogram"),
        ({"ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]}, "mammogram"),
        ({"PresentationIntentType": "FOR PROCESSING"}, "raw"),
        ({"NumberOfFrames": 40}, "tomosynthesis"),
        ({"SOPClassUID": uid.BreastTomosynthesisImageStorage}, "tomosynthesis"),
        ({"Modality": "CR", "BodyPartExamined": "CHEST", **CAPTURE}, "other"),
        ({"Modality": "MR", "BodyPartExamined": "BREAST", **CAPTURE}, "other"),
        ({"Modality": "SEG", "SOPClassUID": uid.SegmentationStorage}, "other"),
        ({"PhotometricInterpretation": "RGB"}, "other"),
    ],
)
def test_kinds(tmp_path, tags, kind):
    assert read_header(write_dicom(tmp_path / "a", PIXELS, **tags)).kind == kind


def test_foreign_and_truncated_files(tmp_path):
    (path := tmp_path / "a").write_text("notes")
    assert read_header(path) is None
    whole = Path(write_dicom(path, PIXELS, PatientID="7")).read_bytes()
    for end in range(140, len(whole) - PIXELS.nbytes, 3):
        path.write_bytes(whole[:end])
        with pytest.raises(InputError, match="a: .*truncated"):
            read_header(path)


def test_memory_does_not_grow_with_the_file(tmp_path):
    path = write_dicom(tmp_path / "a", np.zeros((2000, 2000), np.uint16), EncapsulatedDocument=bytes(4_000_000))
    tracemalloc.start()
    read_header(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000


def test_the_files_that_come_with_pydicom_agree_with_it():
    """They have every syntax, private and nested sequences, and many faults of real writers."""
    paths = sorted((Path(pydicom.__file__).parent / "data" / "test_files").glob("*.dcm"))
    compared = 0
    for path in (path for path in paths if "truncated" not in path.name):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            theirs = pydicom.dcmread(path, force=True)
            right = [str(theirs.get(name) or "") for name in ("PatientID", "StudyInstanceUID", "SOPInstanceUID")]
        if "SOPClassUID" in theirs and (ours := read_header(path)):
            assert [ours.patient_id, ours.study_uid, ours.instance_uid] == right, path.name
            compared += 1
    assert compared > 50
