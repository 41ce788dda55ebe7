"""The factored weights against slow, literal versions of the formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from wavelib import MarginalIntegrationRegressor, ScalingFunction
from wavelib.marginal import Calibrated, penalty
from wavelib.marginal_basis import Basis, own_density
from wavelib.marginal_cube import Cube
from wavelib.projection import linear_estimate, projection_kernel

NODES = (np.arange(2048) + 0.5) / 2048


def literal_weights(x, X, levels, wavelet, laws, f):
    """w_i(x) for every x and i, term by term, with Q by quadrature."""
    n, d = X.shape
    Q = [
        projection_kernel(X[:, [m]], NODES, levels[m], wavelet) @ laws[m].pdf(NODES) / len(NODES)
        for m in range(d)
    ]
    total = -(d - 1) * np.prod(Q, axis=0)
    for axis in range(d):
        others = np.prod([Q[m] for m in range(d) if m != axis], axis=0)
        total = total + projection_kernel(x[:, [axis]], X[:, axis], levels[axis], wavelet) * others
    return total / (n * f)


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("levels, wavelet", [((2,), "db4"), ((1, 2), "sym4"), ((1, 1, 1), "haar")])
def test_published_is_the_literal_double_sum(levels, wavelet, known):
    rng, d, n = np.random.default_rng(0), len(levels), 80
    X, Z, y, new = (
        rng.random((n, d)),
        rng.normal(1, 2, (n, 2)),
        rng.normal(3, 1, n),
        rng.random((7, d)),
    )
    laws = [stats.beta(2, 3), stats.uniform(0.25, 0.5), stats.uniform()][:d]

    def density(X):
        return 0.5 + X[:, 0]

    f = density(X) if known else projection_kernel(X[:, None], X, levels, wavelet).mean(axis=1)
    left = np.eye(n) - literal_weights(X, X, levels, wavelet, laws, f)
    beta = np.linalg.lstsq(left @ Z, left @ y)[0]
    at_new = literal_weights(new, X, levels, wavelet, laws, f)
    influence = left.T @ np.linalg.pinv(left @ Z).T
    squares, df = (left @ (y - Z @ beta)) ** 2, np.trace(left) - 2
    leverage = np.diag(influence @ np.linalg.pinv(influence))
    variances = squares * n / (df + 2) + leverage * squares.sum() / df

    model = MarginalIntegrationRegressor.published(
        [d, d + 1],
        level=levels,
        wavelet=wavelet,
        q=dict(enumerate(laws)),
        density=density if known else None,
    ).fit(np.hstack([X, Z]), y)
    assert_allclose(model.coef_, beta, atol=1e-4)
    assert_allclose(
        model.predict(np.hstack([new, np.zeros((7, 2))])), at_new @ (y - Z @ beta), atol=1e-3
    )
    se = np.sqrt(variances @ influence**2)
    assert_allclose(model.summary().se, se, rtol=1e-3)


def test_components_are_marginal_integrals_of_the_internal_estimator():
    rng = np.random.default_rng(1)
    X, y, grid = rng.random((30, 2)), rng.normal(2, 1, 30), (np.arange(256) + 0.5) / 256
    law, f = stats.beta(3, 3), projection_kernel(X[:, None], X, (1, 1), "db4").mean(axis=1)
    first, second = (projection_kernel(grid[:, None], x, 1, "db4") for x in X.T)
    internal, q = (first * y / f) @ second.T / 30, law.pdf(grid) / 256
    model = MarginalIntegrationRegressor.published(level=1, wavelet="db4", q=law).fit(X, y)
    components = model.components(np.column_stack([grid, grid]))
    assert model.intercept_ == pytest.approx(q @ internal @ q, abs=1e-4)
    assert_allclose(components[0], internal @ q - q @ internal @ q, atol=1e-4)
    assert_allclose(components[1], q @ internal - q @ internal @ q, atol=1e-4)


def test_published_conditional_estimates_are_fits_of_a_transform():
    rng = np.random.default_rng(2)
    X, y = rng.random((300, 2)), rng.uniform(1, 3, 300)

    def fit(psi):
        return MarginalIntegrationRegressor.published(level=2, psi=psi).fit(X, y)

    assert_allclose(fit(None).predict_cdf(X, 2.0)[:, 0], fit(lambda y: y <= 2).predict(X))
    ratio = fit(lambda y: 1 / y).predict(X) / fit(lambda y: y**-2).predict(X)
    assert_allclose(fit(None).predict_relative(X), ratio)


def test_published_cross_validation_equals_refitting_each_fold():
    rng = np.random.default_rng(5)
    X = rng.random((400, 1))
    y, folds = np.sin(20 * X[:, 0]) + rng.normal(0, 0.3, 400), np.arange(400) // 20 % 5

    def published(level):
        return MarginalIntegrationRegressor.published(
            level=level, density=lambda X: np.ones(len(X)), dependent=True
        )

    def loss(level):
        fits = [published(level).fit(X[folds != k], y[folds != k]).predict(X) for k in range(5)]
        return np.sum((y - np.choose(folds, fits)) ** 2)

    chosen, best = published(None).fit(X, y), min(range(6), key=loss)
    assert chosen.level_ == (best,)
    assert_allclose(chosen.predict(X), published(best).fit(X, y).predict(X), atol=1e-6)


def test_a_row_on_the_upper_edge_belongs_to_the_last_of_haars_cells():
    x = np.linspace(0, 1, 10)[:, None]
    model = MarginalIntegrationRegressor.published(level=1, wavelet="haar").fit(x, x[:, 0])
    assert_allclose(model.predict([[0.1], [1.0]]), [x[:5].mean(), x[5:].mean()])


@pytest.mark.parametrize("levels, wavelet", [((3,), "db2"), ((1, 3), "sym4"), ((2, 0, 1), "sym4")])
def test_own_density_is_the_linear_estimate(levels, wavelet):
    U = np.random.default_rng(6).beta(2, 1, (25_000, len(levels)))
    basis = Basis(levels, ScalingFunction(wavelet))
    assert_allclose(own_density(basis, basis(U)), linear_estimate(U, levels, wavelet)(U), atol=1e-9)


def test_calibrated_weights_reproduce_lines_up_to_the_edges():
    U = np.random.default_rng(3).beta(2, 2, (200, 2))
    model = MarginalIntegrationRegressor(level=(3, 1), domain=(0, 1)).fit(U, 3 + U @ [2, -1])
    assert_allclose(model.predict([[0, 0], [1, 0], [1, 1]]), [3, 5, 4], atol=1e-4)


@pytest.mark.parametrize("wavelet", ["haar", "sym4"])
def test_the_finest_sums_give_least_squares_at_lower_levels(wavelet):
    rng, phi = np.random.default_rng(4), ScalingFunction(wavelet)
    U, V, folds = rng.random((3000, 2)), rng.normal(size=(3000, 2)), np.arange(3000) % 5
    cube = Cube(U, {0: stats.beta(2, 2), 1: None}, (0, 1), None, spread=False)
    weights, basis = Calibrated(U, cube, Basis((4, 4), phi), folds), Basis((0, 3), phi)
    B, ratio = basis(U).toarray(), weights.ratio

    def solver(kept):
        analysis = (ratio * kept[:, None] * B).T
        return np.linalg.solve(analysis @ B + penalty(basis), analysis)

    left = V - np.choose(folds[:, None], [B @ (solver(folds != k) @ V) for k in range(5)])
    assert_allclose(weights.held_out(V)((0, 3)), left.T @ (ratio * left), rtol=1e-5)
    inner, analysis, trace = weights.factors((0, 3))
    fit = weights.B @ (inner @ (analysis.T @ (ratio * V)))
    assert_allclose(fit, B @ (solver(folds >= 0) @ V), atol=1e-6)
    assert trace == pytest.approx(np.trace(solver(folds >= 0) @ B))
