"""Rounding to a grid, so that the cost of a likelihood does not grow with the number of rows."""

from __future__ import annotations

import numpy as np
import pandas as pd

from wavelib.basis import wavelet_basis

NO_GAPS = np.zeros(1), np.zeros(1)


def _wide_gaps(values: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Both ends of the middle of each wide gap, and the length to remove up to each end."""
    inner = np.sort(values)[3:-3]  # a few wild values are no group
    gaps = np.diff(inner)
    kept = max(14 * noise, gaps[gaps < gaps.sum() / 10].sum() / 2)
    wide = gaps > max(4 * kept, gaps.sum() / 10)
    ends = np.column_stack([inner[:-1][wide] + 0.49 * kept, inner[1:][wide] - 0.49 * kept])
    removed = np.r_[0, np.cumsum(gaps[wide] - kept)].repeat(2)[1:-1]
    return (ends.ravel(), removed) if wide.any() else NO_GAPS


class Grid:
    """Bins of about equal width over the bulk of the values, and wider ones in long tails.

    ``centres`` and ``edges`` are counted in ``unit`` from ``origin``, and ``span`` is the grid's
    length in standard deviations of the ``noise``. Under wide noise, few rows need fewer bins.
    A gap that the noise cannot cross is narrowed first, and `values` opens it again.
    """

    def __init__(self, values: np.ndarray, size: int = 160, noise: float = 0.0) -> None:
        self.gaps = _wide_gaps(values, noise) if noise else NO_GAPS
        values = self._closed(values)
        low, self.origin, high = np.quantile(values, [0.05, 0.5, 0.95])
        self.unit = 0.7 * (high - low) or 2 * values.std()
        # A few wild values must not stretch the grid. They go to its end bins.
        few = min(3, len(values) // 50)
        ends = self._warp(np.partition(values, [0, few, -1 - few, -1])[[0, few, -1 - few, -1]])
        self.start, end = max(ends[0], ends[1] - 1.2, -3.5), min(ends[3], ends[2] + 1.2, 3.5)
        self.span = (end - self.start) * self.unit / noise if noise else np.inf
        size = int(np.clip(max(4.5 * self.span, len(values) / 200), 0.6 * size, size))
        # The first and last bins are centred on the ends.
        self.step = (end - self.start) / (size - 1)
        self.centres = np.sinh(self.start + self.step * np.arange(size))
        self.edges = np.sinh(self.start + self.step * (np.arange(size + 1) - 0.5))
        self.points = self.values(self.centres)  # the centres in the user's units

    def _closed(self, values: np.ndarray) -> np.ndarray:
        return values - np.interp(values, *self.gaps)

    def values(self, points: np.ndarray) -> np.ndarray:
        """Points of the grid in the user's units."""
        closed, (ends, removed) = self.origin + self.unit * points, self.gaps
        return closed + np.interp(closed, ends - removed, removed)

    def _warp(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh((values - self.origin) / self.unit)

    def bins(self, values: np.ndarray) -> np.ndarray:
        """The bin of each value."""
        position = (self._warp(self._closed(values)) - self.start) / self.step
        return np.clip(position + 0.50001, 0, len(self.centres) - 1).astype(int)

    def basis(self, size: int) -> np.ndarray:
        """Wavelet columns at the centres. The first is a straight line, but for gaps."""
        columns = wavelet_basis(np.linspace(0, 1, len(self.centres)), size)
        columns[:, 0] = 4 * self.centres
        return columns


def distinct_rows(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows of integer columns; return each row's number, and those rows."""
    lowest = [column.min() for column in columns]
    shifted = [column - low for column, low in zip(columns, lowest, strict=True)]
    shape = [column.max() + 1 for column in shifted]
    index, codes = pd.factorize(np.ravel_multi_index(shifted, shape), sort=True)
    return index, np.column_stack(np.unravel_index(codes, shape)) + lowest
