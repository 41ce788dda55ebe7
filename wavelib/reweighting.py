"""Refits for unequal variances and heavy tails, kept only where they estimate the same mean."""

from __future__ import annotations

from copy import copy

import numpy as np

from wavelib.shrinkage import Block, Model
from wavelib.terms import Covariate

FEWEST_ROWS = 50
BIAS_COST = 6  # bias counts for more than variance, because the bands do not allow for it
EXACT = 1e-4  # residuals below this share of the response's spread count as none


def _improves(new: Model, old: Model, gram: np.ndarray) -> bool:
    """Whether the new fit saves more variance than its distance from the old suggests bias."""
    # If neither is biased, the squared distance has the saving as its mean (Hausman, 1978).
    saving = old.noise * new.edf.sum() - new.noise * np.sum(new.root @ gram * new.root)
    change = new.coef - old.coef
    return change @ gram @ change < 2 * saving


def weigh_rows(model: Model, y: np.ndarray) -> Model:
    """The model with weights from an additive fit to its absolute residuals, if that helps."""
    fitted, n = model.fitted(), len(y)
    size = np.abs(y - fitted)
    if n < FEWEST_ROWS or size.mean() < EXACT:
        return model
    size = np.minimum(size / size.mean(), 5)
    blocks = model.blocks[:1]
    blocks += [Block(b.index, b.table[:, :6].copy(), b.level[:6]) for b in model.blocks[1:]]
    if np.ptp(fitted) > EXACT:  # the variance often follows the mean
        blocks.append(Covariate(np.round(200 * fitted / np.ptp(fitted)), size=6).block)
    spread = Model(blocks, np.ones(n))
    spread.shrink(size, steps=8)
    if size.var() < spread.noise * np.exp(15 / n):  # a likelihood ratio test
        return model
    weights = 1 / (np.maximum(spread.fitted() / size.mean(), 0) ** 2 + 0.3)
    if weights.std() < 0.1 * weights.mean():  # they could save under 1% of the variance
        return model
    weighted = copy(model)
    weighted.weigh(weights / weights.mean())
    weighted.shrink(y, steps=15)
    return weighted if _improves(weighted, model, model.gram) else model


def _pull_in(errors: np.ndarray, edf: float) -> np.ndarray:
    """Huber's pseudo-errors, clipped where the estimated risk is least, or not at all."""
    best, least = errors, 0.9 * errors.var()
    typical = np.median(np.abs(errors)) / 0.6745
    if typical < EXACT * errors.std():
        return errors
    for limit in typical * np.array([8, 4, 2.5, 1.5]):
        pseudo = np.clip(errors, -limit, limit) / np.mean(np.abs(errors) <= limit)
        lost = errors - pseudo  # with skewed errors its mean is not zero, and is the bias
        squared_bias = max(lost.mean() ** 2 - 2 * lost.var() / len(lost), 0)
        risk = pseudo.var() + BIAS_COST * squared_bias * len(lost) / edf
        if risk < least:
            best, least = pseudo, risk
    return best


def clip_tails(model: Model, y: np.ndarray) -> tuple[Model, np.ndarray]:
    """The model refitted with outlying responses pulled in, if that helps, and its response."""
    if len(y) < FEWEST_ROWS or model.noise < EXACT**2:
        return model, y
    robust, root_weights = copy(model), np.sqrt(model.weights)
    for _ in range(4):
        fitted = robust.fitted()
        errors = (y - fitted) * root_weights
        pseudo = _pull_in(errors, robust.edf.sum())
        if pseudo is errors:
            return model, y
        working = fitted + pseudo / root_weights
        robust.shrink(working, steps=4)
    return (robust, working) if _improves(robust, model, model.gram) else (model, y)
