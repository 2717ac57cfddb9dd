from pathlib import Path

import pytest

from edge_ser import EdgeSerError, FrontEnd
from edge_ser.data import Clip
from edge_ser_train.data.splits import split_clips
from edge_ser_train.recipe import BUILT_IN_RECIPES, load_recipe

# The published figures were measured on these, so no built-in recipe may ever train on them.
TEST_SPEAKERS = {
    "emodb": "03 08 13",
    "ravdess": "01 04 10 11 12 14 20 21",
    "cremad": " ".join(map(str, range(1002, 1087, 6))),
    "librispeech": "174 422 777 1462 1919 1993 2078 2277 2428 2902 "
    "3081 3536 3752 5338 5694 6241 6313 6345 7976 8842",
}


def write_recipe(tmp_path, text):
    (tmp_path / "mine.yaml").write_bytes(text.encode())
    return load_recipe(tmp_path / "mine.yaml")


def test_load_recipe_merges_with_base(tmp_path):
    text = "\ufeffbase: paper\r\nfitting:\r\n  learning_rate: 1e-4\r\n"
    text += "network: {attention: no}\r\nsplit:\r\n"
    recipe = write_recipe(tmp_path, text)
    assert (recipe.fitting.learning_rate, recipe.fitting.batch_size) == (1e-4, 16)
    assert (recipe.network.kind, recipe.network.attention) == ("paper", False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fitting: {stepz: 3}", "'fitting.stepz'; did you mean 'steps'"),
        ("fitting: {steps: many}", "fitting.steps"),
        ("fitting: {steps: 0}", "fitting.steps"),
        ("front_end: {hop_ms: 99}", "hop_ms"),
        ("front_end: {used_bands: {mgd: [[60, 64]]}}", "pairs from 0 to 63"),
        ("front_end: {pictures: [mgd], used_bands: {mgd: [[0, 1]]}}", "4 bands or more"),
        ("attributes: {alpha: 0.7, beta: 0.8}", "at most 1"),
        ("base: attributes\nfitting: {batch_size: 2}", "batch_size must be 8"),
        ("teacher: {model: full}", "unknown key 'teacher'"),
        ("network: {width: 0}", "network.width above 0"),
        ("fitting: {crop_s: null}", "batch_size must be 1"),
        ("seed: 1\nseed: 2", "'seed' appears twice"),
        ("base: nothing", "base must be one of"),
        ("fitting:\n\tsteps: 3", "line 2"),
        ("- edge", "key: value"),
        pytest.param("#" * 70_000, "limit", id="too large"),
    ],
)
def test_load_recipe_invalid_values(tmp_path, text, cause):
    with pytest.raises(EdgeSerError, match=r"^[^\n]*mine\.yaml: [^\n]*$") as raised:
        write_recipe(tmp_path, text)
    assert cause in str(raised.value)


def test_edge_recipe_front_end_is_default():
    assert load_recipe("edge").front_end == FrontEnd()


@pytest.mark.parametrize("name", BUILT_IN_RECIPES)
def test_split_clips_speaker_disjoint(name):
    speakers = {"emodb": (3, *range(8, 17)), "ravdess": range(1, 25)}
    clips = [
        Clip(Path(f"{corpus}-{speaker}-{label}.wav"), label, corpus, f"{speaker:02}")
        for corpus in speakers
        for speaker in speakers[corpus]
        for label in ("neutral", "angry")
    ]
    dataset = split_clips(clips, load_recipe(name))
    trained, validated = (
        {c.speaker_id for c in part} for part in (dataset.training, dataset.validation)
    )
    listed = load_recipe(name).split.test_speakers
    assert {corpus: " ".join(listed[corpus]) for corpus in TEST_SPEAKERS} == TEST_SPEAKERS
    assert len(trained | validated) == len(trained) + len(validated) == 7 + 16
    assert not (trained | validated) & {f"{c}/{s}" for c in listed for s in listed[c]}
    assert {speaker.split("/")[0] for speaker in validated} == {"emodb", "ravdess"}


def test_split_clips_single_speaker(caplog):
    clips = [Clip(Path(f"{n}.wav"), ["sad", "tired"][n % 2], "mine", "me") for n in range(20)]
    dataset = split_clips(clips, load_recipe("edge"))
    assert "one speaker" in caplog.text
    assert (dataset.labels, len(dataset.validation)) == (("sad", "tired"), 3)


def test_load_recipe_syntax_error_omits_line(tmp_path):
    with pytest.raises(EdgeSerError, match="line 1") as raised:
        write_recipe(tmp_path, "password: hunter: 22")
    assert "hunter" not in str(raised.value)
