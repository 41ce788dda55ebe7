"""Additive problems on which `WaveletRegressor` and its peers are measured.

VARIED has other units, designs, shapes and error laws than STANDARD. HELD_OUT is like VARIED, and
is kept for final measurements: choose no default by it.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from benchmarks.simulation import (
    Additive,
    bernoulli,
    correlated,
    in_units,
    normal,
    peak,
    poisson,
    student,
    wave,
)
from wavelib.book import signals


def standardised(signal: Callable) -> Callable:
    midpoints = np.linspace(0, 1, 2**17 + 1)[1::2]
    size = np.std(signal(midpoints))
    return lambda x: signal(x) / size


def arch(x: np.ndarray) -> np.ndarray:
    return 2 * wave(0.5)(x)


def growth(x: np.ndarray) -> np.ndarray:
    return np.exp(2 * x)


def humps(x: np.ndarray) -> np.ndarray:
    return 2e5 * x**11 * (1 - x) ** 6 + 1e4 * x**3 * (1 - x) ** 10


sine, flat = wave(1), np.zeros_like
SMOOTH = [arch, growth, humps, flat]  # Gu and Wahba's test functions
ROUGH = [  # Donoho and Johnstone's
    *map(standardised, [signals.blocks, signals.bumps, signals.heavisine, signals.doppler])
]

STANDARD = [
    Additive(f"{kind}_{rows}", rows, curves, errors=normal(sd), repetitions=3)
    for (kind, curves, sd), rows in product(
        [("smooth", SMOOTH, 2.0), ("rough", ROUGH, 0.5)], [500, 4000, 32000]
    )
]
VARIED = [
    in_units(
        "skewed_design", 1500,
        [
            (lambda rng, n: rng.lognormal(10, 1, n), np.log),
            (lambda rng, n: rng.normal(170, 10, n), lambda x: np.sin(x / 6)),
            (lambda rng, n: rng.exponential(1e-3, n), lambda x: 800 * x),
            (lambda rng, n: rng.poisson(3, n), np.sqrt),
        ],
        normal(1.0),
    ),
    Additive("heavy_tails", 1000, SMOOTH, errors=student(3, 1.2)),
    Additive(
        "unequal_variances", 2000, [sine, lambda x: 3 * np.abs(x - 0.4), growth],
        errors=lambda rng, X, mean: rng.normal(mean, 0.2 + 2.5 * X["x1"] ** 2),
    ),
    Additive(
        "skewed_errors", 1500, SMOOTH[:3],
        errors=lambda rng, X, mu: mu + (0.5 + X["x2"]) * (rng.lognormal(size=len(X)) - np.exp(0.5)),
    ),
    Additive(
        "jump_and_peak", 2000,
        [lambda x: x + 1.2 * (x > 0.57), lambda x: 3 * peak(0.3, 0.008)(x) + x**2, sine, flat],
        correlated(4, 0.6), errors=normal(0.7),
    ),
    Additive(
        "small_sample", 80, [sine, growth, lambda x: 2 * x], errors=normal(0.8), repetitions=10
    ),
    Additive(
        "binary", 2000, [lambda x: 0.22 + 0.2 * sine(x), lambda x: 0.5 * x**3, flat], linear=(),
        errors=bernoulli,
    ),
]  # fmt: skip
HELD_OUT = [
    in_units(
        "mixed_units", 2500,
        [
            (lambda rng, n: 1.7e9 + 3e7 * rng.random(n), lambda t: np.sin((t - 1.7e9) / 1.2e6)),
            (lambda rng, n: rng.gamma(1.5, 40, n), lambda x: 4 * x / (30 + x)),
            (lambda rng, n: rng.integers(18, 81, n), lambda x: 0.02 * x + (x >= 65)),
            (lambda rng, n: rng.standard_t(4, n), np.tanh),
        ],
        lambda rng, X, mean: rng.laplace(mean, 0.7),
    ),
    Additive(
        "sawtooth_and_chirp", 3000,
        [
            lambda x: 2 * (3.3 * x % 1),
            lambda x: np.sin(60 * x**3),
            lambda x: 3 * np.sqrt(np.abs(x - 0.62)),
        ],
        lambda rng, n: rng.beta(1.5, 2, (n, 3)), errors=student(5, 0.5),
    ),
    Additive(
        "twelve_terms", 1500, [sine, arch, growth, peak(0.6, 0.1), lambda x: x, *[flat] * 7],
        correlated(12, 0.4), errors=normal(1.0),
    ),
    Additive(
        "outliers", 800, [lambda x: np.tanh(12 * (x - 0.4)), lambda x: np.cos(9 * x)],
        errors=lambda rng, X, mean: rng.normal(mean, np.where(rng.random(len(X)) < 0.04, 6, 0.5)),
    ),
    in_units(
        "gap", 600,
        [
            (lambda rng, n: rng.random(n) + 4 * (rng.random(n) < 0.3), lambda x: np.sin(4 * x)),
            (lambda rng, n: rng.choice([0.0, 1.0, 10.0], n), lambda x: np.cos(2 * x)),
        ],
        lambda rng, X, mean: mean + rng.gamma(2, 0.5, len(X)) - 1,
    ),
    Additive(
        "counts", 1200, [lambda x: 0.2 + 6 * peak(0.7, 0.12)(x), lambda x: 2 * x**2], linear=(),
        errors=poisson,
    ),
]  # fmt: skip
