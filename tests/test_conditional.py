"""Conditional laws and relative-error prediction against closed forms."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from wavelib import MarginalIntegrationRegressor

rng = np.random.default_rng(0)
X, NEW, NOISE = rng.random((6000, 2)), rng.random((200, 2)), rng.normal(size=6000)
UNIFORM = rng.random((3, 6000))
PROBABILITIES = np.array([0.1, 0.5, 0.9])


def fit(y, **options):
    return MarginalIntegrationRegressor(**options).fit(X, y)


def signal(X):
    return np.sin(6 * X[:, 0]) + 2 * X[:, 1]


def mixture():
    """Y lies in [2, 3] with probability (x1 + x2²) / 2, and otherwise in [1, 2]."""
    return 1 + (UNIFORM[0] < (X[:, 0] + X[:, 1] ** 2) / 2) + UNIFORM[1], (
        NEW[:, 0] + NEW[:, 1] ** 2
    ) / 2


def test_an_additive_distribution_function_is_recovered_and_is_proper():
    (y, high), t = mixture(), np.linspace(0.5, 3.5, 61)
    cdf = fit(y).predict_cdf(NEW, t)
    truth = np.outer(1 - high, np.clip(t - 1, 0, 1)) + np.outer(high, np.clip(t - 2, 0, 1))
    assert np.abs(cdf - truth).mean() < 0.012
    assert (np.diff(cdf) >= 0).all() and (cdf[:, 0] == 0).all() and (cdf[:, -1] == 1).all()


@pytest.mark.parametrize("linear", [None, 1])
def test_quantiles_follow_a_shift(linear):
    quantiles = fit(signal(X) + 0.2 * NOISE, linear=linear).predict_quantiles(NEW, PROBABILITIES)
    truth = signal(NEW)[:, None] + 0.2 * stats.norm.ppf(PROBABILITIES)
    assert np.abs(quantiles - truth).mean() < 0.025


def test_quantiles_follow_a_spread_that_the_mean_does_not_show():
    quantiles = fit((1.5 + np.sin(12 * X[:, 0])) * NOISE).predict_quantiles(NEW, PROBABILITIES)
    truth = np.outer(1.5 + np.sin(12 * NEW[:, 0]), stats.norm.ppf(PROBABILITIES))
    assert np.abs(quantiles - truth).mean() < 0.17  # a constant spread misses by 0.55


def test_quantiles_follow_effects_that_multiply():
    model = fit(np.exp(signal(X) + 0.5 * NOISE))
    truth = np.exp(signal(NEW)[:, None] + 0.5 * stats.norm.ppf(PROBABILITIES))
    assert np.abs(model.predict_quantiles(NEW, PROBABILITIES) / truth - 1).mean() < 0.05
    assert_allclose(
        model.predict_cdf(NEW[:1], [-1, *truth[0], 1e9])[0], [0, *PROBABILITIES, 1], atol=0.05
    )


def test_quantiles_invert_the_distribution_function():
    model = fit(signal(X) + NOISE, level=2)
    quantiles = model.predict_quantiles(NEW[:1], PROBABILITIES)[0]
    assert (model.predict_cdf(NEW[:1], quantiles + 1e-9) >= PROBABILITIES).all()
    assert (model.predict_cdf(NEW[:1], quantiles - 1e-9) < PROBABILITIES).all()


def test_a_discrete_response_keeps_its_values():
    model = fit(UNIFORM[0] < X[:, 0])
    assert set(model.predict_quantiles(NEW, PROBABILITIES).ravel()) == {0, 1}
    assert_allclose(model.predict_cdf(NEW, 0)[:, 0], 1 - NEW[:, 0], atol=0.06)


def test_counts_keep_their_values_and_follow_effects_that_multiply():
    counts = np.random.default_rng(1).poisson(np.exp(signal(X)))
    quantiles = fit(counts).predict_quantiles(NEW, PROBABILITIES)
    truth = stats.poisson.ppf(PROBABILITIES, np.exp(signal(NEW))[:, None])
    assert set(quantiles.ravel()) <= set(counts)
    assert np.abs(quantiles - truth).mean() < 0.6  # an additive law for the counts misses by 1.5


@pytest.mark.parametrize("strength", [0, 1])
def test_intervals_from_a_small_sample_hold_new_responses(strength):
    held = []
    for rows in np.split(np.arange(4000), 40):
        y = strength * signal(X[rows]) + 0.3 * NOISE[rows]
        ends = MarginalIntegrationRegressor().fit(X[rows], y).predict_quantiles(NEW, [0.05, 0.95])
        held.append(np.diff(stats.norm.cdf(ends, strength * signal(NEW)[:, None], 0.3)))
    assert np.mean(held) == pytest.approx(0.9, abs=0.025)


def test_far_quantiles_are_not_the_extremes_of_the_sample():
    rng = np.random.default_rng(2)
    x, y = rng.random((100_000, 1)), rng.normal(size=100_000)
    model = MarginalIntegrationRegressor(level=0).fit(x, y)
    assert_allclose(model.predict_quantiles([[0.5]], [0.001, 0.999])[0], [-3.09, 3.09], atol=0.1)


def test_relative_predictor_with_additive_inverse_moments():
    y, high = mixture()
    truth = ((1 - high) * np.log(2) + high * np.log(1.5)) / ((1 - high) / 2 + high / 6)
    assert np.abs(fit(y).predict_relative(NEW) / truth - 1).mean() < 0.02


def test_relative_predictor_over_orders_of_magnitude():
    prediction = fit(np.exp(3 * signal(X) + 0.4 * NOISE)).predict_relative(NEW)
    assert np.abs(prediction / np.exp(3 * signal(NEW) - 1.5 * 0.4**2) - 1).mean() < 0.05


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_and_row_order_change_nothing(unit):
    y = np.exp(signal(X) + 0.3 * NOISE)[:600]
    model = MarginalIntegrationRegressor().fit(X[:600], y)
    other = MarginalIntegrationRegressor().fit(X[:600][::-1], unit * y[::-1])
    assert_allclose(other.predict_relative(NEW), unit * model.predict_relative(NEW), rtol=1e-6)
    assert_allclose(other.predict_quantiles(NEW), unit * model.predict_quantiles(NEW), rtol=1e-6)


def test_bad_requests_are_named():
    model = fit(NOISE, level=1)
    with pytest.raises(ValueError, match="positive response"):
        model.predict_relative(NEW)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_quantiles(NEW, 50)
    with pytest.raises(ValueError, match="t contains NaN"):
        model.predict_cdf(NEW, np.nan)


def test_kept_conditional_fits_survive_pickling_but_not_a_refit():
    rng = np.random.default_rng(0)
    X = rng.random((300, 1))
    y = 5 + X[:, 0] + rng.random(300)
    model = MarginalIntegrationRegressor().fit(X, y)
    median, relative = model.predict_quantiles(X), model.predict_relative(X)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict_quantiles(X), median)
    model.fit(X, 2 * y)
    np.testing.assert_allclose(model.predict_quantiles(X), 2 * median)
    np.testing.assert_allclose(model.predict_relative(X), 2 * relative)
