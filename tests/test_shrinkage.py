import numpy as np
import pytest
from scipy import optimize

from wavelib.basis import wavelet_basis, wavelet_levels
from wavelib.shrinkage import (
    DECAY_SPREAD,
    USUAL_DECAY,
    Block,
    Model,
    level_variance,
    update_variances,
)


def make(n):
    rng = np.random.default_rng(n)
    u, index = np.linspace(0, 1, 50), rng.integers(0, 50, (2, n))
    table = np.column_stack([np.ones(n), rng.normal(size=n)])
    blocks = [Block(np.arange(n), table, -np.ones(2))]
    blocks += [Block(i, wavelet_basis(u, 12)[:, 1:], wavelet_levels(12)[1:]) for i in index]
    y = np.sin(9 * u[index[0]]) + np.cos(5 * u[index[1]]) + rng.normal(0, 0.5, n)
    return Model(blocks, rng.uniform(0.5, 1.5, n)), y


def design(model):
    return np.hstack([block.table[block.index] for block in model.blocks])


@pytest.mark.parametrize("n", [300, 6000])
def test_model_is_ridge_regression_on_the_full_design(n):
    model, y = make(n)
    extra = np.random.default_rng(0).normal(size=(50, 3))
    model.revise(1, np.arange(11) < 9, extra, np.full(3, 0.1))
    model.shrink(y, steps=5)
    X = design(model)
    gram = X.T * model.weights @ X
    inverse = np.linalg.inv(gram + np.diag(1 / model.ratio))
    np.testing.assert_allclose(model.gram, gram, atol=1e-8)
    np.testing.assert_allclose(model.coef, inverse @ X.T @ (model.weights * y), atol=1e-8)
    np.testing.assert_allclose(model.edf, np.diag(inverse @ gram), atol=1e-8)
    np.testing.assert_allclose(model.fitted(), X @ model.coef)


def test_variances_maximise_the_marginal_likelihood():
    model, y = make(120)
    model.shrink(y, steps=100)
    X, level = design(model), wavelet_levels(12)[1:]

    def deviance(p):
        sizes, decays = np.exp(p[:2]), p[2:4]
        variance = np.r_[1e4, 1e4, level_variance(level, sizes[:, None], decays[:, None]).ravel()]
        total = X * variance @ X.T + np.diag(np.exp(p[4]) / model.weights)
        prior = np.sum(((decays - USUAL_DECAY) / DECAY_SPREAD) ** 2)
        return np.linalg.slogdet(total)[1] + y @ np.linalg.solve(total, y) + prior

    first, second = model.variance[[2, 13]], model.variance[[3, 14]]
    ours = np.r_[np.log(first), np.log2(first / second) / level[1], np.log(model.noise)]
    starts = [0, 0, 4, 4, 0], ours
    best = min(optimize.minimize(deviance, start, method="Powell").fun for start in starts)
    assert deviance(ours) < best + 0.2


def test_several_series_are_updated_as_each_would_be_alone():
    rng = np.random.default_rng(9)
    parts = [(rng.normal(size=k) / 3 ** np.arange(k), rng.random(k), np.arange(k)) for k in (5, 9)]
    together = update_variances(*np.hstack(parts), first=np.array([0, 5]))
    np.testing.assert_allclose(together, np.hstack([update_variances(*part) for part in parts]))
