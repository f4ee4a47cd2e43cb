"""The demo's data set: synthetic DICOM files with masks, and the table that lists them."""

from pathlib import Path

import cv2
import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import DigitalMammographyXRayImageStorageForPresentation, ExplicitVRLittleEndian, generate_uid

from monai_mammo.datasets.user_csv import EMPTY_MASK
from monai_mammo.files import write_files
from monai_mammo.imaging.synthetic import synthetic_mammogram
from monai_mammo.tables import csv_text

BITS = 12
TABLE = "cases.csv"


def write_data_set(folder: Path, patients: int, seed: int = 0) -> Path:
    """Write two breasts for each patient, and return the table. Two patients in three have a mass on one side."""
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for patient in range(patients):
        affected = "LR-"[patient % 3]
        view, inverted = str(rng.choice(["CC", "MLO"])), bool(rng.integers(2))
        for side in "LR":
            name = f"synthetic{patient:03d}_{side}{view}"
            drawn = synthetic_mammogram(rng, side=side, view=view, lesion=side == affected)
            _dicom(drawn.image, side, view, inverted).save_as(folder / f"{name}.dcm", enforce_file_format=True)
            if side == affected:
                cv2.imencode(".png", drawn.lesion.astype(np.uint8) * 255)[1].tofile(folder / f"{name}.png")
            rows.append(
                {
                    "image": f"{name}.dcm",
                    "label": int(side == affected),
                    "mask": f"{name}.png" if side == affected else EMPTY_MASK,
                    "patient_id": f"synthetic{patient:03d}",
                    "laterality": side,
                    "view": view,
                    "split": "test" if patient % 4 == 0 else "train",
                }
            )
    table = folder / TABLE
    write_files({table: csv_text({name: [row[name] for row in rows] for name in rows[0]})})
    return table


def _dicom(image: np.ndarray, side: str, view: str, inverted: bool) -> Dataset:
    file = Dataset()
    file.file_meta = FileMetaDataset()
    file.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    file.SOPClassUID, file.SOPInstanceUID = DigitalMammographyXRayImageStorageForPresentation, generate_uid()
    file.Modality, file.PresentationIntentType, file.ImageComments = "MG", "FOR PRESENTATION", "Synthetic"
    file.ImageLaterality, file.ViewPosition, file.ImagerPixelSpacing = side, view, [1.0, 1.0]
    stored = np.rint((1 - image if inverted else image) * (2**BITS - 1)).astype(np.uint16)
    file.set_pixel_data(stored, "MONOCHROME1" if inverted else "MONOCHROME2", BITS, generate_instance_uid=False)
    return file
