"""The estimator for your own data: a partially linear additive model whose columns may be noisy."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from wavelib import inputs, uncertainty
from wavelib.bands import half_widths
from wavelib.calibration import CalibratedFit
from wavelib.display import describe, draw_terms, plot_labels
from wavelib.inference import coefficient_table
from wavelib.noise import NoiseLaw, Replicates
from wavelib.readings import read_instruments

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_SMOOTH, MOST_NOISY, MOST_VALUES = 50, 20, 2**28


class WaveletRegressor(RegressorMixin, BaseEstimator):
    """Fit ``Y = Z'β + Σ m_l(X_l) + ε``, where any column may be observed with noise.

    Each m_l is a wavelet series whose shrinkage is chosen from the data. There is nothing to tune.

    Parameters
    ----------
    linear : sequence of labels or positions, optional
        The columns Z, numeric or categorical. Every other column gets a smooth term, unless it
        holds error bars or replicates.
    noise : law or mapping from column to law, optional
        The measurement error: `Laplace`, `Gaussian`, `Gamma` or `Replicates`. A single law goes
        to every smooth column. Errors are taken to be independent of each other and of the rest.
    dependent : bool
        Whether the rows are a time series, in order. Curves then do not follow correlated errors,
        and the bands and standard errors allow for them.

    Attributes
    ----------
    coef_ : ndarray
        β, in the order of the rows of `summary`.
    intercept_ : float
        The constant, when each smooth term has mean zero over the training rows.
    edf_ : pandas.Series
        The effective degrees of freedom of each smooth term: 0 for none, 1 for a line.
    noise_ : dict
        The law of one reading's error in each noisy column, as given or as estimated. With error
        bars, it is the law at the median bar.

    Examples
    --------
    >>> from wavelib import Laplace
    >>> rng = np.random.default_rng(0)
    >>> x, z = rng.random(1000), rng.normal(size=1000)
    >>> y = np.sin(2 * np.pi * x) + 2 * z + rng.normal(0, 0.2, 1000)
    >>> X = pd.DataFrame({"x": x + rng.laplace(0, 0.075, 1000), "z": z})
    >>> model = WaveletRegressor(linear=["z"], noise={"x": Laplace(scale=0.075)}).fit(X, y)
    >>> model.coef_.round(1)
    array([2.])
    >>> model.predict(pd.DataFrame({"x": [0.25, 0.75], "z": 0.0})).round(1)
    array([ 1., -1.])
    """

    def __init__(
        self,
        *,
        linear: Sequence[Hashable] | None = None,
        noise: NoiseLaw | Replicates | Mapping[Any, NoiseLaw | Replicates | None] | None = None,
        dependent: bool = False,
    ) -> None:
        self.linear = linear
        self.noise = noise
        self.dependent = dependent

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fit to the columns as they were read, noise and all. Rows match y by position."""
        frame = inputs.training_frame(self, X)
        response = inputs.response(y, len(frame))
        linear = inputs.find_columns(frame, self.linear, "linear")
        others = [label for label in frame if label not in linear]
        instruments, spare = read_instruments(frame, self.noise, others, linear)
        smooth = [label for label in others if label not in spare]
        terms = inputs.LinearTerms(frame, linear)
        names = smooth + terms.names
        _refuse_size(len(frame), len(smooth), len(names), len(instruments))
        for label in instruments.keys() & terms.categories.keys():
            raise ValueError(f"Column {label!r} holds categories, which cannot have a noise law.")

        self._smooth, self._linear, self._names = smooth, terms, names
        self._instruments = {names.index(label): each for label, each in instruments.items()}
        values, kinds = self._read(frame, readings=True)
        inputs.refuse_collinear(values, names)
        noisy = {at: each for at, each in sorted(self._instruments.items()) if each.law.scale > 0}
        for at, each in noisy.items():
            inputs.refuse_excess_noise(values[:, at], each.typical_sd(kinds[at]), each.label)
        self._fit = CalibratedFit(values, len(smooth), noisy, kinds, response, self.dependent)
        self._y = response.copy()
        self.__dict__.pop("_covariance", None)
        self._response, self._times = plot_labels(frame, y)
        self._range = (0, 1) if np.all((response == 0) | (response == 1)) else (-np.inf, np.inf)

        fit = self._fit
        self.coef_ = fit.beta.copy()
        self.intercept_ = float(fit.coef[0] - fit.means[len(smooth) :] @ self.coef_)
        edf = [fit.additive.edf[fit.slices[at]].sum() for at in range(len(smooth))]
        self.edf_ = pd.Series(edf, index=pd.Index(smooth, name="term"), name="edf", dtype=float)
        self.noise_ = {label: each.law for label, each in instruments.items()}
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _frame(self, X: Any, readings: bool = False) -> pd.DataFrame:
        check_is_fitted(self)
        needed = {*self._smooth, *self._linear.labels}
        if readings:
            needed.update(bar for each in self._instruments.values() for bar in each.bars)
        return inputs.prediction_frame(self, X, [name for name in self.columns_ if name in needed])

    def _read(self, frame: pd.DataFrame, readings: bool = False) -> tuple[np.ndarray, dict]:
        """The smooth columns, then the linear ones; and for readings, each row's kind of error."""
        values = np.empty((len(frame), len(self._names)), order="F")
        for at, label in enumerate(self._smooth):
            values[:, at] = inputs.numbers(frame, label)
        values[:, len(self._smooth) :] = self._linear.design(frame)
        kinds = {}
        for at, instrument in self._instruments.items() if readings else ():
            values[:, at], kinds[at] = instrument.read(frame)
        return values, kinds

    def _predict(self, values: np.ndarray, kinds: dict) -> np.ndarray:
        total = np.full(len(values), self._fit.coef[0])
        for rows, at in product(gen_batches(len(values), 2**17), range(len(self._names))):
            kind = kinds[at][rows] if at in kinds else None
            total[rows] += self._fit.expected_component(at, values[rows], kind)
        return total

    def predict(self, X: Any) -> np.ndarray:
        """The regression function at true covariate values. For a 0/1 response, a probability."""
        return np.clip(self._predict(*self._read(self._frame(X))), *self._range)

    def predict_from_readings(self, X: Any) -> np.ndarray:
        """The expected response of new rows that are as noisy as the training rows."""
        frame = self._frame(X, readings=True)
        return np.clip(self._predict(*self._read(frame, readings=True)), *self._range)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R² of `predict_from_readings`, since held-out rows are noisy too."""
        predicted = self.predict_from_readings(X)
        return r2_score(inputs.response(y, len(predicted)), predicted, sample_weight=sample_weight)

    def components(self, X: Any) -> pd.DataFrame:
        """Each smooth term at true covariate values, centred over the training rows."""
        frame = self._frame(X)
        parts = {
            label: self._fit.component(at, inputs.numbers(frame, label))
            for at, label in enumerate(self._smooth)
        }
        return pd.DataFrame(parts, index=frame.index)

    def confidence_band(
        self,
        X: Any,
        level: float = 0.95,
        *,
        term: Hashable | None = None,
        simultaneous: bool = False,
    ) -> pd.DataFrame:
        """A band for the regression function, or for one smooth term, at true covariate values.

        Parameters
        ----------
        X : DataFrame or array
            The points. With ``term``, that column alone, or a vector of its values, will do.
        level : float
            The coverage. A pointwise band has it on average over the points. Features too
            faint to detect, or erased by the noise, are covered less often.
        term : label or position, optional
            The column of a smooth term.
        simultaneous : bool
            Whether the band should hold at all the rows of X together.

        Returns
        -------
        pandas.DataFrame
            The columns estimate, lower and upper.
        """
        check_is_fitted(self)
        fit, limits = self._fit, self._range
        covariance = self._covariance
        if term is None:
            frame = self._frame(X)
            points, design = self._read(frame)[0], fit.design
            estimate, unresolved = self._predict(points, {}), np.zeros(len(points))
            for at in range(len(self._smooth)):
                unresolved += fit.unresolved(at, points[:, at])
        else:
            at = self._position(term, self._smooth, "smooth term")
            label, own = self._smooth[at], fit.slices[at]
            if np.ndim(X) < 2:
                X = pd.DataFrame({label: X if np.ndim(X) else [X]})
            frame = X if isinstance(X, pd.DataFrame) and label in X else self._frame(X)
            points, covariance = inputs.matrix(frame, [label]), covariance[own, own]
            estimate, limits = fit.component(at, points[:, 0]), (-np.inf, np.inf)
            unresolved = fit.unresolved(at, points[:, 0]) + fit.centring(at)

            def design(values: np.ndarray) -> np.ndarray:
                return fit.terms[at].design(values[:, 0])

        margin = half_widths(design, points, covariance, unresolved, level, self._df, simultaneous)
        band = {"estimate": estimate, "lower": estimate - margin, "upper": estimate + margin}
        return pd.DataFrame(band, index=frame.index).clip(*limits)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each linear term, with its estimate, se, and lower and upper limits.

        The standard errors hold under unequal variances.
        """
        check_is_fitted(self)
        own = self._fit.additive.linear_slice
        covariance = self._covariance[own, own]
        return coefficient_table(self._linear.names, self.coef_, covariance, level, self._df)

    def density(self, column: Hashable, x: ArrayLike | None = None) -> pd.Series:
        """The deconvolved density of a noisy column's true values, at x or on a grid."""
        check_is_fitted(self)
        noisy = [self._names[at] for at in self._fit.latents]
        latent = list(self._fit.latents.values())[self._position(column, noisy, "noise")]
        grid = latent.grid
        centres = grid.points
        heights = latent.masses() / np.diff(grid.values(grid.edges))
        points = centres if x is None else inputs.numbers(pd.DataFrame({"x": np.ravel(x)}), "x")
        index = pd.Index(points, name=latent.instrument.label)
        return pd.Series(np.interp(points, centres, heights, 0, 0), index=index, name="density")

    def plot(self, level: float = 0.95, *, simultaneous: bool = False) -> Figure:
        """Draw each smooth term with its band and partial residuals, and return the figure.

        For a noisy column the curve is over true values and the dots are over readings, so the
        dots look flatter. At most 3,000 dots are drawn, and the axes leave out the most extreme.
        """
        check_is_fitted(self)
        if not self._smooth:
            raise ValueError("There is no smooth term to plot: every column is linear.")
        fit = self._fit
        shown = np.linspace(0, len(self._y) - 1, min(len(self._y), 3000)).astype(int)
        values, kinds = fit.values[shown], {at: kind[shown] for at, kind in fit.kinds.items()}
        residuals = self._y[shown] - self._predict(values, kinds)
        panels = {}
        for at, label in enumerate(self._smooth):
            x = fit.plotting_points(at)
            band = self.confidence_band(x, level, term=label, simultaneous=simultaneous).set_axis(x)
            partial = residuals + fit.expected_component(at, values, kinds.get(at))
            panels[label] = band, pd.Series(partial, index=values[:, at])
        return draw_terms(panels, self._response, self._times)

    @cached_property
    def _covariance(self) -> np.ndarray:
        return uncertainty.covariance(self._fit)

    @property
    def _df(self) -> float:
        return len(self._y) - self._fit.additive.edf.sum()

    def _position(self, key: Hashable, among: list[Hashable], what: str) -> int:
        label = inputs.find_column(pd.DataFrame(columns=self.columns_), key, "The call")
        if label not in among:
            raise ValueError(f"Column {label!r} has no {what}. Those that do are {among}.")
        return among.index(label)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """A fitted model shows its terms in a notebook."""
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**options)
        latents = self._fit.latents.values()
        notes = [f"{each.instrument.label} is noisy: {each}" for each in latents]
        notes += [
            f"{label} is measured against {found[0]}"
            for label, found in self._linear.categories.items()
        ]
        tables = {
            "Smooth terms": self.edf_.map("{:.1f}".format).to_frame(),
            "Linear terms": self.summary(),
        }
        return describe(f"WaveletRegressor fitted to {len(self._y):,} rows", notes, tables)


def _refuse_size(rows: int, smooth: int, terms: int, noisy: int) -> None:
    if rows < terms + 3:
        raise ValueError(
            f"Too few rows: {terms} terms need at least {terms + 3}, and X has {rows}."
        )
    limits = [
        (smooth, MOST_SMOOTH, "smooth terms"),
        (noisy, MOST_NOISY, "noisy columns"),
        (rows * terms, MOST_VALUES, "values (rows times terms)"),
    ]
    for count, most, what in limits:
        if count > most:
            raise ValueError(
                f"X has {count:,} {what}, and WaveletRegressor takes at most {most:,}."
            )
