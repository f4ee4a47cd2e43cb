import numpy as np
import pytest

from benchmarks.image_files import write_dicom
from monai_mammo.imaging.synthetic import synthetic_mammogram

ENCODINGS = ["uncompressed", "JPEG 2000", "RLE", "lossless JPEG"]


def write_export(root, count, shape=(200, 160)):
    """Synthetic views that all have one file name, in folders that name their patients. The second is very dim."""
    views = []
    for number in range(count):
        side = "LR"[number % 2]
        views.append(synthetic_mammogram(np.random.default_rng(number), shape, side=side, lesion=True))
        (root / f"Roe_Jane_{number}").mkdir(parents=True)
        write_dicom(
            root / f"Roe_Jane_{number}" / "1-1.dcm",
            (views[-1].image * (50 if number == 1 else 4095)).astype(np.uint16),
            ENCODINGS[number % 4],
            SOPInstanceUID=f"2.25.31415{number}",
            PatientName="Roe^Jane",
            PatientID=f"MRN5550{number // 2}",
            ImageLaterality=side,
            ViewPosition="MLO",
            PixelSpacing=[0.5, 0.5],
        )
    return views


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def export(tmp_path):
    write_export(tmp_path / "export", 4)
    return tmp_path / "export"
