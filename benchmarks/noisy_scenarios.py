"""Problems with one noisy covariate. The three lists have the same roles as in scenarios.py."""

import numpy as np

from benchmarks.simulation import NoisyCurve, bernoulli, normal, peak, poisson, student, wave
from wavelib import Gaussian, Laplace
from wavelib.book.signals import doppler

uniform, gaussian = np.random.Generator.random, np.random.Generator.standard_normal


def fanning(low, high):
    """Errors whose standard deviation grows with the rank of the covariate."""
    return lambda rng, X, mean: rng.normal(mean, low + (high - low) * X["x"].rank(pct=True))


def skewed(scale):
    return lambda rng, X, mean: mean + scale * (rng.exponential(size=len(mean)) - 1)


def two_groups(rng, n):
    return rng.normal(np.where(rng.random(n) < 0.6, -1, 1.5), 0.6)


STANDARD = [
    NoisyCurve("doppler", 1024, uniform, doppler, errors=normal(0.15), noise=Laplace(scale=0.075)),
    NoisyCurve("sine", 500, uniform, wave(1), errors=normal(0.25), noise=Laplace(scale=0.075)),
    NoisyCurve("sine_gaussian", 500, uniform, wave(1), errors=normal(0.25), noise=Gaussian(sd=0.1)),
    NoisyCurve(
        "bump", 1000, lambda rng, n: rng.beta(2, 2, n), lambda x: 2 * x + 1.5 * peak(0.5, 0.1)(x),
        errors=normal(0.3), noise=Laplace(scale=0.06),
    ),
]  # fmt: skip
VARIED = [
    NoisyCurve(
        "fanning_sine", 800, uniform, wave(1), errors=fanning(0.05, 0.7), noise=Laplace(scale=0.07)
    ),
    NoisyCurve(
        "pressure_heavy_tails", 1000, lambda rng, n: rng.normal(130, 18, n),
        lambda x: 3 * np.tanh((x - 135) / 10), (100, 160),
        errors=student(3, 0.6), noise=Gaussian(sd=9),
    ),
    NoisyCurve(
        "lognormal_dose", 1500, lambda rng, n: rng.lognormal(3, 0.6, n),
        lambda x: 100 * x / (x + 15), (8, 55), errors=skewed(6), noise=Laplace(scale=4),
    ),
    NoisyCurve(
        "risk_0_1", 3000, gaussian, lambda x: 0.1 + 0.7 * peak(0.3, 0.7)(x), (-1.7, 1.7),
        errors=bernoulli, noise=Gaussian(sd=0.5),
    ),
    NoisyCurve(
        "line_small", 120, gaussian, lambda x: 2 * x, (-1.6, 1.6),
        errors=normal(1), noise=Gaussian(sd=0.6),
    ),
    NoisyCurve(
        "step_two_groups", 2000, two_groups, lambda x: 1.0 * (x > -0.8) + 0.3 * x, (-1.8, 2.2),
        errors=normal(0.2), noise=Laplace(scale=0.25),
    ),
    NoisyCurve(
        "sine_precise", 5000, uniform, wave(2), errors=normal(0.03), noise=Gaussian(sd=0.05)
    ),
]  # fmt: skip
HELD_OUT = [
    NoisyCurve(
        "hinge_kelvin", 700, lambda rng, n: 270 + 40 * rng.beta(2, 4, n),
        lambda x: 5 * np.maximum(x - 284, 0), (274, 296),
        errors=fanning(3, 12), noise=Gaussian(sd=3),
    ),
    NoisyCurve(
        "counts", 2000, lambda rng, n: rng.gamma(4, 1, n), lambda x: 4 + 3 * np.sin(x), (1.3, 7.5),
        errors=poisson, noise=Laplace(scale=0.6),
    ),
    NoisyCurve(
        "two_peaks", 1500, uniform, lambda x: peak(0.3, 0.07)(x) - 0.7 * peak(0.7, 0.12)(x),
        errors=student(4, 0.12), noise=Gaussian(sd=0.08),
    ),
    NoisyCurve(
        "parabola_tiny_units", 300, lambda rng, n: 1e-6 * rng.normal(size=n),
        lambda x: 1e12 * x**2, (-1.6e-6, 1.6e-6), errors=skewed(0.7), noise=Laplace(scale=3.5e-7),
    ),
    NoisyCurve(
        "damped_wave", 10_000, lambda rng, n: rng.exponential(1, n),
        lambda x: np.exp(-x / 2) * np.cos(4 * x), (0.1, 3),
        errors=normal(0.4), noise=Gaussian(sd=0.25),
    ),
]  # fmt: skip
