"""`edge-ser emulate`, and the agreement of the boards' wheels with this computer's."""

import csv
import json
import os
import random
import shutil
from itertools import product

import numpy as np
import pytest
import soundfile

from edge_ser import audio
from edge_ser.audio import iter_file_blocks
from edge_ser.commands.cli import main
from edge_ser.data import Clip, read_clips
from edge_ser.inference.model import SHIPPED_MODELS, Model
from edge_ser.inference.recording import infer_recording
from edge_ser_deploy.emulation import command
from edge_ser_deploy.emulation.cores import CORES, run_python
from edge_ser_deploy.emulation.guest import predict_files
from edge_ser_deploy.emulation.measurements import (
    SCORE_TOLERANCE,
    compare_results,
    count_stage_instructions,
    predict_on_core,
)
from edge_ser_deploy.emulation.systems import require_programs
from edge_ser_deploy.releases import BOOKWORM, RELEASES, TRIXIE
from generated import CLIPS

# One process for all commands, since start-up is most of the emulator's work.
RUN_COMMANDS = """
import json, sys
from edge_ser.commands.cli import main
sys.exit(any(main(argv) for argv in json.loads(sys.argv[1])))
"""


def test_emulate_custom_model(cli, changed_model):
    require_programs("mmdebstrap", "micromamba", "cc")
    model = changed_model(seen_speakers=())
    result = cli("emulate", model, CLIPS, "--core", "cortex-a53", "--json")
    row = json.loads(result.stdout)
    assert (row["core"], row["model_id"], row["file_count"]) == ("cortex-a53", Model(model).id, 2)
    assert row["labels_agree"]
    assert row["max_score_difference"] <= SCORE_TOLERANCE
    assert 10e6 < row["predict_instructions"] <= 27e6
    assert row["estimated_latency_ms"].keys() == {"Zero 2 W", "Pi 3"}


@pytest.mark.parametrize(
    ("label", "score_offset", "expected_status"), [(None, 0.01, 0), (None, 0.1, 1), ("x", 0, 1)]
)
def test_emulate_exit_status(monkeypatch, capsys, label, score_offset, expected_status):
    def predict_with_error(_release, _core, model, paths):
        return [
            (label or host_label, {name: score + score_offset for name, score in scores.items()})
            for host_label, scores in predict_files(model, paths)
        ]

    monkeypatch.setattr(command, "predict_on_core", predict_with_error)
    monkeypatch.setattr(command, "count_stage_instructions", lambda *_: {"predict": 24_000_000})
    assert main(["emulate", "edge"]) == expected_status
    output = capsys.readouterr()
    assert [line.split()[0] for line in output.out.splitlines()] == ["core", *CORES]
    assert ("cortex-a76 disagrees" in output.err) == bool(expected_status)
    assert ("example.flac" in output.err) == bool(label)


def test_emulate_without_qemu(cli, tmp_path):
    environment = os.environ | {"PATH": "", "XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}
    error = cli("emulate", "edge", status=1, env=environment).stderr
    assert all(name in error for name in ("QEMU", "apt install mmdebstrap", "micromamba"))


def test_emulate_unreadable_file(cli, tmp_path):
    assert "missing.wav" in cli("emulate", "edge", tmp_path / "missing.wav", status=1).stderr


def test_estimate_latency_ms():
    assert CORES["cortex-a53"].estimate_latency_ms(24e6) == {"Zero 2 W": [30, 60], "Pi 3": [25, 50]}


@pytest.mark.parametrize(
    ("release", "core"),
    [(TRIXIE, "cortex-a53"), (BOOKWORM, "cortex-a72"), (TRIXIE, "cortex-a76")],
    ids=lambda value: getattr(value, "name", value),
)
def test_commands_agree_with_host(release, core, request, tmp_path, cli, recognizer):
    decision = recognizer.model.metadata.decision
    clips = [Clip(CLIPS / "kitchen.flac", "happy", "")]
    if os.environ.get("EDGE_SER_DATA"):
        clips = sample_real_clips(request.getfixturevalue("data"), 1, seed=core)
    expected, actual = run_commands_on_both("full", clips, release, core, tmp_path, cli)
    agreement = compare_results(expected, actual)
    assert agreement.max_score_difference <= SCORE_TOLERANCE
    # A label may differ only if its score is within the tolerance of a threshold.
    for index in agreement.mismatch_indices:
        scores, model = expected[index][1], recognizer.model
        pieces = infer_recording(model, iter_file_blocks(clips[index].path))
        speech_s = sum(outputs.speech.sum() for outputs in pieces) * model.front_end.hop_s
        second, best = sorted(scores.values())[-2:]
        required = decision.get_required_confidence(max(scores, key=scores.get), scores, speech_s)
        margin = min(abs(best - second), abs(best - required))
        assert margin <= (2 + decision.min_odds_over_neutral) * SCORE_TOLERANCE


@pytest.mark.slow_emulation
@pytest.mark.parametrize(("release", "core"), list(product(RELEASES, CORES)))
@pytest.mark.parametrize(("model", "clip_count"), [("edge", 40), ("full", 10)])
def test_predict_agrees_on_real_clips(model, clip_count, release, core, data):
    paths = [clip.path for clip in sample_real_clips(data, clip_count, seed=f"{release} {core}")]
    actual = predict_on_core(RELEASES[release], core, SHIPPED_MODELS[model], paths)
    agreement = compare_results(predict_files(model, paths), actual)
    print(model, release, core, agreement)
    assert len(agreement.mismatch_indices) <= 1  # A clip may lie on a threshold.
    assert agreement.max_score_difference <= SCORE_TOLERANCE


@pytest.mark.slow_emulation
@pytest.mark.parametrize(("model", "max_count"), [("edge", 27e6), ("full", 240e6)])
def test_count_stage_instructions_cortex_a53(model, max_count):
    stages = "front_end", "network", "predict"
    counts = count_stage_instructions(TRIXIE, "cortex-a53", SHIPPED_MODELS[model], stages)
    assert counts["front_end"] + counts["network"] < counts["predict"] <= max_count


def sample_real_clips(data, count, seed):
    clips = read_clips(data / "emodb") + read_clips(data / "ravdess")
    return random.Random(seed).sample([c for c in clips if c.label not in ("calm", "bored")], count)


def run_commands_on_both(model, clips, release, core, directory, cli):
    """Return the labels and scores of predict, listen and evaluate: on the host, and on ARM."""
    pause = np.zeros(audio.SAMPLE_RATE_HZ, np.float32)
    speech_path, settings_path = directory / "speech.wav", directory / "settings.yaml"
    table_path, data_directory = directory / "clips.csv", directory / "data"
    parts = [part for clip in clips for part in (audio.read_audio(clip.path), pause)]
    soundfile.write(speech_path, np.concatenate(parts), audio.SAMPLE_RATE_HZ)
    for clip in clips:
        (data_directory / clip.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(clip.path, data_directory / clip.label)
    settings_path.touch()
    commands = [
        ["predict", *(clip.path for clip in clips)],
        ["listen", "--input", speech_path, "--settings", settings_path],
        ["evaluate", data_directory, "--snr", "10", "--all-speakers", "--clips", table_path],
    ]
    commands = [[*argv, "--json", "--model", model] for argv in commands]

    def parse_results(output):
        rows = [row for row in map(json.loads, output.splitlines()) if "scores" in row]
        assert len(rows) > len(clips)  # Those of predict, and at least one of listen.
        with table_path.open() as file:
            evaluated = [
                (row["label"], {name: float(row[name]) for name in rows[0]["scores"]})
                for row in csv.DictReader(file)
            ]
        table_path.unlink()
        assert evaluated
        return [(row["label"], row["scores"]) for row in rows] + evaluated

    expected = parse_results("".join(cli(*argv).stdout for argv in commands))
    output = run_python(release, core, "-c", RUN_COMMANDS, json.dumps(commands, default=str))
    return expected, parse_results(output)
