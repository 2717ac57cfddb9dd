"""Detection of overlap with a model's training data."""

import shutil
from dataclasses import replace

import pytest

from edge_ser.data import Clip, compute_fingerprint, read_clips
from edge_ser.data.seen import (
    collect_fingerprints,
    collect_speaker_ids,
    find_name_collisions,
    find_seen,
)


def write_manifest(csv_path, **speakers):
    """Write one file per stem, with the stem as its content, and read them from a CSV."""
    csv_path.parent.mkdir(exist_ok=True)
    for stem in speakers:
        csv_path.with_name(f"{stem}.wav").write_text(stem)
    rows = [f"{stem}.wav,sad,{speaker}" for stem, speaker in speakers.items()]
    csv_path.write_text("\n".join(["path,label,speaker", *rows]))
    return read_clips(csv_path)


@pytest.mark.parametrize("speakers", [("", ""), ("a", "b")])
def test_find_seen_public_corpus_in_csv(tmp_path, speakers):
    clips = write_manifest(
        tmp_path / "m.csv", **dict(zip(["09a01Fa", "03a01Fa"], speakers, strict=True))
    )
    assert find_seen(clips, ["emodb/09"]) == [True, False]
    assert "emodb/03" in collect_speaker_ids(clips)


def test_find_seen_copied_clip_marks_speaker(tmp_path):
    trained = write_manifest(tmp_path / "old/train.csv", one="ann")
    clips = write_manifest(tmp_path / "new/test.csv", copy="p1", two="p1", three="p2")
    shutil.copy(trained[0].path, clips[0].path)
    assert find_seen(clips, collect_speaker_ids(trained), collect_fingerprints(trained)) == [
        True,
        True,
        False,
    ]


def test_find_seen_csvs_in_one_directory(tmp_path):
    seen = collect_speaker_ids(write_manifest(tmp_path / "home/train.csv", one="07"))
    assert find_seen(write_manifest(tmp_path / "home/test.csv", two="7", three="8"), seen) == [
        True,
        False,
    ]
    elsewhere = write_manifest(tmp_path / "lab/test.csv", four="7", five="9")
    assert find_seen(elsewhere, seen) == [False, False]
    assert find_name_collisions(elsewhere, [*seen, "emodb/09"]) == ["7"]


def test_find_seen_segment_of_seen_file(tmp_path):
    (full_clip,) = write_manifest(tmp_path / "m.csv", one="")
    first, second = replace(full_clip, end_s=1), replace(full_clip, start_s=1)
    assert find_seen([first, second], [], collect_fingerprints([first])) == [True, False]
    assert find_seen([first, second], [], collect_fingerprints([full_clip])) == [True, True]


@pytest.mark.parametrize("offset", [0, 10**6, 2 * 10**6])
def test_compute_fingerprint_equal_length_files(tmp_path, offset):
    for name in "ab":
        (tmp_path / name).write_bytes(bytes(offset) + name.encode() + bytes(2 * 10**6 - offset))
    a, b, missing = (compute_fingerprint(Clip(tmp_path / name, "sad", "mine")) for name in "abc")
    assert (a != b, missing) == (True, "")


def test_collect_speaker_ids_hashes_private_names(tmp_path):
    clips = write_manifest(tmp_path / "smiths/train.csv", one="Olivia")
    speaker_ids = collect_speaker_ids(clips, base_ids=["smiths/old/Mortimer", "emodb/09"])
    assert len(speaker_ids) == 3
    assert [name for name in speaker_ids if set(name) - set("#/0123456789abcdef")] == ["emodb/09"]
    assert collect_speaker_ids([], speaker_ids) == speaker_ids
    later = write_manifest(tmp_path / "smiths/test.csv", two="olivia", three="mortimer", four="tom")
    assert find_seen(later, speaker_ids) == [True, True, False]


def test_find_seen_unhashed_ids(tmp_path):
    clips = write_manifest(tmp_path / "home/test.csv", one="ann", two="bob")
    assert find_seen(clips, ["home/train/Ann"]) == [True, False]
