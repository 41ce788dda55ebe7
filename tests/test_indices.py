"""What the other columns, and a row's error bar, say about its true covariate."""

import numpy as np
import pandas as pd
import pytest

from wavelib import Gaussian, WaveletRegressor
from wavelib.grid import Grid
from wavelib.indices import Indices, Others


def test_with_many_columns_an_index_is_the_prediction_from_the_other_rows():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(60, 12))
    grid = Grid(reading := rng.normal(Z[:, 0]))
    bins, others = grid.bins(reading), Others({k: Grid(Z[:, k]) for k in range(12)}, Z, smooth=0)
    columns, target = (each - each.mean(axis=0) for each in (others.columns, grid.centres[bins]))
    literal = [
        columns[i] @ np.linalg.lstsq(np.delete(columns, i, 0), np.delete(target, i))[0]
        for i in range(60)
    ]
    found = Indices(grid, bins, others).training[:, 0]
    np.testing.assert_allclose(found, (literal - np.mean(literal)) / np.std(literal), atol=1e-8)


@pytest.mark.parametrize("size", [2, 4])
def test_a_noisy_slope_is_right_beside_an_effect_for_each_small_unit(size):
    rng, unit = np.random.default_rng(1), np.arange(150).repeat(size)
    model, tables = WaveletRegressor(linear=["w", "unit"], noise={"w": Gaussian(sd=0.5)}), []
    for level, effect in rng.normal(size=(20, 2, 150)):
        x = rng.normal(level[unit], 0.7)
        X = pd.DataFrame({"w": rng.normal(x, 0.5), "unit": pd.Categorical(unit)})
        tables.append(model.fit(X, rng.normal(x + effect[unit], 0.5)).summary()[:1])
    table = pd.concat(tables)
    assert table["estimate"].mean() == pytest.approx(1, abs=0.08)
    assert ((table["lower"] < 1) & (table["upper"] > 1)).sum() >= 17


def test_error_bars_that_grow_with_the_true_value_do_not_shift_the_curve():
    rng = np.random.default_rng(2)
    x, points = rng.normal(size=3000), np.linspace(-1.5, 1.5, 31)
    bar = 0.15 + 0.6 / (1 + np.exp(-2 * x))
    X, y = pd.DataFrame({"w": rng.normal(x, bar), "bar": bar}), rng.normal(2 * x, 0.3)
    model = WaveletRegressor(noise={"w": Gaussian(sd="bar")}).fit(X, y)
    errors = model.predict(pd.DataFrame({"w": points})) - 2 * points
    assert np.sqrt(np.mean(errors**2)) < 0.08  # a law that ignores the bars' link gives 0.2
    assert np.mean(y - model.predict_from_readings(X)) == pytest.approx(0, abs=0.02)


def test_error_bars_computed_from_the_readings_are_not_taken_for_a_clue():
    rng = np.random.default_rng(3)
    x = rng.normal(10, 1, 3000)
    w = rng.normal(x, 0.05 * x)
    X, y = pd.DataFrame({"w": w, "bar": 0.05 * w}), rng.normal(x, 0.3)
    model = WaveletRegressor(linear=["w"], noise={"w": Gaussian(sd="bar")}).fit(X, y)
    assert model.coef_[0] == pytest.approx(1, abs=0.05)  # ignoring the noise gives 0.8
