"""Reader studies: the jackknife by patient, against scoring the study again without each patient."""

from collections.abc import Iterator

import numpy as np
import scors

import monai_mammo as mm
from benchmarks.timing import Row, race

READERS = [f"reader{number}" for number in range(14)]


def rescoring(table: dict[str, np.ndarray]) -> np.ndarray:
    """The covariances of the readers' AUCs. Each reader's cases are sorted once, and a weight of 0 drops a patient."""
    left_out = []
    for name in ["model", *READERS]:
        order = np.argsort(-table[name])
        label, score, patient = table["label"][order], table[name][order], table["patient_id"][order]
        weights = ((patient != p).astype(float) for p in range(patient.max() + 1))
        left_out.append([scors.roc_auc(label, score, weights=w, order=scors.Order.DESCENDING) for w in weights])
    return np.cov(left_out)


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for patients in 72, 720, 7200:
        label = rng.random(2 * patients) < 0.08
        table = {"label": label, "patient_id": np.arange(patients).repeat(2)}
        table |= {name: rng.normal(1.5 * label).round(1) for name in ["model", *READERS]}
        yield race(
            "`reader_study`, 14 readers",
            f"{patients:,} patients",
            lambda table=table: mm.reader_study(table, readers=READERS, model="model"),
            {"a weighted scors loop": lambda table=table: rescoring(table)},
        )
