"""The covariance of a calibrated fit: the additive fit's own, and what the noise adds to it."""

from __future__ import annotations

import numpy as np

from wavelib.calibration import CalibratedFit

HALF_SAMPLES = 24


def covariance(fit: CalibratedFit) -> np.ndarray:
    """The covariance of ``fit.coef``, with the error of the estimated laws of X and the noise."""
    total = fit.additive.covariance()
    if not fit.noisy:
        return total
    from_law, from_noise = _first_stage(fit)
    total += from_law
    for at, (share, joint) in fit.sharpened.items():
        # An average of an efficient estimate and a rougher one has (1 - share)² of the latter's
        # excess variance. Their observed disagreement already stands for share (1 - share) of it.
        own = fit.slices[at]
        efficient, moved = joint + _inherited(total, own), (fit.coef - fit.additive.coef)[own]
        excess = (1 - share) * max(1 - 2 * share, 0)
        total[own, own] = efficient + excess * (total[own, own] - efficient)
        total[own, own] += np.outer(moved, moved) * (1 - share) / share
    return total + from_noise


def _inherited(total: np.ndarray, own: slice) -> np.ndarray:
    """The part of some coefficients' covariance that the errors of the others explain."""
    scale = np.sqrt(total.diagonal())
    correlation, rest = total / np.outer(scale, scale), np.delete(np.arange(len(scale)), own)
    link = correlation[rest, own]
    explained = link.T @ np.linalg.lstsq(correlation[rest][:, rest], link, rcond=1e-10)[0]
    return explained * np.outer(scale[own], scale[own])


def _first_stage(fit: CalibratedFit) -> tuple[np.ndarray, np.ndarray]:
    """How the coefficients move when the law of X is refitted to half of the rows, and when
    an estimated noise size is off by its standard error: two covariance matrices.
    """
    from_law, from_noise = np.zeros((2, len(fit.coef), len(fit.coef)))
    values, rows = fit.values, len(fit.values)
    others = {at: fit.others(at, values) for at in fit.noisy}
    fitted = {at: fit.expected_component(at, values, fit.kinds[at]) for at in fit.noisy}

    def move(at: int, chosen: np.ndarray, noise_factor: float = 1.0) -> np.ndarray:
        kind = fit.kinds[at]
        data = values[chosen, at], kind[chosen], others[at][chosen]
        latent = fit.latents[at].refit(*data, noise_factor)
        change = fit.expected_component(at, values, kind, latent) - fitted[at]
        return fit.additive.coef_change(change)

    order = np.argsort(fit.additive.residuals)  # so that the halves ignore the order of the rows
    rng, half = np.random.default_rng(0), min(rows // 2, 20_000)
    for _ in range(HALF_SAMPLES):
        chosen = order[rng.choice(rows, half, replace=False)]
        change = np.sum([move(at, chosen) for at in fit.noisy], axis=0)
        from_law += np.outer(change, change) * half / (rows - half) / HALF_SAMPLES
    for at in fit.noisy:
        if size := fit.latents[at].instrument.relative_se:
            change = move(at, order, 1 + size)
            from_noise += np.outer(change, change)
    return from_law, from_noise
