"""The partially linear additive estimator of Chokri and Bouzebda (2025)."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from wavelib import conditional, inference, inputs
from wavelib.display import draw_terms, plot_labels
from wavelib.marginal import Calibrated, Published
from wavelib.marginal_basis import Basis, Design
from wavelib.marginal_cube import Cube
from wavelib.marginal_levels import Smoother, deal_folds, finest_level
from wavelib.scaling import ScalingFunction

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_DIMENSIONS = 6  # for an estimated density
MOST_ENTRIES = 2**26  # of the sparse basis and the linear columns together
MOST_PRODUCTS = 2**30  # of scaling functions, in the published density estimate
KEPT = ("_smoother", "_law", "_relative")  # work that is shared between calls, and not pickled


class MarginalIntegrationRegressor(RegressorMixin, BaseEstimator):
    """Fit Ψ(Y) = Z'β + Σ m_l(X_l) + ε by marginal integration of a wavelet estimate.

    Each component is the effect of one column, averaged over the others under the weight law q.
    By default the paper's weights are calibrated on the sample, so that the fit is sound at the
    edges and does not depend on units or origins. `published` gives the formula as printed.

    Parameters
    ----------
    linear : column or list of columns, optional
        The linear terms, by label or position. They may hold categories. The rest are smooth.
    level : int or sequence of int, optional
        The level of all smooth columns, or of each. By default five-fold cross-validation chooses.
    wavelet : str
        An orthogonal PyWavelets family member.
    domain : (low, high), or one pair for each smooth column, optional
        A box that holds the data, and is mapped linearly to the unit cube. By default each column
        is spread evenly over [0, 1], or its range is used if ``density`` is given.
    q : scipy.stats distribution, or mapping from column to one, optional
        The weight law of each smooth column, cut to the box. By default it is uniform on a box
        that is mapped linearly, and otherwise the column's own distribution.
    density : callable, optional
        The known joint density of the smooth columns: takes n rows and returns n values.
    psi : callable, optional
        The transform Ψ: takes the n responses, which may be vectors, and returns n numbers.
    dependent : bool
        Whether the rows are a time series, in order. Cross-validation then holds out blocks,
        and standard errors allow for serial dependence.
    calibrate : bool
        False uses the printed weights, which is what `published` does.

    Attributes
    ----------
    coef_ : ndarray
        The estimate of β, in the order of the rows of `summary`.
    intercept_ : float
        The integral of the additive part under q.
    level_ : tuple of int
        The level of each smooth column.
    smooth_ : list
        The labels of the smooth columns.
    residuals_ : ndarray
        Ψ(Y) minus the fit, at the training rows.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.random((2000, 3)), columns=["x1", "x2", "z"])
    >>> y = np.sin(6 * X.x1) + X.x2**2 + 2 * X.z + rng.normal(0, 0.1, 2000)
    >>> model = MarginalIntegrationRegressor(linear="z").fit(X, y)
    >>> model.summary().round(1).loc["z", "estimate"].item()
    2.0
    >>> model.predict([[0.0, 1.0, 0.5]]).round(1)
    array([2.])
    >>> model.predict_quantiles([[0.5, 0.5, 0.5]], [0.16, 0.84]).round(1)
    array([[1.3, 1.5]])
    """

    def __init__(
        self,
        linear: Any = None,
        *,
        level: Any = None,
        wavelet: str = "sym4",
        domain: ArrayLike | None = None,
        q: Any = None,
        density: Callable[[np.ndarray], ArrayLike] | None = None,
        psi: Callable[[Any], ArrayLike] | None = None,
        dependent: bool = False,
        calibrate: bool = True,
    ) -> None:
        self.linear = linear
        self.level = level
        self.wavelet = wavelet
        self.domain = domain
        self.q = q
        self.density = density
        self.psi = psi
        self.dependent = dependent
        self.calibrate = calibrate

    @classmethod
    def published(cls, linear: Any = None, **options: Any) -> Self:
        """The paper's (17)-(26) on the unit cube, with its density estimate and no safeguard.

        The paper leaves the level open. If none is given, cross-validation picks one for all axes.

        Examples
        --------
        >>> x = np.arange(0.05, 1, 0.1)[:, None]
        >>> model = MarginalIntegrationRegressor.published(level=1, wavelet="haar")
        >>> model.fit(x, x[:, 0]).predict([[0.2], [0.7]]).round(6)
        array([0.25, 0.75])
        """
        return cls(linear, **{"domain": (0, 1), "calibrate": False, **options})

    def fit(self, X: Any, y: Any) -> Self:
        """Estimate β by (22)-(24), then the components by (25)-(26)."""
        for name, function in [("psi", self.psi), ("density", self.density)]:
            if function is not None and not callable(function):
                raise ValueError(f"{name} must be a function or None; got {function!r}.")
        for name in KEPT:
            self.__dict__.pop(name, None)
        frame = inputs.training_frame(self, X)
        self._y = inputs.response(self._transformed(y), len(frame)).copy()
        response, self._times = plot_labels(frame, y)
        self._response = response if self.psi is None else f"Ψ({response})"
        self._terms = inputs.LinearTerms(frame, inputs.find_columns(frame, self.linear, "linear"))
        self.smooth_ = [label for label in frame if label not in self._terms.labels]
        self._refuse_past_limits(len(frame))
        self._basis = Basis(self._finest_levels(len(frame)), ScalingFunction(self.wavelet))
        smooth, Z = inputs.matrix(frame, self.smooth_), self._terms.design(frame)
        inputs.refuse_collinear(np.hstack([smooth, Z]), [*self.smooth_, *self._terms.names])
        self._cube = Cube(smooth, self._laws(frame), self.domain, self.density, self.calibrate)
        self._z_origin, self._z_unit = Z.mean(axis=0) * self.calibrate, Z.std(axis=0)
        self._U, self._Z = self._encode(frame)

        self._fit = fit = self._smoother.solve(self._y[:, None])
        design = self._smoother.design
        additive, linear = np.split(fit.coefficients[:, 0], [design.B.shape[1]])
        self.level_, self.coef_ = fit.levels, linear / self._z_unit
        self.residuals_ = self._y - design @ fit.coefficients[:, 0]
        means = additive @ self._cube.integrals(self._basis, design.B)
        self._curves = np.vstack([-means, self._basis.by_axis(additive[:, None])[1:]])
        self.intercept_ = additive[0] + means.sum() - self._z_origin @ self.coef_
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The estimate of E[Ψ(Y) | X, Z]. Past the box, a component keeps its value at the edge."""
        return np.vstack([design @ self._fit.coefficients for design in self._designs(X)])[:, 0]

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """The share of the variance of Ψ(y) that `predict` explains."""
        return super().score(X, self._transformed(y), sample_weight)

    def components(self, X: Any) -> pd.DataFrame:
        """The components (26) at the rows of X, each with mean zero under its weight law."""
        check_is_fitted(self)
        frame = inputs.prediction_frame(self, X, self.smooth_)
        U = self._cube(inputs.matrix(frame, self.smooth_))
        return pd.DataFrame(self._basis(U) @ self._curves, frame.index, self.smooth_)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each linear term: estimate, se, lower and upper.

        The standard errors hold under unequal variances, and serial dependence if ``dependent``.
        """
        check_is_fitted(self)
        n, influence = len(self._y), self._fit.influence
        squares, df = self.residuals_**2, max(n - self._fit.df, 1)
        # Residuals are smaller than errors. A row that decides its own fit, as in a rare category,
        # also borrows the average variance.
        leverage = np.sum(influence @ np.linalg.inv(influence.T @ influence) * influence, axis=1)
        variances = squares * n / (df + len(self.coef_)) + leverage * squares.sum() / df
        variances = np.maximum(variances, inference.least_variances(self.residuals_, leverage))
        scores = (
            influence / self._z_unit * np.copysign(np.sqrt(variances), self.residuals_)[:, None]
        )
        covariance = scores.T @ scores
        if self.dependent:
            df, rho = inference.choose_cosines(scores), inference.persistence(scores)
            # The curves take up more of errors that persist. The 4 comes from simulations.
            absorbed = 4 * rho / (1 - rho) * abs(self._fit.df) / n
            correlation = inference.error_correlation(self.residuals_)
            least = [inference.stationary_inflation(each, correlation) for each in influence.T]
            long_run = (1 + absorbed) * inference.cosine_covariance(scores, df)
            covariance = np.diag(np.maximum(long_run.diagonal(), least * covariance.diagonal()))
        return inference.coefficient_table(self._terms.names, self.coef_, covariance, level, df)

    def predict_cdf(self, X: Any, t: ArrayLike) -> np.ndarray:
        """P(Ψ(Y) ≤ t | X, Z), with a row for each row of X and a column for each t.

        It rises from 0 to 1 in at most 512 steps, except under `published`, which gives (32) as is.
        """
        designs, t = self._designs(X), np.ravel(t).astype(float)
        if np.isnan(t).any():
            raise ValueError("t contains NaN.")
        if self.calibrate:
            return np.vstack([self._law.cdf(design, t) for design in designs])
        coefficients = self._smoother.solve(1.0 * (self._y[:, None] <= t)).coefficients
        return np.vstack([design @ coefficients for design in designs])

    def predict_quantiles(self, X: Any, probabilities: ArrayLike = 0.5) -> np.ndarray:
        """Conditional quantiles, which never cross, with a column for each probability."""
        designs, probabilities = self._designs(X), np.ravel(probabilities).astype(float)
        if not len(probabilities) or not ((probabilities > 0) & (probabilities < 1)).all():
            raise ValueError(f"probabilities must lie between 0 and 1; got {probabilities}.")
        return np.vstack([self._law.quantiles(design, probabilities) for design in designs])

    def predict_relative(self, X: Any) -> np.ndarray:
        """The predictor E[1/Y | X, Z] / E[1/Y² | X, Z], which minimises squared relative error."""
        designs = self._designs(X)
        if self._y.min() <= 0:
            raise ValueError(
                f"Relative error needs a positive response, but y ≤ 0 in {np.sum(self._y <= 0)} "
                "training row(s)."
            )
        return np.concatenate([self._relative(design) for design in designs])

    def plot(self) -> Figure:
        """Draw each component over at most 2,000 partial residuals, and return the figure."""
        check_is_fitted(self)
        shown, grid = slice(None, None, -(-len(self._y) // 2000)), np.linspace(0, 1, 513)
        curves = self._basis(np.tile(grid[:, None], len(self.smooth_))) @ self._curves
        partial = self._basis(self._U[shown]) @ self._curves + self.residuals_[shown, None]
        panels = {}
        for axis, (x, u) in enumerate(self._cube.maps):
            panels[self.smooth_[axis]] = (
                pd.DataFrame({"estimate": curves[:, axis]}, np.interp(grid, u, x)),
                pd.Series(partial[:, axis], np.interp(self._U[shown, axis], u, x)),
            )
        return draw_terms(panels, self._response, self._times)

    @cached_property
    def _smoother(self) -> Smoother:
        folds = np.zeros(len(self._y), dtype=int)  # a given level needs no folds
        if self.level is None:
            folds = deal_folds(np.hstack([self._U, self._Z]), self._y, self.dependent)
        kind = Calibrated if self.calibrate else Published
        return Smoother(kind(self._U, self._cube, self._basis, folds), self._Z, self._terms.names)

    @cached_property
    def _law(self) -> conditional.ConditionalLaw:
        return conditional.conditional_law(self._smoother, self._y, self._fit)

    @cached_property
    def _relative(self) -> conditional.Predictor:
        return conditional.relative_predictor(self._smoother, self._y)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name not in KEPT}

    def _encode(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The points of the cube, and the standardised linear covariates."""
        Z = (self._terms.design(frame) - self._z_origin) / self._z_unit
        return self._cube(inputs.matrix(frame, self.smooth_)), Z

    def _designs(self, X: Any) -> Iterator[Design]:
        U, Z = self._encode(inputs.prediction_frame(self, X))
        return (Design(self._basis(U[rows]), Z[rows]) for rows in gen_batches(len(U), 4096))

    def _transformed(self, y: Any) -> Any:
        if self.psi is None or y is None:
            return y
        values = self.psi(y if isinstance(y, pd.DataFrame | pd.Series) else np.asarray(y))
        lost = ~np.isfinite(np.asarray(values, dtype=float))
        if lost.any() and not np.any(pd.isna(y)):
            raise ValueError(f"psi turns the response into NaN or infinity in {lost.sum()} row(s).")
        return values

    def _refuse_past_limits(self, n: int) -> None:
        d, p, width = len(self.smooth_), len(self._terms.names), ScalingFunction(self.wavelet).width
        if d == 0:
            raise ValueError("Every column is linear: marginal integration needs a smooth one.")
        if n < 2 * (d + 1) + p:
            raise ValueError(f"Too few rows: {n}, for {d} smooth and {p} linear terms.")
        costly = not self.calibrate and n * width**d > MOST_PRODUCTS
        if self.density is None and (d > MOST_DIMENSIONS or 2**d > n or costly):
            raise ValueError(
                f"The joint density of {d} smooth columns cannot be estimated from {n} rows"
                + (f" with wavelet={self.wavelet!r} in reasonable time" if costly else "")
                + ". Use WaveletRegressor, which needs no density, or fewer smooth columns."
            )
        if n * (1 + d * width + p) > MOST_ENTRIES or d * max(width, 10) > 200:
            raise ValueError(
                f"{n} rows with {d} smooth and {p} linear terms are past this estimator's limit. "
                "Use WaveletRegressor, or a shorter wavelet."
            )

    def _finest_levels(self, n: int) -> list[int]:
        """The given levels, or the last that cross-validation may try."""
        d, levels = len(self.smooth_), np.ravel(self.level).tolist()
        if self.level is None:
            return d * [finest_level(n, d, cells=not self.calibrate and self.density is None)]
        if len(levels) not in (1, d) or not all(isinstance(j, int) and j >= 0 for j in levels):
            raise ValueError(
                f"level must be None, a whole number from 0 up, or one for each of the {d} "
                f"smooth columns; got {self.level!r}."
            )
        levels *= d // len(levels)
        if sum(2 ** min(j, 30) for j in levels) > 4096:
            raise ValueError(f"level={self.level!r} needs over 4096 functions.")
        return levels

    def _laws(self, frame: pd.DataFrame) -> dict[Any, Any]:
        """The weight law of each smooth column, or None."""
        if not isinstance(self.q, Mapping):
            return dict.fromkeys(self.smooth_, self.q)
        labels = inputs.find_columns(frame, list(self.q), "q")
        if linear := [label for label in labels if label not in self.smooth_]:
            raise ValueError(f"q names the linear column(s) {linear}; only smooth ones take it.")
        return dict.fromkeys(self.smooth_) | dict(zip(labels, self.q.values(), strict=True))
