"""Turn what users pass into checked numbers, or say which column is wrong and why."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy.linalg import qr
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from wavelib.noise import NoiseLaw, NoNoise, Replicates

FEWEST_ROWS = 10
DATE_AS_TEXT = r"\s*\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b(?![.,]\d)"
NUMBER_AS_TEXT = r"\s*[<>]?\s*[-+−(]?[$€£]?\s*[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s*[%$€£)]?\s*"


def _plain(values: Any, dimensions: int) -> bool:
    """Whether this is an array that scikit-learn's slower validation would pass unchanged."""
    floats = type(values) is np.ndarray and values.dtype == float
    return floats and values.ndim == dimensions and values.size > 0


def _as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.Series):
        return X.to_frame()
    if not isinstance(X, pd.DataFrame):
        table = X if _plain(X, 2) else check_array(X, dtype=None, ensure_all_finite=False)
        return pd.DataFrame(table, copy=False)
    if X.columns.has_duplicates:
        raise ValueError(
            f"X has more than one column named {X.columns[X.columns.duplicated()][0]!r}."
        )
    if X.empty:
        raise ValueError(f"X is empty: it has {len(X)} rows and {X.shape[1]} columns.")
    return X


def training_frame(model: Any, X: Any) -> pd.DataFrame:
    """Read the X of `fit`, and record its columns on the model. An array's are 0, 1, 2, ..."""
    frame = _as_frame(X)
    if len(frame) < FEWEST_ROWS:
        raise ValueError(
            f"Too few rows: X has {len(frame)} sample(s), and a fit needs at least {FEWEST_ROWS}."
        )
    model.columns_ = list(frame.columns)
    model.n_features_in_ = frame.shape[1]
    vars(model).pop("feature_names_in_", None)
    if all(isinstance(label, str) for label in frame.columns):
        model.feature_names_in_ = np.array(frame.columns, dtype=object)
    return frame


def prediction_frame(model: Any, X: Any, needed: Sequence[Hashable] | None = None) -> pd.DataFrame:
    """Read the X of `predict`: a DataFrame's columns by label, an array's by position.

    ``needed`` lists the training columns that must be there: all of them by default.
    """
    check_is_fitted(model)
    frame = _as_frame(X)
    needed = model.columns_ if needed is None else list(needed)
    fitted_on_array = model.columns_ == list(range(model.n_features_in_))
    if not isinstance(X, pd.DataFrame | pd.Series) or fitted_on_array:
        for labels in (model.columns_, needed):
            if frame.shape[1] == len(labels):
                return frame if set(frame) == set(labels) else frame.set_axis(labels, axis=1)
        raise ValueError(
            f"X has {frame.shape[1]} features, but {type(model).__name__} is expecting "
            f"{model.n_features_in_} features as input."
        )
    if missing := [label for label in needed if label not in frame]:
        raise ValueError(f"X is missing the column(s) {missing}, which the model was fitted on.")
    return frame


def find_column(frame: pd.DataFrame, key: Any, option: str) -> Hashable:
    """The label of the column that an option names by label or by position."""
    if isinstance(key, Hashable) and key in frame.columns:
        return key
    if isinstance(key, Integral) and -frame.shape[1] <= int(key) < frame.shape[1]:
        return frame.columns[int(key)]
    raise ValueError(
        f"{option} names the column {key!r}, which does not exist. "
        f"The columns of X are {list(frame.columns)}."
    )


def find_columns(frame: pd.DataFrame, keys: Any, option: str) -> list[Hashable]:
    """The same for None, one column or several."""
    if keys is None:
        return []
    several = isinstance(keys, Iterable) and not isinstance(keys, str)
    labels = [find_column(frame, key, option) for key in (keys if several else [keys])]
    if len(set(labels)) < len(labels):
        raise ValueError(f"{option} names a column twice: {labels}.")
    return labels


def _holds_text(values: pd.Series) -> bool:
    if values.dtype == object:
        return any(isinstance(value, str) for value in values)
    return types.is_string_dtype(values.dtype)


def _refuse_false_labels(values: pd.Series, name: str) -> None:
    """Numbers with a stray "n/a", dates and misspelt labels must not turn into categories."""
    labels = pd.Series(values.dropna().unique()).astype(str)
    escape = "If these are the labels that you mean, convert the column with .astype('category')."
    if labels.str.match(DATE_AS_TEXT).mean() >= 0.5:
        raise ValueError(
            f"{name} holds dates as text, such as {labels[0]!r}. Convert it with "
            f"pandas.to_datetime, or parse_dates= of pandas.read_csv. {escape}"
        )
    if labels.str.fullmatch(NUMBER_AS_TEXT).mean() >= 0.5:
        unreadable = labels[pd.to_numeric(labels, errors="coerce").isna()]
        example = (unreadable if len(unreadable) else labels).iloc[0]
        raise ValueError(
            f"{name} holds numbers as text, such as {example!r}. Convert it to numbers: see "
            f"decimal=, thousands= and na_values= of pandas.read_csv. {escape}"
        )
    tidy = labels.str.normalize("NFKC").str.strip().str.casefold()
    if tidy.duplicated().any():
        twins = labels[tidy == tidy[tidy.duplicated()].iloc[0]].tolist()
        raise ValueError(f"{name} spells one label in several ways: {twins}. {escape}")


def _refuse_rows(bad: np.ndarray, values: pd.Series, name: str, cause: str) -> None:
    if bad.any():
        advice = "That is every row." if bad.all() else "Remove or fill those rows."
        raise ValueError(
            f"{name} contains {cause} in {bad.sum()} row(s), first at index "
            f"{values.index[bad.argmax()]}. {advice}"
        )


def _as_floats(values: pd.Series, name: str) -> np.ndarray:
    if isinstance(values.dtype, pd.CategoricalDtype) or _holds_text(values):
        if not isinstance(values.dtype, pd.CategoricalDtype):
            _refuse_false_labels(values, name)
        raise ValueError(
            f"{name} holds text or categories, such as {values.iloc[0]!r}, where numbers are "
            "needed. Categories can only be exact linear terms: see the option linear=."
        )
    if types.infer_dtype(values) in ("datetime64", "datetime", "date"):
        values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, tz="UTC")
    if types.is_timedelta64_dtype(values):
        values = values.dt.total_seconds()
    if types.is_complex_dtype(values):
        raise ValueError(f"Complex data not supported: {name} holds complex numbers.")
    return values.to_numpy(dtype=float, na_value=np.nan)


def _as_numbers(values: pd.Series, name: str, allow_missing: bool = False) -> np.ndarray:
    result = values.to_numpy() if values.dtype == float else _as_floats(values, name)
    if not np.isfinite(result).all():
        _refuse_rows(np.isinf(result), values, name, "infinity")
        if not allow_missing:
            _refuse_rows(np.isnan(result), values, name, "NaN (a missing value)")
    return result


def numbers(frame: pd.DataFrame, label: Hashable, *, allow_missing: bool = False) -> np.ndarray:
    """One column as finite floats, not to be written to. Times become seconds since 1970."""
    return _as_numbers(frame[label], f"Column {label!r}", allow_missing)


def matrix(frame: pd.DataFrame, labels: Sequence[Hashable]) -> np.ndarray:
    """Several columns as finite floats, each contiguous in memory."""
    result = np.empty((len(frame), len(labels)), order="F")
    for position, label in enumerate(labels):
        result[:, position] = numbers(frame, label)
    return result


def refuse_constant(values: np.ndarray, labels: Sequence[Hashable]) -> None:
    """Stop at a column of a training matrix that does not vary beyond rounding error."""
    for column, label in zip(values.T, labels, strict=True):
        if np.ptp(column) <= 4 * np.spacing(abs(column[0])):
            raise ValueError(f"Column {label!r} is constant, so it has no effect to estimate.")


def response(y: Any, rows: int) -> np.ndarray:
    """The response as finite floats, matched to the rows of X by position."""
    if y is None:
        raise ValueError("The estimator requires y to be passed, but the target y is None.")
    if _plain(y, 1) and len(y) == rows and np.isfinite(y).all():
        return y
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not isinstance(y, pd.Series):
        y = pd.Series(column_or_1d(y, warn=True), copy=False)
    if len(y) != rows:
        raise ValueError(f"X and y have unequal lengths: {rows} rows and {len(y)} values.")
    return _as_numbers(y, "The response y")


def noise_laws(frame: pd.DataFrame, noise: Any, default: Sequence[Hashable]) -> dict[Hashable, Any]:
    """Map each noisy column to its law. A single law goes to all of the ``default`` columns."""
    if isinstance(noise, Mapping):
        laws = dict(zip(find_columns(frame, list(noise), "noise"), noise.values(), strict=True))
    else:
        laws = dict.fromkeys(default, noise)
    noisy = {}
    for label, law in laws.items():
        law = NoNoise() if law is None else law
        if not isinstance(law, NoiseLaw | Replicates):
            raise ValueError(
                f"The noise of column {label!r} must be a law such as Laplace(sd=0.1), or None; "
                f"got {law!r}. Give several laws as a mapping from column to law."
            )
        if isinstance(law, Replicates) or law.scale > 0:
            noisy[label] = law
    return noisy


def refuse_excess_noise(readings: np.ndarray, noise_sd: float, label: Hashable) -> None:
    """Var W = Var X + Var δ, so the noise cannot exceed the spread of the readings."""
    spread = readings.std(ddof=1)
    if noise_sd >= spread:
        raise ValueError(
            f"The noise of column {label!r} (sd {noise_sd:.3g}) is larger than the spread of its "
            f"readings (sd {spread:.3g}), which leaves nothing for the true values. "
            "Check the size and the units of the noise."
        )


class LinearTerms:
    """The linear columns as a matrix. A category is measured against the first of its column."""

    def __init__(self, frame: pd.DataFrame, labels: Sequence[Hashable]) -> None:
        self.labels = list(labels)
        self.categories: dict[Hashable, pd.Index] = {}
        self.names: list[Hashable] = []
        for label in labels:
            values = frame[label]
            if isinstance(values.dtype, pd.CategoricalDtype):
                self.categories[label] = values.cat.remove_unused_categories().cat.categories
            elif _holds_text(values):
                _refuse_false_labels(values, f"Column {label!r}")
                self.categories[label] = pd.Index(sorted(values.dropna().unique(), key=str))
            else:
                self.names.append(label)
                continue
            if len(self.categories[label]) == 1:
                raise ValueError(f"Column {label!r} is constant, so it has no effect to estimate.")
            self.names += [f"{label}[{category}]" for category in self.categories[label][1:]]
        most = min(len(frame) - 3, 1000, 2**28 // len(frame))
        if len(self.names) > most:
            counts = {label: len(found) for label, found in self.categories.items()}
            raise ValueError(
                f"Too many linear terms: {len(self.names)}, where {len(frame)} rows allow at most "
                f"{most}." + (f" Categories by column: {counts}." if counts else "")
            )

    def design(self, frame: pd.DataFrame) -> np.ndarray:
        """One column for each of ``names``."""
        result = np.empty((len(frame), len(self.names)), order="F")
        columns = iter(result.T)
        for label in self.labels:
            if label not in self.categories:
                next(columns)[:] = numbers(frame, label)
                continue
            values, known = frame[label], self.categories[label]
            _refuse_rows(
                values.isna().to_numpy(), values, f"Column {label!r}", "NaN (a missing value)"
            )
            codes = known.get_indexer(values)
            if (codes < 0).any():
                raise ValueError(
                    f"Column {label!r} has the category {values.iloc[codes.argmin()]!r}, which was "
                    f"not seen in training. The known ones are {list(known)}."
                )
            for code in range(1, len(known)):
                next(columns)[:] = codes == code
        return result


def refuse_collinear(values: np.ndarray, names: Sequence[Hashable]) -> None:
    """Stop at the first column that is constant, or a linear function of those before it."""
    refuse_constant(values, names)
    if len(names) < 2:
        return
    centred = values - values.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=0)
    triangle = qr(centred, mode="raw", overwrite_a=True, check_finite=False)[1]
    for last in np.flatnonzero(np.abs(np.diag(triangle)) < 1e-6).tolist():
        weights = np.linalg.solve(triangle[:last, :last], triangle[:last, last])
        others = [names[position] for position in range(last) if abs(weights[position]) > 1e-5]
        raise ValueError(
            f"Column {names[last]!r} is collinear with {others}, so their effects cannot be told "
            "apart. Remove one of them."
        )
