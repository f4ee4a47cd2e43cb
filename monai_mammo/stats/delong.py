"""DeLong's variance of the AUC, and Obuchowski's extension to clusters."""

import numpy as np

from monai_mammo.stats import curves


def _placements(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each of `own`, the share of `other` below it, ties counting half."""
    order = own.argsort()
    sweep = curves.sweep(own[order], other.copy())
    placements = np.empty(len(own))
    placements[order] = np.repeat(curves.placements(sweep), sweep.found.astype(np.intp))[::-1]
    return placements


def components(label: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The AUC as each positive and each negative case sees it. Both have the AUC as their mean."""
    positive, negative = score[label], score[~label]
    return _placements(positive, negative), 1 - _placements(negative, positive)


def variance(label: np.ndarray, positive: np.ndarray, negative: np.ndarray, clusters: np.ndarray | None) -> float:
    """The variance of the mean of these components, or of two models' differences in them."""
    if clusters is None:
        return float(positive.var(ddof=1) / len(positive) + negative.var(ddof=1) / len(negative))
    total, sums, size = 0.0, [], int(clusters.max()) + 1
    for values, members in (positive, clusters[label]), (negative, clusters[~label]):
        sums.append(np.bincount(members, values - values.mean(), size) / len(values))
        present = np.count_nonzero(np.bincount(members))
        total += present / (present - 1) * (sums[-1] ** 2).sum()
    return max(float(total + 2 * size / (size - 1) * (sums[0] * sums[1]).sum()), 0.0)
