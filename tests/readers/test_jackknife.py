import numpy as np
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from monai_mammo.stats.reader_study import jackknife_auc, jackknife_proportion, reader_mean


def readings(seed, readers=3):
    """Ratings with many ties, for patients with one to several cases, some of which have both labels."""
    rng = np.random.default_rng(seed)
    patient = np.unique(rng.integers(0, 15, 40), return_inverse=True)[1]
    label = rng.random(40) < 0.4
    return label, np.round(rng.normal(label, 1, (readers, 40))), patient


def left_out_slowly(measure, label, scores, patient):
    return [[measure(label[patient != p], row[patient != p]) for p in np.unique(patient)] for row in scores]


@pytest.mark.parametrize("seed", range(4))
def test_the_jackknife_equals_scoring_again_without_each_patient(seed):
    label, scores, patient = readings(seed)
    found = jackknife_auc(label, scores, patient)
    assert found.values == pytest.approx([roc_auc_score(label, row) for row in scores])
    assert np.allclose(found.left_out, left_out_slowly(roc_auc_score, label, scores, patient))
    found = jackknife_proportion(label, scores >= 1, patient)
    assert np.allclose(found.left_out, left_out_slowly(recall_score, label, scores >= 1, patient))


@pytest.mark.parametrize("seed", range(4))
def test_differences_give_the_published_formula_for_two_modalities(seed):
    label, scores, patient = readings(seed, readers=8)
    both = jackknife_auc(label, scores, patient)
    n = both.left_out.shape[1]
    covariance = np.cov(both.left_out) * (n - 1) ** 2 / n
    modality, reader = np.divmod(np.arange(8), 4)
    other_reader, same_modality = reader[:, None] != reader, modality[:, None] == modality
    cov2, cov3 = covariance[other_reader & same_modality].mean(), covariance[other_reader & ~same_modality].mean()
    values = both.values.reshape(2, 4)
    interaction = ((values - values.mean(0) - values.mean(1)[:, None] + values.mean()) ** 2).sum() / 3
    denominator = interaction + 4 * max(cov2 - cov3, 0)

    found = reader_mean(jackknife_auc(label, scores[:4], patient).minus(jackknife_auc(label, scores[4:], patient)))
    assert found.value**2 / found.variance == pytest.approx(4 * values.mean(1).var(ddof=1) / denominator)
    assert found.degrees_of_freedom == pytest.approx(denominator**2 / (interaction**2 / 3))
