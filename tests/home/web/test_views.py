"""The content of the views, for a stored history."""

import re
from datetime import date, timedelta
from html import unescape

import numpy as np
import pytest

from edge_ser.home.web.views.filters import format_signed

from ..insights.events import make_subdued_utterances, make_utterances, store_day
from .site import DAY, extract_text


def extract_bar_heights(response, label):
    lane = re.search(rf'<svg class="bars[^>]*data-label="{label}".*?</svg>', response.text, re.S)
    return [float(height) for height in re.findall(r'height="([\d.]+)"', lane[0])]


def extract_headline(response):
    return re.search(r'<p id="headline">(.*?)</p>', response.text, re.S)[1]


def test_chart_bars_proportional_to_time(client, data_directory):
    quarrel = make_utterances("11:00", 10, "angry", every_s=3)
    store_day(data_directory, "2020-02-05", make_utterances("10:00", 30), quarrel)
    store_day(data_directory, "2020-02-08", make_utterances("10:00", 0.1, "angry", every_s=3))
    wednesday, saturday = extract_bar_heights(client.get(f"/week?date={DAY}"), "angry")
    assert wednesday == 100 and 0 < saturday < 5


def test_month_with_half_of_baseline_speech(client, data_directory):
    for offset in range(-7, 4):
        utterances = make_utterances("10:00", 20 if offset < 0 else 10, every_s=3)
        store_day(data_directory, date(2020, 2, 1) + timedelta(offset), utterances)
    response = client.get(f"/month?date={DAY}")
    assert "10 min of talk per day of listening 50% of the usual 20 min" in extract_text(response)
    assert "from 7 earlier days" in extract_text(response)
    assert "less talk than usual" in extract_headline(response)
    report = client.get(f"/api/month?date={DAY}").json
    assert (report["speech_s"], report["usual_speech_s"], report["usual_days"]) == (2400, 4800, 7)
    assert (report["arousal"], report["parts"][9]["arousal"]) == (-0.1, None)
    assert "of the usual" not in extract_text(client.get("/day?date=2020-01-26"))


def test_daily_speech_excludes_days_before_enrolment(client, data_directory):
    for day in range(3, 10):
        utterances = make_utterances("00:00", 8, every_s=3, speaker="Ann" if day > 7 else "Bob")
        store_day(data_directory, date(2020, 2, day), utterances)
    text = extract_text(client.get(f"/week?date={DAY}&speaker=Ann"))
    assert "8 min of talk per day of listening" in text


def test_empty_view_has_no_chart(client):
    response = client.get("/")
    assert "Nothing yet" in response.text and "<svg" not in response.text


def test_headline_describes_displayed_period(client, data_directory):
    store_day(data_directory, 1, make_utterances("19:41", 20, "angry"))
    headline = extract_headline(client.get(f"/day?date={date.today() - timedelta(1)}"))
    assert "tense" in headline.lower() and "today" not in headline.lower()


def test_lasting_mood_shown_with_trend(client, data_directory):
    random = np.random.default_rng(0)
    for age_days in range(0, 100, 2):
        shifts = {"sad": 2} if age_days < 20 else {}
        utterances = make_subdued_utterances("00:00", 5, random, shifts, speaker="Ann")
        store_day(data_directory, age_days, utterances)
    for view in "day", "week":
        response = client.get(f"/{view}")
        assert "lower than usual for ann" in extract_headline(response).lower()
        assert re.search(r'class="trend".*?data-label="(\w+)"', response.text)[1] == "sad"
    episode_pattern = r"Lower than usual for Ann\. (Possible|Likely|Very likely) · \d+ min long"
    assert re.search(episode_pattern, extract_text(response))


def test_speaker_filter(client, data_directory):
    name = "<i>Zoë & co"
    store_day(
        data_directory,
        DAY,
        make_utterances("10:00", 5, speaker=name),
        make_utterances("11:00", 5, "happy", speaker="Bob"),
        make_utterances("11:05", 0.25, "no_speech", sound="laughter", speaker="Bob"),
        make_utterances("20:00", 50, "angry", speaker="other"),
    )

    def get_text(path="/day", **query):
        return extract_text(client.get(path, query_string={"date": DAY, **query}))

    household = get_text()
    assert f"Residents {name} (forgotten) Bob (forgotten) Other voices" in household
    assert "6 min of talk" in household and "30 min of other voices" in household
    assert "Bob · 5 min long · 3 min of speech · 3 laughs" in household
    assert "Laughter 3 times" in household and "Tense" not in household
    assert "3 min of talk" in get_text(speaker=name) and "Cheerful" not in get_text(speaker=name)
    assert "Tense, 20:00 to 20:49" in get_text(speaker="other")
    assert "Later events" in get_text("/events")
    assert "Later events" not in get_text("/events", speaker="Bob")
    assert client.get(f"/api/day?date={DAY}").json["speakers"] == {name: 180, "Bob": 180}
    assert len(client.get("/api/events?speaker=Bob").text.splitlines()) == 63


@pytest.mark.parametrize("view", ["day", "week", "month", "year", "events"])
def test_links_keep_filters(client, data_directory, view):
    store_day(
        data_directory, DAY, make_utterances("19:41", 20, "angry", speaker="Ann"), room="Hall"
    )
    html = client.get(f"/{view}?date={DAY}&speaker=Ann&room=Hall").text
    html = re.sub(r'<nav id="(people|room-filter)".*?</nav>', "", html, flags=re.S)
    urls = re.findall(r'href="((?:day|week|month|year|events)[^"]*)', html)
    assert len(urls) > 6
    assert [url for url in urls if "speaker=Ann&amp;room=Hall" not in url] == []


def test_episode_across_midnight_shows_dates_and_length(client, data_directory):
    store_day(data_directory, "2020-02-02", make_utterances("23:50", 10, "angry"))
    store_day(data_directory, DAY, make_utterances("00:00", 10, "angry"))
    text = extract_text(client.get(f"/day?date={DAY}"))
    assert "Tense, Sun 2 Feb, 23:50 to Mon 3 Feb, 00:09" in text and "20 min long" in text


def test_month_lists_episodes(client, data_directory):
    store_day(data_directory, DAY, make_utterances("19:41", 5, "angry"))
    text = extract_text(client.get(f"/month?date={DAY}&episodes=all"))
    assert "Tense, Mon 3 Feb, 19:41 to 19:45" in text


def test_events_list_shows_each_date(client, data_directory):
    for day in DAY, "2020-02-05":
        store_day(data_directory, day, [(0, "sad", {})])
    text = extract_text(client.get(f"/events?from={DAY}"))
    assert "Mon 3 Feb 2020 00:00:00 Sad 3.0 s Wed 5 Feb 2020 00:00:00" in text


def test_sound_of_unknown_source_shown_apart(client, data_directory):
    laughter = make_utterances("20:00", 0.25, "no_speech", sound="laughter", is_source_unknown=True)
    store_day(data_directory, DAY, make_utterances("10:00", 1, speaker="Ann"), laughter)
    for speaker in "", "Ann":
        text = extract_text(client.get(f"/day?date={DAY}&speaker={speaker}"))
        assert (
            "Sounds of unknown source Times Laughter 3" in text and "Laughter 3 times" not in text
        )
        text = extract_text(client.get(f"/events?date={DAY}&speaker={speaker}&kind=sounds"))
        assert text.count("Laughter Unknown source") == 3 and "Neutral" not in text


def test_format_signed_has_no_negative_zero():
    assert list(map(format_signed, (-0.001, -0.0, -0.25, 0.25))) == [
        "0.00",
        "0.00",
        "-0.25",
        "+0.25",
    ]


def test_erase_covers_repeated_dst_hour(berlin_timezone, client, data_directory):
    store_day(data_directory, "2020-10-25", make_utterances("02:00", 120, every_s=600))
    form = {"from": "2020-10-25T02:00", "to": "2020-10-25T02:30"}
    assert "Erase 6 events" in client.get("/erase", query_string=form).text
    assert client.post("/api/erase", data=form).json == {"erased": 6}
    html = client.get("/day?date=2020-10-25").text
    urls = re.findall(r'href="(events[^"#]*)#events">02:00<', html)
    assert [client.get(f"/{unescape(url)}").text.count("3.0 s") for url in urls] == [3, 3]
