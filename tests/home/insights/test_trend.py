from datetime import date, timedelta

import pytest

from edge_ser.home.history.store import open_history
from edge_ser.home.insights.episodes import find_episodes
from edge_ser.home.insights.headline import build_period_headline, build_weekly_summary
from edge_ser.home.insights.report import Report
from edge_ser.home.system.local_time import get_day_range
from tests.home.insights.events import EMOTIONS, make_subdued_utterances, query_history, store_day

MARCH = date(2020, 3, 1)


def store_morning(data_directory, day, rng, sadness=0, sad_minutes=10):
    """Store 10 minutes of Ann's speech, of which the last `sad_minutes` are shifted."""
    ordinary = make_subdued_utterances("08:00", 10 - sad_minutes, rng, speaker="Ann")
    shifts, start = {"sad": sadness, "neutral": -sadness / 2}, f"08:{10 - sad_minutes}"
    sad = make_subdued_utterances(start, sad_minutes, rng, shifts, speaker="Ann")
    store_day(data_directory, day, ordinary, sad)


def test_trend_slow_decline_is_not_absorbed(data_directory, rng):
    for offset in range(-40, 31):
        store_morning(data_directory, MARCH + timedelta(offset), rng, max(0, offset / 15))
    with open_history(data_directory) as history:
        report = Report.build(MARCH, "month", history, EMOTIONS)
        assert build_period_headline(history, report) == "That month: lower than usual for Ann."
        [episode] = find_episodes(history, get_day_range(MARCH + timedelta(30)))
    [trend] = report.trends
    deviations = [week.deviations["sad"] for week in trend.weeks[-5:]]
    assert deviations == sorted(deviations)
    assert trend.description in [
        f"lower than usual for Ann for {count} weeks" for count in (3, 4, 5)
    ]
    assert episode.description == "lower than usual for Ann"


@pytest.mark.parametrize(("sad_minutes", "is_low"), [(0, False), (2, True)])
def test_weekly_summary_fifth_of_speech_sad(data_directory, rng, sad_minutes, is_low):
    for age in range(21):
        store_morning(data_directory, age, rng, 2, sad_minutes * (age < 7))
    summary = query_history(build_weekly_summary, data_directory)
    assert ("Lower than usual for Ann" in summary) == is_low
    assert ("Nothing stands out" in summary) != is_low


def test_weekly_summary_names_only_given_speakers(data_directory, rng):
    for age in range(15):
        store_morning(data_directory, age, rng, 3 * (age < 7))
    assert "Ann" in query_history(build_weekly_summary, data_directory)
    assert "Ann" not in query_history(build_weekly_summary, data_directory, speakers=["Bob"])
