import dataclasses
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edge_ser import Calibration, EdgeSerError, Recognizer, audio
from edge_ser.data import read_clips
from edge_ser.evaluation import noise
from edge_ser.evaluation.evaluator import evaluate
from edge_ser.inference import model_file
from edge_ser.inference.model import SHIPPED_MODELS
from edge_ser_train.recipe import load_recipe

EMOTIONS = ["neutral", "happy", "sad", "angry", "fearful", "disgusted", "surprised"]
TEST_SPEAKERS = load_recipe("shipped-data").split.test_speakers


@pytest.mark.parametrize("sample_count", [0, 1, 511, 512, 900, 4800, 48_000, 400_000])
def test_predict_any_length_gives_all_scores(recognizer, speech, sample_count):
    scores = recognizer.predict(np.resize(speech[4000:], sample_count), 16_000).scores
    assert list(scores) == EMOTIONS
    assert sum(scores.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    "source", [lambda n, _: np.zeros(n), noise.generate_white_noise, noise.generate_whistle]
)
@pytest.mark.parametrize("duration_s", [0, 0.5, 3, 40])
def test_predict_without_speech(recognizer, source, duration_s):
    samples = source(int(16_000 * duration_s), np.random.default_rng(1))
    assert recognizer.predict(samples, 16_000).label == "no_speech"


@pytest.mark.parametrize("model", SHIPPED_MODELS)
@pytest.mark.parametrize(("corpus", "min_accuracy"), [("emodb", 75), ("ravdess", 60)])
def test_accuracy_on_test_speakers(model, data, corpus, min_accuracy):
    recognizer = Recognizer(model)
    clips = read_clips(data / corpus)
    clips = [c for c in clips if c.speaker in TEST_SPEAKERS[corpus] and c.label in EMOTIONS]
    (clean,) = evaluate(recognizer, clips, {})
    assert clean.compute_metrics()["unweighted_accuracy"] >= min_accuracy


@pytest.mark.parametrize("model", SHIPPED_MODELS)
def test_shipped_models_exclude_test_speakers(model):
    seen = set(Recognizer(model).model.metadata.seen_speakers)
    assert "emodb/16" in seen
    assert not seen & {f"{c}/{s}" for c, speakers in TEST_SPEAKERS.items() for s in speakers}


def test_predict_from_several_threads(recognizer, speech):
    clips = [speech[: 8000 + 500 * n] for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        concurrent = list(pool.map(lambda clip: recognizer.predict(clip, 16_000), clips))
    assert concurrent == [recognizer.predict(clip, 16_000) for clip in clips]


def test_predict_imports_no_desktop_library():
    code = (
        "import json, sys, numpy, edge_ser;"
        "edge_ser.Recognizer().predict(numpy.ones(9000), 48000); print(json.dumps([*sys.modules]))"
    )
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert not {"scipy", "tensorflow", "keras", "matplotlib", "edge_ser_train"} & set(loaded)


def flip_bit(content, index):
    return content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:200_000],
        lambda content: flip_bit(content, 100_000),
        lambda content: flip_bit(content, len(content) - 300),
    ],
)
def test_load_damaged_model(tmp_path, damage):
    (path := tmp_path / "m.tflite").write_bytes(damage(SHIPPED_MODELS["edge"].read_bytes()))
    with pytest.raises(EdgeSerError, match=r"m\.tflite: damaged"):
        Recognizer(path)


def test_load_newer_format(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", model_file.FORMAT_VERSION + 1)
        newer = model_file.ModelFile(b"", Recognizer("edge").model.metadata)
        (path := tmp_path / "m.tflite").write_bytes(newer.to_bytes())
    with pytest.raises(EdgeSerError, match="upgrade edge-ser"):
        Recognizer(path)


def test_calibration_raises_neutral_score_of_low_voice(recognizer, data):
    paths = sorted((data / "emodb").glob("16???T?.flac"))
    events = [event for path in paths[1:] for event in recognizer.segments(path)]
    calibration = Calibration.from_json(Calibration.from_talk(recognizer.model, events).to_json())
    before, after = (r.predict_file(paths[0]) for r in (recognizer, Recognizer(None, calibration)))
    assert after.scores["neutral"] > 2 * before.scores["neutral"]
    with pytest.raises(EdgeSerError, match="another model"):
        Recognizer(None, dataclasses.replace(calibration, model_id="0"))
    with pytest.raises(EdgeSerError, match="talk for about a minute"):
        Calibration.from_talk(recognizer.model, events[:1])


def find_loudest_window(samples, sample_count=4800):
    energy = np.cumsum(np.square(samples, dtype=np.float64))
    start = (energy[sample_count:] - energy[:-sample_count]).argmax()
    return samples[start : start + sample_count]


def measure_speech_fraction(recognizer, paths):
    """Return the fraction of files whose loudest 0.3 s, with no margins, is detected as speech."""
    clips = (find_loudest_window(audio.read_audio(path)) for path in paths)
    return np.mean([recognizer.predict(clip, 16_000).label != "no_speech" for clip in clips])


@pytest.mark.parametrize("model", SHIPPED_MODELS)
def test_predict_short_word_is_speech(model, data):
    paths = sorted((data / "emodb").glob("12*.flac"))
    assert measure_speech_fraction(Recognizer(model), paths) >= 0.7


@pytest.mark.parametrize("model", SHIPPED_MODELS)
def test_predict_short_noise_is_no_speech(model, data):
    kinds = "birds", "blender", "drawer"  # Validation noise without voices.
    paths = [path for kind in kinds for path in (data / "noise/train" / kind).iterdir()]
    assert measure_speech_fraction(Recognizer(model), paths) <= 0.05
