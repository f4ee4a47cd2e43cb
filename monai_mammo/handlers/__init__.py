"""Thin adapters from ignite, MONAI bundles and Lightning to `collect`. They hold no formula and read no tensor."""

from monai_mammo.handlers.benchmark import MammoBenchmark
from monai_mammo.handlers.hand_loop import MammoMetric
from monai_mammo.handlers.lightning import MammoCallback
from monai_mammo.handlers.metrics import (
    MCC,
    BinaryAUC,
    BinaryF1,
    BoxMAP,
    JaccardDistance,
    JaccardIndex,
    LesionSensitivity,
    MammoMeasure,
)
from monai_mammo.handlers.workflow import MammoWorkflow

__all__ = [
    "MCC",
    "BinaryAUC",
    "BinaryF1",
    "BoxMAP",
    "JaccardDistance",
    "JaccardIndex",
    "LesionSensitivity",
    "MammoBenchmark",
    "MammoCallback",
    "MammoMeasure",
    "MammoMetric",
    "MammoWorkflow",
]
