"""From a data set's listing to the items of one split."""

import os
from collections.abc import Sequence
from importlib import import_module
from itertools import chain, repeat
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from monai_mammo.datasets.label_rules import apply_rule, rule_field, rule_text
from monai_mammo.datasets.listing import UNKNOWN, Listing, warn
from monai_mammo.datasets.patients import padding_keys, unify
from monai_mammo.datasets.splits import DROPPED, SPLITS, assign_splits, in_order
from monai_mammo.errors import InputError, counted, listing, option, unknown
from monai_mammo.tables.table import column_key

__all__ = ["READERS", "load_datalist", "read_listing", "rule_text", "to_items"]

# Each name's module, which is imported only when it is used: those that read DICOM headers are slow to import.
READERS = {name: name for name in ("mias", "cbis_ddsm", "vindr", "rsna", "inbreast", "cmmd")}
READERS |= {"cbis_ddsm_mass": "cbis_ddsm", "cbis_ddsm_calc": "cbis_ddsm", "csv": "user_csv", "dicom": "dicom_folder"}
Columns = dict[str, np.ndarray]


def load_datalist(
    name: str,
    root: str | os.PathLike,
    split: str | Sequence[str] | None = None,
    check_files: bool = True,
    *,
    label: str | None = None,
    fold: int = 0,
    folds: int = 5,
    seed: int = 0,
    lesions: bool = True,
    columns: str | Sequence[str] = (),
    labels: str | os.PathLike | None = None,
    key_file: str | os.PathLike | None = None,
) -> list[dict[str, Any]]:
    """List a data set with one dictionary per image, ready for a MONAI dataset and data loader.

    Args:
        name: A public data set: `mias`, `cbis_ddsm` (or `cbis_ddsm_mass`, `cbis_ddsm_calc`), `vindr`, `rsna`,
            `inbreast` or `cmmd`. Or `csv` for your own table or a manifest, or `dicom` for a folder of DICOM files.
        root: The folder of the download or of the DICOM files. For `csv`, the table.
        split: `train`, `val`, `test`, several of them, or None for every image.
        check_files: Report missing files now, all together.
        label: Which images get label 1, as `field=value,value` (`birads=3,4,5`), or `abnormal` on MIAS. By default,
            the malignant ones; on VinDr-Mammo and INbreast, BI-RADS 4 and above.
        fold: The fold that is the test set. The next fold is the validation set. An official test set stays whole,
            and then `fold` is the validation set.
        folds: How many folds the patients are split into.
        seed: The seed of that split.
        lesions: Include `mask`, `boxes` and `mask_known`. Without them, mask files may be absent.
        columns: Further columns of your table to copy into the items. Without this, only well-known ones such as
            `age` and `density` are copied, since others could identify a patient.
        labels: For `dicom`, a table of labels, with ids from the headers or with the files' paths.
        key_file: For `dicom`, the secret key that turns ids into pseudonyms. It is created if it does not exist.
            By default, the file that `MONAI_MAMMO_KEY_FILE` names, or else `~/.config/monai_mammo/pseudonym.key`.

    Returns:
        Items with `image`, `label`, `image_id`, `patient_id`, `laterality`, `view`, `split` and the data set's own
        fields. All but `label` and `mask_known` are text, and `mask` and `boxes` are JSON text. Images from a folder
        without `labels` have no `label`.

    Raises:
        InputError: A table or file is missing, or a row cannot be read.

    Examples:
        >>> import monai_mammo as mm
        >>> with open("cases.csv", "w") as table:
        ...     print("image,label,patient_id", "a.dcm,benign,p1", "b.dcm,malignant,p2", sep="\\n", file=table)
        >>> items = mm.load_datalist("csv", "cases.csv", check_files=False)
        >>> [(item["image_id"], item["label"]) for item in items]
        [('a.dcm', 0), ('b.dcm', 1)]
    """
    found = read_listing(name, root, labels, key_file)
    return to_items(
        found, split, check_files, label=label, fold=fold, folds=folds, seed=seed, lesions=lesions, columns=columns
    )


def read_listing(
    name: str,
    root: str | os.PathLike,
    labels: str | os.PathLike | None = None,
    key_file: str | os.PathLike | None = None,
) -> Listing:
    """The columns of the data set `name` in `root`. The arguments are those of `load_datalist`."""
    if name not in READERS:
        raise unknown("data set", name, READERS)
    path = existing(root)
    read = import_module(f"{__package__}.{READERS[name]}").read
    if name == "dicom":
        return read(path, existing(labels) if labels else None, key_file)
    if labels:
        raise InputError(f"{option('labels')} is for a folder of DICOM files, and {name} has its own. Leave it out.")
    if path.is_file() and name != "csv":  # people often point at the table itself
        path = path.parent
    return read(path, [name.removeprefix("cbis_ddsm_")]) if name.startswith("cbis_ddsm_") else read(path)


def existing(given: str | os.PathLike) -> Path:
    """The absolute path of a file or folder that must exist."""
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    return path


def to_items(
    found: Listing,
    split: str | Sequence[str] | None,
    check_files: bool,
    *,
    label: str | None,
    fold: int,
    folds: int,
    seed: int,
    lesions: bool,
    columns: str | Sequence[str] = (),
) -> list[dict[str, Any]]:
    """Label, split and check a listing. The arguments are those of `load_datalist`."""
    whole = all(isinstance(number, Integral) for number in (fold, folds, seed))
    if not (whole and 0 <= fold < folds and 0 <= seed < 2**32):
        raise InputError(f"fold={fold!r}, folds={folds!r}, seed={seed!r}: use whole numbers from 0, fold below folds.")
    fields = item_fields(found, label, lesions, columns)
    count = len(fields["image"])
    patients = fields.setdefault("patient_id", np.full(count, "", dtype=object))
    if (known := patients != "").all():
        labels = fields.get("label", np.zeros(count))
        ids = _split_ids(patients)
        if found.split_order is not None:
            ids = in_order(ids, found.split_order)
        fields["split"] = assign_splits(ids, labels, found.splits, fold, folds, seed)
    elif split is None:
        # An exam is one patient's, so its id is the better stand-in.
        studies = fields.get("study_id", fields["image_id"])
        fields["patient_id"] = np.where(known, patients, np.where(studies != "", studies, fields["image_id"]))
    else:
        _check_files([*found.absent, *fields["image"]] * check_files, found.layout)  # that may be the cause
        raise _no_patients(fields["image"][~known], count)
    if lesions:
        for name in ("mask", "boxes"):
            fields.setdefault(name, np.full(count, UNKNOWN, dtype=object))
        fields["mask_known"] = fields["mask"] != UNKNOWN

    rows = np.arange(count) if split is None else _rows_of(fields, [split] if isinstance(split, str) else split)
    if check_files:
        masks = (found.lesion_files[row] for row in rows.tolist()) if lesions and found.lesion_files else ()
        _check_files([*found.absent, *fields["image"][rows], *chain.from_iterable(masks)], found.layout)
    elif found.absent:
        warn(f"left out {counted(len(found.absent), 'missing file')}: {listing(found.absent, 3)}.")
    if found.unreadable:
        files = counted(len(found.unreadable), "file")
        warn("\n".join([f"left out {files} that cannot be read:", *found.unreadable[:8]]))
    values = zip(*(column[rows].tolist() for column in fields.values()))
    return list(map(dict, map(zip, repeat(list(fields)), values)))


def item_fields(found: Listing, label: str | None, lesions: bool, columns: str | Sequence[str]) -> Columns:
    """The listing's columns, those that the user names, and the labels."""
    fields = {name: np.asarray(values, dtype=object) for name, values in found.columns.items()}
    named = [columns] if isinstance(columns, str) else list(columns)
    offered = {column_key(name): name for name in found.table.columns} if found.table else {}
    for name in named + ([rule_field(label)] if label else []):
        key = column_key(name)
        if key in map(column_key, fields):
            continue
        if found.table is None or key not in offered:
            raise unknown("field", name, dict.fromkeys([*fields, *offered.values()]))
        fields[offered[key]] = found.table.text(name)
    if (positive := apply_rule(found, fields, label)) is not None:
        fields["label"] = positive.astype(int)
    return {name: values for name, values in fields.items() if lesions or name not in ("mask", "boxes")}


def _split_ids(patients: np.ndarray) -> np.ndarray:
    """The ids to split by. Ids that may be one patient's stay together, which is right whether they are or not."""
    ids = unify(patients, padding_keys)
    if ids is not patients:
        pairs = sorted({f"{one!r} and {other!r}" for one, other in zip(ids, patients) if one != other})
        warn(f"some patient ids differ only in zeros or punctuation, and are kept in one split: {listing(pairs, 3)}.")
    return ids


def _no_patients(images: np.ndarray, count: int) -> InputError:
    if len(images) < count:
        cause, fix = (
            f"the patient is unknown for {listing(images, 3)}",
            "Give those images a patient id, or remove them.",
        )
    else:
        cause = "there is no patient_id column"
        fix = "List the images in a table that has one. If each is of a different patient, copy the image column."
    return InputError(f"{cause}, so a split could put one patient on two sides. {fix}")


def _rows_of(fields: Columns, wanted: Sequence[str]) -> np.ndarray:
    for split in wanted:
        if split not in SPLITS:
            raise unknown("split", split, SPLITS)
    dropped = fields["split"] == DROPPED
    if dropped.any() and set(wanted) != {"test"}:
        patients = sorted(set(fields["patient_id"][dropped]))
        warn(
            f"{len(patients):,} patients are in a held-out set too, so their {dropped.sum():,} other images were "
            f"dropped from training: {listing(patients, 3)}."
        )
    return np.flatnonzero(np.isin(fields["split"], wanted))


def _check_files(paths: list[str], layout: str) -> None:
    if missing := [path for path in dict.fromkeys(paths) if not os.path.isfile(path)]:
        raise InputError(
            f"{len(missing):,} of {len(set(paths)):,} files are missing: {listing(missing)}.\nExpected layout:\n"
            f"{layout}\nComplete the download, or list it with {option('check_files', False)}."
        )
