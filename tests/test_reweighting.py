import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from wavelib import WaveletRegressor
from wavelib.additive import fit_additive

N = 3000
GRID = np.linspace(0.02, 0.98, 200)


def error(x, y, mean):
    fit = fit_additive(x[:, None], np.empty((len(x), 0)), y)
    return fit, fit.coef[0] + fit.component(0, GRID) - mean(GRID)


def test_weights_follow_the_variance_and_only_when_it_changes():
    rng = np.random.default_rng(0)
    x, normal = rng.random(N), rng.normal(size=N)
    sd = 0.5 + 2 * x
    assert np.corrcoef(error(x, x + sd * normal, np.abs)[0].weights, sd**-2)[0, 1] > 0.9
    assert np.all(error(x, x + normal, np.abs)[0].weights == 1)


def test_outliers_do_little_harm():
    rng = np.random.default_rng(1)
    x = rng.random(N)
    y = np.sin(6 * x) + rng.normal(0, np.where(rng.random(N) < 0.03, 20, 0.3))
    # Least squares with 8 parameters would be off by sd * sqrt(8 / N) = 0.18.
    assert np.sqrt(np.mean(error(x, y, lambda x: np.sin(6 * x))[1] ** 2)) < 0.05


def test_skewed_errors_leave_the_mean_unbiased():
    rng = np.random.default_rng(2)
    x = rng.random(20_000)
    y = (1 + x) * rng.lognormal(-0.5, 1, len(x))  # the median is 0.4 to 0.8 below the mean
    assert np.abs(error(x, y, lambda x: 1 + x)[1]).max() < 0.08


def test_rare_large_claims_are_part_of_the_mean():
    rng = np.random.default_rng(3)
    x = rng.random((50_000, 1))
    y = (rng.random(50_000) < 0.008) * rng.lognormal(7, 1, 50_000)
    assert WaveletRegressor().fit(x, y).predict(x).mean() == pytest.approx(y.mean(), rel=0.05)


def test_errors_that_grow_with_a_skewed_linear_column():
    def draw(rng):
        x, z = rng.random(1000), rng.lognormal(0, 1, 1000)
        return np.column_stack([x, z]), rng.normal(x + z, np.sqrt(z))

    rng, model = np.random.default_rng(4), WaveletRegressor(linear=[1])
    runs = pd.concat(model.fit(*draw(rng)).summary() for _ in range(100))
    assert runs["estimate"].std() < 0.047  # 0.057 without weights, and 0.031 with the true ones
    assert np.mean((runs["lower"] < 1) & (runs["upper"] > 1)) > 0.85


def test_rare_categories_do_not_pass_for_precise_rows():
    rng = np.random.default_rng(5)
    group = pd.Categorical(np.r_[np.arange(1, 100), np.zeros(500, dtype=int)])
    X = pd.DataFrame({"x": rng.random(599), "group": group})
    table = WaveletRegressor(linear=["group"]).fit(X, rng.normal(size=599)).summary()
    np.testing.assert_allclose(table["se"], 1, rtol=0.15)  # each is estimated from one row


@pytest.mark.parametrize("response", ["zero or one", "normal", "counts"])
def test_a_quiet_stretch_does_not_make_outliers_of_the_other_rows(response):
    rng, covered = np.random.default_rng(6), []
    for x in rng.random((10, 1000)):
        mean = expit(20 * (x - 0.6))
        y = {
            "zero or one": rng.random(1000) < mean,
            "normal": rng.normal(mean, 0.001 + mean * (1 - mean)),
            "counts": rng.poisson(mean),
        }[response]
        band = WaveletRegressor().fit(x[:, None], y).confidence_band(x[:, None])
        covered.append((band["lower"] <= mean) & (mean <= band["upper"]))
    assert np.mean(covered) > 0.88
