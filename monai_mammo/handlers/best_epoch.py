"""Refuse a metric that would make a loop keep the wrong checkpoint."""

import math
from typing import Literal

from monai_mammo.errors import InputError
from monai_mammo.evaluation.measures import measure

Mode = Literal["max", "min"]
NO_DIRECTION = ("recall_rate",)


def smaller_is_better(measure_name: str) -> bool:
    return measure(measure_name).smaller_is_better


def check(name: str, measure_name: str, modes: set[Mode], advice: str, value: float = 0.0) -> None:
    """`modes` are those of everything that picks a best epoch by the metric `name`. `advice` fixes a wrong one."""
    better, wrong = ("smaller", "max") if smaller_is_better(measure_name) else ("larger", "min")
    if wrong in modes and measure_name not in NO_DIRECTION:
        raise InputError(
            f"{name} picks the best checkpoint by its {'largest' if wrong == 'max' else 'smallest'} value, but a "
            f"{better} {measure_name} is better, so the worst epoch would be kept. {advice}"
        )
    if modes and math.isnan(value):
        raise InputError(
            f"{name} picks the best checkpoint, but {measure_name} is undefined on these cases, and a NaN would freeze "
            "that choice for the whole run. Validate on both classes and on some lesions, or choose another metric."
        )
