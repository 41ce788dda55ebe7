import numpy as np
import pandas as pd
import pytest

from wavelib import Gaussian, WaveletRegressor

N = 600
SHAPES = {  # the mean of z, and the curve
    "the same wave": (lambda x: np.sin(6 * x), lambda x: np.sin(6 * x)),
    "a faint copy": (lambda x: np.sin(20 * x), lambda x: x + 0.1 * np.sin(20 * x)),
    "two lines": (lambda x: 4 * x, lambda x: 0.3 * x),
    "another wave": (lambda x: np.sin(5 * x), lambda x: np.cos(7 * x)),
    "a jump": (lambda x: 1.0 * (x > 0.43), lambda x: x + 0.5 * (x > 0.43)),
    "a sawtooth": (lambda x: 4 * x % 1, lambda x: 0.5 * (4 * x % 1)),
    "a fast wave": (lambda x: np.sin(150 * x), lambda x: x + 0.1 * np.sin(150 * x)),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_linear_column_that_follows_a_smooth_one_keeps_its_coefficient(name):
    rng, (follow, curve), runs = np.random.default_rng(0), SHAPES[name], []
    for x in rng.random((30, N)):
        z = rng.normal(follow(x), 0.1)
        model = WaveletRegressor(linear=[1]).fit(np.c_[x, z], rng.normal(curve(x) + z, 0.3))
        runs.append(model.summary())
    runs = pd.concat(runs)
    efficient = 0.3 / 0.1 / np.sqrt(N)  # only z less its mean given x tells of the coefficient
    assert runs["se"].mean() == pytest.approx(efficient, rel=0.15)
    assert runs["estimate"].mean() == pytest.approx(1, abs=3 * efficient / np.sqrt(30))


@pytest.mark.parametrize("step", [1, 10 / 3])
def test_months_beside_a_trend_are_still_told_apart_by_smoothness(step):
    day = (step * np.arange(3 * 360)).astype(int)
    month, rng = day // 30 % 12, np.random.default_rng(1)
    X = pd.DataFrame({"day": day, "month": pd.Categorical(month)})
    model = WaveletRegressor(linear=["month"]).fit(X, rng.normal(day / 360 + month % 5, 0.5))
    assert model.summary()["se"].max() < 1.2 * 0.5 * np.sqrt(2 / 90)  # two means of 90 days
    np.testing.assert_allclose(model.coef_, np.arange(1, 12) % 5, atol=0.25)


def test_the_unshrunk_part_of_a_line_runs_on_past_the_data():
    rng = np.random.default_rng(2)
    x = rng.random(N)
    z = rng.normal(4 * x, 0.5)
    model = WaveletRegressor(linear=[1]).fit(np.c_[x, z], rng.normal(5 * x + z, 0.1))
    assert model.predict([[1.4, 0]]) == pytest.approx(7, abs=0.3)


def test_a_term_that_its_twin_has_shrunk_away_keeps_a_wide_band():
    rng, covered, grid = np.random.default_rng(3), [], np.array([-1.5, 1.5])
    for _ in range(30):
        X = rng.normal(rng.normal(size=(N, 1)), 0.1, (N, 2))
        model = WaveletRegressor().fit(X, rng.normal(X @ [0.1, 1], 0.5))
        band, truth = model.confidence_band(grid, term=0), 0.1 * (grid - X[:, 0].mean())
        covered.append((band["lower"] < truth) & (truth < band["upper"]))
    assert np.mean(covered) > 0.9


def test_a_linear_column_may_follow_a_jump_beside_a_noisy_column():
    rng = np.random.default_rng(0)
    x, u = rng.random((2, 1500))
    z = rng.normal(x > 0.43, 0.1)
    X, y = np.c_[x, u + rng.normal(0, 0.1, 1500), z], rng.normal((x > 0.43) + u + z, 0.3)
    model = WaveletRegressor(linear=[2], noise={1: Gaussian(sd=0.1)}).fit(X, y)
    assert model.coef_[0] == pytest.approx(1, abs=3 * 0.3 / 0.1 / np.sqrt(1500))
