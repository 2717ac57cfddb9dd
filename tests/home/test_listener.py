"""The listener with several rooms."""

import contextlib
import json
import socket
import threading
import time
from datetime import datetime

import numpy as np
import pytest

from edge_ser import audio
from edge_ser.errors import EdgeSerError
from edge_ser.home import listener as listener_module
from edge_ser.home.history.store import read_history
from edge_ser.home.rooms import pipeline
from edge_ser.home.settings import RoomSettings
from edge_ser.home.state import State, load_state, save_state
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.local_time import ALL_TIME
from edge_ser.inference.stream import Stream

from .fakes import FakeClock
from .harness import TIMEOUT_S, ListenerProcess, find_free_port, wait_until
from .samples import SENTENCE, read_records, store_events
from .senders import PcmSender

SPEECH = audio.read_audio(SENTENCE)
OTHER_SPEECH = audio.read_audio(SENTENCE.with_name("train.flac"))


def get_activities(home):
    return [room.status for room in home.listener.get_state().rooms]


def test_listener_duplicate_counts_once(fake_home, data_directory):
    with fake_home("Kitchen", "Hall") as home:
        home.play_together({"Kitchen": 0.3 * SPEECH, "Hall": SPEECH})
        assert home.listener.get_state("Kitchen").emotion == "no_speech"
        assert home.listener.get_state().emotion == home.records[0].label
    assert [record.session.room for record in read_records(data_directory)] == ["Hall"]


def test_listener_simultaneous_conversations(fake_home):
    with fake_home("Kitchen", "Hall") as home:
        home.play_together({"Kitchen": SPEECH, "Hall": OTHER_SPEECH})
    assert {record.session.room for record in home.records} == {"Kitchen", "Hall"}


def test_listener_room_fault_leaves_other_rooms(fake_home):
    with fake_home("Kitchen", "Hall") as home:
        home.sources["Hall"].fail("unplugged")
        wait_until(lambda: get_activities(home) == ["listening", "microphone_fault"])
        assert home.listener.get_state().problems["microphone"].startswith("Hall: ")
        home.play("Kitchen", SPEECH)
        assert wait_until(lambda: home.records)
        home.sources["Hall"].recover()
        wait_until(lambda: not home.listener.get_state().problems)


def test_pipeline_retry_back_off(recognizer):
    class SteppedClock(FakeClock):
        uptime_s = 0

        def get_uptime_s(self):
            return self.uptime_s

    def refuse(_request):
        attempts_s.append(clock.uptime_s)
        raise EdgeSerError("refused")

    clock, attempts_s, room = SteppedClock(), [], RoomSettings("Hall", url="tcp://127.0.0.1:1")
    room_pipeline = pipeline.RoomPipeline(room, State().get_room("Hall"), recognizer, clock, refuse)
    for clock.uptime_s in range(100):
        room_pipeline.interrupt()
        room_pipeline.process()
    assert np.diff(attempts_s).tolist() == [2, 4, 8, 16, 30, 30]


def test_set_muted_one_room_survives_restart(fake_home):
    with fake_home("Kitchen", "Hall") as home:
        home.listener.set_muted(True, "hall")
        wait_until(lambda: not home.sources["Hall"].is_open)
        assert not home.listener.get_state().muted
    with fake_home("Kitchen", "Hall") as home:
        assert get_activities(home) == ["listening", "muted"]
        assert home.sources["Hall"].open_count == 0


def test_set_muted_all_then_unmute_one(fake_home):
    with fake_home("Kitchen", "Hall") as home:
        home.listener.set_muted(True)
        assert (home.listener.get_state().muted, home.listener.get_state().status) == (
            True,
            "muted",
        )
        home.listener.set_muted(False, "Hall")
        assert get_activities(home) == ["muted", "listening"]
        with pytest.raises(EdgeSerError, match="no room is named 'Attic'"):
            home.listener.set_muted(True, "Attic")


def test_listen_mute_room_without_listener(cli, data_directory, tmp_path):
    (path := tmp_path / "settings.yaml").write_text(
        "rooms: [{name: A}, {name: B, url: 'tcp://b:1'}]"
    )
    options = "--settings", path, "--data-dir", data_directory.path
    cli("listen", "--mute", *options)
    cli("listen", "--unmute", "--room", "b", *options)
    assert [load_state(data_directory).is_muted(name) for name in "AB"] == [True, False]


def test_set_media_playing_one_room(fake_home):
    with fake_home("Kitchen", "Hall") as home:
        home.listener.set_media_playing(True, "Hall")
        home.play_together({"Kitchen": SPEECH, "Hall": OTHER_SPEECH})
    flags = {record.session.room: record.media_playing for record in home.records}
    assert flags == {"Kitchen": False, "Hall": True}


def test_listener_room_quiet_hours(fake_home):
    def set_time(hour):
        clock.offset_s = datetime.now().replace(hour=hour).timestamp() - time.time()

    clock = FakeClock()
    set_time(6)
    bedroom = RoomSettings("Bedroom", "b", quiet_hours="22:00-08:00")
    with fake_home(rooms=(RoomSettings("Hall", "a"), bedroom), clock=clock) as home:
        assert get_activities(home) == ["listening", "quiet_hours"]
        set_time(9)
        wait_until(lambda: home.sources["Bedroom"].is_open)
        set_time(22)
        wait_until(lambda: not home.sources["Bedroom"].is_open)


def test_get_state_muted_for_a_day(fake_home):
    with fake_home() as home:
        home.listener.set_muted(True)
        assert home.listener.get_state().rooms[0].warning is None
    with fake_home() as home:
        home.clock.offset_s = 24 * 3600
        assert home.listener.get_state().rooms[0].warning == "muted_for_a_day"
        home.listener.set_muted(False)
        assert home.listener.get_state().rooms[0].warning is None


def test_get_state_only_hiss(fake_home, data_directory):
    state = State().select_rooms(["Home"]).update_rooms(["Home"], steady_s=24 * 3600 - 0.5)
    save_state(data_directory, state)
    with fake_home() as home:
        wait_until(lambda: home.listener.get_state().rooms[0].warning == "only_hiss")
        home.play("Home", SPEECH)
        assert home.listener.get_state().rooms[0].warning is None


def test_get_state_ignores_restored_room(fake_home, data_directory):
    store_events(
        data_directory, get_time_ms() - 10_000, (1, "angry"), listening_s=5, room="Bedroom"
    )
    with fake_home(room="Kitchen") as home:
        status = home.listener.get_status()
    assert (status.emotion, status.latest_event) == ("no_speech", None)


def test_start_calibration_ends_when_source_faults(fake_home):
    with fake_home("Kitchen", "Hall") as home:
        home.listener.start_calibration(room="Hall")
        assert home.listener.get_status().task_room == "Hall"
        home.sources["Hall"].fail("unplugged")
        wait_until(lambda: home.listener.get_status().calibration["failed"], timeout_s=10)
        assert "unplugged" in home.listener.get_status().calibration["note"]
        with pytest.raises(EdgeSerError, match="unplugged"):
            home.listener.start_calibration(room="Hall")


def test_forget_covers_utterance_in_progress(fake_home, data_directory):
    with fake_home() as home:
        home.listener.forget(*ALL_TIME)
        home.play("Home", SPEECH)  # It is dated before the erasure.
    assert (home.records, read_records(data_directory)) == ([], [])


def test_get_state_frozen_loop(fake_home, monkeypatch):
    monkeypatch.setattr(listener_module, "FROZEN_S", 1.5)
    is_released = threading.Event()
    with fake_home() as home:
        monkeypatch.setattr(listener_module.systemd, "notify_watchdog", is_released.wait)
        wait_until(lambda: "listener" in home.listener.get_state().problems)
        is_released.set()
        wait_until(lambda: not home.listener.get_state().problems)


def test_watchdog_stops_only_for_hung_room(fake_home, monkeypatch):
    monkeypatch.setattr(listener_module, "HOUSEKEEPING_S", 0.1)
    monkeypatch.setattr(listener_module, "HUNG_ROOM_S", 2)
    monkeypatch.setattr(pipeline, "UNRESPONSIVE_S", 2)
    name, is_released = f"edge-ser-test-{time.time_ns()}", threading.Event()
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(TIMEOUT_S)
        with fake_home("Kitchen", "Hall") as home:
            home.listener.set_muted(True, "Kitchen")
            home.sources["Hall"].fail()
            assert [systemd.recv(100) for _ in range(30)] == [b"READY=1", *[b"WATCHDOG=1"] * 29]
            home.sources["Kitchen"].read = lambda _: is_released.wait(TIMEOUT_S) and None
            home.listener.set_muted(False)
            wait_until(lambda: "not answered" in str(home.listener.get_state("Kitchen").problems))
            systemd.settimeout(1)
            with pytest.raises(TimeoutError):
                for _ in range(100):
                    systemd.recv(100)
            is_released.set()


@pytest.mark.parametrize(
    ("model", "remedy"), [("edge", "other programs"), ("full", "`model: edge`")]
)
def test_listener_slow_model(fake_home, monkeypatch, model, remedy):
    class SlowClock(FakeClock):
        delay_s = 0

        def get_uptime_s(self):
            return super().get_uptime_s() + self.delay_s

    def feed_slowly(_stream, _samples):
        clock.delay_s += 2 * is_slow
        return []

    clock, is_slow = SlowClock(), True
    monkeypatch.setattr(Stream, "feed_segments", feed_slowly)
    with fake_home(model=model, clock=clock) as home:
        assert remedy in wait_until(lambda: home.listener.get_state().problems.get("speed"))
        is_slow = False
        monkeypatch.setattr(pipeline, "SPEED_RECOVERY_S", 0)
        wait_until(lambda: "speed" not in home.listener.get_state().problems)


def test_listen_network_rooms(tmp_path, broker, cli, data_directory):
    with contextlib.ExitStack() as stack:
        kitchen = stack.enter_context(contextlib.closing(PcmSender("esphome")))
        hall = stack.enter_context(contextlib.closing(PcmSender("wyoming", seed=1)))
        attic_url = f"rtsp://ann:s3cret@127.0.0.1:{find_free_port()}/?key=s3cret"
        urls = {"Kitchen": kitchen.url, "Hall": hall.url, "Attic": attic_url}
        rooms = [{"name": name, "url": url} for name, url in urls.items()]
        client = broker.subscribe()
        service = ListenerProcess(tmp_path, {}, rooms=rooms, mqtt=broker.settings).start()
        stack.callback(service.stop, kill=True)
        wait_until(lambda: all(room["level_dbfs"] for room in service.get_status()["rooms"][:2]))
        kitchen.play(SPEECH, delay_s=1)
        hall.play(0.3 * SPEECH, delay_s=0.2)
        wait_until(lambda: service.events)
        cli("listen", "--mute", "--room", "Kitchen", *service.options)
        wait_until(lambda: not kitchen.connections)
        assert hall.connections
        paths = "/", "/manage", "/health", "/metrics", "/api/status", "/api/events"
        texts = [service.request(path).text for path in paths]
        texts.append(cli("doctor", *service.options, status=1).stdout)
        assert service.stop() == 0
    assert [event["room"] for event in service.events] == ["Kitchen"]
    assert "Attic" in json.loads(texts[2])["problems"]["microphone"]
    with read_history(data_directory) as history:
        assert history.sum_listening_ms([ALL_TIME], "Attic") == [0]
    files = [path.read_bytes() for path in service.data.iterdir() if path.is_file()]
    assert client.messages
    assert "s3cret" not in str([texts, service.log, client.messages, files])
