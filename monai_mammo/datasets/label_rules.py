"""Rules such as `birads=4,5`, which say which images get label 1."""

from collections.abc import Mapping

import numpy as np

from monai_mammo.datasets.listing import Listing, plain, recode
from monai_mammo.errors import InputError, listing, option, unknown
from monai_mammo.tables.cells import NO_CLASS, is_among
from monai_mammo.tables.table import column_key

NAMED_RULES = {"malignant": "pathology=malignant", "abnormal": "pathology=benign,malignant"}


def rule_text(found: Listing, label: str | None) -> str:
    """The rule that `label` stands for, to follow the words "Label 1 where"."""
    rule = NAMED_RULES.get(label, label) if label else found.rule
    return rule if isinstance(rule, str) else "the label column says so"


def rule_field(label: str) -> str:
    """The field that a user's rule reads."""
    name, equals, _ = NAMED_RULES.get(label, str(label)).partition("=")
    if not equals:
        raise InputError(
            f"{option('label', label)} is not a rule. Write field=value,value, such as birads=4,5 or density=C,D."
        )
    return name.strip()


def apply_rule(found: Listing, columns: Mapping[str, np.ndarray], label: str | None) -> np.ndarray | None:
    """Whether each image is positive, by the user's rule or else the data set's. None if neither has one."""
    if not label and not isinstance(found.rule, str):
        return found.rule() if found.rule else None
    rule = rule_text(found, label)
    name = next(name for name in columns if column_key(name) == column_key(rule_field(rule)))
    values = recode(columns[name], lambda value: plain(value).lower())
    present = set(values)
    if unclear := present & NO_CLASS:
        raise InputError(
            f"label rule {rule!r}: {name} is blank or unknown for "
            f"{listing(columns['image_id'][np.isin(values, list(unclear))])}. Fill it in or remove those rows."
        )
    positive = [plain(value.strip()) for value in rule.lower().partition("=")[2].split(",")]
    valid = present | {value.lower() for value in found.choices.get(name, ())}
    for value in positive:
        if not any(is_among(each, [value]) for each in valid):
            raise unknown(name, value, sorted(valid), f"label rule {rule!r}")
    return np.isin(values, [value for value in present if is_among(value, positive)])
