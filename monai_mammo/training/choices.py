"""What a baseline chooses on the validation split: which score to use, its scale, and the thresholds."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from monai_mammo.evaluation.from_table.api import evaluate
from monai_mammo.evaluation.thresholds import choose_threshold
from monai_mammo.training.applying import CLASSIFIER, LESION_MAP, Findings

BOTH_STAGES = "both_stages"
LESION_THRESHOLDS = np.arange(2, 100, 2) / 100
LEAST_SLOPE = 0.01  # a model at chance on the validation split keeps its own ranking


def candidate_logits(found: Findings) -> dict[str, float]:
    """An image's scores. After a lesion map, the classifier counts as a second opinion, with equal weight."""
    if found.logits.keys() == {LESION_MAP, CLASSIFIER}:
        return found.logits | {BOTH_STAGES: sum(found.logits.values()) / 2}
    return found.logits


def mask_counts(found: Findings, threshold: float) -> tuple[int, int, int] | None:
    """The true positive, false positive and false negative pixels of the lesions that reach a threshold."""
    if found.true_area is None:
        return None
    kept = found.boxes[:, 4] >= threshold
    overlap = int(found.overlaps[kept].sum())
    return overlap, int(found.areas[kept].sum()) - overlap, found.true_area - overlap


@dataclass(frozen=True)
class ScoreScale:
    """Turns a model's logit into a probability and a decision.

    The slope and offset make the scores of different folds and models comparable, so that they can be pooled.
    """

    slope: float = 1.0
    offset: float = 0.0
    threshold: float = 0.5
    validation_auc: float | None = None

    @classmethod
    def fit(cls, logits: np.ndarray, labels: np.ndarray) -> "ScoreScale":
        """Platt scaling, and then the threshold with the best F1."""
        positives, negatives = labels.sum(), (1 - labels).sum()
        # Platt's softened labels keep the slope finite when the classes are separated.
        targets = np.where(labels == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))

        def loss(line: np.ndarray) -> float:
            scaled = line[0] * logits + line[1]
            return float(np.mean(np.logaddexp(0, scaled) - targets * scaled))

        slope, offset = minimize(loss, [1.0, 0.0], bounds=[(LEAST_SLOPE, None), (None, None)]).x.tolist()
        cases = {"label": labels, "score": expit(slope * logits + offset)}
        return cls(slope, offset, float(choose_threshold(cases, "f1")), evaluate(cases, measures=["auc"])["auc"])

    def probability(self, logit: float) -> float:
        """The score for a logit."""
        return float(expit(self.slope * logit + self.offset))


@dataclass(frozen=True)
class Choices:
    """One fold's choices. The defaults stand for a folder that has none.

    Attributes:
        chosen: the score with the best validation AUC.
        scales: the scale of each score.
        lesion_threshold: the lowest score of a lesion in the mask. It gave the best validation Jaccard index.
    """

    chosen: str | None = CLASSIFIER
    scales: Mapping[str, ScoreScale] = field(default_factory=lambda: {CLASSIFIER: ScoreScale()})
    lesion_threshold: float = 0.5

    @classmethod
    def fit(cls, findings: Sequence[Findings], labels: Sequence[int]) -> "Choices":
        """The choices for the validation images."""
        logits = list(map(candidate_logits, findings))
        names = logits[0] if len(set(labels)) == 2 else {}
        scales = {name: ScoreScale.fit(np.array([each[name] for each in logits]), np.array(labels)) for name in names}
        # The classifier alone is no rival to both stages: on a small validation split, it would often win by chance.
        rivals = [name for name in scales if name != CLASSIFIER or BOTH_STAGES not in scales]
        chosen = max(rivals, key=lambda name: scales[name].validation_auc or 0, default=None)
        return cls(chosen, scales, _best_lesion_threshold([each for each in findings if each.true_area is not None]))

    @classmethod
    def read(cls, path: Path) -> "Choices":
        """The choices in a file."""
        if not path.exists():
            return cls()
        stored = json.loads(path.read_bytes())
        return cls(**stored | {"scales": {name: ScoreScale(**scale) for name, scale in stored["scales"].items()}})

    def to_json(self) -> str:
        """The text of the file."""
        return json.dumps(asdict(self), indent=2) + "\n"

    def score_columns(self, findings: Sequence[Findings], name: str | None) -> dict[str, list]:
        """The columns `score` and `prediction` for one of the scores, or none if there is no such score."""
        if name is None or name not in self.scales or name not in candidate_logits(findings[0]):
            return {}
        scores = [self.scales[name].probability(candidate_logits(found)[name]) for found in findings]
        return {"score": scores, "prediction": [int(score >= self.scales[name].threshold) for score in scores]}


def _best_lesion_threshold(findings: Sequence[Findings]) -> float:
    def jaccard(threshold: float) -> float:
        counts = np.array([mask_counts(found, threshold) for found in findings])
        counts = counts[counts.any(axis=1)]  # an image with no lesion and no mark has no Jaccard index
        return float(np.mean(counts[:, 0] / counts.sum(axis=1)))

    if not any(found.true_area for found in findings):
        return 0.5
    return float(max(LESION_THRESHOLDS[::-1], key=jaccard))
