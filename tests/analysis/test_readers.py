from pathlib import Path

import pytest
from parselmouth.praat import call

from edge_ser import EdgeSerError
from edge_ser.analysis.readers import parse_segments, read_segments

EXPECTED = [(0.5, 2, "Zoë", 0), (61.25, 63, "Bob", 0)]


def read_text(directory, name, text, encoding="utf-8", recording=None):
    (directory / name).write_text(text, encoding)
    return read_segments(directory / name, recording)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "start,end,speaker\n0.5,2,Zoë\n61.25,63,Bob\n"),
        ("a.CSV", "Turns\r\nSpeaker ID;Begin;Duration\r\nZoë;0,5;1,5\r\n\r\nBob;1:01,25;1,75"),
        ("a.tsv", "start_ms\tend_ms\tparticipant\n500\t2000\tZoë\n61250\t63000\tBob\n"),
        ("a.txt", "0,5\t2\tZoë\n\\\t100\t900\n5\t5\ta point\n61.25\t63\tBob: sad\n"),
        ("a.rttm", ";; x\nSPEAKER a 1 .5 1.5 - - Zoë - -\n\nSPEAKER\ta 1 61.25 1.75 - - Bob"),
    ],
)
def test_read_segments_formats(tmp_path, name, text, encoding):
    assert read_text(tmp_path, name, text, encoding) == EXPECTED


@pytest.mark.parametrize("command", ["Save as text file", "Save as short text file"])
def test_read_segments_praat_speaker_tier(tmp_path, command):
    grid = call("Create TextGrid", 0, 70, "words Speaker bells", "bells")
    for time_s in 0.5, 2, 61.25, 63:
        call(grid, "Insert boundary", 2, time_s)
    for tier, interval, text in (1, 1, "hello"), (2, 2, "Zoë"), (2, 4, "Bob"):
        call(grid, "Set interval text", tier, interval, text)
    call(grid, command, str(tmp_path / "a.TextGrid"))
    assert read_segments(tmp_path / "a.TextGrid") == EXPECTED


def test_read_segments_selects_recording(tmp_path):
    text = "file,start,end\nday\\one.wav,0,1\nday\\two.wav,2,3\n"
    assert read_text(tmp_path, "a.csv", text, recording=Path("two.mp3")) == [(2, 3, None, 0)]


def test_read_segments_ignores_transcripts(tmp_path):
    text = "".join(f"{n}\t{n + 1}\tsentence {n}\n" for n in range(12))
    assert {segment.speaker for segment in read_text(tmp_path, "a.txt", text)} == {None}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.doc", "", "must be in a .csv"),
        ("a.csv", "from,to\n1,2", "the columns start"),
        ("a.csv", "start,end\n,2", "line 2: the start or the end is empty"),
        ("a.csv", "file,start,end\nx,0,1\ny,0,1", "lists 2 recordings"),
        ("a.rttm", "SPEAKER a 1 0 1", "line 1: has 5 fields"),
        ("a.rttm", "", "found no turn"),
        ("a.txt", "1\tnan\tx", "line 1: expected seconds"),
        ("a.txt", "3\t2\tx", "the end 2 s is not after the start 3 s"),
        ("a.TextGrid", "hello", "not a TextGrid"),
        ("a.TextGrid", "[1]", "not a TextGrid"),
    ],
)
def test_read_segments_invalid(tmp_path, name, text, message):
    with pytest.raises(EdgeSerError, match=message):
        read_text(tmp_path, name, text)


@pytest.mark.parametrize("row", [3, (1,), (1, 2, "a", "b"), (-1, 2), (2, 1), ("x", 1)])
def test_parse_segments_invalid(row):
    with pytest.raises(EdgeSerError, match=r"turns\[1\]"):
        parse_segments([(0, 1), row])
