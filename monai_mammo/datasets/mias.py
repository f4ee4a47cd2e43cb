"""mini-MIAS (Suckling et al. 1994): 322 films, and a table with one line per lesion."""

import re
from pathlib import Path
from typing import NamedTuple

from monai_mammo.datasets.listing import NO_LESION, UNKNOWN, Listing, as_columns, as_json, find, require, warn
from monai_mammo.errors import InputError, listing
from monai_mammo.tables.formats import decode

LAYOUT = "  Info.txt (or the README that holds the same table)\n  mdb001.pgm ... mdb322.pgm"
SIZE = 1024
PATHOLOGIES = ("normal", "benign", "malignant")
CLASSES = "CALC|CIRC|SPIC|MISC|ARCH|ASYM"
INDEX, NUMBER = r"(?:\d+ )?", r"(\d{1,4})"
# Film, tissue, then NORM or a lesion: its class, its severity, and a circle unless the lesion is diffuse.
ROW = re.compile(
    rf"{INDEX}(MDB\d\d\d) ([FGD]) (?:NORM|({CLASSES}) ([BM])(?: {NUMBER} {NUMBER} {NUMBER}| \*NOTE \d\*)?)", re.ASCII
)
# What is left of a damaged row must get an error, where prose is skipped: any two of film, tissue and class,
# or a circle at the end of a short line.
ROW_LIKE = re.compile(
    rf"{INDEX}(MDB\d\S*( [FGD]\b|$)|(MDB\d.{{0,9}}|\S* ?\b[FGD] )\b(NORM|{CLASSES})\b|.{{0,16}} [BM]( \d+){{3}}$)"
)


class Finding(NamedTuple):
    density: str
    abnormality: str
    pathology: str
    circle: tuple[int, int, int] | None  # column, row, radius


def read(root: Path) -> Listing:
    first_film = find(root, "mdb*.pgm")
    beside = first_film.parent if first_film else root
    places = [folder / name for name in ("Info.txt", "README") for folder in (beside, root, beside.parent)]
    table = next(filter(Path.is_file, places), None) or require(root, ["Info.txt"], LAYOUT)[0]
    folder = beside if first_film else table.parent
    films = parse(decode(table.read_bytes(), table), table)
    if unlisted := sorted({path.stem for path in folder.glob("mdb*.pgm")} - films.keys()):
        warn(f"{table} has no line for {listing(unlisted)}. These films are left out.")
    rows = [_row(folder, name, findings) for name, findings in sorted(films.items())]
    return Listing(as_columns(rows), LAYOUT, "pathology=malignant", {"pathology": PATHOLOGIES})


def parse(text: str, path: Path) -> dict[str, list[Finding]]:
    """The findings of each film. Prose and headers are skipped."""
    films: dict[str, list[Finding]] = {}
    # Copies that went through a spreadsheet or pandas have separators, quotes, and 535.0 for 535.
    lines = re.sub(r'[,;"]|\.0\b', " ", text.upper()).splitlines()
    for number, line in enumerate(lines, 1):
        words = " ".join(line.split())
        if not (row := ROW.fullmatch(words)):
            if not ROW_LIKE.match(words):
                continue
            raise InputError(
                f"{path}, line {number}: cannot read {words[:60]!r}. "
                "A line reads like 'mdb001 G CIRC B 535 425 197', 'mdb059 F CIRC B' or 'mdb003 D NORM'."
            )
        name, density, abnormality, severity, x, y, radius = row.groups()
        if x and not (int(x) < SIZE and int(y) < SIZE and 0 < int(radius) < SIZE):
            raise InputError(f"{path}, line {number}: the circle does not fit a film of {SIZE} pixels. Fix the line.")
        circle = (int(x), SIZE - 1 - int(y), int(radius)) if x else None  # the table counts y from the bottom
        finding = Finding(density, abnormality or "NORM", PATHOLOGIES[(None, "B", "M").index(severity)], circle)
        earlier = films.setdefault(name.lower(), [])
        if earlier and (earlier[0].abnormality == "NORM") != (finding.abnormality == "NORM"):
            raise InputError(f"{path}, line {number}: {name.lower()} is both normal and abnormal. Remove one line.")
        earlier.append(finding)
    if not films:
        raise InputError(f"{path} has no line like 'mdb003 D NORM'. Expected layout:\n{LAYOUT}")
    return films


def _row(folder: Path, name: str, findings: list[Finding]) -> dict[str, str]:
    number = int(name[3:])
    worst = max(findings, key=lambda finding: PATHOLOGIES.index(finding.pathology))
    lesions = [finding for finding in dict.fromkeys(findings) if finding.pathology != "normal"]
    circles = [lesion.circle for lesion in lesions if lesion.circle]
    mask = boxes = UNKNOWN if lesions else NO_LESION
    if lesions and len(circles) == len(lesions):
        mask = as_json([{"circle": circle} for circle in circles])
        boxes = as_json([[x - r, y - r, x + r + 1, y + r + 1] for x, y, r in circles])
    return {
        "image": f"{folder}/{name}.pgm",
        "image_id": name,
        "patient_id": f"mias{(number + 1) // 2:03d}",
        "laterality": "R" if number % 2 else "L",
        "view": "MLO",
        "density": worst.density,
        "abnormality": worst.abnormality,
        "pathology": worst.pathology,
        "mask": mask,
        "boxes": boxes,
    }
