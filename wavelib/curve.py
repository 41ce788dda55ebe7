"""A noisy covariate's curve: its blurred columns, and the corrections to their coefficients."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import gaussian_filter1d

from wavelib.additive import AdditiveFit, Block
from wavelib.basis import SPLINE_DECAY, wavelet_levels
from wavelib.confounding import LEAST_SHARE
from wavelib.joint import Joint, fit_joint
from wavelib.latent import Latent
from wavelib.terms import Term

JOINT_SHARE = 0.75  # the rest stays with calibration, which assumes no law for the response
DOUBT, ROUGH_DOUBT = 5, 50  # the squared bias over its estimate; the excess for a rough curve


class Curve:
    """A centred basis on the grid, and its conditional means under the present law of X."""

    def __init__(self, latent: Latent, joint: Joint | None = None) -> None:
        self.latent, self.joint = latent, joint
        cells, grid, posterior = latent.training, latent.grid, latent.posterior(latent.training)
        size, masses = int(np.clip(1.5 * grid.span, 32, 80)), cells.counts @ posterior
        self.basis, knots = grid.basis(size), grid.points - grid.origin
        self.basis[:, 0] = knots / np.ptp(knots) * np.ptp(self.basis[:, 0])  # a line across gaps
        self.basis -= masses @ self.basis / len(cells.index)
        means = posterior @ self.basis
        self.block = Block(cells.index, means, wavelet_levels(size))
        if latent.indices.explained > LEAST_SHARE:  # others would take up what the line loses
            self.block.level[0] = -np.inf
        self._hidden = self.basis.T * masses @ self.basis - means.T * cells.counts @ means
        self.term = Term(grid.origin, knots, self.basis).continued()

    def hidden(self, coef: np.ndarray) -> float:
        """The sum of Var(curve | readings) over the training rows."""
        return max(coef @ self._hidden @ coef, 0)

    def blur(self, fit: AdditiveFit, own: slice) -> float:
        """The mean of Var(curve | readings), as a share of the residual variance."""
        return self.hidden(fit.coef[own]) / (fit.residuals @ fit.residuals + 1e-300)

    def fit_jointly(self, fit: AdditiveFit, own: slice) -> None:
        """Refit the curve and the law of X by the joint likelihood, if that can help."""
        coef, blur = fit.coef[own], self.blur(fit, own)
        if blur > 0.05:  # else the response says little about the true covariate
            partial = fit.residuals + (self.block.table @ coef)[self.block.index]
            # Too small an error at the start lets the curve claim what the noise has hidden.
            sd = 0.7 * np.sqrt(np.mean(fit.residuals**2) * max(1 - blur, 0.3))
            self.joint = fit_joint(
                self.latent, self.basis, coef, fit.prior_variance[own], partial, sd
            )
        if self.joint:
            self.latent.fitted = self.joint.optimum


class Correction:
    """How all coefficients ``change`` as a curve's ``coef`` moves towards its joint estimate.

    The other terms would absorb what shrinkage takes from the curve, its ``bias``. So they
    ``follow`` a curve that has it put back, twice over, since its estimate is shrunk too.
    """

    def __init__(self, curve: Curve, fit: AdditiveFit, own: slice, coef: np.ndarray) -> None:
        self.curve, self.own, self.share = curve, own, 0.0
        self.missed = fit.missed(own)
        self.follow = np.linalg.solve(self.missed[own].T, self.missed.T).T
        moved, self.bias, variance = 0 * coef, self.missed[own] @ coef, fit.prior_variance[own]
        if (joint := curve.joint) and curve.block.table[:, -1].any():
            self.share = self._joint_share(fit, joint)
            moved = self.share * (joint.coef - coef)
            self.bias += self.share * (joint.lost - self.bias)
            variance = joint.optimum.parts["curve"].variance
        self.decay = np.log2(variance[1] / variance[-1]) / curve.block.level[-1]
        self.change = self.follow @ (moved + 2 * self.bias)
        self.change[own] = moved

    def _joint_share(self, fit: AdditiveFit, joint: Joint) -> float:
        """The weight of the joint estimate. It falls if a wrong law for the response's error has
        left that curve fitting E[Y | readings] worse than chance allows.
        """
        cells, own = self.curve.latent.training, self.own
        if self.curve.latent.slack < 0.1:  # its grids are too coarse to tell the index from X
            return 0.0
        change = self.curve.block.table @ (joint.coef - fit.coef[own])
        indices = cells.indices[cells.group]  # the other terms can make up for a change along these
        change -= indices @ (cells.counts * change @ indices) / len(cells.index)
        misses = fit.residuals - change[cells.index]
        loss = fit.weights @ misses**2 / np.mean(fit.weights * fit.residuals**2) - len(misses)
        # Calibration is a model too, and errs the more, the more of the curve the noise hides.
        allowed = 10 + 2 * fit.edf[own].sum() + len(misses) * self.curve.blur(fit, own) ** 2 / 100
        return JOINT_SHARE / max(1, loss / allowed)

    def unresolved(self, x: np.ndarray) -> np.ndarray:
        """The square of the bias that the curve may have at ``x``.

        The estimated bias shows where the curve has fine detail, but is itself shrunk. If the
        variances decay slowly with the level, the noise probably hides much more of the same.
        """
        grid, basis = self.curve.latent.grid, self.curve.basis
        width = 0.35 * len(basis) / grid.span  # about a third of the noise, in bins
        nearby = gaussian_filter1d((basis @ self.bias) ** 2, width)
        factor = DOUBT + ROUGH_DOUBT * np.clip(2 * (SPLINE_DECAY - self.decay), 0, 1)
        return factor * np.interp(x, grid.points, nearby)
