"""Finding the files of a series in a download from The Cancer Imaging Archive (TCIA).

TCIA's older Data Retriever writes `metadata.csv`, which gives the folder of each series. The newer one writes
`metadata/metadata.csv`, which does not, and puts the files in `<collection>/<subject>/<study>/<series>/`.
"""

import os
from pathlib import Path
from typing import NamedTuple

from monai_mammo.datasets.listing import filled, find, read_rows

Series = tuple[str, int, str]  # its folder, the number of files that it should hold, and its subject


class Download(NamedTuple):
    base: Path  # the folder that holds the collection's folder
    series: dict[str, Series] | None  # by UID; None if the newer retriever wrote it


def find_download(root: Path) -> Download | None:
    """The download in `root` or one level below it; None if there is no metadata file."""
    path = find(root, "metadata.csv") or find(root, "metadata/metadata.csv")
    if path is None:
        return None
    table = read_rows(path, needs=[("Series UID", "SeriesInstanceUID")])
    base = path.parent.parent if path.parent.name == "metadata" else path.parent
    if "File Location" not in table:
        return Download(base, None)
    prefix = f"{base}/"
    folders = [prefix + place.replace("\\", "/").removeprefix("./") for place in filled(table, "File Location")]
    sizes = table.numbers("Number of Images").astype(int).tolist()
    subjects = table.text("Subject ID") if "Subject ID" in table else [""] * len(table)
    return Download(base, dict(zip(table.text("Series UID"), zip(folders, sizes, subjects))))


def series_files(folder: str, size: int = 1, suffix: str = ".dcm") -> list[str]:
    """The files of a series. A file that is absent gets the name that it should have, so that it can be reported."""
    try:  # "._" files are macOS's notes on the real ones
        files = [f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(suffix) and name[0] != "."]
    except OSError:
        files = []
    files.sort()
    if len(files) < size:
        absent = [file for number in range(1, size + 1) if (file := f"{folder}/1-{number}{suffix}") not in files]
        files += absent[: size - len(files)]
    return files
