import pickle

import numpy as np
import pytest

from wavelib.additive import fit_additive
from wavelib.basis import wavelet_basis, wavelet_levels
from wavelib.book.signals import blocks, doppler
from wavelib.shrinkage import Block


def predict(fit, smooth, linear):
    curves = sum(fit.component(j, x) for j, x in enumerate(smooth.T))
    return fit.coef[0] + linear @ fit.coef[fit.linear_slice] + curves


def fitted(smooth, y, linear=None):
    smooth = smooth.reshape(len(y), -1)
    linear = np.empty((len(y), 0)) if linear is None else linear
    return predict(fit_additive(smooth, linear, y), smooth, linear)


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    smooth, linear = rng.random((1500, 4)), rng.normal(size=(1500, 2))
    mean = (
        blocks(smooth[:, 0]) / 2 + 3 * doppler(smooth[:, 1]) + np.exp(smooth[:, 2]) + linear[:, 0]
    )
    return smooth, linear, mean + rng.normal(0, 0.4, 1500), mean


def test_rough_smooth_and_useless_terms_together(data):
    smooth, linear, y, mean = data
    fit = pickle.loads(pickle.dumps(fit_additive(smooth, linear, y)))
    assert rmse(predict(fit, smooth, linear), mean) < 0.2
    np.testing.assert_allclose(fit.coef[fit.linear_slice], [1, 0], atol=0.04)
    assert fit.component(3, smooth[:, 3]).std() < 0.03
    assert rmse(y - fit.residuals, predict(fit, smooth, linear)) < 0.05


def test_units_origin_and_order_do_not_matter(data):
    smooth, linear, y, _ = data
    base, rows = fitted(smooth, y, linear), np.random.default_rng(1).permutation(len(y))
    assert rmse(fitted(smooth * 1e-9, y * 1e9, linear * 1e9) / 1e9, base) < 1e-9
    assert rmse(fitted(smooth[rows], y[rows], linear[rows]), base[rows]) < 1e-9
    assert rmse(fitted(smooth[:, ::-1], y, linear[:, ::-1]), base) < 1e-9
    # Adding 1e9 rounds the data to seven decimals, which moves the odd row to the next cell.
    assert rmse(fitted(smooth + 1e9, y + 1e9, linear + 1e9) - 1e9, base) < 1e-3


DESIGNS = {
    "outlier": lambda u: (np.r_[1e9, u[1:]], np.sin(6 * u)),
    "gap": lambda u: (u + 100 * (u > 0.5), np.sin(6 * u)),
    "skewed": lambda u: (np.exp(12 * u), np.sin(6 * u)),
    "skewed line": lambda u: (1 / u, 1 / u),
    "two values": lambda u: (u.round(), u.round()),
    "three values": lambda u: (10 ** (2 * u).round(), np.cos(3 * (2 * u).round())),
    "mostly zero": lambda u: (u * (u > 0.9), np.sin(40 * u) * (u > 0.9)),
    "duplicates": lambda u: (np.column_stack([u, u, -u]), np.sin(6 * u) + (u > 0.4)),
    "forty cycles": lambda u: (u, np.sin(80 * np.pi * u)),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_awkward_covariates(name):
    rng = np.random.default_rng(2)
    x, mean = DESIGNS[name](rng.random(1000))
    assert rmse(fitted(x, mean + rng.normal(0, 0.3, 1000)), mean) < 0.06


@pytest.mark.parametrize("curve", [lambda x: 0 * x + 0.1, lambda x: 3 * x, lambda x: np.sin(6 * x)])
def test_noise_free_response_is_reproduced(curve):
    x = np.random.default_rng(3).random(500)
    assert rmse(fitted(x, curve(x)), curve(x)) < 5e-4


def test_ten_rows_and_six_terms():
    rng = np.random.default_rng(4)
    x = rng.random((10, 6))
    assert rmse(fitted(x, 5 * x[:, 0] + rng.normal(0, 0.1, 10)), 5 * x[:, 0]) < 0.2


def test_without_curves_it_is_least_squares_with_a_sandwich():
    rng = np.random.default_rng(5)
    z, y = rng.normal(5, 2, (40, 2)), rng.normal(size=40)
    fit = fit_additive(np.empty((40, 0)), z, y)
    X = np.column_stack([np.ones(40), z])
    solver = np.linalg.pinv(X)
    residuals = y - X @ solver @ y
    leverage = np.diag(X @ solver)
    squares = (residuals / (1 - leverage**2)) ** 2 + leverage * (residuals @ residuals) / 37
    np.testing.assert_allclose(fit.coef, solver @ y)
    delta = Block(np.arange(len(z)), z[:, :1], np.zeros(1))
    np.testing.assert_allclose(fit.coef_change(delta)[:, 0], [0, 1, 0], atol=1e-9)
    np.testing.assert_allclose(fit.covariance(), solver * squares @ solver.T)


def test_what_a_fit_misses_of_a_column_is_what_it_would_not_take_up():
    rng = np.random.default_rng(5)
    block = Block(rng.integers(0, 20, 200), rng.normal(size=(20, 3)), np.arange(3.0))
    z = rng.normal(5 + block.table[block.index, :1], 2)
    fit = fit_additive(np.empty((200, 0)), z, rng.normal(z[:, 0], 7), [block])
    np.testing.assert_allclose(fit.missed(slice(2, 5)), np.eye(5)[:, 2:] - fit.coef_change(block))


def test_a_block_is_fitted_as_a_curve():
    rng = np.random.default_rng(6)
    u, index = np.linspace(0, 1, 60), rng.integers(0, 60, 2000)
    y = np.sin(6 * u[index]) + rng.normal(size=2000)
    block, none = Block(index, wavelet_basis(u), wavelet_levels()), np.empty((2000, 0))
    fit = fit_additive(none, none, y, [block])
    assert rmse(fit.coef[0] + block.table @ fit.coef[fit.block_slices[0]], np.sin(6 * u)) < 0.1


def test_bands_cover_under_unequal_variances():
    rng = np.random.default_rng(7)
    grid, covered = np.linspace(0, 1, 50), []
    for _ in range(60):
        x = rng.random((400, 1))
        y = np.sin(6 * x[:, 0]) + rng.normal(0, 0.2 + x[:, 0])
        fit = fit_additive(x, np.empty((400, 0)), y)
        rows = np.column_stack([np.ones(50), fit.terms[0].design(grid)])
        se = np.sqrt(np.sum(rows @ fit.covariance() * rows, axis=1))
        covered.append(np.abs(rows @ fit.coef - np.sin(6 * grid)) < 1.96 * se)
    assert 0.92 < np.mean(covered) < 0.98


def test_a_steep_term_does_not_drown_a_small_one():
    rng = np.random.default_rng(8)
    x = rng.random((3000, 2))
    mean = 1e4 * np.exp(x[:, 0]) + np.sin(6 * x[:, 1])
    # Least squares on the 80 columns would be off by 0.3 * sqrt(80 / 3000) = 0.05.
    assert rmse(fitted(x, mean + rng.normal(0, 0.3, 3000)), mean) < 0.05
