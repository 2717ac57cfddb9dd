"""Real parts for the listener's tests and benchmark: a microphone, a broker and the process."""

import contextlib
import getpass
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import paho.mqtt.client as paho
import soundfile
import yaml

from skips import SEARCH_PATH

TIMEOUT_S = 40  # Only a failing test waits this long.
BROWSER_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


def wait_until(condition, timeout_s=TIMEOUT_S):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, f"condition not met within timeout_s={timeout_s}"
        time.sleep(0.1)
    return result


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_port_open(port):
    with socket.socket() as client:
        return not client.connect_ex(("127.0.0.1", port))


def kill_process(process):
    process.kill()
    process.wait()


def read_proc_value(process_id, file_name, key):
    lines = Path(f"/proc/{process_id}/{file_name}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{key}:"))


def write_noise_floor(directory):
    noise = np.random.default_rng(0).normal(0, 1e-3, 300 * 16_000)
    soundfile.write(directory / "noise.wav", noise, 16_000)
    return directory / "noise.wav"


class VirtualMicrophone:
    """PulseAudio's monitor of a null sink, which PortAudio sees as the ALSA input `vmic`."""

    def __init__(self, directory):
        self._directory, self._players = directory, []
        # It replaces the system's ALSA configuration, so no real microphone can be opened.
        (directory / "asound.conf").write_text(
            "pcm.vmic { type pulse; device vmic.monitor }\n"
            "pcm.default { type pulse; device other.monitor }\n"
            "pcm.absent { type pulse; device absent }\n"  # PortAudio aborts if all of them open.
        )
        self.environment = {
            "PULSE_SERVER": f"unix:{directory}/native",
            "ALSA_CONFIG_PATH": f"{directory}/asound.conf",
        }
        self._server = self._start(
            "pulseaudio",
            *("-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no", "--realtime=no"),
            *("-L", f"module-native-protocol-unix socket={directory}/native auth-anonymous=1"),
        )
        wait_until((directory / "native").exists)
        self._noise_path = write_noise_floor(directory)

    def plug_in(self, name="vmic"):
        """It delivers zeros until something plays."""
        sink = f"sink_name={name}", "rate=48000", "channels=1", "norewinds=1"
        self._pactl("load-module", "module-null-sink", *sink)

    def unplug(self):
        self.stop_playback()
        self._pactl("unload-module", "module-null-sink")

    def set_stalled(self, is_stalled):
        self._pactl("suspend-sink", "vmic", str(int(is_stalled)))

    def play_noise_floor(self, name="vmic"):
        """A quiet room."""
        self.play(self._noise_path, name)

    def play(self, path, name="vmic"):
        self._players.append(self._start("paplay", "-d", name, "--latency-msec=300", path))
        return self._players[-1]

    def stop_playback(self):
        while self._players:
            kill_process(self._players.pop())

    def is_recorded(self):
        return bool(self._pactl("list", "short", "source-outputs").strip())

    def close(self):
        self.stop_playback()
        kill_process(self._server)

    def _pactl(self, *arguments):
        process = self._start("pactl", *arguments, stdout=subprocess.PIPE)
        return process.communicate(timeout=TIMEOUT_S)[0]

    def _start(self, *command, stdout=subprocess.DEVNULL):
        overrides = dict.fromkeys(("HOME", "XDG_RUNTIME_DIR"), str(self._directory))
        environment = (
            os.environ | self.environment | overrides | {"DBUS_SESSION_BUS_ADDRESS": "disabled:"}
        )
        return subprocess.Popen(command, env=environment, stdout=stdout, stderr=subprocess.DEVNULL)


class Broker:
    """mosquitto on loopback. Retained messages and sessions outlast a restart."""

    def __init__(self, directory, lines=("allow_anonymous true",)):
        self.port, self._file = find_free_port(), directory / "mosquitto.conf"
        self.settings = {"host": "127.0.0.1", "port": self.port}
        overrides = (
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {directory}/",
        )
        self._file.write_text(
            "\n".join([*overrides, f"listener {self.port} 127.0.0.1", *lines, ""])
        )
        self._clients = []
        self.start()

    def start(self):
        self._process = subprocess.Popen(
            ["mosquitto", "-c", self._file], env={"PATH": SEARCH_PATH}, stderr=subprocess.DEVNULL
        )
        wait_until(lambda: is_port_open(self.port))

    def stop(self):
        self._process.terminate()
        self._process.wait()

    @contextlib.contextmanager
    def suspend(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def subscribe(self):
        """A client whose `messages` gather every `(topic, payload)`, even those sent while away."""
        name, is_ready = f"test-{len(self._clients)}", threading.Event()
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, name, clean_session=False)
        client.messages = []
        client.on_message = lambda _, __, m: client.messages.append((m.topic, m.payload.decode()))
        client.on_subscribe = lambda *_: is_ready.set()
        client.reconnect_delay_set(max_delay=1)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", qos=1)
        client.loop_start()
        self._clients.append(client)
        assert is_ready.wait(TIMEOUT_S)
        return client

    def close(self):
        for client in self._clients:
            client.disconnect()
        self.stop()


class ListenerProcess:
    """`edge-ser listen --json` as a process, with its `events` and `log` as they come."""

    def __init__(self, directory, environment, **settings):
        directory.mkdir(exist_ok=True)
        self.data, self.port, settings_file = (
            directory / "data",
            find_free_port(),
            directory / "settings.yaml",
        )
        defaults = {} if "rooms" in settings else {"microphone": "vmic"}
        settings["web"] = {"port": self.port, **settings.get("web", {})}
        settings_file.write_text(yaml.safe_dump(defaults | settings))
        self.options = "--settings", str(settings_file), "--data-dir", str(self.data)
        self.url, self.environment = f"http://127.0.0.1:{self.port}", os.environ | environment
        self.process, self.events, self.arrivals, self.log = None, [], [], []

    def start(self):
        command = sys.executable, "-m", "edge_ser", "listen", "--json", *self.options
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = process = subprocess.Popen(command, env=self.environment, **pipes)
        self._readers = [
            threading.Thread(target=self._read_events),
            threading.Thread(target=self.log.extend, args=[process.stderr]),
        ]
        for reader in self._readers:
            reader.start()
        try:
            wait_until(lambda: is_port_open(self.port) or process.poll() is not None)
        except BaseException:
            self.stop(kill=True)
            raise
        assert process.poll() is None, (self.stop(), self.log)
        return self

    def _read_events(self):
        for line in self.process.stdout:
            self.arrivals.append(time.time())
            self.events.append(json.loads(line))

    def stop(self, kill=False):
        self.process.kill() if kill else self.process.terminate()
        status = self.process.wait(TIMEOUT_S)
        for reader in self._readers:
            reader.join()
        return status

    def request(self, path, form=None, headers=()):
        headers, token = dict(headers), self.data / "page.token"
        if token.exists():  # A test of the login passes an `Authorization` of its own, or "".
            headers.setdefault("Authorization", f"Bearer {token.read_text().strip()}")
        body = None if form is None else urllib.parse.urlencode(form).encode()
        request = urllib.request.Request(self.url + path, body, headers)
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            text = response.read().decode()
        return SimpleNamespace(status=response.status, text=text, headers=response.headers)

    def read_cpu_time_s(self):
        """Return the CPU time of all the process's threads."""
        return time.clock_gettime(~self.process.pid << 3 | 2)  # As clock_getcpuclockid(3) gives it.

    def read_memory_mb(self, key):
        return round(read_proc_value(self.process.pid, "status", key) * 1024 / 1e6, 1)

    def get_status(self):
        return json.loads(self.request("/api/status").text)

    def wait_until_listening(self):
        wait_until(lambda: (s := self.get_status())["status"] == "listening" and s["level_dbfs"])

    def wait_for_problem(self, part, text):
        wait_until(lambda: text in self.get_status()["problems"].get(part, ""))
