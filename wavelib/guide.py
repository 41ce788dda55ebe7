"""A noisy covariate that follows an exact one closely, as an exposure follows the seasons.

A curve in time takes out the seasons, and what it leaves of a reading is noisier than the whole.
The law of the true covariate must know this, so a fit to the reading joins the other columns.
"""

from __future__ import annotations

import numpy as np

from wavelib.additive import fit_additive
from wavelib.indices import Others

LEAST_AGREEMENT = 0.03


def follows_closely(
    reading: np.ndarray, values: np.ndarray, exact: list[int], others: Others
) -> bool:
    """Whether what ``others`` leave of a reading is alike in rows near in an ``exact`` column."""
    columns, rest = others.columns - others.columns.mean(axis=0), reading - reading.mean()
    rest -= columns @ np.linalg.lstsq(columns.T @ columns, rest @ columns, rcond=1e-10)[0]
    rows, shortest = len(rest), max(2, len(rest) // 8000)
    for at in exact:
        _, place, ties = np.unique(values[:, at], return_inverse=True, return_counts=True)
        sums = np.bincount(place, rest)
        for length in shortest, 6 * shortest:  # runs of rows, which never part tied values
            runs = (ties.cumsum() - ties) // length
            totals, counts = np.bincount(runs, sums), np.bincount(runs, ties)
            pairs = counts @ counts - rows + 1
            agreement = (totals @ totals / (rest @ rest + 1e-300) - 1) * rows / pairs
            if agreement > LEAST_AGREEMENT + 3 * np.sqrt(2 / pairs):
                return True
    return False


class Guide:
    """An additive fit of a reading to the ``exact`` columns, in the reading's standard units."""

    def __init__(self, reading: np.ndarray, values: np.ndarray, exact: list[int]) -> None:
        reading = (reading - reading.mean()) / reading.std()
        fit = fit_additive(values[:, exact], values[:, :0], reading)
        self.terms = dict(zip(exact, fit.terms, strict=True))
        self.coef = {at: fit.coef[own] for at, own in zip(exact, fit.smooth_slices, strict=True)}
        self.training = reading - fit.left_out() - fit.coef[0]  # free of each row's own noise

    def curves(self, values: np.ndarray, columns: list[int]) -> np.ndarray:
        """The fit's curve in each of these columns, at each row."""
        found = np.zeros((values.shape[1], len(values)))
        for at, term in self.terms.items():
            found[at] = term.values(values[:, at], self.coef[at])
        return found[columns]

    def __call__(self, new: np.ndarray | None) -> np.ndarray:
        """The fit at ``new`` rows, or else at the training rows."""
        return self.training if new is None else self.curves(new, [*self.terms]).sum(axis=0)
