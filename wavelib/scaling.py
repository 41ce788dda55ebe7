"""Scaling functions of orthogonal wavelets, computed from their refinement equation."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, reduce
from itertools import product
from math import ceil, log2

import numpy as np
import pywt
from numpy.polynomial.polynomial import polypow
from numpy.typing import ArrayLike
from scipy.linalg import convolution_matrix


@dataclass(frozen=True)
class Regularity:
    """Three measures of how smooth a scaling function is.

    Attributes
    ----------
    holder : float
        The function has ``r`` continuous derivatives for each integer ``r`` below this.
    sobolev : float
        Derivatives of every order below this are square integrable.
    decay : float
        The Fourier transform falls like ``abs(t) ** -decay``.

    Examples
    --------
    >>> round(ScalingFunction("db2").regularity.holder, 2)
    0.55
    """

    holder: float
    sobolev: float
    decay: float


@dataclass(frozen=True)
class ScalingFunction:
    """The scaling function φ of an orthogonal wavelet, supported on ``[0, width]``.

    Values are exact on a dyadic grid, which is finer the rougher the function is,
    and are interpolated linearly in between.

    Parameters
    ----------
    name : str
        An orthogonal PyWavelets family member, such as "haar", "db4", "sym8" or "coif5".

    Examples
    --------
    >>> phi = ScalingFunction("db2")
    >>> phi([1.0, 2.0]).round(4)
    array([ 1.366, -0.366])
    >>> ScalingFunction("coif5")(10.0, derivative=2).round(2).item()
    -5.24
    """

    name: str

    def __post_init__(self) -> None:
        _mask(self.name)

    @property
    def mask(self) -> np.ndarray:
        """The numbers c in the refinement equation φ(x) = Σ c[k] φ(2x - k). They sum to 2."""
        return _mask(self.name)

    @property
    def width(self) -> int:
        """The length of the support, and the number of translates that cover a point."""
        return len(self.mask) - 1

    @property
    def vanishing_moments(self) -> int:
        """The translates of φ reproduce every polynomial of lower degree than this."""
        return pywt.Wavelet(self.name).vanishing_moments_psi

    @property
    def regularity(self) -> Regularity:
        """How smooth φ is."""
        return _regularity(self.name)

    def table(self, derivative: int = 0) -> np.ndarray:
        """Exact values on the dyadic grid: entry [i, k] is φ(i / (rows - 1) + k)."""
        return _table(self.name, derivative)

    def __call__(self, x: ArrayLike, derivative: int = 0) -> np.ndarray:
        """Evaluate φ, or one of its continuous derivatives, at the points x."""
        x = np.asarray(x, dtype=float)
        if np.isnan(x).any():
            raise ValueError("x contains NaN.")
        inside = (x >= 0) & (x < self.width)
        whole, row, fraction = self._locate(np.where(inside, x, 0), derivative)
        table = self.table(derivative)
        left = table[row, whole]
        return np.where(inside, left + fraction * (table[row + 1, whole] - left), 0.0)

    def translates(self, x: ArrayLike, derivative: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Return the shifts k whose support covers x, and φ(x - k), along a new last axis."""
        whole, row, fraction = self._locate(np.asarray(x, dtype=float), derivative)
        table = self.table(derivative)
        left = table[row]
        values = left + fraction[..., None] * (table[row + 1] - left)
        return whole[..., None] - np.arange(self.width), values

    def psi(self, x: ArrayLike) -> np.ndarray:
        """Evaluate the mother wavelet ψ, which has the same support as φ."""
        doubled = 2 * np.asarray(x, dtype=float)
        terms = [(-1) ** k * c * self(doubled - k) for k, c in enumerate(self.mask[::-1])]
        return reduce(np.add, terms)

    def fourier(self, t: ArrayLike) -> np.ndarray:
        """Evaluate the Fourier transform ∫ exp(-itx) φ(x) dx as an infinite product."""
        t = np.asarray(t, dtype=float)
        halvings = ceil(log2(np.abs(t).max(initial=1)))
        blocks = np.array_split(t.ravel(), 1 + t.size // 8192)  # small enough for the CPU's cache
        rest = _transform_near_zero(self.name)
        parts = [_factors(self.mask, s, halvings) * rest(s / 2.0**halvings) for s in blocks]
        return np.concatenate(parts).reshape(t.shape)[()]

    def _locate(self, x: np.ndarray, derivative: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Split x into its integer part, its row of the table and the way to the next row."""
        cells = len(self.table(derivative)) - 1
        position = x * cells
        floor = np.floor(position)
        whole, row = np.divmod(floor.astype(np.int64), cells)
        return whole, row, position - floor


@cache
def _mask(name: str) -> np.ndarray:
    families = ("haar", "db", "sym", "coif")
    if name not in [member for family in families for member in pywt.wavelist(family)]:
        raise ValueError(
            f"wavelet={name!r} is not an orthogonal wavelet of compact support. "
            "Use 'haar', 'db1' to 'db38', 'sym2' to 'sym20' or 'coif1' to 'coif17'."
        )
    mask = np.sqrt(2) * np.array(pywt.Wavelet(name).rec_lo)
    mask.flags.writeable = False
    return mask


def _symbol(mask: np.ndarray, t: np.ndarray) -> np.ndarray:
    return np.polyval(mask[::-1], np.exp(-1j * t)) / 2


def _factors(mask: np.ndarray, t: np.ndarray, count: int) -> np.ndarray:
    return reduce(np.multiply, (_symbol(mask, t / 2.0**k) for k in range(1, count + 1)), np.ones(1))


@cache
def _transform_near_zero(name: str) -> np.polynomial.Chebyshev:
    """On [-1, 1] the whole product is so smooth that one polynomial gives it to rounding error."""
    mask = _mask(name)
    return np.polynomial.Chebyshev.interpolate(lambda t: _factors(mask, t, 60), len(mask) + 24)


def _reduced(mask: np.ndarray, order: int) -> np.ndarray:
    """Divide the mask by ((1 + z) / 2) ** order, each factor being one box that smooths φ."""
    multiply = convolution_matrix(polypow([0.5, 0.5], order), len(mask) - order)
    return np.linalg.lstsq(multiply, mask, rcond=0)[0]


def _halves(mask: np.ndarray) -> list[np.ndarray]:
    """The two matrices that take (φ(x + k))_k to its values at x / 2 and at (x + 1) / 2."""
    size = len(mask) - 1
    convolve = convolution_matrix(mask, max(size, 1))
    return [convolve[digit::2][:size] for digit in (0, 1)]


@cache
def _table(name: str, derivative: int) -> np.ndarray:
    mask = _mask(name)
    spare = _regularity(name).holder - derivative
    if derivative < 0 or (derivative > 0 and spare <= 0):
        raise ValueError(
            f"The scaling function of {name!r} has no continuous derivative of order {derivative}: "
            f"its Hölder exponent is {_regularity(name).holder:.2f}. Use a longer wavelet."
        )
    # Differentiating the refinement equation removes one box per derivative and leaves
    # another refinable function. The derivative is exactly a signed sum of its translates.
    left, right = _halves(_reduced(mask, derivative))
    size = len(left)
    fixed_point = np.vstack([left - np.eye(size), np.ones(size)])
    values = np.linalg.lstsq(fixed_point, np.eye(size + 1)[-1])[0][None, :]
    depth = min(ceil(24 / np.clip(spare, 1, 2)), 20 - ceil(log2(size))) if size > 1 else 0
    for _ in range(depth):
        values = np.vstack([values @ left.T, values @ right.T])
    last = np.append(values[0, 1:], 0) if size > 1 else values[0]  # Haar's box is flat
    signs = polypow([1, -1], derivative)
    table = np.vstack([values, last]) @ convolution_matrix(signs, size).T
    table.flags.writeable = False
    return table


@cache
def _regularity(name: str) -> Regularity:
    mask = _mask(name)
    if len(mask) == 2:
        return Regularity(holder=0.0, sobolev=0.5, decay=1.0)
    # Twelve boxes are more than any family's smoothness; removing more only adds rounding error.
    boxes = min(pywt.Wavelet(name).vanishing_moments_psi, 12)
    rough = _reduced(mask, boxes)

    def radius(matrix: np.ndarray) -> float:
        return np.abs(np.linalg.eigvals(matrix)).max()

    # The fastest growth among short products estimates the joint spectral radius from below.
    words = (word for length in (1, 2, 3) for word in product(_halves(rough), repeat=length))
    growth = max(radius(reduce(np.matmul, word)) ** (1 / len(word)) for word in words)
    transfer = _halves(np.convolve(rough, rough[::-1]) / 2)[0]
    return Regularity(
        holder=boxes - log2(growth),
        sobolev=boxes - log2(radius(transfer)) / 2,
        decay=-log2(abs(_symbol(mask, np.array(2 * np.pi / 3)))),  # slowest along t = 2^k 2π/3
    )
