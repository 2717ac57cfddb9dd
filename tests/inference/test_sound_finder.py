"""Sounds through the default model. The cries were trained on, so they prove no accuracy."""

from itertools import pairwise

import numpy as np
import pytest

from edge_ser import audio

from .helpers import stream_chunks

RATE_HZ = 16_000


@pytest.fixture(scope="module")
def cries(data):
    return [audio.read_audio(path) for path in sorted((data / "noise/train/baby").iterdir())]


@pytest.fixture(scope="module")
def cry(recognizer, cries):
    samples = next(clip for clip in cries if recognizer.predict(clip, RATE_HZ).sound == "crying")
    return 0.3 * samples / np.abs(samples).max()


@pytest.fixture
def scene(speech, cry):
    """Speech, a cry and speech, with two seconds of a quiet room around each."""
    pause = np.zeros(2 * RATE_HZ, np.float32)
    samples = np.concatenate([pause, speech, pause, cry, pause, speech, pause])
    return samples + np.random.default_rng(0).normal(0, 1e-4, len(samples)).astype(np.float32)


def stream_samples(recognizer, samples, chunk_size=10**9, sounds=False):
    chunks = [samples[start : start + chunk_size] for start in range(0, len(samples), chunk_size)]
    return stream_chunks(recognizer, chunks, sounds=sounds)


def test_default_model_has_sound_head(recognizer):
    assert {"laughter", "crying"} <= set(recognizer.sounds)


def test_predict_cries_are_crying(recognizer, cries):
    predictions = [recognizer.predict(clip, RATE_HZ) for clip in cries]
    assert sum((p.label, p.sound) == ("no_speech", "crying") for p in predictions) > len(cries) / 2


def test_predict_speech_has_no_sound(recognizer, speech):
    assert recognizer.predict(speech, RATE_HZ).sound is None


def test_stream_sound_between_utterances(recognizer, scene, speech, cry):
    first, *sounds, last = stream_samples(recognizer, scene, sounds=True)
    assert {(event.label, event.sound) for event in sounds} == {("no_speech", "crying")}
    cry_start_s = 4 + len(speech) / RATE_HZ
    assert sounds[0].start_s > cry_start_s - 0.2
    assert sounds[-1].end_s < cry_start_s + len(cry) / RATE_HZ + 0.2
    assert stream_samples(recognizer, scene) == [first, last]


@pytest.mark.parametrize("chunk_size", [160, 4_001])
def test_stream_sounds_independent_of_chunk_size(recognizer, scene, chunk_size):
    assert stream_samples(recognizer, scene, chunk_size, sounds=True) == stream_samples(
        recognizer, scene, sounds=True
    )


def test_stream_long_cry_is_split(recognizer, cry):
    stream = recognizer.stream(RATE_HZ, sounds=True)
    events = stream.feed(np.resize(cry, 30 * RATE_HZ))
    assert len(events) >= 3
    assert max(event.end_s - event.start_s for event in events) <= 5.5
    assert all(a.end_s <= b.start_s for a, b in pairwise(events))


def test_stream_sound_times_continue_after_flush(recognizer, cry):
    stream = recognizer.stream(RATE_HZ, sounds=True)
    first, second = (stream.feed(cry) + stream.flush() for _ in range(2))
    assert second[0].start_s == pytest.approx(first[0].start_s + len(cry) / RATE_HZ, abs=0.002)


@pytest.mark.parametrize("kind", ["dishwasher", "fridge", "water_flowing"])
def test_stream_appliances_skip_stem(recognizer, data, kind, monkeypatch):
    monkeypatch.setattr(recognizer.model.stages, "run", lambda *_, **__: pytest.fail("it ran"))
    for path in sorted((data / "noise/train" / kind).iterdir())[:4]:
        assert stream_samples(recognizer, audio.read_audio(path), sounds=True) == []
