"""Laws of the measurement error δ in a reading W = X + δ."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from copy import copy
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


class NoiseLaw(ABC):
    """What the laws share: δ is ``scale`` times a variable of a standard law.

    Attributes
    ----------
    scale : float
        The size of the noise, in the units of the covariate.
    column : str or None
        The column that multiplies ``scale`` row by row, if the size was given as a column's name.
    ill_posedness : float
        The power ν at which the Fourier transform of the density falls.

    Examples
    --------
    >>> isinstance(Laplace(scale=0.075), NoiseLaw)
    True
    """

    ill_posedness: float
    _standard: Any  # the law of scale 1, from scipy.stats
    _standard_mean = 0.0
    _standard_sd = 1.0

    def __init__(self, *, scale: float | str | None = None, sd: float | str | None = None) -> None:
        if (scale is None) == (sd is None):
            raise ValueError(f"{type(self).__name__} needs exactly one of scale= and sd=.")
        self._given = "scale" if sd is None else "sd"
        size = scale if sd is None else sd
        self.column = size if isinstance(size, str) else None
        if self.column is None and not (isinstance(size, Real) and 0 <= float(size) < np.inf):
            raise ValueError(
                f"The {self._given} of the noise must be a finite number that is not negative, "
                f"or the name of a column; got {size!r}."
            )
        number = float(size) if isinstance(size, Real) else 1.0
        self.scale = number if sd is None else number / self._standard_sd

    @property
    def mean(self) -> float:
        """The mean of δ."""
        return self.scale * self._standard_mean

    @property
    def sd(self) -> float:
        """The standard deviation of δ."""
        return self.scale * self._standard_sd

    def rescaled(self, factor: float) -> Self:
        """The law of ``factor * δ``, for a positive factor."""
        law = copy(self)
        law.scale = self.scale * factor
        return law

    def pdf(self, delta: ArrayLike) -> np.ndarray:
        """The density g."""
        if not self.scale:
            raise ValueError(f"{self!r} is an exact reading, which has no noise density.")
        return self._standard.pdf(np.divide(delta, self.scale)) / self.scale

    def cdf(self, delta: ArrayLike) -> np.ndarray:
        """The distribution function."""
        u = np.asarray(delta)
        return self._standard.cdf(u / self.scale) if self.scale else np.heaviside(u, 1)

    def fourier(self, t: ArrayLike) -> np.ndarray:
        """The Fourier transform ∫ exp(-itu) g(u) du."""
        return self._fourier(np.asarray(t) * self.scale)

    def sample(self, size: int | tuple[int, ...], *, rng: Any = None) -> np.ndarray:
        """Draw errors; ``rng`` is a seed or a numpy generator."""
        return self.scale * self._sample(np.random.default_rng(rng), size)

    def _arguments(self) -> str:
        size = repr(self.column) if self.column else f"{getattr(self, self._given):.12g}"
        return f"{self._given}={size}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._arguments()})"

    def _key(self) -> tuple:
        return type(self), self.scale, self.column, self.ill_posedness

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NoiseLaw) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    @abstractmethod
    def _fourier(self, t: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _sample(self, rng: np.random.Generator, size: Any) -> np.ndarray: ...


class Laplace(NoiseLaw):
    """Noise with density ``exp(-abs(δ) / scale) / (2 * scale)``.

    Parameters
    ----------
    scale, sd : float or str
        Give one of them: ``sd`` is ``sqrt(2) * scale``. For ``WaveletRegressor`` it may be the
        name of a column that holds each row's size.

    Examples
    --------
    >>> round(Laplace(scale=0.075).sd, 3)
    0.106
    """

    ill_posedness = 2.0
    _standard, _standard_sd = stats.laplace(), 2**0.5

    def _fourier(self, t: np.ndarray) -> np.ndarray:
        return 1 / (1 + t**2)

    def _sample(self, rng: np.random.Generator, size: Any) -> np.ndarray:
        return rng.laplace(size=size)


class Gaussian(NoiseLaw):
    """Normal noise of mean zero.

    Parameters
    ----------
    sd : float or str
        The standard deviation, or the name of a column that holds each row's.

    Examples
    --------
    >>> Gaussian(sd=0.1).cdf(0.196).round(3).item()
    0.975
    """

    ill_posedness = np.inf
    _standard = stats.norm()

    def __init__(self, *, sd: float | str) -> None:
        super().__init__(sd=sd)

    def _fourier(self, t: np.ndarray) -> np.ndarray:
        return np.exp(-(t**2) / 2)

    def _sample(self, rng: np.random.Generator, size: Any) -> np.ndarray:
        return rng.standard_normal(size)


class Gamma(NoiseLaw):
    """Positive noise: every reading is too high, by ``shape * scale`` on average.

    Parameters
    ----------
    shape : float
        Also the degree of ill-posedness. Shape 1 is the exponential law.
    scale, sd : float or str
        Give one of them, as for `Laplace`.

    Examples
    --------
    >>> Gamma(shape=2, scale=0.05).mean
    0.1
    """

    shape: float

    def __init__(
        self, *, shape: float, scale: float | str | None = None, sd: float | str | None = None
    ) -> None:
        if not (isinstance(shape, Real) and 0 < float(shape) < np.inf):
            raise ValueError(f"The shape of Gamma noise must be a positive number; got {shape!r}.")
        self.shape = self.ill_posedness = self._standard_mean = float(shape)
        self._standard, self._standard_sd = stats.gamma(self.shape), self.shape**0.5
        super().__init__(scale=scale, sd=sd)

    def _arguments(self) -> str:
        return f"shape={self.shape:g}, {super()._arguments()}"

    def _fourier(self, t: np.ndarray) -> np.ndarray:
        return np.power(1 + 1j * t, -self.shape)

    def _sample(self, rng: np.random.Generator, size: Any) -> np.ndarray:
        return rng.standard_gamma(self.shape, size)


class NoNoise(NoiseLaw):
    """An exact reading. ``noise=None``, or any law of size zero, means the same.

    Examples
    --------
    >>> NoNoise().fourier([0.0, 50.0])
    array([1., 1.])
    """

    ill_posedness = 0.0

    def __init__(self) -> None:
        super().__init__(scale=0.0)

    def _arguments(self) -> str:
        return ""

    def _fourier(self, t: np.ndarray) -> np.ndarray:
        return np.ones_like(t, dtype=float)

    def _sample(self, rng: np.random.Generator, size: Any) -> np.ndarray:
        return np.zeros(size)


@dataclass(frozen=True, kw_only=True)
class Replicates:
    """Noise whose size `WaveletRegressor` estimates from repeated readings.

    Parameters
    ----------
    columns : sequence of labels or positions
        The further readings of the same quantity. They get no term of their own, and may be
        NaN in the rows where the reading was not repeated.
    law : {Gaussian, Laplace}
        The family of one reading's error.

    Examples
    --------
    >>> noise = {"intake_day1": Replicates(columns=["intake_day2"])}
    """

    columns: Sequence[Hashable]
    law: type[Gaussian] | type[Laplace] = Gaussian

    def __post_init__(self) -> None:
        if isinstance(self.columns, str) or not len(self.columns):
            raise ValueError(f"Replicates needs a list of columns; got {self.columns!r}.")
        if self.law not in (Gaussian, Laplace):
            raise ValueError(f"The law of Replicates is Gaussian or Laplace; got {self.law!r}.")
