"""The Home Assistant entities of the home, of a resident and of a room.

An entity's key is part of its unique id, so changing a key would cost every installation that
entity. The option `id_name` is not Home Assistant's: it replaces `name` in the default entity id.
A `state` argument is a template expression for a part of the state's JSON.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from msgspec.json import encode

from edge_ser.home.history.records import OTHER
from edge_ser.home.history.summaries import append_uncertain
from edge_ser.home.insights.moods import LABELS
from edge_ser.home.insights.trend import USUAL
from edge_ser.home.mqtt.identity import make_identifier
from edge_ser.home.mqtt.templates import (
    build_lookup,
    build_number_template,
    build_switch_template,
    build_template,
    quote_literal,
)
from edge_ser.inference.metadata import Metadata
from edge_ser.inference.prediction import NO_SPEECH

HOME_STATE = "value_json"
_STATUSES = "listening", "muted", "quiet_hours", "microphone_fault"
_WARNINGS = "none", "microphone_fault", "muted_for_a_day", "only_hiss"
_MAX_STATE_CHARACTERS = 255
_DIAGNOSTIC = {"entity_category": "diagnostic"}
_DISABLED = {"enabled_by_default": False}
_MEASUREMENT = {"state_class": "measurement"}

Entities = dict[tuple[str, str], dict[str, Any]]  # Options, by platform and key.


def build_household_entities(
    topic: str, metadata: Metadata, resident_keys: Mapping[str, str]
) -> Entities:
    """Return the entities about speech, for the whole home and for each resident."""
    labels = append_uncertain(metadata.labels)
    entities = {
        **_build_speaker_sensors(HOME_STATE, metadata),
        **{("sensor", make_identifier(label)): _build_share_sensor(label) for label in labels},
        **_build_insight_sensors(topic),
        **{
            ("event", make_identifier(sound, "sound")): _build_sound_event(topic, sound)
            for sound in metadata.sounds
        },
    }
    for name, key_prefix in resident_keys.items():
        sensors = _build_speaker_sensors(_build_resident_state(name), metadata)
        sensors["sensor", "emotion"] |= _DISABLED
        for (platform, key), options in sensors.items():
            fields = {"name", "id_name"} & options.keys()
            names = {field: f"{name} {options[field].lower()}" for field in fields}
            entities[platform, f"{key_prefix}_{key}"] = options | names
    if resident_keys:  # Each resident is compared with themselves, and has this sensor instead.
        del entities["sensor", "mood"]
    return entities


def is_about_others(configuration: bytes, residents: Collection[str]) -> bool:
    """Return whether a discovery message reads the state of a person who is not in `residents`."""

    def is_read(expression: str) -> bool:
        return encode(expression)[1:-1] in configuration

    is_personal = is_read(f"{HOME_STATE}.get({quote_literal('people')}")
    return is_personal and not any(is_read(_build_resident_state(name)) for name in residents)


def _build_resident_state(name: str) -> str:
    return f"({build_lookup(HOME_STATE, 'people', name)} or {{}})"


def build_room_state(name: str) -> str:
    matches = f"{HOME_STATE}.get('rooms', []) | selectattr('name', 'eq', {quote_literal(name)})"
    return f"({matches} | first | default({{}}))"


def build_live_sensors(state: str, metadata: Metadata) -> Entities:
    """Return the sensors that the home, each resident and each room have."""
    return {
        ("sensor", "emotion"): {
            "name": "Emotion",
            "icon": "mdi:account-voice",
            **_DIAGNOSTIC,
            **_build_enum(
                build_lookup(state, "emotion"), [*append_uncertain(metadata.labels), NO_SPEECH]
            ),
        },
        ("sensor", "last_heard"): {
            "name": "Last heard",
            "device_class": "timestamp",
            "value_template": build_template(build_lookup(state, "last_heard")),
        },
    }


def build_controls(state: str, command_topic: str) -> Entities:
    """Return the switches and the health of the home or of a room."""
    return {
        ("switch", "mute"): {
            "name": "Mute",
            "icon": "mdi:microphone-off",
            "command_topic": f"{command_topic}/mute/set",
            "value_template": build_switch_template(build_lookup(state, "muted")),
        },
        ("switch", "media_playing"): {
            "name": "Media is playing",
            "icon": "mdi:television-play",
            "command_topic": f"{command_topic}/media_playing/set",
            "value_template": build_switch_template(build_lookup(state, "media_playing")),
        },
        ("sensor", "status"): {
            "name": "Status",
            **_DIAGNOSTIC,
            **_build_enum(build_lookup(state, "status"), _STATUSES),
        },
        ("binary_sensor", "problem"): {
            "name": "Problem",
            "device_class": "problem",
            **_DIAGNOSTIC,
            "value_template": build_switch_template(build_lookup(state, "problems")),
        },
    }


def build_warning_sensor(state: str) -> Entities:
    """Return the sensor that says why a room has not been heard."""
    is_down = f"{build_lookup(state, 'status')} == 'microphone_fault'"
    warning = f"'microphone_fault' if {is_down} else {build_lookup(state, 'warning')} or 'none'"
    options = {"name": "Warning", "icon": "mdi:alert-outline", **_DIAGNOSTIC}
    return {("sensor", "warning"): options | _build_enum(warning, _WARNINGS)}


def _build_enum(expression: str, options: Sequence[str]) -> dict[str, Any]:
    return {
        "device_class": "enum",
        "options": options,
        "value_template": build_template(expression),
    }


def _build_speaker_sensors(state: str, metadata: Metadata) -> Entities:
    """Return the sensors that the household and each resident have."""
    derived = "derived " * metadata.attributes_are_derived
    attribute_sensors = {
        ("sensor", make_identifier(f"{name}{period}", salt="attribute")): {
            "name": f"{derived}{name}{period}".capitalize(),
            "id_name": f"{name}{period}",
            **_MEASUREMENT,
            **_DISABLED,
            "value_template": build_number_template(
                build_lookup(state, *keys, "attributes", name), 1, digits=2
            ),
        }
        for name in metadata.attributes
        for period, keys in {"": (), " last hour": ("last_hour",)}.items()
    }
    return {
        **build_live_sensors(state, metadata),
        **attribute_sensors,
        ("sensor", "speech"): {
            "name": "Speech last hour",
            "device_class": "duration",
            "unit_of_measurement": "min",
            **_MEASUREMENT,
            **_DISABLED,
            "value_template": build_number_template(
                build_lookup(state, "last_hour", "speech_s"), 1 / 60, digits=1
            ),
        },
        ("sensor", "talk_today"): {
            "name": "Talk today against usual",
            "icon": "mdi:chat-outline",
            "unit_of_measurement": "%",
            **_MEASUREMENT,
            "value_template": build_number_template(
                build_lookup(state, "talk_today", "ratio"), 100, digits=0
            ),
        },
        ("sensor", "mood"): {
            "name": "Mood this week",
            "icon": "mdi:chart-line",
            **_build_enum(build_lookup(state, "mood_this_week"), [USUAL, *LABELS]),
        },
    }


def _build_share_sensor(label: str) -> dict[str, Any]:
    share = build_lookup(HOME_STATE, "last_hour", "shares", label)
    return {
        "name": f"{label.capitalize()} last hour",
        "unit_of_measurement": "%",
        **_MEASUREMENT,
        **_DISABLED,
        "value_template": build_number_template(share, 100, digits=1),
    }


def _build_insight_sensors(topic: str) -> Entities:
    week = build_lookup(HOME_STATE, "week")
    label = "(value_json.episode or {}).get('label', 'none') if 'episode' in value_json else none"
    return {
        ("sensor", "episode"): {
            "name": "Episode",
            "icon": "mdi:timeline-clock-outline",
            **_build_enum(label, [*LABELS, "none"]),
            "json_attributes_topic": f"{topic}/state",
            "json_attributes_template": build_template(
                "(value_json.get('episode') or {}) | tojson"
            ),
        },
        ("sensor", "week"): {
            "name": "This week",
            "icon": "mdi:calendar-week",
            "value_template": build_template(
                f"{week} and {week} | truncate({_MAX_STATE_CHARACTERS}, leeway=0)"
            ),
            "json_attributes_topic": f"{topic}/state",
            "json_attributes_template": build_template(f"{{'summary': {week}}} | tojson"),
        },
    }


def _build_sound_event(topic: str, sound: str) -> dict[str, Any]:
    """Return an event entity. Home Assistant ignores a message that renders as an empty string."""
    fields = "'event_type': value_json.sound, 'time': value_json.time, 'room': value_json.room"
    is_household = (
        f"value_json.speaker != '{OTHER}' and (value_json.speaker or not value_json.media_playing)"
    )
    is_match = f"value_json.sound == {quote_literal(sound)} and {is_household}"
    return {
        "name": sound.capitalize(),
        "icon": "mdi:waveform",
        **_DIAGNOSTIC,
        "state_topic": f"{topic}/sound",
        "event_types": [sound],
        "value_template": build_template(f"{{{fields}}} | tojson if {is_match} else ''"),
    }
