"""Chart geometry: one lane per label over a shared time axis, so color is never the only cue.

Horizontal positions are in columns, and vertical ones in percent of a lane's height.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from edge_ser.home.history.summaries import Summary
from edge_ser.home.insights.episodes import Episode
from edge_ser.home.insights.report import Report
from edge_ser.home.insights.trend import TREND_LABELS, Trend
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.local_time import TimeRange, to_local_datetime
from edge_ser.inference.prediction import UNCERTAIN

TREND_ZERO_Y = 67
_MIN_BAR_HEIGHT = 4  # Keeps every nonzero value visible.
# The lower bounds of the axis maxima, so that small values never fill a lane.
_MIN_SCALE_S = 60
_MIN_SCALE_SOUNDS = 5
_MIN_SCALE_ATTRIBUTE = 0.5
_MIN_SCALE_DEVIATION = 1.0
_MIN_RATED_MS = 10_000  # The mean of less speech is too noisy to plot.
_MIN_EPISODE_WIDTH = 0.01  # As a fraction of the chart's width.
_HOURS_PER_TARGET = 3  # A single hour's column is too narrow to tap.
_NAME_FORMATS = {"day": "%H:%M", "week": "%a %d", "month": "%a %d", "year": "%B"}


class Column(NamedTuple):
    summary: Summary
    name: str
    tick: str
    divisor: float  # For a month, its days of listening, which makes partial months comparable.
    baseline_s: float | None
    elapsed_fraction: float
    listening_fraction: float  # Of the elapsed time.


class TapTarget(NamedTuple):
    """Adjacent columns that link to one detail view."""

    first_index: int
    column_count: int
    name: str
    range: TimeRange
    speech_s: float
    is_past: bool


class Lanes(NamedTuple):
    """Lanes of bars with a common scale."""

    maximum: float  # The value of a full-height bar.
    heights: dict[str, list[float]]


class Line(NamedTuple):
    mean: float
    limit: float  # The axis spans from -limit to +limit.
    points: list[tuple[float, float, bool]]  # x, y, and whether it connects to the previous point.


class TrendBar(NamedTuple):
    week_index: int
    y: float
    height: float
    is_significant: bool


class Chart:
    """The columns, lanes and lines of one report."""

    def __init__(self, report: Report, episodes: Sequence[Episode]) -> None:
        self._report = report
        parts, totals = report.parts, report.total.totals
        self.day_count = report.count_listening_days()
        self.columns = list(map(self._build_column, parts, report.estimate_speech_s()))
        step = _HOURS_PER_TARGET if report.period == "day" else 1
        self.targets = [self._build_target(index, step) for index in range(0, len(parts), step)]
        speech = {
            "actual": [part.speech_s for part in parts],
            "baseline": [column.baseline_s or 0 for column in self.columns],
        }
        emotions = {
            label: [part.totals.speech_ms[label] / 1000 for part in parts]
            for label in report.labels
            if totals.speech_ms[label] and label not in ("neutral", UNCERTAIN)
        }
        sounds = {name: [part.totals.sounds[name] for part in parts] for name in totals.sounds}
        self.speech = self._build_lanes(speech, _MIN_SCALE_S)
        self.emotions = self._build_lanes(emotions, _MIN_SCALE_S)
        self.sounds = self._build_lanes(sounds, _MIN_SCALE_SOUNDS)
        self.lines = {
            name: line for name in ("arousal", "valence") if (line := self._build_line(name))
        }
        self.episodes = [
            (episode.label, *self._locate_episode(episode))
            for episode in episodes
            if not episode.mark
        ]

    def _build_column(self, summary: Summary, baseline_s: float | None) -> Column:
        (start_ms, end_ms), period = summary.range, self._report.period
        start, length_ms = to_local_datetime(start_ms), end_ms - start_ms
        tick = {
            "day": f"{start:%H}" if not start.hour % 3 else "",
            "week": f"{start:%a}",
            "month": str(start.day) if start.day % 7 == 1 else "",
            "year": f"{start:%b}"[0],
        }[period]
        elapsed = round(min(1, max(0, (get_time_ms() - start_ms) / length_ms)), 3)
        listening = elapsed and round(min(1, 1000 * summary.listening_s / (elapsed * length_ms)), 2)
        day_count = self._report.count_listening_days(summary.range) if period == "year" else 1
        name = start.strftime(_NAME_FORMATS[period])
        return Column(summary, name, tick, max(1, day_count), baseline_s, elapsed, listening)

    def _build_target(self, first_index: int, column_count: int) -> TapTarget:
        columns = self.columns[first_index : first_index + column_count]
        first, last = columns[0], columns[-1]
        time_range = TimeRange(first.summary.range.start_ms, last.summary.range.end_ms)
        speech_s = sum(column.summary.speech_s for column in columns)
        is_past = bool(first.elapsed_fraction or speech_s)
        return TapTarget(first_index, len(columns), first.name, time_range, speech_s, is_past)

    def _build_lanes(self, values: Mapping[str, Sequence[float]], min_scale: float) -> Lanes:
        rates = {
            name: [value / column.divisor for value, column in zip(lane, self.columns, strict=True)]
            for name, lane in values.items()
        }
        maximum = max([min_scale, *map(max, rates.values())])
        heights = {
            name: [rate and max(_MIN_BAR_HEIGHT, round(100 * rate / maximum, 1)) for rate in lane]
            for name, lane in rates.items()
        }
        return Lanes(maximum, heights)

    def _build_line(self, attribute: str) -> Line | None:
        means = {
            index: getattr(part.totals, attribute)
            for index, part in enumerate(self._report.parts)
            if part.totals.rated_ms >= _MIN_RATED_MS
        }
        if not means:
            return None
        limit = max(_MIN_SCALE_ATTRIBUTE, *map(abs, means.values()))
        points = [
            (index + 0.5, round(50 - 50 * mean / limit, 1), index - 1 in means)
            for index, mean in means.items()
        ]
        return Line(getattr(self._report.total.totals, attribute), limit, points)

    def _locate_episode(self, episode: Episode) -> tuple[float, float]:
        """Return the left edge and the width of `episode`, clipped to the chart."""
        (start_ms, end_ms), column_count = self._report.total.range, len(self.columns)
        left, right = (
            min(1, max(0, (time_ms - start_ms) / (end_ms - start_ms))) for time_ms in episode.range
        )
        width = max(right - left, _MIN_EPISODE_WIDTH)
        return round(column_count * left, 3), round(column_count * width, 3)


def build_trend_lanes(trend: Trend) -> dict[str, list[TrendBar]]:
    """Return the bars of each label that has data, on one scale with zero at TREND_ZERO_Y."""
    deviations = [value for week in trend.weeks for value in week.deviations.values()]
    scale = TREND_ZERO_Y / max([_MIN_SCALE_DEVIATION, *deviations])
    lanes: dict[str, list[TrendBar]] = {}
    significant_labels = {label for week in trend.weeks for label in week.significant}
    for label in sorted(TREND_LABELS, key=lambda label: label not in significant_labels):
        for index, week in enumerate(trend.weeks):
            if (deviation := week.deviations.get(label)) is None:
                continue
            max_height = TREND_ZERO_Y if deviation >= 0 else 100 - TREND_ZERO_Y
            height = round(min(max_height, max(_MIN_BAR_HEIGHT, abs(deviation) * scale)), 1)
            y = round(TREND_ZERO_Y - height, 1) if deviation >= 0 else TREND_ZERO_Y
            bar = TrendBar(index, y, height, label in week.significant)
            lanes.setdefault(label, []).append(bar)
    return lanes
