"""What every data set's reader returns, and the pieces that the readers share."""

import json
import re
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from monai_mammo.errors import InputError, MammoWarning, listing
from monai_mammo.tables import Table, read_table
from monai_mammo.tables.cells import BLANKS, as_text
from monai_mammo.tables.reading import Needs

Column = np.ndarray | Sequence[str]


@dataclass
class Listing:
    """A data set as columns, with one row per image.

    Attributes:
        columns: The items' fields, as text.
        layout: The files that a download holds, for error messages.
        rule: The default label rule, or a function that reads the label column of a user's table. None if the images
            have no labels.
        choices: The values that a field can take, so that a rule may name one that this copy lacks.
        splits: The split that the publisher gave each image, if any.
        split_order: Where the patient ids are pseudonyms, the place of each image's patient in an order that is the
            same with every key. Folds follow it, so another key cannot move a training patient into the test set.
        lesion_files: The mask files of each image, if any.
        table: The user's table, row for row. Its other columns are passed on only if the user names them.
        absent: Files that a download lacks, where they could not be given a row.
        unreadable: For each file whose header could not be read, a message with its path and the cause.
    """

    columns: dict[str, Column]
    layout: str
    rule: str | Callable[[], np.ndarray] | None
    choices: Mapping[str, Collection[str]] = field(default_factory=dict)
    splits: np.ndarray | None = None
    lesion_files: Sequence[Sequence[str]] = ()
    table: Table | None = None
    split_order: Sequence[int] | None = None
    absent: Sequence[str] = ()
    unreadable: Sequence[str] = ()


# MONAI's collate refuses None and lists of differing lengths, so masks and boxes travel as JSON text.
as_json = json.JSONEncoder().encode
UNKNOWN, NO_LESION = as_json(None), as_json([])
DENSITY_NUMBERS = {"": "", "0": "", "1": "A", "2": "B", "3": "C", "4": "D"}
SPELLINGS = {"true": "1", "false": "0"} | dict.fromkeys(BLANKS - {"none"}, "")


def find(root: Path, name: str) -> Path | None:
    """`name` in `root` or, since archives unpack into a folder of their own, one level down."""
    found = sorted(root.glob(name)) or sorted(root.glob(f"*/{name}"))
    if len({path.parent for path in found}) > 1:
        raise InputError(f"{root} holds {name} in several folders. Give one of {listing({p.parent for p in found})}.")
    return found[0] if found else None


def require(root: Path, names: Sequence[str], layout: str) -> list[Path]:
    """Every one of `names`, or one error that lists all that are missing."""
    found = {name: find(root, name) for name in names}
    if missing := [name for name, path in found.items() if path is None]:
        raise InputError(f"{root} lacks {listing(missing)}. Expected layout:\n{layout}")
    return [path for path in found.values() if path]


def read_rows(path: Path, needs: Needs) -> Table:
    """A table that has the columns in `needs` and at least one row."""
    table = read_table(path, needs)
    if not len(table):
        raise InputError(f"{path} has no rows under its header. Use the whole table.")
    return table


def plain(text: str) -> str:
    """One spelling for what spreadsheets and pandas write in several: 4, 4.0 and 4,0; 1 and TRUE; blank and NA."""
    text = normalize("NFKC", text)
    if re.fullmatch(r"-?\d+([.,]\d+|([.,]\d+)?[eE][-+]\d\d)", text):
        return as_text(float(text.replace(",", ".")))
    return SPELLINGS.get(text.lower(), text)


def recode(values: np.ndarray, change: Callable[[str], object] = plain) -> np.ndarray:
    """`change` of every value, stripped, computed once for each distinct one."""
    codes, distinct = pd.factorize(values)
    return np.array([change(value.strip()) for value in distinct], dtype=object)[codes]


def coded(table: Table, name: str, meanings: Mapping[str, str]) -> np.ndarray:
    """A column of fixed values, in any case, as their meanings. Any other value is an error."""
    values = recode(table.raw(name), lambda value: meanings.get(" ".join(plain(_code(value)).lower().split())))
    table.check(pd.isna(values), name, f"which is not one of: {listing(filter(None, meanings), 12)}. Fix the row.")
    return values


def filled(table: Table, name: str) -> np.ndarray:
    """A column of ids or paths, none of which may be blank."""
    text = table.text(name)
    table.check(text == "", name, "but every row needs one. Fill it in or remove the row.")
    return text


def views(table: Table, name: str) -> np.ndarray:
    """A column of views, spelt as DICOM spells them."""
    return recode(table.raw(name), lambda view: _code(view).upper())


def _code(text: str) -> str:
    """A short code without a full stop after it, and with full-width letters and digits as ordinary ones."""
    return normalize("NFKC", text).rstrip(".")


def as_columns(rows: Sequence[Mapping[str, str]]) -> dict[str, Column]:
    """Rows that all have the same keys, as columns."""
    return {name: [row[name] for row in rows] for name in rows[0]}


def box_lesions(boxes: Sequence[Sequence[float]]) -> tuple[str, str]:
    """The `mask` and `boxes` fields of an image whose lesions are known by their boxes alone."""
    texts = list(map(str, boxes))  # a list of floats prints as JSON
    return "[" + ", ".join(f'{{"box": {text}}}' for text in texts) + "]", f"[{', '.join(texts)}]"


def warn(message: str) -> None:
    """Say that a listing leaves something out."""
    warnings.warn(message, MammoWarning, stacklevel=2)
