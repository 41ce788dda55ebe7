import numpy as np
import pytest

from wavelib.joint import error_law


@pytest.mark.parametrize("shape", [(0.0, 0.0), (0.4, -0.3), (-0.3, 0.2)])
def test_the_error_law_is_a_centred_density(shape):
    error = np.linspace(-40, 40, 80_001)
    mass = error_law(error, *shape)[0] / np.sqrt(2 * np.pi) / 1000
    assert (mass.sum(), mass @ error) == pytest.approx((1, 0), abs=1e-3)


def test_its_derivatives_match_differences():
    point = np.array([0.7, 0.4, -0.3])
    steps = [
        np.log(error_law(*(point + d))[0] / error_law(*(point - d))[0]) for d in np.eye(3) / 1e5
    ]
    np.testing.assert_allclose(error_law(*point)[1](), np.array(steps) * 5e4, rtol=1e-5)
