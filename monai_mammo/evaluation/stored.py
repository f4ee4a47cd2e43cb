"""The stored forms of a result: the columns of `predictions.csv`, and the entries of `result.json`."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monai_mammo.evaluation import layout
from monai_mammo.evaluation.cases import IDS, Columns
from monai_mammo.evaluation.groups import Group, ProtocolResult
from monai_mammo.evaluation.kinds.boxes import BEST_BOX
from monai_mammo.evaluation.kinds.decisions import DECISIONS, threshold_source
from monai_mammo.evaluation.labels import CLASS_LABEL, Binary, Classes
from monai_mammo.evaluation.measures import PARTS
from monai_mammo.evaluation.pooled import MEAN_THRESHOLD, PooledCases, averages_scores
from monai_mammo.evaluation.protocols import Protocol
from monai_mammo.evaluation.resampling import Estimate
from monai_mammo.evaluation.wording import plain, plain_interval

FORMAT_VERSION = 1
STORED = "|".join(
    [*IDS, "label|score|score_.+|logit|prediction", CLASS_LABEL, MEAN_THRESHOLD, *(part.column_names for part in PARTS)]
)


def is_stored_column(name: str) -> bool:
    """Whether `predictions.csv` can have this column, other than for subgroups."""
    return re.fullmatch(STORED, name) is not None


def image_level(pooled: PooledCases) -> PooledCases:
    """The same images, each as its own case."""
    return pooled if pooled.unit is None else PooledCases(pooled.cases, replace(pooled.settings, level="image"))


def stored_columns(sections: Sequence[ProtocolResult]) -> Columns:
    """One row per image, with the decision that was made on it, so that scoring it again needs no threshold."""
    # K classes can be made binary again, but not the other way round.
    pooled = next((each.pooled for each in sections if isinstance(each.pooled.labels, Classes)), sections[0].pooled)
    cases, labels = pooled.cases, pooled.cases.labels
    threshold: Columns = {}
    if labels and labels.scores and labels.scores.reading == BEST_BOX:  # the boxes give these again
        cases = replace(cases, labels=None)
    elif isinstance(labels, Binary) and len({each.settings.threshold for each in sections}) == 1:
        decided = any(kind.stepwise for each in sections for kind in each.kinds)
        cases = replace(cases, labels=replace(labels, prediction=image_level(pooled).decision)) if decided else cases
        if pooled.settings.threshold is not None and any(averages_scores(each.settings) for each in sections):
            threshold[MEAN_THRESHOLD] = np.full(len(cases), float(pooled.settings.threshold))
    return cases.columns([name for each in sections for name in each.settings.by]) | threshold


def measure_entry(estimate: Estimate) -> dict[str, object]:
    return estimate._asdict() | {"value": plain(estimate.value), "interval": plain_interval(estimate.interval)}


def _group_entry(group: Group, protocol: Protocol) -> dict[str, object]:
    measures = {name: measure_entry(group.estimates[name]) for name in protocol.measures}
    details = {key: value for kind in group.kinds for key, value in kind.details(group.pooled).items()}
    return {"counts": dict(group.counts), "measures": measures, **details}


def protocol_entry(section: ProtocolResult, protocol: Protocol) -> dict[str, object]:
    pooled, settings = section.pooled, section.settings
    scores = pooled.labels and pooled.labels.scores
    threshold = {"value": pooled.threshold and float(pooled.threshold), "source": threshold_source(pooled)}
    return {
        "title": protocol.title,
        "primary": protocol.primary,
        "level": settings.level,
        "pooling": settings.pooling,
        "positive_class": settings.positive_class and list(map(str, settings.positive_class)),
        "ignore_label": list(map(str, settings.ignore_label)),
        "activation": scores and scores.activation,
        "scores": scores and scores.reading,
        "threshold": threshold if section.reads(DECISIONS) else None,
        "bootstrap": {
            "resamples": settings.bootstrap,
            "seed": settings.seed,
            "unit": layout.resampled_unit(pooled),
            "method": settings.interval,
        },
        **_group_entry(section, protocol),
        "subgroups": {
            column: {value: _group_entry(group, protocol) for value, group in groups.items()}
            for column, groups in section.subgroups.items()
        },
    }
