import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from wavelib import Gamma, Laplace, NoNoise
from wavelib.deconvolution import deconvolving_kernel
from wavelib.kernel_means import AxisKernel, KernelMeans, TensorKernel

LAWS = [Laplace(scale=0.075), Gamma(shape=2, scale=0.05), Gamma(shape=0.7, scale=0.1), NoNoise()]
READINGS = np.linspace(-0.6, 1.3, 41)


@pytest.mark.parametrize("noise", LAWS, ids=repr)
def test_averaged_kernel_is_the_mean_over_origins(noise):
    origins = (np.arange(50)[:, None] + 0.5) / 50 / 2**2.5
    mean = deconvolving_kernel(0.4 + origins, READINGS + origins, 2.5, "coif5", noise).mean(axis=0)
    values = AxisKernel("averaged", np.array([2.5]), "coif5", noise)(np.array([0.4]), READINGS)
    assert_allclose(values[0, 0], mean, atol=1e-3 * mean.max())


@pytest.mark.parametrize("noise", LAWS, ids=repr)
def test_sinc_kernel_is_its_fourier_integral(noise):
    t = 4 * np.pi * (np.arange(-1000, 1000) + 0.5) / 1000
    integral = 4 * np.mean(np.exp(1j * np.outer(0.4 - READINGS, t)) / noise.fourier(t), axis=1).real
    values = AxisKernel("sinc", np.array([2]), "coif5", noise)(np.array([0.4]), READINGS)
    assert_allclose(values[0, 0], integral, atol=1e-3 * integral.max())


@pytest.mark.parametrize("noise", LAWS, ids=repr)
def test_bell_kernel_is_a_normal_density_on_average(noise):
    errors = np.sort(noise.sample(400_000, rng=0)).reshape(-1, 100).mean(axis=1)
    bell = AxisKernel("bell", np.array([2]), "coif5", noise)
    means = [bell(np.array([0.4]), x + errors).mean() for x in READINGS]
    assert_allclose(means, stats.norm(0.4, 1 / 8).pdf(READINGS), atol=0.02)


@pytest.mark.parametrize(
    "laws, levels, binned",
    [
        *[([law], [[0], [3], [6]], binned) for law in LAWS[:3] for binned in (False, True)],
        ([LAWS[0], LAWS[3]], [[0, 0], [1, 0], [2, 0], [1, 3]], False),
        ([LAWS[1], LAWS[3], LAWS[0]], [[0, 0, 1], [2, 0, 1], [2, 3, 2]], False),
    ],
)
def test_means_match_the_literal_sums(laws, levels, binned):
    rng, levels, n = np.random.default_rng(1), np.array(levels), 2100
    W, y, x = rng.random((n, len(laws))), rng.normal(size=n), rng.random((3, len(laws)))
    kernel = TensorKernel("projection", levels, "coif5", laws)
    means = KernelMeans([kernel], W, y)
    if binned:
        means.bin()
    for level, found in zip(levels, means(kernel, x).T, strict=True):
        T = deconvolving_kernel(x[:, None], W, level, "coif5", laws)
        terms = np.array([T, y * T, T**2, y * T**2, y**2 * T**2])
        assert (abs(found.T - terms.mean(axis=2)) < 5e-3 * abs(terms).mean(axis=2)).all()


@pytest.mark.parametrize(
    "kind, laws, levels",
    [
        ("sinc", [LAWS[1]], [[0], [2.5], [8]]),
        ("bell", [LAWS[2]], [[-1], [2.5], [8]]),
        ("averaged", [LAWS[0]], [[-1], [2], [3.5], [11]]),
        ("averaged", [LAWS[0], LAWS[3]], [[-1, -1], [0, 2], [0, 10], [2.5, 2], [6, 2]]),
        ("averaged", [LAWS[2], LAWS[1]], [[0, 0], [1, 1], [4.5, 1], [1, 7]]),
        ("averaged", [LAWS[1], LAWS[3], LAWS[0]], [[0, 0, -1], [1, 1, 0], [5, 1, 0], [1, 5, 2]]),
    ],
)
def test_grids_match_the_sums_over_rows(kind, laws, levels):
    rng, n = np.random.default_rng(1), 40_000
    X = rng.beta(2, 3, (n, len(laws)))
    W = X + np.column_stack([law.sample(n, rng=rng) for law in laws])
    W[:300] *= 30  # far readings
    y, x = np.sin(9 * X[:, 0]) + X[:, -1] + rng.normal(0, 0.3, n), np.r_[X[-40:], W[:1] + 3]
    kernel = TensorKernel(kind, np.array(levels), "coif5", laws)
    means = KernelMeans([kernel], W, y)
    exact = means(kernel, x)
    means.bin()
    found = means(kernel, x)
    assert means.grids and not np.array_equal(found, exact)
    standard_errors = np.sqrt(exact[[2, 4]] / n)  # as the default rule takes them
    spline_errors = 3e-3 * abs(exact[:2]).max(axis=1, keepdims=True)
    assert (abs(found[:2] - exact[:2]) <= 0.2 * standard_errors + spline_errors).all()
    assert_allclose(found[[2, 4]], exact[[2, 4]], rtol=0.2)


def test_peak_is_the_supremum_over_all_readings():
    x = np.linspace(0, 1, 20)[:, None]
    exact = deconvolving_kernel(x, np.linspace(-2, 3, 5001), 2, "coif5", LAWS[1])
    peaks = TensorKernel("projection", np.array([[2]]), "coif5", [LAWS[1]]).peaks(x)
    assert_allclose(peaks[:, 0], abs(exact).max(axis=1), rtol=1e-3)
