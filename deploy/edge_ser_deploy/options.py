"""The options of `flash` and `install` that become the installed settings."""

import argparse
import os
import re
import ssl
from pathlib import Path
from typing import Any

from edge_ser.commands import add_model_option
from edge_ser.errors import EdgeSerError
from edge_ser.home.settings import Settings
from edge_ser.inference.model import SHIPPED_MODELS, Model
from edge_ser.support.yaml_file import convert_to_dataclass, read_yaml
from edge_ser_deploy.copying import Content
from edge_ser_deploy.releases import compute_sha256
from edge_ser_deploy.settings import (
    ALL_INTERFACES,
    SOURCE_KEYS,
    Values,
    is_replacement,
    merge_values,
    read_values,
    render_settings,
)

SETTINGS_FILE = "settings.yaml"
PASSWORD_VARIABLE = "EDGE_SER_BROKER_PASSWORD"
_PEM_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_MAX_PEM_BYTES = 2_000_000
_HOST_AND_PORT = re.compile(r"(?P<host>[^:]+|\[.+\])(:(?P<port>\d+))?")


class _RoomAction(argparse.Action):
    """Collects `--room`, `--microphone` and `--url` in order, as (key, value) pairs."""

    def __call__(self, _parser: Any, namespace: Any, value: Any, _option: Any = None) -> None:
        namespace.room_options = [*namespace.room_options, (self.const, value)]


def add_settings_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `build_settings_files` reads."""
    add = parser.add_argument
    add(
        "--settings",
        type=Path,
        metavar="FILE",
        help="a complete settings file, with the model and CA certificate that it names",
    )
    for option, key, metavar, description in (
        ("--room", "name", "NAME", "a room's name; repeat it for several rooms"),
        ("--microphone", "microphone", "NAME", "a part of the name of that room's microphone"),
        ("--url", "url", "URL", "that room's network microphone: rtsp, http, tcp or wyoming"),
    ):
        add(
            option,
            action=_RoomAction,
            dest="room_options",
            default=[],
            const=key,
            type=_parse_text,
            metavar=metavar,
            help=description,
        )
    add_model_option(parser)
    add("--broker", type=_parse_text, metavar="HOST[:PORT]", help="publish to this MQTT broker")
    add("--broker-user", type=_parse_text, metavar="NAME")
    add(
        "--broker-password",
        type=_parse_text,
        metavar="TEXT",
        help=f"or set {PASSWORD_VARIABLE}, which other users of this computer can't see",
    )
    add("--broker-tls", action="store_true", help="connect with TLS")


def build_settings_files(
    arguments: argparse.Namespace, directory: Path
) -> tuple[Settings, dict[str, Content]]:
    """Return the settings, and their files by name: settings, model and CA certificate.

    Args:
        arguments: The options. They override the `--settings` file or, without one, the settings
            that an earlier run left pending in `directory`.
        directory: The install directory.

    Raises:
        EdgeSerError: If an option, the settings file or a file that it names is invalid.
    """
    pending_path = directory / SETTINGS_FILE
    values: Values = {"web": {"host": ALL_INTERFACES}}
    source_path, replaces_all = pending_path, False
    if arguments.settings:
        source_path, replaces_all = arguments.settings, True
        if not (file_values := read_values(source_path)):  # It would silently reset every board.
            raise EdgeSerError(
                f"{source_path}: it has no settings; for the defaults, write `version: 1`"
            )
        values = merge_values(values, file_values)
        if "room" not in values and pending_path.is_file():
            values = merge_values(values, {"room": read_yaml(pending_path).get("room")})
    elif pending_path.is_file():
        values, replaces_all = read_values(source_path), is_replacement(source_path)
    option_values = _parse_rooms(arguments.room_options) | {"mqtt": _parse_broker(arguments)}
    values = merge_values(values, option_values)

    def resolve_local_path(name: str | None) -> Path | None:
        """Return None for a file in the pending settings that exists only on the board."""
        if not name or not (arguments.settings or (directory / name).parent == directory):
            return None
        return source_path.parent / Path(name).expanduser()

    # File names contain a content hash, so the board keeps the previous file for a fallback.
    files: dict[str, Content] = {}
    model_name = arguments.model or values.get("model")
    if model_name in SHIPPED_MODELS:
        values["model"] = model_name
    elif path := Path(arguments.model) if arguments.model else resolve_local_path(model_name):
        values["model"] = f"model-{_load_streaming_model(path).id}.tflite"
        files[values["model"]] = path
    if path := resolve_local_path(values.get("mqtt", {}).get("ca_file")):
        certificates = _read_certificates(path)
        values["mqtt"]["ca_file"] = f"ca-{compute_sha256(certificates)[:8]}.crt"
        files[values["mqtt"]["ca_file"]] = certificates
    settings = convert_to_dataclass(Settings, values, "the options")
    return settings, files | {SETTINGS_FILE: render_settings(values, replaces_all)}


def _parse_rooms(options: list[tuple[str, str]]) -> Values:
    """Group the options into rooms. One room with a local microphone needs no `rooms` list."""
    rooms: list[Values] = [{}]
    for key, value in options:
        if key == "name" and key in rooms[-1]:
            rooms.append({})
        if key in SOURCE_KEYS and rooms[-1].keys() & SOURCE_KEYS:
            raise EdgeSerError("a room takes one --microphone or --url; put a --room before each")
        rooms[-1][key] = value
    if len(rooms) == 1 and "url" not in rooms[0]:
        return {"room": rooms[0].get("name"), "microphone": rooms[0].get("microphone")}
    if options[0][0] != "name":
        raise EdgeSerError(f"--{options[0][0]} needs a --room before it")
    return {"rooms": rooms}


def _parse_broker(arguments: argparse.Namespace) -> Values:
    if not arguments.broker:
        if arguments.broker_user or arguments.broker_password or arguments.broker_tls:
            raise EdgeSerError("--broker-user, --broker-password and --broker-tls need --broker")
        return {}
    address = _HOST_AND_PORT.fullmatch(arguments.broker)
    if not address or "@" in arguments.broker:
        raise EdgeSerError("--broker takes HOST or HOST:PORT, such as homeassistant.local:1883")
    environment_password = os.environ.get(PASSWORD_VARIABLE) if arguments.broker_user else None
    return {
        "host": address["host"].strip("[]"),
        "port": address["port"] and int(address["port"]),
        "username": arguments.broker_user,
        "password": arguments.broker_password or environment_password,
        "tls": arguments.broker_tls,
    }


def _load_streaming_model(path: Path) -> Model:
    model = Model(path)
    if not model.has_vad:
        raise EdgeSerError(
            f"{path}: has no voice activity output, which a stream needs; "
            "train with the `edge` recipe"
        )
    return model


def _read_certificates(path: Path) -> bytes:
    """Return the PEM certificates in a file, without any private key that it also contains."""
    try:
        with path.open("rb") as file:
            pem = b"".join(b"%s\n" % c for c in _PEM_CERTIFICATE.findall(file.read(_MAX_PEM_BYTES)))
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem.decode("ascii"))
    except (ssl.SSLError, ValueError):
        raise EdgeSerError(f"{path}: not a PEM certificate; check `mqtt.ca_file`") from None
    except OSError as error:
        raise EdgeSerError(f"{path}: {error.strerror}; check `mqtt.ca_file`") from None
    return pem


def _parse_text(value: str) -> str:
    if any("\ud800" <= character <= "\udfff" for character in value):
        raise argparse.ArgumentTypeError("it is not UTF-8 text")
    return value
