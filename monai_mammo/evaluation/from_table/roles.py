"""The roles that the columns of each table can have, and the `columns` option that names them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from monai_mammo.errors import InputError, column_option, unknown
from monai_mammo.evaluation.cases import IDS
from monai_mammo.evaluation.kinds.lesions import MARK_COLUMNS
from monai_mammo.evaluation.kinds.overlap import MASK_COLUMNS
from monai_mammo.evaluation.measures import PARTS
from monai_mammo.tables import Table
from monai_mammo.tables.columns import ALIASES, Roles

Columns = Mapping[str, str | Sequence[str] | None]

ID_ROLES = (*IDS, "breast_id")
OUTPUTS = ("score", "logit", "prediction")
MARKERS = tuple(part.marker for part in PARTS)  # each shows that a table has masks, lesions or the like
STORED = tuple(dict.fromkeys((*MARKERS, *MASK_COLUMNS, *MARK_COLUMNS, "hd95", "assd")))
SIDED = tuple(f"{side}_{role}" for role in ("label", "score", "prediction") for side in ("left", "right"))
BOX_ROLES = ("xmin", "ymin", "xmax", "ymax", "width", "height", "x_centre", "y_centre", "class")
# A role alone names a column in every table that has one of that name; `labels_image_id` names it in one table.
TABLE_ROLES = {
    "cases": ("label", *OUTPUTS, *ID_ROLES, *SIDED, *STORED),
    "labels": ("label", *ID_ROLES, *SIDED[:2]),
    "detections": ("image_id", "score", *BOX_ROLES),
    "lesions": ("image_id", *BOX_ROLES),
}
ROLES = tuple(dict.fromkeys(role for roles in TABLE_ROLES.values() for role in roles))
TABLE_SPECIFIC = tuple(f"{table}_{role}" for table, roles in TABLE_ROLES.items() if table != "cases" for role in roles)
TABLE_ALIASES = {
    "detections": {**ALIASES, "score": (*ALIASES["score"], "confidence", "conf"), "class": ("label", "category_id")},
    "lesions": {**ALIASES, "class": ("label", "category_id")},
}


class Naming:
    """The `columns` option, shared out among the tables that were given. With `others`, other models share it too."""

    def __init__(self, columns: Columns | None, tables: Iterable[str], others: bool = False) -> None:
        if columns is not None and not isinstance(columns, Mapping):
            raise InputError(
                f"columns is {columns!r:.80}. Give a dictionary, as in {column_option('score', 'model_b')}."
            )
        self.named = {role: _joined(name) for role, name in (columns or {}).items() if name is not None}
        self.tables, self.others, self.found = tuple(tables), others, set[str]()
        for role in self.named:
            if role not in (*ROLES, *TABLE_SPECIFIC):
                raise unknown("column role", role, ROLES)
            if not _takers(role, self.tables) and not any(role.startswith(f"{table}_") for table in self.tables):
                raise InputError(
                    f"{column_option(role, self.named[role])} is for a table that was not given. Leave it out."
                )

    def roles(self, table: str) -> Roles:
        return _roles(table, self.tables, tuple(self.named.items()), self.others)

    def saw(self, table: Table) -> None:
        self.found |= {role for role, name in self.named.items() if not name or name in table}

    def check_found(self, elsewhere: Collection[str] = ()) -> None:
        """Refuse a name that could have been in several tables, and was in none. `elsewhere` has roles to let pass."""
        for role, name in self.named.items():
            if role not in (*self.found, *elsewhere) and _is_shared(role, self.tables, self.others):
                raise InputError(f"none of the tables has a column {name!r}. Check {column_option(role, name)}.")


def check_found_in_models(namings: Sequence[Naming], tables: Sequence[Table]) -> None:
    """A model may lack an id column that another has, if it has that id under a usual name."""
    found = {(role, naming.named[role]) for naming in namings for role in naming.found if role in ID_ROLES}
    for naming, table in zip(namings, tables):
        elsewhere = [role for role, name in naming.named.items() if (role, name) in found]
        naming.check_found(elsewhere)
        for role in elsewhere:
            if role not in naming.found and role not in table:
                raise InputError(
                    f"{table.source}: there is no column {naming.named[role]!r}, and no other column with the {role}. "
                    "Add it, as the other models have it."
                )


def _is_shared(role: str, tables: Sequence[str], others: bool) -> bool:
    """Whether the column named for this role could be in several tables."""
    return len(_takers(role, tables)) > 1 or (others and role in ID_ROLES)


def _takers(role: str, tables: Sequence[str]) -> list[str]:
    """The tables in which a column can have this role."""
    takers = [table for table in tables if role in TABLE_ROLES[table]]
    return ["labels"] if role.endswith("label") and "labels" in takers else takers


@lru_cache
def _roles(table: str, tables: tuple[str, ...], columns: tuple[tuple[str, str], ...], others: bool) -> Roles:
    prefix, given = "" if table == "cases" else f"{table}_", dict(columns)
    named: dict[str, str] = {}
    preferred: dict[str, str] = {}
    for role in TABLE_ROLES[table]:
        if prefix and prefix + role in given:
            named[role] = given[prefix + role]
        elif role in given and table in _takers(role, tables):
            only = not _is_shared(role, tables, others) or not given[role]
            (named if only else preferred)[role] = given[role]
    return Roles(named, TABLE_ALIASES.get(table, ALIASES), prefix, preferred)


def _joined(name: str | Sequence[str]) -> str:
    """A list of one column per class is kept as the command line has it, with commas."""
    return ",".join(map(str, name)) if isinstance(name, list | tuple) else str(name)
