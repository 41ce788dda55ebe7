import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from wavelib import MarginalIntegrationRegressor, WaveletRegressor
from wavelib.inference import autocorrelation


def autoregression(rho, shape, seed=0):
    """Series of unit variance, after a burn-in."""
    shocks = np.random.default_rng(seed).normal(size=(*shape[:-1], shape[-1] + 300))
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], shocks)[..., 300:]


def test_autocorrelation_is_the_literal_sum():
    series = autoregression(0.6, (101,))
    centred = series - series.mean()
    literal = [np.sum(centred[h:] * centred[:-h]) / np.sum(centred**2) for h in range(1, 25)]
    np.testing.assert_allclose(autocorrelation(series), literal, atol=1e-12)


@pytest.mark.parametrize("dependent", [False, True])
def test_variance_of_a_slope_matches_its_closed_form(dependent):
    n, variances = 10_000, []
    for z, errors in autoregression(0.7, (8, 2, n)):
        model = WaveletRegressor(linear=[0], dependent=dependent).fit(z[:, None], z + errors)
        variances.append(model.summary()["se"].item() ** 2)
    # For two independent AR(1) series, n var(slope) = (1 + rho**2) / (1 - rho**2).
    assert n * np.mean(variances) == pytest.approx(1.49 / 0.51 if dependent else 1, rel=0.12)


@pytest.mark.parametrize(
    ("trend", "rho", "most"),
    [
        (lambda t: np.sin(7 * t), 0.0, 0.05),
        (lambda t: np.sin(7 * t), 0.9, 0.2),
        (lambda t: t + 2 * (t > 0.4), 0.7, 0.12),
    ],
)
def test_a_trend_does_not_follow_correlated_errors_and_its_band_holds(trend, rho, most):
    time, errors, covered = np.linspace(0, 1, 1500), [], []
    for noise in autoregression(rho, (15, 1500)):
        model = WaveletRegressor(dependent=True).fit(time[:, None], trend(time) + noise / 2)
        band = model.confidence_band(time[:, None])
        errors.append(band["estimate"] - trend(time))
        covered.append((band["lower"] < trend(time)) & (trend(time) < band["upper"]))
    assert np.sqrt(np.mean(np.square(errors))) < most  # following the errors would cost 0.5
    assert np.mean(covered) > 0.88


def test_a_term_in_time_does_not_hide_dependent_errors_from_a_slope():
    time = np.arange(2000)
    X, model = np.column_stack([time, time // 50 % 2]), WaveletRegressor(linear=[1], dependent=True)
    runs = pd.concat(model.fit(X, X[:, 1] + e).summary() for e in autoregression(0.95, (20, 2000)))
    assert 0.7 < runs["se"].mean() / runs["estimate"].std() < 1.5


@pytest.mark.parametrize("y", [np.ones(10), np.arange(10.0), np.arange(10) % 2])
def test_the_shortest_series(y):
    X = np.column_stack([np.arange(10), np.random.default_rng(0).normal(size=10)])
    model = WaveletRegressor(linear=[1], dependent=True).fit(X, y)
    assert np.isfinite(model.confidence_band(X)).all(axis=None)
    assert np.isfinite(model.summary()).all(axis=None)


def test_slow_errors_do_not_blur_a_quick_daily_cycle():
    hour = np.arange(24 * 200) % 24
    cycle = np.sin(hour / 4) + 0.6 * (hour == 22)
    y = cycle + autoregression(0.98, hour.shape)
    plain, careful = (WaveletRegressor(dependent=d).fit(hour[:, None], y) for d in (False, True))
    assert careful.edf_.item() == pytest.approx(plain.edf_.item(), rel=0.1)
    assert np.std(careful.predict(hour[:, None]) - cycle) < 0.07  # the error of a mean of 200 rows


def test_a_fit_through_every_row_still_has_honest_intervals():
    rng, tables = np.random.default_rng(0), []
    for X in rng.normal(size=(30, 20, 11)):
        y = rng.normal(np.sin(2 * X[:, 1:]).sum(axis=1) + X[:, 0], 0.5)
        tables.append(WaveletRegressor(linear=[0], dependent=True).fit(X, y).summary().iloc[0])
    assert sum(table["lower"] < 1 < table["upper"] for table in tables) >= 25


@pytest.mark.parametrize("estimator", [WaveletRegressor, MarginalIntegrationRegressor])
@pytest.mark.parametrize("days", [14, 300])
def test_an_event_gets_an_honest_interval_though_its_residuals_add_up_to_zero(estimator, days):
    rng, day = np.random.default_rng(0), np.arange(500)
    X = np.c_[day, (day >= 200) & (day < 200 + days)]
    model = estimator(linear=[1], dependent=True)
    tables = [model.fit(X, rng.normal(X @ [0.004, 1], 0.5)).summary().iloc[0] for _ in range(60)]
    assert sum(table["lower"] < 1 < table["upper"] for table in tables) >= 52
