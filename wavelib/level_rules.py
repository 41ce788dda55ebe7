"""The paper's rule and our default one, for readings scaled to the unit cube.

The default's constants were set by the error on simulated curves and surfaces, not by a theorem.
"""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from wavelib import selection
from wavelib.kernel_means import KernelMeans, TensorKernel, grid_steps, kernel_table
from wavelib.noise import NoiseLaw
from wavelib.selection import Selection, TheoremPenalty

COARSEST, FINEST = -1, 16
MOST_CANDIDATES = 500
BINNED_ABOVE = {1: 256, 2: 256, 3: 4096}  # rows, by number of columns, under the default rule
GRID_NODES = {1: 2**21, 2: 2**21, 3: 2**22}  # the most in the unit cube, over all its candidates


class Setup(NamedTuple):
    """The regressor's options, checked, with one noise law and one fixed level for each column."""

    columns: list[Hashable]
    laws: tuple[NoiseLaw, ...]
    wavelet: str
    level: tuple[float, ...] | None
    rule: str | TheoremPenalty
    gamma: float


@lru_cache(maxsize=32)
def _family(
    kind: str, wavelet: str, laws: tuple, n: int, fixed: tuple | None, most_nodes: float = np.inf
) -> TensorKernel:
    """The kernel at every candidate level."""
    if fixed:
        levels = np.array([fixed])
    elif kind == "projection":  # the paper's set J, equation (8)
        j, d = np.arange(n.bit_length()), len(laws)
        levels = selection.levels_within([j] * d, [2**j] * d, n // np.log(n) ** 2)
        if len(levels) > 4 * MOST_CANDIDATES:
            raise ValueError(
                f"With {n} rows and {d} columns the paper's rule has {len(levels)} "
                f"candidates, and the limit is {4 * MOST_CANDIDATES}. Use rule='ratio'."
            )
    else:
        levels = _affordable_levels(kind, wavelet, laws, n, most_nodes)
    return TensorKernel(kind, levels, wavelet, laws)


def _affordable_levels(
    kind: str, wavelet: str, laws: tuple, n: int, most_nodes: float
) -> np.ndarray:
    """The levels whose variance is at most n / 2 times that of the coarsest, if not too many."""
    ours, budget = kind == "averaged", 1.001 * n / 2  # a little over: rounding decides no tie
    axes, costs = [], []
    for law in laws:
        step = 0.5 if len(laws) == 1 or (len(laws) == 2 and (law.scale or not ours)) else 1
        j = np.arange(COARSEST, FINEST + step, step) if ours else np.arange(0, 10 + step, step)
        norms: list[float] = []
        for level in j:
            norms.append(2.0**level * np.sum(kernel_table(kind, level, wavelet, law)[1] ** 2))
            if norms[-1] > budget * norms[0]:
                break
        axes.append(j[: len(norms)])
        costs.append(np.maximum.accumulate(norms) / norms[0])
    while True:
        levels, budget = selection.levels_within(axes, costs, budget), budget / 2
        if most_nodes < np.inf:  # the largest grids go first, and of those the noisiest
            shapes = 1 / grid_steps(kind, levels)
            variances = np.prod(list(map(np.interp, levels.T, axes, costs)), axis=0)
            # A coarse axis counts extra, since three levels have a grid of that size.
            order = np.round(np.log2(shapes.clip(11).prod(axis=1) * variances**0.25), 6)
            levels = levels[(order[:, None] >= order) @ shapes.prod(axis=1) <= most_nodes]
        if len(levels) <= MOST_CANDIDATES:
            return levels


class PublishedRule:
    """Equation (11): the numerator at its chosen level, over a separate density estimate."""

    def __init__(self, setup: Setup, W: np.ndarray, y: np.ndarray) -> None:
        self.setup, self.n = setup, len(y)
        self.kernel = _family("projection", setup.wavelet, setup.laws, self.n, setup.level)
        self.sinc = _family("sinc", setup.wavelet, setup.laws, self.n, None)
        self.largest = np.abs(y).max() or 1.0
        self.means = KernelMeans([self.kernel, self.sinc], W, y / self.largest)
        if W.shape[1] == 1 and self.n > 2048:
            self.means.bin()

    def __call__(self, x: np.ndarray) -> Selection:
        """Choose a level at each point."""
        n, peaks, (_, yt, _, _, y2t2) = self.n, self.kernel.peaks(x), self.means(self.kernel, x)
        estimates, variances = self.largest * yt, self.largest**2 * self._variance(yt, y2t2)
        rule, gamma = self.setup.rule, self.setup.gamma
        if isinstance(rule, TheoremPenalty):
            penalties = rule(variances, peaks, n, gamma)
        else:
            penalties = selection.practical_penalty(variances, peaks, self.largest, n, gamma)
        criterion = selection.goldenshluger_lepski(estimates, penalties, self.kernel.meet)
        chosen = criterion.argmin(axis=1)[:, None] == np.arange(len(self.kernel.meet))
        density = self._density(x)
        prediction = estimates[chosen] / np.maximum(density, n**-0.5)
        by_candidate = estimates, variances, peaks, penalties, criterion, 1.0 * chosen
        return Selection(self.setup.columns, self.kernel.levels, *by_candidate, density, prediction)

    def _density(self, x: np.ndarray) -> np.ndarray:
        t, _, t2, _, _ = self.means(self.sinc, x)
        # The paper gives no constant. One half was set by the error on known densities.
        penalties = np.sqrt(0.5 * self._variance(t, t2) * np.log(self.n) / self.n)
        chosen = selection.comte_lacour(t, penalties, self.sinc.meet).argmin(axis=1)
        return t[np.arange(len(x)), chosen]

    def _variance(self, mean: np.ndarray, mean_square: np.ndarray) -> np.ndarray:
        return np.maximum(mean_square - mean**2, 0) * (self.n / (self.n - 1))


class RatioRule:
    """The same criterion, applied to the ratios mean(YT) / mean(T), which it then blends.

    In gaps and thin tails a wavelet's far lobes outweigh its centre. So the ratios must also agree
    with a local mean, whose kernel is a deconvolved bell, and which takes over where none does.
    """

    def __init__(self, setup: Setup, W: np.ndarray, y: np.ndarray) -> None:
        self.setup, (self.n, d), y = setup, W.shape, _without_wild(W, y)
        crowding = _crowding(W)  # grids serve crowded rows less well: most of their nodes are empty
        binned = self.n > BINNED_ABOVE.get(d, np.inf) * min(crowding, 8)
        rows, nodes = self.n * crowding, GRID_NODES[d] if binned else np.inf
        self.kernel = _family("averaged", setup.wavelet, setup.laws, rows, setup.level, nodes)
        narrowest = max(self.kernel.levels.min(axis=1).max() + 1, 6 if d == 2 else 4)
        j = np.arange(COARSEST, narrowest + 0.5, 0.5)
        self.bell = TensorKernel("bell", np.outer(j, np.ones(d)), setup.wavelet, setup.laws)
        self.origin, self.unit, self.range = y.mean(), np.ptp(y) or 1.0, (y.min(), y.max())
        self.many_cells = 5.5 + np.log2(crowding) / d  # a level: see `_chances`
        self.tied = np.mean(y == np.median(y))
        self.means = KernelMeans([self.kernel, self.bell], W, (y - self.origin) / self.unit)
        if binned:
            self.means.bin()

    def __call__(self, x: np.ndarray) -> Selection:
        """Weigh the levels at each point."""
        n, d, levels, gamma = self.n, x.shape[1], self.kernel.levels, self.setup.gamma
        ratio, error, density, evidence = self._ratios(self.kernel, x)
        local, local_penalty, local_density = self._local_mean(x)
        # A level fades out as its density gets near zero. The coarsest always takes part.
        trust = np.interp(evidence, [0.6, 2.5], [0, 1])
        trust[:, 0] = trust[:, 0].clip(1e-6)
        size = 2 * gamma * np.log(n) + self._chances(levels)
        penalties = error * np.sqrt(size / np.where(trust > 0, trust, np.nan))
        criterion = selection.goldenshluger_lepski(ratio, penalties, self.kernel.meet)
        # A gap from the local mean that neither penalty explains is bias as well.
        criterion += 3 * (np.abs(ratio - local) - local_penalty - penalties).clip(0)
        if self.setup.level:  # the local mean takes only what is too sparse for this level
            weights = trust * (5 * local_density).clip(0, 1)
        else:  # the local mean is one more candidate, which counts for more at a low density
            weights = np.nan_to_num((criterion + 1e-6) ** (-3.0 * d))
            local_weight = (1.6 * local_penalty + 1e-6) ** (-3.0 * d) / local_density
            weights /= weights.sum(axis=1, keepdims=True) + local_weight
        blend = local[:, 0] + np.sum(weights * (ratio - local), axis=1)
        return Selection(
            columns=self.setup.columns,
            levels=levels,
            estimates=np.where(trust > 0, self.origin + self.unit * ratio, np.nan),
            variances=n * (self.unit * error) ** 2,
            peaks=self.kernel.peaks(x),
            penalties=self.unit * penalties,
            criterion=self.unit * criterion,
            weights=weights,
            density=local_density[:, 0] + np.sum(weights * (density - local_density), axis=1),
            prediction=(self.origin + self.unit * blend).clip(*self.range),
        )

    def _ratios(self, kernel: TensorKernel, x: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each level's ratio, its standard error, its density, and the evidence that this is not 0.

        Evidence of 1 is two standard errors, or somewhat less in a small sample.
        """
        n, (t, yt, t2, yt2, y2t2) = self.n, self.means(kernel, x)
        one_row = kernel.peaks(x) / n
        density = t.clip(one_row / 100)
        ratio = yt / density
        # The delta method: the ratio varies as the mean of (Y - ratio) T, over the density.
        spread = np.maximum(y2t2 - 2 * ratio * yt2 + ratio**2 * t2, 1e-6 * np.abs(y2t2))
        evidence = t / (np.sqrt(t2.clip(0) / n) + one_row / 100) / (2 * min(n / 1000, 1) ** 0.25)
        # Where most responses are equal, as with rare events, a run of them proves no precision.
        error = np.hypot(np.sqrt(spread / n), self.tied * one_row) / density
        return ratio, error, density, evidence

    def _local_mean(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        """The ratio, its penalty and its density for the narrowest bell that covers enough rows."""
        ratio, error, density, evidence = self._ratios(self.bell, x)
        evidence /= 1 + (self.bell.levels[:, 0] - 3).clip(0) / 8  # ask more of the narrow ones
        enough = np.minimum.accumulate(np.interp(evidence, [0.6, 2], [0, 1]), axis=1)
        enough[:, 0] = 1
        shares = -np.diff(enough, axis=1, append=0)  # neighbouring widths share, for a smooth curve
        mean = partial(np.average, axis=1, weights=shares, keepdims=True)
        # By default 2.5 standard errors, and more in many dimensions, where the bell is biased.
        size = 125 * self.setup.gamma * max(1, x.shape[1] / 2) ** 2 + self._chances(
            self.bell.levels
        )
        penalty = mean(np.sqrt(size) * np.hypot(error, ratio - mean(ratio)))
        # Where even the narrowest bell has enough rows, nothing is sparse: it has no say.
        return mean(ratio), penalty / (1 - enough[:, -1:]).clip(1e-6), mean(density)

    def _chances(self, levels: np.ndarray) -> np.ndarray:
        """Twice the log of the busy cells, once they are many: each may stand out by accident."""
        return 2 * np.log(2) * (levels - self.many_cells).clip(0).sum(axis=1)


def _crowding(W: np.ndarray) -> int:
    """A factor for rows that crowd into a small part of the cube, and so afford finer levels."""
    gaps = np.diff(np.sort(W, axis=0)[np.linspace(0, len(W) - 1, 17).astype(int)], axis=0)
    densest = 1 / 16 / gaps.min(axis=0, where=gaps > 1e-9, initial=1)
    return int(np.prod(np.maximum(densest / 4, 1)).round())


def tame_range(values: np.ndarray, few: int) -> tuple[float, float]:
    """The range of all but a few values at each end, widened by its own width on both sides."""
    low, high = np.partition(values, [few, -1 - few])[[few, -1 - few]]
    return (2 * low - high, 2 * high - low) if high > low else (-np.inf, np.inf)


def _without_wild(W: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Pull in the few responses that are far from all the others, even from their neighbours."""
    (low, high), tamed = tame_range(y, min(1 + len(y) // 100, 10)), y.copy()
    for row in np.flatnonzero((y < low) | (y > high)):
        distances = np.abs(W - W[row]).max(axis=1)
        distances[row] = np.inf
        near = y[distances <= np.partition(distances, 7)[7]]
        if not near.min() - 2 * np.ptp(near) <= y[row] <= near.max() + 2 * np.ptp(near):
            tamed[row] = np.clip(y[row], near.min(), near.max())
    return tamed
