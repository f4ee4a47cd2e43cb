"""The ids of images: their usual column names, and what stands in where there are none."""

import os
import zlib
from collections import Counter
from collections.abc import Sequence

ALIASES = {"laterality": "side", "study_id": "exam_id", "patient_id": "subject_id"}


def file_ids(paths: Sequence[str]) -> list[str]:
    """File names as ids. Folders can hold a patient's name, so where they distinguish files a checksum stands in."""
    names = {path: os.path.basename(path) for path in paths}
    if len(set(names.values())) < len(names):
        uses = Counter(names.values())
        root = len(os.path.dirname(os.path.commonprefix(list(names))))
        for path, name in names.items():
            if uses[name] > 1:
                names[path] = f"{name}~{zlib.crc32(os.fsencode(path[root:])):08x}"
    return [names[path] for path in paths]
