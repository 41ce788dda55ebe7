"""The additive model when some columns are noisy.

E[Y | readings] is the same additive model with each function of a true covariate replaced by its
conditional mean. So a noisy term is an ordinary block of columns, E[basis(X) | readings], and a
noisy linear column is E[X | readings]. With no noisy column this is the plain additive fit.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from wavelib.additive import Block, fit_additive
from wavelib.basis import wavelet_levels
from wavelib.joint import sharpen
from wavelib.latent import Cells, Grid, Latent
from wavelib.noise import Gaussian
from wavelib.readings import Instrument
from wavelib.reweighting import without_wild
from wavelib.terms import Term

MOST_BLUR = 1.2  # 1, with room for sampling error
STRONG_EVIDENCE = 3.0  # a Bayes factor of 20
JOINT_SHARE = 0.75  # the rest stays with calibration, which assumes no law for the response


def fit_calibrated(
    values: np.ndarray,
    smooth: int,
    instruments: dict[int, Instrument],
    kinds: dict[int, np.ndarray],
    y: np.ndarray,
    dependent: bool,
) -> CalibratedFit:
    """Fit to columns that go by position, the ``smooth`` ones first."""
    fit = CalibratedFit(values, smooth, instruments, kinds, y, dependent)
    if (tamed := without_wild(y, fit.additive.residuals)) is not None:
        y = tamed
        fit = CalibratedFit(values, smooth, instruments, kinds, y, dependent)
    # Undoing a Gaussian blur that is not quite Gaussian invents wiggles, and more so the more rows
    # there are. So the noise gets heavier tails where the data strongly prefer them.
    if len(y) > 1000 and any(isinstance(instruments[at].law, Gaussian) for at in fit.blocks):
        for share in (0.3, 1.0):
            heavier = {at: each.with_heavy_tails(share) for at, each in instruments.items()}
            rival = CalibratedFit(values, smooth, heavier, kinds, y, dependent)
            if rival.evidence < fit.evidence - STRONG_EVIDENCE:
                break
            if rival.evidence > fit.evidence + STRONG_EVIDENCE:
                fit = rival
    # The joint likelihood needs a continuous response.
    if fit.blocks and pd.Series(y).value_counts().iloc[0] <= max(1, len(y) / 20):
        for at in fit.blocks:
            fit.sharpen_curve(at)
    return fit


class CalibratedFit:
    """The coefficients, with what is needed for predictions and for their covariance."""

    def __init__(
        self,
        values: np.ndarray,
        smooth: int,
        instruments: dict[int, Instrument],
        kinds: dict[int, np.ndarray],
        y: np.ndarray,
        dependent: bool,
    ) -> None:
        self.values, self.smooth, self.kinds = values, smooth, kinds
        self.means = values.mean(axis=0)
        self.grids = [Grid(column) for column in values.T] if instruments else []
        self.latents = {at: self._latent(at, each) for at, each in instruments.items()}
        # Noise much finer than the grid is below the resolution of the fit.
        self.noisy = [at for at, each in self.latents.items() if each.noise_in_bins > 0.5]
        curves = [at for at in self.noisy if at < smooth]
        exact = [at for at in range(smooth) if at not in curves]

        posteriors = {
            at: self.latents[at].posterior(self.latents[at].training) for at in self.noisy
        }
        linear = values[:, smooth:] - self.means[smooth:]
        for at in self.noisy[len(curves) :]:
            latent = self.latents[at]
            linear[:, at - smooth] -= self._error(at, values, latent.training, posteriors[at])
        columns = values[:, exact] if curves else values[:, :smooth]
        sizes = {at: int(np.clip(240 / self.latents[at].noise_in_bins, 32, 80)) for at in curves}
        self.bases: dict[int, np.ndarray] = {}
        while True:
            self.blocks = {at: self._block(at, sizes[at], posteriors[at]) for at in curves}
            self.additive = fit_additive(columns, linear, y, [*self.blocks.values()], dependent)
            # What the noise hides of a curve is part of the residual, and cannot exceed it. If it
            # seems to, a misstated noise law has been deconvolved into wiggles: use fewer columns.
            self.blur = {
                at: self._blur(at, self.additive.coef[own], posteriors[at])
                for at, own in zip(curves, self.additive.block_slices, strict=True)
            }
            wild = [at for at in curves if self.blur[at] > MOST_BLUR and sizes[at] > 6]
            if not wild:
                break
            sizes |= {at: min(sizes[at] * 3 // 4, 18) for at in wild}
        self.coef = self.additive.coef.copy()
        slices = [*self.additive.smooth_slices, *self.additive.block_slices]
        terms = [*self.additive.terms, *(self._term(at) for at in curves)]
        self.slices = dict(zip(exact + curves, slices, strict=True))
        self.terms = dict(zip(exact + curves, terms, strict=True))
        self.sharpened: dict[int, tuple[float, np.ndarray]] = {}

    @property
    def evidence(self) -> float:
        """Roughly, the log-probability of the readings and the responses under this model."""
        rows, error = len(self.values), np.mean(self.additive.residuals**2) + 1e-300
        responses = -(rows * np.log(error) + self.additive.edf.sum() * np.log(rows)) / 2
        return responses + sum(latent.fitted.evidence for latent in self.latents.values())

    def others(self, at: int, values: np.ndarray) -> np.ndarray:
        """What a row says about column ``at``, apart from that column's own reading."""
        parts = [np.empty((len(values), 0))]
        for other, grid in enumerate(self.grids):
            if other != at:
                line = np.clip((values[:, other] - grid.origin) / grid.unit, -17, 17)
                parts.append(4 * line)
                if other < self.smooth:
                    parts.append(grid.basis(5)[grid.bins(values[:, other]), 1:])
        return np.column_stack(parts)

    def _latent(self, at: int, instrument: Instrument) -> Latent:
        sizes = [5 if other < self.smooth else 1 for other in range(len(self.grids)) if other != at]
        optional = np.array([part > 0 for size in sizes for part in range(size)], dtype=bool)
        others = self.others(at, self.values)
        return Latent(
            instrument, self.grids[at], self.values[:, at], self.kinds[at], others, optional
        )

    def _block(self, at: int, size: int, posterior: np.ndarray) -> Block:
        cells, basis = self.latents[at].training, self.latents[at].grid.basis(size)
        self.bases[at] = basis - cells.counts @ posterior @ basis / len(cells.index)
        return Block(cells.index, posterior @ self.bases[at], wavelet_levels(size))

    def _blur(self, at: int, coef: np.ndarray, posterior: np.ndarray) -> float:
        """The mean of Var(curve | readings), as a share of the residual variance."""
        curve, counts = self.bases[at] @ coef, self.latents[at].training.counts
        hidden = counts @ (posterior @ curve**2 - (posterior @ curve) ** 2)
        return hidden / (self.additive.residuals @ self.additive.residuals + 1e-300)

    def _term(self, at: int) -> Term:
        grid = self.latents[at].grid
        return Term(grid.origin, grid.unit * grid.centres, self.bases[at]).continued()

    def _error(
        self, at: int, values: np.ndarray, cells: Cells, posterior: np.ndarray
    ) -> np.ndarray:
        """Each reading less E[X | readings]."""
        grid = self.latents[at].grid
        rounded = grid.centres[grid.bins(values[:, at])]
        return grid.unit * (rounded - (posterior @ grid.centres)[cells.index])

    def sharpen_curve(self, at: int) -> None:
        """Move a noisy column's curve most of the way to its joint-likelihood estimate."""
        fit, own, basis, block = self.additive, self.slices[at], self.bases[at], self.blocks[at]
        if self.blur[at] <= 0.03:  # the response says next to nothing about the true covariate
            return
        partial = fit.residuals + (block.table @ fit.coef[own])[block.index]
        error_sd = np.sqrt(np.mean(fit.residuals**2) * max(1 - self.blur[at], 0.3))
        found = sharpen(
            self.latents[at], basis, fit.coef[own], fit.prior_variance[own], partial, error_sd
        )
        if found is None:
            return
        # If the law of the error is wrong, the new curve fits E[Y | readings] worse than chance
        # allows. Its share falls accordingly.
        coef, covariance = found
        misses = partial - (block.table @ coef)[block.index]
        loss = (
            fit.weights @ (misses**2 - fit.residuals**2) / np.mean(fit.weights * fit.residuals**2)
        )
        allowed = 10 + 2 * fit.edf[own].sum() + len(partial) / 200  # calibration is a model too
        share = JOINT_SHARE / max(1, loss / allowed)
        self.coef[own] += share * (coef - fit.coef[own])
        self.sharpened[at] = share, covariance

    @property
    def beta(self) -> np.ndarray:
        """The coefficients of the linear columns."""
        return self.coef[self.additive.linear_slice]

    def component(self, at: int, x: np.ndarray) -> np.ndarray:
        """One column's contribution at true values, centred over the training rows."""
        if at >= self.smooth:
            return self.beta[at - self.smooth] * (x - self.means[at])
        return self.terms[at].values(x, self.coef[self.slices[at]])

    def unresolved(self, at: int, x: np.ndarray) -> np.ndarray:
        """The variance of one smooth term that the covariance of ``coef`` leaves out."""
        return 0 * x if at in self.blocks else self.additive.unresolved([*self.terms].index(at), x)

    def expected_component(
        self, at: int, values: np.ndarray, kind: np.ndarray | None, latent: Latent | None = None
    ) -> np.ndarray:
        """The mean of one column's contribution, given the readings of the whole row."""
        if at not in self.noisy or kind is None:
            return self.component(at, values[:, at])
        latent = latent or self.latents[at]
        cells = latent.cells(values[:, at], kind, self.others(at, values))
        posterior = latent.posterior(cells)
        if at >= self.smooth:
            return self.component(at, values[:, at] - self._error(at, values, cells, posterior))
        return (posterior @ (self.bases[at] @ self.coef[self.slices[at]]))[cells.index]

    def plotting_points(self, at: int) -> np.ndarray:
        """Points that span a smooth column's true values, and are dense where those are."""
        if at not in self.noisy:
            x = np.quantile(self.values[:, at], np.linspace(0, 1, 600))
            return np.union1d(x, np.linspace(x[0], x[-1], 200))
        grid, shares = self.latents[at].grid, self.latents[at].masses().cumsum()
        ends = grid.origin + grid.unit * np.interp([0.005, 0.995], shares, grid.edges[1:])
        return np.linspace(ends[0], ends[1], 400)

    def design(self, values: np.ndarray) -> np.ndarray:
        """Rows whose product with ``coef`` is the regression function at true values."""
        rows = np.ones((len(values), len(self.coef)))
        rows[:, self.additive.linear_slice] = values[:, self.smooth :] - self.means[self.smooth :]
        for at, term in self.terms.items():
            rows[:, self.slices[at]] = term.design(values[:, at])
        return rows
