from collections import Counter

import pytest

from edge_ser import EdgeSerError
from edge_ser.data import read_clips

from .helpers import describe_clips, touch_files


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("wav/03a01Fa.wav", ("emodb", "happy", "03")),
        ("Actor_12/03-01-06-01-02-01-12.wav", ("ravdess", "fearful", "12")),
        ("AudioWAV/1040_ITH_SAD_X.wav", ("cremad", "sad", "1040")),
        ("samples/EB0_anger_10.wav", ("nemo", "angry", "EB0")),
        ("dev-clean/84/121123/84-121123-0001.flac", ("librispeech", "neutral", "84")),
        (
            f"House/go-safe-calm-20190709085913-{'ab' * 28}.wav",
            ("emospeech", "neutral", "abababab"),
        ),
    ],
)
def test_read_clips_published_layouts(tmp_path, name, expected):
    touch_files(tmp_path, name, "README.txt", "._junk.wav")
    (clip,) = read_clips(tmp_path)
    assert (clip.corpus, clip.label, clip.speaker) == expected


def test_read_clips_deduplicates_formats(tmp_path):
    touch_files(tmp_path, "AudioMP3/1001_DFA_ANG_XX.mp3", "AudioWAV/1001_DFA_ANG_XX.wav")
    assert describe_clips(tmp_path) == [("1001_DFA_ANG_XX.wav", "angry", "1001")]


def test_read_clips_real_corpora(data):
    emodb, ravdess = read_clips(data / "emodb"), read_clips(data / "ravdess")
    assert Counter(clip.label for clip in emodb) == {
        "angry": 127, "bored": 81, "neutral": 79, "happy": 71, "fearful": 69, "sad": 62,
        "disgusted": 46,
    }  # fmt: skip
    assert Counter(clip.sex for clip in ravdess) == {"female": 720, "male": 720}
    assert len({clip.speaker for clip in ravdess}) == 24


def test_read_clips_directory_per_label(tmp_path):
    touch_files(tmp_path, "Anger/s1/a.WAV", "tired/b.mp3", "tired/.DS_Store")
    assert describe_clips(tmp_path) == [("a.WAV", "angry", "s1"), ("b.mp3", "tired", "")]
    touch_files(tmp_path, "loose.wav")
    with pytest.raises(EdgeSerError, match=r"loose\.wav: has no label"):
        read_clips(tmp_path)


def test_read_clips_directory_overrides_corpus_name(tmp_path):
    touch_files(tmp_path, "sad/03a01Fa.wav")
    assert describe_clips(tmp_path) == [("03a01Fa.wav", "sad", "03")]


@pytest.mark.parametrize(
    "text",
    [
        "path,label,speaker\nin/a.wav,angry,3\nin/b.wav,sad,s2\n",
        "\ufeffPath;Label;Speaker\r\nin\\a.wav;ANGRY;03\r\nin\\b.wav;Sad;S2\r\n;;\r\n",
        "May, 2\n\nspeaker\tnote\temotion\tfile\n3\t\tanger\tin/a.wav\n\ns2\tx\tsad\tin/b.wav",
        'sep=,\n"path", "label" ,speaker,,\n"in/a.wav", angry , 3' + "\nin/b.wav,sad,s2" * 2,
    ],
)
def test_read_clips_csv_dialects(tmp_path, text):
    touch_files(tmp_path, "in/a.wav", "in/b.wav")
    (tmp_path / "m.csv").write_bytes(text.encode())
    assert describe_clips(tmp_path / "m.csv") == [("a.wav", "angry", "3"), ("b.wav", "sad", "s2")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a.wav,sad,1\n", "header"),
        (b"path,label\nmissing.wav,sad\n", "line 2: no file 'missing.wav'"),
        (b"path,label\n\na.wav,\n", "line 3: the label is empty"),
        (b"path,label,speaker\na.wav,sad,1\na.wav,sad\n", "line 3: the speaker is empty"),
        (b"path,label\na.wav,sad\na.wav,happy\n", "line 3: 'a.wav' is listed twice"),
        (b"path,label\na.wav,sad\0\n", "hidden characters"),
        (b"path,label,emotion\na.wav,1,sad\n", "two label columns"),
    ],
)
def test_read_clips_invalid_csv(tmp_path, content, cause):
    touch_files(tmp_path, "a.wav")
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(EdgeSerError, match=cause):
        read_clips(tmp_path / "m.csv")
