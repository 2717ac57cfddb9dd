"""Model files and run directories that earlier releases wrote.

`format_1/` holds a tiny FCNN's run. `format_3/` holds an emotion head's, on a tiny stem with the
outputs of release 0.4.0's.
"""

import shutil
from pathlib import Path

import pytest

from edge_ser import Calibration, EdgeSerError, Recognizer
from edge_ser.data import read_clips
from edge_ser_convert.conversion import convert
from edge_ser_train.pipeline import train
from edge_ser_train.recipe import load_recipe
from edge_ser_train.run_directory import Run

FORMAT_1 = Path(__file__).with_name("format_1")
NEUTRAL_SCORE, CALIBRATED_NEUTRAL_SCORE = 0.4836, 0.5685  # From the code of that release.
FORMAT_3 = Path(__file__).with_name("format_3")
HEAD_RUN, HEAD_NEUTRAL_SCORE = Run(FORMAT_3 / "run"), 0.4914


@pytest.fixture
def run(tmp_path):
    return Run(Path(shutil.copytree(FORMAT_1 / "run", tmp_path / "run")))


def test_format_1_model_and_calibration_keep_their_scores(speech):
    calibration = Calibration.from_json((FORMAT_1 / "calibration.json").read_bytes())
    uncalibrated, calibrated = (
        Recognizer(FORMAT_1 / "model.tflite", choice).predict(speech, 16_000)
        for choice in (None, calibration)
    )
    assert uncalibrated.scores["neutral"] == pytest.approx(NEUTRAL_SCORE, abs=0.002)
    assert calibrated.scores["neutral"] == pytest.approx(CALIBRATED_NEUTRAL_SCORE, abs=0.002)
    assert uncalibrated.attributes == {}


def test_format_1_run_converts(run, speech, tmp_path):
    convert(run, tmp_path / "new.tflite", "int8", None)
    scores = Recognizer(tmp_path / "new.tflite").predict(speech, 16_000).scores
    assert scores["neutral"] == pytest.approx(NEUTRAL_SCORE, abs=0.002)


def test_format_1_unfinished_run_is_not_overwritten(run, two_speakers):
    weights = run.weights_path.read_bytes()
    with pytest.raises(EdgeSerError, match="another release"):
        train(run.load_recipe(), read_clips(two_speakers), run.directory)
    assert run.weights_path.read_bytes() == weights


def test_format_3_head_converts_on_its_own_stem(speech, tmp_path):
    convert(HEAD_RUN, tmp_path / "new.tflite", "int8", None, FORMAT_3 / "model.tflite")
    actual, expected = (
        Recognizer(path).predict(speech, 16_000).scores
        for path in (tmp_path / "new.tflite", FORMAT_3 / "model.tflite")
    )
    assert actual == pytest.approx(expected, abs=0.002)


def test_format_3_model_keeps_its_scores(speech):
    scores = Recognizer(FORMAT_3 / "model.tflite").predict(speech, 16_000).scores
    assert scores["neutral"] == pytest.approx(HEAD_NEUTRAL_SCORE, abs=0.002)


def test_format_3_head_refuses_another_stem(tmp_path):
    with pytest.raises(EdgeSerError, match=r"another stem.*--base-model"):
        convert(HEAD_RUN, tmp_path / "new.tflite", "int8", None)
    assert not (tmp_path / "new.tflite").exists()


def test_format_3_head_is_not_fine_tuned_on_another_stem(two_speakers, tmp_path):
    with pytest.raises(EdgeSerError, match=r"another stem.*stem_from"):
        train(load_recipe("full"), read_clips(two_speakers), tmp_path / "run", start_from=HEAD_RUN)
