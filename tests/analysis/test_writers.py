"""Each format is read back by a library of its own field."""

import json
from dataclasses import replace

import pandas
import parselmouth
import pympi
import pytest
from crowsetta.formats.seq import AudSeq
from parselmouth.praat import call
from pyannote.database.util import load_rttm

from edge_ser import EdgeSerError
from edge_ser.analysis.readers import read_segments

ZOE = 'Zoë "Z" <$x^$>'


def save(analysis, name):
    analysis.save(path := analysis.path.with_name(name))
    return path


def read_with_praat(path):
    grid, intervals = parselmouth.read(str(path)), []
    for tier in range(1, call(grid, "Get number of tiers") + 1):
        queries = "Get start time of interval", "Get end time of interval", "Get label of interval"
        for index in range(1, call(grid, "Get number of intervals", tier) + 1):
            values = [call(grid, query, tier, index) for query in queries]
            if values[-1]:
                intervals.append((call(grid, "Get tier name", tier), *values))
    return intervals


def test_save_rttm(analysis):
    annotation = load_rttm(save(analysis, "out.rttm"))["our_talk"]
    turns = [(s.start, s.end, name) for s, _, name in annotation.itertracks(yield_label=True)]
    zoe = ZOE.replace(" ", "_")
    assert turns == [(0.5, 1.5, zoe), (1.25, 4, "=Bob"), (5, 8, zoe)]


def test_save_textgrid(analysis):
    assert read_with_praat(save(analysis, "out.TextGrid")) == [
        (ZOE, 0.5, 1.5, "neutral"),
        (ZOE, 5, 8, "angry"),
        ("=Bob", 1.25, 4, "angry, laughter"),
    ]


def test_save_textgrid_overlapping_windows(analysis):
    windows = replace(analysis, turns=[replace(turn, speaker="a") for turn in analysis.turns])
    tiers = [tier for tier, *_ in read_with_praat(save(windows, "out.TextGrid"))]
    assert tiers == ["a", "a", "a (2)"]


def test_save_textgrid_without_turns(analysis):
    assert read_with_praat(save(replace(analysis, turns=[]), "out.TextGrid")) == []


def test_save_elan(analysis):
    document = pympi.Eaf(str(save(analysis, "out.eaf")))
    assert {name: document.get_annotation_data_for_tier(name) for name in document.tiers} == {
        ZOE: [(500, 1500, "neutral"), (5000, 8000, "angry")],
        "=Bob": [(1250, 4000, "angry, laughter")],
    }
    assert document.get_linked_files()[0]["RELATIVE_MEDIA_URL"] == "./our talk.wav"


def test_save_audacity(analysis):
    labels = AudSeq.from_file(save(analysis, "out.txt"))
    assert (list(labels.start_times), list(labels.end_times)) == ([0.5, 1.25, 5], [1.5, 4, 8])
    assert list(labels.labels) == [f"{ZOE}: neutral", "=Bob: angry, laughter", f"{ZOE}: angry"]


def test_save_csv(analysis):
    table = pandas.read_csv(save(analysis, "out.csv"))
    assert list(table.speaker) == [ZOE, "'=Bob", ZOE]  # A spreadsheet would run "=Bob".
    numeric = ["start_s", "end_s", "arousal", "neutral", "angry"]
    pandas.testing.assert_frame_equal(table[numeric], analysis.to_dataframe()[numeric])


def test_save_json_lines(analysis):
    _, record, _ = map(json.loads, save(analysis, "out.jsonl").read_text().splitlines())
    expected = {"speaker": "=Bob", "sound": "laughter", "attributes": {"arousal": 0.5}}
    assert expected.items() <= record.items()


@pytest.mark.parametrize("extension", ["csv", "rttm", "TextGrid", "txt"])
def test_save_round_trip(analysis, extension):
    turns = [replace(turn, speaker=turn.speaker.strip("=")[:3]) for turn in analysis.turns]
    segments = read_segments(save(replace(analysis, turns=turns), f"out.{extension}"))
    assert sorted(segments) == [(t.start_s, t.end_s, t.speaker, 0) for t in turns]


@pytest.mark.parametrize(("name", "message"), [("a.doc", "must end in"), ("no/a.csv", "No such")])
def test_save_invalid_path(analysis, name, message):
    with pytest.raises(EdgeSerError, match=message):
        analysis.save(analysis.path.parent / name)
