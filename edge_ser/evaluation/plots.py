"""Plots that training and evaluation share. They need the `plot` extra."""

from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.figure import Figure

matplotlib.rcParams["text.parse_math"] = False  # A dollar sign in a user's label stays text.


def create_figure(width_in: float, height_in: float) -> Figure:
    """Return an empty figure in the project's style."""
    return Figure((width_in, height_in), dpi=110, layout="constrained")


def draw_heat_map(
    percent: np.ndarray, rows: Sequence[str], columns: Sequence[str], **labels: str
) -> Figure:
    """Draw `(rows, columns)` percentages as shaded cells. `labels` go to `Axes.set`."""
    figure = create_figure(3 + 0.6 * len(columns), 2 + 0.4 * len(rows))
    axes = figure.subplots()
    axes.imshow(percent, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (row, column), value in np.ndenumerate(percent):
        colour = "white" if value > 60 else "black"
        axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(columns)), columns, rotation=30, ha="right")
    axes.set_yticks(range(len(rows)), rows)
    axes.set(**labels)
    return figure


def draw_confusion_matrix(confusion: np.ndarray, labels: Sequence[str], title: str) -> Figure:
    """Draw a confusion matrix as a heat map, with each row in percent."""
    percent = 100 * confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    return draw_heat_map(
        percent, labels, labels, title=f"{title} (%)", xlabel="predicted", ylabel="true"
    )
