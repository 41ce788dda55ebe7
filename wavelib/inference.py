"""Standard errors that hold under unequal variances and serial dependence."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from scipy import fft, special


def cosine_covariance(scores: np.ndarray, cosines: int) -> np.ndarray:
    """The covariance of the sum of the rows of a time series, with ``cosines`` degrees of freedom.

    A sum weighted by a slow cosine has nearly the variance of the plain sum, and different cosines
    give nearly independent sums. So average their squares (Lazarus, Lewis, Stock and Watson, 2018).

    Examples
    --------
    >>> cosine_covariance(np.array([[1.0], [-1.0]]), cosines=1).round(6)
    array([[4.]])
    """
    sums = fft.dct(scores, axis=0)[1 : cosines + 1]
    return sums.T @ sums / (2 * cosines)


def persistence(scores: np.ndarray) -> float:
    """The largest correlation of a column with its own last value, kept above 0.

    Examples
    --------
    >>> persistence(np.array([[1.0], [1.0], [-1.0], [-1.0]]))
    0.25
    """
    size = np.maximum(np.sum(scores**2, axis=0), np.finfo(float).tiny)
    return float((np.sum(scores[1:] * scores[:-1], axis=0) / size).max(initial=1e-6))


def choose_cosines(scores: np.ndarray) -> int:
    """√n cosines, or fewer if that many would miss over 3% of an autoregression's variance.

    Examples
    --------
    >>> choose_cosines(np.random.default_rng(0).normal(size=(400, 2)))
    20
    """
    n, rho = len(scores), persistence(scores)
    # The first k cosines miss a share of about rho (πk / n)² / (3 (1 - rho)²).
    return int(max(min(np.sqrt(n), 0.1 * n * (1 - rho) / np.sqrt(rho)), 4))


def autocorrelation(series: np.ndarray) -> np.ndarray:
    """At lags from 1 up to a quarter of the length.

    Examples
    --------
    >>> autocorrelation(np.array([1.0, -1.0] * 6)).round(2).tolist()
    [-0.92, 0.83]
    """
    length = fft.next_fast_len(len(series) * 5 // 4 + 1, real=True)
    covariance = fft.irfft(np.abs(fft.rfft(series - series.mean(), length)) ** 2, length)
    return covariance[1 : len(series) // 4] / (covariance[0] + 1e-300)


def error_correlation(errors: np.ndarray) -> np.ndarray:
    """The `autocorrelation`, set to zero from the lag where it first reaches zero."""
    correlation = autocorrelation(errors)
    return correlation * np.cumprod(correlation > 0)


def stationary_inflation(influence: np.ndarray, correlation: np.ndarray) -> float:
    """The factor by which an `error_correlation` raises the variance of ``influence @ errors``.

    It takes the errors to be stationary, and is the floor of a `cosine_covariance`. That sees too
    little of a step or a short event, whose own residuals add up to zero.
    """
    return 1 + 2 * correlation @ autocorrelation(influence)


def least_variances(errors: np.ndarray, leverage: np.ndarray) -> np.ndarray:
    """A floor for each row's variance. If large errors are rare, as a rare outcome's are, a small
    group can easily have none, and so it borrows up to 14 rows of average variance.
    """
    squares = errors**2
    kurtosis = np.mean((squares / (squares.mean() + 1e-300)) ** 2)
    return squares.mean() * np.minimum(leverage * np.clip(2 * (kurtosis - 5), 0, 14), 1)


def critical_value(level: float, df: float = np.inf) -> float:
    """The number of standard errors on each side of an interval, from Student's t.

    Examples
    --------
    >>> round(critical_value(0.95), 2)
    1.96
    """
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, as in 0.95; got {level!r}.")
    return float(special.stdtrit(np.clip(df, 1, 1e9), (1 + level) / 2))


def coefficient_table(
    names: Sequence[Hashable],
    estimate: np.ndarray,
    covariance: np.ndarray,
    level: float = 0.95,
    df: float = np.inf,
) -> pd.DataFrame:
    """A row for each linear term: estimate, se, lower and upper.

    Examples
    --------
    >>> coefficient_table(["z"], np.array([2.0]), np.array([[0.25]])).round(2).loc["z"].tolist()
    [2.0, 0.5, 1.02, 2.98]
    """
    se = np.sqrt(np.diag(covariance))
    margin = critical_value(level, df) * se
    columns = {
        "estimate": estimate,
        "se": se,
        "lower": estimate - margin,
        "upper": estimate + margin,
    }
    return pd.DataFrame(columns, index=pd.Index(list(names), name="term"))
