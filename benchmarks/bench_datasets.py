"""Listing each data set, against the plain script that a user would write for the same items.

The tables and headers are synthetic, in each set's published layout. Neither side checks files. The scripts check no
cell, and stratify the patients in pandas, which is far quicker than scikit-learn's StratifiedGroupKFold. From 2,000
DICOM files on, we read the headers on all cores and the script does not, so the smallest size compares one core each.
"""

import hashlib
import os
import plistlib
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom

from benchmarks import fake_sets
from benchmarks.timing import Row, race
from monai_mammo import load_datalist


def records(frame: pd.DataFrame) -> list[dict]:
    patients = frame.groupby("patient_id").label.sum().sample(frac=1, random_state=0).sort_values(kind="stable").index
    folds = pd.Series(np.arange(len(patients)) % 5, patients)
    names = np.array(["test", "val", "train", "train", "train"])
    return frame.assign(split=names[frame.patient_id.map(folds)]).to_dict("records")


def mias(root: Path) -> list[dict]:
    names = ["image_id", "density", "abnormality", "severity", "x", "y", "radius"]
    rows = pd.read_csv(root / "Info.txt", sep=r"\s+", names=names)
    rows["label"] = (rows.severity == "M").astype(int)
    masks: dict[str, list] = {name: [] for name in rows.image_id}
    for row in rows.dropna().itertuples():
        masks[row.image_id].append({"circle": [row.x, 1023 - row.y, row.radius]})
    frame = rows.sort_values("label").drop_duplicates("image_id", keep="last")
    number = frame.image_id.str[3:].astype(int)
    frame = frame.assign(image=f"{root}/" + frame.image_id + ".pgm", patient_id=(number + 1) // 2, view="MLO")
    return records(frame.assign(laterality=np.where(number % 2, "R", "L"), mask=frame.image_id.map(masks)))


def cbis_ddsm(root: Path) -> list[dict]:
    tables = [pd.read_csv(path).rename(columns={"breast density": "breast_density"}) for path in root.glob("*_set.csv")]
    rows = pd.concat(tables, ignore_index=True)
    places = pd.read_csv(root / "metadata.csv", index_col="Series UID")["File Location"].str.replace("\\", "/")

    def files(column: str) -> list[list[str]]:
        folders = f"{root}/" + rows[column].str.split("/").str[2].map(places)
        return [[f"{f}/{name}" for name in os.listdir(f)] if os.path.isdir(f) else [f] for f in folders]

    rows["image"] = [found[0] for found in files("image file path")]
    rows["label"] = (rows.pathology == "MALIGNANT").astype(int)
    masks: dict[str, list] = {}
    for image, found in zip(rows.image, files("ROI mask file path")):
        masks.setdefault(image, []).append({"one_of": found})
    frame = rows.sort_values("label").drop_duplicates("image", keep="last")
    frame = frame.assign(mask=frame.image.map(masks), image_id=frame["image file path"].str.split("/").str[0])
    return records(frame.drop(columns=["image file path", "cropped image file path", "ROI mask file path"]))


def vindr(root: Path) -> list[dict]:
    frame = pd.read_csv(root / "breast-level_annotations.csv")
    boxes: dict[str, list] = {name: [] for name in frame.image_id}
    for row in pd.read_csv(root / "finding_annotations.csv").dropna(subset="xmin").itertuples():
        boxes[row.image_id].append([row.xmin, row.ymin, row.xmax, row.ymax])
    frame["image"] = f"{root}/images/" + frame.study_id + "/" + frame.image_id + ".dicom"
    frame["label"] = frame.breast_birads.isin(["BI-RADS 4", "BI-RADS 5"]).astype(int)
    return records(frame.assign(patient_id=frame.study_id, boxes=frame.image_id.map(boxes)))


def rsna(root: Path) -> list[dict]:
    frame = pd.read_csv(root / "train.csv", dtype={"patient_id": str, "image_id": str})
    image = f"{root}/train_images/" + frame.patient_id + "/" + frame.image_id + ".dcm"
    return records(frame.assign(image=image, label=frame.cancer))


def csv(root: Path) -> list[dict]:
    frame = pd.read_csv(root / "cases.csv", dtype={"patient_id": str})
    return records(frame.assign(image_id=frame.image, image=f"{root}/" + frame.image))


def inbreast(root: Path) -> list[dict]:
    def outlines(name: int) -> list:
        path = root / "AllXML" / f"{name}.xml"
        regions = plistlib.loads(path.read_bytes())["Images"][0]["ROIs"] if path.exists() else []
        return [[tuple(map(float, point[1:-1].split(","))) for point in region["Point_px"]] for region in regions]

    frame = pd.read_csv(root / "INbreast.csv", sep=";")
    names = frame["File Name"].map({int(name.split("_")[0]): name for name in os.listdir(root / "AllDICOMs")})
    frame = frame.assign(image=f"{root}/AllDICOMs/" + names, patient_id=names.str.split("_").str[1])
    return records(frame.assign(label=(frame["Bi-Rads"] >= "4").astype(int), mask=frame["File Name"].map(outlines)))


def cmmd(root: Path) -> list[dict]:
    rows = []
    for path in root.glob("CMMD/*/*/*/*.dcm"):
        header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=["ImageLaterality", "ViewCodeSequence"])
        rows.append((str(path), path.parts[-4], header.ImageLaterality, header.ViewCodeSequence[0].CodeValue))
    images = pd.DataFrame(rows, columns=["image", "ID1", "LeftRight", "view"])
    frame = images.merge(pd.read_excel(root / "CMMD_clinicaldata_revision.xlsx"))
    return records(frame.assign(patient_id=frame.ID1, label=(frame.classification == "Malignant").astype(int)))


def dicom(root: Path) -> list[dict]:
    ids = {"patient_id": "PatientID", "study_id": "StudyInstanceUID", "image_id": "SOPInstanceUID"}
    tags = [*ids.values(), "Modality", "PresentationIntentType", "NumberOfFrames", "ImageLaterality", "ViewPosition"]
    rows = []
    for folder, _, names in os.walk(root):
        for path in (f"{folder}/{name}" for name in names):
            header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=tags)
            raw = header.get("PresentationIntentType") == "FOR PROCESSING"
            if header.Modality == "MG" and not raw and header.get("NumberOfFrames", 1) == 1:
                row = {name: hashlib.sha256(header.get(tag).encode()).hexdigest() for name, tag in ids.items()}
                rows.append(row | {"image": path, "laterality": header.ImageLaterality, "view": header.ViewPosition})
    return records(pd.DataFrame(rows).assign(label=0))


# The middle size is the real set's. MIAS numbers its films with three digits, so 998 is the most it can have.
# Ten times CBIS-DDSM would be 200,000 folders, which take minutes to create and to remove.
SIZES = {
    mias: (32, 322, 998),
    cbis_ddsm: (310, 3103),
    vindr: (2000, 20_000, 200_000),
    rsna: (5470, 54_706, 547_060),
    inbreast: (40, 410, 4100),
    cmmd: (520, 5202),
    csv: (400, 4000, 40_000),
    dicom: (500, 5000, 50_000),
}
MEMORY_SIZES = (500, 5000)  # tracing is too slow for more


def bytes_per_file(call: Callable[[], list]) -> float:
    tracemalloc.start()
    count = len(call())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / count


def run() -> Iterator[Row]:
    for script, sizes in SIZES.items():
        name = script.__name__
        peer = "pydicom script" if script in (cmmd, dicom) else "pandas script"
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                (root := Path(folder) / name).mkdir()
                getattr(fake_sets, name)(root, size, seed=7)
                if script is cbis_ddsm:  # both sides must look into the folders, since no table has the files' names
                    fake_sets.tcia_files(root)
                ours = partial(load_datalist, name, root, check_files=False, key_file=Path(folder) / "key")
                yield race(f"load_datalist, {name}", f"{size:,} images", ours, {peer: partial(script, root)})
                if script is dicom and size in MEMORY_SIZES:
                    peak = bytes_per_file(ours) / 1000
                    yield Row("load_datalist, dicom: memory per file", f"{size:,} images", peak, goal=None, unit="kB")
