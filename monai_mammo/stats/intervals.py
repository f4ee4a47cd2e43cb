"""From resamples to 95% intervals and tests.

Percentile and BCa intervals collapse as a measure nears 1, since a sample with no miss has no resample with one. In
`score_interval` the resamples only say how many independent cases the data are worth, and the interval is that of a
proportion, which holds with few cancers.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

NORMAL = NormalDist()
Z = 1.959963984540054  # the normal quantile at 0.975
PRIOR_DISAGREEMENTS = 0.5  # added to those between two models
PRIOR_CASES = 0.5  # how many errors the prior dispersion is worth


class Test(NamedTuple):
    interval: tuple[float, float]
    p_value: float


def independent_cases(count: float, resampled_counts: np.ndarray) -> float:
    """Kish's effective number of clusters behind `count`: a Poisson-weighted sum has variance Σ size²."""
    return min(count**2 / max(resampled_counts.var(), 1e-12), count) if count else 0.0


def score_interval(share: float, variance: float, clusters: float, dispersion: float) -> tuple[float, float]:
    """Agresti and Coull's interval for a measure on a 0-to-1 scale, at its effective sample size.

    That size is `share * (1 - share) / variance` when there are many errors to judge by, and tends to
    `clusters / dispersion` when there are none. `dispersion` is 1 for a proportion.
    """
    clusters = max(clusters, 1)  # kappa is defined, but rests on no case, where all cases have one class
    size = (clusters * share * (1 - share) + PRIOR_CASES) / (clusters * variance + PRIOR_CASES * dispersion / clusters)
    centre = (size * share + Z**2 / 2) / (size + Z**2)
    half = Z * np.sqrt(centre * (1 - centre) / (size + Z**2))
    return max(float(centre - half), 0.0), min(float(centre + half), 1.0)


def quantiles(resampled: np.ndarray, low: float, high: float) -> tuple[float, float]:
    """Two quantiles, interpolated linearly. Unlike NumPy's, they may lie among infinite values."""
    ordered = np.sort(resampled)

    def at(level: float) -> float:
        index, fraction = divmod(level * (len(ordered) - 1), 1)
        below, above = ordered[int(index)], ordered[min(int(index) + 1, len(ordered) - 1)]
        if not (np.isfinite(below) and np.isfinite(above)):
            return float(above if fraction > 0.5 else below)
        return float(below + fraction * (above - below))

    return at(low), at(high)


def _normal_rank(value: float, resampled: np.ndarray) -> float:
    """Where a value lies among the resamples, as a normal quantile. Ties count half."""
    tied = np.isclose(resampled, value, rtol=1e-9, atol=1e-12)  # equal ratios can differ in their last digits
    below = np.count_nonzero((resampled < value) & ~tied) + np.count_nonzero(tied) / 2
    return NORMAL.inv_cdf(min(max(below, 0.5), len(resampled) - 0.5) / len(resampled))


def _acceleration(jackknife: np.ndarray) -> float:
    finite = jackknife[np.isfinite(jackknife)]
    if len(finite) < 2 or np.ptp(finite) < 1e-12:
        return 0.0
    influence = finite.mean() - finite
    return float((influence**3).sum() / (6 * (influence**2).sum() ** 1.5))


def bootstrap_test(estimate: float, resampled: np.ndarray, jackknife: np.ndarray | None) -> Test:
    """Efron's percentile interval or, given the jackknife's values, his BCa interval.

    The p-value is the level at which that interval would just reach 0.
    """
    bias, skew = (0.0, 0.0) if jackknife is None else (_normal_rank(estimate, resampled), _acceleration(jackknife))
    low, high = (NORMAL.cdf(bias + (bias + z) / (1 - skew * (bias + z))) for z in (-Z, Z))
    zero = _normal_rank(0.0, resampled) - bias
    return Test(quantiles(resampled, low, high), 2 * NORMAL.cdf(-abs(zero / (1 + skew * zero) - bias)))


def expanded_percentile(resampled: np.ndarray, clusters: float) -> tuple[float, float]:
    """The percentile interval, widened for few clusters as Student's t widens the normal interval."""
    from scipy import special  # slow to import

    size = max(clusters, 2)
    tail = NORMAL.cdf(-np.sqrt(size / (size - 1)) * special.stdtrit(size - 1, 0.975))
    return quantiles(resampled, tail, 1 - tail)


def wald_test(estimate: float, variance: float, degrees: float = np.inf, null: float = 0.0) -> Test:
    """The interval and the two-sided p-value from Student's t, or from the normal law by default."""
    from scipy import special  # slow to import, and only comparisons need it

    error = np.sqrt(variance)
    half = float(special.stdtrit(degrees, 0.975) * error)
    if error == 0:
        return Test((estimate, estimate), float(estimate == null))
    return Test((estimate - half, estimate + half), float(2 * special.stdtr(degrees, -abs(estimate - null) / error)))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down adjustment. An undefined p-value stays so, and is not counted."""
    order = np.argsort(p_values)
    tests = np.count_nonzero(~np.isnan(p_values))
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * (tests - np.arange(len(order)))), 1)
    return adjusted
