"""A day, week, month or year in parts, with what is usual and each speaker's trend."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from typing import Any

from edge_ser.home.history.records import HOUSEHOLD, Selection
from edge_ser.home.history.store import History
from edge_ser.home.history.summaries import (
    Shares,
    Summary,
    append_uncertain,
    compute_shares,
    summarize_ranges,
)
from edge_ser.home.insights.baseline import Baseline, Comparison, SpeechComparison, compare_period
from edge_ser.home.insights.mood_history import MoodHistory
from edge_ser.home.insights.trend import (
    Trend,
    compute_trends,
    find_significant_moods,
    list_week_starts,
)
from edge_ser.home.system.local_time import (
    DAY_MS,
    QUARTER_MS,
    TimeRange,
    get_day_range,
    get_midnight_ms,
    list_day_ranges,
    split_range,
)


@dataclass(frozen=True)
class Report:
    period: str  # One of PERIODS.
    first_day: date
    next_day: date  # The first of the next period.
    selection: Selection
    labels: list[str]
    total: Summary
    parts: list[Summary]  # A day's steps, a week's or month's days, or a year's months.
    comparison: Comparison
    trends: list[Trend]
    significant_moods: dict[str | None, str]  # The label that stands out in the period, by speaker.
    mood_history: MoodHistory  # Covers the period, so `find_episodes` can reuse it.

    @classmethod
    def build(
        cls,
        day: date,
        period: str,
        history: History,
        emotions: Iterable[str],
        selection: Selection = HOUSEHOLD,
        day_step_ms: int = QUARTER_MS,
    ) -> "Report":
        """Report on the period that contains `day`.

        Args:
            period: "day", "week", "month" or "year".
            emotions: The labels that get a share even if nobody spoke with them.
            day_step_ms: The length of a day's parts, a multiple of a quarter of an hour.
        """
        first_day, next_day, ranges = _split_period(day, period, day_step_ms)
        parts = summarize_ranges(history, ranges, selection)
        total = Summary.concatenate(parts)
        week_starts = list_week_starts(first_day, next_day)
        trend_range = TimeRange(get_midnight_ms(week_starts[0]), total.range.end_ms + 7 * DAY_MS)
        mood_history = MoodHistory(history, trend_range)
        series = mood_history.compute_daily_means(selection)
        return cls(
            period,
            first_day,
            next_day,
            selection,
            # An earlier model may have had other labels.
            list(dict.fromkeys([*append_uncertain(emotions), *total.speech_s_by_label])),
            total,
            parts,
            compare_period(history, first_day, next_day, selection, total.totals),
            compute_trends(series, week_starts),
            {} if period == "day" else find_significant_moods(series, first_day, next_day),
            mood_history,
        )

    @property
    def baseline(self) -> Baseline | None:
        return self.comparison.baseline

    @property
    def baseline_note(self) -> str | None:
        """Why usual is missing or covers only a part of the period, in household wording."""
        return self.comparison.note

    @property
    def speech(self) -> SpeechComparison:
        return self.comparison.speech

    @property
    def baseline_shares(self) -> Shares:
        totals = self.baseline and self.baseline.totals
        return compute_shares(totals.speech_ms if totals else {}, self.labels)

    @property
    def sounds(self) -> dict[str, tuple[int, float | None]]:
        """The count and the usual count of each sound that has either."""
        counts, baseline = self.total.totals.sounds, self.baseline or Baseline(0)
        # Days that can't be compared count with the speech that they had.
        speech_s = (self.speech.baseline_s or 0) + self.total.speech_s - self.speech.speech_s
        return {
            name: (counts[name], baseline.estimate_sound_count(name, speech_s))
            for name in sorted({*counts, *(baseline.totals.sounds if baseline.totals else ())})
        }

    def estimate_speech_s(self) -> list[float | None]:
        """Return the usual speech of each of `parts`, or None where it can't be compared."""
        return [self.comparison.estimate_speech_s(part.range) for part in self.parts]

    def count_listening_days(self, time_range: TimeRange | None = None) -> float:
        """Return the days listened in the period or a part of it, with part days as fractions.

        For one resident, the time before they were first heard does not count.
        """
        return self.comparison.hours.count_listening_days(time_range or self.total.range)

    def to_row(self) -> dict[str, Any]:
        return {
            **self._build_row(self.total),
            "usual": self.baseline_shares,
            "usual_speech_s": self.speech.baseline_s,
            "usual_days": self.baseline and self.baseline.day_count,
            "usual_note": self.baseline_note,
            "speech_ratio": self.speech.ratio,
            "trends": [trend.to_row() for trend in self.trends],
            "parts": [self._build_row(part) for part in self.parts],
        }

    def _build_row(self, summary: Summary) -> dict[str, Any]:
        totals = summary.totals
        means = {"arousal": totals.arousal, "valence": totals.valence}
        return summary.to_row(self.labels) | {
            # Adding 0.0 turns -0.0 into 0.0.
            **{
                name: None if mean is None else round(mean, 3) + 0.0 for name, mean in means.items()
            },
            "sounds": dict(totals.sounds),
            "unknown_sounds": dict(totals.unknown_sounds),
            "speakers": {name: ms / 1000 for name, ms in totals.speech_ms_by_speaker.items()},
            "other_voices_s": totals.other_voices_ms / 1000,
            "set_aside_s": totals.excluded_ms / 1000,
        }


def _split_period(day: date, period: str, day_step_ms: int) -> tuple[date, date, list[TimeRange]]:
    """Return the period's first day, the day after its last, and its parts."""
    if period == "day":
        return day, day + timedelta(1), split_range(get_day_range(day), day_step_ms)
    if period == "year":
        months = [date(day.year + index // 12, index % 12 + 1, 1) for index in range(13)]
        edges_ms = map(get_midnight_ms, months)
        return months[0], months[-1], [TimeRange(*pair) for pair in pairwise(edges_ms)]
    if period == "week":
        first_day = day - timedelta(day.weekday())
        next_day = first_day + timedelta(7)
    else:
        first_day = day.replace(day=1)
        next_day = (first_day + timedelta(31)).replace(day=1)
    return first_day, next_day, list_day_ranges(first_day, next_day)
