"""The search for jumps, peaks and bursts that the smooth part of a term cannot follow."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from wavelib.basis import STEP, TONE, Dictionary
from wavelib.shrinkage import Model

ROUNDS = 7
BOLD_ROUNDS = 4  # in these, a term known to be rough has its smooth part held back
MOST_ATOMS, MOST_MOVED = 800, 30  # in all, and of those that a term tries to improve in a round
LEAST_NOISE = 1e-9  # as a share of the response's variance: below it, the fit is as good as exact
VARIANTS = np.array([15, 6, 150, 15])  # how many atoms of each kind compete for one place


def stepwise(
    gram: np.ndarray, moments: np.ndarray, start: int, price: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Add and drop columns until each one kept lowers the sum of squares by its price.

    The first ``start`` columns begin in the model. Only the last ``len(price)`` may move. The
    result is a mask of the columns kept, and their coefficients.

    Examples
    --------
    >>> stepwise(np.eye(3), np.array([1.0, 2.0, 5.0]), start=2, price=np.array([9.0, 9.0]))
    (array([ True, False,  True]), array([1., 5.]))
    """
    fixed = len(moments) - len(price)
    full = np.block([[gram, moments[:, None]], [moments, 0]])
    inverse = np.linalg.inv(gram[:start, :start])
    solved = inverse @ full[:start, start:]
    rest = full[start:, start:] - full[start:, :start] @ solved
    swept = np.block([[-inverse, solved], [solved.T, rest]])[fixed:, fixed:].copy()
    keep = np.arange(len(moments)) < start
    chosen = keep[fixed:]
    # A first pass at a discount lets in the columns that pay only together, or as replacements.
    for cost in (0.25 * price, price):
        for _ in range(2 * len(price)):
            gain = swept[-1, :-1] ** 2 / np.abs(swept.diagonal()[:-1])
            profit = np.where(chosen, cost - gain, gain - cost)
            # Rounding lets the first of two equivalent columns win, whatever the row order.
            k = np.round(profit / price.max(), 5).argmax()
            if profit[k] <= 0:
                break
            column, pivot = swept[k].copy(), swept[k, k]
            swept -= np.outer(column, column / pivot)
            swept[k] = swept[:, k] = column / abs(pivot)
            swept[k, k] = -1 / pivot
            chosen[k] = not chosen[k]
    return keep, np.linalg.solve(gram[keep][:, keep], moments[keep])


class _Search:
    """The atoms of one term: the columns of block ``i`` that follow its smooth basis."""

    def __init__(self, model: Model, i: int, cells: np.ndarray) -> None:
        self.model, self.i, self.cells = model, i, cells
        self.index, self.smooth = model.blocks[i].index, len(model.blocks[i].level)
        self.counts = np.bincount(self.index)
        self.dictionary = Dictionary(cells, self.counts)
        self.atoms = self.newest = np.empty((0, 3))
        self.failed_at = np.inf

    def centred(self, table: np.ndarray) -> np.ndarray:
        return table - self.counts @ table / len(self.index)

    def threshold(self, pool: np.ndarray, elsewhere: int) -> np.ndarray:
        """The squared z-score that each atom needs: twice the log of the odds against it."""
        kind, width, _ = pool.T
        span, k = self.cells[-1], len(self.atoms)
        places = np.minimum(np.where(kind == STEP, 70, span / width), len(self.cells))
        # Atoms already found make others likelier, above all those of the same kind and width.
        alike = np.exp(-(np.log2(places[:, None] / places[:k]) ** 2) / 2)
        support = 0.1 + (kind[:, None] == kind[:k]) * alike
        np.fill_diagonal(support, 0)
        expected = 0.04 + 0.05 * elsewhere + support.sum(axis=1)
        # But what local atoms leave of a sharp feature easily passes for a tone.
        expected[kind == TONE] /= (1 + np.sum(kind[:k] != TONE) + elsewhere) ** 2
        places = places * VARIANTS[kind.astype(int)]
        return np.maximum(2 * np.log(places / expected), 6)

    def local_noise(self, residuals: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """The error variance near each centre, from differences between neighbouring rows."""
        n = len(residuals)
        means = np.bincount(self.index, residuals) / self.counts
        within = np.bincount(self.index, residuals**2) - self.counts * means**2
        between = np.diff(means) ** 2 / (1 / self.counts[1:] + 1 / self.counts[:-1])
        scatter = within + (np.r_[between[0], between] + np.r_[between, between[-1]]) / 2
        noise = self.model.noise
        totals = np.r_[0, np.minimum(scatter, 9 * noise * self.counts).cumsum()]
        rows = np.r_[0, self.counts.cumsum()]
        half = 1.5 * np.sqrt(n)
        window = np.clip(rows[self.cells.searchsorted(centres)] + [[-half], [half]], 0, n)
        local = np.diff(np.interp(window, rows, totals), axis=0) / np.diff(window, axis=0)
        return np.maximum(local[0], np.clip(1.1 * scatter.sum() / n, noise / 10, noise))

    def revise(self, residuals: np.ndarray, coef: np.ndarray, elsewhere: int, bold: bool) -> bool:
        """Choose the atoms afresh with the other terms held fixed, and update ``residuals``."""
        model, k, old = self.model, len(self.atoms), len(coef)
        block, own = model.blocks[self.i], model.columns(self.i)
        inflation = model.inflation[own].min()
        noise = model.noise * inflation
        # Clipping keeps a few outliers from passing for a peak.
        limit = (2.5 + 0.1 * k) * np.sqrt(model.noise)
        sums = np.bincount(self.index, np.clip(residuals, -limit, limit))
        sums -= self.counts * sums.sum() / len(residuals)
        # A loose screen: a raw score ignores the columns already fitted, and so understates.
        least = 1.1 * np.log(5 * len(self.cells) / (0.15 + k + 0.1 * elsewhere))
        best = self.dictionary.best(sums / np.sqrt(noise), least)
        pool = np.vstack([self.atoms, best, self.dictionary.neighbours(self.newest[:MOST_MOVED])])
        if not len(pool):
            return False

        new = self.centred(self.dictionary.evaluate(pool[k:]))
        scaled = new * np.sqrt(self.counts)[:, None]
        across = new.T * self.counts @ block.table
        gram = np.block([[model.gram[own, own], across.T], [across, scaled.T @ scaled]])
        moments = np.r_[sums @ block.table, sums @ new] + gram[:, :old] @ coef
        ratio = np.r_[model.variance[own][: self.smooth] / noise, [100 + 1 / noise] * len(pool)]
        if bold and (k > 0 or elsewhere > 2 or inflation > 2):
            ratio[:old][block.level >= 0] /= 20
        gram += np.diag(1 / ratio + 1e-10 * gram.diagonal())
        # Differences between neighbours say little about strongly correlated errors.
        local = self.local_noise(residuals, pool[:, 2]) if inflation < 2 else model.noise
        price = self.threshold(pool, elsewhere) * local * inflation
        keep, solved = stepwise(gram, moments, old, price)

        added = keep[old:]
        self.atoms, self.newest = pool[keep[self.smooth :]], pool[k:][added]
        if keep[:old].all() and not added.any():
            return False
        model.revise(self.i, keep[:old], new[:, added], solved[keep[:old].sum() :] ** 2)
        residuals -= (model.blocks[self.i].table @ solved - block.table @ coef)[self.index]
        return True


def add_atoms(
    model: Model,
    y: np.ndarray,
    cells: dict[int, np.ndarray],
    refit: Callable[[], None] | None = None,
) -> dict[int, np.ndarray]:
    """Add to a fitted, unweighted model the atoms that the data call for.

    ``cells[i]`` holds the grid position of each row of block i's table. The result holds the kind
    of each atom that now ends that table. ``refit`` is called after each round.
    """
    # The strongest term goes first, so that the order of the columns does not matter.
    strength = np.bincount(model.owner, model.coef**2 * model.gram.diagonal())
    order = sorted(cells, key=lambda i: -strength[i])
    searches = [_Search(model, i, cells[i]) for i in order if len(cells[i]) > 4]
    total = 0
    for turn in range(ROUNDS):
        # A search that found nothing rests until the other terms have lowered the noise.
        active = [search for search in searches if model.noise < 0.93 * search.failed_at]
        if not active or model.noise < LEAST_NOISE or total > min(MOST_ATOMS, len(y) / 4):
            break
        residuals = y - model.fitted()
        coefs = [model.coef[model.columns(search.i)] for search in active]
        for search, coef in zip(active, coefs, strict=True):
            changed = search.revise(residuals, coef, total - len(search.atoms), turn < BOLD_ROUNDS)
            search.failed_at = np.inf if changed else model.noise
        total = sum(len(search.atoms) for search in searches)
        model.shrink(y, steps=3)
        if refit:
            refit()
    return {i: np.empty(0) for i in cells} | {each.i: each.atoms[:, 0] for each in searches}
