"""The timeline plot of an analysis. It needs the `plot` extra."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MultipleLocator

from edge_ser.analysis.turn import Turn
from edge_ser.inference.prediction import UNCERTAIN
from edge_ser.support.text import escape_unprintable

if TYPE_CHECKING:
    from edge_ser.analysis.result import Analysis

# The listener's page uses the same hues. They are Okabe and Ito's, for colour-blind readers.
_LABEL_COLOURS = {
    "angry": "#d55e00",
    "happy": "#e69f00",
    "sad": "#1f6fb2",
    "fearful": "#cc79a7",
    "disgusted": "#009e73",
    "surprised": "#7cc6f0",
    "neutral": "#8d9aa9",
    UNCERTAIN: "#d3d7dc",
}
_OTHER_LABEL_COLOURS = "#882255", "#999933", "#332288", "#44aa99", "#661100", "#aa4499"
_SPEAKER_COLOURS = "#222222", "#8e44c9", "#0f8b8d", "#8c6d1f", "#c2185b", "#3949ab"
_MAX_UNBINNED_S = 600  # Beyond this, a turn is too narrow to see.
_BIN_COUNT = 120
_LANE_HEIGHT = 0.8
_MAX_LANES = 20
_TICK_INTERVALS_S = 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 86_400


@matplotlib.rc_context({"text.parse_math": False})  # A dollar sign in a name stays text.
def draw_timeline(analysis: "Analysis") -> Figure:
    """Draw a lane for each speaker, coloured by label, above a graph of each attribute."""
    groups = list(analysis.group_speech_by_speaker().items())[:_MAX_LANES]
    heights = [0.3 + 0.55 * max(1, len(groups)), *[1.3] * len(analysis.attribute_scales)]
    figure = Figure((12, 1 + sum(heights)), dpi=120, layout="constrained")
    lanes, *graphs = figure.subplots(
        len(heights), sharex=True, squeeze=False, height_ratios=heights
    )[:, 0]
    colours = _assign_colours(analysis)
    bin_s = analysis.duration_s / _BIN_COUNT
    is_binned = analysis.duration_s > _MAX_UNBINNED_S
    names = [escape_unprintable(speaker or "unknown")[:40] for speaker, _ in groups]
    lanes.set_yticks(range(0, -len(groups), -1), names, fontweight="bold")
    lanes.set_ylim(0.4 - max(1, len(groups)), 0.6)
    lanes.tick_params(axis="y", length=0)
    for row, ((_, turns), colour) in enumerate(zip(groups, cycle(_SPEAKER_COLOURS))):
        lanes.get_yticklabels()[row].set_color(colour)
        if is_binned:
            _draw_binned_lane(lanes, -row, turns, colours, bin_s)
        else:
            _draw_lane(lanes, -row, turns, colours)
        for axes, attribute in zip(graphs, analysis.attribute_scales, strict=True):
            _draw_attribute(axes, turns, attribute, colour, analysis.duration_s)
    for axes, (name, scale) in zip(graphs, analysis.attribute_scales.items(), strict=True):
        margin = 0.05 * (scale.highest - scale.lowest)
        axes.set(ylabel=name, ylim=(scale.lowest - margin, scale.highest + margin))
        axes.axhline((scale.lowest + scale.highest) / 2, color="0.8", linewidth=0.8, zorder=0)
    for axes in lanes, *graphs:
        axes.spines[["top", "right"]].set_visible(False)
    _format_time_axis([lanes, *graphs][-1], analysis.duration_s)
    title = escape_unprintable(analysis.path.name) if analysis.path else ""
    lanes.set_title(title + f"   (bars: share of each {bin_s:.0f} s)" * is_binned, loc="left")
    if colours:
        handles = [Patch(color=c, label=escape_unprintable(label)) for label, c in colours.items()]
        figure.legend(handles=handles, loc="outside lower center", ncols=8, frameon=False)
    return figure


def _assign_colours(analysis: "Analysis") -> dict[str, str]:
    """Return a colour for each label that occurs, with the emotions first."""
    present = {turn.label for turn in analysis.turns}
    others = [label for label in analysis.labels if label not in _LABEL_COLOURS]
    colours = dict(zip(others, cycle(_OTHER_LABEL_COLOURS))) | _LABEL_COLOURS
    return {label: colour for label, colour in colours.items() if label in present}


def _draw_lane(axes: Axes, y: float, turns: Sequence[Turn], colours: dict[str, str]) -> None:
    axes.broken_barh(
        [(turn.start_s, turn.end_s - turn.start_s) for turn in turns],
        (y - _LANE_HEIGHT / 2, _LANE_HEIGHT),
        facecolors=[colours[turn.label] for turn in turns],
    )


def _draw_binned_lane(
    axes: Axes, y: float, turns: Sequence[Turn], colours: dict[str, str], bin_s: float
) -> None:
    """Stack each label's share of each bin, so that the height shows speaking time."""
    edges_s = np.arange(_BIN_COUNT + 1) * bin_s
    shares = {label: np.zeros(_BIN_COUNT) for label in colours}
    for turn in turns:
        shares[turn.label] += np.diff(np.clip(edges_s, turn.start_s, turn.end_s)) / bin_s
    scale = _LANE_HEIGHT / np.maximum(sum(shares.values()), 1)  # Windows may overlap.
    bottom = np.full(_BIN_COUNT, y - _LANE_HEIGHT / 2)
    for label, share in shares.items():
        top = bottom + share * scale
        axes.stairs(top, edges_s, baseline=bottom, fill=True, color=colours[label], linewidth=0)
        bottom = top


def _draw_attribute(
    axes: Axes, turns: Sequence[Turn], attribute: str, colour: str, duration_s: float
) -> None:
    """Draw a dot for each turn, and a moving average that breaks where the speaker is silent."""
    starts_s, ends_s, values = np.array(
        [(turn.start_s, turn.end_s, turn.attributes[attribute]) for turn in turns]
    ).T
    times_s, bandwidth_s = (starts_s + ends_s) / 2, max(duration_s / 70, 3)
    size, alpha = (3, 0.15) if duration_s > _MAX_UNBINNED_S else (12, 0.45)
    axes.scatter(times_s, values, s=size, color=colour, alpha=alpha, linewidths=0)
    grid_s = np.linspace(times_s.min(), times_s.max(), 300)
    means = np.full(len(grid_s), np.nan)
    for index, time_s in enumerate(grid_s):
        distances = np.abs(times_s - time_s) / bandwidth_s
        if distances.min() < 2:
            weights = np.exp(-(distances**2) / 2) * (ends_s - starts_s)
            means[index] = np.average(values, weights=weights)
    axes.plot(grid_s, means, color=colour, linewidth=1.6)


def _format_time_axis(axes: Axes, duration_s: float) -> None:
    has_hours = duration_s >= 3600

    def format_time(time_s: float, _: object) -> str:
        return "{}:{:02}".format(*divmod(round(time_s / 60 if has_hours else time_s), 60))

    interval_s = next((s for s in _TICK_INTERVALS_S if duration_s / s <= 12), duration_s / 12)
    axes.xaxis.set_major_locator(MultipleLocator(interval_s))
    axes.xaxis.set_major_formatter(format_time)
    axes.set(xlim=(0, max(duration_s, 1)), xlabel="time (h:mm)" if has_hours else "time (m:ss)")
