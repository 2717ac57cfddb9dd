"""What the listener remembers across a restart."""

import logging
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from edge_ser.errors import EdgeSerError
from edge_ser.home.health import HealthStatus
from edge_ser.home.system.data_directory import DataDirectory

FORMAT_VERSION = 1
_PADDING_BYTES = 1024  # Spare bytes, so that a later state fits in place on a full disk.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class KnownMicrophone:
    """The input that last delivered a signal."""

    name: str
    has_noise_gate: bool = False
    port: str | None = None
    other_ports: tuple[str, ...] = ()  # Where other sound cards were attached at the time.
    setting: str | None = None  # The `microphone` setting that selected it.


@dataclass(frozen=True)
class MqttNode:
    """The node under which a home was last published."""

    room: str
    node: str


@dataclass(frozen=True)
class RoomMemory:
    muted: bool = False
    media_playing: bool = False
    microphone: KnownMicrophone | None = None
    muted_since_ms: int | None = None
    last_sound_ms: int | None = None
    steady_s: float = 0.0  # Seconds of listening since that sound.


@dataclass(frozen=True)
class State:
    """`muted` and `media_playing` hold for every room, including one not yet in `rooms`."""

    muted: bool = False
    installation: str = field(default_factory=lambda: secrets.token_hex(8))
    format_version: int = FORMAT_VERSION
    microphone: KnownMicrophone | None = None  # That of a home with one room.
    media_playing: bool = False
    mqtt: MqttNode | None = None
    rooms: dict[str, RoomMemory] = field(default_factory=dict)

    def get_room(self, name: str) -> RoomMemory:
        memory = self.rooms.get(name) or RoomMemory(microphone=self.microphone)
        if len(self.rooms) == 1:  # Release 0.4 changes only these, after an installer's fallback.
            return replace(memory, muted=self.muted, media_playing=self.media_playing)
        return replace(
            memory,
            muted=memory.muted or self.muted,
            media_playing=memory.media_playing or self.media_playing,
        )

    def is_muted(self, room_name: str) -> bool:
        return self.get_room(room_name).muted

    def select_rooms(self, names: Sequence[str]) -> "State":
        """Return the state for exactly these rooms.

        A new room starts muted if a muted one has disappeared, since it may be that one renamed.
        """
        was_muted = any(self.is_muted(name) for name in self.rooms if name not in names)
        rooms = {name: self.get_room(name) for name in names}
        if was_muted:
            rooms |= {n: replace(rooms[n], muted=True) for n in names if n not in self.rooms}
        return self._replace_rooms(rooms)

    def update_rooms(self, names: Sequence[str], **changes: Any) -> "State":
        """Return the state with these `RoomMemory` fields changed in the named rooms."""
        changed = {name: replace(self.get_room(name), **changes) for name in names}
        return self._replace_rooms(self.rooms | changed)

    def _replace_rooms(self, rooms: dict[str, RoomMemory]) -> "State":
        if not (memories := list(rooms.values())):
            return self
        return replace(
            self,
            rooms=rooms,
            muted=all(memory.muted for memory in memories),
            media_playing=all(memory.media_playing for memory in memories),
            microphone=memories[0].microphone if len(memories) == 1 else None,
        )


def load_state(directory: DataDirectory) -> State:
    """Read the state. A damaged file gives a muted one.

    Raises:
        EdgeSerError: The file has a newer format.
    """
    try:
        content = msgspec.json.decode(directory.state.read_bytes(), type=dict)
        if msgspec.convert(content.get("format_version"), int) > FORMAT_VERSION:
            raise EdgeSerError(f"{directory.state}: written by a newer edge-ser; upgrade edge-ser")
        return msgspec.convert(content, State)
    except FileNotFoundError:
        return State()
    except (msgspec.DecodeError, UnicodeDecodeError):
        log.warning("%s is damaged, so the listener starts muted; unmute it", directory.state)
        return State(muted=True)


def save_state(directory: DataDirectory, state: State) -> None:
    content = msgspec.json.encode(state)
    try:
        directory.write(directory.state, content + b" " * _PADDING_BYTES)
    except OSError:
        # A full disk has no space for a temporary file, but the old bytes can be overwritten.
        with directory.state.open("r+b") as file:
            file.write(content.ljust(directory.state.stat().st_size))


class StateStore:
    """Holds the running listener's `state`. A failed save is reported as the part "state"."""

    def __init__(
        self, directory: DataDirectory, room_names: Sequence[str], health: HealthStatus
    ) -> None:
        self._directory, self._health = directory, health
        self.state = load_state(directory).select_rooms(room_names)
        self._save()

    def update(self, state: State) -> None:
        """Adopt `state`, and save it if it differs or if the last save failed."""
        if state != self.state or "state" in self._health.faults:
            self.state = state
            self._save()

    def _save(self) -> None:
        try:
            save_state(self._directory, self.state)
            self._health.clear("state")
        except (OSError, EdgeSerError):
            problem = f"{self._directory.state} can't be written, so a restart would forget mute"
            self._health.report("state", f"{problem}; check the disk")
