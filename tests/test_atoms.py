import numpy as np

from wavelib import WaveletRegressor
from wavelib.atoms import add_atoms, stepwise
from wavelib.shrinkage import Block, Model
from wavelib.terms import Covariate


def count_atoms(x, y):
    n, y = len(y), (y - y.mean()) / y.std()
    covariate = Covariate(x, 30)
    model = Model([Block(np.arange(n), np.ones((n, 1)), -np.ones(1)), covariate.block], np.ones(n))
    model.shrink(y, steps=8)
    return len(add_atoms(model, y, {1: covariate.cells})[1])


def test_no_single_change_improves_on_stepwise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 14)) + rng.normal(size=(80, 1))
    y = X[:, [0, 5, 9]] @ [1, 1, -1] + rng.normal(size=80)
    keep, coef = stepwise(X.T @ X, X.T @ y, start=4, price=np.full(12, 9.0))

    def cost(mask):
        return np.linalg.lstsq(X[:, mask], y)[1][0] + 9 * mask.sum()

    assert keep[[0, 1, 5, 9]].all()
    np.testing.assert_allclose(coef, np.linalg.lstsq(X[:, keep], y)[0])
    assert all(cost(keep ^ (np.arange(14) == k)) > cost(keep) for k in range(2, 14))


def test_a_jump_takes_one_atom():
    rng = np.random.default_rng(1)
    x = rng.random(1000)
    assert count_atoms(x, np.sin(4 * x) + (x > 0.6) + rng.normal(0, 0.3, 1000)) == 1


def test_awkward_errors_rarely_pass_for_features():
    rng = np.random.default_rng(2)
    alarms = 0
    for _ in range(15):
        x, normal = rng.random(1000), rng.normal(size=1000)
        for error in (normal, rng.standard_t(2.5, 1000), np.exp(normal), 3 * x**2 * normal):
            alarms += count_atoms(x, np.sin(4 * x) + error) > 0
    assert alarms <= 3


def test_a_response_without_errors_does_not_breed_atoms():
    rng = np.random.default_rng(3)
    x, u = rng.normal(size=3000), rng.integers(0, 30, 3000)
    assert WaveletRegressor().fit(np.c_[x, u], np.sin(x) + u / 9).edf_.sum() < 60
