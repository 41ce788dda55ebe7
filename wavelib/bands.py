"""Pointwise and simultaneous bands for a function that is linear in its coefficients."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from wavelib.inference import critical_value

DRAWS, MOST_POINTS, CHUNK = 2000, 4000, 2048
MOST_APART = 1000  # at most this many points count as having unrelated errors


def half_widths(
    design: Callable[[np.ndarray], np.ndarray],
    points: np.ndarray,
    covariance: np.ndarray,
    unresolved: np.ndarray,
    level: float,
    df: float,
    simultaneous: bool,
) -> np.ndarray:
    """How far the band reaches on each side, at each row of ``points``.

    ``unresolved`` is a further variance at each point, of errors that are unrelated from point to
    point. A simultaneous band holds at all of the points together. Its multiple of the standard
    error is a quantile of the largest standardised error, simulated with a fixed seed.
    """
    multiple = apart = critical_value(level, df)
    scale = np.sqrt(np.maximum(covariance.diagonal(), np.finfo(float).tiny))
    variances, vectors = np.linalg.eigh(covariance / scale / scale[:, None])
    root = scale[:, None] * (vectors * np.sqrt(np.maximum(variances, 0))) @ vectors.T
    chunks = (points[start : start + CHUNK] for start in range(0, len(points), CHUNK))
    se = np.concatenate([np.linalg.norm(design(chunk) @ root, axis=1) for chunk in chunks])
    if simultaneous and se.all():
        order = np.lexsort(points.T)
        sample = order[np.linspace(0, len(order) - 1, min(len(order), MOST_POINTS)).astype(int)]
        draws = np.random.default_rng(0).standard_normal((len(root), DRAWS))
        errors = (design(points[sample]) @ root / se[sample, None]) @ draws
        largest = np.quantile(np.abs(errors, out=errors).max(axis=0), level)
        if np.count_nonzero(np.ptp(points, axis=0)) > 1:
            # A sample pins down a curve, but not a surface: allow for the points left out.
            largest = np.sqrt(largest**2 + 2 * np.log(len(points) / len(sample)))
        multiple *= max(1, largest / critical_value(level))
        # Missed features are few and large, so their errors have tails like a Laplace law's.
        apart = max(apart, -np.log(1 - level ** (1 / min(len(points), MOST_APART))) / np.sqrt(2))
    return np.hypot(multiple * se, apart * np.sqrt(unresolved))
