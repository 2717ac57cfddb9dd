"""The rule that turns the sound head's frames into a sound."""

import dataclasses

import numpy as np
import pytest

from edge_ser import Recognizer
from edge_ser.inference.outputs import FrameOutputs
from edge_ser.inference.prediction import PredictionAccumulator
from edge_ser.inference.sounds import HEAD_CLASSES, find_sound, mask_sound_frames


@pytest.fixture(scope="module")
def metadata():
    edge = Recognizer("edge").model.metadata
    return dataclasses.replace(edge, sounds={"laughter": 0.8, "crying": 0.8})


def build_outputs(metadata, *runs):
    """Return outputs that the VAD takes for speech, from runs of (class, probability, seconds)."""
    rows = []
    for name, probability, duration_s in runs:
        row = np.zeros(len(HEAD_CLASSES), np.float32)
        row[0] = 1 - probability
        row[HEAD_CLASSES.index(name)] += probability
        rows += [row] * round(duration_s / metadata.front_end.hop_s)
    logits = np.zeros((len(rows), len(metadata.labels)), np.float32)
    logits[:, metadata.labels.index("angry")] = 20
    return FrameOutputs(np.ones(len(rows), np.float32), logits=logits, sounds=np.array(rows))


def predict_pieces(metadata, *pieces):
    accumulator = PredictionAccumulator(metadata)
    for frames in pieces:
        accumulator.add(mask_sound_frames(frames, metadata))
    prediction = accumulator.decide(np.zeros(len(metadata.labels), np.float32))
    return prediction.label, prediction.sound


@pytest.mark.parametrize(
    ("runs", "sound"),
    [
        ([("laughter", 0.9, 0.5)], "laughter"),
        ([("other", 1, 5), ("laughter", 0.9, 0.5)], "laughter"),
        ([("laughter", 0.7, 3)], None),  # Under the threshold.
        ([("laughter", 1, 0.2)], None),  # Too short.
        ([("crying", 1, 1), ("other", 1, 2)], None),
        ([("laughter", 1, 0.5), ("crying", 0.9, 3)], "crying"),  # A sob that is like a laugh.
        ([("crying", 1, 1.5), ("scream", 1, 1)], "crying"),
        ([("scream", 1, 2)], None),  # This model leaves it out.
    ],
)
def test_find_sound_requires_probability_and_duration(metadata, runs, sound):
    assert find_sound(build_outputs(metadata, *runs), metadata) == sound


def test_laughter_alone_is_no_speech(metadata):
    laugh = build_outputs(metadata, ("laughter", 0.9, 1), ("other", 1, 1))
    assert predict_pieces(metadata, laugh) == ("no_speech", "laughter")


def test_speech_beside_laughter_keeps_emotion(metadata):
    both = build_outputs(metadata, ("speech", 0.9, 1), ("laughter", 0.9, 1))
    assert predict_pieces(metadata, both) == ("angry", "laughter")


def test_mask_sound_frames_without_sound(metadata):
    assert predict_pieces(metadata, build_outputs(metadata, ("other", 1, 2))) == ("angry", None)


def test_long_recording_gets_most_frequent_sound(metadata):
    laugh, cry = (build_outputs(metadata, (name, 1, 3)) for name in ("laughter", "crying"))
    assert predict_pieces(metadata, laugh, cry, cry) == ("no_speech", "crying")


def test_edge_stream_accepts_sounds_option(speech):
    edge = Recognizer("edge")
    without_sounds, with_sounds = edge.stream(16_000), edge.stream(16_000, sounds=True)
    assert edge.sounds == ()
    assert edge.predict(speech, 16_000).sound is None
    assert (
        with_sounds.feed(speech) + with_sounds.flush()
        == without_sounds.feed(speech) + without_sounds.flush()
        != []
    )
