"""The listener's status. Field names are the keys of `/api/status` and of the MQTT state."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

Activity = Literal["listening", "microphone_fault", "quiet_hours", "muted"]
RoomWarning = Literal["muted_for_a_day", "only_hiss"]


@dataclass(frozen=True, kw_only=True)
class LatestSpeech:
    emotion: str | None  # The label of the last minute, "no_speech", or None while not listening.
    attributes: dict[str, float | None]
    last_heard: str | None  # ISO 8601, as are all times here.


@dataclass(frozen=True, kw_only=True)
class SpeechState(LatestSpeech):
    last_hour: dict[str, Any]  # speech_s, shares and attributes.


@dataclass(frozen=True, kw_only=True)
class RoomState(LatestSpeech):
    name: str
    status: Activity
    muted: bool
    media_playing: bool
    problems: dict[str, str]  # By part: "microphone", which is any source, and "speed".
    muted_since: str | None
    last_sound: str | None  # When the level last rose above the noise floor, to ten minutes.
    warning: RoomWarning | None


@dataclass(frozen=True, kw_only=True)
class InputMetrics:
    microphone: str | None  # A device's name or a redacted URL; None while it is closed.
    level_dbfs: float | None
    gaps: int
    lost_s: float
    latency_s: float | None
    latest_event: dict[str, Any] | None


@dataclass(frozen=True, kw_only=True)
class RoomStatus(RoomState, InputMetrics):
    pass


@dataclass(frozen=True, kw_only=True)
class HomeState(SpeechState):
    """The home, or the one room that was asked for. This is the MQTT state."""

    room: str
    status: Activity
    muted: bool
    media_playing: bool
    people: dict[str, SpeechState]
    problems: dict[str, str]
    rooms: Sequence[RoomState]  # Always every room.

    def to_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)


@dataclass(frozen=True)
class QueueStatus:
    waiting: int
    dropped: int


@dataclass(frozen=True)
class MqttStatus(QueueStatus):
    topic: str
    connected: bool


@dataclass(frozen=True, kw_only=True)
class HomeStatus(HomeState, InputMetrics):
    """`HomeState`, with the fields that change too often to publish."""

    rooms: Sequence[RoomStatus]
    events: dict[str, int]  # Utterances by label, since the start.
    model: str
    attributes_are_derived: bool
    storage: QueueStatus
    mqtt: MqttStatus | None
    clock_confirmed: bool
    running_s: int
    version: str
    calibration: Any
    enrolment: Any
    task_room: str | None  # The room that collects speech for either, while it runs.
    can_enrol: bool
    residents: list[str]
    enrolled: list[str]
