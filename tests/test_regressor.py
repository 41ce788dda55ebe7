"""What WaveletRegressor estimates, on data whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.model_selection import GridSearchCV

from wavelib import Gamma, Gaussian, Laplace, Replicates, WaveletRegressor

GRID = pd.DataFrame({"x": np.linspace(0.1, 0.9, 41)})


def sine(x):
    return np.sin(2 * np.pi * x)


def rmse(model):
    return np.sqrt(np.mean((model.predict(GRID) - sine(GRID["x"])) ** 2))


def noisy_sine(law, n=2000, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return pd.DataFrame({"x": x + law.sample(n, rng=rng)}), sine(x) + rng.normal(0, 0.25, n)


@pytest.mark.parametrize("law", [Laplace(sd=0.1), Gaussian(sd=0.1), Gamma(shape=1.5, sd=0.1)])
def test_knowing_the_noise_halves_the_error(law):
    X, y = noisy_sine(law)
    assert rmse(WaveletRegressor(noise=law).fit(X, y)) < rmse(WaveletRegressor().fit(X, y)) / 2


def test_error_bars_differ_by_row():
    rng = np.random.default_rng(0)
    x, bar = rng.random(2000), rng.choice([0, 0.03, 0.2], 2000)
    X = pd.DataFrame({"x": x + rng.normal(0, bar), "bar": bar})
    model = WaveletRegressor(noise=Gaussian(sd="bar")).fit(X, sine(x) + rng.normal(0, 0.25, 2000))
    assert rmse(model) < 0.04
    exact, vague = model.predict_from_readings(pd.DataFrame({"x": 0.25, "bar": [0, 0.2]}))
    assert exact == pytest.approx(1, abs=0.06)
    assert vague < 0.7


@pytest.mark.parametrize("law", [Gaussian, Laplace])
def test_replicates_give_the_size_of_the_noise(law):
    rng = np.random.default_rng(0)
    x = rng.random(2000)
    readings = x[:, None] + law(sd=0.12).sample((2000, 3), rng=rng) + [0, 0.05, 0]
    readings[1000:, 2] = readings[1500:, 1] = np.nan
    X = pd.DataFrame(readings, columns=["x", "second", "third"])
    model = WaveletRegressor(noise={"x": Replicates(columns=["second", "third"], law=law)})
    model.fit(X, sine(x) + rng.normal(0, 0.25, 2000))
    assert model.noise_["x"].sd == pytest.approx(0.12, rel=0.06)
    assert rmse(model) < 0.05


def test_a_noisy_linear_column_matches_the_method_of_moments():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    X = pd.DataFrame({"x": x + rng.normal(0, 0.6, 3000), "z": 0.6 * x + rng.normal(size=3000)})
    y = 2 * x + X["z"] + rng.normal(0, 0.3, 3000)
    model = WaveletRegressor(linear=["x", "z"], noise={"x": Gaussian(sd=0.6)}).fit(X, y)
    centred, noise = (X - X.mean()).to_numpy(), np.diag([0.36, 0])
    bread = np.linalg.inv(centred.T @ centred - 3000 * noise)
    beta = bread @ centred.T @ y
    scores = centred * (y - y.mean() - centred @ beta).to_numpy()[:, None] + noise @ beta
    assert_allclose(model.coef_, beta, atol=0.02)
    assert_allclose(model.summary()["se"], np.linalg.norm(scores @ bread, axis=0), rtol=0.15)


@pytest.mark.parametrize("link", [lambda x: 3 * x, lambda x: 8 * (x - 0.5) ** 2])
def test_beta_inherits_no_bias_from_a_noisy_covariate(link):
    rng = np.random.default_rng(0)
    x = rng.random(8000)
    z = link(x) + rng.normal(0, 0.5, 8000)
    y = 3 * x**2 + np.cos(2 * np.pi * x) + 1.5 * z + rng.normal(0, 0.3, 8000)
    X = pd.DataFrame({"x": x + rng.normal(0, 0.1, 8000), "z": z})
    aware = WaveletRegressor(linear=["z"], noise=Gaussian(sd=0.1)).fit(X, y).summary().loc["z"]
    naive = WaveletRegressor(linear=["z"]).fit(X, y).coef_[0]
    assert abs(aware["estimate"] - 1.5) < 3 * aware["se"] < abs(naive - 1.5) / 2


def test_prediction_from_a_reading_is_the_posterior_mean():
    law = Laplace(sd=0.1)
    model = WaveletRegressor(noise=law).fit(*noisy_sine(law, 5000))
    x = (np.arange(1000) + 0.5) / 1000
    weights = law.pdf(GRID.to_numpy() - x)
    assert_allclose(
        model.predict_from_readings(GRID), weights @ sine(x) / weights.sum(1), atol=0.06
    )


def test_score_does_not_punish_allowing_for_the_noise():
    law = Laplace(sd=0.15)
    search = GridSearchCV(WaveletRegressor(), {"noise": [None, law]}, cv=3).fit(*noisy_sine(law))
    ignoring, aware = search.cv_results_["mean_test_score"]
    assert aware > ignoring - 0.003


def test_density_is_deconvolved():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(5, 1, 5000) + rng.normal(0, 0.8, 5000)})
    model = WaveletRegressor(noise=Gaussian(sd=0.8)).fit(X, rng.normal(size=5000))
    assert_allclose(model.density("x", [3, 4, 5, 6]), stats.norm.pdf([-2, -1, 0, 1]), atol=0.03)
    density = model.density("x")
    assert np.trapezoid(density, density.index) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("law", [Laplace(sd=0), Laplace(sd=0.1)])
def test_bands_cover(law):
    pointwise, together = [], []
    for seed in range(12):
        model = WaveletRegressor(noise=law).fit(*noisy_sine(law, 500, seed))
        for hits, simultaneous in ((pointwise, False), (together, True)):
            band = model.confidence_band(GRID, 0.8, simultaneous=simultaneous)
            hits.append(sine(GRID["x"]).between(band["lower"], band["upper"]))
    assert 0.7 < np.mean(pointwise) < 0.95
    assert np.mean(np.all(together, axis=1)) >= 0.65 > np.mean(np.all(pointwise, axis=1))


def test_components_add_up_to_the_prediction_and_a_useless_one_vanishes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((2000, 3)), columns=["x", "useless", "z"])
    model = WaveletRegressor(linear=["z"]).fit(X, sine(X["x"]) + X["z"] + rng.normal(0, 0.3, 2000))
    parts = model.components(X)
    total = model.intercept_ + model.coef_[0] * X["z"] + parts.sum(axis=1)
    assert_allclose(total, model.predict(X), atol=1e-10)
    assert_allclose(parts.mean(), 0, atol=1e-4)
    assert parts["useless"].std() < 0.015
    assert_allclose(model.confidence_band(X["x"], term="x")["estimate"], parts["x"])


def test_a_zero_one_response_gives_probabilities():
    rng = np.random.default_rng(0)
    x = rng.random(1000)
    model = WaveletRegressor().fit(x[:, None], rng.random(1000) < x)
    band = model.confidence_band(np.linspace(-1, 2, 31)[:, None]).to_numpy()
    assert (band.min(), band.max()) == (0, 1)
    assert model.predict([[0.5]]) == pytest.approx(0.5, abs=0.05)


def test_plot_and_display_show_every_term():
    X, y = noisy_sine(Laplace(sd=0.1), 300)
    X["when"] = pd.date_range("2020", periods=300, tz="UTC")
    X["group"] = ["a", "b", "c"] * 100
    model = WaveletRegressor(linear=["group"], noise={"x": Laplace(sd=0.1)}).fit(X, y)
    axes = model.plot(simultaneous=True).axes
    assert [each.get_xlabel() for each in axes] == ["x", "when"]
    x, curve = axes[0].lines[0].get_data()
    assert_allclose(curve, model.confidence_band(x, term="x")["estimate"])
    for shown in model._repr_mimebundle_().values():
        assert "group[c]" in shown and "Laplace, sd 0.1" in shown


@pytest.mark.parametrize(("n", "most"), [(10_000, 0.05), (100_000, 0.03)])
def test_heavy_tailed_noise_that_is_declared_gaussian_invents_no_wiggles(n, most):
    assert (
        rmse(WaveletRegressor(noise=Gaussian(sd=0.1)).fit(*noisy_sine(Laplace(sd=0.1), n))) < most
    )


@pytest.mark.parametrize("law", [Laplace(sd=0), Laplace(sd=0.1)])
@pytest.mark.parametrize("wild", ["one", "ten", "cauchy"])
def test_wild_responses_do_not_flatten_the_curve(wild, law):
    X, y = noisy_sine(law)
    first = np.arange(2000) < (1 if wild == "one" else 10)
    y += stats.cauchy(0, 0.2).rvs(2000, 0) if wild == "cauchy" else 1e6 * first
    assert rmse(WaveletRegressor(noise=law).fit(X, y)) < 0.12
