import numpy as np
import pytest

from wavelib.likelihood import Part, maximise

Y = np.random.default_rng(0).normal(1, 1, 4000)


def normal_mean(coef):
    errors = Y - coef["mean"]
    return -(errors**2) / 2, lambda: {"mean": errors}


def test_maximise_finds_the_posterior_of_a_normal_mean():
    found = maximise(normal_mean, np.ones(4000), {"mean": Part.of([0.01])})
    mean = Y.sum() / 4100
    assert found.coef["mean"].item() == pytest.approx(mean, abs=0.008)
    assert found.covariance_of("mean").item() == pytest.approx(1 / 4100, rel=0.05)
    assert found.evidence == pytest.approx((4100 * mean**2 - Y @ Y - np.log(41)) / 2, abs=0.15)


def test_a_learned_variance_grows_to_fit_its_coefficient():
    found = maximise(normal_mean, np.ones(4000), {"mean": Part.of([], 1e-4, waves=1)})
    assert found.parts["mean"].variance.item() == pytest.approx(Y.mean() ** 2, rel=0.05)
    shrunk = found.coef["mean"] / found.parts["mean"].variance / 4000
    assert found.lost("mean") == pytest.approx(shrunk, rel=0.05)
