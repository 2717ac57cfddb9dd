"""Reading arousal, valence and dominance, and choosing what to learn from them."""

from pathlib import Path

import pytest

from edge_ser import EdgeSerError
from edge_ser.data import ATTRIBUTES, Clip, read_clips, read_vote_fractions
from edge_ser_train.data.scales import fit_scales
from edge_ser_train.data.splits import Dataset, split_clips
from edge_ser_train.recipe import load_recipe

PODCAST_LABELS = """FileName,EmoClass,EmoAct,EmoVal,EmoDom,SpkrID,Gender,Split_Set
MSP-PODCAST_0001_0001.wav,A,6.2,1.8,5.833333,12,Male,Train
MSP-PODCAST_0001_0002.wav,X,3.0,4.0,3.5,Unknown,Unknown,Train
MSP-PODCAST_0001_0003.wav,H,5.0,6.0,4.5,13,Female,Train
MSP-PODCAST_0002_0001.wav,O,4.0,4.2,4.0,14,Female,Development
MSP-PODCAST_0003_0001.wav,N,2.0,4.0,2.5,15,Male,Test1
"""
VOTES = """"","A","D","F","H","N","S","fileName","numResponses"
"100001",6,0,0,0,2,2,"1001_DFA_ANG_XX",10
"100002",0,0,0,0,0,9,"1040_ITH_SAD_XX",9
"200001",0,0,0,10,0,0,"1001_DFA_ANG_XX",10
"""


def write_files(directory, texts):
    for name, text in texts.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text.encode())


def read_csv_clips(directory, text):
    write_files(directory, {"a.wav": "", "b.wav": "", "m.csv": text})
    return read_clips(directory / "m.csv")


@pytest.mark.parametrize(
    "text",
    [
        "path,arousal,valence\na.wav,1.25,-40\nb.wav,7,\n",
        "Valence;File;Activation\r\n−40;a.wav;1,250\r\nNA;b.wav;7,0\r\n",
        'path,arousal,valence,dominance\na.wav,"1,25",-4e1,high\nb.wav,+7,-,low\n',
    ],
)
def test_read_ratings_unlabelled_and_sparse(tmp_path, text):
    assert [(clip.label, clip.attributes) for clip in read_csv_clips(tmp_path, text)] == [
        ("", {"arousal": 1.25, "valence": -40}),
        ("", {"arousal": 7}),
    ]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.wav,3\nb.wav,high", "line 3: the arousal 'high' is not a rating"),
        ("a.wav,3\nb.wav,1e999", "line 3: the arousal '1e999' is not a rating"),
        ("a.wav,3,5", "line 2: has more cells than the header"),
        ('a.wav,850\nb.wav,"1,000"', "line 3: the arousal '1,000' has a decimal or a"),
        ("a.wav,3\nb.wav,", "line 3: the rating is empty"),
        ("a.wav,3\na.wav,4", "line 3: 'a.wav' is listed twice"),
    ],
)
def test_read_ratings_invalid_cell(tmp_path, rows, cause):
    with pytest.raises(EdgeSerError, match=cause):
        read_csv_clips(tmp_path, f"path,arousal\n{rows}\n")


@pytest.mark.parametrize("source", [".", "Labels/labels_consensus.csv"])
def test_read_podcast_partitions(tmp_path, source):
    audio = {f"Audios/{line.split(',')[0]}": "" for line in PODCAST_LABELS.splitlines()[1:]}
    write_files(tmp_path, {"Labels/labels_consensus.csv": PODCAST_LABELS, **audio})
    clips = read_clips(tmp_path / source)
    assert clips[0].attributes == {"arousal": 6.2, "valence": 1.8, "dominance": 5.833333}
    assert [(clip.label, clip.speaker) for clip in clips[:2]] == [("angry", "12"), ("", "")]
    dataset = split_clips(clips, load_recipe("attributes"))
    assert dataset == Dataset(("happy", "angry"), clips[:3], clips[3:4])


def test_read_podcast_missing_audio(tmp_path):
    write_files(tmp_path, {"Labels/labels_consensus.csv": PODCAST_LABELS})
    with pytest.raises(EdgeSerError, match="put Audios/ beside Labels/"):
        read_clips(tmp_path)


@pytest.mark.parametrize("source", [".", "AudioWAV"])
def test_add_derived_attributes_voice_only_votes(tmp_path, source):
    names = "1001_DFA_ANG_XX", "1002_DFA_ANG_XX", "1040_ITH_SAD_X"
    write_files(tmp_path, {f"AudioWAV/{name}.wav": "" for name in names})
    write_files(tmp_path, {"processedResults/tabulatedVotes.csv": VOTES})
    voted, unvoted, misnamed = clips = read_clips(tmp_path / source)
    fractions = {
        name: fraction
        for name, fraction in read_vote_fractions(clips)[voted.path].items()
        if fraction
    }
    assert fractions == {"angry": 0.6, "neutral": 0.2, "sad": 0.2}
    assert voted.attributes["arousal"] == pytest.approx(0.6 * 0.59 + 0.2 * -0.27)
    assert (voted.attributes_are_derived, unvoted.attributes) == (True, {})
    assert misnamed.attributes == {"arousal": -0.27, "valence": -0.63, "dominance": -0.33}


def test_add_derived_attributes_damaged_votes(tmp_path, caplog):
    write_files(
        tmp_path, {"1001_DFA_ANG_XX.wav": "", "processedResults/tabulatedVotes.csv": "oid 12"}
    )
    assert [(clip.label, clip.attributes) for clip in read_clips(tmp_path)] == [("angry", {})]
    assert "contains no voice-only votes" in caplog.text


def make_rated_clips(corpus, *values, derived=False):
    return [Clip(Path(f"{v}"), "", corpus, "", "", {"arousal": v}, derived) for v in values]


def test_scales_prefer_rated_to_derived():
    clips = make_rated_clips("mine", 2, 6) + make_rated_clips("cremad", -0.2, 0.5, derived=True)
    (scale,) = fit_scales(Dataset((), clips, clips), ATTRIBUTES).scales.values()
    assert [scale.to_rating(score) for score in (-9, 0, 0.5, 9)] == [2, 4, 5, 6]


@pytest.mark.parametrize(
    ("clips", "cause"),
    [
        (make_rated_clips("a", 1, 7) + make_rated_clips("b", 0, 100), "one scale"),
        (make_rated_clips("a", 3, 3), "no varying"),
    ],
)
def test_scales_reject_unusable_ratings(clips, cause):
    with pytest.raises(EdgeSerError, match=cause):
        fit_scales(Dataset((), clips, clips), ATTRIBUTES)


def test_split_rejects_ratings_without_attribute_recipe():
    with pytest.raises(EdgeSerError, match="use the recipe `attributes`"):
        split_clips(make_rated_clips("mine", 1, 2, 3), load_recipe("edge"))
