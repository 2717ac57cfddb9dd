"""From ratings to a model that predicts them, and the trainer's other settings."""

import dataclasses

import numpy as np
import pytest

from edge_ser import Recognizer
from edge_ser.audio.activity import trim_silence
from edge_ser.data import read_clips
from edge_ser.evaluation.metrics import compute_concordance
from edge_ser_convert.conversion import convert
from edge_ser_train.augmentation.augmenter import Augmenter
from edge_ser_train.data.batches import Batches
from edge_ser_train.data.cache import CachedAudio
from edge_ser_train.data.splits import split_clips
from edge_ser_train.networks.backend import keras
from edge_ser_train.pipeline import train
from edge_ser_train.recipe import Attributes, load_recipe
from edge_ser_train.run_directory import SHIPPED_RUNS, Run
from edge_ser_train.training.objective import build_training_model, compute_batch_concordance

TINY = """
base: attributes
front_end: {used_bands: {magnitude: [[0, 7], [24, 31]], mgd: [[4, 15]]}}
network: {width: 16, dilations: [1]}
augmentation: {room_share: 0, noise_share: 0, microphone_share: 0, mask_share: 0, pitch_change: 0}
fitting: {steps: 120, batch_size: 8, crop_s: [2, 2], min_steps_per_validation: 60,
          learning_rate: 0.01}
"""
RATINGS = {"neutral": {"arousal": 2, "valence": 90}, "angry": {"arousal": 6, "valence": 10}}


def write_recipe(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    return load_recipe(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [([1, 2, 3], 1), ([3, 2, 1], -1), ([2, 3, 4], 4 / 7), ([0, 2, 4], 0.8), ([2, 2, 2], 0)],
)
def test_concordance_shift_and_scale(predicted, expected):
    assert compute_concordance([1, 2, 3], predicted) == pytest.approx(expected)
    columns = (np.float32([values]).T for values in ([1, 2, 3, np.nan], [*predicted, 50]))
    differentiable = compute_batch_concordance(*map(keras.ops.convert_to_tensor, columns))
    assert float(differentiable[0]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("has_labels", "window_s"), [(True, None), (False, 2)])
def test_attributes_keep_rating_scale(two_speakers, tmp_path, has_labels, window_s):
    clips = read_clips(two_speakers)
    rows = [
        "{},{},{},{arousal},{valence}".format(
            clip.path, clip.label * has_labels, clip.speaker, **RATINGS[clip.label]
        )
        for clip in clips
    ]
    (tmp_path / "m.csv").write_text("\n".join(["path,label,speaker,arousal,valence", *rows]))
    recipe, run, steps = write_recipe(tmp_path, TINY), Run(tmp_path / "run"), []
    rated = read_clips(tmp_path / "m.csv")
    train(recipe, rated, run.directory, on_validated=lambda _, point: steps.append(point["step"]))
    assert steps == [60, 120]
    assert convert(run, tmp_path / "m.tflite", "int8", window_s)["attribute_gap"] < 0.2

    recognizer = Recognizer(tmp_path / "m.tflite")
    assert recognizer.model.front_end.get_feature_shape(1) == (1, 16, 2)
    for clip in clips[1:3]:
        prediction = recognizer.predict_file(clip.path)
        event, *_ = recognizer.segments(clip.path)
        for attributes in (prediction.attributes, event.attributes):
            assert list(attributes) == ["arousal", "valence"]
            assert attributes["arousal"] == pytest.approx(RATINGS[clip.label]["arousal"], abs=1.5)
            assert attributes["valence"] == pytest.approx(RATINGS[clip.label]["valence"], abs=30)
        assert prediction.label == (clip.label if has_labels else "uncertain")
        assert len(prediction.scores) == 2 * has_labels
    assert recognizer.predict(np.zeros(8000), 16_000).attributes == {"arousal": 4, "valence": 50}


def test_fine_tuning_adds_attributes(speech):
    recipe = dataclasses.replace(load_recipe("shipped"), attributes=Attributes(1, 0.33, 0.33))
    labels = SHIPPED_RUNS["edge"].load_summary().metadata.labels
    model = build_training_model(recipe, labels, SHIPPED_RUNS["edge"], ("valence",))
    outputs = model(recipe.front_end.compute_features(speech)[None])
    assert labels[int(keras.ops.argmax(outputs["logits"][0]))] == "neutral"
    assert outputs["attributes"].shape == (1, 1)


def test_batches_uncropped_clips_are_trimmed(two_speakers, tmp_path):
    recipe = write_recipe(tmp_path, "base: paper\nfitting: {crop_s: null, batch_size: 1}")
    dataset = split_clips(read_clips(two_speakers), recipe)
    voices = [CachedAudio.from_source(clip) for clip in dataset.training]
    batches = Batches(recipe, dataset, Augmenter(recipe.augmentation, {}, voices))
    lengths = {len(batches(step)[0][0]) for step in range(12)}
    trimmed = [
        len(recipe.front_end.compute_features(trim_silence(voice.read()))) for voice in voices
    ]
    assert sorted(lengths) == pytest.approx(sorted(trimmed), abs=2)
