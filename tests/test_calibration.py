"""WaveletRegressor with noisy columns, where the noise makes the problem hard."""

import numpy as np
import pandas as pd
import pytest

from wavelib import Gaussian, Laplace, Replicates, WaveletRegressor

POINTS = pd.DataFrame({"x": np.linspace(0.1, 0.9, 81)})
NOISE = Laplace(scale=0.075)


def sine(x):
    return np.sin(2 * np.pi * x)


def peak(x):
    return 2 * np.exp(-50 * (x - 0.5) ** 2)


def rmse(model, curve):
    return np.sqrt(np.mean((model.predict(POINTS) - curve(POINTS["x"])) ** 2))


@pytest.mark.parametrize(
    ("waves", "n", "most"), [(1, 1000, 0.04), (2, 2000, 0.06), (4, 8000, 0.06)]
)
def test_a_linear_column_that_copies_the_curve_keeps_its_coefficient(waves, n, most):
    tables = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = rng.random(n)
        z = sine(waves * x) + rng.normal(0, 0.5, n)
        X = pd.DataFrame({"x": x + NOISE.sample(n, rng=rng), "z": z})
        y = sine(waves * x) + z + rng.normal(0, 0.25, n)
        tables.append(WaveletRegressor(linear=["z"], noise=NOISE).fit(X, y).summary())
    table = pd.concat(tables)
    assert table["estimate"].mean() == pytest.approx(1, abs=most)
    assert ((table["lower"] < 1) & (table["upper"] > 1)).sum() >= 3


def test_a_linear_column_that_measures_x_better_than_its_reading_keeps_its_coefficient():
    rng, tables = np.random.default_rng(0), []
    for x in rng.normal(size=(20, 2000)):
        z = rng.normal(x, 0.15)
        X, y = np.c_[x + rng.laplace(0, 0.3, 2000), z], rng.normal(np.sin(x) + z, 0.25)
        tables.append(WaveletRegressor(linear=[1], noise=Laplace(scale=0.3)).fit(X, y).summary())
    table = pd.concat(tables)
    assert table["estimate"].median() == pytest.approx(1, abs=0.07)
    assert ((table["lower"] < 1) & (table["upper"] > 1)).sum() >= 17


@pytest.mark.parametrize(
    ("draw", "declared", "note"),
    [
        (lambda rng, n: rng.uniform(-(0.03**0.5), 0.03**0.5, n), Gaussian, "lighter tails"),
        (lambda rng, n: rng.laplace(0, 0.005**0.5, n), Gaussian, "heavier tails"),
        (lambda rng, n: rng.normal(0, 0.1, n), Laplace, "lighter tails"),
    ],
)
def test_a_misstated_family_is_corrected_and_reported(draw, declared, note):
    rng, n = np.random.default_rng(0), 100_000
    x = rng.normal(0.5, 0.25, n)
    X, y = pd.DataFrame({"x": x + draw(rng, n)}), peak(x) + rng.normal(0, 0.25, n)
    model = WaveletRegressor(noise=declared(sd=0.1)).fit(X, y)
    assert rmse(model, peak) < 0.025
    assert note in model._repr_mimebundle_()["text/plain"]


def test_skewed_replicates_put_no_spike_in_the_density():
    rng, n = np.random.default_rng(0), 20_000
    x = rng.random(n)
    X = pd.DataFrame(x[:, None] + 0.08 * (rng.gamma(2, size=(n, 2)) - 2), columns=["x", "again"])
    model = WaveletRegressor(noise=Replicates(columns=["again"]))
    model.fit(X, sine(x) + rng.normal(0, 0.25, n))
    np.testing.assert_allclose(model.density("x", POINTS["x"]), 1, atol=0.1)
    assert model.density("x").max() < 1.25
    assert rmse(model, sine) < 0.03


@pytest.mark.parametrize(
    "curve", [lambda x: 3 * np.abs(x - 0.45), lambda x: x + np.exp(-800 * (x - 0.6) ** 2)]
)
def test_a_simultaneous_band_holds_a_kink_or_a_spike_that_the_noise_blurs(curve):
    law, held = Laplace(scale=0.05), []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.random(1000)
        X, y = pd.DataFrame({"x": x + law.sample(1000, rng=rng)}), rng.normal(curve(x), 0.2)
        band = WaveletRegressor(noise=law).fit(X, y).confidence_band(POINTS, simultaneous=True)
        held.append(curve(POINTS["x"]).between(band["lower"], band["upper"]).all())
    assert sum(held) >= 7


def test_standard_errors_count_the_error_of_the_indices():
    rng, n = np.random.default_rng(0), 5000
    Z = rng.normal(size=(n, 3))
    x = 0.6 * Z[:, 0] + rng.normal(size=n)
    X, y = np.column_stack([x + rng.normal(0, 0.6, n), Z]), 2 * x + rng.normal(0, 0.3, n)
    table = WaveletRegressor(linear=range(4), noise={0: Gaussian(sd=0.6)}).fit(X, y).summary()
    # The method of moments and its sandwich.
    X, y, noise = X - X.mean(axis=0), y - y.mean(), np.diag([0.36, 0, 0, 0])
    bread = np.linalg.inv(X.T @ X - n * noise)
    beta = bread @ X.T @ y
    scores = X * (y - X @ beta)[:, None] + noise @ beta
    np.testing.assert_allclose(table["estimate"], beta, atol=0.015)
    np.testing.assert_allclose(table["se"], np.linalg.norm(scores @ bread, axis=0), rtol=0.08)


@pytest.mark.parametrize("law", [Laplace, Gaussian])
@pytest.mark.parametrize("factor", [1.5, 2])
def test_an_overstated_noise_gives_no_wild_curve(law, factor):
    rng = np.random.default_rng(2)
    x = rng.random(5000)
    X, y = pd.DataFrame({"x": x + law(sd=0.1).sample(5000, rng=rng)}), rng.normal(sine(x), 0.25)
    assert rmse(WaveletRegressor(noise=law(sd=0.1 * factor)).fit(X, y), sine) < y.std()


def test_laplace_noise_overstated_by_half_is_put_down_to_long_tails():
    rng = np.random.default_rng(0)
    x = rng.random(20_000)
    X, y = pd.DataFrame({"x": x + NOISE.sample(20_000, rng=rng)}), rng.normal(sine(x), 0.25)
    assert rmse(WaveletRegressor(noise=NOISE.rescaled(1.5)).fit(X, y), sine) < 0.04


@pytest.mark.parametrize("slope", [0, 1])
@pytest.mark.parametrize("gap", [30, 1000])
def test_a_wide_gap_does_not_switch_the_correction_off(gap, slope):
    rng = np.random.default_rng(0)
    u, group = rng.random(2000), rng.integers(0, 2, 2000)
    x = u + gap * group
    truth, inner = sine(u) + group + slope * x, np.abs(u - 0.5) < 0.4
    readings, y = (x + NOISE.sample(2000, rng=rng))[:, None], rng.normal(truth, 0.25)
    model = WaveletRegressor(noise=NOISE).fit(readings, y)
    assert np.std((model.predict(x[:, None]) - truth)[inner]) < 0.07  # ignoring the noise: 0.12
    density = model.density(0, [0.5, gap / 2, gap + 0.5])
    np.testing.assert_allclose(density, [0.5, 0, 0.5], atol=0.1)


def test_a_variance_that_grows_steeply_does_not_bend_a_line():
    rng, points = np.random.default_rng(0), np.linspace(-1.5, 1.5, 61)
    for x in rng.normal(size=(6, 50_000)):
        readings, y = rng.normal(x, 0.4)[:, None], rng.normal(x, 0.5 * np.exp(0.8 * x))
        model = WaveletRegressor(noise=Gaussian(sd=0.4)).fit(readings, y)
        assert np.std(model.predict(points[:, None]) - points) < 0.1


@pytest.mark.parametrize(("curve", "n"), [(lambda x: x, 1000), (np.tanh, 40)])
def test_the_band_of_a_noisy_term_does_not_pinch_where_it_is_fitted_as_a_line(curve, n):
    rng, points, held = np.random.default_rng(0), np.linspace(-1.5, 1.5, 31), []
    for x in rng.normal(size=(30, n)):
        readings, y = rng.normal(x, 0.4)[:, None], rng.normal(curve(x), 0.3)
        model = WaveletRegressor(noise=Gaussian(sd=0.4)).fit(readings, y)
        band = model.confidence_band(points, term=0, simultaneous=True)
        truth = curve(points) - curve(x).mean()
        held.append(((band["lower"] < truth) & (truth < band["upper"])).all())
    assert np.mean(held) >= 0.8


DESIGNS = {
    "skewed": lambda rng, n: rng.lognormal(0, 0.7, n),
    "heavy-tailed": lambda rng, n: rng.standard_t(3, n),
    "two groups": lambda rng, n: rng.random(n) + 3 * (rng.random(n) < 0.3),
    "one wild value": lambda rng, n: np.r_[rng.normal(size=n - 1), 80],
}


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("seed", range(3))
def test_a_hard_search_ends_at_the_same_place_in_other_units(name, seed):
    rng, n = np.random.default_rng(seed), 800
    x = DESIGNS[name](rng, n)
    z = rng.normal(np.tanh(x), 0.1)
    X, y = np.c_[x + rng.laplace(0, 0.2, n), z], np.sin(x) + z + rng.exponential(0.3, n)
    first, second = (
        WaveletRegressor(linear=[1], noise=Laplace(scale=0.2 * unit))
        .fit(unit * (X[::step] + 1), y[::step] / unit)
        .predict(unit * (np.c_[x, z] + 1))
        * unit
        for unit, step in [(1, 1), (3e-7, -1)]
    )
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_with_very_many_rows_an_interval_allows_for_the_grids():
    rng, n = np.random.default_rng(0), 1_000_000
    x = rng.random(n)
    z = sine(x) + rng.normal(0, 0.5, n)
    X, y = np.c_[x + NOISE.sample(n, rng=rng), z], sine(x) + z + rng.normal(0, 0.25, n)
    found = WaveletRegressor(linear=[1], noise=NOISE).fit(X, y).summary().iloc[0]
    assert 0.98 < found["lower"] < 1 < found["upper"] < 1.02
