"""How much speech is usual in each hour of a segment, room by room."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edge_ser.home.history.records import Selection
from edge_ser.home.history.store import History
from edge_ser.home.insights.hour_grid import HourGrid, convert_days
from edge_ser.home.insights.segments import MIN_BASELINE_DAYS, Segment

MIN_REFERENCE_SPEECH_S = 600


class ExpectedSpeech(NamedTuple):
    hourly_s: np.ndarray  # For each hour of the segment's compared days.
    standard_error: float  # Of the square root of the ratio of actual to expected speech.
    new_rooms: list[str]  # Those with too few reference days.


def estimate_speech(
    history: History, hours: HourGrid, segment: Segment, selection: Selection, actual_s: float
) -> ExpectedSpeech | None:
    """Return a segment's usual speech, or None if its reference days have too little.

    Each room contributes its own rate for the hour of the day, while it listened. Where a room has
    no rate, its speech may have moved there from another room, or may never have been heard. So it
    counts as usual, except as far as it makes up for speech that the other rooms lack.

    Args:
        actual_s: The speech of the compared days, in all rooms of `selection`.
    """
    reference, compared = (hours.select(convert_days(days)) for days in segment)
    expected_s, unrated_s = np.zeros((2, compared.stop - compared.start))
    daily_s, daily_expected_s = np.zeros((2, len(segment.reference)))
    reference_speech_s, new_rooms = 0.0, []
    for room, listening_s in hours.listening_s_by_room.items():
        in_room = replace(selection, room=room)
        speech_s = hours.tabulate(
            _read_hourly_speech(history, hours, reference, in_room), reference
        )
        listened_s = hours.tabulate(listening_s, reference)
        reference_speech_s += speech_s.sum()
        is_established = listened_s.any(axis=1).sum() >= MIN_BASELINE_DAYS
        is_rated = listened_s.any(axis=0) & is_established
        rate = is_rated * speech_s.sum(axis=0) / np.maximum(listened_s.sum(axis=0), 1)
        hour, is_listening = hours.hour[compared], listening_s[compared] > 0
        expected_s += rate[hour] * listening_s[compared]
        if (is_unrated := is_listening & ~is_rated[hour]).any():
            unrated_s += (
                _read_hourly_speech(history, hours, compared, in_room)[compared] * is_unrated
            )
            new_rooms += [room] * (not is_established)
        is_compared = is_rated & np.isin(np.arange(24), hour[is_listening])
        daily_s += speech_s @ is_compared
        daily_expected_s += listened_s @ (rate * is_compared)
    if reference_speech_s < MIN_REFERENCE_SPEECH_S:
        return None
    if unrated_s.any():
        expected_s += unrated_s * np.clip((actual_s - expected_s.sum()) / unrated_s.sum(), 0, 1)
    # Square roots, since busy days lie much further from the mean than quiet ones can.
    is_full = daily_expected_s >= max(daily_expected_s.max() / 2, 1)
    roots = np.sqrt(daily_s[is_full] / daily_expected_s[is_full])
    day_count = max(1, len(np.unique(hours.day[compared][hours.listening_s[compared] > 0])))
    variance = roots.var() * (1 / day_count + 1 / len(roots)) if roots.size else 0
    return ExpectedSpeech(expected_s, float(variance) ** 0.5, new_rooms)


def _read_hourly_speech(
    history: History, hours: HourGrid, selected: slice, selection: Selection
) -> np.ndarray:
    """Return the seconds of speech in each of `hours`, reading only the `selected` ones."""
    days = range(hours.day[selected.start], hours.day[selected.stop - 1] + 1)
    by_quarter = history.sum_speech_by_quarter(convert_days(days), selection)
    index = np.searchsorted(hours.start_ms, list(by_quarter), "right") - 1
    return np.bincount(index, list(by_quarter.values()), len(hours.start_ms)) / 1000
