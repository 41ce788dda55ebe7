"""The partially linear additive model, fitted to covariates that are observed exactly."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from wavelib.atoms import add_atoms
from wavelib.confounding import confounded_shapes
from wavelib.dependence import Dependence
from wavelib.reweighting import clip_tails, weigh_rows
from wavelib.sandwich import faint_variance, sandwich
from wavelib.shrinkage import Block, Model
from wavelib.terms import Covariate
from wavelib.unresolved import Unresolved


class AdditiveFit:
    """What `fit_additive` returns, in the units of the data.

    Attributes
    ----------
    coef, prior_variance, edf : ndarray
        Each coefficient, its prior variance and its effective degrees of freedom.
    linear_slice, smooth_slices, block_slices : slice, or list of slice
        Where each part's coefficients are. The intercept comes first.
    terms : list of Term
        Each smooth term's basis, centred over the training rows.
    residuals, weights : ndarray
        One for each row. The weights have mean 1.
    """

    def __init__(
        self,
        model: Model,
        covariates: list[Covariate],
        y: np.ndarray,
        working: np.ndarray,
        pull: np.ndarray,
        units: np.ndarray,
        kinds: dict[int, np.ndarray],
        dependent: bool,
    ) -> None:
        # units takes the model's standardised coefficients to those of the data.
        self._model, self._units, self._y_scale = model, units, units[0, 0]
        self._covariates, self._kinds, self._dependent = covariates, kinds, dependent
        terms = [c.term(model.blocks[i].table) for i, c in enumerate(covariates, start=1)]
        fitted, atoms = model.fitted(), sum(map(len, kinds.values()))
        # Choosing an atom's kind, width and place took about five more degrees of freedom.
        free = max(len(y) - model.edf.sum(), 1)
        self._errors = (working - fitted) / np.sqrt(max(1 - 5 * atoms / free, 0.5))
        self._pull = pull
        self.residuals, self.weights = (y - fitted) * self._y_scale, model.weights
        self.coef, self.edf, self.terms = units @ model.coef, model.edf, terms
        self.prior_variance = model.ratio * model.noise * model.inflation * self._y_scale**2
        fixed, *rest = (model.columns(i) for i in range(len(model.blocks)))
        self.linear_slice = slice(1, fixed.stop)
        self.smooth_slices, self.block_slices = rest[: len(terms)], rest[len(terms) :]

    def component(self, term: int, x: np.ndarray) -> np.ndarray:
        """The values of one smooth term at ``x``."""
        return self.terms[term].values(x, self.coef[self.smooth_slices[term]])

    def coef_change(self, delta: Block) -> np.ndarray:
        """How ``coef`` would move if y moved by each column, at the same prior and weights."""
        root = self._model.root
        moments = np.vstack([block.cross(delta, self.weights) for block in self._model.blocks])
        return self._units @ (root.T @ (root @ moments)) / self._y_scale

    def left_out(self) -> np.ndarray:
        """About the residual that each row would have in a fit without it."""
        chosen = 3 * sum(map(len, self._kinds.values()))  # an atom's kind, width and place
        leverage = self._model.leverage() * (1 + chosen / self.edf.sum())
        return self.residuals / np.maximum(1 - leverage, 0.3)

    def missed(self, own: slice) -> np.ndarray:
        """How far ``coef`` falls short of the truth, for a unit of each of a block's own."""
        root, ratio = self._model.root, self._model.ratio
        return self._units @ (root.T @ root[:, own] / ratio[own]) / self._y_scale

    @cached_property
    def faint_variance(self) -> np.ndarray:
        """What `covariance` adds to ``prior_variance``, for curves too faint to detect."""
        return self._y_scale**2 * faint_variance(self._model)

    def covariance(self) -> np.ndarray:
        """The mean squared error matrix of ``coef``, with the atoms taken as given."""
        total = sandwich(self._model, self._errors, self._pull, self._dependent)
        return self._units @ total @ self._units.T

    def unresolved(self, term: int, x: np.ndarray) -> np.ndarray:
        """The variance of one smooth term at ``x`` that `covariance` leaves out."""
        return self._y_scale**2 * self._unresolved[term](x)

    @cached_property
    def _unresolved(self) -> list[Unresolved]:
        return [
            Unresolved(self._model, i, covariate, self._kinds[i], self._errors)
            for i, covariate in enumerate(self._covariates, start=1)
        ]


def _first_fit(
    model: Model, covariates: list[Covariate], smooth: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Fit the smooth series. Return y as it would be if each row lay at the middle of its cell."""
    model.shrink(y, steps=8)
    binned = y
    for _ in range(2):  # rounding to cells matters only where a curve dwarfs the errors
        shift = sum(
            c.within_cells(smooth[:, j], model.coef[model.columns(j + 1)], model.noise)
            for j, c in enumerate(covariates)
        )
        if not np.any(shift):
            break
        binned = y - shift
        model.shrink(binned, steps=8)
    return binned


def fit_additive(
    smooth: np.ndarray,
    linear: np.ndarray,
    y: np.ndarray,
    blocks: Sequence[Block] = (),
    dependent: bool = False,
    guided: Sequence[int] = (),
    guides: Sequence[np.ndarray] = (),
) -> AdditiveFit:
    """Fit y = intercept + linear @ beta + a curve in each smooth column + error.

    Each curve is a smooth wavelet series plus the few local atoms that pass a test.

    Parameters
    ----------
    smooth : ndarray of shape (n, d)
        Finite covariates, none of them constant.
    linear : ndarray of shape (n, p)
        Columns of full rank, without an intercept.
    y : ndarray of shape (n,)
        The response.
    blocks : sequence of Block
        More penalised terms, used as given.
    dependent : bool
        Whether the rows are in time order, and their errors may be correlated.
    guided : sequence of int
        Linear columns whose link to the smooth ones is not to be fitted here.
    guides : sequence of ndarray of shape (d, n)
        Links that are known already: a curve in each smooth column, at each row.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x, z = rng.random((2, 500, 1))
    >>> y = 3 * (x[:, 0] > 0.5) + 2 * z[:, 0] + rng.normal(0, 0.1, 500)
    >>> fit = fit_additive(x, z, y)
    >>> jump = np.diff(fit.component(0, np.array([0.49, 0.51])))
    >>> print(jump.round(1), fit.coef[fit.linear_slice].round(1))
    [3.] [2.]
    """
    n, d = smooth.shape
    y_mean, y_scale = (y.mean(), y.std()) if np.ptp(y) else (y[0], 1.0)
    y = (y - y_mean) / y_scale
    centre, scale = linear.mean(axis=0), linear.std(axis=0)
    table = np.column_stack([np.ones(n), (linear - centre) / scale])
    fixed = Block(np.arange(n, dtype=np.int32), table, np.full(table.shape[1], -1.0))
    size = int(np.clip(min(8 * n**0.2, min(400, 2 * n) / max(d, 1)), 12, 48))
    covariates = [Covariate(x, size) for x in smooth.T]

    model = Model([fixed, *(c.block for c in covariates), *blocks], np.ones(n))
    cells = {i: c.cells for i, c in enumerate(covariates, start=1)}
    for i, shapes in confounded_shapes(model, cells, guided, guides).items():
        covariates[i - 1].widen(shapes)
        kept = np.ones(len(model.blocks[i].level), dtype=bool)
        model.revise(i, kept, shapes, np.full(shapes.shape[1], np.inf))
    y = _first_fit(model, covariates, smooth, y)
    if dependent:
        dependence = Dependence(model, y)
        kinds = add_atoms(model, y, cells, dependence.refit)
        dependence.finish()
    else:
        kinds = add_atoms(model, y, cells)
    model.shrink(y, steps=15)
    model, working, pull = clip_tails(weigh_rows(model, y), y)

    units = np.diag(np.r_[1, 1 / scale, np.ones(len(model.coef) - table.shape[1])])
    units[0, 1 : table.shape[1]] = -centre / scale
    fit = AdditiveFit(model, covariates, y, working, pull, y_scale * units, kinds, dependent)
    fit.coef[0] += y_mean
    return fit
