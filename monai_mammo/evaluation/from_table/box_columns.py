"""A table of boxes, in any of the usual forms, as corners."""

import numpy as np

from monai_mammo.errors import InputError, listing
from monai_mammo.evaluation.from_table.roles import BOX_ROLES, Naming
from monai_mammo.tables import Table, TableSource, read_table
from monai_mammo.tables.columns import Roles, column_options, renamed, with_column_note

CORNERS = ("xmin", "ymin", "xmax", "ymax")
CORNER_AND_SIZE = ("xmin", "ymin", "width", "height")
CENTRE_AND_SIZE = ("x_centre", "y_centre", "width", "height")
SIZES = ("width height", "w h")
# The usual headers of each form. Corners come first, since a width beside them is often the image's.
FORMS = [
    {CORNERS: ["xmin ymin xmax ymax"]},
    {CORNERS: ["x0 y0 x1 y1", "x1 y1 x2 y2", "left top right bottom"]},
    {
        CORNER_AND_SIZE: [f"{at} {size}" for at in ("x y", "xmin ymin", "x0 y0", "left top") for size in SIZES],
        CENTRE_AND_SIZE: [
            f"{at} {size}" for at in ("x_centre y_centre", "x_center y_center", "cx cy") for size in SIZES
        ],
    },
]


def read_boxes(source: TableSource, name: str, naming: Naming) -> tuple[Table, np.ndarray]:
    """The rows of `name` ("detections" or "lesions") that have a box, and their corners.

    A row with no coordinates at all stands for an image without a box, as in VinDr-Mammo's table.
    """
    roles = naming.roles(name)
    needed = ["image_id", *["score"] * (name == "detections")]
    table = read_table(source, list(map(roles.need, needed)), name)
    if not table.values:
        return table, np.empty((0, 4))
    naming.saw(table)
    form = _form(table, roles)
    table = renamed(roles.assign(table, [*needed, "class"]), form)
    table = with_column_note(table, [*needed, *form, "class"], f"Columns of the {name}")
    numbers = np.column_stack([table.numbers(role, blank_ok=True) for role in form])
    if (blank := np.isnan(numbers)).any():
        boxed = np.flatnonzero(~blank.all(axis=1))
        table, numbers = table.take(boxed), numbers[boxed]
    for role, column in zip(form, numbers.T):
        table.check(np.isnan(column), role, "but the box has other coordinates. Give all four or none.")
    start, end = numbers[:, :2], numbers[:, 2:]
    if tuple(form) != CORNERS:
        start = start - end / 2 if tuple(form) == CENTRE_AND_SIZE else start
        end = start + end
    for axis, (role, size) in enumerate(zip(list(form)[2:], CORNER_AND_SIZE[2:])):
        fix = f" If it is the box's {size}, name both sizes, as in {roles.option(size, table.header(role))}." * (
            role != size
        )
        table.check(end[:, axis] < start[:, axis], role, f"so the box ends before it starts. Fix the row.{fix}")
    return table, np.hstack([start, end])


def _form(table: Table, roles: Roles) -> dict[str, str]:
    """The column of each of the box's four numbers."""
    given = {role: name for role, name in roles.preferred.items() if name in table} | roles.named
    named = {role: name for role, name in given.items() if role in BOX_ROLES and role != "class"}
    for role, name in named.items():
        roles.choose(table, role, [name])
    for tier in FORMS:
        fitting: list[dict[str, str]] = []
        for parts, usual in tier.items():
            for form in (dict(zip(parts, names.split())) | named for names in usual):
                if len(form) == len(parts) and all(name in table for name in form.values()) and form not in fitting:
                    fitting.append(form)
        if len(fitting) > 1:
            choices = " and ".join(f"({listing(map(table.header, form.values()))})" for form in fitting)
            first = column_options({roles.prefix + role: table.header(name) for role, name in fitting[0].items()})
            raise InputError(
                f"{table.source}: the columns {choices} could each be the boxes. Say which, as in {first}."
            )
        if fitting:
            return fitting[0]
    corners = column_options({roles.prefix + role: "NAME" for role in CORNERS})
    raise InputError(
        f"{table.source}: no four columns make a box. Its columns are: {listing(table.headers.values(), 30)}. Name "
        f"them with {corners}. Where the last two are a size, write width and height for xmax and ymax."
    )
