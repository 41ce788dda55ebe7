"""Refits for unequal variances and heavy tails, kept only where they estimate the same mean."""

from __future__ import annotations

from copy import copy

import numpy as np

from wavelib.shrinkage import Block, Model
from wavelib.terms import Covariate

FEWEST_ROWS, SMALLEST_GROUP = 50, 12
BIAS_COST = 6  # bias counts for more than variance, because the bands do not allow for it
EXACT = 1e-4  # residuals below this share of the response's spread count as none


def _improves(new: Model, old: Model, noise: float) -> bool:
    """Whether the new fit saves more variance than its distance from the old suggests bias.

    ``noise`` is the variance of the errors that the old fit follows.
    """
    # If neither is biased, the squared distance has the saving as its mean (Hausman, 1978).
    before = noise * max(new.edf.sum(), old.edf.sum())
    saving = before - new.noise * np.sum(new.root @ old.gram * new.root)
    change = new.coef - old.coef
    return change @ old.gram @ change < 2 * saving


def weigh_rows(model: Model, y: np.ndarray) -> Model:
    """The model with weights from an additive fit to its absolute residuals, if that helps."""
    fitted, n = model.fitted(), len(y)
    if n < FEWEST_ROWS or model.noise < EXACT**2:
        return model
    # Leave-one-out residuals. A row that is fitted alone has none, and is given the average.
    leverage = model.leverage()
    squares = ((y - fitted) / np.maximum(1 - leverage, 0.3)) ** 2 + model.noise * leverage
    size = np.minimum(np.sqrt(squares) / np.sqrt(squares).mean(), max(5, np.sqrt(n) / 8))
    fixed, *curves = model.blocks
    blocks = [Block(fixed.index, fixed.table[:, :1], fixed.level[:1])]
    blocks += [Block(b.index, b.table[:, :6].copy(), b.level[:6]) for b in curves]
    if np.ptp(fitted) > EXACT:  # the variance often follows the mean
        blocks.append(Covariate(np.round(200 * fitted / np.ptp(fitted)), size=6).block)
    # The weights of a very small category would just follow its own residuals.
    broad = [z for z in fixed.table.T[1:] if n**2 / (z**2 @ z**2) > SMALLEST_GROUP]
    if broad:
        blocks.append(Block(fixed.index, np.column_stack(broad), np.zeros(len(broad))))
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
    noise = np.average(squares, weights=leverage)
    noise *= np.sqrt(max(noise / squares.mean(), 1))  # a few wild rows make the distance erratic
    return weighted if _improves(weighted, model, noise) else model


def _scattered(clipped: np.ndarray, model: Model) -> bool:
    """Whether the clipped rows are a minority all along each covariate, as outliers would be."""
    parts = min(len(clipped) // FEWEST_ROWS, 10)
    regions = (block.index * parts // len(block.table) for block in model.blocks[1:])
    return all(np.all(np.bincount(at, clipped - 0.5) < 3) for at in regions)


def _pull_in(errors: np.ndarray, model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Huber's pseudo-errors and their slopes, clipped where the estimated risk is least."""
    best, least = (errors, np.ones(len(errors))), 0.9 * errors.var()
    typical = np.median(np.abs(errors)) / 0.6745
    if typical < EXACT * errors.std():
        return best
    for limit in typical * np.array([8, 4, 2.5, 1.5]):
        inside = np.abs(errors) <= limit
        pseudo = np.clip(errors, -limit, limit) / inside.mean()
        lost = errors - pseudo  # with skewed errors its mean is not zero, and is the bias
        squared_bias = max(lost.mean() ** 2 - 2 * lost.var() / len(lost), 0)
        risk = pseudo.var() + BIAS_COST * squared_bias * len(lost) / model.edf.sum()
        if risk < least and _scattered(~inside, model):
            best, least = (pseudo, np.maximum(inside, 0.05) / inside.mean()), risk
    return best


def clip_tails(model: Model, y: np.ndarray) -> tuple[Model, np.ndarray, np.ndarray]:
    """The model refitted with outlying responses pulled in, if that helps.

    With it come the response that it was fitted to, and that response's slope in y.
    """
    unchanged = model, y, np.ones(len(y))
    tied = np.mean(y == np.quantile(y, 0.5, method="lower")) > 0.25  # as a 0/1 response is
    if len(y) < FEWEST_ROWS or model.noise < EXACT**2 or tied:
        return unchanged
    robust, root_weights = copy(model), np.sqrt(model.weights)
    for _ in range(4):
        fitted = robust.fitted()
        errors = (y - fitted) * root_weights
        pseudo, pull = _pull_in(errors, robust)
        if pseudo is errors:
            return unchanged
        working = fitted + pseudo / root_weights
        robust.shrink(working, steps=4)
    return (robust, working, pull) if _improves(robust, model, model.noise) else unchanged


def without_wild(y: np.ndarray, residuals: np.ndarray) -> np.ndarray | None:
    """The response with values far beyond all the others pulled in, or None if there are none.

    Such values swamp a fit before `clip_tails` can act. But if they are the end of a long tail and
    plainly move the mean, as large insurance claims do, they stay.

    Examples
    --------
    >>> y = np.r_[np.arange(199) % 3, 1e6]
    >>> print(without_wild(y, y - y.mean())[-1])
    2.0
    """
    low, high = np.quantile(residuals, [0.01, 0.99], method="closest_observation")
    wild = np.abs(residuals - (low + high) / 2) > 20 * (high - low) + 1e-3 * y.std()
    if not wild.any() or np.ptp(y[~wild]) == 0:
        return None
    tamed = np.clip(y, y[~wild].min(), y[~wild].max())
    lost = y - tamed
    apart = np.abs(lost[wild]).min() > 10 * np.ptp(tamed)
    return tamed if apart or lost.sum() ** 2 < 4 * lost @ lost else None
