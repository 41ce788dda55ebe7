"""A noisy column's readings, each with the law of its own error."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft, special

from wavelib import inputs
from wavelib.likelihood import Part
from wavelib.noise import Gaussian, Laplace, NoiseLaw, Replicates
from wavelib.replicates import chosen_by_reading, compare_readings

SIZE_STEP = 1.15  # error bars are rounded to powers of this
POWERS, LEAST_POWER = {Gaussian: 2.0, Laplace: 1.0}, 0.5
POINTS = np.linspace(-16, 16, 641)  # of the table of an error's law, in standard deviations


def error_cdf(
    power: float, skew: float, count: int, sd: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Points and the distribution function there, for the mean of ``count`` centred errors.

    Each has a density like exp(-|u|^power), with the right side e^(2 skew) times as wide as the
    left. The normal, Laplace, uniform and exponential laws are members or limits of this family.
    The points do not move with the parameters, so that a likelihood is smooth in them.
    """
    lean, power = np.tanh(np.clip(skew, -4, 4)), min(power, 50)
    first, second = special.gamma(np.array([2, 3]) / power) / special.gamma(1 / power)
    mean = 2 * lean * first
    u = mean + POINTS / sd * np.sqrt(second * (1 + 3 * lean**2) - mean**2)
    width = 1 + lean * np.sign(u)
    tail = width / 2 * special.gammaincc(1 / power, np.abs(u / width) ** power)
    cdf = np.where(u < 0, tail, 1 - tail)
    if count == 1:
        return POINTS, cdf
    length, step = count * (len(POINTS) - 1), POINTS[1] - POINTS[0]
    masses = fft.irfft(fft.rfft(np.diff(cdf), length) ** count, length)
    return POINTS[0] + step * (np.arange(length) + (count + 1) / 2) / count, masses.cumsum()


class Instrument:
    """Reads one noisy column, whether its noise is fixed, given by row, or replicated.

    Each row gets a whole number, its kind, and rows of one kind share an error law. The kind is
    the number of readings averaged, or the rounded logarithm of the error bar.
    """

    def __init__(self, frame: pd.DataFrame, label: Hashable, noise: NoiseLaw | Replicates) -> None:
        self.label = label
        self.repeats: dict[Hashable, float] = {}  # each further reading's offset from the first
        self.bars: list[Hashable] = []
        self.excess = 0.0  # see `replicates.Comparison`
        self.prior: dict[str, Part] = {}  # the corrections that the data may make to the law
        if isinstance(noise, Replicates):
            self.law = self._law_of_replicates(frame, noise)
        elif noise.column is None:
            self.law = noise
        else:
            self.bars = [inputs.find_column(frame, noise.column, f"The noise of {label!r}")]
            bars = self._error_bars(frame)
            self.typical_bar = float(np.median(bars[bars > 0])) if bars.any() else 0.0
            self.law = noise.rescaled(self.typical_bar)
            self.law.column = None
        # A wrong shape matters only once sampling error is small, so more rows get more freedom.
        shapes = ["tails"] * (type(self.law) in POWERS)
        if self.repeats:
            shapes = [] if chosen_by_reading(self._all_readings(frame)) else ["tails", "skew"]
        self.prior |= dict.fromkeys(shapes, Part.of([min(len(frame) / 50_000, 0.05)]))

    def _law_of_replicates(self, frame: pd.DataFrame, noise: Replicates) -> NoiseLaw:
        further = inputs.find_columns(frame, noise.columns, f"The noise of {self.label!r}")
        found = compare_readings(frame, self.label, further)
        self.repeats = dict(zip(further, found.offsets, strict=True))
        # The prior stands for the differences' likelihood, so it is centred on their plain size.
        self.excess, self.prior["size"] = found.excess, Part.of([found.doubt], start=-found.excess)
        return noise.law(sd=found.sd)

    def _all_readings(self, frame: pd.DataFrame) -> np.ndarray:
        further = [
            inputs.numbers(frame, label, allow_missing=True) - offset
            for label, offset in self.repeats.items()
            if label in frame
        ]
        return np.column_stack([inputs.numbers(frame, self.label), *further])

    def _error_bars(self, frame: pd.DataFrame) -> np.ndarray:
        bars = inputs.numbers(frame, self.bars[0])
        if (bars < 0).any():
            raise ValueError(f"Column {self.bars[0]!r} holds a negative noise size: {bars.min()}.")
        return bars

    def read(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each row's reading, less the mean of its error, and its kind."""
        values = inputs.numbers(frame, self.label)
        if self.repeats:
            readings = self._all_readings(frame)
            return np.nanmean(readings, axis=1), np.isfinite(readings).sum(axis=1)
        if not self.bars or self.law.scale == 0:
            return values - self.law.mean, np.zeros(len(values), dtype=int)
        size = self._error_bars(frame) / self.typical_bar
        kind = np.rint(np.log(np.clip(size, 1e-3, 1e6)) / np.log(SIZE_STEP)).astype(int)
        return values - size * self.law.mean, kind

    def sd(self, kind: np.ndarray) -> np.ndarray:
        """The standard deviation of the error in rows of these kinds."""
        return self.law.sd * (1 / np.sqrt(kind) if self.repeats else SIZE_STEP**kind)

    def typical_sd(self, kind: np.ndarray) -> float:
        """The root mean square of the errors of rows of these kinds, less a few wild error bars."""
        squares = self.sd(kind) ** 2
        return np.sqrt(np.minimum(squares, np.quantile(squares, 0.95)).mean())

    def bars_tell(self, values: np.ndarray, kind: np.ndarray) -> bool:
        """Whether the error bars grow or shrink with the true value, and so are a clue to it.

        Bars that follow the readings more closely than true values could were computed from them.
        """
        if not (self.bars and np.ptp(kind)):
            return False
        rows, share = len(kind), pd.Series(values).corr(pd.Series(kind), "spearman") ** 2
        noise = (self.typical_sd(kind) / values.std()) ** 2
        return np.log(rows) / rows < share < 1 - noise + noise * np.sqrt(20 / rows)

    def cdf(
        self,
        errors: np.ndarray,
        kinds: np.ndarray,
        tails: float = 0.0,
        skew: float = 0.0,
        size: float = 0.0,
    ) -> np.ndarray:
        """The distribution function of a centred error, with a kind for each row of ``errors``.

        The other arguments are the corrections in ``prior``, each on a logarithmic scale.
        """
        errors = errors / (1 if self.repeats else SIZE_STEP ** kinds[:, None])
        if type(self.law) not in POWERS:
            return self.law.cdf(errors + self.law.mean)
        counts = kinds if self.repeats else np.ones_like(kinds)
        # The power nears its bound smoothly, since a search would stick at a corner.
        room = POWERS[type(self.law)] - LEAST_POWER
        power = LEAST_POWER + room * np.exp(tails * (1 + LEAST_POWER / room))
        for count in np.unique(counts):
            law = error_cdf(power, skew, count, np.exp(size + self.excess))
            errors[counts == count] = np.interp(errors[counts == count] / self.law.sd, *law)
        return errors

    def __repr__(self) -> str:
        source = self.bars or list(self.repeats)
        origin = f", from {', '.join(map(str, source))}" if source else ""
        return f"{type(self.law).__name__}, sd {self.law.sd:.3g}{origin}"


def read_instruments(
    frame: pd.DataFrame, noise: Any, default: list[Hashable], linear: list[Hashable]
) -> tuple[dict[Hashable, Instrument], set[Hashable]]:
    """An instrument for each noisy column, and the columns that they use up as bars or repeats."""
    if isinstance(noise, NoiseLaw | Replicates):  # one law, which must not go to its own columns
        own = noise.columns if isinstance(noise, Replicates) else noise.column
        taken = inputs.find_columns(frame, own, "noise")
        default = [label for label in default if label not in taken]
        if not default or (isinstance(noise, Replicates) and len(default) > 1):
            raise ValueError("It is unclear which column is noisy: use noise={column: law}.")
    laws = inputs.noise_laws(frame, noise, default)
    instruments = {label: Instrument(frame, label, law) for label, law in laws.items()}
    spare = {label for each in instruments.values() for label in [*each.bars, *each.repeats]}
    for label in spare.intersection([*laws, *linear]):
        raise ValueError(
            f"Column {label!r} holds error bars or replicates, and cannot be a term too."
        )
    return instruments, spare
