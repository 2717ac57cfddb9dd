"""Transcoded and distorted recordings get the clean file's label; invalid ones an error."""

import io
import os
import struct
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr

from edge_ser import EdgeSerError, audio

# A training speaker's clearest clips: these tests cover formats, not accuracy.
REAL = {"angry": "emodb/16a01Wb.flac", "sad": "emodb/16a01Tb.flac"}


@pytest.fixture(params=["synthetic", *REAL])
def clean(request, speech):
    if request.param == "synthetic":
        return speech
    return 0.6 * audio.read_audio(request.getfixturevalue("data") / REAL[request.param])


@pytest.mark.parametrize(
    ("name", "rate_hz", "options"),
    [
        ("a.wav", 8000, {}),
        ("a.wav", 8000, {"subtype": "ULAW"}),
        ("a.wav", 11_025, {}),
        ("a.wav", 44_100, {"subtype": "PCM_24"}),
        ("a.wav", 96_000, {"subtype": "PCM_32"}),
        ("a.wav", 192_000, {"subtype": "FLOAT"}),
        ("a.wav", 48_000, {"format": "WAVEX"}),
        ("a.flac", 22_050, {}),
        ("a.ogg", 32_000, {}),
        ("a.opus", 48_000, {"format": "OGG", "subtype": "OPUS"}),
        ("a.mp3", 44_100, {}),
        ("really an mp3.wav", 44_100, {"format": "MP3"}),
        ("-Größe 声 'x'.raw", 16_000, {"format": "WAV"}),
    ],
)
def test_predict_file_label_across_formats(recognizer, clean, tmp_path, name, rate_hz, options):
    soundfile.write(tmp_path / name, soxr.resample(clean, 16_000, rate_hz), rate_hz, **options)
    assert recognizer.predict_file(tmp_path / name).label == recognizer.predict(clean, 16_000).label


def generate_hiss(count):
    return np.random.default_rng(0).normal(0, 1e-4, count)


DISTORTIONS = {
    "stereo": lambda x: np.stack([x, x], 1),
    "dead left": lambda x: np.stack([generate_hiss(len(x)), x], 1),
    "stuck left": lambda x: np.stack([np.full(len(x), 0.9), x], 1),
    "inverted right": lambda x: np.stack([x, -x], 1),
    "array": lambda x: np.stack([np.roll(x, 3 * n) * (n != 0) for n in range(6)], 1),
    "dc offset": lambda x: 0.5 * x + 0.4,
    "quiet": lambda x: x * 0.01,
    "clipped": lambda x: (2.5 * x / np.abs(x).max()).clip(-1, 1),
    "long silence": lambda x: np.pad(x, (175_000, 500_000)),
    "long hiss": lambda x: np.concatenate([generate_hiss(500_000), x, generate_hiss(300_000)]),
}


@pytest.mark.parametrize("distortion", DISTORTIONS)
@pytest.mark.parametrize("rate_hz", [16_000, 48_000])
def test_predict_label_across_distortions(recognizer, clean, tmp_path, distortion, rate_hz):
    distorted = DISTORTIONS[distortion](soxr.resample(clean, 16_000, rate_hz))
    soundfile.write(tmp_path / "a.wav", distorted, rate_hz)
    label = recognizer.predict(clean, 16_000).label
    assert recognizer.predict_file(tmp_path / "a.wav").label == label
    assert recognizer.predict(distorted, rate_hz).label == label


@pytest.mark.parametrize("length", [0, 0x7FFFFFFF, 0xFFFFFFFF])
def test_read_audio_wav_with_unknown_length(speech, tmp_path, length):
    soundfile.write(path := tmp_path / "a.wav", speech, 16_000)
    content = bytearray(path.read_bytes())
    content[4:8] = content[40:44] = struct.pack("<I", length)
    path.write_bytes(content)
    np.testing.assert_allclose(audio.read_audio(path), speech, atol=1e-4)


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
def test_read_audio_truncated_file(speech, tmp_path, suffix, caplog):
    soundfile.write(path := tmp_path / f"a.{suffix}", np.tile(speech, 3), 16_000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 8 // 10 | 1])
    assert 1.8 * len(speech) < len(audio.read_audio(path)) < 2.7 * len(speech)
    assert audio.measure_duration_s(path) == len(audio.read_audio(path)) / 16_000
    assert (f"{path}: the recording is truncated" in caplog.text) == (suffix == "flac")


@pytest.mark.parametrize("rate_hz", [44_100, 48_000])
def test_resample_without_discontinuities_or_aliasing(tmp_path, rate_hz):
    def generate_tone(frequency_hz, rate_hz):
        return 0.4 * np.sin(2 * np.pi * frequency_hz * np.arange(7 * rate_hz) / rate_hz)

    sound = generate_tone(3000, rate_hz) + generate_tone(8100, rate_hz)
    soundfile.write(path := tmp_path / "a.wav", np.stack([0 * sound, sound], 1), rate_hz)
    np.testing.assert_allclose(
        audio.read_audio(path)[500:-500], generate_tone(3000, 16_000)[500:-500], atol=2e-4
    )


def test_predict_file_non_utf8_name(recognizer, speech, tmp_path):
    soundfile.write(tmp_path / "a.wav", speech, 16_000)
    path = (tmp_path / "a.wav").rename(tmp_path / os.fsdecode(b"caf\xe9.wav"))
    assert recognizer.predict_file(path).label == recognizer.predict(speech, 16_000).label


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64, np.uint16, np.float64])
def test_predict_array_dtypes(recognizer, speech, dtype):
    samples = np.rint(speech * 30_000) + (32_768 if dtype is np.uint16 else 0)
    scores = recognizer.predict(samples.astype(dtype), 16_000).scores
    assert scores == pytest.approx(recognizer.predict(speech, 16_000).scores, abs=0.03)


@pytest.mark.parametrize("bits", [16, 24, 32])
def test_iter_array_blocks_infers_depth_of_integer_list(speech, bits):
    integers = np.rint(speech.astype(float) * 2 ** (bits - 1)).astype(int).tolist()
    np.testing.assert_allclose(next(audio.iter_array_blocks(integers, 16_000)), speech, atol=1e-4)


def test_stream_level_of_integer_list(recognizer, speech):
    def measure_level_dbfs(samples):
        stream = recognizer.stream(16_000)
        chunks = [samples[start : start + 512] for start in range(0, len(samples), 512)]
        events = [event for chunk in chunks for event in stream.feed(chunk)]
        return [event.level_dbfs for event in [*events, *stream.flush()]]

    integers = np.rint(speech * 32_767).astype(np.int16)
    expected = measure_level_dbfs(integers)
    assert expected[0] > -40
    assert measure_level_dbfs(integers.tolist()) == expected


def test_stream_rejects_integer_list_beyond_16_bits(recognizer):
    with pytest.raises(EdgeSerError, match="read as 16-bit, but one has magnitude 70000"):
        recognizer.stream(16_000).feed([0, -70_000])


def test_predict_file_constant_memory(recognizer, speech, tmp_path):
    def measure_peak_bytes(repeats):
        soundfile.write(tmp_path / "a.wav", np.tile(speech, repeats), 16_000)
        tracemalloc.start()
        recognizer.predict_file(tmp_path / "a.wav")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert measure_peak_bytes(300) < 1.3 * measure_peak_bytes(30)


BAD_FILES = {
    "the file is empty": lambda path: path.touch(),
    "no samples": lambda path: soundfile.write(path, np.zeros(0), 16_000),
    "ffmpeg": lambda path: path.write_bytes(b"\0\0\0\x20ftypM4A " + bytes(500)),
    "not readable": lambda path: path.write_text("path,label\n" * 50),
    "NaN": lambda path: soundfile.write(path, np.full(9000, np.nan), 16_000, "FLOAT"),
    "sample rate": lambda path: soundfile.write(path, np.zeros(9000), 4000),
    "channels": lambda path: soundfile.write(path, np.zeros((900, 33)), 16_000),
    "No such file": lambda path: None,
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_predict_command_names_invalid_file(cli, tmp_path, cause):
    BAD_FILES[cause](path := tmp_path / "bad.wav")
    (line,) = cli("predict", path, status=1).stderr.splitlines()
    assert str(path) in line
    assert cause in line


@pytest.mark.parametrize(
    ("samples", "rate_hz", "cause"),
    [
        (np.zeros((2, 16_000)), 16_000, r"\(n, channels\)"),
        (np.zeros((4, 4, 4)), 16_000, "shaped"),
        (np.full(900, np.inf), 16_000, "infinite"),
        ("call.wav", 16_000, "numbers"),
        (bytes(900), 16_000, "frombuffer"),
        (bytearray(900), 16_000, "frombuffer"),
        (memoryview(bytes(900)), 16_000, "frombuffer"),
        (io.BytesIO(), 16_000, "predict_file"),
        ([[0.0], [0.0, 0.0]], 16_000, "shaped"),
        (np.zeros(900), None, "sample rate"),
        (np.zeros(900), "16000", "sample rate"),
        (np.zeros(900), 0, "sample rate"),
        (np.zeros(900), float("nan"), "sample rate"),
    ],
)
def test_predict_rejects_invalid_array(recognizer, samples, rate_hz, cause):
    with pytest.raises(EdgeSerError, match=cause):
        recognizer.predict(samples, rate_hz)
    with pytest.raises(EdgeSerError, match=cause):
        recognizer.stream(rate_hz).feed(samples)


def test_read_audio_mp3_continuous_across_blocks(speech, tmp_path):
    soundfile.write(path := tmp_path / "a.mp3", np.tile(speech, 20), 16_000)
    np.testing.assert_allclose(audio.read_audio(path), soundfile.read(path)[0], atol=1e-4)
