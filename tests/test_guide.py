"""A noisy exposure that follows time, beside a curve in time."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from wavelib import Gaussian, WaveletRegressor

N, NOISE = 1500, {"w": Gaussian(sd=0.5)}
DAY = np.arange(N)
SEASON, WEEK = np.sin(2 * np.pi * DAY / 150), np.sin(2 * np.pi * DAY / 7)
CASES = {  # the exposure's cycle, the correlation of the rest from day to day, and time's effect
    "season": (SEASON, 0, SEASON),
    "faint effect": (SEASON, 0, 0.15 * SEASON),
    "week": (WEEK, 0, WEEK),
    "drift": (0, 0.8, np.sin(DAY / 400)),
}


def sample(rng, name):
    cycle, rho, effect = CASES[name]
    x = 1.2 * cycle + lfilter([0.6], [1, -rho], rng.normal(size=N))
    return pd.DataFrame({"w": rng.normal(x, 0.5), "day": DAY}), rng.normal(x + effect, 0.5)


@pytest.mark.parametrize("name", CASES)
def test_the_slope_is_right_although_time_takes_most_of_the_signal(name):
    rng, model = np.random.default_rng(0), WaveletRegressor(linear=["w"], noise=NOISE)
    table = pd.concat([model.fit(*sample(rng, name)).summary() for _ in range(8)])
    assert table["estimate"].mean() == pytest.approx(1, abs=0.07)
    assert ((table["lower"] < 1) & (table["upper"] > 1)).sum() >= 6


def test_so_is_a_curve_and_it_predicts_new_readings_in_any_order_and_units():
    rng = np.random.default_rng(1)
    (X, y), (new, truth) = sample(rng, "season"), sample(rng, "season")
    model = WaveletRegressor(noise=NOISE).fit(X, y)
    ends = model.components(pd.DataFrame({"w": [-1, 1], "day": 0}))["w"]
    assert ends[1] - ends[0] == pytest.approx(2, abs=0.2)
    best = 0.25 + 0.36 * 0.25 / 0.61  # the error's variance, and that of X given W and the day
    predicted = model.predict_from_readings(new)
    assert np.mean((truth - predicted) ** 2) == pytest.approx(best, rel=0.1)
    other = WaveletRegressor(noise={"w": Gaussian(sd=5e5)}).fit(1e6 * (X[::-1] + 9), y[::-1])
    np.testing.assert_allclose(other.predict_from_readings(1e6 * (new + 9)), predicted, atol=1e-5)
