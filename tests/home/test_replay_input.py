"""`listen --input` with pipes and URLs."""

import contextlib
import functools
import http.server
import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
import soundfile

from edge_ser import audio
from edge_ser.home.replay import replay
from edge_ser.home.settings import Settings
from edge_ser.home.system.clock import get_time_ms

from .harness import TIMEOUT_S, find_free_port, kill_process
from .samples import SENTENCE, parse_json_lines, read_records
from .senders import PcmSender


def get_end_time(event):
    return datetime.fromisoformat(event["time"]).timestamp() + event["length_s"]


def test_replay_piped_recording_ended_just_now(cli, speech_file):
    with subprocess.Popen(["cat", speech_file], stdout=subprocess.PIPE) as cat:
        started = time.time()
        events = parse_json_lines(cli("listen", "--input", "-", "--json", stdin=cat.stdout))
    remainder_s = soundfile.info(speech_file).duration - events[-1]["end_s"]
    assert started < get_end_time(events[-1]) + remainder_s < time.time()


def test_replay_without_start_counts_once(cli, speech_file, data_directory):
    first = list(replay(speech_file, None, Settings(), data_directory))
    list(replay(speech_file, None, Settings(), data_directory))
    with subprocess.Popen(["cat", speech_file], stdout=subprocess.PIPE) as cat:
        cli("listen", "--input", "-", "--data-dir", data_directory.path, stdin=cat.stdout)
    assert len(read_records(data_directory)) == len(first) > 0


def test_replay_open_pipe_gives_events(speech_file):
    command = sys.executable, "-m", "edge_ser", "listen", "--input", "-", "--json"
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with process, ThreadPoolExecutor() as pool:
        try:
            process.stdin.write(speech_file.read_bytes()[: 2 * 16_000 * 4])
            process.stdin.flush()
            event = json.loads(pool.submit(process.stdout.readline).result(TIMEOUT_S))
        finally:
            kill_process(process)
    assert get_end_time(event) < time.time()


def test_replay_live_url_is_dated_on_arrival():
    with contextlib.closing(PcmSender("wyoming")) as sender:
        started = sender.play(audio.read_audio(SENTENCE), delay_s=3)
        with contextlib.closing(replay(sender.url, None, Settings(), None)) as records:
            record = next(records)
    assert record.start_ms / 1000 == pytest.approx(started + 0.2, abs=0.3)
    assert record.session.recording is None


def test_replay_file_over_http(speech_file, recognizer):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=speech_file.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{speech_file.name}"
        records = list(replay(url, None, Settings(), None))
    assert [r.start_s for r in records] == [e.start_s for e in recognizer.segments(speech_file)]
    assert records[-1].end_ms <= get_time_ms()


def test_replay_unreachable_url(cli):
    url = f"rtsp://ann:s3cret@127.0.0.1:{find_free_port()}/stream"
    (line,) = cli("listen", "--input", url, status=1).stderr.splitlines()
    assert "Connection refused" in line
    assert "s3cret" not in line
