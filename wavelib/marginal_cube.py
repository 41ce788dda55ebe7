"""The unit cube of marginal integration: the map into it, and the weight law and density on it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from wavelib.marginal_basis import Basis

CELLS = 4096  # of [0, 1], on which a weight law is stored
NODES = (np.arange(CELLS) + 0.5) / CELLS


class Cube:
    """Takes the smooth columns to [0, 1]. ``laws`` maps each one's label to its q, or to None.

    Attributes
    ----------
    maps : list of (x, u)
        The knots of each column's increasing map.
    q : list
        The masses of each weight law at `NODES`, or None for the column's own distribution.
    f : ndarray or None
        The density on the cube at each training row, if it is known.
    """

    def __init__(
        self,
        smooth: np.ndarray,
        laws: Mapping[Hashable, Any],
        domain: Any,
        density: Callable | None,
        spread: bool,
    ) -> None:
        box = _box(smooth, list(laws), domain)
        spread = spread and domain is None and density is None
        self.maps = [
            even_scale(x) if spread else (ends, np.array([0.0, 1.0]))
            for x, ends in zip(smooth.T, box, strict=True)
        ]
        self.q: list[Any] = [
            None if spread and law is None else _masses(law, x, u, label)
            for (label, law), (x, u) in zip(laws.items(), self.maps, strict=True)
        ]
        self.f = None
        if density is not None:
            f = np.ravel(density(smooth)).astype(float)
            if len(f) != len(smooth) or not (np.isfinite(f) & (f > 0)).all():
                raise ValueError("density must return one positive, finite number for each row.")
            self.f = f * np.ptp(box, axis=1).prod()

    def __call__(self, smooth: np.ndarray) -> np.ndarray:
        """The points of the cube. Those past the box go to its edge."""
        pairs = zip(smooth.T, self.maps, strict=True)
        return np.column_stack([np.interp(x, *knots) for x, knots in pairs])

    def integrals(self, basis: Basis, B: sparse.csr_array) -> np.ndarray:
        """Each function's mean under its q, in its axis's column. B is at the training rows."""
        n, given = B.shape[0], any(q is not None for q in self.q)
        at_nodes = basis(np.tile(NODES[:, None], len(self.q))) if given else None
        means = [np.full(n, 1 / n) @ B if q is None else q @ at_nodes for q in self.q]
        return basis.by_axis(np.transpose(means))

    def ratio(self, U: np.ndarray) -> np.ndarray:
        """q / f at the training rows, with mean 1. An unknown f is a histogram, never 0 there."""
        (n, d), f = U.shape, self.f
        # A histogram has the usual n^(1/(d+2)) bins an axis, but at least ten rows a cell.
        usual = max(2, int(min(n ** (1 / (d + 2)), (n / 10) ** (1 / d))))
        bins = usual if f is None else CELLS

        def cell(u: np.ndarray) -> np.ndarray:  # nudged, so that rounding decides no tie at an edge
            return np.minimum((bins * u + 1e-5).astype(int), bins - 1)

        ratio, cells = np.ones(n), cell(U).T
        for masses, own in zip(self.q, cells, strict=True):
            ratio *= np.bincount(own if masses is None else cell(NODES), masses, bins)[own]
        if f is None:
            joint = np.ravel_multi_index(tuple(cells), d * [bins])
            f = np.bincount(joint)[joint]
        if not ratio.any():
            raise ValueError("The weight law q is zero at every row. Choose one that covers them.")
        # No row may dominate, and none is ignored. Both limits recede as n grows.
        ratio = np.clip(ratio / f / np.mean(ratio / f), n**-0.5, n**0.25)
        return ratio / ratio.mean()


def even_scale(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Knots of an increasing map that spreads x over [0, 1]: a smoothed distribution function.

    The map is a straight line if the distinct values are already spread about evenly.
    """
    distinct = np.unique(x)
    knots = distinct[np.unique(np.linspace(0, len(distinct) - 1, 1025).astype(int))]
    u = knots - knots[0]
    if np.abs(u / u[-1] - np.linspace(0, 1, len(u))).max() > 0.143:  # far from uniform
        # The distribution function of a mixture of 32 Cauchy laws. They sit at quantiles that
        # crowd towards the tails, and each is as wide as the six gaps around it.
        centres = np.quantile(u, np.sin(np.pi * (np.arange(32) + 0.5) / 64) ** 2)
        padded = np.pad(centres, 3, mode="edge")
        u = np.arctan2(u[:, None] - centres, padded[6:] - padded[:-6]).sum(axis=1)
    return knots, (u - u[0]) / (u[-1] - u[0])


def _box(smooth: np.ndarray, labels: list[Hashable], domain: Any) -> np.ndarray:
    """The (low, high) of each column: its domain if one is given, or else its range."""
    spans = np.column_stack([smooth.min(axis=0), smooth.max(axis=0)])
    given = spans if domain is None else np.asarray(domain, dtype=float)
    if given.shape not in (spans.shape, (1, 2), (2,)) or not np.isfinite(given).all():
        raise ValueError("domain must be (low, high), or such a pair for each smooth column.")
    box = np.broadcast_to(given, spans.shape)
    for label, (least, most), (low, high) in zip(labels, spans, box, strict=True):
        if least < low or most > high:
            raise ValueError(
                f"Column {label!r} spans [{least:g}, {most:g}], which is outside the domain "
                f"[{low:g}, {high:g}]. Widen it, or pass domain=None."
            )
    return box


def _masses(law: Any, x: np.ndarray, u: np.ndarray, label: Hashable) -> np.ndarray:
    """What a law, by default the uniform one, puts on the cells. The knots take x to u."""
    if law is not None and not hasattr(law, "cdf"):
        raise ValueError(f"q must be a distribution such as scipy.stats.beta(2, 2); got {law!r}.")
    edges = np.linspace(0, 1, CELLS + 1)
    masses = np.diff(edges if law is None else law.cdf(np.interp(edges, u, x)))
    if not masses.sum() > 0:
        raise ValueError(f"q has no mass where column {label!r} lies, in [{x[0]:g}, {x[-1]:g}].")
    return masses / masses.sum()
