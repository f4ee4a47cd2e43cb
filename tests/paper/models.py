"""Synthetic models on shared cases."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score


def model(skill=1.5, seed=0, cases=200, test_set=0):
    """Two images per patient. The same `test_set` has the same labels."""
    label = np.random.default_rng(1000 + test_set).random(cases) < 0.3
    score = 1 / (1 + np.exp(1 - skill * label - np.random.default_rng(seed).normal(size=cases)))
    ids = np.arange(cases) + 10_000 * test_set
    return pd.DataFrame({"image_id": ids, "patient_id": ids // 2, "label": label, "score": score})


def auc(table):
    return roc_auc_score(table.label, table.score)


def wide():
    table = model().rename(columns={"score": "AI_a"}).assign(AI_b=model(0.5, 1).score)
    return table.assign(**{f"Reader{i}": model(1, i).score.round(1) for i in (2, 3, 4)})
