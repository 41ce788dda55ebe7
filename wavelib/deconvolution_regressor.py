"""Regression on covariates measured with error, after Chichignoud et al. (2017)."""

from __future__ import annotations

from collections.abc import Hashable
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score

from wavelib import inputs
from wavelib.deconvolution import refuse_unsuitable
from wavelib.kernel_means import BLOCK
from wavelib.level_rules import COARSEST, FINEST, PublishedRule, RatioRule, Setup, tame_range
from wavelib.noise import NoiseLaw, NoNoise
from wavelib.selection import Selection, TheoremPenalty

MOST_COLUMNS = 10
MOST_WORK = 3e10  # kernel values in one call: a few minutes
THINNEST = 1 / 20  # the least share of a given domain that the readings may span


class DeconvolutionRegressor(RegressorMixin, BaseEstimator):
    """Estimate m in Y = m(X) + ε from readings W = X + δ, with a level chosen at each point.

    The estimate is a ratio: a deconvolved wavelet estimate of m times the density of X, over
    one of that density. `predict` takes true covariate values. Outside the domain the default
    rule repeats its value at the edge.

    Parameters
    ----------
    noise : law, mapping from column to law, or None
        The law of δ: `Laplace` or `Gamma`. A column without one is exact.
    wavelet : str
        Its scaling function must have more derivatives than the noise's degree of ill-posedness.
    level : number or sequence, optional
        A fixed level, or one for each column. Where the data are too sparse for it, the
        default rule takes a local mean.
    domain : (low, high) or a sequence of such pairs, optional
        Where X lies, and the width of one cell of level 0. By default it is estimated.
    rule : {"ratio", "practical"} or TheoremPenalty
        "ratio" compares estimates of m itself, with a kernel averaged over the origins of its
        grid, and blends the best. The others are the paper's two penalties: see `published`.
    gamma : float
        The size of the penalty. A larger one gives a smoother estimate.

    Attributes
    ----------
    domain_ : ndarray
        The low and the high end for each column.
    levels_ : ndarray
        The candidate levels, one row each.

    Examples
    --------
    >>> from wavelib import Laplace
    >>> rng, noise = np.random.default_rng(0), Laplace(scale=0.075)
    >>> x = rng.random((2000, 1))
    >>> y = np.sin(2 * np.pi * x[:, 0]) + rng.normal(0, 0.25, 2000)
    >>> model = DeconvolutionRegressor(noise).fit(x + noise.sample(x.shape, rng=rng), y)
    >>> model.predict([[0.25], [0.75]]).round(1)
    array([ 0.9, -1. ])
    """

    columns_: list[Hashable]

    def __init__(
        self,
        noise: Any = None,
        *,
        wavelet: str = "coif5",
        level: Any = None,
        domain: Any = None,
        rule: str | TheoremPenalty = "ratio",
        gamma: float = 0.05,
    ) -> None:
        self.noise = noise
        self.wavelet = wavelet
        self.level = level
        self.domain = domain
        self.rule = rule
        self.gamma = gamma

    @classmethod
    def published(cls, noise: Any, **changes: Any) -> Self:
        """The estimator (11) as the paper's section 4 sets it up, but for any ``changes``.

        The numerator's level is chosen from the paper's set J. The denominator is a sinc-kernel
        estimate after Comte and Lacour (2013), kept above ``n ** -0.5``.

        Examples
        --------
        >>> DeconvolutionRegressor.published(None, gamma=0.2)
        DeconvolutionRegressor(domain=(0, 1), gamma=0.2, rule='practical')
        """
        paper: dict[str, Any] = {"domain": (0, 1), "rule": "practical", "gamma": 0.5}
        return cls(noise, **paper | changes)

    def fit(self, X: Any, y: Any) -> Self:
        """Take the noisy readings X and the responses y."""
        if not (isinstance(self.rule, TheoremPenalty) or self.rule in ("ratio", "practical")):
            raise ValueError(
                f"rule is 'ratio', 'practical' or a TheoremPenalty; got {self.rule!r}."
            )
        if not (isinstance(self.gamma, float | Real) and 0 <= float(self.gamma) < np.inf):
            raise ValueError(f"gamma must be a number that is not negative; got {self.gamma!r}.")
        frame = inputs.training_frame(self, X)
        n, d = frame.shape
        if d > MOST_COLUMNS:
            raise ValueError(
                f"X has {d} columns, and no sample fills more than {MOST_COLUMNS} dimensions. "
                "Use WaveletRegressor, which fits one curve for each column."
            )
        given = inputs.noise_laws(frame, self.noise, self.columns_)
        laws = [given.get(label, NoNoise()) for label in self.columns_]
        W, y = inputs.matrix(frame, self.columns_), inputs.response(y, n)
        inputs.refuse_constant(W, self.columns_)
        for label, readings, law in zip(self.columns_, W.T, laws, strict=True):
            refuse_unsuitable(self.wavelet, law)
            inputs.refuse_excess_noise(readings, law.sd, label)
        self.domain_ = self._domain(W, laws)
        widths = self.domain_[:, 1] - self.domain_[:, 0]
        self._laws = tuple(law.rescaled(1 / width) for law, width in zip(laws, widths, strict=True))

        level = self._fixed_level(d)
        setup = Setup(self.columns_, self._laws, self.wavelet, level, self.rule, self.gamma)
        rule = RatioRule if self.rule == "ratio" else PublishedRule
        self._rule = rule(setup, self._to_cube(W), y)
        self.levels_ = self._rule.kernel.levels
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The estimate of m at true covariate values."""
        return self._evaluate(self._points(X))[0]

    def inspect(self, X: Any) -> Selection:
        """Every candidate's estimate, penalty and criterion at each row of X, and the choice."""
        points = self._placed(self._points(X))
        self._refuse_long_work(points)
        return self._rule(points)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² for new noisy readings, so that cross-validation does not reward ignoring the noise.

        Each response is predicted by the mean of the estimate over the true values that could
        have given its reading.
        """
        readings, rng = self._points(X), np.random.default_rng(0)
        count = 32 if any(law.scale for law in self._laws) else 1
        # Stand-ins for the noise: the means of its equally likely slices, paired at random.
        strata = [np.sort(g.sample(256 * count, rng=0)).reshape(count, -1) for g in self._laws]
        errors = np.array([rng.permutation(stratum.mean(axis=1)) for stratum in strata]).T
        true = readings[:, None] - errors
        estimate, density = self._evaluate(true.reshape(-1, len(strata))).reshape(2, -1, count)
        weights = density.clip(0) * ((true >= 0) & (true <= 1)).all(axis=-1) + 1e-6
        predicted = np.average(estimate, axis=1, weights=weights)
        return r2_score(inputs.response(y, len(readings)), predicted, sample_weight=sample_weight)

    def _domain(self, W: np.ndarray, laws: list[NoiseLaw]) -> np.ndarray:
        if self.domain is None:
            return np.array([_true_range(w, law) for w, law in zip(W.T, laws, strict=True)])
        ends = _floats(self.domain)
        shaped = ends.shape in [(2,), (len(laws), 2)] and np.isfinite(ends).all()
        if not shaped or (ends[..., 0] >= ends[..., 1]).any():
            raise ValueError(f"domain is (low, high), or one for each column; got {self.domain!r}.")
        ends = ends + np.zeros((len(laws), 1))
        for label, w, law, (low, high) in zip(self.columns_, W.T, laws, ends, strict=True):
            near = np.abs(w - law.mean - (low + high) / 2) <= (high - low) / 2 + 2 * law.sd
            if near.mean() < 0.5 or np.ptp(w) < THINNEST * (high - low):
                raise ValueError(
                    f"The readings of column {label!r} run from {w.min():g} to {w.max():g}, which "
                    f"does not suit the domain ({low:g}, {high:g}). "
                    "Give domain=None to take it from the data."
                )
        return ends

    def _fixed_level(self, d: int) -> tuple[float, ...] | None:
        if self.level is None:
            return None
        level = _floats(self.level)
        if level.shape not in [(), (d,)] or not ((level >= COARSEST) & (level <= FINEST)).all():
            raise ValueError(
                f"level is a number from {COARSEST} to {FINEST}, or one for each of the {d} "
                f"column(s); got {self.level!r}."
            )
        return tuple(np.broadcast_to(self.level, d).tolist())

    def _to_cube(self, values: np.ndarray) -> np.ndarray:
        low, high = self.domain_.T
        return ((values - low) / (high - low)).clip(-1e6, 1e6)

    def _points(self, X: Any) -> np.ndarray:
        return self._to_cube(inputs.matrix(inputs.prediction_frame(self, X), self.columns_))

    def _placed(self, points: np.ndarray) -> np.ndarray:
        """The default rule stays in the domain, on a fine grid that bounds the work for a curve."""
        grid = 2.0 ** np.ceil(max(self.levels_.max(), 10) + 3)
        return np.round(points.clip(0, 1) * grid) / grid if self.rule == "ratio" else points

    def _refuse_long_work(self, points: np.ndarray) -> None:
        each = self._rule.means.work(points) / len(points) + len(self.levels_) ** 2
        if len(points) * each > MOST_WORK:
            raise ValueError(
                f"Evaluating this fit at {len(points)} points would take many minutes; the limit "
                f"for one call is {MOST_WORK // each:.0f}. Ask for fewer, or use WaveletRegressor."
            )

    def _evaluate(self, points: np.ndarray) -> np.ndarray:
        """The estimates of m and of the density, computed once for each distinct point."""
        points, index = self._placed(points), np.arange(len(points))
        if points.shape[1] == 1:
            distinct, index = np.unique(points[:, 0], return_inverse=True)
            points = distinct[:, None]
        self._refuse_long_work(points)
        step = BLOCK // 2 // len(self.levels_)
        parts = (self._rule(points[at : at + step]) for at in range(0, len(points), step))
        return np.hstack([(part.prediction, part.density) for part in parts])[:, index]


def _floats(option: Any) -> np.ndarray:
    """An option as an array; NaN, which its own check then refuses, if it holds no numbers."""
    try:
        return np.array(option, dtype=float)
    except (TypeError, ValueError):
        return np.array(np.nan)


def _true_range(readings: np.ndarray, noise: NoiseLaw) -> np.ndarray:
    """Where X lies: the range of the readings, less wild ones, and shrunk to the spread of X."""
    low, high = tame_range(readings, 1 + len(readings) // 100)
    readings = readings[(readings >= low) & (readings <= high)]
    centre, reliability = readings.mean(), max(1 - (noise.sd / readings.std()) ** 2, 0.05)
    ends = np.array([readings.min(), readings.max()])
    return centre + np.sqrt(reliability) * (ends - centre) - noise.mean
