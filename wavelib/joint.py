"""Sharpen a noisy covariate's curve with the joint likelihood of the reading and the response.

Where the curve is steep, the response itself tells where the true covariate was. Using that needs
a law for the response's error: here a sinh-arcsinh law (Jones and Pewsey, 2009), which can be
skewed and heavy-tailed, with a scale that changes smoothly with the covariate.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from wavelib.basis import wavelet_levels
from wavelib.grid import Grid, distinct_rows
from wavelib.latent import MOST_CELLS, Latent
from wavelib.likelihood import Named, Optimum, Part, Scores, maximise

RESPONSE_BINS, SCALE_SIZE = 80, 10
PATIENCE = 11  # small steps after this only sharpen the error's law beyond the grid
STRATA = (-1.22, -0.42, 0.42, 1.22)  # cuts of the first index, at no round value
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(21)


@dataclass(frozen=True)
class Joint:
    """The optimum; and the curve's coefficients, covariance and loss to shrinkage, in Y's units."""

    optimum: Optimum
    coef: np.ndarray
    covariance: np.ndarray
    bias_share: np.ndarray  # the part of the covariance that stands for shrinkage
    lost: np.ndarray


def error_law(error: np.ndarray, skew: float, log_tail: float) -> tuple[np.ndarray, Callable]:
    """The density of a centred sinh-arcsinh error, up to a constant factor, and a function for
    the derivatives of its logarithm in the three arguments. Zero parameters give a normal law.
    """
    tail = float(np.exp(np.clip(log_tail, -2, 2)))
    angles, weights = (np.arcsinh(NODES) + skew) / tail, NODE_WEIGHTS / NODE_WEIGHTS.sum()
    error = error + float(weights @ np.sinh(angles))
    root, warped = np.sqrt(1 + error**2), tail * np.arcsinh(error)
    growth = np.exp(np.clip(warped - skew, -4, 4))
    sinh, cosh = (growth - 1 / growth) / 2, (growth + 1 / growth) / 2

    def derivatives() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        by_angle = sinh / cosh - sinh * cosh
        by_error = (by_angle * tail - error / root) / root
        by_skew = by_error * float(weights @ np.cosh(angles)) / tail - by_angle
        by_tail = 1 + by_angle * warped - by_error * float(weights @ (angles * np.cosh(angles)))
        return by_error, by_skew, by_tail

    return tail * cosh / root * np.exp(-np.minimum(sinh**2 / 2, 40)), derivatives


def _interpolation(
    values: np.ndarray, nodes: np.ndarray, table: np.ndarray
) -> tuple[csr_array, csr_array]:
    """Matrices that take stacked tables at the nodes to each row's table at its value, and to the
    slopes there.
    """
    low = np.clip(nodes.searchsorted(values) - 1, 0, len(nodes) - 2)
    gap = np.diff(nodes)[low, None]
    share = np.clip((values - nodes[low])[:, None] / gap, 0, 1)
    places = ((low + len(nodes) * table)[:, None] + [0, 1]).ravel(), 2 * np.arange(len(low) + 1)
    shape = len(low), len(nodes) * (table.max() + 1)
    weights, slopes = [1, 0] + share * [-1, 1], [-1, 1] / gap
    return csr_array((weights.ravel(), *places), shape), csr_array((slopes.ravel(), *places), shape)


def fit_joint(
    latent: Latent,
    basis: np.ndarray,
    coef: np.ndarray,
    variance: np.ndarray,
    partial: np.ndarray,
    error_sd: float,
) -> Joint | None:
    """Fit the curve and the law of X together, or return None if the grids cannot hold the rows.

    ``coef`` and its prior ``variance`` are the start; ``partial`` is the response less the other
    terms; ``error_sd`` is a guess at the size of the response's own error.
    """
    cells, response = latent.training, Grid(partial, RESPONSE_BINS)
    index, pairs = distinct_rows(cells.index, response.bins(partial))
    if len(pairs) > MOST_CELLS or response.step * response.unit > 1.5 * error_sd:
        return None
    cell, counts, unit = pairs[:, 0], np.bincount(index), response.unit
    cells = replace(cells, reading=cells.reading[cell], group=cells.group[cell])
    heights = (np.bincount(index, partial) / counts - response.origin) / unit
    indices = cells.indices[cells.group]
    nodes = np.sinh(response.start + response.step * np.arange(-4.5, RESPONSE_BINS + 4))
    # The error's scale changes with X, and from one stratum of the first index to the next.
    stratum = np.unique(np.digitize(indices[:, :1].sum(axis=1), STRATA), return_inverse=True)[1]
    strata, zeros = np.eye(stratum.max() + 1)[stratum], np.zeros(stratum.max() + 1)
    stacked = np.tile(nodes, len(zeros))[:, None]
    mean_basis = np.column_stack([np.ones(len(basis)), basis])
    scale_basis = np.column_stack([np.ones(len(basis)), latent.grid.basis(SCALE_SIZE)])
    # Rounding the response and the covariate to their grids blurs the error this much.
    start = basis @ coef / unit
    spacing = response.step * np.hypot(1, start - response.origin / unit)
    blur = spacing**2 / 3 + np.gradient(start) ** 2 / 6

    def likelihood(coef: Named) -> tuple[np.ndarray, Scores]:
        log_scale = scale_basis @ coef["scale"] + coef["strata"].repeat(len(nodes))[:, None]
        own = np.exp(2 * np.clip(log_scale, -15, 15))
        scale = np.sqrt(own + blur)
        error = (stacked - coef["constant"] - basis @ coef["curve"]) / scale
        law, derivatives = error_law(error, coef["error skew"].item(), coef["error tails"].item())
        law = law / scale
        # The other terms were fitted with a rougher law of X, and may be off along the indices.
        lookup, slope = _interpolation(heights - indices @ coef["indices"], nodes, stratum)
        weight, latent_scores = latent.joint(coef, cells)
        posterior = lookup @ (law + 1e-12)
        marginal = np.einsum("ij,ij->i", weight, posterior)
        weight /= marginal[:, None]
        posterior *= weight

        def scores() -> Named:
            by_error, by_skew, by_tails = (law * each for each in derivatives())
            by_mean = lookup @ (-by_error / scale)
            by_mean *= weight
            by_scale = lookup @ (-(law + by_error * error) * own / scale**2)
            by_scale *= weight
            by_mean, by_scale = by_mean @ mean_basis, by_scale @ scale_basis
            return latent_scores(posterior) | {
                "constant": by_mean[:, 0],
                "curve": by_mean[:, 1:],
                "scale": by_scale,
                "strata": by_scale[:, :1] * strata,
                "error skew": np.einsum("ij,ij->i", weight, lookup @ by_skew),
                "error tails": np.einsum("ij,ij->i", weight, lookup @ by_tails),
                "indices": -np.einsum("ij,ij->i", weight, slope @ law)[:, None] * indices,
            }

        return np.log(marginal), scores

    variance = np.r_[np.clip(variance[0] / unit**2, 0.03, 3), variance[1:] / unit**2]
    log_scale = np.r_[np.log(error_sd / unit), np.zeros(SCALE_SIZE)]
    parts = latent.fitted.parts | {
        "constant": Part.of([100.0], start=-response.origin / unit),
        "curve": Part(coef / unit, variance, wavelet_levels(len(coef))),
        "scale": Part.of([100.0, 0.1], 0.1, SCALE_SIZE - 1, start=log_scale),
        "strata": Part(zeros, zeros + 0.003, level=zeros),
        "error skew": Part.of([0.05]),
        "error tails": Part.of([0.05]),
        "indices": Part.of([1.0] * indices.shape[1]),
    }
    found = maximise(likelihood, counts, parts, patience=PATIENCE)
    covariance = unit**2 * found.covariance_of("curve")
    bias_share = covariance / (unit**2 * found.parts["curve"].variance) @ covariance
    coef, lost = unit * found.coef["curve"], unit * found.lost("curve")
    return Joint(found, coef, covariance, bias_share, lost)
