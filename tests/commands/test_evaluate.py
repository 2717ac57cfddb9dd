"""`edge-ser evaluate`"""

import csv
import json

import numpy as np
import pytest
import soundfile

from edge_ser import __version__
from generated import CLIPS


def test_evaluate_manifest_matches_directory(cli, data, tmp_path):
    labels = {"W": "angry", "T": "sad"}
    paths = sorted((data / "emodb").glob("??a02[WT]*"))
    (tmp_path / "wav").mkdir()
    for path in paths:
        (tmp_path / "wav" / path.name).symlink_to(path)
    rows = [f"{path},{labels[path.stem[5]]}" for path in paths]
    (tmp_path / "mine.csv").write_text("\n".join(["path,label", *rows]))
    runs = [
        cli("evaluate", tmp_path / name, "--no-noise", "--json") for name in ("wav", "mine.csv")
    ]
    directory, listed = (json.loads(run.stdout.splitlines()[0]) for run in runs)
    assert listed["clips"] == sum(path.stem[:2] in ("03", "08", "13") for path in paths)
    assert (listed["f1"], listed["intervals"]) == (directory["f1"], directory["intervals"])
    assert f"as a CSV: {len(paths)} clips" in runs[1].stderr


def test_evaluate_segments(cli, recognizer, speech, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.pad(speech, (32_000, 0)), 16_000, "FLOAT")
    (tmp_path / "m.csv").write_text("path,label,start,end\na.wav,sad,0,1\na.wav,neutral,2,")
    result = cli("evaluate", "m.csv", "--no-noise", "--json", "--clips", "out.csv", cwd=tmp_path)
    silent, spoken = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (silent["label"], float(spoken["start_s"])) == ("no_speech", 2)
    expected = recognizer.predict(speech, 16_000).scores["neutral"]
    assert float(spoken["neutral"]) == pytest.approx(expected, abs=1e-4)
    row = json.loads(result.stdout.splitlines()[0])
    assert (row["model_id"], row["version"]) == (recognizer.model.id, __version__)


def write_manifest(directory, ratings):
    lines = [
        f"{CLIPS / name},{label},{speaker},{rating}"
        for name, label, speaker, rating in zip(
            ("kitchen.flac", "train.flac"), ("sad", "angry"), ("ann", "bob"), ratings, strict=True
        )
    ]
    (directory / "rated.csv").write_text("\n".join(["path,label,speaker,arousal", *lines]))
    return directory / "rated.csv"


def test_evaluate_table_names_both_accuracies(cli, tmp_path):
    lines = cli("evaluate", write_manifest(tmp_path, (1, 5)), "--no-noise").stdout.splitlines()
    assert {"label_accuracy", "uncertain", "forced_accuracy"} <= set(lines[0].split())
    assert (lines[1].split()[0], lines[2]) == ("clean", "")
    assert "forced_*: if the best of sad, angry must be chosen." in lines
    assert [line.split()[0] for line in lines[-3:]] == ["speaker", "ann", "bob"]


def test_evaluate_seen_speakers_refused(cli, data):
    arguments = "evaluate", data / "ravdess" / "Actor_02", "--limit", 2, "--no-noise"
    refusal = cli(*arguments, status=1)
    assert ("--all-speakers" in refusal.stderr, refusal.stdout) == (True, "")
    assert "optimistic" in cli(*arguments, "--all-speakers").stderr


def test_evaluate_undeclared_scale_omits_ccc(cli, tmp_path):
    result = cli("evaluate", write_manifest(tmp_path, (1, 5)), "--no-noise", "--json")
    row = json.loads(result.stdout)
    assert row["ccc"] == row["intervals"]["ccc"] == {"arousal": None}
    assert abs(row["pearson"]["arousal"]) == pytest.approx(1, abs=0.01)
    assert "--rating-scale" in result.stderr


def test_evaluate_rating_scale(cli, recognizer, tmp_path):
    predictions = (recognizer.predict_file(CLIPS / name) for name in ("kitchen.flac", "train.flac"))
    manifest = write_manifest(tmp_path, [3 + 2 * p.attributes["arousal"] for p in predictions])
    result = cli("evaluate", manifest, "--no-noise", "--json", "--rating-scale", 1, 5)
    assert json.loads(result.stdout)["ccc"] == {"arousal": pytest.approx(1, abs=0.001)}


@pytest.mark.parametrize(
    ("ends", "message"), [((1, 4), "arousal of 5 is outside"), ((3, 3), "two different numbers")]
)
def test_evaluate_invalid_rating_scale(cli, tmp_path, ends, message):
    manifest = write_manifest(tmp_path, (1, 5))
    assert message in cli("evaluate", manifest, "--rating-scale", *ends, status=1).stderr
