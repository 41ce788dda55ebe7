"""How much correlated errors raise the sampling variance of each coefficient of a model."""

from __future__ import annotations

import numpy as np

from wavelib.inference import autocorrelation, error_correlation
from wavelib.shrinkage import Model


class Dependence:
    """Keeps a model's ``inflation`` at 1 + 2 Σ r(h) s(h), as the fit changes.

    Here r is the autocorrelation of the errors, and s that of a column. The sum stops where r first
    reaches zero. It is worked out at a few levels of each curve, and interpolated between them.
    """

    def __init__(self, model: Model, y: np.ndarray) -> None:
        self.model, self.y = model, y
        self.levels = [block.level for block in model.blocks[1:]]
        self.probes, self.persistence = [], []
        for block in model.blocks[1:]:
            last = block.level.argmax()
            probes = np.unique([0, min(2, last), last // 4, last // 2, last])
            self.probes.append(block.level[probes])
            self.persistence.append([autocorrelation(block.table[block.index, k]) for k in probes])
        # A wiggly fit hides the dependence from its residuals, so begin with a stiff one.
        model.inflation = np.full(len(model.owner), len(y) / 10)
        model.shrink(y, steps=3)
        self.refit(rounds=4)

    def _inflation(self, absorbed: np.ndarray | float = 0.0) -> np.ndarray:
        errors = error_correlation(self.y - self.model.fitted())
        errors += absorbed * (errors > 0)
        sums = np.full(len(self.model.owner), errors.sum())  # for the intercept, s is 1
        for i, level in enumerate(self.levels):
            # Atoms, and levels finer than the fit reaches, count as the finest that it does reach.
            own = self.model.columns(i + 1)
            reach = np.sort(level)[int(self.model.edf[own][: len(level)].sum() - 0.5)]
            counted = np.r_[np.minimum(level, reach), [reach] * (len(sums[own]) - len(level))]
            sums[own] = np.interp(counted, self.probes[i], self.persistence[i] @ errors)
        return np.maximum(1 + 2 * sums, 1)

    def refit(self, rounds: int = 2) -> None:
        """Update the inflation and the fit in turn."""
        for _ in range(rounds):
            self.model.inflation = self._inflation()
            self.model.shrink(self.y, steps=8)

    def finish(self) -> None:
        """Count also the share of the errors that the fit has absorbed."""
        self.refit()
        model = self.model
        intercept, *curves = np.bincount(model.owner, model.inflation * model.edf) / len(self.y)
        pairs = zip(curves, self.persistence, strict=True)
        absorbed = intercept + sum(share * each[len(each) // 3] for share, each in pairs)
        model.inflation = self._inflation(absorbed)
