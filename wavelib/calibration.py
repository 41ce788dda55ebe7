"""The additive model when some columns are noisy.

E[Y | readings] is the same additive model with each function of a true covariate replaced by its
conditional mean. So a noisy term is an ordinary block of columns, E[basis(X) | readings], and a
noisy linear column is E[X | readings]. With no noisy column this is the plain additive fit.
"""

from __future__ import annotations

import numpy as np

from wavelib.additive import Block, fit_additive
from wavelib.curve import Correction, Curve
from wavelib.grid import Grid
from wavelib.guide import Guide, follows_closely
from wavelib.indices import Others
from wavelib.latent import Cells, Latent
from wavelib.readings import Instrument
from wavelib.reweighting import without_wild

MOST_BLUR = 1.2  # 1, with room for sampling error


class CalibratedFit:
    """The fit to columns that go by position, the ``smooth`` ones first."""

    def __init__(
        self,
        values: np.ndarray,
        smooth: int,
        instruments: dict[int, Instrument],
        kinds: dict[int, np.ndarray],
        y: np.ndarray,
        dependent: bool,
    ) -> None:
        self.values, self.smooth, self.kinds, self.dependent = values, smooth, kinds, dependent
        self.means = values.mean(axis=0)
        described = [at for at in range(len(self.means)) if instruments.keys() - {at}]
        self.grids = {at: Grid(values[:, at]) for at in described}
        self.telling_bars = [
            at for at, each in instruments.items() if each.bars_tell(values[:, at], kinds[at])
        ]
        exact = [at for at in range(smooth) if at not in instruments]
        self.guides: dict[int, Guide] = {}
        self.latents = {at: self._fit_law(at, each, exact) for at, each in instruments.items()}
        # Noise much finer than the grid is below the resolution of the fit.
        self.noisy = [at for at, each in self.latents.items() if each.grid.span < 320]
        self.curves = {at: Curve(self.latents[at]) for at in self.noisy if at < smooth}

        self._regress(y)
        if (tamed := without_wild(y, self.additive.residuals)) is not None:
            self._regress(y := tamed)
        # The joint likelihood needs a continuous response. It improves the laws, so regress again.
        if self.curves and np.unique(y, return_counts=True)[1].max() <= max(1, len(y) / 20):
            for at, curve in self.curves.items():
                curve.fit_jointly(self.additive, self.slices[at])
        if any(curve.joint for curve in self.curves.values()):
            self.curves = {at: Curve(each.latent, each.joint) for at, each in self.curves.items()}
            self._regress(y)

        self.coef = self.additive.coef
        self.rounding = sum(map(self._rounding_bias, self.noisy), 0 * self.coef)
        self.coef = self.coef - self.rounding
        self.corrections = {
            at: Correction(curve, self.additive, self.slices[at], self.coef[self.slices[at]])
            for at, curve in self.curves.items()
        }
        self.coef += sum(each.change for each in self.corrections.values())

    def _fit_law(self, at: int, instrument: Instrument, exact: list[int]) -> Latent:
        """The law of one true covariate, with a guide if it follows the ``exact`` columns."""
        reading, others = self.values[:, at], self.others(at)
        if exact and follows_closely(reading, self.values, exact, others):
            self.guides[at] = Guide(reading, self.values, exact)
            others = self.others(at)
        return Latent(instrument, reading, self.kinds[at], others)

    def others(self, at: int, new: tuple[np.ndarray, np.ndarray] | None = None) -> Others:
        """What the training rows, or ``new`` ones, say about column ``at`` but for its reading."""
        grids = {k: grid for k, grid in self.grids.items() if k != at}
        values, kind = new or (self.values, self.kinds[at])
        clues = [self.guides[at](values if new else None)] if at in self.guides else []
        clues += [kind / self.kinds[at].std()] if at in self.telling_bars else []
        return Others(grids, values, self.smooth, clues)

    def _regress(self, y: np.ndarray) -> None:
        """Fit the additive model, with the present law of each true covariate."""
        values, smooth, curves = self.values, self.smooth, self.curves
        exact = [at for at in range(smooth) if at not in curves]
        columns = values[:, exact] if curves else values[:, :smooth]
        linear = values[:, smooth:] - self.means[smooth:]
        for at in self.noisy[len(curves) :]:
            linear[:, at - smooth] -= self._error(at, values, self.latents[at].training)
        guided = [at - smooth for at in self.guides if at in self.noisy[len(curves) :]]
        # A guide that all but fixes X is like a season: only smoothness can tell the two apart.
        guides = [
            guide.curves(values, exact)
            for at, guide in self.guides.items()
            if self.latents[at].slack > 0.05
        ]
        # What the noise hides of a curve is part of the residual, and cannot exceed it. If it
        # seems to, a misstated noise law has been deconvolved into wiggles: use fewer columns.
        for size in (18, 13, 9, 6, 3, 1, 1):
            blocks = [curve.block for curve in curves.values()]
            self.additive = fit = fit_additive(
                columns, linear, y, blocks, self.dependent, guided, guides
            )
            order, slices = [*exact, *curves], fit.smooth_slices + fit.block_slices
            self.slices = dict(zip(order, slices, strict=True))
            limit = MOST_BLUR if size >= 6 else 2 * MOST_BLUR  # a line is the last resort
            wild = [c for at, c in curves.items() if c.blur(fit, self.slices[at]) > limit]
            if not wild:
                break
            for curve in wild:
                curve.block.table[:, size:] = 0
        self.terms = dict(zip(order, fit.terms + [c.term for c in curves.values()], strict=True))

    def _error(self, at: int, values: np.ndarray, cells: Cells) -> np.ndarray:
        """Each reading less E[X | readings]."""
        latent, grid = self.latents[at], self.latents[at].grid
        bins, kinds = cells.readings[cells.reading].T
        centres = grid.points - grid.origin
        errors = centres[bins] - latent.posterior(cells) @ centres
        # A reading may lie off the grid because the true value does, or through its own noise.
        beyond = values[:, at] - np.clip(values[:, at], *grid.values(grid.edges[[0, -1]]))
        explained = np.abs(beyond) < 6 * latent.instrument.sd(kinds)[cells.index]
        return errors[cells.index] + beyond * explained

    def on_grid(self, at: int) -> np.ndarray:
        """A noisy column's contribution at the points of its grid."""
        return self.component(at, self.latents[at].grid.points)

    def _rounding_bias(self, at: int) -> np.ndarray:
        """The credit that other terms get because a noisy column's indices were rounded."""
        latent = self.latents[at]
        missed = np.sum(latent.slopes(self.on_grid(at)) * latent.training.remainders, axis=1)
        return self.additive.coef_change(
            Block(np.arange(len(missed)), missed[:, None], np.zeros(1))
        )[:, 0]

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
        beyond = self.terms[at].doubt(x, self.coef[self.slices[at]])
        if at in self.curves:
            return self.corrections[at].unresolved(x) + beyond
        return self.additive.unresolved([*self.terms].index(at), x) + beyond

    def centring(self, at: int) -> float:
        """The variance of a smooth term's mean over the training rows' unseen true values."""
        if at not in self.curves:
            return 0.0
        return self.curves[at].hidden(self.coef[self.slices[at]]) / len(self.values) ** 2

    def expected_component(
        self, at: int, values: np.ndarray, kind: np.ndarray | None
    ) -> np.ndarray:
        """The mean of one column's contribution, given the readings of the whole row."""
        if at not in self.noisy or kind is None:
            return self.component(at, values[:, at])
        latent = self.latents[at]
        indices = latent.indices(self.others(at, (values, kind)))
        cells = latent.cells(latent.grid.bins(values[:, at]), kind, indices)
        if at >= self.smooth:
            return self.component(at, values[:, at] - self._error(at, values, cells))
        return (latent.posterior(cells) @ self.on_grid(at))[cells.index]

    def plotting_points(self, at: int) -> np.ndarray:
        """Points that span a smooth column's true values, and are dense where those are."""
        if at not in self.noisy:
            x = np.quantile(self.values[:, at], np.linspace(0, 1, 600))
            return np.union1d(x, np.linspace(x[0], x[-1], 200))
        grid, shares = self.latents[at].grid, self.latents[at].masses().cumsum()
        ends = grid.values(np.interp([0.005, 0.995], shares, grid.edges[1:]))
        return np.linspace(ends[0], ends[1], 400)

    def design(self, values: np.ndarray) -> np.ndarray:
        """Rows whose product with ``coef`` is the regression function at true values."""
        rows = np.ones((len(values), len(self.coef)))
        rows[:, self.additive.linear_slice] = values[:, self.smooth :] - self.means[self.smooth :]
        for at, term in self.terms.items():
            rows[:, self.slices[at]] = term.design(values[:, at])
        return rows
