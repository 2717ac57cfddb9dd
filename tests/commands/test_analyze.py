"""`edge-ser analyze`"""

import csv
import json
import shutil

import numpy as np
import pytest
import soundfile
from matplotlib.image import imread

from edge_ser import Voice
from edge_ser.commands import analyze
from edge_ser.commands.cli import main
from edge_ser.home.people.voices import write_voice
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.inference.voices.embedding import l2_normalize
from generated import CLIPS


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch):
    for name in "kitchen.flac", "train.flac":
        shutil.copy(CLIPS / name, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run_command(*argv, status=0):
        assert main(["analyze", *map(str, argv)]) == status
        return capsys.readouterr()

    return run_command


def test_analyze_table_and_summary(run):
    turns, summary = run("kitchen.flac").out.split("\n\n")
    assert turns.split()[:4] == ["start_s", "end_s", "speaker", "label"]
    assert summary.split()[:6] == [
        *("speaker", "speaking_s", "turns", "arousal", "valence", "speaker_1")
    ]


def test_analyze_json_matches_python(run, recognizer):
    records = list(map(json.loads, run("kitchen.flac", "--json").out.splitlines()))
    assert records == recognizer.analyze("kitchen.flac").to_records() != []


def test_analyze_continues_after_error(run):
    output = run("missing.wav", "kitchen.flac", "train.flac", "--csv", "--summary", status=1)
    rows = csv.DictReader(output.out.splitlines())
    assert [row["file"] for row in rows] == ["kitchen.flac", "train.flac"]
    assert "missing.wav" in output.err


def test_analyze_outputs_per_recording(run, tmp_path):
    run("kitchen.flac", "train.flac", "--out", "{name}.rttm", "--plot", "{name}.png")
    for name in "kitchen", "train":
        assert (tmp_path / f"{name}.rttm").read_text().startswith(f"SPEAKER {name} 1")
        assert imread(tmp_path / f"{name}.png").std() > 0


def test_analyze_turns_file(run, tmp_path):
    (tmp_path / "turns.csv").write_text("start;end;speaker\n0,25;1,5;Ann\n")
    record = json.loads(run("kitchen.flac", "--turns", "turns.csv", "--json").out)
    assert (record["start_s"], record["end_s"], record["speaker"]) == (0.25, 1.5, "Ann")


def test_analyze_windows(run):
    lines = run("kitchen.flac", "--window", 1, "--hop", 0.5, "--json").out.splitlines()
    assert [(r["start_s"], r["end_s"]) for r in map(json.loads, lines[:2])] == [(0, 1), (0.5, 1.5)]


def test_analyze_by_channel_from_pipe(cli, speech, tmp_path):
    left = np.pad(speech, (0, len(speech)))
    soundfile.write(
        tmp_path / "call.wav", np.column_stack([left, np.roll(left, len(speech))]), 16_000
    )
    with (tmp_path / "call.wav").open("rb") as file:
        result = cli("analyze", "/dev/stdin", "--by-channel", "--summary", "--json", stdin=file)
    speakers = [json.loads(line)["speaker"] for line in result.stdout.splitlines()]
    assert speakers == ["channel_1", "channel_2"]


def test_analyze_voices(run, recognizer, speech, tmp_path):
    model, directory = recognizer.model, tmp_path / "home"
    embedding = l2_normalize(model.embed_voice(speech, 100).sum(axis=0))
    write_voice(DataDirectory(directory), Voice("Ann", model.voice_head_id, embedding.tolist(), 20))
    files = sorted(directory.iterdir())
    assert "Ann" in run("kitchen.flac", "--voices", "--data-dir", directory).out
    assert sorted(directory.iterdir()) == files


def test_analyze_logs_progress(run, monkeypatch, caplog):
    monkeypatch.setattr(analyze, "_PROGRESS_INTERVAL_S", 0)
    run("kitchen.flac")
    assert "kitchen.flac: 100%" in caplog.messages


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--out", "a.doc"], "must end in"),
        (["--plot", "a.doc"], "must end in"),
        (["--out", "no/a.csv"], "existing directory"),
        (["--turns", "a.csv", "--out", "a.csv"], "is an input"),
        (["train.flac", "--out", "a.csv"], "would be written twice"),
        (["train.flac", "--turns", "a.csv"], "one recording at a time"),
        (["--voices", "--data-dir", "empty"], "has no voice"),
    ],
)
def test_analyze_invalid_arguments(run, argv, message):
    assert message in run("kitchen.flac", *argv, status=1).err
