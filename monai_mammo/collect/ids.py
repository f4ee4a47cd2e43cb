"""Who each row is: the ids in a batch, and file names where there are none."""

import os
import sys
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from monai_mammo.collect.options import LoopSettings
from monai_mammo.collect.values import SEQUENCES, collated_list, keys_of, pick
from monai_mammo.errors import InputError, MammoWarning, column_option, listing, option
from monai_mammo.evaluation.cases import IDS
from monai_mammo.tables.cells import as_text
from monai_mammo.tables.ids import ALIASES
from monai_mammo.tables.table import column_key

GROUPING_IDS = ("patient_id", "study_id")


class IdFinder:
    """Reads ids and the `subgroups` columns from batches, under the spellings that a table may use."""

    def __init__(self, settings: LoopSettings, subgroups: Sequence[str]) -> None:
        self._views = len(settings.views)
        given = {"label", "laterality", "view"} if settings.views else {"label"}
        renamed = settings.columns or {}
        self._spellings = {name: (name, ALIASES.get(name, name)) for name in (*IDS, *subgroups) if name not in given}
        self._spellings |= {name: (key, key) for name, key in renamed.items()}
        self._needed = {*renamed, *subgroups} - given
        self._keys: tuple | None = None
        self._layout: dict[str, str] = {}

    def pick(self, batch: object) -> dict[str, object]:
        """Each column that the batch has, as it is there. `path` stands in for a missing `image_id`."""
        if (keys := tuple(keys_of(batch))) != self._keys:
            self._layout, self._keys = self._locate(keys), keys
        if not keys:
            return {}
        found = {name: pick(batch, key) for name, key in self._layout.items()}
        for name, column in found.items() if self._views else ():
            if collated_list(column, batch) and len(column) == self._views:  # type: ignore[arg-type]
                found[name] = list(zip(*column, strict=True))  # type: ignore[misc]
        if "image_id" not in found and (paths := _file_names(pick(batch, "image"))):
            found["path"] = paths
        return found

    def _locate(self, keys: tuple) -> dict[str, str]:
        present = {column_key(key): key for key in keys if isinstance(key, str)}
        layout = {}
        for name, spellings in self._spellings.items():
            if found := [present[key] for key in map(column_key, spellings) if key in present]:
                layout[name] = name if name in found else found[0]
            elif name in self._needed:
                has = listing(keys, 20) or "no keys"
                other = f", or name its key with {column_option(name)}" if name in IDS else ""
                raise InputError(f"the batch has no {spellings[0]!r}; it has: {has}. Add it to each item{other}.")
        return layout

    def read(self, picked: Mapping[str, object], count: int) -> dict[str, list]:
        """The picked columns, once on the host, as one text per row or a tuple of them with one per view."""
        found = {}
        for name, column in picked.items():
            items = cells(column)
            widths = {len(item) for item in items if isinstance(item, list)} if list in map(type, items) else set()
            if len(items) == count and widths <= {self._views}:
                # A loader's workers send every "L" and "MLO" as a new string; interning keeps one of each.
                found[name] = [sys.intern(item) if type(item) is str else _text(item) for item in items]
            elif name in GROUPING_IDS or name in self._needed:
                raise InputError(
                    f"the batch does not have one {name} for each of the {count} predictions. If those are the breasts "
                    f"or views of exams, give them as they are and set {option('views')}. To leave out cases, set "
                    f"{option('ignore_label')}. Otherwise let {option('output_transform')} return (y_pred, y, ids), "
                    f"where ids has one {name} for each."
                )
            elif name != "path":
                warnings.warn(f"{name!r} is not one value per case, so it is ignored.", MammoWarning, stacklevel=2)
        return found


def cells(column: object) -> list:
    """A column on the host as plain Python values."""
    column = column.tolist() if hasattr(column, "tolist") else column
    items = list(column) if isinstance(column, SEQUENCES) else [column]
    return items if set(map(type, items)) <= {str, int, bool} else list(map(_cell, items))


def _cell(item: object) -> object:
    if not isinstance(item, (np.ndarray, np.generic, *SEQUENCES)):
        return item
    items = cells(item)
    return items[0] if len(items) == 1 else items


def _text(item: object) -> str | tuple:
    return tuple(map(_text, item)) if isinstance(item, list) else sys.intern(str(as_text(item)))


def _file_names(images: object) -> object:
    """The path that each image was loaded from, where MONAI recorded it."""
    if not isinstance(images, list):
        return getattr(images, "meta", {}).get("filename_or_obj")
    if not (images and hasattr(images[0], "meta")):
        return None
    paths = [getattr(image, "meta", {}).get("filename_or_obj") for image in images]
    return paths if all(paths) else None


def row_name(ids: Mapping[str, Sequence | np.ndarray], at: int, before: int = 0) -> str:
    """What a message calls row `at` of a batch that `before` rows preceded."""
    if "image_id" in ids:
        return f"image {ids['image_id'][at]!r}"
    return f"image {os.path.basename(str(ids['path'][at]))!r}" if "path" in ids else f"case {before + at}"


def number_repeats(names: Sequence[str]) -> Sequence[str]:
    """Unique ids for cases that may rightly share a name: `a`, `a#2`, `a#3`."""
    if len(set(names)) == len(names):
        return names
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return unique
