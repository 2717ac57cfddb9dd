import csv
import json
import shutil

import pytest
from matplotlib.image import imread

from edge_ser.audio import EXAMPLE
from generated import write_noise, write_utterance


def parse_json_lines(process):
    return [json.loads(line) for line in process.stdout.splitlines()]


def test_predict_matches_python_and_continues_after_error(cli, recognizer, tmp_path):
    shutil.copy(EXAMPLE, tmp_path / "b.flac")
    (tmp_path / "a.m4a").write_text("no audio")
    process = cli("predict", tmp_path, EXAMPLE, "--json", status=1)
    expected = vars(recognizer.predict_file(EXAMPLE))
    assert parse_json_lines(process) == [
        {"file": str(f), **expected} for f in (tmp_path / "b.flac", EXAMPLE)
    ]
    assert "a.m4a" in process.stderr


def test_predict_escapes_file_names(cli, tmp_path):
    shutil.copy(EXAMPLE, tmp_path / "=1+1\n\x1b[2J.flac")
    (row,) = csv.DictReader(cli("predict", ".", "--csv", cwd=tmp_path).stdout.splitlines())
    assert row["file"] == r"'=1+1\n\x1b[2J.flac"
    assert float(row[row["label"]]) == float(row["confidence"])
    assert len(cli("predict", ".", cwd=tmp_path).stdout.splitlines()) == 2


def test_predict_segments(cli, recognizer):
    (row,) = parse_json_lines(cli("predict", EXAMPLE, "--segments", "--json"))
    assert row == {"file": str(EXAMPLE), **vars(next(recognizer.segments(EXAMPLE)))}


def test_evaluate_covers_every_condition(cli, tmp_path):
    for label in "angry", "sad":
        for speaker in range(4):
            write_utterance(tmp_path / f"data/{label}/{speaker}.wav", label, speaker)
    for seed, kind in enumerate(("fan", "rain")):
        write_noise(tmp_path / f"noise/{kind}/1.wav", seed)
    outputs = "--clips", "clips.csv", "--plots", "."
    process = cli(
        "evaluate", "data", "--noise", "noise", "--limit", 6, "--json", *outputs, cwd=tmp_path
    )
    rows = parse_json_lines(process)
    kinds = "white", "synthetic_whistle", "fan", "rain"
    conditions = [("clean", None), *((kind, snr) for kind in kinds for snr in range(35, -5, -5))]
    assert [(row["noise"], row["snr_db"]) for row in rows] == conditions
    assert all(0 < row["latency_ms"] <= row["latency_p95_ms"] for row in rows)

    clips = list(csv.DictReader((tmp_path / "clips.csv").read_text().splitlines()))
    assert len(clips) == 6 * len(conditions)
    correct_count = sum(clip["truth"] == clip["chosen"] for clip in clips[-6:])
    assert rows[-1]["accuracy"] == pytest.approx(100 * correct_count / 6, abs=0.01)
    assert imread(tmp_path / "accuracy.png").std() > 0
    assert imread(tmp_path / "confusion.png").std() > 0


def test_evaluate_excludes_seen_speakers(cli, data, tmp_path):
    cli("evaluate", data / "emodb", "--limit", 12, "--snr", 10, "--clips", tmp_path / "clips.csv")
    clips = csv.DictReader((tmp_path / "clips.csv").read_text().splitlines())
    assert {clip["speaker"] for clip in clips} == {"03", "08", "13"}


def test_explain_writes_image(cli, tmp_path):
    assert cli("explain", EXAMPLE, cwd=tmp_path).stdout == "example.explain.png\n"
    assert imread(tmp_path / "example.explain.png").std() > 0.1
