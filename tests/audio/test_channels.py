"""Selection of the channel that contains speech, in files and in streams."""

import numpy as np
import pytest
import soxr

from edge_ser import EdgeSerError, audio


def generate_noise(count, level):
    return np.random.default_rng(0).normal(0, level, count)


SPARE_CHANNELS = {
    "hum": lambda t: 0.3 * np.sin(2 * np.pi * 50 * t),
    "buzz": lambda t: 0.5 * np.sign(np.sin(2 * np.pi * 60 * t)),
    "beeps": lambda t: 0.5 * np.sin(2 * np.pi * 3100 * t) * (t % 0.5 < 0.25),
    "hiss": lambda t: generate_noise(len(t), 0.3),
    "rumble": lambda t: np.convolve(generate_noise(len(t), 0.05), np.ones(50), "same"),
}


def add_spare_channel(speech, spare, rate_hz=16_000):
    speech = soxr.resample(speech, 16_000, rate_hz)
    return np.stack([SPARE_CHANNELS[spare](np.arange(len(speech)) / rate_hz), speech], 1)


def downmix(samples, rate_hz=16_000):
    return np.concatenate(list(audio.iter_array_blocks(samples, rate_hz)))


@pytest.mark.parametrize("spare", SPARE_CHANNELS)
@pytest.mark.parametrize("rate_hz", [8000, 16_000, 44_100])
@pytest.mark.parametrize("order", [1, -1])
def test_select_ignores_louder_spare_channel(speech, spare, rate_hz, order):
    samples = add_spare_channel(0.1 * np.pad(speech, 16_000), spare, rate_hz)
    expected = downmix(samples[:, 1], rate_hz)
    np.testing.assert_allclose(downmix(samples[:, ::order], rate_hz), expected, atol=1e-3)


def test_select_prefers_noisy_speech_to_dead_channel(speech):
    noisy = speech + generate_noise(len(speech), 3 * speech.std())
    assert np.array_equal(
        downmix(np.stack([generate_noise(len(speech), 1e-4), noisy], 1)), downmix(noisy)
    )


def test_select_follows_both_sides_of_call(speech):
    gap = np.zeros_like(speech)
    left, right = np.concatenate([speech, gap]), np.concatenate([gap, speech / 2])
    selected = downmix(np.stack([left + right / 30, right + left / 30], 1))
    assert selected[: len(speech)].std() == pytest.approx(speech.std(), rel=0.05)
    assert selected[len(speech) :].std() == pytest.approx(speech.std() / 2, rel=0.05)


@pytest.mark.parametrize("size", [37, 512, 7001])
def test_convert_independent_of_block_size(speech, size):
    samples = add_spare_channel(speech, "hum")
    samples = np.concatenate([samples, samples[:, ::-1]])
    converter = audio.Converter(16_000)
    parts = [
        converter.convert(samples[start : start + size]) for start in range(0, len(samples), size)
    ]
    parts.append(converter.convert(samples[:0], last=True))
    assert np.array_equal(np.concatenate(parts), downmix(samples))


@pytest.mark.parametrize("size", [160, 4096])
def test_stream_stereo_matches_mono(recognizer, speech, size):
    padded = np.pad(speech, (80_000, 24_000))
    padded += generate_noise(len(padded), 1e-4)

    def collect_events(samples):
        stream = recognizer.stream(16_000)
        chunks = (samples[start : start + size] for start in range(0, len(samples), size))
        return [event for chunk in chunks for event in stream.feed(chunk)]

    (expected,), (event,) = collect_events(padded), collect_events(add_spare_channel(padded, "hum"))
    assert event.scores == pytest.approx(expected.scores, abs=0.1)
    assert (event.start_s, event.end_s) == pytest.approx(
        (expected.start_s, expected.end_s), abs=0.2
    )


@pytest.mark.parametrize("count", [1, 100, 1920, 2000])
def test_select_short_input_keeps_length(speech, count):
    assert len(downmix(np.stack([speech[:count]] * 2, 1))) == count


def test_convert_rejects_channel_count_change():
    (converter := audio.Converter(16_000)).convert(np.zeros((9, 2)))
    with pytest.raises(EdgeSerError, match="channels changed"):
        converter.convert(np.zeros(9))
