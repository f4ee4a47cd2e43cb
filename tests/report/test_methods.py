import numpy as np
import pytest

import monai_mammo as mm
from monai_mammo.evaluation.methods import methods
from tests.report.cases import IDS, LABELS, LESIONS, MASKS, scored, synthetic

pytestmark = pytest.mark.usefixtures("undrawn")

CHOSEN = mm.choose_threshold(synthetic(*LABELS, seed=1), "youden")
# The cases, the options, what the paragraph must say, and what would be untrue of that result.
CLAIMS = [
    (
        synthetic(*IDS, *LABELS),
        {"protocol": "screening", "bootstrap": 30, "seed": 7},
        ["240 images from 60 exams of 60 patients", "protocol screening", "breast took the mean probability"]
        + ["whole patients were resampled 30 times", "seed 7", "0.5 or more", "was the default", "For ECE, the lower"],
        ["est F1", "Jaccard", "FROC", "Subgroups"],
    ),
    (
        synthetic("study_id", *LABELS, "density"),
        {"measures": ["auc", "f1_best"], "level": "exam", "pooling": "max", "by": "density"},
        ["exam took the highest probability", "positive if any", "whole exams", "optimistic", "Subgroups by density"],
        ["patient", "positive call", "ECE", "protocol"],
    ),
    (synthetic(*LABELS), {"threshold": 0.25}, ["0.25 or more", "set by the user", "as independent"], ["whole"]),
    (synthetic(*LABELS), {"threshold": CHOSEN}, ["was chosen for the best Youden index on 240 validation"], ["user"]),
    (synthetic(*LABELS, "prediction"), {}, ["the decisions that came with the scores"], ["or more"]),
    (synthetic("label", "prediction"), {}, ["binary decisions"], ["or more", "probabilit"]),
    (synthetic("label", "prediction", *IDS), {"level": "breast"}, ["A mean decision of 0.5"], ["probabilit"]),
    (synthetic(*LABELS, "prediction", *IDS), {"level": "exam", "pooling": "max"}, ["came with any"], ["or more"]),
    (
        {"label": [5, 4, 2], "score": [5, 3, 1]},
        {"positive_class": [4, 5], "threshold": 4, "activation": "none"},
        ["labelled 4 or 5", "2 of 3 were positive", "A score of 4 or more"],
        ["probabilit"],
    ),
    ({"label": [0, 0], "score": [0.1, 0.2]}, {"measures": ["auc", "npv"]}, ["left AUC undefined"], ["lower limit"]),
    (
        dict.fromkeys(MASKS, [1, 0, 0, np.nan]),
        {},
        ["compared in 1 image.", "2 images in which both masks were empty and 1 image in which the true mask was"],
        ["AUC", "positive", "Pooled"],
    ),
    (synthetic(*MASKS), {"measures": ["jaccard_pooled"]}, ["summed the pixels"], ["averaged"]),
    (synthetic(*LESIONS), {}, ["(FROC) curve", "lesions in 240 images"], ["Masks", "protocol"]),
]


@pytest.mark.parametrize(("cases", "options", "true", "untrue"), CLAIMS)
def test_the_paragraph_is_true_of_its_result(cases, options, true, untrue):
    paragraph = methods(scored(cases, **options).sections[0])
    assert [claim for claim in [*true, "Poisson(1)", "Agresti-Coull"] if claim not in paragraph] == []
    assert [claim for claim in untrue if claim in paragraph] == []
