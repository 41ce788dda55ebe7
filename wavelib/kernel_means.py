"""Means of a deconvolving kernel over the data, at many points and levels at once.

Few rows are summed one by one. Many rows are binned on a grid for each candidate level, where the
sums are convolutions. No candidate is fine on every axis, so the grids stay small.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import product

import numpy as np
import scipy  # which loads each of its parts on first use
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import correlate1d, map_coordinates

from wavelib.deconvolution import deconvolved_phi
from wavelib.noise import NoiseLaw
from wavelib.scaling import ScalingFunction
from wavelib.selection import meets

NODES = 64  # kernels are tabulated at this many nodes per cell of width 2**-level
MOST_NODES = 2**25  # in the grids of all the candidates, at 20 bytes each
WIDEST_STEP = 1 / 8  # of a grid
BLOCK = 2**17  # numbers worked on at a time
ROWS = 2048  # rows worked on at a time


@lru_cache(maxsize=512)
def kernel_table(kind: str, level: float, wavelet: str, noise: NoiseLaw) -> tuple[int, np.ndarray]:
    """The first cell of a table, and its values, as a function of ``2**level * w``.

    "projection" is D_j φ. The others are deconvolved kernels centred on the point of estimation:
    "averaged" is T_j averaged over all origins of its grid, "sinc" cuts off the frequencies above
    ``pi * 2**level``, and "bell" is a normal density.
    """
    if kind in ("sinc", "bell"):  # inverted over 512 cells; the middle 64 are kept and tapered
        t = 2 * np.pi * fft.rfftfreq(512 * NODES, 1 / NODES)
        spectrum = np.heaviside(t[256] - t, 0.5) if kind == "sinc" else np.exp(-(t**2) / 8)
        values = fft.irfft(NODES * spectrum / noise.fourier(-(2.0**level) * t))
        taper = np.clip(31.5 - np.abs(np.arange(64 * NODES) / NODES - 32), 0, 1)
        return -32, np.roll(values, 32 * NODES)[: 64 * NODES] * taper
    phi, tail = ScalingFunction(wavelet), 1 if noise.ill_posedness.is_integer() else 64
    u = np.arange(-tail * NODES, (phi.width + 1) * NODES) / NODES
    values = deconvolved_phi(u, level, wavelet, noise)
    if kind == "projection":
        return -tail, values
    mirrored = phi(u[-NODES : tail * NODES - 1 : -1])  # the average correlates D_j φ with φ
    return -phi.width - tail, scipy.signal.fftconvolve(values, mirrored) / NODES


class AxisKernel:
    """One axis's factor of the kernel, at each of several levels."""

    def __init__(self, kind: str, levels: np.ndarray, wavelet: str, noise: NoiseLaw) -> None:
        firsts, tables = zip(*(kernel_table(kind, j, wavelet, noise) for j in levels), strict=True)
        self.scale, self.first = 2.0**levels, firsts[0]
        self.tables = np.array(tables) * self.scale[:, None]
        self.peaks = np.abs(self.tables).max(axis=-1)[None]
        self.phi = ScalingFunction(wavelet) if kind == "projection" else None

    def at(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The kernel's first cell, its table and its largest size, by point and level."""
        if self.phi:
            return _projection_tables(self, self.phi, tuple(x.tolist()))
        return x[:, None] * self.scale + self.first, self.tables[None], self.peaks

    def __call__(self, x: np.ndarray, w: np.ndarray) -> np.ndarray:
        """The values, indexed by point, level and reading."""
        first, tables, _ = self.at(x)
        # Linear interpolation in all the tables at once, in place for speed.
        size = tables.shape[-1]
        position = np.outer(NODES * self.scale, w) - NODES * first[..., None]
        np.clip(position, 0, size - 2, out=position)
        index = position.astype(np.intp)
        position -= index
        index += np.arange(0, tables.size, size).reshape(len(tables), -1, 1)
        left, values = tables.ravel().take(index), tables.ravel()[1:].take(index)
        values -= left
        values *= position
        values += left
        return values

    def convolve(self, sums: np.ndarray, axis: int, level: int, step: float) -> np.ndarray:
        """Along an axis of a grid, sum two quantities against T and three against T²."""
        table, step, size = self.tables[level], self.scale[level] * step, sums.shape[axis]
        cells = self.first + np.arange(len(table)) / NODES
        reach = int(np.abs(cells[np.abs(table) > 1e-8 * table.max()]).max() / step)
        T = np.interp(step * np.arange(reach, -reach - 1, -1), cells, table)
        # Binning blurs T by two boxes of one step, and the spline by three more. Undo that.
        sharp = fft.irfft(fft.rfft(T) / np.sinc(fft.rfftfreq(len(T))) ** 5, len(T))
        taps = np.array([sharp, sharp, T**2, T**2, T**2])
        lines = np.moveaxis(sums, axis, -1)
        flat = lines.reshape(5, -1, size)
        if size < 200:  # a matrix product is quicker than a Fourier transform
            lags = np.arange(size) - np.arange(size)[:, None]
            flat = flat @ np.pad(taps, [(0, 0), (size, size)])[:, size + reach + lags]
        else:
            flat = scipy.signal.oaconvolve(flat, taps[:, None], "same", axes=-1)
        return np.moveaxis(flat.reshape(lines.shape), -1, axis)


@lru_cache(maxsize=16)  # each block of rows, and each sample of a study, asks for the same points
def _projection_tables(
    axis: AxisKernel, phi: ScalingFunction, x: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """T_j is a sum of translates of D_j φ, so its table is a banded matrix times that of D_j φ."""
    shifts, at_x = phi.translates(np.outer(x, axis.scale))
    cells = axis.tables.shape[1] // NODES
    padded = np.pad(at_x[..., ::-1], [(0, 0), (0, 0), (cells - 1, cells)])
    band = sliding_window_view(padded, cells, axis=-1)[..., ::-1].copy()
    tables = (band @ axis.tables.reshape(-1, cells, NODES)).reshape(*shifts.shape[:2], -1)
    return shifts[..., -1] + axis.first, tables, np.abs(tables).max(axis=-1)


class TensorKernel:
    """The product of the axes' kernels, at each row of ``levels``."""

    def __init__(self, kind: str, levels: np.ndarray, wavelet: str, laws: Sequence[NoiseLaw]):
        self.kind, self.levels, self.meet = kind, levels, meets(levels)
        distinct, index = zip(*(np.unique(j, return_inverse=True) for j in levels.T), strict=True)
        self.axes = [AxisKernel(kind, j, wavelet, g) for j, g in zip(distinct, laws, strict=True)]
        self.index = np.array(index).T  # each candidate's place among each axis's levels
        # A head is a candidate less its last axis. Many candidates share one.
        self.heads, self.head = np.unique(self.index[:, :-1], axis=0, return_inverse=True)
        self.cost = len(self.heads) // 2 + sum(map(len, distinct))  # numbers per point and row
        self.most_points = 16 if kind == "projection" else BLOCK  # T_j has a table for each

    def peaks(self, x: np.ndarray) -> np.ndarray:
        """The largest value of abs(T) over all readings, by point and candidate."""
        peaks, step = np.ones((len(x), len(self.levels))), self.most_points
        for start, (k, axis) in product(range(0, len(x), step), enumerate(self.axes)):
            points = slice(start, start + step)
            peaks[points] *= axis.at(x[points, k])[2][:, self.index[:, k]]
        return peaks

    def sums(self, x: np.ndarray, W: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Σ weights[:2] T and Σ weights T², indexed by quantity, point and candidate."""
        result = np.zeros((5, len(x), len(self.levels)))
        step = min(1 + BLOCK // (self.cost * min(len(W) + 1, ROWS)), self.most_points)
        for row, start in product(range(0, len(W), ROWS), range(0, len(x), step)):
            points, rows = slice(start, start + step), slice(row, row + ROWS)
            *others, last = [axis(x[points, k], W[rows, k]) for k, axis in enumerate(self.axes)]
            # Multiply out all axes but the last, which a matrix product sums against.
            head = [T[:, None, j] for T, j in zip(others, self.heads.T, strict=True)]
            first, last = reduce(np.multiply, head, np.ones(1)), last[:, None].mT
            share = weights[:, None, rows]
            sums = np.hstack([(first * share[:2]) @ last, (first**2 * share) @ last**2])
            result[:, points] += sums[..., self.head, self.index[:, -1]].swapaxes(0, 1)
        return result


def grid_steps(kind: str, levels: np.ndarray) -> np.ndarray:
    """The gap between nodes, by candidate and axis. The paper's kernels keep their tables' own."""
    per_cell = NODES if kind in ("projection", "sinc") else 4
    return np.minimum(0.5 ** np.ceil(levels) / per_cell, WIDEST_STEP)


class KernelMeans:
    """The means over the rows of T, YT, T², YT² and Y²T², for each of several kernels T."""

    def __init__(self, kernels: Sequence[TensorKernel], W: np.ndarray, y: np.ndarray) -> None:
        self.kernels, self.W = kernels, W
        self.weights = np.array([np.ones_like(y), y, y * y]) / len(y)
        self.grids: dict[TensorKernel, list[np.ndarray]] = {}
        self.far = np.arange(0)  # the rows that the grids leave out

    def bin(self) -> None:
        """Make the grids, if they fit in memory. Readings far from the unit cube stay rows."""
        near = (np.abs(self.W - 0.5) <= 0.5 + 2 / 2 ** self.W.shape[1]).all(axis=1)
        W, weights, self.far = self.W[near], self.weights[:, near], np.flatnonzero(~near)
        self.low = np.floor(W.min(axis=0, initial=0) / WIDEST_STEP - 0.5) * WIDEST_STEP
        self.high = np.ceil(W.max(axis=0, initial=1) / WIDEST_STEP + 0.5) * WIDEST_STEP
        widths = self.high - self.low
        steps = [grid_steps(kernel.kind, kernel.levels) for kernel in self.kernels]
        if np.prod(widths / np.vstack(steps), axis=1).sum() > MOST_NODES:
            return
        bins: dict[tuple, np.ndarray] = {}  # by step
        for step in np.unique(np.vstack(steps), axis=0):
            if not (finer := [made for made in bins if (made <= step).all()]):
                fine = np.minimum(step, 1 / 32)  # so that this pass over the rows serves others
                fine = fine if np.prod(widths / fine) < 2 * len(W) else step
                finer, shape = [tuple(fine)], (widths / fine).astype(int) + 1
                bins[finer[0]] = _binned((W - self.low) / fine, weights, shape)
            source = max(finer, key=np.prod)
            bins[tuple(step)] = _coarsened(bins[source], np.log2(step / source).astype(int))
        for kernel, own in zip(self.kernels, steps, strict=True):
            self.grids[kernel] = []
            for index, step in zip(kernel.index, own, strict=True):
                sums = bins[tuple(step)][[0, 1, 0, 1, 2]].astype(float)
                if kernel.kind != "projection":  # T_j is no convolution: see `_windows`
                    for k, axis in enumerate(kernel.axes):
                        sums = axis.convolve(sums, k + 1, index[k], step[k])
                self.grids[kernel].append(sums.astype(np.float32, order="C"))

    def work(self, x: np.ndarray) -> float:
        """The number of kernel values that these points take, apart from the grids."""
        off = self._off_grids(x).sum() if self.grids else len(x)
        return (off * len(self.W) + len(x) * len(self.far)) * sum(k.cost for k in self.kernels)

    def __call__(self, kernel: TensorKernel, x: np.ndarray) -> np.ndarray:
        """The means, indexed by quantity, point and candidate."""
        if not self.grids:
            return kernel.sums(x, self.W, self.weights)
        means = kernel.sums(x, self.W[self.far], self.weights[:, self.far])
        if kernel.kind == "projection":
            return means + self._windows(kernel, x[:, 0])
        for j, grid in enumerate(self.grids[kernel]):  # a quadratic spline between the nodes
            places = ((x - self.low) / (self.high - self.low) * np.subtract(grid.shape[1:], 1)).T
            means[..., j] += [map_coordinates(g, places, order=2, prefilter=False) for g in grid]
        if (off := self._off_grids(x)).any():
            means[:, off] = kernel.sums(x[off], self.W, self.weights)
        return means

    def _off_grids(self, x: np.ndarray) -> np.ndarray:
        return ((x < self.low + WIDEST_STEP / 2) | (x > self.high - WIDEST_STEP / 2)).any(axis=1)

    def _windows(self, kernel: TensorKernel, x: np.ndarray) -> np.ndarray:
        """With one column: each point's table of T_j times the bins, which have the same nodes."""
        means, [axis] = np.empty((5, len(x), len(kernel.levels))), kernel.axes
        for point in range(len(x)):
            [firsts], [tables], _ = axis.at(x[point : point + 1])
            starts = np.rint(NODES * (firsts - self.low * axis.scale)).astype(int)
            for j, start in enumerate(starts):
                bins = self.grids[kernel][j][:, max(start, 0) : max(start + tables.shape[1], 0)]
                T = tables[j, max(-start, 0) :][: bins.shape[1]]
                means[:2, point, j], means[2:, point, j] = bins[:2] @ T, bins[2:] @ T**2
        return means


def _binned(places: np.ndarray, weights: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Share each row's weights out between the corners of its box, the nearer the more."""
    grid = np.zeros((3, shape.prod()))
    for start in range(0, len(places), ROWS):
        rows, corners, shares = slice(start, start + ROWS), np.zeros(1, np.intp), np.ones(1)
        for place, size in zip(places[rows].T, shape, strict=True):
            left = place.astype(np.intp)
            corners = np.add.outer([0, 1], size * corners + left)
            shares = np.array([shares * (left + 1 - place), shares * (place - left)])
        for total, weight in zip(grid, weights[:, rows], strict=True):
            np.add.at(total, corners.ravel(), (shares * weight).ravel())
    return grid.reshape(3, *shape).astype(np.float32)


def _coarsened(grid: np.ndarray, halvings: np.ndarray) -> np.ndarray:
    """Halve each axis so many times. A node that goes gives half its weight to each neighbour."""
    for axis in np.repeat(np.arange(1, grid.ndim), halvings):
        grid = correlate1d(grid, [0.5, 1, 0.5], axis, mode="constant")
        grid = grid.take(range(0, grid.shape[axis], 2), axis)
    return grid
