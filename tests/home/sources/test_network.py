"""Network sources against real senders on loopback."""

import contextlib
import signal
import socket
import threading
import time

import numpy as np
import pytest
import soundfile
import soxr

from edge_ser import audio
from edge_ser.errors import EdgeSerError
from edge_ser.home.rooms import pipeline as pipeline_module
from edge_ser.home.rooms import sample_clock, signal_monitor
from edge_ser.home.rooms.pipeline import open_pipeline
from edge_ser.home.settings import RoomSettings
from edge_ser.home.sources import transports
from edge_ser.home.sources.network import NetworkSource
from edge_ser.home.state import State
from skips import require_programs

from ..harness import TIMEOUT_S, find_free_port, kill_process, wait_until
from ..samples import SENTENCE
from ..senders import QUOTED_PASSWORD, PcmSender, RtspServer, start_ffmpeg

VIDEO_OPTIONS = "-re", "-f", "lavfi", "-i", "color=s=32x32:r=5", "-c:v", "mpeg4"


@pytest.fixture(scope="module")
def sentence_file(tmp_path_factory):
    """The sentence and a pause, over a noise floor."""
    samples = np.pad(audio.read_audio(SENTENCE), (16_000, 8000))
    path = tmp_path_factory.mktemp("network") / "sentence.wav"
    soundfile.write(path, samples + np.random.default_rng(0).normal(0, 1e-3, len(samples)), 16_000)
    return path


@pytest.fixture(scope="module")
def expected(recognizer, sentence_file):
    (event,) = recognizer.segments(sentence_file)
    return event


@pytest.fixture
def rtsp_server(tmp_path):
    require_programs("mediamtx", "ffmpeg")
    with contextlib.closing(RtspServer(tmp_path)) as server:
        yield server


@pytest.fixture
def connect(recognizer):
    """Opens a pipeline on a URL, or on a new `PcmSender` with these arguments."""
    with contextlib.ExitStack() as stack:

        def open_room(url=None, **sender_options):
            sender = url or stack.enter_context(contextlib.closing(PcmSender(**sender_options)))
            room = RoomSettings("Hall", url=url or sender.url)
            return stack.enter_context(open_pipeline(room, State(), recognizer)), sender

        yield open_room


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr(transports, "STALL_TIMEOUT_S", 1.5)


def read_until(pipeline, condition):
    """Run the pipeline until `condition(events)`, and return the events and listened seconds."""
    events, listened_s, deadline_s = [], 0, time.monotonic() + TIMEOUT_S
    while not condition(events):
        assert time.monotonic() < deadline_s, (events, pipeline.fault)
        detections, span = pipeline.process()
        events += [detection.event for detection in detections]
        listened_s += span[1] - span[0] if span else 0
    return events, listened_s


def read_sentence(pipeline, expected):
    """Skip a sentence that was cut by connecting, and return a whole one."""
    duration_s = pytest.approx(expected.end_s - expected.start_s, abs=0.25)
    events, _ = read_until(pipeline, lambda e: e and e[-1].end_s - e[-1].start_s == duration_s)
    return events[-1]


def get_wall_time(pipeline, time_s):
    return time.time() - pipeline.get_time_s() + time_s


@pytest.mark.parametrize(
    "codec_options",
    [
        (*VIDEO_OPTIONS, "-c:a", "aac", "-ar", "44100", "-ac", "2"),
        ("-c:a", "pcm_alaw", "-ar", "8000"),
        ("-c:a", "libopus", "-ar", "48000"),
    ],
    ids=["aac_with_video", "g711", "opus"],
)
def test_rtsp_codec(rtsp_server, connect, sentence_file, expected, codec_options):
    pipeline, _ = connect(rtsp_server.publish(sentence_file, "camera", *codec_options))
    assert read_sentence(pipeline, expected).scores == pytest.approx(expected.scores, abs=0.4)
    assert pipeline.source.name == f"rtsp://127.0.0.1:{rtsp_server.port}"
    assert pipeline.fault is None


def test_rtsp_without_audio(rtsp_server, sentence_file):
    url = rtsp_server.publish(sentence_file, "camera", *VIDEO_OPTIONS, "-an")
    with (
        pytest.raises(EdgeSerError, match="audio"),
        contextlib.closing(NetworkSource(url)) as source,
    ):
        wait_until(lambda: source.read(1))


def test_rtsp_wrong_password(rtsp_server, sentence_file):
    url = rtsp_server.publish(sentence_file, "camera", "-c:a", "aac")
    with pytest.raises(EdgeSerError, match=r"401.*password") as error:
        NetworkSource(url.replace(QUOTED_PASSWORD, "wrong1"))
    assert "wrong1" not in str(error.value)


def test_rtsp_stall_and_recovery(rtsp_server, connect, sentence_file, short_timeout):
    pipeline, _ = connect(rtsp_server.publish(sentence_file, "camera", "-c:a", "aac"))
    rtsp_server.process.send_signal(signal.SIGSTOP)
    read_until(pipeline, lambda _: pipeline.fault)
    assert "no audio arrived" in pipeline.fault
    rtsp_server.process.send_signal(signal.SIGCONT)
    read_until(pipeline, lambda _: not pipeline.fault)


@pytest.mark.parametrize(
    ("url", "options"),
    [
        ("http://127.0.0.1:{}/live", ("-f", "wav")),
        ("http://127.0.0.1:{}/live", ("-f", "mp3")),
        ("tcp://127.0.0.1:{}", ("-f", "s16le")),
        ("tcp://127.0.0.1:{}", ("-f", "wav", "-ar", "48000")),
        ("tcp://127.0.0.1:{}?format=s32le&channels=2", ("-f", "s32le", "-ac", "2")),
    ],
)
def test_ffmpeg_sender(connect, sentence_file, expected, url, options):
    def try_connecting():
        with contextlib.suppress(EdgeSerError):
            return connect(url)

    require_programs("ffmpeg")
    url = url.format(find_free_port())
    sender = start_ffmpeg(sentence_file, *options, "-listen", "1", url.partition("?")[0])
    try:
        pipeline, _ = wait_until(try_connecting)
        assert read_sentence(pipeline, expected).scores == pytest.approx(expected.scores, abs=0.3)
    finally:
        kill_process(sender)


@pytest.mark.parametrize("protocol", ["tcp", "wyoming", "esphome"])
def test_pcm_sender_event_time(connect, sentence_file, expected, protocol):
    pipeline, sender = connect(protocol=protocol, rate_hz=48_000)
    started = sender.play(soxr.resample(audio.read_audio(sentence_file), 16_000, 48_000))
    (event,), _ = read_until(pipeline, bool)
    assert get_wall_time(pipeline, event.start_s) == pytest.approx(
        started + expected.start_s, abs=0.2
    )
    assert event.scores == pytest.approx(expected.scores, abs=0.2)


def test_network_pause_inside_utterance(connect, sentence_file, expected):
    pipeline, sender = connect(protocol="esphome")
    started = sender.play(audio.read_audio(sentence_file))
    threading.Timer(2, sender.pause, [4]).start()
    (event,), _ = read_until(pipeline, bool)
    times = [get_wall_time(pipeline, time_s) - started for time_s in (event.start_s, event.end_s)]
    assert times == pytest.approx([expected.start_s, expected.end_s], abs=0.2)
    assert (pipeline.gap_count, pipeline.fault) == (0, None)


def test_dropped_audio_is_not_listening(connect):
    pipeline, sender = connect()
    threading.Timer(0.5, sender.pause, [2, True]).start()
    _, listened_s = read_until(pipeline, lambda _: pipeline.gap_count)
    assert pipeline.lost_s == pytest.approx(2, abs=0.3)
    assert listened_s == pytest.approx(pipeline.get_time_s() - 2, abs=0.7)


@pytest.mark.parametrize("protocol", ["tcp", "wyoming", "esphome"])
def test_stall_is_fault(connect, short_timeout, protocol):
    pipeline, sender = connect(protocol=protocol)
    sender.pause(TIMEOUT_S, drops_audio=True)
    read_until(pipeline, lambda _: pipeline.fault)
    assert "no audio arrived" in pipeline.fault
    assert "s3cret" not in pipeline.fault


def test_disconnect_and_recovery(connect, monkeypatch):
    monkeypatch.setattr(pipeline_module, "MIN_RETRY_S", 0.1)
    pipeline, sender = connect(protocol="wyoming")
    read_until(pipeline, lambda _: pipeline.monitor.level_dbfs)
    sender.disconnect()
    read_until(pipeline, lambda _: pipeline.fault)
    read_until(pipeline, lambda _: not pipeline.fault)
    assert sender.connection_count == 2


@pytest.mark.parametrize("protocol", ["tcp", "wyoming", "esphome"])
def test_garbage_is_fault(connect, short_timeout, monkeypatch, protocol):
    monkeypatch.setattr(signal_monitor, "_FULL_SCALE_TIMEOUT_S", 1)
    pipeline, sender = connect(protocol=protocol)
    sender.sends_garbage = True
    events, _ = read_until(pipeline, lambda _: pipeline.fault)
    assert not events
    assert pipeline.fault.startswith(repr(pipeline.room.display_url))


def test_http_garbage_is_refused(short_timeout):
    def answer():
        with server.accept()[0] as connection, contextlib.suppress(OSError):
            connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
            for _ in range(10 * TIMEOUT_S):
                connection.sendall(b"<p>no audio</p>")
                time.sleep(0.1)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, daemon=True).start()
        with pytest.raises(EdgeSerError, match="no valid audio"):
            NetworkSource(f"http://127.0.0.1:{server.getsockname()[1]}/")


@pytest.mark.parametrize(("speed", "word"), [(3, "faster"), (0.5, "slower")])
def test_wrong_rate_is_fault(connect, monkeypatch, speed, word):
    monkeypatch.setattr(sample_clock, "_RATE_WINDOW_S", 1)
    pipeline, _ = connect(speed=speed)
    read_until(pipeline, lambda _: pipeline.fault)
    assert f"{word} than real time" in pipeline.fault


@pytest.mark.parametrize("scheme", ["rtsp", "http", "tcp", "wyoming"])
def test_connection_refused_hides_secrets(scheme):
    url = f"{scheme}://ann:secret1@127.0.0.1:{find_free_port()}/secret2?password=secret3"
    with pytest.raises(EdgeSerError, match="Connection refused") as error:
        NetworkSource(url)
    assert "secret" not in str(error.value)
