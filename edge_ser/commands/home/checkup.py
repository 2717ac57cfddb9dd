"""The checks behind `edge-ser doctor`. They change nothing, and work beside a running listener."""

import argparse
import os
import platform
import queue
import secrets
import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from datetime import datetime
from functools import partial
from typing import Any

from edge_ser.commands.home import options
from edge_ser.errors import EdgeSerError
from edge_ser.home.history.database import check_integrity
from edge_ser.home.history.store import read_history
from edge_ser.home.mqtt.broker import create_client
from edge_ser.home.rooms.signal_monitor import LEVEL_WINDOW_S, SignalMonitor
from edge_ser.home.settings import TEMPLATE, RoomSettings, Settings
from edge_ser.home.sources.devices import list_input_devices
from edge_ser.home.sources.factory import open_source
from edge_ser.home.sources.protocol import SourceRequest
from edge_ser.home.state import KnownMicrophone, load_state
from edge_ser.home.system import control
from edge_ser.home.system.clock import is_clock_synchronized
from edge_ser.home.web.passwords import read_password_hash

OK, WARN, FAIL = "ok", "warn", "FAIL"
_FAINT_DBFS, _CLIPPING_DBFS = -75, -6
_MIN_FREE_MB = 100
_BROKER_TIMEOUT_S = 10

Finding = tuple[str, str]  # A verdict and its reason. A check fails by raising EdgeSerError.


class Checkup:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments, self._settings = arguments, Settings()
        self._rooms = self._settings.all_rooms
        self._directory = options.resolve_data_directory(arguments)
        is_running = control.is_listener_running(self._directory)
        self._status: dict[str, Any] = (
            control.send_command(self._directory, "status") if is_running else {}
        )

    def _iter_checks(self) -> Iterator[tuple[str, Callable[[], Finding]]]:
        yield "settings", self._check_settings
        yield "interpreter", self._check_interpreter
        yield "model", self._check_model
        for room in self._rooms:
            yield "microphone", partial(self._check_room, room)
        yield "storage", self._check_storage
        yield "clock", self._check_clock
        yield "page", self._check_page
        yield "broker", self._check_broker

    def run_checks(self) -> Iterator[tuple[str, str, str]]:
        """Yield `(check, verdict, detail)` for each check."""
        for name, check in self._iter_checks():
            try:
                yield name, *check()
            except (EdgeSerError, OSError) as error:
                yield name, FAIL, str(error)
                if name == "settings":  # The others would check what nobody asked for.
                    return
            except ImportError:
                yield name, FAIL, "not checked; fix the interpreter first"

    def _check_settings(self) -> Finding:
        self._settings = options.resolve_settings(self._arguments)
        name = self._arguments.room
        self._rooms = (self._settings.get_room(name),) if name else self._settings.all_rooms
        if warning := options.check_secret_permissions(self._arguments, self._settings):
            return WARN, warning
        if path := options.get_settings_path(self._arguments):
            return OK, str(path)
        path = options.get_default_settings_path()
        return OK, f"the defaults; to change them, copy {TEMPLATE} to {path}"

    def _check_interpreter(self) -> Finding:
        try:
            from edge_ser.inference.interpreter import Interpreter  # type: ignore[attr-defined]
        except ImportError as error:
            raise EdgeSerError(f"{error}; install edge-ser again, in a new environment") from None
        package = Interpreter.__module__.partition(".")[0]
        return OK, f"{package} on Python {platform.python_version()}, {platform.machine()}"

    def _check_model(self) -> Finding:
        from edge_ser.audio import EXAMPLE
        from edge_ser.home.people.calibrations import load_recognizer
        from edge_ser.home.people.voices import read_voices

        recognizer, note = load_recognizer(self._directory, self._settings.model)
        path, calibration = recognizer.model.path, recognizer.calibration
        if not list(recognizer.segments(EXAMPLE)):
            return WARN, f"{path} hears no speech in the example; try the shipped model"
        if problem := self._status.get("problems", {}).get("speed"):
            return FAIL, problem
        if note := note or read_voices(self._directory).describe_unused(recognizer.model):
            return WARN, note
        names = *recognizer.labels, *recognizer.model.metadata.attributes
        calibrated = f"calibration {calibration.id}" if calibration else "not calibrated"
        enrolled = f", {len(recognizer.voices)} enrolled" if recognizer.voices else ""
        return OK, f"{recognizer.model.id}, {calibrated}{enrolled}: {', '.join(names)}"

    def _check_room(self, room: RoomSettings) -> Finding:
        try:
            verdict, detail = self._check_source(room)
        except EdgeSerError as error:
            verdict, detail = FAIL, str(error)
        return verdict, f"{room.name}: {detail}" if len(self._settings.rooms) > 1 else detail

    def _check_source(self, room: RoomSettings) -> Finding:
        memory = load_state(self._directory).get_room(room.name)
        if memory.muted:
            return WARN, "muted, so not opened; run: edge-ser listen --unmute"
        if self._settings.is_quiet(datetime.now().time(), room):
            return WARN, "not opened in quiet hours; check again after them"
        if not self._status:
            name, level_dbfs = _measure_level(SourceRequest(room, memory.microphone))
            verdict, detail = _assess_level(room, name, level_dbfs, memory.microphone)
            if not room.url:
                labels = (repr(device.label) for device in list_input_devices())
                detail += f". Inputs: {', '.join(labels)}"
            return verdict, detail
        # The listener holds the source.
        status = next((s for s in self._status.get("rooms", []) if s["name"] == room.name), None)
        if not status:
            return WARN, "the running listener has other settings; restart it"
        if problem := status["problems"].get("microphone"):
            return FAIL, problem
        if not status["microphone"]:
            return WARN, "the listener is just opening it; check again"
        if status["warning"] == "only_hiss":
            return WARN, f"{status['microphone']!r} has heard only hiss for a day; check it"
        return _assess_level(room, status["microphone"], status["level_dbfs"], memory.microphone)

    def _check_storage(self) -> Finding:
        if problem := self._status.get("problems", {}).get("storage"):
            return FAIL, problem
        directory = self._directory
        existing_path = next(
            path for path in (directory.path, *directory.path.parents) if path.exists()
        )
        try:
            with tempfile.TemporaryFile(dir=existing_path, buffering=0) as probe:
                probe.write(b"probe")
                os.fsync(probe.fileno())
        except OSError as error:
            return (
                FAIL,
                f"{existing_path}: {error.strerror}; free some space, or use another --data-dir",
            )
        if directory.history.exists():
            with read_history(directory) as history:
                check_integrity(history.connection)
        for file in directory.history, directory.password:
            if os.name == "posix" and file.exists() and file.stat().st_mode & 0o077:
                return WARN, f"other users may read {file}; run: chmod 600 {file}"
        if (free_mb := shutil.disk_usage(existing_path).free // 10**6) < _MIN_FREE_MB:
            return WARN, f"only {free_mb} MB free; delete other files, or set `retention_days`"
        return OK, f"{directory.path}, {free_mb:,} MB free"

    def _check_clock(self) -> Finding:
        now = f"{datetime.now().astimezone():%F %H:%M %Z}"
        if is_clock_synchronized():
            return OK, f"{now}; for another zone, run: sudo timedatectl set-timezone ZONE"
        return WARN, f"{now}, not confirmed; check the network and: timedatectl set-ntp true"

    def _check_page(self) -> Finding:
        web = self._settings.web
        if not web.enabled:
            return OK, "off"
        has_password = read_password_hash(self._directory.password, is_required=not web.is_local)
        if not self._status:
            try:
                family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
                socket.create_server((web.host, web.port), family=family).close()
            except OSError as error:
                return FAIL, f"{web.url}: {error.strerror}; change `web.port` or `web.host`"
        running = "" if self._status else "; start it with `edge-ser listen`"
        login = "a password" if has_password else "a login link (`edge-ser password --link`)"
        return OK, f"{web.url}, with {login}{running}"

    def _check_broker(self) -> Finding:
        mqtt = self._settings.mqtt
        if not mqtt.host:
            return OK, "off; set `mqtt.host` to use Home Assistant"
        results: queue.SimpleQueue[Finding] = queue.SimpleQueue()
        client = create_client(
            mqtt,
            f"edge-ser-doctor-{secrets.token_hex(3)}",
            on_ready=lambda: results.put((OK, f"{mqtt.host}{', by TLS' * mqtt.tls}")),
            on_problem=lambda problem: results.put((FAIL, problem)),
        )
        client.loop_start()
        try:
            return results.get(timeout=_BROKER_TIMEOUT_S)
        except queue.Empty:
            return FAIL, f"{mqtt.host} does not answer; check `mqtt.port` and `mqtt.tls`"
        finally:
            client.disconnect()


def _measure_level(request: SourceRequest) -> tuple[str, float | None]:
    """Return the name and level of the input that the listener would choose."""
    while True:
        monitor, duration_s = SignalMonitor(), 0.0
        with closing(open_source(request)) as source, suppress(EdgeSerError):
            while duration_s < LEVEL_WINDOW_S:
                if block := source.read(LEVEL_WINDOW_S / 4):
                    monitor.add(block.samples, source.rate_hz)
                    duration_s += len(block.samples) / source.rate_hz
        if monitor.level_dbfs is not None or request.room.url or source.name in request.failed:
            return source.name, monitor.level_dbfs
        request = request._replace(failed=(*request.failed, source.name))


def _assess_level(
    room: RoomSettings, name: str, level_dbfs: float | None, known: KnownMicrophone | None
) -> Finding:
    mixer = "the sender's settings" if room.url else "`alsamixer`"
    if level_dbfs is None and known and known.has_noise_gate and name.startswith(known.name):
        return OK, f"{name!r} is silent behind its noise gate; talk during the check for a level"
    if level_dbfs is None:
        return FAIL, f"{name!r} delivers zeros or nothing; check its mute switch, and {mixer}"
    level = f"{name!r} at {level_dbfs:.0f} dBFS"
    if level_dbfs < _FAINT_DBFS:
        return WARN, f"{level} is faint; talk during the check, or turn it up in {mixer}"
    if level_dbfs > _CLIPPING_DBFS:
        return WARN, f"{level} may clip; turn it down in {mixer}"
    return OK, level
