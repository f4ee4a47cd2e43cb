"""Ids: numbering them, matching them between tables, and what stands in where there are none."""

import os
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from unicodedata import normalize

import numpy as np

from monai_mammo.tables.cells import unwrapped

# The other names of ids that loops and datalists accept. Tables of predictions accept all of `columns.ALIASES`.
ALIASES = {"laterality": "side", "study_id": "exam_id", "patient_id": "subject_id"}
# An image file's extension, the ".0" of a number that became a float, and leading zeros that a spreadsheet dropped.
DECORATION = re.compile(r"\.(dcm|dicom|png|jpe?g|tiff?|pgm|npy|nii(\.gz)?)$|(?<=\d)\.0$|^0+(?=\d+$)")


def factorize(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A code for each value, and the distinct values."""
    import pandas as pd  # slow to import, and plain arrays of labels and scores never need it

    codes, distinct = pd.factorize(values)
    if len(codes) and codes.min() < 0:  # asking for this at once costs a pass over every column that has no gap
        return pd.factorize(values, use_na_sentinel=False)
    return codes, distinct


def combined_codes(columns: Iterable[np.ndarray]) -> np.ndarray:
    """From several columns of codes, one code per row, equal where all of them are."""
    return reduce(lambda codes, more: factorize(codes * (more.max(initial=0) + 1) + more)[0], columns)


def matching_codes(wanted: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A code for each id of `wanted` and then of `known`, equal where the ids are.

    If some of `wanted` are not found as they are written, letter case, `DECORATION` and the folders that only one side
    has are ignored, provided that no two ids of one side then become equal.
    """
    codes, ids = factorize(np.concatenate([wanted, known]))
    sides = [np.bincount(part, minlength=len(ids)) > 0 for part in (codes[: len(wanted)], codes[len(wanted) :])]
    if (sides[0] <= sides[1]).all():
        return codes
    paths = [normalize("NFC", unwrapped(text)).casefold().replace("\\", "/").split("/") for text in ids]
    depth = min(map(len, paths))
    plain = factorize(np.array([DECORATION.sub("", "/".join(path[-depth:])) for path in paths], dtype=object))[0]
    return plain[codes] if all(np.bincount(plain[side], minlength=1).max() <= 1 for side in sides) else codes


def file_ids(paths: Sequence[str], whole_path: bool = False) -> list[str]:
    """File names as ids. Folders can hold a patient's name, so where they distinguish files a checksum stands in.

    The checksum is of the path below the files' common folder, so that a data set can move. A loop sees only a part of
    a data set, such as one fold, and needs that of the `whole_path`.
    """
    names = {path: os.path.basename(path) for path in paths}
    if len(set(names.values())) < len(names):
        uses = Counter(names.values())
        root = len(os.path.dirname(os.path.commonprefix(list(names))))
        for path, name in names.items():
            if uses[name] > 1:
                summed = os.path.abspath(path) if whole_path else path[root:]
                names[path] = f"{name}~{zlib.crc32(os.fsencode(summed)):08x}"
    return [names[path] for path in paths]
