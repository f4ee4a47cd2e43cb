"""Refusing labels that would count as another class only because of how they are spelt."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher

from monai_mammo.errors import InputError, listing, option, unknown
from monai_mammo.tables import Table
from monai_mammo.tables.cells import LABELS, class_name, is_among

ONE_WRONG_LETTER = 0.85  # as difflib rates two words of about seven letters
SIMILAR = 0.75


def _likeness(name: str, word: str) -> float:
    return SequenceMatcher(None, name, word).ratio()


def _is_variant(name: str, word: str) -> bool:
    """Whether `name` is `word` with a mark or a remark, a synonym, an abbreviation or a typing error."""
    if re.sub(r"^[^\w-]+|[^\w+-]+$", "", name).strip("_") == word or re.match(rf"{re.escape(word)}_?[(,;:/?]", name):
        return True
    if LABELS.get(word) and len(word) > 1 and (name.startswith(f"{word}_") or LABELS.get(name)):
        return True
    if word in LABELS and len(name) > 2 and word.startswith(name):
        return True
    # A prefix or a last word makes another class, as in atypical and luminal_b.
    words = name.isalpha() and word.isalpha() and not (name.endswith(word) or word.endswith(name))
    return words and abs(len(name) - len(word)) < 2 and _likeness(name, word) >= ONE_WRONG_LETTER


def check_no_variants(table: Table, column: str, classes: Collection[object]) -> None:
    """Refuse a cell that is none of these classes, but looks like one of them."""
    words = sorted(map(class_name, classes))
    codes, cells = table.distinct(column)
    for code, name in enumerate(map(class_name, cells.tolist())):
        if not is_among(name, words) and (like := [word for word in words if _is_variant(name, word)]):
            fix = f"Spell them alike or, if they are different classes, list all classes in {option('class_names')}."
            table.check(codes == code, column, f"which looks like {like[0]!r} but would be another class. {fix}")


def check_positive_classes(table: Table, positive: Collection[object], found: set[str]) -> None:
    """A positive class may well be absent, but not all of them, and not beside a class of nearly the same letters."""
    words = set(map(class_name, positive))
    negative = {name for name in found if not is_among(name, words)}
    for word in sorted(words - found):
        alike = (sorted(name) == sorted(word) or _likeness(name, word) >= SIMILAR for name in negative)
        if not word.isdecimal() and any(alike):
            raise unknown(option("positive_class"), word, sorted(found), table.source)
    if negative == found and words != {"1"} and not (words == {"0"} and found <= LABELS.keys()):
        raise InputError(
            f"{table.source}: no label is {listing(positive)}. Choose {option('positive_class')} from: "
            f"{listing(sorted(found), 20)}."
        )
