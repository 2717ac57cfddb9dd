"""Device selection, and its error messages."""

import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from edge_ser import audio
from edge_ser.errors import EdgeSerError
from edge_ser.home.rooms import signal_monitor
from edge_ser.home.settings import RoomSettings
from edge_ser.home.sources import devices
from edge_ser.home.sources.protocol import SourceRequest
from edge_ser.home.state import KnownMicrophone, load_state
from skips import has_portaudio, skip_missing_package

from ..harness import wait_until
from ..samples import SENTENCE


@pytest.fixture
def inputs(monkeypatch, tmp_path):
    """PortAudio's device names, as a list that a test may change."""

    def query_devices():
        entry = {"max_input_channels": 1, "default_samplerate": 48_000}
        return [entry | {"name": name, "index": index} for index, name in enumerate(names)]

    names = ["sysdefault", "default", "USB desk", "USB camera"]
    sounddevice = SimpleNamespace(
        query_devices=query_devices,
        default=SimpleNamespace(device=[0]),
        PortAudioError=OSError,
        _initialize=lambda: None,
        _terminate=lambda: None,
    )
    monkeypatch.setattr(devices, "import_sounddevice", lambda: sounddevice)
    monkeypatch.setattr(devices, "_PROC_DIRECTORY", tmp_path)
    monkeypatch.setattr(devices, "_SOUND_CLASS_DIRECTORY", tmp_path / "sound")
    return names


@pytest.fixture
def attach_twins(inputs, tmp_path):
    """Replaces the inputs with identical USB microphones on these ports, numbered from 1."""

    def attach(*ports):
        for link in (tmp_path / "sound").glob("*/device"):
            link.unlink()
        inputs[:] = [f"USB Audio: - (hw:{card},0)" for card in range(1, len(ports) + 1)]
        for card, port in enumerate(ports, 1):
            (interface := tmp_path / "usb1" / f"{port}:1.0").mkdir(parents=True, exist_ok=True)
            (directory := tmp_path / "sound" / f"card{card}").mkdir(parents=True, exist_ok=True)
            (directory / "device").symlink_to(interface)

    return attach


def select(setting, known=None):
    known = KnownMicrophone(known) if isinstance(known, str) else known
    return devices.select_devices(SourceRequest(RoomSettings("Hall", setting), known))


def test_listener_keeps_muted_microphone(
    listener_factory, microphone, data_directory, monkeypatch, cli
):
    def assert_keeps_muted_input(listener):
        wait_until(lambda: "'vmic'" in listener.get_status().problems.get("microphone", ""))
        until_s = listener.get_status().running_s + 3  # Long enough for a retry.
        while (status := listener.get_status()).running_s < until_s:
            assert status.microphone in ("vmic", None)
            assert "only zeros" in status.problems["microphone"]
            wait_until(lambda: listener.get_status() != status)

    monkeypatch.setattr(signal_monitor, "SILENCE_TIMEOUT_S", 1)
    with listener_factory(microphone=None) as (listener, _):
        wait_until(lambda: load_state(data_directory).microphone)
        microphone.stop_playback()
        microphone.plug_in("other")  # It becomes the default input.
        microphone.play_noise_floor("other")
        assert_keeps_muted_input(listener)
    with listener_factory(microphone=None) as (listener, _):
        assert_keeps_muted_input(listener)
    assert (
        "'vmic' delivers zeros" in cli("doctor", "--data-dir", data_directory.path, status=1).stdout
    )
    with listener_factory(microphone="default"):
        wait_until(lambda: load_state(data_directory).microphone.name == "default")


@pytest.mark.parametrize(
    ("setting", "known", "expected"),
    [
        ("usb", None, ["USB desk", "USB camera"]),
        ("usb", "USB camera", ["USB camera"]),
        ("desk", "USB camera", ["USB desk"]),
        ("default", "sysdefault", ["default"]),
    ],
)
def test_select_devices_known_input_wins(inputs, setting, known, expected):
    assert [device.name for device in select(setting, known)] == expected


def test_select_devices_unplugged_input_is_not_replaced(inputs):
    with pytest.raises(EdgeSerError, match=r"'USB old'.* choose one of .*`microphone` setting"):
        select(None, "USB old")


@pytest.mark.parametrize("setting", ["hw:2,0", "USB Audio: - (hw:2,0)", "usb @ 1-1.3", "@1-1.3"])
def test_select_devices_twin_by_port(attach_twins, setting):
    attach_twins("1-1.2", "1-1.3")
    (device,) = select(setting)
    assert device.label == "USB Audio: - @ 1-1.3"
    known = replace(device.get_identity(), setting=setting)

    attach_twins("1-1.3", "1-1.2")  # A reboot swapped the card numbers.
    assert [device.port for device in select(setting, known)] == ["1-1.3"]

    attach_twins("1-1.2")
    with pytest.raises(EdgeSerError, match=r"choose one of 'USB Audio: - @ 1-1\.2'"):
        select(setting, known)


def test_select_devices_follows_moved_microphone(attach_twins):
    attach_twins("1-1.2")
    known = select("USB")[0].get_identity()
    attach_twins("1-1.4")
    assert [device.port for device in select("USB", known)] == ["1-1.4"]


def test_select_devices_busy(inputs, tmp_path):
    inputs.clear()
    (status := tmp_path / "asound/card1/pcm0c/sub0/status").parent.mkdir(parents=True)
    status.write_text("closed\n")
    with pytest.raises(EdgeSerError, match="none found"):
        select(None)
    status.write_text(f"state: RUNNING\nowner_pid   : {os.getpid()}\ntrigger_time: 1.5\n")
    with pytest.raises(EdgeSerError, match=r"^another program is using the microphone.*Sharing"):
        select(None)
    (tmp_path / str(os.getpid())).mkdir()
    (tmp_path / str(os.getpid()) / "comm").write_text("arecord\n")
    with pytest.raises(EdgeSerError, match=r"another program \(arecord\)"):
        select("USB")


def test_open_microphone_signal_on_right_channel(tmp_path):
    if not has_portaudio():
        skip_missing_package("PortAudio")
    speech = (32_767 * audio.read_audio(SENTENCE)).astype("<i2")
    np.tile(np.stack([0 * speech, speech], axis=1), (9, 1)).tofile(tmp_path / "right.raw")
    (tmp_path / "asound.conf").write_text(f"""
        pcm.source {{ type file; slave.pcm {{ type null }}
                      file /dev/null; infile "{tmp_path}/right.raw" }}
        pcm.i2s {{  # Like such a card, it has exactly two channels.
            type multi
            slaves.a {{ channels 2; pcm {{ type linear; slave {{ pcm source; format S16_LE }} }} }}
            bindings {{ 0 {{ slave a; channel 0 }} 1 {{ slave a; channel 1 }} }}
        }}
        pcm.absent {{ type file }}""")
    script = (
        "from edge_ser.home.settings import RoomSettings; "
        "from edge_ser.home.sources.microphone import SourceRequest, open_microphone; "
        "m = open_microphone(SourceRequest(RoomSettings('Hall', 'i2s'))); "
        "print(m.read(2).samples[:, 1].std()); m.close()"
    )
    environment = os.environ | {"ALSA_CONFIG_PATH": str(tmp_path / "asound.conf")}
    level = subprocess.check_output([sys.executable, "-c", script], env=environment, timeout=60)
    assert float(level) > 0.01
