"""The sparse basis of marginal integration, and sums of it over the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg, sparse
from sklearn.utils import gen_batches

from wavelib.projection import MOST_COEFFICIENTS
from wavelib.scaling import ScalingFunction


class Basis:
    """The constant 1, then for each axis the functions φ(2^j u - k) that meet [0, 1]."""

    def __init__(self, levels: Sequence[int], phi: ScalingFunction) -> None:
        self.levels, self.phi = tuple(levels), phi
        self.sizes = [2**level + phi.width - 1 for level in levels]
        self.starts = np.cumsum([1, *self.sizes], dtype=np.int32)

    def __call__(self, U: np.ndarray) -> sparse.csr_array:
        """The values at the rows of U. Each row stores the 1, then ``width`` values an axis."""
        values = np.ones((len(U), 1 + len(self.levels) * self.phi.width))
        columns = np.zeros(values.shape, dtype=np.int32)
        for rows in gen_batches(len(U), 4096):
            scaled = 2.0 ** np.array(self.levels) * np.minimum(U[rows], 1 - 1e-12)
            shifts, covering = self.phi.translates(scaled)
            shifts += self.starts[:-1, None] + self.phi.width - 1
            values[rows, 1:] = covering.reshape(len(scaled), -1)
            columns[rows, 1:] = shifts.reshape(len(scaled), -1)
        return _from_rows(values, columns, self.starts[-1])

    def by_axis(self, values: np.ndarray) -> np.ndarray:
        """Keep each function's row of values only in the column of its axis."""
        return values * np.eye(len(self.sizes) + 1)[:, 1:].repeat([1, *self.sizes], axis=0)

    def coarser(self, levels: Sequence[int]) -> sparse.csr_array:
        """The matrix R for which the basis of lower levels is this one times R."""
        blocks = [refinement(*pair, self.phi) for pair in zip(levels, self.levels, strict=True)]
        return sparse.csr_array(linalg.block_diag(1, *blocks))


@dataclass(frozen=True)
class Design:
    """The basis and the linear covariates at some rows. ``design @ coefficients`` is a fit."""

    B: sparse.csr_array
    Z: np.ndarray

    def __matmul__(self, coefficients: np.ndarray) -> np.ndarray:
        return self.B @ coefficients[: self.B.shape[1]] + self.Z @ coefficients[self.B.shape[1] :]


@cache
def refinement(level: int, finer: int, phi: ScalingFunction) -> np.ndarray:
    """The scaling functions of one level as combinations of those of a finer one."""
    result = np.eye(2**level + phi.width - 1)
    for size in Basis(range(level + 1, finer + 1), phi).sizes:
        step = linalg.convolution_matrix(phi.mask, 2 * len(result))[phi.width - 1 :, ::2]
        result = step[:size] @ result
    return result


def _from_rows(values: np.ndarray, columns: np.ndarray, size: int) -> sparse.csr_array:
    offsets = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
    return sparse.csr_array((values.ravel(), columns.ravel(), offsets), (len(values), size))


def _to_rows(B: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    return B.data.reshape(B.shape[0], -1), B.indices.reshape(B.shape[0], -1)


def sums_by(B: sparse.csr_array, groups: np.ndarray, V: np.ndarray) -> np.ndarray:
    """B'V for each group of rows. The groups are numbered from 0."""
    (values, columns), size, count = _to_rows(B), B.shape[1], groups.max() + 1
    spread = _from_rows(values, columns + size * groups[:, None].astype(np.int32), count * size)
    return (spread.T @ V).reshape(count, size, -1)


def gram(B: sparse.csr_array, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """B' diag(weights) B for each group. It visits a pair of entries once, and so beats `@`."""
    (values, columns), size, order = _to_rows(B), B.shape[1], np.argsort(groups, stable=True)
    half = np.zeros((groups.max() + 1, size, size))
    for rows in (order[batch] for batch in gen_batches(len(order), 1024)):
        v, c = values[rows].T.copy(), columns[rows].T.astype(np.intp, order="C")
        lines, weighted = size * (size * groups[rows] + c), weights[rows] * v
        for k in range(len(v)):
            np.add.at(half.ravel(), (lines[k] + c[k:]).ravel(), (weighted[k] * v[k:]).ravel())
    return half + half.mT * (1 - np.eye(size))


def own_density(basis: Basis, B: sparse.csr_array) -> np.ndarray:
    """The wavelet estimate of the joint density, at the rows from which it is made."""
    n, width, cells = B.shape[0], basis.phi.width, np.cumprod(basis.sizes, dtype=float)
    if cells[-1] > MOST_COEFFICIENTS:
        raise ValueError(f"level={basis.levels} is too fine for a joint density. Use a lower one.")
    values, columns = (part[:, 1:].reshape(n, -1, width) for part in _to_rows(B))

    def others(rows: slice) -> sparse.csr_array:
        """The products of φ over all axes but the first, stored at the first's lowest shift."""
        shifts = columns[rows] - basis.starts[:-1, None]
        index, product = shifts[:, 0, -1:], np.ones((len(shifts), 1))
        for axis, stride in enumerate(cells[:-1].astype(np.int32), start=1):
            index = (index[:, None] + stride * shifts[:, axis, :, None]).reshape(len(index), -1)
            product = np.einsum("ik,il->ikl", values[rows, axis], product).reshape(index.shape)
        return _from_rows(product, index, int(cells[-1]))

    # The first axis's k-th shift is k places further on, so it reads a window of the coefficients.
    coefficients, result = np.zeros(int(cells[-1]) + width - 1), np.zeros(n)
    windows = sliding_window_view(coefficients, int(cells[-1]), writeable=True)[::-1]
    runs = list(gen_batches(n, 2**19 // width ** (len(cells) - 1) + 1))
    for rows in runs:
        products = others(rows).T
        for window, first in zip(windows, values[rows, 0].T, strict=True):
            window += products @ first
    for rows in runs:
        products = others(rows)
        for window, first in zip(windows, values[rows, 0].T, strict=True):
            result[rows] += first * (products @ window)
    return 2.0 ** sum(basis.levels) * result / n
