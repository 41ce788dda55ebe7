"""The law of a true covariate X, given its noisy reading and the row's other columns.

A `Density` is fitted to the readings by maximum likelihood. Bayes's rule then gives X's law in
each row.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from wavelib.density import WALLS, Density
from wavelib.grid import Grid, distinct_rows
from wavelib.indices import Indices, Others
from wavelib.likelihood import Named, Optimum, Part, Scores, maximise
from wavelib.readings import Instrument

MOST_CELLS = 20_000


@dataclass(frozen=True)
class Cells:
    """Rows that agree, after rounding, in everything that bears on X."""

    index: np.ndarray  # each row's cell
    counts: np.ndarray
    reading: np.ndarray  # each cell's row of `readings`
    readings: np.ndarray  # the distinct pairs of a bin and a kind
    group: np.ndarray  # each cell's row of `indices`
    indices: np.ndarray
    remainders: np.ndarray  # each row's indices, less their rounded values


def _walls(readings: np.ndarray, noise: float) -> dict[str, Part]:
    """A wall for each side whose extreme readings the noise alone could explain."""
    far, reach = 4 / len(readings), 0.7 * noise * np.log(len(readings) / 30 + 1)
    near, extreme = np.quantile(readings, [[0.02, 0.98], [far, 1 - far]])
    return {
        name: Part.of([1 + start**2], start=start)
        for (name, side), start, end in zip(WALLS.items(), near, extreme, strict=True)
        if side * (end - start) < reach
    }


class Latent:
    """The fitted law of one true covariate."""

    def __init__(
        self, instrument: Instrument, values: np.ndarray, kind: np.ndarray, others: Others
    ) -> None:
        noise = instrument.typical_sd(kind)
        self.instrument, self.grid = instrument, Grid(values, noise=noise)
        bins = self.grid.bins(values)
        self.indices = Indices(self.grid, bins, others)
        readings = self.grid.centres[bins]
        mean, sd = readings.mean(), readings.std()
        noise /= self.grid.unit * sd
        reliability = max(1 - noise**2, 0.01)
        self._check_noise(reliability, self.indices.free)
        # X leaves this share of the first index free. If it is small, the index is rounded finely.
        self.slack = 1 - self.indices.tie / reliability
        finest = np.clip(0.8 * self.slack, 0.05, 0.2)
        for self.rounding in np.geomspace(finest, 0.45, 3):
            self.training = self.cells(bins, kind, self.indices.training)
            if len(self.training.counts) <= MOST_CELLS:
                break
        x = (self.grid.centres - mean) / sd / np.sqrt(reliability)
        softness = noise * min(0.1, 10 / np.sqrt(len(readings)))  # more rows see a sharper wall
        self.density = Density(self.grid, x, softness)
        self.fitted = self._fit((readings - mean) / sd, noise)

    def _check_noise(self, reliability: float, rows: int) -> None:
        """The other columns can explain the true values at most, and none of the noise."""
        if self.indices.explained - reliability > 3 * np.sqrt(5 / rows) * (1 - reliability):
            raise ValueError(
                f"The noise of column {self.instrument.label!r} is larger than the spread of its "
                "readings once the other columns are known. Check the size of the noise, and that "
                "no other column was computed from the same reading."
            )

    def _likelihood(self, coef: Named) -> tuple[np.ndarray, Scores]:
        joint, scores = self.joint(coef, self.training)
        marginal = joint.sum(axis=1)
        return np.log(marginal), lambda: scores(joint / marginal[:, None])

    def _fit(self, readings: np.ndarray, noise: float) -> Optimum:
        """Many covariates stop abruptly, which no smooth series can follow. So the density is
        fitted without walls and with them, and the evidence decides. The units are standard.
        """
        cells, density = self.training, self.density
        bins, counts = cells.readings[cells.reading, 0], cells.counts
        parts = density.prior(np.bincount(bins, counts, len(self.grid.centres)))
        parts |= density.tilts(cells.indices[cells.group], bins, counts) | self.instrument.prior
        smooth = maximise(self._likelihood, counts, parts)
        if not (walls := _walls(readings, noise)):
            return smooth
        parts = smooth.parts | self.instrument.prior | walls
        if len(walls) == 2:
            parts |= density.prior()
        rival = smooth.evidence + 4 * (len(walls) == 1)  # or a steep rise would pass for a wall
        walled = maximise(self._likelihood, counts, parts, rival)
        return walled if walled.evidence > rival else smooth

    def cells(self, bins: np.ndarray, kind: np.ndarray, exact: np.ndarray) -> Cells:
        """Group rows by bin, kind and ``exact`` indices, so that work does not grow with them."""
        steps = self.rounding * np.array([0.5, 0.75])[: exact.shape[1]]
        rounded = np.rint(np.arcsinh(exact / 2) / steps).astype(int)  # coarser in the tails
        index, cells = distinct_rows(bins, kind, *rounded.T)
        reading, readings = distinct_rows(*cells.T[:2])
        group, groups = distinct_rows(np.zeros(len(cells), dtype=int), *cells.T[2:])
        indices = 2 * np.sinh(groups[:, 1:] * steps)
        remainders = exact - indices[group][index]
        for each in remainders.T:  # the fitted law has taken up each group's mean
            each -= (np.bincount(group[index], each) / np.bincount(group[index]))[group[index]]
        return Cells(index, np.bincount(index), reading, readings, group, indices, remainders)

    def _blur(self, cells: Cells, corrections: dict[str, float]) -> np.ndarray:
        """The density of each distinct reading, if X were at each grid point."""
        bins, kinds = cells.readings.T
        errors = self.grid.unit * (self.grid.centres[bins, None] - self.grid.edges)
        chances = -np.diff(self.instrument.cdf(errors, kinds, **corrections))
        # The floor lets a reading that the noise cannot explain count as a mild outlier.
        return np.maximum(chances, 0) / self.density.widths + 1e-10

    def joint(self, coef: Named, cells: Cells) -> tuple[np.ndarray, Callable[[np.ndarray], Named]]:
        """The density of X and the reading by cell, and a function from posteriors to scores."""
        corrections = {name: coef[name].item() for name in self.instrument.prior}
        blur = self._blur(cells, corrections)
        chances, density_scores = self.density(coef, cells.indices)

        def scores(posterior: np.ndarray) -> Named:
            found = density_scores(posterior, cells.group)
            for name, value in corrections.items():
                # A ratio, unlike a difference of logarithms, leaves the score a mean of zero.
                slope = (self._blur(cells, corrections | {name: value + 1e-3}) / blur - 1) / 1e-3
                found[name] = np.einsum("ij,ij->i", posterior, slope[cells.reading])
            return found

        joint = blur[cells.reading]
        joint *= chances[cells.group]
        return joint, scores

    def posterior(self, cells: Cells) -> np.ndarray:
        """P(X = grid point | reading, other columns) in each cell."""
        joint = self.joint(self.fitted.coef, cells)[0]
        return joint / joint.sum(axis=1, keepdims=True)

    def slopes(self, curve: np.ndarray) -> np.ndarray:
        """The derivative of E[curve(X) | readings] in each index, for each training row."""
        cells = self.training
        steps = np.eye(cells.indices.shape[1] + 1)[:, 1:] / 1000  # the first is no step
        means = np.array(
            [self.posterior(replace(cells, indices=cells.indices + s)) @ curve for s in steps]
        )
        return 1000 * (means[1:] - means[0]).T[cells.index]

    def masses(self) -> np.ndarray:
        """P(X = grid point), averaged over the training rows."""
        cells = self.training
        shares = np.bincount(cells.group, cells.counts) / len(cells.index)
        return shares @ self.density(self.fitted.coef, cells.indices)[0]

    def __repr__(self) -> str:
        tails, skew = (np.sum(self.fitted.coef.get(name, 0)) for name in ("tails", "skew"))
        sizes = {"heavier tails": -tails, "lighter tails": tails, "skew": abs(skew)}
        found = " and ".join(name for name, size in sizes.items() if size > 0.25)
        return (
            f"{self.instrument}, with {found} as the data demand" if found else f"{self.instrument}"
        )
