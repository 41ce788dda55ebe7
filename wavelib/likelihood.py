"""Maximise a likelihood under the wavelet prior, whose variances are chosen along the way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from wavelib.basis import SPLINE_DECAY, wavelet_levels
from wavelib.shrinkage import level_variance, posterior_root, update_variances

LARGEST = 100.0, 1.5  # the size and decay of a bound on learned variances, which can run away
MOST_STEPS = 40

Named = dict[str, np.ndarray]
Scores = Callable[[], Named]


@dataclass(frozen=True)
class Part:
    """Coefficients with independent normal priors of mean zero.

    The variances of those with ``level >= 0`` follow a law in the level, which is learned.
    """

    coef: np.ndarray
    variance: np.ndarray
    level: np.ndarray

    @classmethod
    def of(
        cls, fixed: Sequence[float], size: float = 1, waves: int = 0, start: np.ndarray | float = 0
    ) -> Part:
        """Coefficients of ``fixed`` variances, then a wavelet series with a guess at its size."""
        level = wavelet_levels(waves + 1)[1:]
        variance = np.r_[fixed, level_variance(level, size, SPLINE_DECAY)]
        return cls(start + 0 * variance, variance, np.r_[[-1] * len(fixed), level])


@dataclass(frozen=True)
class Optimum:
    """The posterior mode, and Laplace's approximation around it."""

    parts: dict[str, Part]
    where: Named  # each part's rows of the covariance
    covariance: np.ndarray
    evidence: float

    @property
    def coef(self) -> Named:
        """The coefficients, by name."""
        return {name: part.coef for name, part in self.parts.items()}

    def covariance_of(self, *names: str) -> np.ndarray:
        """The covariance of some parts, in this order."""
        rows = np.concatenate([self.where[name] for name in names])
        return self.covariance[np.ix_(rows, rows)]

    def lost(self, name: str) -> np.ndarray:
        """What shrinkage takes from a part, if the truth is like the estimate."""
        pull = [each.coef / each.variance * (each.level >= 0) for each in self.parts.values()]
        return self.covariance[self.where[name]] @ np.concatenate(pull)


def _snap(values: np.ndarray, unit: np.ndarray | float = 1.0) -> np.ndarray:
    """Rounded to five decimals of ``unit``, after each step. A hard search magnifies any
    difference, and this wipes out those that other units or machines make before they can grow.
    """
    return np.round(values / unit, 5) * unit


def _learn(prior: Part, first: np.ndarray, information: np.ndarray, gradient: np.ndarray) -> float:
    """Update in place the variances of the series that begin at ``first``. Return the total edf."""
    coef, variance, series = prior.coef, prior.variance, prior.level >= 0
    level, least = prior.level[series], 0.05 / (information.diagonal()[series][first] + 1)
    for _ in range(2):
        root, edf = posterior_root(information, variance)
        # Judging by the foreseen optimum is quick, but alone it makes the variances swing.
        ahead = coef + root.T @ (root @ (gradient - coef / variance))
        size = np.sqrt(0.7 * ahead**2 + 0.3 * coef**2)
        if series.any():
            wanted = update_variances(size[series], edf[series], level, first, least)
            wanted = np.minimum(wanted, level_variance(level, *LARGEST))
            variance[series] = np.clip(wanted, variance[series] / 8, variance[series] * 8)
    variance[:] = np.exp(_snap(np.log(variance), 100))
    return edf.sum()


def maximise(
    likelihood: Callable[[Named], tuple[np.ndarray, Scores]],
    counts: np.ndarray,
    parts: dict[str, Part],
    rival: float = -np.inf,
    patience: int = MOST_STEPS,
) -> Optimum:
    """Fisher scoring, with the information estimated by the outer products of the scores.

    ``likelihood(coef)`` returns each cell's log-likelihood and a function that gives its scores.
    The search ends when a step changes neither the log-posterior nor the degrees of freedom by
    much, or when it has no hope of passing a ``rival`` model's evidence. Past ``patience``
    steps it goes on only while it climbs steeply.
    """
    columns = zip(*((each.coef, each.variance, each.level) for each in parts.values()), strict=True)
    coef, variance, level = map(np.concatenate, columns)
    ends = np.cumsum([len(each.coef) for each in parts.values()])
    where = dict(zip(parts, np.split(np.arange(len(coef)), ends[:-1]), strict=True))
    owner = np.repeat(np.arange(len(parts)), np.diff(ends, prepend=0))
    first = np.unique(owner[level >= 0], return_index=True)[1]
    start, damping, edf = variance.copy(), counts.sum() / 1000, 0.0

    # With few rows the search can creep along a flat ridge before it climbs, so it needs patience.
    tolerance = np.clip((counts.sum() / 4000) ** 2, 0.2, 0.6)

    def evaluate(coef: np.ndarray) -> tuple[float, Scores]:
        values, scores = likelihood({name: coef[own] for name, own in where.items()})
        return counts @ values, scores

    height, scores = evaluate(coef)
    gains: list[float] = []
    for step in range(MOST_STEPS):
        named = scores()
        score = np.column_stack([named[name] for name in parts])
        score *= np.sqrt(counts)[:, None]
        information, gradient = score.T @ score, np.sqrt(counts) @ score
        last_edf, edf = edf, _learn(Part(coef, variance, level), first, information, gradient)
        root, pull = posterior_root(information, variance)[0], gradient - coef / variance
        before, promise = height - coef @ (coef / variance) / 2, np.sum((root @ pull) ** 2)
        evidence = before + np.log(root.diagonal() / np.sqrt(variance)).sum()
        settled = abs(edf - last_edf) < tolerance
        if (settled and promise < tolerance) or (step > 5 and evidence + 10 * promise + 1 < rival):
            break
        # Where the quadratic model overshoots, damp the step (Levenberg and Marquardt).
        reach = np.where(level < 0, np.maximum(variance, 1), np.sqrt(start * variance))
        for _ in range(8):
            damped = posterior_root(information, 1 / (1 / variance + damping / reach))[0]
            trial = _snap(coef + damped.T @ (damped @ pull), np.sqrt(np.minimum(variance, 1)))
            height, scores = evaluate(trial)
            gain = height - trial @ (trial / variance) / 2 - before
            share = gain / (pull @ (trial - coef) + 1e-300)  # at least a half if the model is exact
            if share < 0.2:
                damping = 8 * damping + counts.sum() / 1e5
            elif share > 0.4:
                damping /= 6
            if share > 0.02 or abs(gain) < tolerance / 100:
                break
        coef, gains = trial, [*gains[-2:], gain]
        creeping = step >= patience and sum(gains) < counts.sum() / 1000
        if creeping or (settled and gain < tolerance / 4):
            break
    found = {name: Part(coef[own], variance[own], level[own]) for name, own in where.items()}
    return Optimum(found, where, root.T @ root, evidence)
