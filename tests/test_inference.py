import numpy as np
import pytest
from scipy import signal, stats

from wavelib import MarginalIntegrationRegressor, WaveletRegressor
from wavelib.inference import choose_cosines, cosine_covariance, critical_value


def test_cosine_covariance_matches_the_literal_sums():
    scores = np.random.default_rng(0).normal(size=(30, 2))
    sums = np.sqrt(2) * np.cos(np.pi * np.outer([1, 2, 3], np.arange(30) + 0.5) / 30) @ scores
    np.testing.assert_allclose(cosine_covariance(scores, 3), sums.T @ sums / 3)


@pytest.mark.parametrize("n, rho", [(50, 0), (300, -0.5), (300, 0.5), (300, 0.9), (3000, 0.98)])
def test_intervals_for_the_mean_of_an_autoregression_cover(n, rho):
    shocks = np.random.default_rng(0).normal(size=(1500, n + 200, 1))
    covered = []
    for series in signal.lfilter([1], [1, -rho], shocks, axis=1)[:, 200:]:
        cosines = choose_cosines(series - series.mean())
        se = np.sqrt(cosine_covariance(series, cosines).item())
        covered.append(abs(series.sum()) < critical_value(0.95, cosines) * se)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_critical_value():
    assert critical_value(0.9, 7) == pytest.approx(stats.t.ppf(0.95, 7))
    with pytest.raises(ValueError, match="between 0 and 1"):
        critical_value(95)


@pytest.mark.parametrize("estimator", [WaveletRegressor, MarginalIntegrationRegressor])
def test_a_small_group_without_a_rare_outcome_does_not_look_protected(estimator):
    rng, group = np.random.default_rng(0), np.arange(600) < 20
    X, y = np.c_[rng.random(600), group], (rng.random(600) < 0.075) & ~group
    found = estimator(linear=[1]).fit(X, y).summary().iloc[0]  # a fifth of such groups have none
    assert found["lower"] < 0 < found["upper"]
