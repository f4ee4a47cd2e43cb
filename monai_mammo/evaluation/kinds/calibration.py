"""Measures of the probabilities as they are, with no threshold."""

from monai_mammo.evaluation.kinds.base import BinaryKind, Measure
from monai_mammo.evaluation.pooled import PooledCases
from monai_mammo.stats import calibration, confusion
from monai_mammo.stats.bootstrap import Tally


class SoftCounts(BinaryKind[confusion.Counts]):
    name = "soft_counts"
    measures = {
        "pf1": Measure(
            "Probabilistic F1",
            confusion.f1,
            "positives",
            dispersion=0.3,
            percent=True,
            definition="Probabilistic F1 is F1 with probabilities in place of decisions.",
        )
    }

    def tally(self, pooled: PooledCases, exact: bool) -> Tally[confusion.Counts]:
        return confusion.counts_tally(pooled.label, pooled.probability)


class CalibrationKind(BinaryKind[calibration.Calibration]):
    name = "calibration"
    measures = {
        "brier": Measure("Brier score", calibration.brier, "total", dispersion=0.5, smaller_is_better=True),
        "ece": Measure(
            "ECE",
            calibration.ece,
            "total",
            optimistic=True,
            smaller_is_better=True,
            definition=f"The expected calibration error (ECE) used {calibration.BINS} bins of equal width.",
        ),
    }

    def tally(self, pooled: PooledCases, exact: bool) -> Tally[calibration.Calibration]:
        return calibration.calibration_tally(pooled.label, pooled.probability)


SOFT_COUNTS, CALIBRATION = SoftCounts(), CalibrationKind()
