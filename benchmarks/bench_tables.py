"""Scoring files of predictions, in Python and with `monai-mammo score`, on synthetic screening sets.

Each peer is the shortest script with pandas that gives the same measures. It checks nothing.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics

import monai_mammo as mm
from benchmarks.timing import Row, race

SIZES = (4000, 55_000, 550_000)
PEER = "pandas + scikit-learn"
SCRIPT = """import sys, pandas as pd; from sklearn import metrics
t = pd.read_csv(sys.argv[1])
for m in metrics.accuracy_score, metrics.f1_score, metrics.matthews_corrcoef: print(m(t.label, t.score >= 0.5))
print(metrics.roc_auc_score(t.label, t.score))"""


def predictions(rows: int) -> pd.DataFrame:
    """Four views per patient, 2% cancers and two models."""
    rng = np.random.default_rng(rows)
    label = np.repeat(rng.random(rows // 2) < 0.02, 2).astype(int)
    score, other = 1 / (1 + np.exp(2 - 1.5 * label - rng.normal(size=(2, rows))))
    ids = {
        "image_id": [f"{number:x}.dcm" for number in rng.choice(1 << 40, rows, replace=False)],
        "patient_id": [f"p{number}" for number in rng.permutation(rows // 4).repeat(4)],
        "laterality": list("LLRR") * (rows // 4),
    }
    return pd.DataFrame({**ids, "label": label, "score": score, "other": other})


def binary(table: pd.DataFrame) -> None:
    """The least that both papers' tables need: one confusion matrix and one ROC curve."""
    metrics.confusion_matrix(table.label, table.score >= 0.5)
    metrics.auc(*metrics.roc_curve(table.label, table.score)[:2])


def joined(scores: Path, labels: Path) -> None:
    binary(pd.read_csv(scores).merge(pd.read_csv(labels), on="image_id", validate="1:1"))


def printed_tensors(path: Path) -> None:
    table = pd.read_csv(path)
    binary(table.assign(score=table.score.str.extract(r"tensor\(([^,)]+)")[0].astype(float)))


def exam_rows(path: Path) -> None:
    table = pd.read_csv(path)
    binary(
        pd.DataFrame({name: table[[f"left_{name}", f"right_{name}"]].stack().to_numpy() for name in ("label", "score")})
    )


def density(path: Path) -> None:
    table = pd.read_csv(path)
    scores = table.filter(like="prob_").to_numpy()
    metrics.cohen_kappa_score(table.label, scores.argmax(axis=1), weights="quadratic")
    metrics.roc_auc_score(table.label, scores, multi_class="ovr")


def saved(folder: Path, name: str, table: pd.DataFrame) -> Path:
    write = {".xlsx": table.to_excel, ".parquet": table.to_parquet}.get(Path(name).suffix, table.to_csv)
    write(folder / name, index=False)
    return folder / name


def files(folder: Path, table: pd.DataFrame) -> Iterator[Row]:
    def row(feature: str, path: Path, peer: Callable[[Path], object], **options: object) -> Row:
        ours = partial(mm.evaluate, path, **options)
        return race(f"`evaluate`: {feature}", f"{len(table):,} rows", ours, {PEER: partial(peer, path)})

    save = partial(saved, folder)
    yield row("a CSV file", save("t.csv", table), lambda path: binary(pd.read_csv(path)))
    yield row("a Parquet file", save("t.parquet", table), lambda path: binary(pd.read_parquet(path)))
    if len(table) < SIZES[1]:
        yield row("an xlsx file", save("t.xlsx", table), lambda path: binary(pd.read_excel(path)))
    scores = table[["image_id", "score"]].sample(frac=1, random_state=0)
    labels = save("labels.csv", table.drop(columns=["score", "other"]))
    yield row("labels in a second file", save("s.csv", scores), partial(joined, labels=labels), labels=labels)
    tensors = table[["label"]].assign(score=[f"tensor({score:.4f}, device='cuda:0')" for score in table.score])
    yield row("cells such as `tensor(0.75)`", save("s.csv", tensors), printed_tensors)
    sides = {
        f"{side}_{name}": table[name].to_numpy()[i::2]
        for i, side in enumerate(("left", "right"))
        for name in ("label", "score")
    }
    yield row("one row per exam", save("s.csv", pd.DataFrame(sides)), exam_rows)
    rng = np.random.default_rng(0)
    classes = pd.DataFrame(rng.dirichlet([1] * 4, len(table))).add_prefix("prob_")
    yield row(
        "one column per class",
        save("s.csv", classes.assign(label=rng.integers(0, 4, len(table)))),
        density,
        protocol="density",
    )


def commands(path: Path, rows: int) -> Iterator[Row]:
    def python(*words: object) -> Callable[[], object]:
        return partial(subprocess.run, [sys.executable, *map(str, words)], capture_output=True, check=True)

    score, script = partial(python, "-m", "monai_mammo", "score", path), python("-c", SCRIPT, path)
    yield race("`score --bootstrap 0`", f"{rows:,} rows", score("--bootstrap", 0), {PEER: script})
    if rows == SIZES[0]:
        both = python("-m", "monai_mammo", "compare", path, "--score-column=score", "--score-column=other")
        report = score("--report", path.with_name("report.html"))
        for name, call in ("`score`", score()), ("`score --report`", report), ("`compare`", both):
            yield race(f"{name}, with intervals", f"{rows:,} rows", call, {f"{PEER}, no intervals": script}, None)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for rows in SIZES:
            yield from files(Path(folder), predictions(rows))
            yield from commands(Path(folder, "t.csv"), rows)
