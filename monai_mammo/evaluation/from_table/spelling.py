"""Refusing labels that would count as negative only because of how they are spelt."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher

from monai_mammo.errors import InputError, listing, option, unknown
from monai_mammo.tables import Table
from monai_mammo.tables.cells import LABELS, class_name, is_among

ALIKE = 0.85  # about one wrong letter in seven


def _variant(name: str, word: str) -> bool:
    """Whether `name` is `word` with a mark or a remark, a synonym of it, or a typing error."""
    if re.sub(r"^[^\w-]+|[^\w+-]+$", "", name).strip("_") == word or re.match(rf"{re.escape(word)}_?[(,;:/?]", name):
        return True
    if LABELS.get(word) and (name.startswith(f"{word}_") or (len(word) > 1 and LABELS.get(name))):
        return True
    # A prefix or a last word makes another class, as in atypical and luminal_b.
    words = name.isalpha() and word.isalpha() and not (name.endswith(word) or word.endswith(name))
    return words and abs(len(name) - len(word)) < 2 and SequenceMatcher(None, name, word).ratio() >= ALIKE


def check_no_variants(table: Table, column: str, words: Collection[str], fix: str) -> None:
    """Refuse a class that is not among `words`, but looks like one of them."""
    codes, cells = table.distinct(column)
    for code, name in enumerate(map(class_name, cells.tolist())):
        if not is_among(name, words) and (word := next((w for w in sorted(words) if _variant(name, w)), None)):
            table.check(
                codes == code, column, f"which looks like {word!r} but would be another class. Spell them alike. {fix}"
            )


def check_positive_classes(table: Table, column: str, positive: Collection[object], found: set[str]) -> None:
    """A positive class may well be absent, but not all of them, and not beside a class of nearly the same letters."""
    words = set(map(class_name, positive))
    negative = {name for name in found if not is_among(name, words)}
    for word in sorted(words - found):
        alike = (
            name
            for name in negative
            if sorted(word) == sorted(name) or SequenceMatcher(None, name, word).ratio() >= 0.75
        )
        if not word.isdecimal() and any(alike):
            raise unknown(option("positive_class"), word, sorted(found), table.source)
    if negative == found and words.isdisjoint("01"):
        raise InputError(
            f"{table.source}: no label is {listing(positive)}. Choose {option('positive_class')} from: {listing(sorted(found), 20)}."
        )
