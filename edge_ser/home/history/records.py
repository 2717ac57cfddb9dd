"""The history's data types, and the selection of a subset of its events."""

import secrets
import struct
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from edge_ser.home.history.people import (
    NOBODY_ID,
    OTHER_ID,
    UNKNOWN_ID,
    get_name_key,
)
from edge_ser.home.history.people import OTHER as OTHER
from edge_ser.home.system.local_time import ALL_TIME, TimeRange, format_iso
from edge_ser.inference.prediction import NO_SPEECH

if TYPE_CHECKING:
    from edge_ser import Event, Recognizer

MARKS = "television", "wrong"
MEDIA = "media"
UNKNOWN_SOURCE = "unknown"

EventKey = tuple[int, int]  # The event's start_ms, and its session's id.


def generate_id() -> int:
    """Return a random 46-bit id, so that the rows of merged histories don't collide."""
    return 1 + secrets.randbits(46)


@dataclass
class Session:
    """One room's recording with one model and calibration. Times count from `origin_ms`."""

    origin_ms: int
    room: str
    model: str
    calibration: str | None
    labels: tuple[str, ...]
    boot_id: str | None = None  # Set while a clock correction may still move the origin.
    uptime_ms: int = 0  # The origin, relative to that boot.
    id: int = field(default_factory=generate_id)
    attributes: tuple[str, ...] = ()
    recording: str | None = None  # For a replay: a digest that identifies its audio.

    # The remaining fields are not stored.
    # The minimum and maximum of each attribute whose range is not -1 to 1.
    scales: dict[str, tuple[float, float]] = field(default_factory=dict, compare=False)
    # `Record.offsets` by speaker. The key None is the household's calibration.
    offsets: dict[str | None, bytes] = field(default_factory=dict, compare=False)
    identifies_speakers: bool = field(default=False, compare=False)

    @classmethod
    def from_recognizer(cls, recognizer: "Recognizer", room: str, origin_ms: int) -> "Session":
        """Describe the model, calibrations and voices that `recognizer` uses."""
        model, metadata, labels = recognizer.model, recognizer.model.metadata, recognizer.labels
        household = recognizer.calibration
        calibrations = [(None, household), *((v.name, v.calibration) for v in recognizer.voices)]
        return cls(
            origin_ms,
            room,
            model.id,
            household.id if household else None,
            labels,
            attributes=metadata.attributes,
            scales={
                name: (scale.lowest, scale.highest)
                for name, scale in zip(metadata.attributes, metadata.attribute_scales, strict=True)
                if scale.lowest < scale.highest and (scale.lowest < -1 or scale.highest > 1)
            },
            offsets={
                name: struct.pack(f"<{len(labels)}f", *(one.offsets.get(x, 0) for x in labels))
                for name, one in calibrations
                if one and one.model_id == model.id
            },
            identifies_speakers=bool(recognizer.voices),
        )


@dataclass(slots=True)
class Span:
    """An interval of listening, in seconds from its session's origin."""

    session: Session
    start_s: float
    end_s: float

    @property
    def start_ms(self) -> int:
        return self.session.origin_ms + round(1000 * self.start_s)

    @property
    def end_ms(self) -> int:
        return self.session.origin_ms + round(1000 * self.end_s)

    @property
    def range(self) -> TimeRange:
        return TimeRange(self.start_ms, self.end_ms)


@dataclass(slots=True)
class Record(Span):
    """An event with its session: an utterance, or a sound such as laughter."""

    label: str
    confidence: float
    scores: dict[str, float]
    attributes: dict[str, float] = field(default_factory=dict)
    speaker: str | None = None  # A person's current name, or OTHER.
    level_dbfs: float | None = None
    sound: str | None = None  # For a sound without speech, the label is "no_speech".
    media_playing: bool = False
    mark: str | None = None  # One of MARKS, if a user marked the event.
    # The calibration offsets in the log scores: a little-endian float32 for each label.
    offsets: bytes | None = None
    is_source_unknown: bool = False  # A sound without a speaker, although people were enrolled.

    @classmethod
    def from_event(cls, event: "Event", session: Session, media_playing: bool = False) -> "Record":
        """Convert an event of the recognizer that `session` describes."""
        is_unattributed_sound = event.label == NO_SPEECH and event.speaker is None
        return cls(
            session,
            event.start_s,
            event.end_s,
            event.label,
            event.confidence,
            event.scores,
            event.attributes,
            event.speaker,
            None if event.level_dbfs is None else round(event.level_dbfs, 1),
            event.sound,
            media_playing,
            offsets=session.offsets.get(event.speaker, session.offsets.get(None)),
            is_source_unknown=is_unattributed_sound and session.identifies_speakers,
        )

    @property
    def key(self) -> EventKey:
        return self.start_ms, self.session.id

    @property
    def is_speech(self) -> bool:
        return self.label != NO_SPEECH

    @property
    def exclusion_reason(self) -> str | None:
        """Why summaries omit the event: its mark, MEDIA or UNKNOWN_SOURCE."""
        if self.mark:
            return self.mark
        if self.media_playing and self.speaker in (None, OTHER):
            return MEDIA
        return UNKNOWN_SOURCE if self.is_source_unknown else None

    def to_row(self) -> dict[str, Any]:
        """Return the fields of exports, `listen --json` and MQTT."""
        return {
            "time": format_iso(self.start_ms),
            "start_s": self.start_s,
            "end_s": self.end_s,
            "label": self.label,
            "confidence": self.confidence,
            "scores": self.scores,
            "room": self.session.room,
            "model": self.session.model,
            "calibration": self.session.calibration,
            "attributes": {name: value or 0.0 for name, value in self.attributes.items()},  # -0.0
            "length_s": round(self.end_s - self.start_s, 3),
            "speaker": self.speaker,
            "level_dbfs": self.level_dbfs,
            "sound": self.sound,
            "media_playing": self.media_playing,
            "mark": self.mark,
        }


# `Record.exclusion_reason` for a row of `events`, with '' for None.
EXCLUSION_REASON_SQL = f"""CASE
    WHEN mark NOT NULL THEN mark
    WHEN media_playing AND events.person IN ({NOBODY_ID}, {OTHER_ID}, {UNKNOWN_ID}) THEN '{MEDIA}'
    WHEN events.person = {UNKNOWN_ID} THEN '{UNKNOWN_SOURCE}'
    ELSE '' END"""


class BriefEvent(NamedTuple):
    """An event with undecoded scores, which is several times faster to read than a `Record`."""

    start_ms: int
    duration_ms: int
    session_id: int  # A key of `History.read_sessions()`, which has the room and the labels.
    label: str
    speaker: str | None
    sound: str | None
    exclusion_reason: str  # "" if summaries include the event.
    scores: bytes  # A little-endian float64 for each label.
    offsets: bytes | None
    level_dbfs: float | None
    mark_id: int | None


class Mark(NamedTuple):
    """Events that a user marked together."""

    range: TimeRange  # From the first event's start to the last one's end.
    kind: str  # One of MARKS.
    id: int
    label: str | None  # The episode's label, or None if a time range was marked.
    speakers: tuple[str | None, ...]


@dataclass(frozen=True)
class Selection:
    """A filter on events. The default selects the household, which summaries describe."""

    speaker: str | None = None  # A name in any case, or OTHER. None means everyone but OTHER.
    room: str | None = None  # None means every room.
    complete: bool = False  # Include excluded events and, without a `speaker`, other voices.
    sounds_only: bool = False  # List only events with a sound, plus those of unknown source.

    @cached_property
    def speaker_key(self) -> str | None:
        return None if self.speaker is None else get_name_key(self.speaker)

    def matches(self, record: Record, time_range: TimeRange = ALL_TIME) -> bool:
        """Return whether `record` is selected, and starts within `time_range`."""
        room, reason = record.session.room, record.exclusion_reason
        if not time_range.contains(record.start_ms) or (self.sounds_only and not record.sound):
            return False
        if self.sounds_only and reason == UNKNOWN_SOURCE:
            return self.room in (None, room)
        return self.admits(room, record.speaker, reason)

    def admits(self, room: str, speaker: str | None, exclusion_reason: str | None) -> bool:
        """Return whether events with these fields are selected, ignoring `sounds_only`."""
        if self.room not in (None, room) or not self.admits_speaker(speaker):
            return False
        is_household_view = self.speaker is None
        return self.complete or not (exclusion_reason or (speaker == OTHER and is_household_view))

    def admits_speaker(self, speaker: str | None) -> bool:
        return self.speaker_key in (None, speaker and speaker.casefold())

    def build_condition(self) -> str:
        """Return `matches` as an SQL condition on `events`, without the time range."""
        condition = "TRUE" if self.complete else f"{EXCLUSION_REASON_SQL} = ''"
        if self.speaker_key == OTHER:
            condition += f" AND person = {OTHER_ID}"
        elif self.speaker is not None:
            condition += " AND person IN (SELECT id FROM people WHERE name_key = :speaker_key)"
        elif not self.complete:
            condition += f" AND person != {OTHER_ID}"
        if self.sounds_only:
            is_unknown = f"{EXCLUSION_REASON_SQL} = '{UNKNOWN_SOURCE}'"
            condition = f"sound NOT NULL AND ({condition} OR {is_unknown})"
        if self.room is not None:
            condition += " AND +source IN (SELECT id FROM sources WHERE room = :room)"
        return condition

    def build_parameters(self, time_range: TimeRange) -> dict[str, Any]:
        """Return the named parameters of `build_condition`, plus `start_ms` and `end_ms`."""
        return {"speaker_key": self.speaker_key, "room": self.room, **time_range._asdict()}


HOUSEHOLD = Selection()
EVERYTHING = Selection(complete=True)
