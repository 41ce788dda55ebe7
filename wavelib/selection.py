"""The Goldenshluger-Lepski rule, which picks one level for each axis at each point."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


def levels_within(axes: Sequence[Any], costs: Sequence[Any], budget: float) -> np.ndarray:
    """The combinations of levels whose costs, each 1 or more, multiply to at most the budget.

    Examples
    --------
    >>> j = np.arange(5)
    >>> levels_within([j, j], [2**j, 2**j], budget=2).tolist()
    [[0, 0], [0, 1], [1, 0]]
    """
    levels, total = np.empty((1, 0), dtype=int), np.ones(1)
    for axis, cost in zip(axes, costs, strict=True):
        rows, added = np.nonzero(np.outer(total, cost) <= budget)
        levels, total = np.c_[levels[rows], axis[added]], total[rows] * cost[added]
    return levels


def meets(levels: np.ndarray) -> np.ndarray:
    """Entry [a, b] is the row of ``levels`` that is the minimum, axis by axis, of rows a and b.

    Examples
    --------
    >>> meets(np.array([[0, 0], [0, 1], [1, 0]]))[1].tolist()
    [0, 1, 0]
    """
    row = {tuple(j): position for position, j in enumerate(levels.tolist())}
    return np.array([[row[tuple(k)] for k in np.minimum(j, levels).tolist()] for j in levels])


def goldenshluger_lepski(
    estimates: np.ndarray, penalties: np.ndarray, meet: np.ndarray
) -> np.ndarray:
    """The criterion R_j, equation (6) of Chichignoud et al. (2017). The least one wins.

    The last axis runs over the candidates. One whose penalty is NaN takes no part.

    Examples
    --------
    >>> estimates, penalties = np.array([0.0, 1.0, 1.2]), np.array([0.01, 0.1, 0.5])
    >>> goldenshluger_lepski(estimates, penalties, meets(np.array([[0], [1], [2]])))
    array([0.91, 0.2 , 1.  ])
    """
    estimates, penalties = (a.T.copy() for a in np.broadcast_arrays(estimates, penalties))
    criterion = penalties.astype(float)
    for j, lower in enumerate(meet):  # j against every j', whose minimum with j is in `lower`
        gap, at_meet = np.abs(estimates[lower] - estimates), penalties[lower]
        bias = np.fmax.reduce(gap - penalties - at_meet, initial=0)
        criterion[j] += bias + np.fmax.reduce(at_meet)
    return criterion.T


def comte_lacour(estimates: np.ndarray, penalties: np.ndarray, meet: np.ndarray) -> np.ndarray:
    """The criterion for a density's bandwidth, after Comte and Lacour (2013).

    It compares each estimate with itself smoothed again, which for the sinc kernel is the
    estimate at the coarser of the two bandwidths.

    Examples
    --------
    >>> comte_lacour(np.array([0.0, 1.0]), np.array([0.01, 0.1]), meets(np.array([[0], [1]])))
    array([0.91, 0.1 ])
    """
    gaps = (np.abs(estimates[..., lower] - estimates) - penalties for lower in meet)
    return np.stack([gap.max(axis=-1, initial=0) for gap in gaps], axis=-1) + penalties


def practical_penalty(variance: Any, peak: Any, largest_y: Any, n: int, gamma: float) -> Any:
    """The penalty Γ(j) of the paper's section 4; ``peak`` is the largest value of abs(T_j).

    Examples
    --------
    >>> practical_penalty(variance=1.0, peak=3.0, largest_y=1.0, n=1024, gamma=0.5).round(3).item()
    0.089
    """
    u = gamma * np.log(n) / n
    return np.sqrt(2 * variance * u) + 2 / 3 * largest_y * peak * u


@dataclass(frozen=True, kw_only=True)
class TheoremPenalty:
    """The penalty Γ(j) for which the paper proves its oracle inequality.

    Parameters
    ----------
    m_bound : float
        A bound on the absolute value of the regression function.
    sigma : float
        The standard deviation of the errors in the response.
    gamma_tilde, epsilon : float
        The constants that inflate the estimated variance.

    Examples
    --------
    >>> penalty = TheoremPenalty(m_bound=0.5, sigma=0.15, gamma_tilde=9.1)
    >>> penalty(variance=1.0, peak=3.0, n=1024, gamma=3.1).round(2).item()
    2.27
    """

    m_bound: float
    sigma: float
    gamma_tilde: float
    epsilon: float = 0.1

    def __post_init__(self) -> None:
        if not all(0 <= value < np.inf for value in vars(self).values()):
            raise ValueError(f"The constants must be finite and not negative; got {self}.")

    def __call__(self, variance: Any, peak: Any, n: int, gamma: float) -> Any:
        """Γ(j), from the sample variance of Y T_j(W) and the largest value of abs(T_j)."""
        u, v = gamma * np.log(n) / n, self.gamma_tilde * np.log(n) / n
        bound = (self.m_bound + self.sigma * np.sqrt(2 * n * v)) * peak
        inflated = variance + 2 * bound * np.sqrt(2 * variance * v) + 8 * bound**2 * v
        c = 16 * (2 * self.m_bound + self.sigma) * peak
        return np.sqrt(2 * (1 + self.epsilon) * inflated * u) + c * u


@dataclass(frozen=True)
class Selection:
    """What the rule saw and chose. `DeconvolutionRegressor.inspect` makes one.

    Attributes
    ----------
    columns : list
        The covariates' labels.
    levels : ndarray
        A row for each candidate, and a column for each covariate.
    estimates, variances, peaks, penalties, criterion, weights : ndarray
        A row for each point, and a column for each candidate. The estimates are of m under the
        default rule, and of the numerator under the paper's. ``variances`` is n times their
        estimated variance, and ``peaks`` is the kernel's largest absolute value.
    density, prediction : ndarray
        At each point, the estimates of the density (on the unit cube) and of m. What the default
        rule's weights lack of 1 goes to a deconvolved local mean, mostly where readings are sparse.

    Examples
    --------
    >>> from wavelib import DeconvolutionRegressor
    >>> x = np.linspace(0, 1, 200)[:, None]
    >>> model = DeconvolutionRegressor.published(None).fit(x, 5 * np.sin(9 * x[:, 0]))
    >>> model.inspect([[0.5]]).table()["chosen"].tolist()
    [False, False, True]
    """

    columns: list[Hashable]
    levels: np.ndarray
    estimates: np.ndarray
    variances: np.ndarray
    peaks: np.ndarray
    penalties: np.ndarray
    criterion: np.ndarray
    weights: np.ndarray
    density: np.ndarray
    prediction: np.ndarray

    @property
    def chosen(self) -> np.ndarray:
        """For each point, the position of the chosen candidate: the one of greatest weight."""
        return self.weights.argmax(axis=1)

    @property
    def level(self) -> np.ndarray:
        """The chosen level: a row for each point, and a column for each covariate."""
        return self.levels[self.chosen]

    def table(self, point: int = 0) -> pd.DataFrame:
        """A row for each candidate at one of the points."""
        names = ["level"] if len(self.columns) == 1 else [f"level {c}" for c in self.columns]
        table = pd.DataFrame(self.levels, columns=names).assign(
            estimate=self.estimates[point],
            penalty=self.penalties[point],
            criterion=self.criterion[point],
            weight=self.weights[point],
            chosen=np.arange(len(self.levels)) == self.chosen[point],
        )
        return table.set_index(names)

    def plot(self, point: int = 0) -> Any:
        """Draw the (at most 12) best candidates at one of the points, and return the figure."""
        import matplotlib.pyplot as plt

        table = self.table(point).nsmallest(12, "criterion").dropna().sort_index()
        names = [",".join(f"{j:g}" for j in np.atleast_1d(level)) for level in table.index]
        figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
        left.errorbar(names, table["estimate"], table["penalty"], fmt="o", capsize=3)
        right.semilogy(names, table["criterion"], "o-", label="criterion")
        right.semilogy(names, table["penalty"], "s--", label="penalty")
        for axes, label in [(left, "estimate ± penalty"), (right, "criterion and penalty")]:
            axes.axvline(table["chosen"].argmax(), color="0.88", lw=14, zorder=0)
            axes.set(xlabel="level (the chosen one is shaded)", ylabel=label)
            axes.tick_params(axis="x", rotation=90 if len("".join(names)) > 24 else 0)
        right.legend()
        return figure
