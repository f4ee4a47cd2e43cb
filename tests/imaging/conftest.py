import numpy as np
import pytest

from benchmarks.image_files import write_dicom
from monai_mammo.imaging.io.decoded import ReadOptions
from monai_mammo.imaging.io.load import read_image


@pytest.fixture
def decoded(tmp_path):
    """Write values as DICOM, and read the file. Capitalised keywords are tags, and the others are read options."""

    def decode(values, encoding="uncompressed", dtype=np.uint16, **keywords):
        tags = {key: keywords.pop(key) for key in list(keywords) if key[0].isupper()}
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.dcm"
        return read_image(
            write_dicom(path, np.array(values, dtype, ndmin=2), encoding, **tags), ReadOptions(**keywords)
        )

    return decode


@pytest.fixture
def shown(decoded):
    """Like `decoded`, as one row of shown values."""
    return lambda *args, **keywords: decoded(*args, **keywords).image().ravel()
