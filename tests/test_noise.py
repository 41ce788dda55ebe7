import numpy as np
import pytest
from scipy import integrate, stats

from wavelib import Gamma, Gaussian, Laplace, Replicates

LAWS = [
    (Laplace(scale=0.3), stats.laplace(scale=0.3)),
    (Laplace(sd=0.3), stats.laplace(scale=0.3 / np.sqrt(2))),
    (Gaussian(sd=0.3), stats.norm(scale=0.3)),
    (Gamma(shape=2.5, scale=0.3), stats.gamma(2.5, scale=0.3)),
    (Gamma(shape=1, scale=0.1).rescaled(3), stats.expon(scale=0.3)),
]


@pytest.mark.parametrize(("law", "reference"), LAWS)
def test_law_matches_scipy(law, reference):
    points = np.linspace(-1, 2, 14)
    np.testing.assert_allclose(law.pdf(points), reference.pdf(points))
    np.testing.assert_allclose(law.cdf(points), reference.cdf(points))
    assert (law.mean, law.sd) == pytest.approx((reference.mean(), reference.std()))
    assert stats.kstest(law.sample(2000, rng=0), reference.cdf).pvalue > 1e-3


@pytest.mark.parametrize(("law", "reference"), LAWS)
def test_fourier_transform_matches_quadrature_with_its_sign(law, reference):
    value, _ = integrate.quad(
        lambda u: np.exp(-2j * u) * reference.pdf(u), -12, 12, points=[0], complex_func=True
    )
    assert law.fourier(2.0) == pytest.approx(value, abs=1e-7)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Laplace(scale=-1), "not negative"),
        (lambda: Gaussian(sd=np.nan), "finite"),
        (lambda: Gaussian(sd=np.ones(3)), "name of a column"),
        (lambda: Laplace(), "exactly one"),
        (lambda: Laplace(scale=1, sd=1), "exactly one"),
        (lambda: Gamma(shape=0, scale=1), "shape"),
        (lambda: Replicates(columns="day2"), "list of columns"),
        (lambda: Replicates(columns=["day2"], law=Gamma), "Gaussian or Laplace"),
    ],
)
def test_bad_sizes_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_sizes_are_keywords_only():
    with pytest.raises(TypeError):
        Laplace(0.1)


def test_laws_print_as_they_were_written():
    assert repr(Laplace(sd=0.106)) == "Laplace(sd=0.106)"
    assert repr(Gamma(shape=2, scale="bar")) == "Gamma(shape=2, scale='bar')"


def test_a_size_of_zero_has_a_step_and_no_density():
    assert Laplace(scale=0).cdf([-1, 0, 1]).tolist() == [0, 1, 1]
    with pytest.raises(ValueError, match="exact reading"):
        Laplace(scale=0).pdf(0.0)
