import contextlib
import functools
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

from edge_ser import audio
from edge_ser.home.listener import Listener
from edge_ser.home.settings import Settings
from edge_ser.home.system.data_directory import DataDirectory
from skips import has_portaudio, is_installed, require_programs

from .fakes import FakeHome
from .harness import TIMEOUT_S, Broker, ListenerProcess, VirtualMicrophone
from .samples import SENTENCE, copy_with_metadata
from .simulated import sounddevice as simulated_sounddevice
from .simulated.microphone import SimulatedMicrophone


@pytest.fixture(autouse=True)
def isolated_directories(monkeypatch, tmp_path):
    """No test reads the settings or data of whoever runs it."""
    for name in "EDGE_SER_SETTINGS", "EDGE_SER_DATA_DIR", "NOTIFY_SOCKET":
        monkeypatch.delenv(name, raising=False)
    for name in "XDG_CONFIG_HOME", "XDG_DATA_HOME":
        monkeypatch.setenv(name, str(tmp_path / name))


@pytest.fixture
def data_directory(tmp_path):
    return DataDirectory(tmp_path / "data")


@pytest.fixture
def berlin_timezone():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture(scope="session")
def speech_file(tmp_path_factory):
    """A recording of six sentences, with pauses between them."""
    path = tmp_path_factory.mktemp("talk") / "talk.wav"
    soundfile.write(path, np.tile(np.pad(audio.read_audio(SENTENCE), 8000), 6), 16_000)
    return path


@pytest.fixture
def other_model(recognizer, tmp_path):
    """The shipped network under other labels."""
    labels = tuple(f"mood {number}" for number in range(len(recognizer.labels)))
    return copy_with_metadata(recognizer.model.path, tmp_path / "other.tflite", labels=labels)


@pytest.fixture(scope="session")
def sound_server(request):
    """Real PortAudio on PulseAudio. Without those, and never in CI, both are simulated."""
    is_real = os.environ.get("CI") == "true" or (
        is_installed("pulseaudio", "pactl", "paplay") and has_portaudio()
    )
    server_type = getattr(request, "param", VirtualMicrophone if is_real else SimulatedMicrophone)
    with tempfile.TemporaryDirectory() as directory:
        server = server_type(Path(directory))
        yield server
        server.close()


@pytest.fixture
def microphone(sound_server, monkeypatch):
    """Plugged in, in a quiet room."""
    for name, value in sound_server.environment.items():
        monkeypatch.setenv(name, value)
    if isinstance(sound_server, SimulatedMicrophone):
        monkeypatch.setitem(sys.modules, "sounddevice", simulated_sounddevice)
    sound_server.plug_in()
    sound_server.play_noise_floor()
    yield sound_server
    sound_server.unplug()


@pytest.fixture
def speech_command_runner(microphone, speech_file):
    """Runs a command that records talk, talks once it is ready, and returns its output."""

    def run(*arguments):
        command = sys.executable, "-m", "edge_ser", *arguments, "--seconds", "10"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as process:
            assert any("talk calmly" in line for line in process.stderr)
            microphone.play(speech_file)
            output, errors = process.communicate(timeout=3 * TIMEOUT_S)
        assert process.returncode == 0, errors
        return output

    return run


@pytest.fixture
def service_factory(microphone, tmp_path):
    """Makes listener processes from settings, ready to start."""
    services = []

    def make(**settings):
        services.append(ListenerProcess(tmp_path / f"service-{len(services)}", {}, **settings))
        return services[-1]

    yield make
    for service in filter(lambda service: service.process, services):
        service.stop(kill=True)
        assert "Traceback" not in "".join(service.log)


@pytest.fixture
def service(service_factory):
    started = service_factory().start()
    started.wait_until_listening()
    return started


@pytest.fixture
def listener_factory(microphone, data_directory):
    """Runs a listener in this process, where a test can change its clock or its device."""

    @contextlib.contextmanager
    def run(**settings):
        records = []
        listener = Listener(
            Settings(**{"microphone": "vmic", **settings}), data_directory, records.append
        )
        thread = threading.Thread(target=listener.run)
        thread.start()
        try:
            yield listener, records
        finally:
            listener.stop()
            thread.join(TIMEOUT_S)

    return run


@pytest.fixture
def fake_home(data_directory):
    """Runs a listener in this process on fake sources: `with fake_home("Kitchen") as home`."""
    return functools.partial(FakeHome, data_directory)


@pytest.fixture
def broker_factory(tmp_path):
    require_programs("mosquitto")
    with contextlib.ExitStack() as stack:
        yield lambda *lines: stack.enter_context(contextlib.closing(Broker(tmp_path, *lines)))


@pytest.fixture
def broker(broker_factory):
    return broker_factory()
