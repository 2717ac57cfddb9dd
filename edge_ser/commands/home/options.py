"""The options that tell every listener command where its settings and data are."""

import argparse
import dataclasses
import os
import re
from pathlib import Path

from platformdirs import user_config_path, user_data_path

from edge_ser.errors import EdgeSerError
from edge_ser.home.settings import Settings, load_settings, validate_room_name
from edge_ser.home.system.data_directory import DataDirectory


def add_home_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--settings",
        type=Path,
        metavar="FILE",
        help="default: $EDGE_SER_SETTINGS, or settings.yaml in your configuration directory",
    )
    parser.add_argument(
        "--data-dir",
        type=Path,
        metavar="DIR",
        help="default: $EDGE_SER_DATA_DIR, or your data directory",
    )


def add_device_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--device", metavar="NAME", help="a part of the microphone's name")


def parse_room_name(text: str) -> str:
    """The argparse `type` of a room's name."""
    try:
        return validate_room_name(text)
    except EdgeSerError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def get_settings_path(arguments: argparse.Namespace) -> Path | None:
    """Return the settings file, or None if none was given and the default one is missing."""
    if path_text := arguments.settings or os.environ.get("EDGE_SER_SETTINGS"):
        return Path(path_text)
    return get_default_settings_path() if get_default_settings_path().exists() else None


def get_default_settings_path() -> Path:
    return user_config_path("edge-ser") / "settings.yaml"


def resolve_settings(arguments: argparse.Namespace) -> Settings:
    """Load the settings, overridden by `--model` and `--device`."""
    settings = load_settings(path) if (path := get_settings_path(arguments)) else Settings()
    if model := getattr(arguments, "model", None):
        settings = dataclasses.replace(settings, model=str(model))
    if device := getattr(arguments, "device", None):
        room = settings.get_room(getattr(arguments, "room", None))
        if len(settings.rooms) > 1 and not getattr(arguments, "room", None):
            raise EdgeSerError("the settings have several rooms; give --room with --device")
        changed = dataclasses.replace(room, microphone=device, url=None)
        rooms = tuple(changed if other is room else other for other in settings.rooms)
        settings = dataclasses.replace(settings, rooms=rooms, microphone=None if rooms else device)
    return settings


def resolve_data_directory(arguments: argparse.Namespace) -> DataDirectory:
    path_text = arguments.data_dir or os.environ.get("EDGE_SER_DATA_DIR")
    return DataDirectory(Path(path_text or user_data_path("edge-ser")))


def check_secret_permissions(arguments: argparse.Namespace, settings: Settings) -> str | None:
    """Return a warning if other users can read a password in the settings file."""
    path = get_settings_path(arguments)
    has_secret = settings.mqtt.password or any(
        re.search("[@?]", r.url or "") for r in settings.rooms
    )
    if path and has_secret and path.stat().st_mode & 0o004:
        return f"{path} holds a password and anyone can read it; run: chmod o-r {path}"
    return None
