import numpy as np
import pytest

from benchmarks.image_files import write_dicom
from monai_mammo.imaging.io.decoded import ReadOptions
from monai_mammo.imaging.io.load import read_image


@pytest.fixture
def scan_of(tmp_path):
    """Write values as DICOM, and read the file. Capitalised keywords are tags, and the others are read options."""

    def scan(values, encoding="uncompressed", dtype=np.uint16, **keywords):
        tags = {key: keywords.pop(key) for key in list(keywords) if key[0].isupper()}
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.dcm"
        return read_image(
            write_dicom(path, np.array(values, dtype, ndmin=2), encoding, **tags), ReadOptions(**keywords)
        )

    return scan


@pytest.fixture
def shown(scan_of):
    """Like `scan_of`, as one row of shown values."""
    return lambda *args, **keywords: scan_of(*args, **keywords).image().ravel()
