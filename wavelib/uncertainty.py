"""The covariance of a calibrated fit: the additive fit's own, and what the noise adds to it."""

from __future__ import annotations

import numpy as np

from wavelib.additive import Block
from wavelib.calibration import CalibratedFit
from wavelib.curve import DOUBT

# The prior allows for the same bias all along a curve. This much gives way to a local one.
EVEN_BIAS = 0.9
# Together, the grids leave up to twice the bias that is taken out for rounding the indices.
ROUNDING_DOUBT = 2**2
SKEW_DOUBT = 80  # lets an even interval reach the far end of the chi-square interval


def covariance(fit: CalibratedFit) -> np.ndarray:
    """The covariance of ``fit.coef``."""
    total = fit.additive.covariance() + sum(_from_law(fit, at) for at in fit.noisy)
    total += ROUNDING_DOUBT * np.outer(fit.rounding, fit.rounding)
    if fit.dependent:  # the likelihood takes the rows as independent, so calibration must do
        return total
    for each in fit.corrections.values():
        total -= EVEN_BIAS * each.missed * fit.additive.prior_variance[each.own] @ each.missed.T
    for each in fit.corrections.values():
        own, share, follow = each.own, each.share, each.follow
        blend = total[own, own].copy()
        if joint := each.curve.joint:
            # A blend of an efficient estimate and a rougher one has (1 - share)² of the latter's
            # excess variance. Their disagreement already stands for share (1 - share) of it.
            efficient = joint.covariance - EVEN_BIAS * joint.bias_share
            efficient += each.missed[own] * fit.additive.faint_variance[own] @ each.missed[own].T
            apart = joint.coef - fit.additive.coef[own]
            blend = efficient + (1 - share) * max(1 - 2 * share, 0) * (blend - efficient)
            blend += share * (1 - share) * np.outer(apart, apart)
        # Every other coefficient has an error of its own, and one that follows the curve's.
        rest, doubt = np.eye(len(total)), follow @ each.bias
        rest[:, own] -= follow
        doubt[own] = 0  # that is in `Correction.unresolved`
        total = rest @ total @ rest.T + follow @ blend @ follow.T + DOUBT * np.outer(doubt, doubt)
    return total


def _from_law(fit: CalibratedFit, at: int) -> np.ndarray:
    """What the error in the fitted law of one true covariate adds, by the delta method."""
    latent, cells = fit.latents[at], fit.latents[at].training
    curve = fit.on_grid(at)
    posterior, scores = latent.posterior(cells), latent.joint(latent.fitted.coef, cells)[1]
    mean, size = posterior @ curve, np.ptp(curve) + 1e-300

    def effect(index: np.ndarray, table: np.ndarray) -> np.ndarray:
        return fit.additive.coef_change(Block(index, table, np.zeros(table.shape[1])))

    # The derivative of E[curve | cell] is the conditional covariance of the curve and the score.
    plain, tilted = scores(posterior), scores(posterior * (1 + (curve - mean[:, None]) / size))
    change = size * effect(cells.index, np.column_stack([tilted[k] - plain[k] for k in plain]))
    total = change @ latent.fitted.covariance_of(*plain) @ change.T
    total *= len(cells.index) / latent.indices.free  # the indices used up some rows
    if "size" in plain:  # few pairs may understate the noise by far more than they overstate it
        part = size * effect(cells.index, (tilted["size"] - plain["size"])[:, None])
        total += SKEW_DOUBT * latent.instrument.prior["size"].variance ** 2 * part @ part.T
    # The weights of the indices were estimated too.
    for slope, error in zip(latent.slopes(curve).T, latent.indices.errors, strict=True):
        if error.size:
            wobble = fit.others(at).columns @ error - latent.indices.centre @ error
            change = effect(np.arange(len(slope)), slope[:, None] * wobble)
            total += change @ change.T
    return total
