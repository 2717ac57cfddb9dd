"""Each speaker's mood week by week, against their own earlier months."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import takewhile
from typing import Any

from edge_ser.home.history.records import Selection
from edge_ser.home.insights.departure import DailyMeans, measure_departure
from edge_ser.home.insights.formatting import describe_mood
from edge_ser.home.insights.mood_history import MoodHistory
from edge_ser.home.insights.moods import LABELS

TREND_LABELS = LABELS
TREND_WEEKS = 12
USUAL = "usual"

SeriesBySpeaker = Mapping[str | None, Sequence[DailyMeans]]


@dataclass(frozen=True)
class TrendWeek:
    first_day: date
    deviations: dict[str, float]  # By label, in standard deviations. Empty if unknown.
    significant: tuple[str, ...]


@dataclass(frozen=True)
class Trend:
    speaker: str | None  # None is the household, while nobody is enrolled.
    weeks: list[TrendWeek]

    @property
    def description(self) -> str | None:
        """What stands out in the latest week, and for how many weeks it has."""
        # The latest week may have only just begun.
        weeks = self.weeks if self.weeks[-1].deviations else self.weeks[:-1]
        if not weeks or not (labels := weeks[-1].significant):
            return None
        week_count = len(list(takewhile(lambda week: week.significant == labels, reversed(weeks))))
        mood = describe_mood(labels[0], [self.speaker] if self.speaker else [])
        return f"{mood} for {week_count} weeks" if week_count > 1 else mood

    def to_row(self) -> dict[str, Any]:
        weeks = [
            {
                "start": week.first_day.isoformat(),
                "deviations": week.deviations,
                "significant": list(week.significant),
            }
            for week in self.weeks
        ]
        return {"speaker": self.speaker, "description": self.description, "weeks": weeks}


def list_week_starts(first_day: date, next_day: date) -> list[date]:
    """Return the Mondays of the trend for a period: its weeks up to today, and at least 12."""
    last_day = max(first_day, min(next_day - timedelta(1), date.today()))
    last_monday = last_day - timedelta(last_day.weekday())
    week_count = max(TREND_WEEKS, 1 + ((last_monday - first_day).days + 6) // 7)
    return [last_monday - timedelta(weeks=age) for age in reversed(range(week_count))]


def compute_trends(series_by_speaker: SeriesBySpeaker, week_starts: Sequence[date]) -> list[Trend]:
    """Return a trend for each speaker who has a week that can be compared."""
    trends = (
        Trend(speaker, [_measure_week(series, first_day) for first_day in week_starts])
        for speaker, series in series_by_speaker.items()
    )
    return [trend for trend in trends if any(week.deviations for week in trend.weeks)]


def find_significant_moods(
    series_by_speaker: SeriesBySpeaker, first_day: date, next_day: date
) -> dict[str | None, str]:
    """Return the label that stands out over the whole of a period, by speaker."""
    days = range(first_day.toordinal(), next_day.toordinal())
    departures = {
        speaker: measure_departure(series, days) for speaker, series in series_by_speaker.items()
    }
    return {speaker: one.label for speaker, one in departures.items() if one and one.label}


def rate_past_week(mood_history: MoodHistory, speaker: str | None) -> str | None:
    """Return the label that stands out in the last seven days, `USUAL`, or None if unknown."""
    series = mood_history.compute_daily_means(Selection(speaker)).get(speaker, [])
    today = date.today().toordinal()
    departure = measure_departure(series, range(today - 6, today + 1))
    return (departure.label or USUAL) if departure else None


def _measure_week(series: Sequence[DailyMeans], first_day: date) -> TrendWeek:
    departure = measure_departure(series, range(first_day.toordinal(), first_day.toordinal() + 7))
    if not departure:
        return TrendWeek(first_day, {}, ())
    deviations = dict(zip(LABELS, (departure.deviation.round(2) + 0.0).tolist(), strict=True))
    return TrendWeek(first_day, deviations, (departure.label,) if departure.label else ())
