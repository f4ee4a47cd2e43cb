"""Which class a cell stands for. A class that no case has keeps its place, so that it shifts nothing."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from monai_mammo.errors import InputError, listing, option
from monai_mammo.evaluation.labels import class_names, ignore_advice, plausible_classes, unknown_label_advice
from monai_mammo.evaluation.settings import MAX_CLASSES, Settings
from monai_mammo.tables import Table
from monai_mammo.tables.cells import LABELS, NO_CLASS, class_name, is_among, is_class

LETTERS = list("abcde")


def class_key(cell: object) -> str:
    """`class_name`, without a leading "class"."""
    name = class_name(cell)
    return re.sub(r"^class(_|(?=\d))", "", name) if name.startswith("class") else name


def _keys(table: Table, column: str) -> tuple[np.ndarray, list[str]]:
    codes, cells = table.distinct(column)
    return codes, list(map(class_key, cells.tolist()))


def classes_in(table: Table, column: str) -> set[str]:
    return set(_keys(table, column)[1])


def _as_typed(key: str) -> int | str:
    return int(key) if key.removeprefix("-").isdecimal() else key or "nan"


def label_advice(seen: set[str], odd: set[str], count: int) -> str:
    """What else may fix the `odd` labels, which are none of `count` classes. Several such labels are real classes."""
    return f" {unknown_label_advice(_as_typed(min(odd)), _numbers(seen), count)}" if len(odd) == 1 else ""


def check_classes(table: Table, column: str, declared: Iterable[object] = (), count: int = MAX_CLASSES) -> set[str]:
    """The classes in a column. Unless declared, fractions and placeholders such as -100 and 255 are none."""
    codes, keys = _keys(table, column)
    known = set(map(class_key, declared))
    plausible = plausible_classes(_numbers(keys), max(count, *(number + 1 for number in _numbers(known)), 0))
    for code, key in enumerate(keys):
        placeholder = key in NO_CLASS or any(number not in plausible for number in _numbers([key]))
        if key not in known and (placeholder or not is_class(key)):
            fix = f" {ignore_advice(_as_typed(key))}" if placeholder and column != "prediction" else ""
            table.check(codes == code, column, f"which is not a class. Give each row a whole number or a name.{fix}")
    return set(keys)


@dataclass(frozen=True)
class ClassList:
    """A model's classes in their order, and the index of each way to write one."""

    names: tuple[str, ...]
    index: Mapping[str, int]
    ordered: bool = True  # whether anything but the alphabet gave the order

    def find(self, key: str) -> int | None:
        return self.index.get(key, self.index.get("4") if is_among(key, ["4"]) else None)

    def notes(self, seen: set[str]) -> list[str]:
        """How cells were read that are not the classes' own names."""
        names = {key: self.names[place] for key in sorted(seen) if (place := self.find(key)) is not None}
        said = [f"{key} is {name}" for key, name in names.items() if key != class_key(name)]
        order = f"The weighted kappas take the classes in alphabetical order. Give theirs in {option('class_names')}."
        return [f"Classes in the table: {listing(said, 12)}."] * bool(said) + [order] * (not self.ordered)

    def indices(self, table: Table, column: str) -> np.ndarray:
        codes, keys = _keys(table, column)
        found = list(map(self.find, keys))
        if None in found:
            code = found.index(None)
            fix = f"Name all the classes in their order, as the table writes them, with {option('class_names')}."
            odd = {key for key, place in zip(keys, found) if place is None}
            fix += label_advice(set(keys), odd, len(self.names)) if column != "prediction" else ""
            table.check(codes == code, column, f"but the classes are {listing(self.names, 12)}. {fix}")
        return np.array(found, dtype=np.intp)[codes]


def _numbers(keys: Iterable[str]) -> set[int]:
    return {int(key) for key in keys if key.removeprefix("-").isdecimal()}


@lru_cache
def _places(keys: tuple[str, ...] | range) -> Mapping[str, int]:
    return {class_key(key): place for place, key in enumerate(keys)}


def _named(names: Sequence[str], seen: set[str]) -> ClassList:
    """Cells hold the classes' names, or else their places. Two classes may be written as any binary labels."""
    index, numbers, count = _places(tuple(names)), _numbers(seen), len(names)
    if not _numbers(index):
        first = int(count in numbers and 0 not in numbers)  # density is often written as 1 to 4
        index = {**_places(range(first, first + count)), **index}
    elif not numbers <= _numbers(index) and numbers <= set(range(count)):
        index = _places(range(count))
    binary = {word: int(positive) for word, positive in LABELS.items() if not word.isdecimal()} if count == 2 else {}
    return ClassList(tuple(names), {**binary, **index})


def score_order(table: Table, settings: Settings) -> list[int]:
    """The order of the columns of scores, where their headers name the classes and so may stand in any order."""
    keys = list(map(class_key, table.classes))
    for names in settings.class_names, settings.usual_class_names:
        if sorted(wanted := list(map(class_key, names))) == sorted(keys):
            return list(map(keys.index, wanted))
    places = range(len(keys))
    if len(keys) == 2 and {LABELS.get(key) for key in keys} == {False, True}:
        return sorted(places, key=lambda i: LABELS[keys[i]])
    if all(key.isdecimal() for key in keys) or all(key in LETTERS for key in keys):
        return sorted(places, key=lambda i: keys[i].zfill(3))
    return list(places)


def of_scores(table: Table, count: int, seen: set[str], settings: Settings) -> ClassList:
    """The classes of a model that gave `count` scores per case."""
    names = class_names(count, settings, table.source)
    headers = tuple(table.classes[i] for i in score_order(table, settings)) if table.classes else ()
    if headers and not settings.class_names and _places(headers) != _places(range(count)):
        names = headers
    letters = seen.intersection(LETTERS)
    if letters and 2 < count <= len(LETTERS) and not settings.class_names and names[0] == "0":
        names = tuple(map(str.upper, LETTERS[:count]))
    if settings.class_names and seen <= _places(names).keys():
        return _named(names, seen)
    if headers and seen <= _places(headers).keys():  # prob_1 is the score of the label 1
        return ClassList(names, {**_places(names), **_places(headers)})
    own, places = _places(names), _places(range(count))
    if own != places and seen <= own.keys() & places.keys():
        raise InputError(
            f"{table.source}: the classes {listing(sorted(seen))} may be the categories {listing(names)}, or the "
            f"places of the {count} scores, counted from 0. Set {option('class_names', list(names))} or "
            f"{option('class_names', list(range(count)))}."
        )
    if headers and count > 2 and seen <= _places(range(1, count)).keys() and not _numbers(_places(headers)):
        raise InputError(
            f"{table.source}: the classes {listing(sorted(seen))} may count {listing(names)} from 0 or from 1. Set "
            f"{option('class_names', list(range(count)))} or {option('class_names', list(range(1, count + 1)))}."
        )
    return _named(names, seen)


def of_cells(table: Table, seen: set[str], settings: Settings) -> ClassList:
    """The classes of a table that has predicted classes but no scores."""
    plain = {"4" if is_among(key, ["4"]) else key for key in seen}
    numbers = _numbers(plain)
    words = plain - set(map(str, numbers))
    names: Sequence[str]
    if settings.class_names or plain <= _places(settings.usual_class_names).keys():
        names = settings.class_names or settings.usual_class_names
    elif not words:
        names = list(map(str, range(min(numbers), max(numbers) + 1)))
    elif words <= set(LETTERS):
        names = list(map(str.upper, LETTERS[: LETTERS.index(max(words)) + 1]))
    elif not (numbers or settings.usual_class_names) and len(words) <= MAX_CLASSES:
        return replace(_named(sorted(words), seen), ordered=False)
    else:
        raise InputError(
            f"{table.source}: the order of the classes {listing(sorted(seen), 12)} is not known. Name them all in "
            f"their order with {option('class_names')}."
        )
    return _named(names, seen)
