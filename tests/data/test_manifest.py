"""A CSV's encodings, speaker columns and segments."""

import logging

import numpy as np
import pytest
import soundfile

from edge_ser import EdgeSerError
from edge_ser.data import read_clips, read_samples

from .helpers import describe_clips, touch_files

RAMP = np.linspace(-0.5, 0.5, 48_000, dtype=np.float32)


@pytest.fixture
def read_csv(tmp_path):
    soundfile.write(tmp_path / "a.wav", RAMP, 16_000, "FLOAT")

    def write_and_read(text):
        (tmp_path / "m.csv").write_text(text)
        return read_clips(tmp_path / "m.csv")

    return write_and_read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_read_manifest_excel_encodings(tmp_path, encoding):
    touch_files(tmp_path, "€.wav")
    (tmp_path / "m.csv").write_bytes("path\tlabel\tspeaker\r\n€.wav\tmüde\tZoë".encode(encoding))
    assert describe_clips(tmp_path / "m.csv") == [("€.wav", "müde", "zoë")]


@pytest.mark.parametrize("columns", ["participant,x", "Participant ID,x", "speaker,participant"])
def test_read_manifest_speaker_aliases(read_csv, columns):
    assert read_csv(f"path,label,{columns}\na.wav,sad,07,rater")[0].speaker == "7"


def test_read_manifest_logs_unused_columns(read_csv, caplog):
    caplog.set_level(logging.INFO)
    read_csv("path,label,Who,onset_ms,\na.wav,sad,ann,100,")
    assert caplog.messages[0].endswith("did not use the columns 'Who', 'onset_ms'")


def test_read_samples_segments(read_csv):
    clips = read_csv(
        "path;label;Start (s);End (s)\na.wav;sad;;0,5\na.wav;angry;0:01.5;\na.wav;sad;1;2"
    )
    for clip, part in zip(clips, (RAMP[:8000], RAMP[24_000:], RAMP[16_000:32_000]), strict=True):
        read_samples(clip)[:] = 0
        np.testing.assert_array_equal(read_samples(clip), part)


@pytest.mark.parametrize(
    ("columns", "cells", "times"),
    [
        ("start,end", "5E-01,1.5 s", (0.5, 1.5)),
        ("Start (ms),End (ms)", "500,1500", (0.5, 1.5)),
        ("start,duration", "0.5,1", (0.5, 1.5)),
        ("duration", "long", (0, None)),
    ],
)
def test_read_manifest_time_columns(read_csv, columns, cells, times):
    (clip,) = read_csv(f"path,label,{columns}\na.wav,sad,{cells}")
    assert (clip.start_s, clip.end_s) == times


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ("2,1", "line 2: the end is not after the start"),
        ("2027-01-03 10:00,", "line 2: the start .* is not a time within the file"),
        ("-1,2", "not a time"),
        ("1,5,2,5", "decimal commas"),
        ("500,1500", "lasts 3.00 s"),
        ("0,1500", "in seconds"),
        ("4,", "no segment"),
    ],
)
def test_read_manifest_invalid_times(read_csv, times, cause):
    with pytest.raises(EdgeSerError, match=cause):
        read_samples(read_csv(f"path,label,start,end\na.wav,sad,{times}")[0])
