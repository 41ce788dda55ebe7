import numpy as np
import pandas as pd
import pytest

from wavelib import Replicates
from wavelib.grid import Grid
from wavelib.indices import Others
from wavelib.latent import Latent
from wavelib.readings import Instrument


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    x = rng.normal(size=5000)
    frame = pd.DataFrame(x[:, None] + rng.normal(0, 0.5**0.5, (5000, 2)))
    instrument = Instrument(frame, 0, Replicates(columns=[1]))
    readings, kind = instrument.read(frame)
    z = x + rng.normal(size=5000)
    others = Others({0: Grid(z)}, z[:, None], smooth=0)
    return Latent(instrument, readings, kind, others), readings, z


def test_the_posterior_mean_is_the_normal_one(fitted):
    latent, readings, z = fitted
    grid, cells = latent.grid, latent.training
    mean = grid.origin + grid.unit * (latent.posterior(cells) @ grid.centres)[cells.index]
    assert np.std(mean - (4 * readings + z) / 6) < 0.03  # weighted by the precisions 4, 1 and 1


def test_the_scores_match_differences(fitted):
    latent, rng = fitted[0], np.random.default_rng(0)
    coef, cells = latent.fitted.coef, latent.training
    scores = latent.joint(coef, cells)[1](latent.posterior(cells))
    for name, value in coef.items():
        step = rng.normal(0, 0.01 / len(value), len(value))
        up, down = (latent.joint(coef | {name: value + s}, cells)[0].sum(1) for s in (step, -step))
        expected = np.log(up / down) / 2
        found = scores[name].reshape(len(expected), -1) @ step
        assert np.std(found - expected) < 0.05 * np.std(expected) + 1e-6, name


def test_a_tilt_leaves_the_marginal_density_as_it_was(fitted):
    latent, (nodes, weights) = fitted[0], np.polynomial.hermite_e.hermegauss(41)
    normal = {name: 0 * value for name, value in latent.fitted.coef.items()} | {"bell": [1.0]}
    flat = latent.density(normal, nodes[:, None])[0][0]
    normal["tilt 0"][0] = 2.0
    tilted = latent.density(normal, nodes[:, None])[0]
    np.testing.assert_allclose(weights @ tilted / weights.sum(), flat, atol=1e-4)
    assert np.abs(tilted[25] - flat).max() > 0.01


def test_a_few_wild_values_do_not_stretch_a_grid():
    values = np.random.default_rng(0).normal(size=1000)
    grid = Grid(np.r_[values, 1e9, -80])
    assert grid.unit * np.abs(grid.centres).max() < 4 * np.abs(values).max()
    assert grid.bins(np.array([-80, 1e9])).tolist() == [0, len(grid.centres) - 1]
