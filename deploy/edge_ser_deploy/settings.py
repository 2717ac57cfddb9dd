"""Settings files for an installation: rendering a new one, and applying changes to an old one.

The installer runs `python -m edge_ser_deploy.settings OLD CHANGES`, which prints the result.
"""

import sys
from pathlib import Path
from typing import Any

from edge_ser.commands.output import report_error
from edge_ser.errors import EdgeSerError
from edge_ser.home.settings import FORMAT_VERSION, TEMPLATE, load_settings
from edge_ser.support.text import read_text
from edge_ser.support.yaml_file import MAX_YAML_BYTES, read_yaml
from edge_ser_deploy.yaml_editing import edit_yaml, find_comments, is_editable

Values = dict[str, Any]

ALL_INTERFACES = "0.0.0.0"
SOURCE_KEYS = ("microphone", "url")

# Cards from 0.4.0 carry the same line.
_REPLACEMENT_MARKER = "# From `edge-ser flash --settings`: installing this replaces all settings."


def read_values(path: Path) -> Values:
    """Validate a settings file, and return only the values that it sets, with paths as written."""
    return _convert_types(merge_values({}, read_yaml(path)), load_settings(path))


def merge_values(old: Values, changes: Values) -> Values:
    """Return `old` with the non-empty `changes` applied.

    A new broker never inherits the old one's credentials. `rooms` replaces the list of rooms, and
    the top-level `microphone`; a room keeps what the changes leave unset.
    """
    values = dict(old)
    for key, value in changes.items():
        if isinstance(value, dict):
            section = old.get(key, {})
            if key == "mqtt" and value.get("host"):
                section = _drop_broker_values(section, value["host"])
            value = merge_values(section, value)
        elif key == "rooms" and value:
            value = [_merge_room(old, room) for room in value]
            if not changes.get("microphone"):
                values.pop("microphone", None)
        if value not in (None, "", {}):
            values[key] = value
    return values


def render_settings(values: Values, replaces_all: bool = False) -> bytes:
    """Return the commented template with `values` set, and a marker line if it `replaces_all`."""
    version = {"version": FORMAT_VERSION}
    text = _edit_settings(TEMPLATE.read_text(encoding="utf-8"), version, version | values)
    return (f"{_REPLACEMENT_MARKER}\n" * replaces_all + text).encode()


def is_replacement(path: Path) -> bool:
    """Return whether the file replaces the installed settings, instead of changing some."""
    return _REPLACEMENT_MARKER.encode() in path.read_bytes().splitlines()


def upgrade_settings(old_path: Path, changes_path: Path) -> bytes:
    """Return the content of `old_path` with the changes applied, and all of its comments."""
    old, changes = read_values(old_path), read_values(changes_path)
    changes.pop("version", None)
    if changes.get("web", {}).get("host") == ALL_INTERFACES:
        del changes["web"]["host"]  # A page that is bound to loopback stays so.
    base = old
    if is_replacement(changes_path):
        web = {"host": old.get("web", {}).get("host")}
        base = merge_values(
            {}, {"version": old.get("version"), "room": old.get("room"), "web": web}
        )
    new = merge_values(base, changes)
    if new == old:
        return old_path.read_bytes()
    text = read_text(old_path, MAX_YAML_BYTES).replace("\r\n", "\n")
    if is_editable(text):
        return _edit_settings(text, old, new).encode()
    return "".join(f"{comment}\n" for comment in find_comments(text)).encode() + render_settings(
        new
    )


def _edit_settings(text: str, old: Values, new: Values) -> str:
    return edit_yaml(text, old, new, TEMPLATE.read_text(encoding="utf-8").splitlines())


def _convert_types(values: Values, settings: object) -> Values:
    """Return `values` with its numbers and booleans typed as in the loaded `settings`."""
    converted = dict(values)
    for key, value in values.items():
        if isinstance(value, dict):
            converted[key] = _convert_types(value, getattr(settings, key))
        elif isinstance(number := getattr(settings, key, None), int | float):
            converted[key] = number
    return converted


def _drop_broker_values(mqtt: Values, new_host: str) -> Values:
    is_same_host = mqtt.get("host") == new_host
    keys = ("discovery_prefix", "ca_file") if is_same_host else ("discovery_prefix",)
    return {key: mqtt[key] for key in keys if key in mqtt}


def _merge_room(old: Values, room: Any) -> Any:
    """Complete `room` from the room of the same name in the settings `old`."""
    if not isinstance(room, dict):
        return room  # `load_settings` reports it.
    old_rooms = old.get("rooms") or [{"name": old.get("room"), "microphone": old.get("microphone")}]
    name = str(room.get("name")).casefold()
    base = next((dict(r) for r in old_rooms if str(r["name"]).casefold() == name), {})
    if any(map(room.get, SOURCE_KEYS)):
        base |= dict.fromkeys(SOURCE_KEYS)
    return merge_values(merge_values({}, base), room)


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(upgrade_settings(*map(Path, sys.argv[1:])))
    except EdgeSerError as error:
        report_error(error)
        sys.exit(1)
