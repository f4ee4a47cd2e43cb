"""The cases to look at first, named by their ids."""

import heapq
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from monai_mammo.evaluation import layout, levels
from monai_mammo.evaluation.cases import IDS
from monai_mammo.evaluation.groups import ProtocolResult
from monai_mammo.evaluation.kinds.boundaries import BOUNDARIES, OUTCOMES, Distances
from monai_mammo.evaluation.kinds.decisions import DECISIONS
from monai_mammo.evaluation.kinds.lesions import LESIONS, Lesions
from monai_mammo.evaluation.kinds.lists import MISSED
from monai_mammo.evaluation.kinds.overlap import OVERLAP, Masks
from monai_mammo.evaluation.labels import Classes
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.stats import confusion
from monai_mammo.stats.overlap import pixel_counts
from monai_mammo.tables import Table
from monai_mammo.tables.grid import Grid

SHOWN = 10


def _names(table: Table, level: str) -> dict[str, list]:
    """The columns that name each row at this level. A side or a view alone names nobody."""
    if level != "image":
        ids = levels.level_ids(table, level)
        return {name: list(table.sides(name) if name == "laterality" else table.text(name)) for name in ids}
    clusters = [name for name in levels.CLUSTER_IDS if name in table]
    ids = ["image_id", *clusters[:1]] if "image_id" in table else [name for name in IDS if name in table]
    names = {name: list(table.text(name)) for name in ids}
    return (
        names if clusters or "image_id" in table else {"row": list(map(table.row_number, range(len(table)))), **names}
    )


def _lowest(
    title: str,
    table: Table,
    rows: np.ndarray,
    merit: np.ndarray,
    details: dict[str, tuple[np.ndarray, Callable[[float], str]]],
    level: str = "image",
) -> Iterator[Grid]:
    """The `rows` of lowest merit, with a column for each of their `details`. Ids break ties."""
    if not len(rows):
        return
    last = min(SHOWN, len(rows)) - 1
    near = np.flatnonzero(merit <= np.partition(merit, last)[last])
    names = _names(table.take(rows[near]), level)
    columns = [merit[near].tolist(), *names.values(), *(values[near].tolist() for values, _ in details.values())]
    formats: Sequence[Callable] = [*[str] * len(names), *(text for _, text in details.values())]
    lines = [[text(cell) for text, cell in zip(formats, line[1:])] for line in heapq.nsmallest(SHOWN, zip(*columns))]
    extent = f"{SHOWN} of {len(rows):,}" if len(rows) > SHOWN else f"{len(rows)}"
    yield Grid(f"{title} ({extent})", [*names, *details], lines).without_empty_columns()


def _score(value: float) -> str:
    return MISSED if value == -np.inf else f"{value:.4g}"


def _classified(section: ProtocolResult) -> Iterator[Grid]:
    pooled = section.pooled
    positives = "positives" if section.settings.positive_class else "cancers"
    if section.reads(DECISIONS):
        alarms = "False alarms" if pooled.given_scores is None else "Most confident false alarms"
        titles, wrong = (f"Missed {positives}", alarms), pooled.decision != pooled.label
    else:
        titles, wrong = (
            (f"{positives.capitalize()} with the lowest scores", "Negatives with the highest scores"),
            np.ones_like(pooled.label),
        )
    rows = pooled.by_case(np.arange(len(pooled.ids)))
    for title, members, sign in zip(titles, (pooled.label, ~pooled.label), (1, -1)):
        units = np.flatnonzero(members & wrong)
        scores = pooled.scores.take(units)
        details: dict = {} if pooled.given_scores is None else {"score": (scores.value, _score)}
        yield from _lowest(title, pooled.ids, rows[units], sign * scores.rank, details, pooled.settings.level)


def _wrong_classes(pooled: PooledCases, labels: Classes) -> Iterator[Grid]:
    """Those furthest from their true class come first, and among them the most confident."""
    wrong = np.flatnonzero(labels.decision != labels.label)
    true, predicted = labels.label[wrong], labels.decision[wrong]
    names = np.array(labels.names, object)
    details: dict = {"true class": (names[true], str), "predicted class": (names[predicted], str)}
    merit = -np.abs(true - predicted.astype(float))
    if labels.scores and labels.scores.probable:
        probability = labels.scores.value[wrong, predicted]
        details["its probability"], merit = (probability, _score), merit - probability / 2
    rows = pooled.by_case(np.arange(len(pooled.ids)))[wrong]
    yield from _lowest("Furthest from the true class", pooled.ids, rows, merit, details, pooled.settings.level)


def _boundaries(section: ProtocolResult) -> Iterator[Grid]:
    distances = section.pooled.cases.part(Distances)
    hd95, rows = distances.per_image()["hd95"], distances.scored
    rows = rows[hd95[rows] > 0]
    outcome = np.array([word.replace("_", " ") for word in OUTCOMES])[distances.rows[rows, 0].astype(int)]
    details: dict = {section.measure("hd95").label: (hd95[rows], "{:.2f}".format), "outcome": (outcome, str)}
    yield from _lowest("Worst boundaries", section.pooled.ids, rows, -hd95[rows], details)


def _masks(table: Table, masks: np.ndarray) -> Iterator[Grid]:
    jaccard = confusion.jaccard(pixel_counts(masks))
    rows = np.flatnonzero(jaccard < 1)
    pixels = pixel_counts(masks[rows])
    details: dict = {
        "Jaccard": (jaccard[rows], lambda value: layout.number(value, "jaccard")),
        "true pixels": (pixels.positives, "{:,.0f}".format),
        "marked pixels": (pixels.flagged, "{:,.0f}".format),
    }
    # Many masks score 0. Of those, the one with the most wrong pixels comes first.
    merit = np.where(pixels.tp > 0, jaccard[rows], -pixels.union)
    yield from _lowest("Worst masks", table, rows, merit, details)


def _lesions(pooled: PooledCases) -> Iterator[Grid]:
    scores, is_lesion, image = pooled.cases.part(Lesions).marks
    for title, kept, sign in (
        ("Lesions with the lowest scores", is_lesion, 1),
        ("Most confident false marks", ~is_lesion, -1),
    ):
        yield from _lowest(title, pooled.ids, image[kept], sign * scores[kept], {"score": (scores[kept], _score)})


def worst_cases(section: ProtocolResult) -> Iterator[Grid]:
    """A table for each kind of error that occurs."""
    pooled = section.pooled
    if section.classifies and pooled.is_binary:
        yield from _classified(section)
    if section.classifies and isinstance(pooled.labels, Classes):
        yield from _wrong_classes(pooled, pooled.labels)
    if section.reads(BOUNDARIES):
        yield from _boundaries(section)
    if section.reads(OVERLAP):
        yield from _masks(pooled.ids, pooled.cases.part(Masks).counts)
    if section.reads(LESIONS):
        yield from _lesions(pooled)
