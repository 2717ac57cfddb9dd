"""docs/model-format.md is enough to run the model: its example and its vectors match ours."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from edge_ser import Recognizer, audio, features
from edge_ser.inference.model import SHIPPED_MODELS

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "model-format.md").read_text()


def assert_example_agrees(path, directory):
    soundfile.write(wav := directory / "speech.wav", audio.read_audio(path), 16_000, "PCM_16")
    command = sys.executable, "-I", ROOT / "examples/standalone.py", SHIPPED_MODELS["edge"], wav
    actual, expected = (
        json.loads(subprocess.check_output(command)),
        Recognizer("edge").predict_file(wav),
    )
    assert actual["scores"] == pytest.approx(expected.scores, abs=0.01)
    assert actual["label"] == expected.label


def test_example_on_synthetic_speech(tmp_path):
    assert_example_agrees(audio.EXAMPLE, tmp_path)


@pytest.mark.parametrize("name", ["03a01Wa", "08a02Tb", "13a01Fd"])
def test_example_on_real_speech(data, tmp_path, name):
    assert_example_agrees(data / "emodb" / f"{name}.flac", tmp_path)


def test_documented_feature_vectors():
    t = np.arange(16_000) / 16_000
    signal = sum(np.sin(2 * np.pi * h * (150 * t + 50 * t**2)) / h for h in range(1, 21))
    actual = features(signal, 16_000)
    rows = re.findall(r"^\| (\d+) \| (\d+) \| (\S+) \| (\S+) \|$", PAGE, re.M)
    assert len(rows) >= 4
    for frame, band, *values in rows:
        assert actual[int(frame), int(band)] == pytest.approx([*map(float, values)], abs=0.002)


def test_documented_score_vector():
    scores = Recognizer("edge").predict_file(audio.EXAMPLE).scores
    listed = dict(re.findall(r"`(\w+)` (0\.\d{3})", PAGE))
    assert {label: float(score) for label, score in listed.items()} == pytest.approx(
        scores, abs=0.01
    )
