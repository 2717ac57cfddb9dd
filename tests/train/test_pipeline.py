"""Train, convert and predict, through the command line.

With EDGE_SER_DATA the speech is real. Without it, the same checks run on generated speech,
which show that the pipeline works and nothing about accuracy.
"""

import dataclasses
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from edge_ser import Recognizer, audio
from edge_ser.commands.cli import main
from edge_ser.data import read_clips
from edge_ser.inference.model import SHIPPED_MODELS
from edge_ser_train.run_directory import SHIPPED_RUNS, Comparison, Run, save_json
from generated import write_noise, write_utterance

RECIPES = {
    "edge": "augmentation: {rooms: 3}\nfitting: {steps: 150, batch_size: 16}",
    "full": "base: full\naugmentation: {rooms: 3}\n"
    "fitting: {steps: 200, batch_size: 16, distinct_batches: 16}",
    "paper": "base: paper\nfitting: {steps: 30, batch_size: 4, min_steps_per_validation: 5, "
    "unvalidated_share: 0.7}",
}


def load_real_corpus(data):
    clips = [c for c in read_clips(data / "emodb") if c.speaker in ("09", "11", "14", "16")]
    return SimpleNamespace(
        clips=[clip for clip in clips if clip.label in ("angry", "sad")],
        unseen={"angry": data / "emodb/03a01Wa.flac", "sad": data / "emodb/03a02Ta.flac"},
        noise=data / "noise/train/dog",
        fearful=sorted((data / "emodb").glob("13???A?.flac")),
    )


def generate_corpus(directory):
    labels = "angry", "sad"
    for label, speaker, sentence in itertools.product(labels, (0, 1, 3, 4), range(3)):
        path = directory / f"clips/{label}/speaker{speaker}/{sentence}.wav"
        write_utterance(path, label, speaker, sentence)
    for seed in range(3):
        write_noise(directory / f"noise/{seed}.wav", seed)
    return SimpleNamespace(
        clips=read_clips(directory / "clips"),
        unseen={label: write_utterance(directory / f"{label}.wav", label, 2) for label in labels},
        noise=directory / "noise",
        fearful=None,
    )


@pytest.fixture(scope="module")
def corpus(request, tmp_path_factory):
    """Angry and sad `clips` of four speakers, a fifth one's `unseen`, and `noise`."""
    if os.environ.get("EDGE_SER_DATA"):
        return load_real_corpus(request.getfixturevalue("data"))
    return generate_corpus(tmp_path_factory.mktemp("generated"))


@pytest.fixture(scope="module")
def build_train_argv(corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("training")
    rows = [f"{clip.path},{clip.label},{clip.speaker}" for clip in corpus.clips]
    (directory / "clips.csv").write_text("\n".join(["path,label,speaker", *rows]))
    for name, text in RECIPES.items():
        (directory / f"{name}.yaml").write_text(text)
    data_argv = "--data", directory / "clips.csv", "--noise", corpus.noise
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGE_SER_CACHE", str(directory / "cache"))
        yield lambda name, out: ["train", directory / f"{name}.yaml", *data_argv, "--out", out]


@pytest.fixture(scope="module")
def runs(cli, build_train_argv, tmp_path_factory):
    directories = {name: tmp_path_factory.mktemp(name) for name in RECIPES}
    for name, directory in directories.items():
        cli(*build_train_argv(name, directory))
    return directories


def test_train_accuracy_and_files(runs):
    for name in ("edge", "full"):
        accuracies = Run(runs[name]).load_summary().accuracies
        assert len(accuracies) == 3
        assert min(accuracies.values()) >= 80, name
    for directory in runs.values():
        names = {path.name for path in directory.iterdir()}
        assert {"recipe.yaml", "weights.npz", "curves.json", "curves.png", "confusion.png"} <= names


def test_train_unvalidated_share(runs):
    curves = json.loads((runs["paper"] / "curves.json").read_text())
    assert [point["step"] for point in curves] == [25, 30]


KILLED_AFTER_FOUR_STEPS = """
import os, signal
from edge_ser_train.training import trainer
from edge_ser_train.training import checkpointer

def save_then_die(path, arrays, save=checkpointer.save_arrays):
    save(path, arrays)
    if arrays["step"] == 4:
        os.kill(os.getpid(), signal.SIGKILL)

checkpointer.save_arrays, trainer._CHECKPOINT_INTERVAL_S = save_then_die, 0
import edge_ser.__main__
"""


def test_train_resumes_after_kill(cli, build_train_argv, tmp_path):
    interrupted, uninterrupted = (
        [*map(str, build_train_argv("edge", tmp_path / name)), "--steps", "8"] for name in "ab"
    )
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_AFTER_FOUR_STEPS, *interrupted], capture_output=True
    )
    assert killed.returncode == -signal.SIGKILL
    assert "resuming after step 4" in cli(*interrupted).stderr
    cli(*uninterrupted, "--workers", 0)
    resumed, expected = (np.load(Run(tmp_path / name).weights_path) for name in "ab")
    for name in expected:
        np.testing.assert_allclose(resumed[name], expected[name], atol=1e-4)


def test_train_refuses_other_run_directory(cli, build_train_argv, runs):
    assert "new --out" in cli(*build_train_argv("paper", runs["edge"]), status=1).stderr
    assert Run(runs["edge"]).load_recipe().network.kind == "edge"


@pytest.mark.parametrize(("name", "layer"), [("edge", "block0"), ("full", "logits_head")])
def test_fine_tuning_preserves_parent(cli, build_train_argv, corpus, tmp_path, name, layer):
    run, path, parent = Run(tmp_path / "run"), tmp_path / "m.tflite", Recognizer(name)
    result = cli(*build_train_argv(name, run.directory), "--start-from", "shipped", "--steps", 20)
    assert "ordinary speech read as neutral" in result.stdout
    tuned, shipped = (np.load(each.weights_path) for each in (run, SHIPPED_RUNS[name]))
    np.testing.assert_allclose(tuned[f"{layer}/kernel"], shipped[f"{layer}/kernel"], atol=0.03)
    before, after = run.load_summary().before_and_after
    assert after.neutral_share > before.neutral_share - 20

    cli("convert", run.directory, "--out", path, "--allow-worse")
    recognizer = Recognizer(path)
    assert (recognizer.labels, recognizer.sounds) == (parent.labels, parent.sounds)
    assert recognizer.model.voice_head_id == parent.model.voice_head_id
    assert "cremad/1001" in recognizer.model.metadata.seen_speakers
    if corpus.fearful:  # Generated speech in the example's own voice can't check these.
        assert recognizer.predict_file(audio.EXAMPLE).label in ("neutral", "uncertain")
        assert after.score >= 90
        assert "fearful" in {recognizer.predict_file(clip).label for clip in corpus.fearful}


def test_convert_refuses_regression(cli, runs, tmp_path):
    run = Run(Path(shutil.copytree(runs["edge"], tmp_path / "run")))
    worse = Comparison(90, 100, neutral_share=80), Comparison(91, 100, neutral_share=20)
    save_json(run.summary_path, dataclasses.replace(run.load_summary(), before_and_after=worse))
    result = cli("convert", run.directory, "--out", tmp_path / "m.tflite", status=1)
    assert "20% of ordinary speech" in result.stderr
    assert not (tmp_path / "m.tflite").exists()


def test_convert_emotion_head(cli, runs, corpus, tmp_path):
    path = tmp_path / "m.tflite"
    report = json.loads(cli("convert", runs["full"], "--out", path, "--json").stdout)
    assert report["score_gap"] < 0.04
    recognizer = Recognizer(path)
    assert recognizer.labels == ("sad", "angry")
    for label, clip in corpus.unseen.items():
        assert recognizer.predict_file(clip).label == label
        assert {event.label for event in recognizer.segments(clip)} == {label}
    silent = recognizer.predict(np.random.default_rng(0).normal(size=16_000), 16_000)
    assert (silent.label, sum(silent.scores.values())) == ("no_speech", pytest.approx(1))
    assert "--window" in cli("convert", runs["full"], "--out", path, "--window", 3, status=1).stderr


def test_convert_shipped_edge_to_fixed_window(cli, speech, tmp_path):
    cli("convert", "edge", "--out", "m.tflite", "--window", 3, cwd=tmp_path)
    fixed, shipped = Recognizer(tmp_path / "m.tflite"), Recognizer("edge")
    assert fixed.model.metadata.window_frames == 150
    assert fixed.model.metadata.decision == shipped.model.metadata.decision
    expected = shipped.predict(speech, 16_000).scores
    assert fixed.predict(speech, 16_000).scores == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("name", ["edge", "paper"])
@pytest.mark.parametrize("precision", ["int8", "float16", "float32"])
@pytest.mark.parametrize("window", [(), ("--window", "2")])
def test_convert_precisions_and_windows(runs, corpus, tmp_path, capsys, name, precision, window):
    """In this process, since importing TensorFlow takes longer than most conversions."""
    path, options = tmp_path / "m.tflite", ("--precision", precision, *window, "--json")
    assert main(["convert", str(runs[name]), "--out", str(path), *options]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["size_kb"] == pytest.approx(path.stat().st_size / 1000, abs=0.1)
    exact = precision != "int8" and not window
    assert report["score_gap"] < (0.002 if exact else 0.04)
    assert not any(operator.startswith("Flex") for operator in list_operators(path))

    recognizer, angry = Recognizer(path), audio.read_audio(corpus.unseen["angry"])
    scores = [recognizer.predict(np.resize(angry, n), 16_000).scores for n in (600, 20_000, 90_000)]
    assert [sum(each.values()) for each in scores] == pytest.approx([1, 1, 1])
    if name == "edge":
        assert scores[1]["angry"] > 0.5 < scores[2]["angry"]
        assert recognizer.predict(angry, 16_000).label == "angry"


def list_operators(path):
    interpreter = Interpreter(str(path))
    interpreter.allocate_tensors()
    return [details["op_name"] for details in interpreter._get_ops_details()]


def test_shipped_edge_is_small_int8_and_delegated():
    assert SHIPPED_MODELS["edge"].stat().st_size <= 600_000
    interpreter = Interpreter(str(SHIPPED_MODELS["edge"]))
    interpreter.allocate_tensors()
    assert {t["dtype"] for t in interpreter.get_tensor_details()} == {np.int8, np.int32}
    (delegate,) = (op for op in interpreter._get_ops_details() if op["op_name"] == "DELEGATE")
    assert interpreter.get_input_details()[0]["index"] in delegate["inputs"]
    assert set(delegate["outputs"]) == {t["index"] for t in interpreter.get_output_details()}


def test_convert_missing_run(cli, tmp_path):
    result = cli("convert", tmp_path, "--out", tmp_path / "m.tflite", status=1)
    assert "holds no trained model" in result.stderr
