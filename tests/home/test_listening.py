"""The listener on a live microphone, through the faults of that and of the disk."""

import json
import resource
import signal
import time
from datetime import datetime

import pytest

from edge_ser.home.history.store import open_history
from edge_ser.home.rooms.pipeline import open_pipeline
from edge_ser.home.settings import RoomSettings
from edge_ser.home.sources import microphone as microphone_module
from edge_ser.home.sources.devices import import_sounddevice
from edge_ser.home.state import State
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import TimeRange

from .harness import wait_until
from .samples import SENTENCE, parse_json_lines, read_records
from .simulated.microphone import SimulatedMicrophone


def play_sentence(microphone, events):
    """Say the sentence, and return its event, which must be dated to while it played."""
    count, started = len(events), time.time()
    microphone.play(SENTENCE).wait()
    ended = time.time()
    event = wait_until(lambda: events[count:])[0]
    event = event if isinstance(event, dict) else event.to_row()
    assert started - 0.5 < datetime.fromisoformat(event["time"]).timestamp() < ended - 0.5
    return event


def list_listening_ranges(directory, room=None):
    with open_history(directory) as history:
        return history.list_listening_ranges(TimeRange(), room)


def test_listen_event_matches_predict_and_survives_kill(service, microphone, recognizer, cli):
    microphone.stop_playback()
    event = play_sentence(microphone, service.events)
    service.stop(kill=True)
    assert event["scores"] == pytest.approx(recognizer.predict_file(SENTENCE).scores, abs=0.2)
    assert parse_json_lines(cli("history", "--json", *service.options))[0] == event
    assert list_listening_ranges(DataDirectory(service.data))[-1].contains(
        read_records(DataDirectory(service.data))[0].end_ms
    )

    files = {file.name.partition("-")[0]: file for file in service.data.iterdir()}
    expected_names = (
        "history.sqlite3 history.reserve state.json listener.socket listener.lock page.token"
    )
    assert set(files) == set(expected_names.split())
    assert not any(file.stat().st_mode & 0o077 for file in service.data.iterdir())

    assert service.start().get_status()["last_hour"]["speech_s"] > 1
    assert "a listener uses it" in cli("listen", *service.options, status=1).stderr
    assert service.stop() == 0


@pytest.mark.parametrize("sound_server", [SimulatedMicrophone], indirect=True)
def test_listen_simulated_microphone(service, microphone, recognizer):
    """Here too where PulseAudio is installed, so that the fallback keeps working."""
    microphone.stop_playback()
    event = play_sentence(microphone, service.events)
    assert event["scores"] == pytest.approx(recognizer.predict_file(SENTENCE).scores, abs=0.2)


def test_listen_recovers_from_microphone_faults(service_factory, microphone):
    microphone.unplug()
    service = service_factory().start()
    service.wait_for_problem("microphone", "plug")
    assert service.request("/health").status == 503
    microphone.plug_in()
    microphone.play_noise_floor()
    service.wait_until_listening()

    microphone.set_stalled(True)
    service.wait_for_problem("microphone", "no audio")
    microphone.set_stalled(False)
    service.wait_until_listening()

    microphone.unplug()
    service.wait_for_problem("microphone", "plug")
    microphone.plug_in()
    service.wait_for_problem("microphone", "only zeros")
    assert service.get_status()["emotion"] is None
    microphone.play_noise_floor()
    service.wait_until_listening()

    play_sentence(microphone, service.events)
    assert service.request("/health").status == 200
    assert len(list_listening_ranges(DataDirectory(service.data))) >= 3
    assert not any("ALSA" in line or "Expression" in line for line in service.log)


def test_listener_skips_silent_default_input(listener_factory, microphone, monkeypatch):
    monkeypatch.setattr("edge_ser.home.rooms.signal_monitor.SILENCE_TIMEOUT_S", 1)
    microphone.plug_in("other")  # The default input, which delivers zeros.
    with listener_factory(microphone=None) as (listener, _):
        wait_until(lambda: listener.get_status().microphone == "default")
        wait_until(lambda: listener.get_status().level_dbfs)
        assert listener.get_status().microphone == "vmic"


def test_listener_format_fallback_and_new_card_number(listener_factory, microphone, monkeypatch):
    # PulseAudio takes any format, so the refusal and the name are laid over the real device.
    sounddevice = import_sounddevice()
    real_stream, real_devices = sounddevice.RawInputStream, sounddevice.query_devices

    def open_strict_stream(**options):
        if (options["samplerate"], options["channels"]) != (48_000, 2):
            raise sounddevice.PortAudioError("Invalid sample rate")
        return real_stream(**options)

    def query_numbered_devices(index=None, kind=None):
        result = real_devices(index, kind)  # For the whole list, it calls this for each index.
        return result if index is None else result | {"name": f"{result['name']}: USB (hw:2,0)"}

    monkeypatch.setattr(sounddevice, "RawInputStream", open_strict_stream)
    monkeypatch.setattr(sounddevice, "query_devices", query_numbered_devices)
    with listener_factory(microphone="VMIC: USB (hw:1,0)") as (listener, records):
        wait_until(lambda: listener.get_status().level_dbfs)
        event = play_sentence(microphone, records)
        assert 1 < event["end_s"] - event["start_s"] < 3
        assert listener.get_status().microphone == "vmic: USB"


def test_listen_overflow_gap(service, microphone):
    service.process.send_signal(signal.SIGSTOP)
    time.sleep(8)  # The suspension, which overflows the device's buffer.
    service.process.send_signal(signal.SIGCONT)
    wait_until(lambda: (status := service.get_status())["gaps"] or status["problems"])
    service.wait_until_listening()
    play_sentence(microphone, service.events)
    assert len(list_listening_ranges(DataDirectory(service.data))) >= 2


def test_microphone_queue_overflow_gap(microphone, recognizer, monkeypatch):
    monkeypatch.setattr(microphone_module, "QUEUE_S", 0.3)
    with open_pipeline(RoomSettings("Hall", "vmic"), State(), recognizer) as pipeline:
        wait_until(lambda: pipeline.process().span)
        time.sleep(5)  # The reader's delay, which overflows the queue.
        wait_until(lambda: pipeline.read() or pipeline.lost_s > 0.5)
        assert pipeline.gap_count >= 1


def test_listen_full_disk(service, microphone):
    limits = resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (1000, limits[1]))
    play_sentence(microphone, service.events)
    assert "free space" in json.loads(service.request("/health").text)["problems"]["storage"]
    assert service.get_status()["storage"]["waiting"] >= 1
    assert "free space" in service.request("/").text

    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, limits)
    wait_until(lambda: not service.get_status()["problems"])
    assert [
        record.to_row() for record in read_records(DataDirectory(service.data))
    ] == service.events


def test_listen_mute_survives_restart(service, microphone, cli):
    assert microphone.is_recorded()
    cli("listen", "--mute", *service.options)
    wait_until(lambda: not microphone.is_recorded())
    service.stop(kill=True)
    service.start()
    wait_until(lambda: service.get_status()["running_s"] >= 1)
    assert service.get_status()["status"] == "muted"
    assert not microphone.is_recorded()
    service.request("/api/unmute", {})
    service.wait_until_listening()


def test_listener_second_microphone_does_not_disturb_first(listener_factory, microphone):
    rooms = RoomSettings("Kitchen", "vmic"), RoomSettings("Hall", "default")
    with listener_factory(microphone=None, rooms=rooms) as (listener, records):
        wait_until(lambda: listener.get_status("Kitchen").level_dbfs)
        wait_until(lambda: "microphone" in listener.get_status("Hall").problems)
        microphone.plug_in("other")
        microphone.play_noise_floor("other")
        wait_until(lambda: listener.get_status("Hall").level_dbfs)
        microphone.play(SENTENCE, "other")
        wait_until(lambda: records)
        assert records[0].session.room == "Hall"
        assert not listener.get_status().problems
    assert len(list_listening_ranges(listener.directory, "Kitchen")) == 1
