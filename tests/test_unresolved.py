import numpy as np
import pytest

from wavelib import WaveletRegressor

KNOTS = np.linspace(0, 1, 4000)
WALK = np.random.default_rng(0).normal(size=4000).cumsum() / 15
CURVES = {
    "jumps": lambda x: 2 * (x > 0.2) - 1.5 * (x > 0.47) + 0.4 * (x > 0.8),
    "spikes": lambda x: 3 * np.exp(-np.abs(x - 0.3) / 0.01) + np.exp(-np.abs(x - 0.7) / 0.02),
    "chirp": lambda x: np.sin(70 * x**2),
    "walk": lambda x: np.interp(x, KNOTS, WALK),
}


def coverage(curve, runs, simultaneous=False):
    rng, grid, covered = np.random.default_rng(1), np.linspace(0.01, 0.99, 400), []
    for x in rng.random((runs, 1500)):
        model = WaveletRegressor().fit(x[:, None], curve(x) + rng.normal(0, 0.4, 1500))
        band = model.confidence_band(grid[:, None], simultaneous=simultaneous)
        covered.append((band["lower"] < curve(grid)) & (curve(grid) < band["upper"]))
    return np.array(covered)


@pytest.mark.parametrize("name", CURVES)
def test_bands_cover_rough_curves(name):
    assert coverage(CURVES[name], 12).mean() > 0.9


@pytest.mark.parametrize("curve", [lambda x: x + 2 * (x > 0.37), CURVES["chirp"], CURVES["walk"]])
def test_a_simultaneous_band_holds_a_rough_curve(curve):
    assert coverage(curve, 20, simultaneous=True).all(axis=1).mean() > 0.8


@pytest.mark.parametrize("curve", [lambda x: x, lambda x: np.sin(6 * x)])
def test_chance_rarely_doubles_the_band_of_a_smooth_curve(curve):
    rng, widths = np.random.default_rng(2), []
    for x in rng.random((100, 150)):
        band = (
            WaveletRegressor().fit(x[:, None], rng.normal(curve(x), 0.4)).confidence_band(x, term=0)
        )
        widths.append(np.mean(band["upper"] - band["lower"]))
    assert np.mean(widths > 2 * np.median(widths)) <= 0.05


def test_a_jump_between_whole_numbers_is_uncertain_only_between_them():
    rng = np.random.default_rng(3)
    age = rng.integers(40, 90, 5000)
    model = WaveletRegressor().fit(age[:, None], 5 * (age >= 65) + rng.normal(size=5000))
    band = model.confidence_band([64, 64.5, 65], term=0)
    before, between, after = band["upper"] - band["lower"]
    assert max(before, after) < 0.6  # a mean of a hundred rows has an interval of 0.4
    assert between > 5


@pytest.mark.parametrize("curve", [lambda x: 2 * x, lambda x: 3 * x**2, np.sin])
def test_past_the_data_a_band_opens_to_hold_simple_curves(curve):
    rng, beyond = np.random.default_rng(4), np.array([-0.5, 1.3, 2.0])
    x = rng.random((500, 1))
    model = WaveletRegressor().fit(x, rng.normal(curve(x[:, 0]), 0.1))
    band = model.confidence_band(beyond[:, None], simultaneous=True)
    assert np.all((band["lower"] < curve(beyond)) & (curve(beyond) < band["upper"]))


def test_a_variance_that_follows_one_column_does_not_widen_the_band_of_another():
    rng = np.random.default_rng(3)
    X = rng.random((2000, 2))
    y = rng.normal(np.sin(6 * X[:, 1]), 0.2 + 2.5 * X[:, 0] ** 2)
    band = WaveletRegressor().fit(X, y).confidence_band(X[:, 1], term=1)
    assert np.mean(band["upper"] - band["lower"]) / 4 < 0.08  # the error is about 0.03
