"""How much correlated errors raise the sampling variance of each block of a model."""

from __future__ import annotations

import numpy as np
from scipy import fft

from wavelib.shrinkage import Model


def autocorrelation(series: np.ndarray) -> np.ndarray:
    """Of the columns together, at lags from 1 up to a quarter of their length.

    Examples
    --------
    >>> autocorrelation(np.array([[1.0], [-1.0]] * 6)).round(2).tolist()
    [-0.92, 0.83]
    """
    length = fft.next_fast_len(len(series) * 5 // 4 + 1, real=True)
    power = np.abs(fft.rfft(series - series.mean(axis=0), length, axis=0)) ** 2
    covariance = fft.irfft(power.sum(axis=1), length)
    return covariance[1 : len(series) // 4] / (covariance[0] + 1e-300)


class Dependence:
    """Keeps a model's ``inflation`` at 1 + 2 Σ r(h) s(h), as the fit changes.

    Here r is the autocorrelation of the errors, and s that of a block's coarsest columns. The sum
    stops where r first reaches zero.
    """

    def __init__(self, model: Model, y: np.ndarray) -> None:
        self.model, self.y = model, y
        curves = [autocorrelation(b.table[:, :4][b.index]) for b in model.blocks[1:]]
        self.columns = np.array([np.ones(len(y) // 4 - 1), *curves])  # first, the intercept's
        # A wiggly fit hides the dependence from its residuals, so begin with a stiff one.
        model.inflation = np.full(len(model.blocks), len(y) / 10)
        model.shrink(y, steps=3)
        self.refit(rounds=4)

    def _inflation(self, absorbed: np.ndarray | float = 0.0) -> np.ndarray:
        errors = autocorrelation((self.y - self.model.fitted())[:, None])
        return np.maximum(1 + 2 * self.columns @ ((errors + absorbed) * np.cumprod(errors > 0)), 1)

    def refit(self, rounds: int = 2) -> None:
        """Update the inflation and the fit in turn."""
        for _ in range(rounds):
            self.model.inflation = self._inflation()
            self.model.shrink(self.y, steps=8)

    def finish(self) -> None:
        """Count also the share of the errors that the fit has absorbed."""
        self.refit()
        model = self.model
        shares = model.inflation * np.bincount(model.owner, model.edf) / len(self.y)
        model.inflation = self._inflation(shares @ self.columns)
