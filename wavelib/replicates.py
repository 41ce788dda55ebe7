"""What repeated readings say about the noise."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wavelib import inputs


@dataclass(frozen=True)
class Comparison:
    """What the differences between readings give."""

    offsets: np.ndarray  # of each further reading from the first
    sd: float  # of the noise
    doubt: float  # the variance of log sd
    excess: float  # how much larger log sd would be if the choice of rows were ignored


def _changes(frame: pd.DataFrame, first: Hashable, label: Hashable) -> np.ndarray:
    """A further reading less the first. One typing error would swamp their variance."""
    readings = inputs.numbers(frame, first)
    change = inputs.numbers(frame, label, allow_missing=True) - readings
    if np.isfinite(change).sum() < inputs.FEWEST_ROWS:
        raise ValueError(
            f"Column {label!r} repeats {first!r} in fewer than {inputs.FEWEST_ROWS} "
            "rows, too few to estimate the noise."
        )
    size = np.abs(change - np.nanmedian(change))
    usual, spread = np.nanquantile(size, 0.9, method="lower"), np.quantile(readings, [0.1, 0.9])
    wild = size > max(10 * usual, np.ptp(spread))
    if np.ptp(spread) and np.sum(size[wild] ** 2) > np.nansum(size**2) / 3:
        row = frame.iloc[np.nanargmax(size)]
        raise ValueError(
            f"Columns {first!r} and {label!r} differ far more than noise explains in {wild.sum()} "
            f"row(s), most at index {row.name}: {row[first]} and {row[label]}. Correct those "
            f"readings, or keep the better one in {first!r} and leave {label!r} missing."
        )
    return change


def compare_readings(frame: pd.DataFrame, first: Hashable, further: list[Hashable]) -> Comparison:
    """Estimate the further readings' offsets, and the size of the noise.

    Often only the extreme readings are repeated, and those have errors of their own sign. So both
    estimates allow for each row's expected first error, which is regression to the mean.
    """
    changes = np.column_stack([_changes(frame, first, label) for label in further])
    spare, readings = np.isfinite(changes).sum(axis=1), inputs.numbers(frame, first)
    total, df = readings.var() + 1e-300, spare.sum() - len(further)
    away = np.clip(readings - readings.mean(), *3 * np.sqrt(total) * np.array([-1, 1]))
    variance = 0.0
    for _ in range(1 if np.isfinite(changes).all() else 6):
        expected = min(variance / total, 1) * (away - away.mean())
        offsets = np.nanmean(changes + expected[:, None], axis=0)
        centred = changes - offsets
        squares = np.nansum(centred**2, axis=1) - np.nansum(centred, axis=1) ** 2 / (spare + 1)
        chosen = spare / (spare + 1) @ (expected**2 - expected.var())
        variance = float(max(squares.sum() - chosen, squares.sum() / 4) / df)
    # Few pairs understate their own scatter, so it is taken to be at least that of normal errors.
    plain = squares.sum() / df + 1e-300
    doubt = max(np.sum((squares / plain - spare) ** 2) / df, 2) / (4 * df)
    return Comparison(offsets, variance**0.5, doubt, np.log(plain / (variance + 1e-300)) / 2)


def chosen_by_reading(readings: np.ndarray) -> bool:
    """Whether the rows that were read again have first readings unlike the rest.

    Their errors then seem to have a shape that the instrument's do not have.
    """
    repeats = np.isfinite(readings).sum(axis=1)
    rank = pd.Series(readings[:, 0]).rank(pct=True).to_numpy()
    repeats, signs = repeats - repeats.mean(), np.array([rank - 0.5, 2 * np.abs(rank - 0.5)])
    links = signs @ repeats  # each sign is about uniform, with variance 1 / 12
    return 12 * links @ links > 14 * repeats @ repeats
