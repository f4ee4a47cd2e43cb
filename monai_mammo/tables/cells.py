"""What one cell means: a number, a label or a side, in the spellings that people use."""

import math
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache
from unicodedata import normalize

import numpy as np

BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "<na>"})
NO_CLASS = BLANKS - {"none"} | {"?", "unknown", "missing", "pending"}
# Spreadsheets save TRUE and FALSE in the language of their menus.
POSITIVE = "1 true t yes y wahr vrai verdadero vero malignant m cancer positive pos"
NEGATIVE = "0 false f no n falsch faux falso benign b benign_without_callback normal negative neg"
LABELS = dict.fromkeys(POSITIVE.split(), True) | dict.fromkeys(NEGATIVE.split(), False)
ON_RIGHT = {"l": False, "left": False, "r": True, "right": True}
SIDES = {word: "LR"[right] for word, right in ON_RIGHT.items()} | dict.fromkeys(BLANKS, "")
# A space or an apostrophe is dropped only between thousands, so that "1 2" is no number.
SPACING = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))|\s(?=%)")
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(?![\d\{mark}])") for mark in ",."}
# How Python prints one value or a short list: tensor(0.75, device='cuda:0'), np.float32(0.75), [0.25 0.75], ('a',).
CALL = re.compile(r"(?:(?:meta)?tensor|array|np\.\w+)\((.*?)(?:,\s*\w+=.*)?\)", re.DOTALL)
BRACKETS = re.compile(r"\[(.*)\]|\(([^,]*,.*)\)", re.DOTALL)
LIST_ITEM = re.compile(r"'[^']*'|[^\s,]+")
SCALE_NAME = re.compile(r"^(bi[-_]?rads|density|acr)[-_]?(?=\d[abc]?$|[abcd]$)")


def items(text: str) -> list[str]:
    """The values in a cell that Python printed from a tensor, an array or a list. Any other cell is one value."""
    if not text.endswith((")", "]")):
        return [text]
    call = CALL.fullmatch(text)
    text = call[1] if call else text
    if not (inside := BRACKETS.fullmatch(text)):
        return [text]
    text = inside[inside.lastindex or 1].strip("[]")
    if "(" in text:  # a list of tensors
        return [value for call in CALL.finditer(text) for value in items(call[0])] or [text]
    return [word.strip("'\"") for word in LIST_ITEM.findall(text)]


def unwrapped(text: str) -> str:
    """The one value in a cell such as `tensor(1)` or `[1]`."""
    values = items(text)
    return values[0] if len(values) == 1 else text


def as_text(value: object) -> str:
    """A cell as text. A whole float loses its ".0", since a data frame turns ids with gaps into floats."""
    if isinstance(value, float):
        return "" if math.isnan(value) else str(int(value)) if value.is_integer() else str(value)
    text = "" if value is None else str(value).strip()
    return "" if text == "<NA>" else text


def class_name(value: object) -> str:
    """One spelling for a class: `4`, `4.0`, `tensor(4)` and `BI-RADS 4` agree, as do `Poor` and `poor`."""
    return _class_name(as_text(value))


@lru_cache(maxsize=4096)
def _class_name(text: str) -> str:
    text = SCALE_NAME.sub("", "_".join(normalize("NFKC", unwrapped(text)).casefold().split()))
    return re.sub(r"^(-?\d+)([.,]0*)?(e\+00)?$", r"\1", text)


def is_class(name: str) -> bool:
    """Whether a `class_name` is anything but a fraction or a list."""
    return not re.fullmatch(r"-?\d*[.,]\d+(e-\d+|_?%)?|\de-\d+|(\w*\()?\[.*", name)


def is_among(name: str, classes: Collection[str]) -> bool:
    """Whether a class is one of these. BI-RADS 4 includes 4a, 4b and 4c."""
    return name in classes or (name in ("4a", "4b", "4c") and "4" in classes)


def decimal_mark(texts: Iterable[str], usual: str | None) -> str | None:
    """The mark that some cell proves to be decimal, else `usual`; None if "1,234" could be either."""
    doubtful = set()
    for text in (text for text in texts if "." in text or "," in text):
        marks = re.findall("[,.]", text)
        if marks and (len(set(marks)) == 2 or not GROUPED[marks[0]].match(text)):
            return marks[-1]
        doubtful.update(marks)
    return "." if not doubtful else usual if doubtful == {usual} else None


def as_number(text: str, mark: str) -> float:
    """The number in a cell whose decimal mark is `mark`; NaN if there is none."""
    text = SPACING.sub("", normalize("NFKC", text)).replace("−", "-")
    other = "." if mark == "," else ","
    if GROUPED[other].match(text):
        text = text.replace(other, "")
    text = text.replace(",", ".")
    try:
        return float(f"{text[:-1]}e-2" if text.endswith("%") else text)
    except ValueError:
        return math.nan


def as_numbers(texts: list[str], mark: str) -> np.ndarray:
    """`as_number` of each cell. Most columns hold nothing that Python's own `float` would refuse or misread."""
    if mark == "." or "." not in "".join(texts):
        with suppress(ValueError):
            return np.array([float(text.replace(mark, ".") or "nan") for text in texts])
    return np.array([as_number(text, mark) for text in texts], dtype=float)
