"""Test speakers stay out, and nobody is on both sides, whatever lists the clips."""

from dataclasses import replace

import pytest

from edge_ser.data import read_clips
from edge_ser_train.data.splits import split_clips
from edge_ser_train.recipe import load_recipe


def write_manifest(csv_path, rows):
    csv_path.parent.mkdir(exist_ok=True)
    lines = [",".join(map(str, row)) for row in rows]
    csv_path.write_text("\n".join(["path,label,speaker", *lines]))
    return read_clips(csv_path)


@pytest.fixture
def rows(tmp_path):
    """Rows for an angry and a sad clip of each of eight speakers."""
    rows = [(tmp_path / f"{n}.wav", ("angry", "sad")[n % 2], f"0{n // 2}") for n in range(16)]
    for path, *_ in rows:
        path.write_text(path.name)
    return rows


def test_split_clips_renamed_test_speakers(data, tmp_path):
    rows = [(c.path, c.label, f"person{c.speaker}") for c in read_clips(data / "emodb")]
    dataset = split_clips(write_manifest(tmp_path / "m.csv", rows), load_recipe("edge"))
    speakers = {clip.path.name[:2] for clip in dataset.training + dataset.validation}
    assert speakers == {"09", "10", "11", "12", "14", "15", "16"}


@pytest.mark.parametrize("corpus", ["home", "home/m"])
def test_split_clips_ignores_leading_zeros(rows, tmp_path, corpus):
    recipe = load_recipe("edge")
    named = {"test_speakers": {corpus: ("001",)}, "validation_speakers": {corpus: ("02",)}}
    recipe = replace(recipe, split=replace(recipe.split, **named))
    dataset = split_clips(write_manifest(tmp_path / "home/m.csv", rows), recipe)
    assert {clip.speaker for clip in dataset.validation} == {"2"}
    assert {clip.speaker for clip in dataset.training} == set("034567")


def test_split_clips_duplicate_sources(rows, tmp_path):
    renamed = [(path, label, f"p{(int(speaker) + 3) % 8}") for path, label, speaker in rows]
    clips = write_manifest(tmp_path / "a/m.csv", rows) + write_manifest(
        tmp_path / "b/m.csv", renamed
    )
    dataset = split_clips(clips, load_recipe("edge"))
    assert not {c.path for c in dataset.training} & {c.path for c in dataset.validation}
    assert len(dataset.validation) == 4
