"""Decoding of each format, and of concatenated, damaged and piped files."""

import io
import os
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile

from audio.media import Track, encode_flac, encode_media, encode_tracks
from edge_ser import EdgeSerError, audio

FORMATS = {
    "m4a": ("ipod", "aac"),
    "aac": ("adts", "aac"),
    "webm": ("webm", "libopus"),
    "opus": ("ogg", "libopus"),
    "mp3": ("mp3", "libmp3lame"),
    "flac": ("flac", "flac"),
    "wav": ("wav", "pcm_s24le"),
    "caf": ("caf", "alac"),
    "aifc": ("aiff", "pcm_f32be"),
    "mov": ("mov", "aac"),
    "mkv": ("matroska", "aac"),
}
CONCATENABLE = ["m4a", "aac", "webm", "opus", "mp3", "flac", "wav", "aifc"]


def assert_contains_speech(samples, speech, count=1):
    """Assert `count` copies of `speech`, with a tolerance for codec padding."""
    assert len(samples) == pytest.approx(count * len(speech), abs=count * 2500)
    for part in (samples[: len(speech) + 2500], samples[-len(speech) - 2500 :]):
        size = 1 << 18
        match = np.fft.irfft(np.fft.rfft(part, size) * np.fft.rfft(speech, size).conj()).max()
        assert match / (speech @ speech) == pytest.approx(1, abs=0.15)


def encode_with_soundfile(samples, **options):
    soundfile.write(file := io.BytesIO(), samples, 16_000, **options)
    return file.getvalue()


def read_from_pipe(content, directory):
    os.mkfifo(pipe := directory / "pipe")
    with ThreadPoolExecutor() as pool:
        pool.submit(pipe.write_bytes, content)
        return audio.read_audio(pipe)


@pytest.mark.parametrize("suffix", FORMATS)
def test_read_audio_container_formats(speech, tmp_path, suffix, caplog):
    content = encode_media(speech, *FORMATS[suffix], video=suffix in ("mov", "mkv"))
    (tmp_path / f"a.{suffix.upper()}").write_bytes(content)
    (path,) = audio.find_recordings(tmp_path)
    assert_contains_speech(audio.read_audio(path), speech)
    assert audio.measure_duration_s(path) == pytest.approx(
        len(audio.read_audio(path)) / 16_000, abs=1e-3
    )
    assert not caplog.text


@pytest.mark.parametrize("suffix", CONCATENABLE)
@pytest.mark.parametrize("second", [{}, {"rate_hz": 16_000, "layout": "stereo"}])
def test_read_audio_concatenated_files(speech, suffix, second, caplog):
    content = encode_media(speech, *FORMATS[suffix]) + encode_media(
        speech, *FORMATS[suffix], **second
    )
    samples = audio.read_audio(content)
    assert_contains_speech(samples[: len(speech)], speech)
    assert len(samples) == pytest.approx(2 * len(speech), abs=5000)
    assert samples[-len(speech) :].std() == pytest.approx(speech.std(), rel=0.15)
    assert not caplog.text


@pytest.mark.parametrize(
    ("container", "codec", "options"),
    [
        ("asf", "wmav2", {}),
        ("wav", "pcm_s16le", {"rf64": "always"}),
        ("w64", "pcm_s16le", {}),
        ("caf", "pcm_s16le", {}),
        ("au", "pcm_s16be", {}),
        ("tta", "tta", {}),
        ("wv", "wavpack", {}),
        ("avi", "pcm_s16le", {}),
        ("flv", "aac", {}),
        ("mpegts", "aac", {}),
    ],
)
def test_read_audio_concatenated_containers(speech, container, codec, options, caplog):
    content = encode_tracks([Track(speech, codec)], container, options=options)
    assert_contains_speech(audio.read_audio(content * 2), speech, count=2)
    assert not caplog.text


def test_read_audio_vorbis_concatenated_with_opus(speech):
    content = encode_with_soundfile(speech, format="OGG") * 2 + encode_media(
        speech, *FORMATS["opus"]
    )
    assert_contains_speech(audio.read_audio(content), speech, count=3)


def test_read_audio_vbr_mp3_without_length(speech):
    # The high initial bit rate makes an estimate from the file size far too short.
    samples = np.concatenate([speech, np.zeros(10 * len(speech), np.float32), speech])
    content = encode_with_soundfile(
        samples, format="MP3", bitrate_mode="VARIABLE", compression_level=0.2
    )
    assert b"Xing" in content
    assert_contains_speech(audio.read_audio(content.replace(b"Xing", bytes(4))), speech, count=12)


@pytest.mark.parametrize("bits", [12, 20])
def test_read_audio_flac_bit_depths(speech, bits):
    integers = np.rint(speech[: 3 * 4096] * 2 ** (bits - 1))
    assert np.array_equal(audio.read_audio(encode_flac(integers, bits)), integers / 2 ** (bits - 1))


def test_read_audio_eight_channels(speech):
    assert_contains_speech(
        audio.read_audio(encode_media(speech, "ipod", "aac", layout="7.1")), speech
    )


def test_read_audio_wav_with_stale_header(speech):
    complete = encode_with_soundfile(speech, format="WAV")
    stale = encode_with_soundfile(speech[:8000], format="WAV")[:44] + complete[44:]
    assert np.array_equal(audio.read_audio(stale), audio.read_audio(complete))


def test_read_audio_ignores_trailing_tag(speech):
    content = encode_with_soundfile(speech, format="WAV")
    assert len(audio.read_audio(content + b"ID3\3" + b"picture" * 900)) == len(speech)


def test_read_audio_non_utf8_tags(speech):
    tag = b"INFOINAM" + struct.pack("<I", 6) + b"caf\xe9\0\0"
    header = encode_with_soundfile(speech[:0], format="WAV")
    content = header[:36] + b"LIST" + struct.pack("<I", len(tag)) + tag + header[36:]
    assert len(audio.read_audio(content + bytes(32_000))) == 16_000


@pytest.mark.parametrize("suffix", ["flac", "mp3", "aac", "opus"])
def test_read_audio_resumes_after_damage(speech, suffix, caplog):
    content = bytearray(encode_media(np.tile(speech, 3), *FORMATS[suffix]))
    content[len(content) // 2 : len(content) // 2 + 900] = bytes(range(100)) * 9
    assert len(audio.read_audio(content)) > 2.3 * len(speech)
    assert caplog.text.count("found damage") == 1


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "opus", "webm"])
def test_read_audio_pipe(speech, tmp_path, suffix):
    assert_contains_speech(read_from_pipe(encode_media(speech, *FORMATS[suffix]), tmp_path), speech)


def test_read_audio_rejects_piped_m4a_with_trailing_index(speech, tmp_path):
    with pytest.raises(EdgeSerError, match="from a pipe"):
        read_from_pipe(encode_media(np.tile(speech, 6), *FORMATS["m4a"]), tmp_path)


def test_read_audio_pipe_propagates_interrupt(speech):
    content = io.BytesIO(encode_media(speech, *FORMATS["wav"]))

    class Pipe:
        def read(self, size):
            if chunk := content.read(size):
                return chunk
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        audio.read_audio(Pipe())


def test_read_audio_warns_of_truncated_webm(speech, caplog):
    content = encode_media(np.tile(speech, 2), *FORMATS["webm"])
    assert len(audio.read_audio(content[: len(content) // 2])) == pytest.approx(
        len(speech), rel=0.2
    )
    assert "truncated" in caplog.text


def test_read_audio_rejects_video_without_audio(speech):
    with pytest.raises(EdgeSerError, match="no audio track"):
        audio.read_audio(encode_media(speech, "mp4", None, video=True))


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:3,\nother.mp3\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:3,\nhttp://127.0.0.1:{}/a.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_read_audio_rejects_playlist(speech, tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp3").write_bytes(encode_media(speech, *FORMATS["mp3"]))
    with socket.create_server(("127.0.0.1", 0)) as server:
        (tmp_path / "a.m3u8").write_text(playlist.format(server.getsockname()[1]))
        with pytest.raises(EdgeSerError, match="not readable"):
            audio.read_audio("a.m3u8")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("suffix", ["wav", "m4a"])
def test_read_audio_open_file_and_bytes(speech, tmp_path, suffix):
    (path := tmp_path / "a.raw").write_bytes(content := encode_media(speech, *FORMATS[suffix]))
    just_written = io.BytesIO()
    just_written.write(content)
    with path.open("rb") as file:
        for recording in (content, bytearray(content), just_written, file, os.fsencode(path)):
            assert np.array_equal(audio.read_audio(recording), audio.read_audio(path))
        assert not file.closed


@pytest.mark.parametrize(
    ("recording", "cause"),
    [
        (None, "expected a path"),
        (np.zeros(9), "pass an array of samples to predict"),
        (io.StringIO("RIFF"), "binary mode"),
        (b"", "empty"),
        ("a\0.wav", "zero byte"),
    ],
)
def test_predict_file_rejects_invalid_argument(recognizer, recording, cause):
    with pytest.raises(EdgeSerError, match=cause):
        recognizer.predict_file(recording)


def test_predict_lossless_without_pyav(speech, tmp_path):
    soundfile.write(tmp_path / "a.wav", speech, 16_000)
    (tmp_path / "a.m4a").write_bytes(encode_media(speech, *FORMATS["m4a"]))
    program = "import sys; sys.modules['av'] = None; import edge_ser.__main__"
    argv = ["predict", tmp_path, audio.EXAMPLE, "--json"]
    process = subprocess.run([sys.executable, "-c", program, *argv], capture_output=True, text=True)
    assert len(process.stdout.splitlines()) == 2
    assert "a.m4a: not readable as WAV, FLAC or AIFF, and other formats need PyAV" in process.stderr
