import tracemalloc

import numpy as np
import pytest
import soxr

from edge_ser import EdgeSerError, audio
from edge_ser.audio.activity import trim_silence
from edge_ser.evaluation import noise
from generated import CLIPS

from .helpers import stream_chunks

STARTS_S = 1.3, 6.0, 11.45


@pytest.fixture
def sentence(speech):
    return trim_silence(speech)


@pytest.fixture
def scene(sentence):
    """Three sentences over a faint hiss."""
    samples = 1e-3 * noise.generate_white_noise(16 * 16_000, np.random.default_rng(0))
    for start_s in STARTS_S:
        samples[int(start_s * 16_000) :][: len(sentence)] += sentence
    return samples


def test_stream_events_agree_with_predict(recognizer, scene, sentence):
    events = stream_chunks(recognizer, [scene])
    assert [event.start_s for event in events] == pytest.approx(STARTS_S, abs=0.2)
    for event in events:
        assert event.end_s - event.start_s == pytest.approx(len(sentence) / 16_000, abs=0.3)
        alone = recognizer.predict(
            scene[int(event.start_s * 16_000) : int(event.end_s * 16_000)], 16_000
        )
        assert event.label == alone.label
        assert event.scores == pytest.approx(alone.scores, abs=0.15)


@pytest.mark.parametrize("rate_hz", [8000, 16_000, 44_100])
@pytest.mark.parametrize("chunks", [3, 200, 5000])
def test_stream_independent_of_chunk_size(recognizer, scene, rate_hz, chunks):
    mono = soxr.resample(scene, 16_000, rate_hz)
    stereo = np.stack([mono * 0.1, -mono], axis=1)
    boundaries = np.sort(np.random.default_rng(chunks).integers(len(stereo), size=chunks))
    expected = stream_chunks(recognizer, [stereo], rate_hz)
    assert len(expected) == 3
    assert stream_chunks(recognizer, np.split(stereo, boundaries), rate_hz) == expected


@pytest.mark.parametrize("rate_hz", [8000, 16_000, 48_000])
def test_stream_event_delay_under_one_second(recognizer, scene, sentence, rate_hz):
    stream = recognizer.stream(rate_hz)
    chunks = np.array_split(soxr.resample(scene, 16_000, rate_hz), 1600)
    arrivals_s = [n / 100 for n, chunk in enumerate(chunks, 1) for _ in stream.feed(chunk)]
    assert (np.array(arrivals_s) - STARTS_S - len(sentence) / 16_000).max() < 1


def test_feed_copies_reused_buffer(recognizer, scene):
    def refill_buffer(buffer):
        for chunk in scene.reshape(-1, len(buffer)):
            buffer[:] = chunk
            yield buffer

    assert stream_chunks(recognizer, refill_buffer(np.empty(512, np.float32))) == stream_chunks(
        recognizer, [scene]
    )


def test_stream_splits_continuous_speech(recognizer, sentence):
    samples = np.tile(sentence, 14)
    events = stream_chunks(recognizer, [samples])
    lengths_s = [event.end_s - event.start_s for event in events]
    assert max(lengths_s) <= 5.5
    assert 0.9 * len(samples) / 16_000 < sum(lengths_s) <= len(samples) / 16_000


def test_flush_preserves_clock(recognizer, speech):
    stream = recognizer.stream(16_000)
    (first,), (second,) = (stream.feed(speech) + stream.flush() for _ in range(2))
    assert second.start_s - first.start_s == pytest.approx(len(speech) / 16_000, abs=0.002)
    assert stream.flush() == []


@pytest.mark.parametrize(
    "source", [lambda n, _: np.zeros(n), noise.generate_white_noise, noise.generate_whistle]
)
def test_stream_without_speech(recognizer, source):
    assert stream_chunks(recognizer, [source(60 * 16_000, np.random.default_rng(0))]) == []


def test_feed_invalid_chunk_preserves_state(recognizer, scene):
    stream = recognizer.stream(16_000)
    events = stream.feed(scene[:30_000])
    for bad in (np.full(99, np.nan), np.zeros((99, 2))):
        with pytest.raises(EdgeSerError):
            stream.feed(bad)
    assert events + stream.feed(scene[30_000:]) + stream.flush() == stream_chunks(
        recognizer, [scene]
    )


def test_stream_memory_is_constant(recognizer, scene):
    stream = recognizer.stream(16_000)
    tracemalloc.start()
    allocated_bytes = []
    for _ in range(20):
        stream.feed(scene)
        allocated_bytes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert allocated_bytes[-1] < allocated_bytes[2] + 100_000


@pytest.mark.parametrize("seed", range(10))
def test_stream_random_scene_independent_of_chunks(recognizer, sentence, seed):
    rng = np.random.default_rng(seed)
    parts = [
        np.pad(sentence[: rng.integers(12_000, 40_000)], (rng.integers(20_000), 0)) for _ in "abcd"
    ]
    samples = np.concatenate(parts)
    samples = noise.mix(samples, noise.generate_white_noise(len(samples), rng), rng.uniform(10, 50))
    events = stream_chunks(recognizer, [samples])
    times_s = [time_s for event in events for time_s in (event.start_s, event.end_s)]
    assert events
    assert times_s == sorted(times_s)
    assert 0 <= times_s[0] < times_s[-1] <= len(samples) / 16_000
    boundaries = np.sort(rng.integers(len(samples), size=rng.integers(1, 999)))
    assert stream_chunks(recognizer, np.split(samples, boundaries)) == events


def test_stream_defers_vad_during_speech(recognizer, sentence, monkeypatch):
    lengths, run = [], recognizer.model.run
    monkeypatch.setattr(recognizer.model, "run", lambda x: lengths.append(len(x)) or run(x))
    samples = np.tile(sentence, 14)
    assert len(stream_chunks(recognizer, [samples])) > 4
    assert sum(lengths) < 2 * recognizer.model.front_end.count_frames(len(samples))


def test_stream_background_noise_does_not_delay_event(recognizer, sentence):
    beeps = noise.generate_tone(np.full(8 * 16_000, 2000)) * (np.arange(8 * 16_000) % 8000 < 2400)
    scene = 0.5 * sentence.std() * beeps
    scene[32_000:][: len(sentence)] += sentence
    # The first beep after the sentence may pass as a syllable; the later ones must not delay it.
    assert len(recognizer.stream(16_000).feed(scene[: 32_000 + len(sentence) + 24_000])) == 1


def test_stream_scores_ignore_preceding_bang(recognizer, sentence):
    scene = np.pad(sentence[:12_000], (32_000, 24_000))
    scene += 1e-4 * noise.generate_white_noise(len(scene), np.random.default_rng(0))
    (without_bang,) = stream_chunks(recognizer, [scene])
    scene[24_000:24_400] += 10 * noise.generate_white_noise(400, np.random.default_rng(1))
    (with_bang,) = stream_chunks(recognizer, [scene])
    assert with_bang.scores == pytest.approx(without_bang.scores, abs=0.1)


@pytest.mark.parametrize("onset_s", [4.0, 5.3, 6.6, 7.9])
def test_stream_splits_at_louder_speaker(recognizer, sentence, onset_s):
    other = trim_silence(audio.read_audio(CLIPS / "train.flac"))
    scene = np.resize(other, 14 * 16_000) * (sentence.std() / other.std() * 10 ** (-10 / 20))
    scene[int(onset_s * 16_000) :][: len(sentence)] += sentence
    events = stream_chunks(recognizer, [scene])
    front = max(events, key=lambda event: event.level_dbfs)
    expected_s = onset_s, onset_s + len(sentence) / 16_000
    assert (front.start_s, front.end_s) == pytest.approx(expected_s, abs=0.8)
    assert stream_chunks(recognizer, np.array_split(scene, 777)) == events
