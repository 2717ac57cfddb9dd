"""Sample indices match a player's times, and every audio track is read."""

import tracemalloc

import numpy as np
import pytest

from audio.media import Track, encode_tracks
from edge_ser import EdgeSerError, audio


def find_offset_s(samples, speech):
    """Return the time at which `speech` best matches `samples`."""
    size = 1 << (len(samples) + len(speech)).bit_length()
    spectrum = np.fft.rfft(samples, size) * np.fft.rfft(speech, size).conj()
    return np.fft.irfft(spectrum)[: len(samples)].argmax() / 16_000


def read_channels(content):
    return np.concatenate(list(audio.iter_file_channels(content)))


def make_silence(duration_s):
    return np.zeros(round(duration_s * 16_000), np.float32)


@pytest.mark.parametrize("container", ["matroska", "mp4", "mpegts"])
def test_read_audio_late_track(speech, container, caplog):
    content = encode_tracks([Track(speech, "aac", start_s=4)], container, video=True)
    assert find_offset_s(audio.read_audio(content), speech) == pytest.approx(4, abs=0.1)
    assert not caplog.text


def test_segments_late_track(recognizer, speech):
    (expected,) = recognizer.segments(encode_tracks([Track(speech)]))
    (event,) = recognizer.segments(encode_tracks([Track(speech, start_s=4)], video=True))
    assert event.start_s == pytest.approx(expected.start_s + 4, abs=0.1)


def test_read_audio_timestamp_gap(speech, tmp_path, caplog):
    track = Track(np.pad(speech, (32_000, 0)), "libopus", gap=(1, 20), rate_hz=48_000)
    (path := tmp_path / "a.webm").write_bytes(encode_tracks([track], "webm"))
    samples = audio.read_audio(path)
    assert find_offset_s(samples, speech) == pytest.approx(22, abs=0.02)
    assert audio.measure_duration_s(path) == pytest.approx(len(samples) / 16_000, abs=1e-3)
    assert "a gap, first at 1.0 s" in caplog.text


def test_read_audio_ignores_gap_beyond_limit(speech):
    content = encode_tracks([Track(speech, gap=(1, 100 * 3600))])
    assert len(audio.read_audio(content)) == len(speech)


@pytest.mark.parametrize(
    ("container", "codec"),
    [
        ("flac", "flac"),
        ("ogg", "libopus"),
        ("ipod", "aac"),
        ("mp3", "libmp3lame"),
        ("asf", "wmav2"),
    ],
)
def test_read_audio_damage_keeps_later_times(speech, container, codec, caplog):
    noise = np.random.default_rng(0).normal(0, 0.01, 160_000)
    content = bytearray(encode_tracks([Track(np.concatenate([noise, speech]), codec)], container))
    start, end = len(content) * 3 // 10, len(content) * 4 // 10
    content[start:end] = np.random.default_rng(0).bytes(end - start)
    assert find_offset_s(audio.read_audio(content), speech) == pytest.approx(10, abs=0.15)
    assert "found damage" in caplog.text


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("silence_s", [0.5, 45])
def test_read_audio_selects_track_with_speech(speech, order, silence_s):
    tracks = [Track(make_silence(silence_s), "aac", rate_hz=44_100), Track(speech)]
    samples = audio.read_audio(encode_tracks(tracks[::order]))
    np.testing.assert_allclose(samples[: len(speech)], speech, atol=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_iter_file_channels_aligns_tracks(seed):
    rng = np.random.default_rng(seed)
    tracks = [
        Track(
            rng.uniform(-0.5, 0.5, (rng.integers(1000, 90_000), rng.integers(1, 3))),
            "pcm_f32le",
            start_s=index and int(rng.choice([0, 1, 29, 31, 70])),
        )
        for index in range(3)
    ]
    length = max(track.start_s * 16_000 + len(track.samples) for track in tracks)
    expected = [
        np.pad(track.samples, ((track.start_s * 16_000, length), (0, 0)))[:length]
        for track in tracks
    ]
    np.testing.assert_allclose(read_channels(encode_tracks(tracks)), np.hstack(expected), atol=1e-6)


def test_iter_file_channels_constant_memory(speech):
    def measure_peak_bytes(start_s):
        content = encode_tracks([Track(speech), Track(speech, start_s=start_s)])
        tracemalloc.start()
        assert sum(map(len, audio.iter_file_channels(content))) > start_s * 16_000
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_bytes(1000) < 1.3 * measure_peak_bytes(100)


def test_iter_array_channels_matches_file(speech):
    stereo = np.stack([speech, speech[::-1]], 1)
    content = encode_tracks([Track(stereo, "pcm_f32le")], "wav")
    np.testing.assert_array_equal(read_channels(content), stereo)
    resampled = np.concatenate(list(audio.iter_array_channels(stereo, 32_000)))
    assert resampled.shape == (pytest.approx(len(speech) / 2, abs=1), 2)


def test_read_audio_skips_track_without_decoder(speech):
    content = encode_tracks([Track(speech[::-1], "ac3", rate_hz=48_000), Track(speech)])
    samples = audio.read_audio(content.replace(b"A_AC3", b"A_XYZ"))
    np.testing.assert_allclose(samples, speech, atol=1e-3)


def test_read_audio_rejects_file_without_decoder(speech):
    with pytest.raises(EdgeSerError, match="no decoder"):
        audio.read_audio(encode_tracks([Track(speech)]).replace(b"A_FLAC", b"A_NONE"))


def test_iter_file_channels_limits_tracks(speech, caplog):
    content = encode_tracks([Track(speech[:9000, None].repeat(6, 1))] * 6)
    assert read_channels(content).shape == (9000, 30)
    assert "only the first 5 of 6 audio tracks" in caplog.text
