"""From a covariate in the user's units to the cells of a grid, and back to a curve."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wavelib.basis import wavelet_basis, wavelet_levels
from wavelib.shrinkage import Block


@dataclass(frozen=True)
class Term:
    """Basis functions of one covariate, tabulated at ``origin + knots`` and joined by lines.

    Examples
    --------
    >>> term = Term(100.0, np.array([0.0, 2.0]), np.array([[0.0], [1.0]]))
    >>> term.continued().values(np.array([101.0, 102.5, 999.0]), np.array([4.0])).round(1).tolist()
    [2.0, 5.0, 6.0]
    """

    origin: float
    knots: np.ndarray
    table: np.ndarray

    def design(self, x: np.ndarray) -> np.ndarray:
        """The basis functions at ``x``, one row a point."""
        position = np.interp(x - self.origin, self.knots, np.arange(len(self.knots)))
        left = np.minimum(position.astype(int), len(self.knots) - 2)
        share = (position - left)[:, None]
        return (1 - share) * self.table[left] + share * self.table[left + 1]

    def values(self, x: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """``design(x) @ coef``, without forming the design."""
        return np.interp(x - self.origin, self.knots, self.table @ coef)

    def doubt(self, x: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """A variance for guesses past the data, from how much the curve changes within them.

        The term must have been `continued`.
        """
        low, high = self.origin + self.knots[[1, -2]]
        distance = np.abs(x - np.clip(x, low, high)) / (high - low)
        return (np.ptp(self.table[1:-1] @ coef) * distance * (1 + distance) / 2) ** 2

    def continued(self) -> Term:
        """The term run on for half its range at each end, at the slope of its last tenth."""
        ends = self.knots[[0, -1]]
        outward = np.array([-1, 1]) * (ends[1] - ends[0])
        edge = self.table[[0, -1]]
        beyond = edge + 5 * (edge - self.design(self.origin + ends - outward / 10))
        knots = np.insert(self.knots, [0, len(self.knots)], ends + outward / 2)
        return Term(self.origin, knots, np.vstack([beyond[0], self.table, beyond[1]]))


def _unit(t: np.ndarray) -> np.ndarray:
    return (t - t[0]) / (t[-1] - t[0])


def _close_gaps(values: np.ndarray) -> np.ndarray:
    """Sorted values on [0, 1], with no gap wider than the narrowest nine tenths together."""
    gaps = np.diff(values)
    count = max(int(0.9 * len(gaps)), 1)
    limit = np.partition(gaps, count - 1)[:count].sum()
    return _unit(np.r_[0, np.minimum(gaps, limit).cumsum()])


def _spread_out(u: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """The arcsinh transform of ``u`` (a logarithm far from its centre) that is most uniform."""
    uniform = np.linspace(0, 1, 41)
    quantiles = np.interp(uniform, rank, u)
    centre, width = np.reshape(
        np.meshgrid([0, quantiles[20], 1], 2.0 ** np.arange(-24, 3)), (2, -1)
    )
    width = np.maximum(width, np.diff(u).min())
    trials = _unit(np.arcsinh((quantiles[:, None] - centre) / width))
    best = np.argmin(np.var(trials - uniform[:, None], axis=0) - 1e-4 * np.log(width))
    return _unit(np.arcsinh((u - centre[best]) / width[best]))


class Covariate:
    """A covariate binned on a fine grid, with about ``size`` smooth basis functions.

    A skewed covariate gets a basis on its own scale and another on a logarithm-like one, so that
    the data can choose between them.

    Examples
    --------
    >>> Covariate(np.array([5.0, 7.0, 5.0, 1e9]), size=12).block.index.tolist()
    [0, 1, 0, 2]
    """

    def __init__(self, x: np.ndarray, size: int) -> None:
        values, inverse, ties = np.unique(x, return_inverse=True, return_counts=True)
        self.origin = values[len(values) // 2]
        values = values - self.origin
        even = _close_gaps(values)
        spread = _spread_out(even, _unit(ties.cumsum() - ties / 2))
        skewed = len(values) > 3 and np.abs(spread - even).max() > 0.15
        position = (even + 3 * spread) / 4 if skewed else even

        grid = int(min(48 * np.sqrt(len(x)), 8192))
        cell = (position * grid + 0.5137).astype(np.int32)  # no round value lies on a cell's edge
        first = np.r_[True, np.diff(cell) > 0]
        member = first.cumsum(dtype=np.int32) - 1
        self.cells, self.counts = cell[first], np.bincount(member, ties)
        self.means = np.bincount(member, ties * values) / self.counts
        self.mixed = np.bincount(member) > 1  # whether a cell holds several distinct values

        # The knots are the cells' means, the two ends, and more inside wide gaps.
        fill = np.interp(np.linspace(0, 1, 129)[1:-1], position, values)
        gap = np.diff(self.cells).take(self.means.searchsorted(fill) - 1, mode="clip")
        self.knots = np.union1d(self.means, np.r_[fill[gap > grid / 64], values[[0, -1]]])
        scales = [np.interp(self.knots, values, u) for u in ([even, spread] if skewed else [even])]
        size = min(int(0.6 * size) if skewed else size, 2 * len(self.cells) - 3)
        tables = [wavelet_basis(u, size) for u in scales]
        level = np.tile(wavelet_levels(size), len(scales))
        if np.abs(_unit(self.knots) - scales[0]).max() > 1e-3:  # a line across the closed gaps
            tables.append(wavelet_basis(_unit(self.knots), 1))
            level = np.r_[level, -1]
        rows = self.knots.searchsorted(self.means)
        self.smooth = np.hstack(tables)
        self.smooth -= self.counts @ self.smooth[rows] / len(x)
        self.block = Block(member[inverse], self.smooth[rows], level)

    def widen(self, table: np.ndarray) -> None:
        """Add functions to the smooth ones, given their values at the cells."""
        columns = [np.interp(self.knots, self.means, column) for column in table.T]
        self.smooth = np.column_stack([self.smooth, *columns])

    def within_cells(self, x: np.ndarray, coef: np.ndarray, noise: float) -> np.ndarray | float:
        """A smooth curve at each row, less its value at the row's cell; 0 if ``noise`` hides it."""
        curve = self.smooth @ coef
        at_cells = np.interp(self.means, self.knots, curve)
        slopes = np.diff(at_cells) / np.diff(self.cells)
        if (self.mixed * self.counts)[1:] @ slopes**2 / 12 < 0.02 * noise * len(x):
            return 0.0
        return np.interp(x - self.origin, self.knots, curve) - at_cells[self.block.index]

    def term(self, table: np.ndarray) -> Term:
        """The smooth basis and the atoms that follow it in ``table``, as functions of x."""
        smooth = Term(self.origin, self.knots, self.smooth).continued()
        atoms = [np.interp(smooth.knots, self.means, a) for a in table.T[self.smooth.shape[1] :]]
        return Term(self.origin, smooth.knots, np.column_stack([smooth.table, *atoms]))
