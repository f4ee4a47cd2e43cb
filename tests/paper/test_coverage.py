"""The simulations behind docs/methods/figures.md. `pytest -m slow -s tests/paper` prints their figures."""

import numpy as np
import pytest
from scipy.special import expit, ndtr, ndtri

import monai_mammo as mm

pytestmark = pytest.mark.slow

GAP, STUDIES = 1.6, 400
PLACES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])


def study(rng, label, gap=GAP):
    """Normal scores whose AUC is 0.87. A patient's two images share half of their variance."""
    noise = rng.normal(size=len(label) // 2).repeat(2) + rng.normal(size=len(label))
    return {"label": label, "score": expit(gap * label + noise / 2**0.5), "patient_id": np.arange(len(label)) // 2}


@pytest.mark.parametrize(("images", "share"), [(500, 0.04), (1440, 0.04), (300, 0.3)])
def test_bands_cover_the_true_curves(images, share):
    rng, found = np.random.default_rng(images), share * PLACES
    truth = {
        mm.plot_roc: ndtr(GAP + ndtri(PLACES)),
        mm.plot_precision_recall: found / (found + (1 - share) * ndtr(ndtri(PLACES) - GAP)),
    }
    for plot, true in truth.items():
        covered = []
        for _ in range(STUDIES):
            x, low, high = plot(study(rng, rng.random(images) < share), bootstrap=256).curves[0].band
            covered.append((low[x.searchsorted(PLACES)] <= true) & (true <= high[x.searchsorted(PLACES)]))
        print(plot.__name__, images, share, np.mean(covered, axis=0))
        assert np.mean(covered, axis=0).min() >= 0.9


def test_seeds_of_equally_good_models_seldom_differ():
    rng, p_values = np.random.default_rng(0), []
    for _ in range(STUDIES):
        label = rng.random(400) < 0.2
        models = {name: [study(rng, label, rng.normal(GAP, 0.2)) for _ in range(3)] for name in "ab"}
        p_values.append(mm.summarize(models, reference="a", bootstrap=256).cell("b").p_value)
    print("false alarms", np.mean(np.less(p_values, 0.05)))
    assert np.mean(np.less(p_values, 0.05)) <= 0.07
