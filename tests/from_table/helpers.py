"""A synthetic study, and a way to run the command and follow its advice."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from monai_mammo.cli import main


def study(patients=30, seed=0):
    """Four views per patient, with one label per breast."""
    rng, rows = np.random.default_rng(seed), 4 * patients
    label = np.repeat(np.random.default_rng(0).random(rows // 2) < 0.3, 2).astype(int)
    columns = {
        "image_id": [f"i{row}" for row in range(rows)],
        "patient_id": 100 + np.arange(rows) // 4,
        "laterality": list("LLRR") * patients,
        "view": ["CC", "MLO"] * 2 * patients,
        "label": label,
        "score": 1 / (1 + np.exp(1 - 2 * label - rng.normal(size=rows))),
    }
    return pd.DataFrame(columns)


STUDY = study()
BREASTS = STUDY.groupby(["patient_id", "laterality"], as_index=False).agg({"label": "max", "score": "mean"})
AUC, BREAST_AUC = (pytest.approx(roc_auc_score(each.label, each.score)) for each in (STUDY, BREASTS))


class Command:
    """Runs `monai-mammo` in a folder in which each keyword's table is saved as NAME.csv."""

    def __init__(self, capsys):
        self.capsys = capsys

    def _run(self, line, tables):
        for name, table in tables.items():
            pd.DataFrame(table).to_csv(f"{name}.csv", index=False)
        return main([*shlex.split(line), "--json"]), *self.capsys.readouterr()

    def __call__(self, line, **tables):
        status, out, error = self._run(line, tables)
        assert status == 0, error
        found = json.loads(out)
        return found | {name: each["value"] for name, each in found.get("measures", {}).items()}

    def error(self, line, **tables):
        status, out, error = self._run(line, tables)
        assert status == 1 and not out
        return error

    def following(self, line, advice, **tables):
        """The result after adding `advice`, which the error must have shown word for word."""
        assert advice in (error := self.error(line, **tables)), error
        return self(f"{line} {advice}")
