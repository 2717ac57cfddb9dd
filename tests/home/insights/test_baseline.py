from datetime import date, timedelta

import pytest

from edge_ser.home.history.records import HOUSEHOLD, Selection
from edge_ser.home.history.store import open_history
from edge_ser.home.insights.baseline import LEARNING_NOTE, compare_speech_today
from edge_ser.home.insights.episodes import find_episodes
from edge_ser.home.insights.headline import (
    build_headline,
    build_period_headline,
    build_weekly_summary,
)
from edge_ser.home.insights.report import Report
from edge_ser.home.system.local_time import ALL_TIME
from tests.home.insights.events import (
    EMOTIONS,
    NO_LISTENING,
    make_utterances,
    query_history,
    store_day,
)

MARCH = date(2020, 3, 1)


def store_days(data_directory, days, minutes=20, room="Home", model="0123abcd", **fields):
    """Store `minutes` of speech in each day's morning, and as many in its evening."""
    for day in days:
        speeches = (make_utterances(at, minutes, every_s=3, **fields) for at in ("08:00", "19:00"))
        store_day(data_directory, day, *speeches, room=room, model=model)


def list_march_days(first, last):
    """Return the dates from one day of March 2020 to another. Those below 1 lie before it."""
    return [MARCH + timedelta(day - 1) for day in range(first, last + 1)]


def build_report(data_directory, period, day=MARCH, selection=HOUSEHOLD):
    with open_history(data_directory) as history:
        return Report.build(day, period, history, EMOTIONS, selection)


def test_headline_before_a_week_of_listening(data_directory):
    assert query_history(build_headline, data_directory) == "It has not listened in the past week."
    store_days(data_directory, range(7), minutes=5)
    assert query_history(compare_speech_today, data_directory).ratio is None
    assert query_history(build_headline, data_directory) == LEARNING_NOTE
    store_days(data_directory, [50], minutes=5)
    assert query_history(compare_speech_today, data_directory).ratio == 1
    assert query_history(build_headline, data_directory) == "Nothing stands out today."


@pytest.mark.parametrize(("until", "ratio"), [("07:00", None), ("12:00", 1), ("22:00", 0.5)])
def test_compare_speech_today_over_listened_hours(data_directory, until, ratio):
    store_days(data_directory, range(1, 9), minutes=3)
    morning = make_utterances("08:00", 3 if ratio else 0, every_s=3)
    store_day(data_directory, 0, morning, listening=("00:00", until))
    assert query_history(compare_speech_today, data_directory).ratio == ratio


def test_headline_week_with_half_the_speech(data_directory):
    store_days(data_directory, range(7, 14), minutes=10)
    store_days(data_directory, range(7), minutes=5)
    expected = "Nothing stands out today. In the past week: 50% less talk than usual."
    assert query_history(build_headline, data_directory) == expected
    assert query_history(build_weekly_summary, data_directory) == (
        "This week: 1 h 10 min of talk in 168 h of listening. 50% less talk than usual."
    )


def test_headline_quarrel_and_crying(data_directory):
    store_days(data_directory, range(14))
    assert query_history(build_headline, data_directory) == "Nothing stands out today or this week."
    crying = make_utterances("03:00", 50, "no_speech", every_s=300, sound="crying")
    store_day(
        data_directory, 0, make_utterances("12:41", 6, "angry"), crying, listening=NO_LISTENING
    )
    assert query_history(build_headline, data_directory) == (
        "Today: more tense than usual from 12:41 to 12:46 and more crying than usual."
    )
    assert "More tense than usual in 1 episode" in query_history(
        build_weekly_summary, data_directory
    )


def test_headline_includes_yesterdays_quarrel(data_directory):
    store_days(data_directory, range(14), minutes=10)
    store_day(data_directory, 1, make_utterances("12:41", 2, "angry"), listening=NO_LISTENING)
    assert query_history(build_headline, data_directory) == (
        "Nothing stands out today. In the past week: more tense than usual in 1 episode."
    )


@pytest.mark.parametrize(
    ("period", "day", "expected"),
    [
        ("day", 10, "That day: more tense than usual from 23:58 to 00:01 the next day."),
        ("day", 11, "That day: more tense than usual from 23:58 the day before to 00:01."),
        ("day", 12, "Nothing stands out that day."),
        ("day", 20, "It did not listen that day."),
        ("week", 12, "That week: more tense than usual in 1 episode."),
        ("month", 12, "Overall, that month is as usual."),
    ],
)
def test_period_headline_is_about_period_shown(data_directory, period, day, expected):
    store_days(data_directory, list_march_days(-6, 15), minutes=10)
    store_day(
        data_directory, "2020-03-10", make_utterances("23:58", 4, "angry"), listening=NO_LISTENING
    )
    report = build_report(data_directory, period, MARCH.replace(day=day))
    assert query_history(build_period_headline, data_directory, report) == expected


def test_headline_new_model_is_no_mood(data_directory):
    store_days(data_directory, range(1, 14))
    stray = make_utterances("08:00", 40, "sad", "neutral", "neutral", "neutral", every_s=3)
    store_day(data_directory, 0, stray, model="new")
    assert query_history(build_headline, data_directory) == "Nothing stands out today or this week."


def test_baseline_follows_mark_on_earlier_day(data_directory):
    store_days(data_directory, range(8), minutes=10)
    quarrel = make_utterances("12:00", 140, "angry", every_s=3)
    store_day(data_directory, 3, quarrel, listening=NO_LISTENING)
    assert query_history(compare_speech_today, data_directory).ratio == 0.5
    with open_history(data_directory) as history:
        [episode] = find_episodes(history, ALL_TIME)
        history.mark_events(episode.event_keys, "television", episode.label)
    assert query_history(compare_speech_today, data_directory).ratio == 1


def test_report_enrolment_keeps_comparable_days(data_directory):
    store_days(data_directory, list_march_days(-9, 9), minutes=4)
    store_days(data_directory, list_march_days(10, 31), minutes=2, speaker="Ann")
    report = build_report(data_directory, "month")
    assert report.estimate_speech_s() == [480] * 9 + [None] * 8 + [240] * 14
    assert (report.speech.ratio, report.speech.day_count) == (1, 23)
    assert report.baseline_note.startswith("An enrolment changed whose talk counts on 10 March")
    assert report.baseline_shares["neutral"] == 1


def test_report_first_other_voice_keeps_baseline(data_directory):
    store_days(data_directory, list_march_days(-9, 12), minutes=2, speaker="Ann")
    store_day(data_directory, "2020-03-10", make_utterances("12:00", 1, speaker="other"))
    report = build_report(data_directory, "month")
    assert (report.speech.ratio, report.speech.day_count, report.baseline_note) == (1, 12, None)


def test_report_model_change_names_cause(data_directory):
    store_days(data_directory, list_march_days(-9, 0), minutes=2)
    store_days(data_directory, list_march_days(1, 3), minutes=2, model="new")
    report = build_report(data_directory, "day", MARCH.replace(day=3))
    assert (report.speech.ratio, report.baseline.totals) == (1, None)
    assert report.baseline_note.startswith("The model changed on 1 March")


def test_count_listening_days_part_day(data_directory):
    store_days(data_directory, list_march_days(1, 2), minutes=1)
    store_day(data_directory, "2020-03-03", listening=("00:00", "06:00"))
    assert build_report(data_directory, "month").count_listening_days() == 2.25


def test_count_listening_days_quiet_hours(data_directory):
    for day in list_march_days(1, 3):
        store_day(data_directory, day, listening=("07:00", "22:00"))
    assert build_report(data_directory, "month").count_listening_days() == 3


def test_count_listening_days_before_enrolment(data_directory):
    store_days(data_directory, list_march_days(1, 7), minutes=1)
    store_day(data_directory, "2020-03-08", make_utterances("12:00", 1, speaker="Ann"))
    report = build_report(data_directory, "month", selection=Selection("Ann"))
    assert report.count_listening_days() == 0.5


@pytest.mark.parametrize(
    ("minutes_by_room", "expected"),
    [
        pytest.param({"Lounge": 10}, 1, id="kitchen_down"),
        pytest.param({"Lounge": 0, "Kitchen": 15}, 1, id="moved_to_kitchen"),
        pytest.param({"Lounge": 10, "Kitchen": 5, "Hall": 20}, 1, id="room_added"),
        pytest.param({"Lounge": 0, "Kitchen": 5, "Hall": 10}, 1, id="moved_to_added_room"),
        pytest.param({"Lounge": 0, "Kitchen": 2, "Hall": 1}, 0.2, id="quiet_with_added_room"),
    ],
)
def test_compare_speech_today_allows_for_rooms(data_directory, minutes_by_room, expected):
    store_days(data_directory, range(1, 8), minutes=10, room="Lounge")
    store_days(data_directory, range(1, 8), minutes=5, room="Kitchen")
    for room, minutes in minutes_by_room.items():
        store_days(data_directory, [0], minutes, room)
    speech = query_history(compare_speech_today, data_directory)
    assert (speech.ratio, speech.is_significant) == (expected, expected != 1)
