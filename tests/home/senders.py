"""Real network senders on loopback, for the tests and the benchmarks."""

import contextlib
import http.server
import io
import socket
import socketserver
import subprocess
import threading
import time

import numpy as np
from wyoming.audio import AudioChunk, AudioStart
from wyoming.event import write_event

from .harness import TIMEOUT_S, find_free_port, is_port_open, kill_process, wait_until

CHUNK_S = 0.05
USER, PASSWORD, QUOTED_PASSWORD = "ann", "s3cret@#", "s3cret%40%23"


class PcmSender:
    """Sends a noise floor, and whatever is passed to `play`, in real time as 16-bit PCM.

    Args:
        protocol: "tcp", "wyoming", or "esphome": chunked HTTP with `X-Audio-*` headers and a login.
        speed: The rate of the sender's clock.
    """

    def __init__(self, protocol="tcp", rate_hz=16_000, speed=1.0, seed=0):
        self.protocol, self.rate_hz, self._speed, self._seed = protocol, rate_hz, speed, seed
        self.connections, self.connection_count, self.sends_garbage = set(), 0, False
        self._clips, self._paused_until_s, self._drops_paused_audio = [], 0, False
        sender = self

        class StreamHandler(socketserver.StreamRequestHandler):
            def handle(self):
                sender._send_audio(self.connection)

        class HttpHandler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self):
                is_authorized = self.headers["Authorization"] == "Basic YW5uOnMzY3JldEAj"
                self.send_response(200 if is_authorized else 401)
                self.send_header("WWW-Authenticate", 'Basic realm="Login Required"')
                self.send_header("Content-Type", "application/octet-stream")
                self.send_header("Transfer-Encoding", "chunked")
                self.send_header("X-Audio-Format", "S16LE")
                self.send_header("X-Audio-Sample-Rate", str(rate_hz))
                self.send_header("X-Audio-Channels", "1")
                self.send_header("Connection", "close")
                self.end_headers()
                if is_authorized:
                    sender._send_audio(self.connection)

            def log_message(self, *_):
                pass

        handler = HttpHandler if protocol == "esphome" else StreamHandler
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler)
        self._server.daemon_threads = True
        address = f"127.0.0.1:{self._server.server_address[1]}"
        self.url = {
            "tcp": f"tcp://{address}?rate={rate_hz}",
            "wyoming": f"wyoming://{address}",
            "esphome": f"http://{USER}:{QUOTED_PASSWORD}@{address}/audio/microphones/mic",
        }[protocol]
        threading.Thread(target=self._server.serve_forever, args=[0.1], daemon=True).start()

    def play(self, samples, delay_s=0.2):
        """Mix in `samples` at the sender's rate, and return the wall time at which they start."""
        self._clips.append((time.monotonic() + delay_s, samples))
        return time.time() + delay_s

    def pause(self, duration_s, drops_audio=False):
        """Send nothing for a while. Afterwards, the backlog is sent at once, or dropped."""
        self._paused_until_s, self._drops_paused_audio = time.monotonic() + duration_s, drops_audio

    def disconnect(self):
        for connection in self.connections.copy():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._server.shutdown()
        self.disconnect()
        self._server.server_close()

    def _send_audio(self, connection):
        self.connections.add(connection)
        self.connection_count += 1
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        random, start_s = np.random.default_rng(self._seed), time.monotonic()
        try:
            if self.protocol == "wyoming":
                connection.sendall(_encode_event(AudioStart(self.rate_hz, 2, 1)))
            while True:
                end_s = start_s + CHUNK_S / self._speed
                time.sleep(max(0, end_s - time.monotonic()))
                is_paused = time.monotonic() < self._paused_until_s
                if is_paused and not self._drops_paused_audio:
                    time.sleep(CHUNK_S)
                    continue
                if not is_paused:
                    connection.sendall(self._encode_chunk(start_s, random))
                start_s = end_s
        except OSError:
            self.connections.discard(connection)

    def _encode_chunk(self, start_s, random):
        samples = random.normal(0, 1e-3, round(CHUNK_S * self.rate_hz))
        if self.sends_garbage:
            return random.bytes(2 * len(samples))
        for clip_start_s, clip in self._clips:
            index = round((start_s - clip_start_s) * self.rate_hz * self._speed)
            part = clip[max(index, 0) : max(index + len(samples), 0)]
            samples[max(-index, 0) :][: len(part)] += part
        content = (32_767 * samples.clip(-1, 1)).astype("<i2").tobytes()
        if self.protocol == "wyoming":
            return _encode_event(AudioChunk(self.rate_hz, 2, 1, content))
        return b"%x\r\n%s\r\n" % (len(content), content) if self.protocol == "esphome" else content


def _encode_event(message):
    write_event(message.event(), buffer := io.BytesIO())
    return buffer.getvalue()


def start_ffmpeg(path, *output_options):
    """Send the file in real time, in a loop."""
    command = "ffmpeg", "-v", "quiet", "-nostdin", "-re", "-stream_loop", "-1", "-i", path
    return subprocess.Popen([*command, *output_options])


class RtspServer:
    """MediaMTX, on loopback and with a password. ffmpeg publishes to it."""

    def __init__(self, directory):
        self.port, self._publishers = find_free_port(), []
        (directory / "mediamtx.yml").write_text(f"""
            rtspAddress: 127.0.0.1:{self.port}
            rtspTransports: [tcp]
            rtmp: false
            hls: false
            webrtc: false
            srt: false
            authInternalUsers:
              - user: {USER}
                pass: '{PASSWORD}'
                permissions: [{{action: publish}}, {{action: read}}]
            paths: {{all_others: {{}}}}
        """)
        self._log_path = directory / "mediamtx.log"
        with self._log_path.open("wb") as log:
            command = "mediamtx", directory / "mediamtx.yml"
            self.process = subprocess.Popen(command, cwd=directory, stdout=log)
        wait_until(lambda: is_port_open(self.port))

    def publish(self, path, name, *codec_options):
        """Return the URL at which the file now plays."""
        url = f"rtsp://{USER}:{QUOTED_PASSWORD}@127.0.0.1:{self.port}/{name}"
        options = *codec_options, "-f", "rtsp", "-rtsp_transport", "tcp", url
        self._publishers.append(start_ffmpeg(path, *options))
        wait_until(lambda: f"publishing to path '{name}'" in self.read_log(), TIMEOUT_S)
        return url

    def read_log(self):
        return self._log_path.read_text()

    def close(self):
        for process in *self._publishers, self.process:
            kill_process(process)
