"""The two kinds of simulated problem, and the parts from which they are built."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from zlib import crc32

import numpy as np
import pandas as pd
from scipy.special import ndtr

from wavelib import Gaussian, Laplace

Sample = tuple[pd.DataFrame, np.ndarray]
BETA = pd.Series({"z1": 1.5, "z2": -1.0})


@dataclass
class Scenario:
    """``errors(rng, X, mean)`` draws the response. ``noise`` blurs the first column."""

    name: str
    rows: int
    _: KW_ONLY
    errors: Callable
    noise: Laplace | Gaussian | None = None

    def exact(self, rng: np.random.Generator, rows: int) -> Sample:
        """True covariates, and the mean response at each."""
        raise NotImplementedError

    def stream(self, number: int) -> np.random.Generator:
        """The errors in quoted.csv were measured on these streams, so they must not change."""
        return np.random.default_rng([crc32(self.name.encode()), number])

    def train(self, repetition: int) -> Sample:
        rng = self.stream(repetition)
        X, mean = self.exact(rng, self.rows)
        y = np.asarray(self.errors(rng, X, mean), dtype=float)
        if self.noise:
            X.iloc[:, 0] += self.noise.sample(self.rows, rng=rng)
        return X, y

    def test(self) -> Sample:
        return self.exact(self.stream(1_000_000), 10_000)


@dataclass
class NoisyCurve(Scenario):
    """One covariate, x. The fit is judged at 81 even points of ``span``."""

    draw: Callable
    curve: Callable
    span: tuple[float, float] = (0.1, 0.9)
    repetitions: int = 10
    linear = ()

    def exact(self, rng: np.random.Generator, rows: int) -> Sample:
        return self.at(self.draw(rng, rows))

    def at(self, x: np.ndarray) -> Sample:
        return pd.DataFrame({"x": x}), self.curve(x)

    def test(self) -> Sample:
        return self.at(np.linspace(*self.span, 81))


@dataclass
class Additive(Scenario):
    """A curve in each of x1, x2, ..., which are uniform unless ``draw`` is given.

    The linear terms are z1, which is normal around ``tie(x1)``, and a 0/1 column z2.
    """

    curves: Sequence[Callable]
    draw: Callable | None = None
    tie: Callable = np.asarray
    linear: Sequence[str] = ("z1", "z2")
    repetitions: int = 5

    def exact(self, rng: np.random.Generator, rows: int) -> Sample:
        x = self.draw(rng, rows) if self.draw else rng.random((rows, len(self.curves)))
        X = pd.DataFrame(x).rename(columns=lambda at: f"x{at + 1}")
        mean = sum(curve(column) for curve, column in zip(self.curves, x.T, strict=True))
        if self.linear:
            X["z1"] = rng.normal(self.tie(X["x1"]))
            X["z2"] = np.where(rng.random(rows) < 0.4, 1.0, 0.0)
            mean = mean + X[BETA.index].to_numpy() @ BETA.to_numpy()
        return X, mean


def in_units(name: str, rows: int, terms: Sequence[tuple], errors: Callable) -> Additive:
    """Each term is a pair: how to draw its column, and its curve."""
    draws, curves = zip(*terms, strict=True)

    def draw(rng: np.random.Generator, rows: int) -> np.ndarray:
        return np.column_stack([each(rng, rows) for each in draws])

    return Additive(name, rows, curves, draw, lambda x: x.rank(pct=True), errors=errors)


def correlated(columns: int, rho: float) -> Callable:
    """Uniform columns joined by a Gaussian copula."""
    return lambda rng, n: ndtr(
        np.sqrt(rho) * rng.normal(size=(n, 1)) + np.sqrt(1 - rho) * rng.normal(size=(n, columns))
    )


def normal(sd: float) -> Callable:
    return lambda rng, X, mean: rng.normal(mean, sd)


def student(df: float, scale: float) -> Callable:
    return lambda rng, X, mean: mean + scale * rng.standard_t(df, len(mean))


def bernoulli(rng: np.random.Generator, X: pd.DataFrame, mean: np.ndarray) -> np.ndarray:
    return rng.random(len(mean)) < mean


def poisson(rng: np.random.Generator, X: pd.DataFrame, mean: np.ndarray) -> np.ndarray:
    return rng.poisson(mean)


def peak(centre: float, width: float) -> Callable:
    return lambda x: np.exp(-(((x - centre) / width) ** 2) / 2)


def wave(cycles: float) -> Callable:
    return lambda x: np.sin(2 * np.pi * cycles * x)
