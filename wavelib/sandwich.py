"""The mean squared error matrix of a shrunken model's coefficients."""

from __future__ import annotations

from copy import copy

import numpy as np

from wavelib.basis import SPLINE_DECAY
from wavelib.inference import (
    choose_cosines,
    cosine_covariance,
    error_correlation,
    least_variances,
    stationary_inflation,
)
from wavelib.shrinkage import Model, level_variance


def sandwich(model: Model, errors: np.ndarray, pull: np.ndarray, dependent: bool) -> np.ndarray:
    """The variance, which allows for unequal errors, plus the prior's share for bias.

    ``pull`` is how far each row's error moves with its response: less than 1 if it was clipped.
    """
    responsive = copy(model)
    if np.ptp(pull):
        responsive.weigh(model.weights * pull)
        responsive.shrink(errors, steps=1)
    bread = responsive.root.T @ responsive.root

    # A residual is smaller than its error, by a share that is the row's leverage. Most of that is
    # made up from the average error, and at a high leverage from the row's own as well.
    scores, leverage = model.weights * errors, model.leverage()
    squares = (scores / np.maximum(1 - leverage**2, 0.1)) ** 2
    least = model.weights * least_variances(np.sqrt(model.weights) * errors, leverage)
    meat = model.products(np.maximum(squares + model.noise * model.weights * leverage, least))
    inflation = model.inflation
    variance = bread @ (meat * np.sqrt(np.outer(inflation, inflation))) @ bread
    if dependent:  # the linear terms get long-run variances of their own
        factor, correlation = np.ones(len(bread)), error_correlation(scores)
        for at in range(1, model.columns(0).stop):
            # In a fit through every row both are rounding errors, of either sign.
            share = abs(bread[at] @ meat @ bread[at] / variance[at, at])
            factor[at] = share * _long_run(model.product(bread[at]), scores, correlation)
        variance *= np.sqrt(np.outer(factor, factor))

    prior = (model.noise * inflation * model.ratio + faint_variance(model)) / model.ratio**2
    return variance + (bread * prior) @ bread


def faint_variance(model: Model) -> np.ndarray:
    """The prior variances of a curve too faint to rule out, even in a term shrunk to nothing."""
    faint = level_variance(np.maximum(model.level, 0), 1.0, SPLINE_DECAY) / _information(model)
    return model.noise * model.inflation * faint


def _information(model: Model) -> np.ndarray:
    """How many rows' worth each term has about its line, and about a bend for its other columns.

    That is less than all the rows if the covariate is noisy, or follows another one.
    """
    information, scaled = np.ones(len(model.owner)), model.root / np.sqrt(model.ratio)
    for own in map(model.columns, range(1, len(model.blocks))):
        root, scale = scaled[:, own], np.sqrt(model.ratio[own])
        given_others = np.linalg.inv(root.T @ root) - np.eye(len(scale))
        gram = given_others[:2, :2] / np.outer(scale[:2], scale[:2])
        information[own] = max(gram[-1, -1] - gram[0, -1] ** 2 / max(gram[0, 0], 1), 1)
        information[own][model.level[own] < 0] = max(gram[0, 0], 1)
    return information


def _long_run(influence: np.ndarray, scores: np.ndarray, correlation: np.ndarray) -> float:
    """The variance of a weighted sum, over what it would be if the terms were independent."""
    series = influence * scores
    cosines = choose_cosines(series[:, None])
    ratio = cosine_covariance(series[:, None], cosines).item() / (series @ series + 1e-300)
    ratio *= cosines / (cosines - 2)  # Student's variance, as the estimate has few cosines
    return max(ratio, stationary_inflation(influence, correlation))
