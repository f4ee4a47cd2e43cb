"""Which column has which role: the one that the user names, the one with our name, or one with a usual name."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np

from monai_mammo.errors import InputError, column_option, listing
from monai_mammo.tables.reading import Need, read_table
from monai_mammo.tables.table import Table, column_key, column_keys

Aliases = Mapping[str, Sequence[str]]

# Names are compared whole, without letter case, spaces and punctuation, so `subjectId` is `subject_id`.
ALIASES: Aliases = {
    role: names.split()
    for role, names in {
        "label": "labels y_true y_test target targets truth true_label true_class ground_truth gt malignant_label",
        "score": "scores y_score y_prob y_proba y_pred_proba probability probabilities prob probs malignant_pred"
        " malignant_prob pred_prob y_pred_prob",
        "logit": "logits",
        "prediction": "predictions y_pred y_hat pred preds predicted predicted_label predicted_class pred_label"
        " pred_class",
        "image_id": "filename image image_name image_path file_path path",
        "patient_id": "subject_id patient",
        "study_id": "exam_id",
        "laterality": "side",
        "view": "view_position",
        "breast_id": "prediction_id",
    }.items()
}


class Roles:
    """The roles of one table's columns.

    Args:
        named: the columns that the user named, by role. An empty name means that no column has that role.
        aliases: the usual names of each role, beside our own.
        prefix: what stands before a role in the option that names it, such as `"labels_"`.
        preferred: columns that the user named for several tables at once, which this table need not have.
    """

    def __init__(
        self,
        named: Mapping[str, str | None],
        aliases: Aliases = ALIASES,
        prefix: str = "",
        preferred: Mapping[str, str] | None = None,
    ) -> None:
        self.named = {role: name for role, name in named.items() if name is not None}
        self.aliases, self.prefix, self.preferred = aliases, prefix, preferred or {}
        self.keys = cache(self._keys)

    def _keys(self, *roles: str) -> frozenset[str]:
        """The `column_key` of every name that a column with one of these roles can have."""
        return frozenset(column_key(name) for role in roles for name in self.names(role))

    def names(self, role: str) -> tuple[str, ...]:
        """The names that a column with this role can have."""
        if role in self.named:
            return (self.named[role],)
        return (self.preferred.get(role, role), role, *self.aliases.get(role, ()))

    def option(self, role: str, column: str = "NAME") -> str:
        return column_option(self.prefix + role, column)

    def fits(self, name: str, *roles: str) -> bool:
        """Whether a column of this name can have one of these roles."""
        return column_key(name) in self.keys(*roles)

    def need(self, role: str, *others: str) -> Need:
        """The need for a column with this role, or with one of the others."""
        fix = f"Name the right one with {self.option(role)}."
        return Need(lambda name: self.fits(name, role, *others), repr(self.names(role)[0]), fix)

    def candidates(self, table: Table, role: str) -> list[str]:
        """The different columns that could have this role."""
        if role in self.named:
            return [self.named[role]] if self.named[role] else []
        if self.keys(role).isdisjoint(table.values):
            return []
        names = self.names(role)
        for name in names[:2]:
            if name in table:
                return [name]
        taken = column_keys((*self.named.values(), *self.preferred.values()))
        found: list[str] = []
        for name in names[2:]:
            free = name in table and column_key(name) not in taken
            free = free and not (role == "image_id" and table.holds_lists(name))  # `image` may hold the pixels
            if free and not any(np.array_equal(table.raw(name), table.raw(other)) for other in found):
                found.append(name)
        return found

    def choose(self, table: Table, role: str, candidates: Sequence[str]) -> str | None:
        """The only candidate, if there is any."""
        if len(candidates) > 1:
            headers = [table.header(name) for name in candidates]
            raise InputError(
                f"{table.source}: the columns {listing(map(repr, headers))} could each be the {role}. "
                f"Say which, as in {self.option(role, headers[0])}."
            )
        if candidates and candidates[0] not in table:
            read_table(table, [self.need(role)])
        return candidates[0] if candidates else None

    def assign(self, table: Table, roles: Iterable[str]) -> Table:
        """The table in which each of these roles' columns, if it has one, also has the role's name."""
        possible = [role for role in roles if role in self.named or not self.keys(role).isdisjoint(table.values)]
        return renamed(table, {role: self.choose(table, role, self.candidates(table, role)) for role in possible})


def column_options(columns: Mapping[str, str]) -> str:
    """`column_option` for several roles at once: several flags, or one dictionary."""
    return " ".join(column_option(*each) for each in columns.items()).replace("} columns={", ", ")


def side_options(role: str, prefix: str = "") -> str:
    """How the user names the columns of a role for the left and the right breast."""
    return column_options({f"{prefix}{side}_{role}": "NAME" for side in ("left", "right")})


def renamed(table: Table, columns: Mapping[str, str | None]) -> Table:
    """The table with each role's column under the role's name, and no column of that name for a role without one."""
    changed = {role: name for role, name in columns.items() if name != role and (name or role in table)}
    if not changed:
        return table
    found = {role: (table.header(name), table.values[column_key(name)]) for role, name in changed.items() if name}
    return table.without(changed).with_columns(found)


def with_column_note(table: Table, roles: Iterable[str], title: str = "Columns") -> Table:
    """The table with a note of the columns that were used under another name than their own."""
    if not (others := {key for key, header in table.headers.items() if column_key(header) != key}):
        return table
    said = [f"{role} from {table.header(role)!r}" for role in roles if column_key(role) in others]
    return table.with_note(f"{title}: {'; '.join(said)}.") if said else table
