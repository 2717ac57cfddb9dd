"""How much speech, and which labels and sounds, are usual, and how a period compares with that."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from edge_ser.home.history.records import HOUSEHOLD, OTHER, Selection
from edge_ser.home.history.store import History
from edge_ser.home.history.totals import Totals
from edge_ser.home.insights.expected_speech import (
    MIN_REFERENCE_SPEECH_S,
    ExpectedSpeech,
    estimate_speech,
)
from edge_ser.home.insights.formatting import format_day, format_list
from edge_ser.home.insights.hour_grid import HourGrid, convert_days
from edge_ser.home.insights.segments import (
    MIN_BASELINE_DAYS,
    Segment,
    find_segments,
    list_enrolment_days,
)
from edge_ser.home.system.local_time import ALL_TIME, TimeRange, to_local_datetime

BASELINE_DAYS = 90
LEARNING_NOTE = f"It takes {MIN_BASELINE_DAYS} days with talk to learn what is usual."
_MIN_EXPECTED_S = 120  # Less than this makes a ratio meaningless.
_MIN_RELATIVE_CHANGE = 0.3
_MIN_CHANGE_S = 300
_MIN_STANDARD_ERRORS = 2


class SpeechComparison(NamedTuple):
    """The speech of the days that can be compared or, if none can, of the whole period."""

    speech_s: float
    baseline_s: float | None = None  # For the same rooms and times of listening.
    is_significant: bool = False
    day_count: float = 0  # The days of listening that `baseline_s` is for.

    @property
    def ratio(self) -> float | None:
        """1 for as much speech as usual. None if that is unknown, or if hardly any is usual yet."""
        if self.baseline_s is None or self.baseline_s < _MIN_EXPECTED_S:
            return None
        return round(self.speech_s / self.baseline_s, 2)

    def to_row(self) -> dict[str, float | None]:
        return {"speech_s": self.speech_s, "usual_s": self.baseline_s, "ratio": self.ratio}


@dataclass(frozen=True)
class Baseline:
    day_count: int  # The days with listening that it rests on.
    totals: Totals | None = None  # Of reference days with the same model. None if too few.
    compared_range: TimeRange | None = None  # The part of the period that `totals` applies to.
    compared_totals: Totals | None = None  # Of that part.

    def estimate_sound_count(self, sound: str, speech_s: float) -> float | None:
        """Return the usual count of a sound in a time that usually has `speech_s` of speech."""
        if not self.totals:
            return None
        return self.totals.sounds[sound] * 1000 * speech_s / self.totals.speech_ms.total()


@dataclass(frozen=True)
class Comparison:
    """Some whole days, against what is usual for them."""

    range: TimeRange
    hours: HourGrid  # Of those days, and of the `BASELINE_DAYS` before.
    expected_s: np.ndarray  # The usual speech in each of `hours`. NaN where it is unknown.
    speech: SpeechComparison
    baseline: Baseline | None
    is_complete: bool  # Whether the speech of every day with listening was compared.
    note: str | None  # For households: why something could not be compared.

    @property
    def listening_s(self) -> float:
        return float(self.hours.listening_s[self.hours.select(self.range)].sum())

    def estimate_speech_s(self, time_range: TimeRange) -> float | None:
        """Return the usual speech in the hours that start in `time_range`, if all are known."""
        hours = self.hours.select(time_range)
        total_s = float(self.expected_s[hours][self.hours.listening_s[hours] > 0].sum())
        return round(total_s, 1) if self.baseline and not np.isnan(total_s) else None


def compare_period(
    history: History,
    first_day: date,
    next_day: date,
    selection: Selection = HOUSEHOLD,
    totals: Totals | None = None,
) -> Comparison:
    """Compare the days from `first_day` up to `next_day` with the `BASELINE_DAYS` before them.

    Args:
        totals: Those of `selection` in these days, to save reading them again.
    """
    period = range(first_day.toordinal(), next_day.toordinal())
    return _Comparer(history, period, selection, totals).compare()


def compare_speech_today(history: History, selection: Selection = HOUSEHOLD) -> SpeechComparison:
    """Compare today's speech so far with what is usual for the times that were listened to."""
    today = date.today()
    return compare_period(history, today, today + timedelta(1), selection).speech


class _Comparer:
    def __init__(
        self, history: History, period: range, selection: Selection, totals: Totals | None
    ) -> None:
        self._history, self._period, self._selection = history, period, selection
        self._totals = {period: totals} if totals else {}
        first_heard_ms, since_ms = history.get_first_heard(), ALL_TIME.start_ms
        if selection.speaker not in (None, OTHER):  # Others' enrolments don't change their speech.
            admits = Selection(selection.speaker).admits
            first_heard_ms = {k: ms for k, ms in first_heard_ms.items() if admits("", k, None)}
            since_ms = min(first_heard_ms.values(), default=since_ms)
        days = range(period.start - BASELINE_DAYS, period.stop)
        self._hours = HourGrid(history, days, selection, since_ms)
        self._listening_days = self._hours.list_listening_days()
        self._enrolment_days = list_enrolment_days(first_heard_ms)

    def compare(self) -> Comparison:
        hours, time_range = self._hours, convert_days(self._period)
        expected_s, estimates = np.full(len(hours.day), np.nan), {}
        for segment in find_segments(self._period, self._listening_days, self._enrolment_days):
            actual_s = self._read_speech_s(segment.compared)
            if estimate := estimate_speech(
                self._history, hours, segment, self._selection, actual_s
            ):
                expected_s[hours.select(convert_days(segment.compared))] = estimate.hourly_s
                estimates[segment] = estimate
        is_listened = (hours.day >= self._period.start) & (hours.listening_s > 0)
        is_complete = not np.isnan(expected_s[is_listened]).any()
        notes = [] if is_complete else [self._explain_gap()]
        if new_rooms := sorted({room for one in estimates.values() for room in one.new_rooms}):
            notes.append(f"Usual is still being learnt for {format_list(new_rooms)}.")
        if estimates:
            speech = self._summarize_speech(estimates)
            baseline = self._read_baseline(estimates.keys(), notes)
        else:
            speech, baseline = SpeechComparison(self._read_speech_s(self._period)), None
        is_complete, note = is_complete and bool(estimates), " ".join(notes) or None
        return Comparison(time_range, hours, expected_s, speech, baseline, is_complete, note)

    def _read_totals(self, days: range) -> Totals:
        if days not in self._totals:
            [self._totals[days]] = self._history.read_totals([convert_days(days)], self._selection)
        return self._totals[days]

    def _read_speech_s(self, days: range) -> float:
        return self._read_totals(days).speech_ms.total() / 1000

    def _summarize_speech(self, estimates: Mapping[Segment, ExpectedSpeech]) -> SpeechComparison:
        """Speech is significant if it differs clearly, and by more than reference days do."""
        compared = [segment.compared for segment in estimates]
        speech_s = round(sum(map(self._read_speech_s, compared)), 3)
        baseline_s = round(sum(float(one.hourly_s.sum()) for one in estimates.values()), 1)
        day_count = sum(self._hours.count_listening_days(convert_days(days)) for days in compared)
        speech = SpeechComparison(speech_s, baseline_s, day_count=day_count)
        if speech.ratio is None:
            return speech
        errors = (
            one.standard_error * one.hourly_s.sum() / baseline_s for one in estimates.values()
        )
        return speech._replace(
            is_significant=abs(speech.ratio - 1) >= _MIN_RELATIVE_CHANGE
            and abs(speech_s - baseline_s) >= _MIN_CHANGE_S
            and abs(speech.ratio**0.5 - 1) > _MIN_STANDARD_ERRORS * math.hypot(*errors)
        )

    def _read_baseline(self, speech_segments: Collection[Segment], notes: list[str]) -> Baseline:
        """Read the usual labels and sounds of the longest segment with one model.

        If a change of model shortens the segments, this appends its explanation to `notes`.
        """
        day_count = max(
            int(np.isin(self._listening_days, one.reference).sum()) for one in speech_segments
        )
        changes_ms = self._history.list_model_changes(self._selection.room)
        model_days = {to_local_datetime(time_ms).toordinal() for time_ms in changes_ms}
        change_days = self._enrolment_days | model_days
        segments = list(find_segments(self._period, self._listening_days, change_days))
        model_day = max((day for day in model_days if day < self._period.stop), default=None)
        is_shortened = {one.compared for one in speech_segments} - {
            one.compared for one in segments
        }
        if model_day and is_shortened:
            notes.append(
                f"The model changed on {format_day(date.fromordinal(model_day))}, so usual "
                "emotions and sounds are learnt again."
            )
        longest = max(segments, key=lambda segment: len(segment.compared), default=None)
        if not longest or self._read_speech_s(longest.reference) < MIN_REFERENCE_SPEECH_S:
            return Baseline(day_count)
        usual, actual = map(self._read_totals, longest)
        return Baseline(day_count, usual, convert_days(longest.compared), actual)

    def _explain_gap(self) -> str:
        """Name the enrolment that restarted the baseline, if there was one to restart."""
        causes = [
            day
            for day in self._enrolment_days
            if day < self._period.stop
            and self._listening_days.searchsorted(day) >= MIN_BASELINE_DAYS
        ]
        if not causes:
            return LEARNING_NOTE
        day = format_day(date.fromordinal(max(causes)))
        return f"An enrolment changed whose talk counts on {day}, so usual is learnt again."
