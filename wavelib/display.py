"""How a fitted additive model looks in a figure and in a notebook."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_labels(frame: pd.DataFrame, y: object) -> tuple[str, list[Hashable]]:
    """What `draw_terms` needs of the training data: the response's name and the time columns."""
    times = [label for label, kind in frame.dtypes.items() if kind.kind == "M"]
    return str(getattr(y, "name", None) or "the response"), times


def draw_terms(
    panels: Mapping[Hashable, tuple[pd.DataFrame, pd.Series]],
    response: str,
    times: Collection[Hashable] = (),
) -> Figure:
    """A panel for each term, from its curve and its partial residuals, both indexed by x.

    A curve has the column ``estimate``, and ``lower`` and ``upper`` if it has a band.
    The x of the terms in ``times`` is in seconds since 1970.
    """
    import matplotlib.pyplot as plt

    across = 2 if len(panels) == 4 else min(len(panels), 3)
    down = -(-len(panels) // across)
    figure = plt.figure(figsize=(min(8, 2 + 3 * across), 0.5 + 2.6 * down), layout="constrained")
    for position, (label, (curve, dots)) in enumerate(panels.items()):
        axes = figure.add_subplot(down, across, position + 1, xlabel=str(label))
        if position % across == 0:
            axes.set_ylabel(f"effect on {response}")
        if label in times:
            curve, dots = (
                part.set_axis(pd.to_datetime(part.index, unit="s")) for part in (curve, dots)
            )
            axes.tick_params("x", rotation=30)
        else:
            axes.locator_params("x", nbins=5, steps=[1, 2, 5, 10])
        axes.plot(curve.index, curve["estimate"], zorder=3)
        axes.set_xlim(axes.get_xlim())
        if "lower" in curve:
            axes.fill_between(
                curve.index, curve["lower"], curve["upper"], alpha=0.35, lw=0, zorder=2
            )
        axes.scatter(dots.index, dots, s=5, color="0.55", alpha=0.4, linewidths=0)
        heights = np.r_[
            dots.quantile([0.02, 0.98]), curve["estimate"], curve.quantile([0.1, 0.9]).stack()
        ]
        margin = 0.1 * np.ptp(heights) or 1
        axes.set_ylim(heights.min() - margin, heights.max() + margin)
    return figure


def describe(title: str, notes: list[str], tables: Mapping[str, pd.DataFrame]) -> dict[str, str]:
    """A title, notes and tables to three digits, as the text and the HTML that a notebook shows."""

    def digits(value: float) -> str:
        return f"{value:,.0f}" if 99.5 <= abs(value) < 1e6 else f"{value:#.3g}"

    text, html = "\n".join([title, *notes]), "<br>".join([f"<b>{title}</b>", *map(escape, notes)])
    for name, table in tables.items():
        if len(table):
            named = table.rename_axis(index=None, columns=name)
            text += "\n\n" + named.to_string(float_format=digits)
            html += named.to_html(float_format=digits, border=0)
    return {"text/plain": text, "text/html": f"<div>{html}</div>"}
