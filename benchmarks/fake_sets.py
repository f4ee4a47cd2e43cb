"""Synthetic tables in each data set's published layout, for tests and benchmarks. None has real images."""

import io
import plistlib
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import image_files


def mias(root: Path, images: int, seed: int = 0) -> Path:
    rng = np.random.default_rng(seed)
    lines = []
    for number in range(1, images + 1):
        x, y, radius = *rng.integers(200, 800, 2), rng.integers(5, 90)
        finding = rng.choice(["NORM ", f"CIRC B {x} {y} {radius}", f"SPIC M {x} {y} {radius}"], p=[0.6, 0.2, 0.2])
        lines.append(f"mdb{number:03d} {rng.choice(list('FGD'))} {finding}\n")
    (root / "Info.txt").write_text("".join(lines))
    return root


def _views(images: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The patient's number, the side and the view of four views per patient."""
    index = np.arange(images)
    return index // 4, np.array(["L", "R"])[index // 2 % 2], np.array(["CC", "MLO"])[index % 2]


def _by_breast(values: np.ndarray, images: int) -> np.ndarray:
    return np.repeat(values, 2)[:images]


def rsna(root: Path, images: int, seed: int = 0, prevalence: float = 0.02) -> Path:
    rng = np.random.default_rng(seed)
    patient, side, view = _views(images)
    cancer = _by_breast(rng.random(images) < prevalence, images).astype(int)
    columns = {
        "site_id": patient % 2 + 1,
        "patient_id": patient * 7 + 5,
        "image_id": rng.choice(2**31, images, replace=False),
        "laterality": side,
        "view": view,
        "age": np.where(patient % 9 == 1, np.nan, 40 + patient % 45),
        "cancer": cancer,
        "biopsy": cancer,
        "invasive": cancer,
        "BIRADS": rng.choice([0, 1, 2, np.nan], images),
        "implant": 0,
        "density": rng.choice(["A", "B", "C", "D", ""], images),
        "machine_id": rng.choice([21, 29, 48, 49], images),
        "difficult_negative_case": rng.random(images) < 0.14,
    }
    pd.DataFrame(columns).to_csv(root / "train.csv", index=False)
    return root


def vindr(root: Path, images: int, seed: int = 0) -> Path:
    rng = np.random.default_rng(seed)
    study, side, view = _views(images)
    birads = _by_breast(rng.choice([1, 2, 3, 4, 5], images, p=[0.6, 0.23, 0.07, 0.06, 0.04]), images)
    names = np.array([rng.bytes(16).hex() for _ in range(images)])
    columns = {
        "study_id": names[study],
        "series_id": names[study],
        "image_id": names[::-1],
        "laterality": side,
        "view_position": view,
        "height": 3518,
        "width": 2800,
        "breast_birads": [f"BI-RADS {number}" for number in birads],
        "breast_density": [f"DENSITY {letter}" for letter in rng.choice(list("ABCD"), images)],
    }
    split = np.where(study % 5 == 4, "test", "training")
    pd.DataFrame(columns).assign(split=split).to_csv(root / "breast-level_annotations.csv", index=False)
    found = birads > 2
    x, y = np.where(found, rng.uniform(-20, 2700, (2, images)).round(2), np.nan)
    findings = {
        "finding_categories": np.where(found, "['Mass', 'Skin Retraction']", "['No Finding']"),
        "finding_birads": np.where(found, columns["breast_birads"], ""),
        **{"xmin": x, "ymin": y, "xmax": x + 200, "ymax": y + 150, "split": split},
    }
    pd.DataFrame(columns | findings).to_csv(root / "finding_annotations.csv", index=False)
    return root


def cbis_ddsm(root: Path, images: int, seed: int = 0) -> Path:
    rng = np.random.default_rng(seed)
    tables: dict[str, list[dict]] = {}
    series = []
    for number, (patient, side, view) in enumerate(zip(*_views(images))):
        kind, split = ("mass", "calc")[patient % 2], "test" if patient // 2 % 5 == 1 else "train"
        side = {"L": "LEFT", "R": "RIGHT"}[side]
        case = f"{kind.title()}-{'Test' if split == 'test' else 'Training'}_P_{patient:05d}_{side}_{view}"
        names = [case, *(f"{case}_{lesion + 1}" for lesion in range(1 + (number % 7 == 0)))]
        uids = [f"1.2.826.0.1.{rng.integers(10**17)}{rng.integers(10**17)}" for _ in names]
        series += [
            (uid, name, 1 + (name != case), f"./CBIS-DDSM/{name}/study/series") for name, uid in zip(names, uids)
        ]
        for name, uid in zip(names[1:], uids[1:]):
            row = {
                "patient_id": f"P_{patient:05d}",
                "breast_density" if kind == "mass" else "breast density": patient % 4 + 1,
                "left or right breast": side,
                "image view": view,
                "assessment": rng.integers(6),
                "pathology": ("BENIGN", "BENIGN_WITHOUT_CALLBACK", "MALIGNANT")[rng.integers(3)],
                "image file path": f"{case}/1.2.3/{uids[0]}/000000.dcm",
                "cropped image file path": f"{name}/1.2.3/{uid}/000000.dcm",
                "ROI mask file path": f"{name}/1.2.3/{uid}/000001.dcm\n",
            }
            tables.setdefault(f"{kind}_case_description_{split}_set.csv", []).append(row)
    for name, rows in tables.items():
        pd.DataFrame(rows).to_csv(root / name, index=False)
    metadata = pd.DataFrame(series, columns=["Series UID", "Subject ID", "Number of Images", "File Location"])
    metadata.to_csv(root / "metadata.csv", index=False)
    return root


def csv(root: Path, images: int, seed: int = 0) -> Path:
    rng = np.random.default_rng(seed)
    patient, side, view = _views(images)
    columns = {
        "image": [f"images/{number:07d}.dcm" for number in range(images)],
        "label": _by_breast(rng.random(images) < 0.2, images).astype(int),
        "patient_id": [f"{number:06d}" for number in patient],
        "laterality": side,
        "view": view,
        "site": np.array(["Zürich", "Leeds"])[patient % 2],
    }
    pd.DataFrame(columns).to_csv(root / "cases.csv", index=False)
    return root


def inbreast(root: Path, images: int, seed: int = 0) -> Path:
    """The image files are empty: only their names are read."""
    rng = np.random.default_rng(seed)
    for folder in ("AllDICOMs", "AllXML"):
        (root / folder).mkdir()
    grades = _by_breast(rng.choice(["1", "2", "3", "4a", "4c", "5", "6"], images), images)
    lines = ["Patient ID;Patient age;Laterality;View;Acquisition date;File Name;ACR;Bi-Rads"]
    for name, (patient, side, view, grade) in enumerate(zip(*_views(images), grades), 20586908):
        lines.append(f"removed;removed;{side};{view};201001;{name};{patient % 4 + 1};{grade}")
        (root / "AllDICOMs" / f"{name}_{patient:016x}_MG_{side}_{view[:2]}_ANON.dcm").touch()
        if grade != "1":
            sizes = [rng.integers(20, 200), *[1] * rng.integers(20)]  # a mass, and calcifications of one point each
            write_outlines(root / "AllXML" / f"{name}.xml", [rng.uniform(0, 2500, (size, 2)) for size in sizes])
    (root / "INbreast.csv").write_bytes("\r\n".join(lines).encode())
    return root


def write_outlines(path: Path, outlines: list) -> None:
    """An outline file as OsiriX writes it."""
    regions = [{"Name": "Mass", "Point_px": [f"({x:f}, {y:f})" for x, y in points]} for points in outlines]
    path.write_bytes(plistlib.dumps({"Images": [{"ImageIndex": 0, "ROIs": regions}]}))


def dicom(root: Path, images: int, seed: int = 0) -> Path:
    """A hospital's export: a folder per patient, and tiny images under headers of a realistic size."""
    header = image_files.dicom(np.zeros((8, 8), np.uint16), PatientName="Synthetic^Patient", Manufacturer="Synthetic")
    block = header.private_block(0x0019, "SYNTHETIC", create=True)
    for number in range(100):  # real mammograms have 100 to 200 tags
        block.add_new(number, "DS", f"{number}.5")
    header.ViewCodeSequence = [image_files.dataset(CodeValue="R-10226", ViewModifierCodeSequence=[])]
    # Writing one file and changing its bytes is a hundred times faster than pydicom.
    header.update({"PatientID": "PPPPPPPP", "ImageLaterality": "Q", "ViewPosition": "VVVV", "StudyDate": "20200101"})
    header.update({"StudyInstanceUID": "2.25.1111111111111", "SOPInstanceUID": "2.25.2222222222222"})
    header.save_as(template := io.BytesIO(), enforce_file_format=True)
    for number, (patient, side, view) in enumerate(zip(*_views(images))):
        values = {
            "PPPPPPPP": f"{patient + seed:08}",
            "CS\x02\0Q ": f"CS\x02\0{side} ",
            "VVVV": f"{view:4}",
            "1111111111111": f"1{patient:012}",
            "2222222222222": f"2{number:012}",
        }
        data = template.getvalue()
        for old, new in values.items():
            data = data.replace(old.encode(), new.encode())
        (root / f"{patient:06}").mkdir(exist_ok=True)
        (root / f"{patient:06}" / f"1-{number % 4 + 1}.dcm").write_bytes(data)
    return root


def cmmd(root: Path, images: int, seed: int = 0) -> Path:
    """Both breasts of every patient have a label. The last patient may have fewer images."""
    (export := root / "export").mkdir()
    series = []
    for folder in sorted(dicom(export, images).iterdir()):
        place = f"CMMD/D1-{folder.name}/study/series"
        series.append((f"2.25.1{folder.name}", f"D1-{folder.name}", len(list(folder.iterdir())), place))
        (root / place).parent.mkdir(parents=True)
        folder.rename(root / place)
    metadata = pd.DataFrame(series, columns=["Series UID", "Subject ID", "Number of Images", "File Location"])
    metadata.to_csv(root / "metadata.csv", index=False)
    breasts = pd.DataFrame({"ID1": metadata["Subject ID"].repeat(2), "LeftRight": ["L", "R"] * len(series)})
    classes = np.random.default_rng(seed).choice(["Benign", "Malignant"], len(breasts))
    breasts = breasts.assign(Age=50, number=2, abnormality="mass", classification=classes, subtype="")
    breasts.to_excel(root / "CMMD_clinicaldata_revision.xlsx", index=False)
    return root


def tcia_files(root: Path) -> None:
    """An empty file for each that `metadata.csv` lists."""
    metadata = pd.read_csv(root / "metadata.csv")
    for place, count in zip(metadata["File Location"], metadata["Number of Images"]):
        (root / place).mkdir(parents=True)
        for number in range(1, count + 1):
            (root / place / f"1-{number}.dcm").touch()
