"""Public corpora as published, and a user's directories that only look like them."""

import pytest

from edge_ser import EdgeSerError
from edge_ser.data import read_clips, summarize_clips

from .helpers import describe_clips, touch_files

SHARED_NAME = "03-01-03-02-01-01-05.wav"  # Angry in BanglaSER, and happy in RAVDESS.
ONLY_BANGLASER, ONLY_RAVDESS = "03-01-05-01-03-03-33.wav", "03-01-08-01-01-01-05.wav"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("fear/f18 (5)b.wav", ("aesdd", "fearful", "5")),
        ("disgust/d03 (01).wav", ("aesdd", "disgusted", "1")),
        (f"Actor 33/{ONLY_BANGLASER}", ("banglaser", "neutral", "33")),
        ("pl/clips/common_voice_pl_1.mp3", ("commonvoice", "neutral", "")),
        ("wav/EN_004_B_5.wav", ("emotale", "bored", "004")),
        ("f1/pau-f1-n5.wav", ("emovo", "fearful", "f1")),
        ("WAVE/SPEAKER0457/004570010.WAV", ("speechocean", "neutral", "0457")),
        (f"Metro/no-safe-angry-2019-d14a028c{'0' * 48}.wav", ("emospeech", "angry", "")),
    ],
)
def test_read_clips_published_names(tmp_path, name, expected):
    touch_files(tmp_path, name)
    (clip,) = read_clips(tmp_path)
    assert (clip.corpus, clip.label, clip.speaker) == expected


def test_read_clips_excludes_background_clips(tmp_path):
    touch_files(
        tmp_path, *(f"{word}-safe-calm-2019-{'a' * 56}.wav" for word in ("go", "background"))
    )
    assert [clip.path.name[:2] for clip in read_clips(tmp_path)] == ["go"]


def test_read_clips_disambiguates_banglaser_and_ravdess(tmp_path):
    touch_files(tmp_path, f"wav/{SHARED_NAME}")
    with pytest.raises(EdgeSerError, match="fits both banglaser and ravdess"):
        read_clips(tmp_path)
    touch_files(
        tmp_path, f"wav/{ONLY_BANGLASER}", f"Actor_05/{SHARED_NAME}", f"Actor_05/{ONLY_RAVDESS}"
    )
    shared = [clip for clip in read_clips(tmp_path) if clip.path.name == SHARED_NAME]
    assert [(c.corpus, c.label) for c in shared] == [("banglaser", "angry"), ("ravdess", "happy")]


def test_read_clips_common_voice_speakers(tmp_path):
    touch_files(tmp_path, "pl/clips/common_voice_pl_1.mp3", "pl/clips/common_voice_pl_2.mp3")
    rows = [f'{letter * 128}\tcommon_voice_pl_{n}.mp3\t"Tak' for n, letter in ((1, "a"), (2, "b"))]
    (tmp_path / "pl/validated.tsv").write_text("\n".join(["client_id\tpath\tsentence", *rows]))
    assert [clip.speaker for clip in read_clips(tmp_path)] == ["a" * 12, "b" * 12]


def test_read_clips_emotale_mean_ratings(tmp_path):
    touch_files(tmp_path, "wav/DK_001_A_1.wav", "wav/EN_001_A_1.wav")
    (tmp_path / "annotations.csv").write_text(
        "file,a1_A,a1_V,a1_cat,a2_A,a2_V,a3_A,a3_V\nDK_001_A_1.wav,4.0,1.5,A,3.0,2.5,5.0,\n"
    )
    danish, english = read_clips(tmp_path)
    assert (danish.attributes, english.attributes) == ({"arousal": 4, "valence": 2}, {})
    assert danish.speaker_id == english.speaker_id


@pytest.mark.parametrize("labels", [("angry", "sad", "stressed"), ("high", "low")])
@pytest.mark.parametrize("name", ["0{}-03-2027.flac", "84-121123-000{}.flac", "03a0{}Fa.wav"])
def test_read_clips_label_directories_override_names(tmp_path, labels, name):
    touch_files(tmp_path, *(f"{label}/{name.format(n)}" for n, label in enumerate(labels, 1)))
    assert tuple(clip.label for clip in read_clips(tmp_path)) == labels


@pytest.mark.parametrize("name", ["clip.wav", "03a01Fa.wav"])
def test_read_clips_rejects_nested_emotion_directories(tmp_path, name):
    touch_files(tmp_path, f"train/angry/{name}", f"train/sad/{name}")
    with pytest.raises(EdgeSerError, match="is nested in another"):
        read_clips(tmp_path)


def test_read_clips_nested_published_directories(tmp_path):
    touch_files(tmp_path, "AESDD/anger/a01 (1).wav", "AESDD/fear/f01 (1).wav")
    assert [clip.label for clip in read_clips(tmp_path)] == ["angry", "fearful"]


def test_read_clips_warns_of_ambiguous_directories(tmp_path, caplog):
    touch_files(tmp_path, "monday/03a01Fa.wav", "tuesday/03a01Wa.wav")
    read_clips(tmp_path)
    assert "named like emodb's, but the directories (monday, tuesday)" in caplog.text


@pytest.mark.parametrize("directories", [("train", "test"), ("speaker03", "speaker08")])
def test_read_clips_partition_and_speaker_directories(tmp_path, directories):
    touch_files(tmp_path, f"{directories[0]}/03a01Fa.wav", f"{directories[1]}/08a01Wa.wav")
    assert {label for _, label, _ in describe_clips(tmp_path)} == {"happy", "angry"}


@pytest.mark.parametrize("name", ["11-12-2027.flac", "004570010.wav"])
def test_read_clips_rejects_dates_and_numbers(tmp_path, name):
    touch_files(tmp_path, name)
    with pytest.raises(EdgeSerError, match="has no label"):
        read_clips(tmp_path)


def test_summarize_clips_label_directories(tmp_path):
    touch_files(tmp_path, "mine/sad/ann/1.wav", "mine/sad/bob/1.wav", "mine/angry/1.wav")
    assert summarize_clips(read_clips(tmp_path / "mine")) == [
        "read mine as a directory for each label: 3 clips (2 sad, 1 angry); 2 speakers; "
        "1 clip of unknown speakers"
    ]
