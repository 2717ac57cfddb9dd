from datetime import date

import numpy as np
import pytest

from edge_ser import Event
from edge_ser.home.history.records import HOUSEHOLD, Selection
from edge_ser.home.history.store import open_history
from edge_ser.home.insights import episodes
from edge_ser.home.insights.formatting import format_clock_time
from edge_ser.home.people.baselines import store_baseline
from edge_ser.home.system.local_time import ALL_TIME, get_day_range, parse_range, parse_time_ms
from tests.home.insights.events import (
    EMOTIONS,
    MODEL_ID,
    draw_scores,
    make_subdued_utterances,
    make_utterances,
    store_day,
)
from tests.home.samples import store_events

EARLIER_DAY, DAY, NEXT_DAY = "2020-02-02", "2020-02-03", "2020-02-04"
QUARREL = make_utterances("19:41", 22, "angry", "happy", "angry", "disgusted", "neutral", "angry")
LOW = {"sad": 2.5, "neutral": -1}


def list_episodes(data_directory, time_range=ALL_TIME, selection=HOUSEHOLD, **options):
    with open_history(data_directory) as history:
        return list(episodes.find_episodes(history, time_range, selection, **options))


def summarize(matches):
    return [(episode.label, *map(format_clock_time, episode.range)) for episode in matches]


def mark_episode(data_directory, episode, kind):
    with open_history(data_directory) as history:
        history.mark_events(episode.event_keys, kind, episode.label)


def make_evening(rng, shifts, speaker="Ann", **options):
    """Return 4 minutes with `shifts` from 19:10 on, amid ordinary speech."""
    parts = ("19:00", 10, {}), ("19:10", 4, shifts), ("19:14", 10, {})
    return [
        utterance
        for start, minutes, own_shifts in parts
        for utterance in make_subdued_utterances(
            start, minutes, rng, own_shifts, speaker=speaker, **options
        )
    ]


@pytest.fixture
def known_ann(data_directory, rng):
    """Gives Ann a baseline from the day before."""
    store_day(data_directory, EARLIER_DAY, make_evening(rng, {}))


def test_find_episodes_half_mislabelled_quarrel(data_directory):
    store_day(
        data_directory, DAY, make_utterances("19:00", 41), QUARREL, make_utterances("20:03", 30)
    )
    [episode] = list_episodes(data_directory)
    assert summarize([episode]) == [("tense", "19:41", "20:02")]
    assert (episode.speech_s, episode.speakers, episode.ongoing) == (22 * 36, (), False)
    assert (episode.description, episode.has_baseline) == ("tense", False)


def test_find_episodes_partial_range_gives_whole_episode(data_directory):
    store_day(data_directory, DAY, QUARREL, make_utterances("20:03", 30))
    [episode] = list_episodes(data_directory)
    assert list_episodes(data_directory, parse_range(f"{DAY}T19:50", f"{DAY}T19:51")) == [episode]
    assert not list_episodes(data_directory, parse_range(f"{DAY}T20:04", None))


def test_find_episodes_ignores_stray_labels_outbursts_and_remarks(data_directory):
    stray = make_utterances("08:00", 240, "angry", "sad", *["neutral"] * 8)
    remarks = make_utterances("14:00", 120, "angry", every_s=200)
    store_day(data_directory, DAY, stray, make_utterances("13:00", 0.25, "angry"), remarks)
    assert not list_episodes(data_directory)


def test_find_episodes_model_without_emotions(data_directory):
    for day in DAY, NEXT_DAY:
        events = ((5 * index, "calm") for index in range(99))
        store_events(data_directory, f"{day}T10:00", *events, labels=("calm",))
    assert not list_episodes(data_directory)


def test_find_episodes_across_midnight_and_chunks(data_directory, monkeypatch):
    store_day(data_directory, DAY, make_utterances("20:00", 8 * 60, "sad", every_s=20))
    expected = [("sad", "20:00", "03:59")]
    assert summarize(list_episodes(data_directory, get_day_range(date(2020, 2, 4)))) == expected
    monkeypatch.setattr(episodes, "_CHUNK_MS", 3 * 3600_000)
    assert summarize(list_episodes(data_directory)) == expected


@pytest.mark.parametrize(
    ("calm_minutes", "now", "expected"),
    [(0, "20:04", True), (0, "20:07", False), (2, "20:05", False)],
)
def test_find_episodes_ongoing_until_silence_or_calm(
    data_directory, monkeypatch, calm_minutes, now, expected
):
    store_day(data_directory, DAY, QUARREL, make_utterances("20:03", calm_minutes))
    monkeypatch.setattr(episodes, "get_time_ms", lambda: parse_time_ms(f"{DAY}T{now}"))
    assert [episode.ongoing for episode in list_episodes(data_directory)] == [expected]


def test_find_episodes_selection(data_directory):
    store_day(
        data_directory,
        DAY,
        make_utterances("10:00", 5, "angry", speaker="other"),
        make_utterances("11:00", 5, "angry", media_playing=True),
        make_utterances("12:00", 2, "angry", speaker="Ann"),
        make_utterances("12:02", 3, "angry", speaker="Bob"),
        make_utterances("13:00", 5, "happy", speaker="Bob"),
    )
    store_day(data_directory, DAY, make_utterances("12:00", 5, every_s=3), room="Hall")
    assert [one.speakers for one in list_episodes(data_directory)] == [("Bob", "Ann"), ("Bob",)]
    for speaker, times in ("ann", ("12:00", "12:04")), ("other", ("10:00", "10:04")):
        matches = list_episodes(data_directory, selection=Selection(speaker))
        assert summarize(matches) == [("tense", *times)]


def test_find_episodes_sounds(data_directory):
    store_day(data_directory, DAY, make_utterances("03:00", 4, "no_speech", sound="crying"))
    store_day(data_directory, DAY, make_utterances("12:00", 4, sound="laughter"))
    assert [(one.label, one.speech_s, one.sounds) for one in list_episodes(data_directory)] == [
        ("sad", 0, {"crying": 48}),
        ("cheerful", 144, {"laughter": 48}),
    ]


@pytest.mark.parametrize("speaker", ["Ann", None])
def test_find_episodes_follows_speaker_between_rooms(data_directory, speaker):
    store_day(data_directory, DAY, make_utterances("12:00", 2, "angry", speaker=speaker), room="A")
    store_day(data_directory, DAY, make_utterances("12:02", 3, "angry", speaker=speaker), room="B")
    [episode] = list_episodes(data_directory)
    assert (summarize([episode]), episode.rooms) == ([("tense", "12:00", "12:04")], ("B", "A"))


@pytest.mark.parametrize("speakers", [("Ann", "Bob"), (None, None)])
def test_find_episodes_simultaneous_conversations(data_directory, speakers):
    for room, speaker in zip("AB", speakers, strict=True):
        store_day(
            data_directory, DAY, make_utterances("12:00", 3, "angry", speaker=speaker), room=room
        )
    assert sorted(episode.rooms for episode in list_episodes(data_directory)) == [("A",), ("B",)]


@pytest.mark.parametrize(
    ("shifts", "expected"),
    [
        (LOW, "lower than usual for Ann"),
        ({"angry": 3, "neutral": -1}, "more tense than usual for Ann"),
        ({"happy": 3, "neutral": -1}, "more cheerful than usual for Ann"),
    ],
)
@pytest.mark.parametrize("scale", [1, 2])
def test_find_episodes_subdued_mood(data_directory, rng, shifts, expected, scale):
    store_day(data_directory, EARLIER_DAY, make_evening(rng, {}, scale=scale))
    store_day(data_directory, DAY, make_evening(rng, shifts, scale=scale))
    [episode] = list_episodes(data_directory)
    assert episode.description == expected
    assert episode.range == pytest.approx(parse_range(f"{DAY}T19:10", f"{DAY}T19:14"), abs=30_000)


@pytest.mark.parametrize("other", [{"speaker": "Bob"}, {"model": "other"}])
@pytest.mark.usefixtures("known_ann")
def test_find_episodes_baseline_is_per_speaker_and_model(data_directory, rng, other):
    evening = make_evening(rng, LOW, other.get("speaker", "Ann"))
    store_day(data_directory, DAY, evening, model=other.get("model", MODEL_ID))
    assert not list_episodes(data_directory)


@pytest.mark.usefixtures("known_ann")
def test_find_episodes_baseline_is_per_room(data_directory, rng):
    for day in EARLIER_DAY, DAY:
        echoing = make_subdued_utterances("08:00", 10, rng, LOW, speaker="Ann")
        store_day(data_directory, day, echoing, room="Bathroom")
    assert not list_episodes(data_directory)


@pytest.mark.usefixtures("known_ann")
def test_find_episodes_new_room_uses_other_rooms_baseline(data_directory, rng):
    store_day(data_directory, DAY, make_evening(rng, LOW), room="Hall")
    assert [episode.label for episode in list_episodes(data_directory)] == ["sad"]


def test_find_episodes_baseline_from_enrolment(data_directory, rng):
    store_day(data_directory, DAY, make_evening(rng, LOW))
    assert not list_episodes(data_directory)
    enrolment = [Event("neutral", 1, scores, 0, 3) for scores in draw_scores(rng, 20)]
    store_baseline(data_directory, MODEL_ID, enrolment, "Ann")
    assert [episode.label for episode in list_episodes(data_directory)] == ["sad"]


@pytest.mark.usefixtures("known_ann")
def test_find_episodes_ignores_calibration_offsets(data_directory, rng):
    offsets = np.array([0.8 * LOW.get(name, 0) for name in EMOTIONS], "<f4").tobytes()
    speech = make_subdued_utterances("19:00", 20, rng, LOW, speaker="Ann", offsets=offsets)
    store_day(data_directory, DAY, speech)
    assert not list_episodes(data_directory)


@pytest.mark.usefixtures("known_ann")
def test_find_episodes_small_lasting_shift(data_directory, rng):
    speech = make_subdued_utterances("08:00", 8 * 60, rng, {"sad": 0.4}, speaker="Ann")
    store_day(data_directory, DAY, speech)
    assert not list_episodes(data_directory)


def test_find_episodes_correlated_utterances_raise_threshold(data_directory, rng):
    for day in EARLIER_DAY, DAY:
        starts = (f"{minute // 60}:{minute % 60}" for minute in range(8 * 60, 14 * 60, 4))
        turns = (
            make_subdued_utterances(start, 4, rng, zip(EMOTIONS, rng.normal(0, 1, 7), strict=True))
            for start in starts
        )
        store_day(data_directory, day, *turns)
    assert len(list_episodes(data_directory, get_day_range(date.fromisoformat(DAY)))) <= 3


@pytest.mark.usefixtures("known_ann")
def test_find_episodes_calm_partner_is_not_named(data_directory, rng):
    calm = [(at_s + 4, *rest) for at_s, *rest in make_evening(rng, {}, "Bob", every_s=8)]
    store_day(data_directory, DAY, make_evening(rng, {"angry": 4}, every_s=8), calm)
    assert [(one.label, one.speakers) for one in list_episodes(data_directory)] == [
        ("tense", ("Ann",))
    ]


@pytest.mark.usefixtures("known_ann")
def test_find_episodes_certainty_grows_with_deviation(data_directory, rng):
    store_day(data_directory, DAY, make_evening(rng, {"angry": 2}))
    store_day(data_directory, NEXT_DAY, make_evening(rng, {"angry": 6}))
    assert [one.certainty for one in list_episodes(data_directory)] == ["possible", "very likely"]


def test_find_episodes_earlier_quarrel_is_no_baseline(data_directory):
    store_day(data_directory, EARLIER_DAY, make_utterances("12:00", 5, "angry"))
    store_day(
        data_directory, DAY, make_utterances("12:00", 5, "angry"), make_utterances("15:00", 5)
    )
    assert summarize(list_episodes(data_directory)) == [("tense", "12:00", "12:04")] * 2


@pytest.mark.parametrize(("kind", "expected"), [("wrong", ["Bob"]), ("television", ["Ann", "Bob"])])
def test_find_episodes_wrong_mark_raises_own_threshold(data_directory, kind, expected):
    for day, shifts in (EARLIER_DAY, {}), (DAY, {"angry": 2.05}), (NEXT_DAY, {"angry": 2.05}):
        for speaker in "Ann", "Bob":
            evening = make_evening(np.random.default_rng(len(shifts)), shifts, speaker)
            store_day(data_directory, day, evening, room=speaker)
    mark_episode(data_directory, list_episodes(data_directory, selection=Selection("Ann"))[0], kind)
    later = list_episodes(data_directory, get_day_range(date.fromisoformat(NEXT_DAY)))
    assert sorted(speaker for episode in later for speaker in episode.speakers) == expected


def test_find_episodes_marked_listed_on_request(data_directory):
    store_day(data_directory, DAY, make_utterances("19:00", 41), QUARREL)
    [episode] = list_episodes(data_directory)
    mark_episode(data_directory, episode, "television")
    assert not list_episodes(data_directory)
    [marked] = list_episodes(data_directory, include_marked=True)
    assert marked.to_row() == episode.to_row() | {"mark": "television", "certainty": None}
    with open_history(data_directory) as history:
        history.unmark_events(marked.event_keys)
    assert list_episodes(data_directory) == [episode]


def test_find_episode_mark_leaves_overlapping_episode(data_directory):
    programme = make_utterances("20:00", 59, "happy", every_s=7, speaker="other")
    store_day(data_directory, DAY, make_utterances("20:20", 11, "angry", speaker="Ann"))
    store_day(data_directory, DAY, programme)
    [quarrel], hour = list_episodes(data_directory), parse_range(f"{DAY}T20:00", f"{DAY}T20:59")
    with open_history(data_directory) as history:
        match = episodes.find_episode(history, hour, Selection("other"))
    mark_episode(data_directory, match, "television")
    assert list_episodes(data_directory, include_marked=True) == [quarrel]
    [marked] = list_episodes(data_directory, selection=Selection("other"), include_marked=True)
    assert (marked.label, marked.mark, marked.range) == ("cheerful", "television", match.range)


def test_find_episodes_small_shift_after_even_baseline(data_directory, rng):
    store_day(data_directory, EARLIER_DAY, make_evening(rng, {}, scale=0.2))
    store_day(data_directory, DAY, make_evening(rng, LOW, scale=0.2))
    assert list_episodes(data_directory) == []
