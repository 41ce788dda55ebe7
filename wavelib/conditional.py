"""Conditional laws and relative-error prediction from any fit that is linear in the response.

Sections 4.1 and 4.2 of Chokri and Bouzebda (2025) assume that indicators and inverse powers of Y
have additive means. That fails when the covariates shift or rescale Y, so each method here is also
tried after removing that shift or scale, and the version with the smaller loss is kept.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from wavelib.marginal_basis import Design
from wavelib.marginal_levels import Fit, Smoother

Predictor = Callable[[Design], np.ndarray]
Scale = tuple[Callable, Callable]  # an increasing map of the response, and its inverse
STEPS = 512  # the most that a distribution function has
ORDERS = np.arange(0.1, 1, 0.2)  # of the quantiles by which levels and laws are chosen


@dataclass(frozen=True)
class ConditionalLaw:
    """On some scale, steps that are shifted by one fit and have their heights from others."""

    scale: Scale
    centre: np.ndarray
    steps: np.ndarray
    heights: np.ndarray

    def _curves(self, design: Design) -> np.ndarray:
        """Sorting a curve and clipping it to [0, 1] both bring it closer to any true one."""
        curves = np.sort(design @ self.heights, axis=1).clip(0, 1)
        return np.pad(curves, [(0, 0), (1, 1)], constant_values=(0, 1))

    def cdf(self, design: Design, t: np.ndarray) -> np.ndarray:
        """P(Y ≤ t) for each row and each t."""
        passed = np.searchsorted(self.steps, self.scale[0](t) - design @ self.centre, side="right")
        return np.take_along_axis(self._curves(design), passed, axis=1)

    def quantiles(self, design: Design, probabilities: np.ndarray) -> np.ndarray:
        """The first step at which each probability is reached."""
        curves = self._curves(design)
        first = np.column_stack([(curves >= p).argmax(axis=1) for p in probabilities])
        return self.scale[1](design @ self.centre + self.steps[first - 1])


def _normal_scores(y: np.ndarray) -> tuple[np.ndarray, Scale]:
    """y on the scale that makes it look normal. Each of its values owns an interval of scores."""
    values, position, counts = np.unique(y, return_inverse=True, return_counts=True)
    ends = ndtri(np.r_[0, counts.cumsum()] / len(y))
    return ndtri((counts.cumsum() - counts / 2) / len(y))[position], (
        lambda t: ends[np.searchsorted(values, t, side="right")],
        lambda score: values[np.searchsorted(ends[1:], score)],
    )


def _law(smoother: Smoother, y: np.ndarray, scale: Scale, mean: Fit | None) -> ConditionalLaw:
    """Section 4.1 for what is left of y, which is on the scale, after any fit of its mean."""
    n, design = len(y), smoother.design
    constant = np.eye(design.B.shape[1] + design.Z.shape[1], 1)
    centre, used = (mean.coefficients, min(mean.df, n / 2)) if mean else (0 * constant, 0)
    # A residual is smaller than the error by as much as the error at a new row is larger.
    left = (y - design @ centre[:, 0]) * np.sqrt((n + used) / (n - used))
    steps, ranks = np.unique(left), np.linspace(0, 1, STEPS)
    if smoother.calibrated:  # crowd the steps towards the tails
        ranks = np.sin(np.pi / 2 * ranks) ** 2
    if len(steps) > STEPS:
        steps = np.unique(np.quantile(np.sort(left), ranks, method="lower"))
    # Regress the indicator of each step, at the levels that suit five cumulative indicators.
    step, marks = np.searchsorted(steps, left), np.quantile(left, ORDERS, method="lower")
    below = 1.0 * (left[:, None] <= marks)
    fit = smoother.solve(sparse.csr_array((np.ones(n), step, np.arange(n + 1))), below)
    heights = fit.coefficients.cumsum(axis=1)
    if smoother.calibrated:  # shrink towards one law for all rows, by the share that is noise
        spread = n * np.var(design @ heights[:, np.searchsorted(steps, marks)], axis=0).sum()
        noise = fit.df * below.var(axis=0).sum()
        share = noise / spread if noise < spread else 1
        heights += share * (constant * np.bincount(step).cumsum() / n - heights)
    return ConditionalLaw(scale, centre, steps, heights[:, :-1])


def conditional_law(smoother: Smoother, y: np.ndarray, mean: Fit) -> ConditionalLaw:
    """The law of Y, of its residuals or of its normal scores' residuals: the best on a sample."""
    design, as_is = smoother.design, (np.asarray, np.asarray)
    laws = [_law(smoother, y, as_is, None)]
    if not smoother.calibrated:
        return laws[0]
    scores, scale = _normal_scores(y)
    laws.append(_law(smoother, scores, scale, smoother.solve(scores[:, None])))
    if len(np.unique(y)) > np.sqrt(len(y)):  # a shift would move a discrete Y off its values
        laws.append(_law(smoother, y, as_is, mean))
    sample = np.argsort(y - design @ mean.coefficients[:, 0])[:: -(-len(y) // 2000)]

    def pinball_loss(law: ConditionalLaw) -> float:
        miss = y[sample, None] - law.quantiles(Design(design.B[sample], design.Z[sample]), ORDERS)
        handicap = 1 if law is laws[0] else 1.02  # a second fit always gains a little in sample
        return handicap * np.mean(miss * (ORDERS - (miss < 0)))

    return min(laws, key=pinball_loss)


def relative_predictor(smoother: Smoother, y: np.ndarray) -> Predictor:
    """Section 4.2 for Y over a constant or over a log-additive scale: whichever errs less."""
    if not smoother.calibrated:
        printed = smoother.solve(y[:, None] ** [-1.0, -2.0]).coefficients
        return lambda design: np.divide(*(design @ printed).T)

    def over(log_scale: np.ndarray) -> Predictor:
        inverse = np.exp(smoother.design @ log_scale) / y
        moments = smoother.solve(np.column_stack([inverse, inverse**2])).coefficients
        least, most = inverse.min(), inverse.max()

        def predict(design: Design) -> np.ndarray:
            first, second = (design @ moments).T
            first = first.clip(least, most)
            second = second.clip(first**2, first * most)  # true moments obey both
            return np.exp(design @ log_scale) * first / second

        return predict

    additive = smoother.solve(np.log(y)[:, None]).coefficients[:, 0]
    constant = np.log(y).mean() * (np.arange(len(additive)) == 0)
    candidates = over(constant), over(additive)
    return min(candidates, key=lambda predict: np.mean((1 - predict(smoother.design) / y) ** 2))
