"""The listener's settings. `settings.yaml`, beside this file, explains each of them."""

import dataclasses
import ipaddress
import re
import socket
import unicodedata
from dataclasses import dataclass, field
from datetime import time
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec

from edge_ser.errors import EdgeSerError
from edge_ser.home.urls import is_url, redact_url, validate_url
from edge_ser.support.text import quote_text
from edge_ser.support.yaml_file import convert_to_dataclass, read_yaml

FORMAT_VERSION = 1
MAX_ROOMS = 64
MAX_NAME_LENGTH = 100
MODEL_NAMES = "full", "edge"  # The shipped models. Any other `model` is a path.
TEMPLATE = Path(__file__).with_name("settings.yaml")

Port = Annotated[int, msgspec.Meta(ge=1, le=65_535)]
Name = Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH)]

_HOST = re.compile(r"([\w-]{1,63}(\.|$))+|[0-9a-fA-F.]*(:[0-9a-fA-F.]*){2,8}")
_ORIGIN = re.compile(r"https?://[\w.\[\]:-]+/?", re.ASCII)
_TIME_OF_DAY = r"([01]?\d|2[0-3]):([0-5]\d)"
_PERIOD = re.compile(rf"\s*{_TIME_OF_DAY}\s*[-–]\s*{_TIME_OF_DAY}\s*")


@dataclass(frozen=True)
class WebSettings:
    enabled: bool = True
    host: str = "127.0.0.1"
    port: Port = 8737
    names: tuple[str, ...] = ()
    trusted_proxies: tuple[str, ...] = ()
    frame_origins: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for host in (self.host, *self.names):
            _validate_host(host)
        for proxy in self.trusted_proxies:
            try:
                ipaddress.ip_network(proxy, strict=False)
            except ValueError:
                problem = f"{quote_text(proxy)} is no IP address or network"
                raise EdgeSerError(f"trusted_proxies: {problem}, such as 192.168.1.0/24") from None
        for origin in self.frame_origins:
            if not _ORIGIN.fullmatch(origin):
                problem = f"{quote_text(origin)} is no origin"
                raise EdgeSerError(f"frame_origins: {problem}; write it as http://HOST:PORT")

    @property
    def is_local(self) -> bool:
        """Whether only this computer can reach the page."""
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def url(self) -> str:
        host = f"{socket.gethostname()}.local" if self.host in ("0.0.0.0", "::") else self.host
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"


@dataclass(frozen=True)
class MqttSettings:
    host: str | None = None
    port: Port | None = None  # By default MQTT's own, which depends on `tls`.
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: bool = False
    ca_file: str | None = None
    discovery_prefix: str = "homeassistant"

    def __post_init__(self) -> None:
        if self.host is not None:
            _validate_host(self.host)
        if self.password and not self.username:
            raise EdgeSerError("a password needs a `username` too")
        if self.ca_file and not self.tls:
            raise EdgeSerError("`ca_file` needs `tls: true`")
        if not re.fullmatch(r"[\w-]+(/[\w-]+)*", self.discovery_prefix):
            raise EdgeSerError("`discovery_prefix` takes only letters, digits, _, - and /")


@dataclass(frozen=True)
class RoomSettings:
    name: Name
    microphone: Name | None = None
    url: str | None = field(default=None, repr=False)  # It may contain a password.
    quiet_hours: str | None = None

    def __post_init__(self) -> None:
        validate_room_name(self.name)
        _parse_periods(self.quiet_hours)
        if self.microphone and is_url(self.microphone):
            raise EdgeSerError("`microphone` takes a name; give a URL as a room's `url`")
        if self.microphone and not _is_encodable(self.microphone, "utf-8"):
            raise EdgeSerError(f"the microphone {self.microphone!a} is not valid UTF-8")
        if self.microphone and self.url:
            raise EdgeSerError("a room has one source; give either `microphone` or `url`")
        if self.url:
            validate_url(self.url)

    @property
    def display_url(self) -> str | None:
        return self.url and redact_url(self.url)


@dataclass(frozen=True)
class Settings:
    version: Annotated[int, msgspec.Meta(ge=1)] = FORMAT_VERSION
    room: Name = "Home"  # The home's name and, without `rooms`, that of its only room.
    model: str | None = None
    microphone: Name | None = None
    rooms: Annotated[tuple[RoomSettings, ...], msgspec.Meta(max_length=MAX_ROOMS)] = ()
    quiet_hours: str | None = None
    retention_days: Annotated[int, msgspec.Meta(ge=1, le=36_500)] | None = None
    web: WebSettings = field(default_factory=WebSettings)
    mqtt: MqttSettings = field(default_factory=MqttSettings)

    def __post_init__(self) -> None:
        _parse_periods(self.quiet_hours)
        if self.rooms and self.microphone:
            raise EdgeSerError("with `rooms`, move `microphone` into the room that it belongs to")
        _validate_rooms(self.all_rooms)

    @property
    def all_rooms(self) -> tuple[RoomSettings, ...]:
        """`rooms`, or else the one room that `room` and `microphone` describe."""
        return self.rooms or (RoomSettings(self.room, self.microphone),)

    def get_room(self, name: str | None) -> RoomSettings:
        """Return the room of that name, in any letter case; for None, the first room.

        Raises:
            EdgeSerError: No room has that name.
        """
        for room in self.all_rooms:
            if name is None or _fold_name(name) == _fold_name(room.name):
                return room
        names = ", ".join(quote_text(room.name) for room in self.all_rooms)
        raise EdgeSerError(f"no room is named {quote_text(str(name))}; use one of {names}")

    def is_quiet(self, now: time, room: RoomSettings | None = None) -> bool:
        """Return whether `now` is in the home's quiet hours, or in those of `room`."""
        periods = _parse_periods(self.quiet_hours) + _parse_periods(room and room.quiet_hours)
        return any(
            start <= now < end if start < end else not end <= now < start for start, end in periods
        )


def validate_room_name(name: str) -> str:
    """Return `name`, or raise EdgeSerError if it can't be stored as a room's name."""
    if not _is_encodable(name, "utf-8"):
        raise EdgeSerError(f"the room name {name[:MAX_NAME_LENGTH]!a} is not valid UTF-8")
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise EdgeSerError(f"a room name has 1 to {MAX_NAME_LENGTH} characters, not {len(name)}")
    return name


def load_settings(path: Path) -> Settings:
    """Read and check a settings file. The paths in it count from its directory."""
    content = read_yaml(path)
    _reject_split_urls(content, path)
    # First of all, since a newer file may well have keys that are unknown here.
    version = convert_to_dataclass(Settings, {"version": content.get("version", "")}, path).version
    if version > FORMAT_VERSION:
        raise EdgeSerError(f"{path}: settings version {version} is too new; upgrade edge-ser")
    settings = convert_to_dataclass(Settings, content, path)

    def resolve_path(name: str | None) -> str | None:
        try:
            return name and str(path.parent / Path(name).expanduser())
        except RuntimeError:
            problem = f"{quote_text(str(name))} is in no user's home directory"
            raise EdgeSerError(f"{path}: {problem}; write the path in full") from None

    name = str(settings.model).lower()
    model = name if name in MODEL_NAMES else resolve_path(settings.model)
    mqtt = dataclasses.replace(settings.mqtt, ca_file=resolve_path(settings.mqtt.ca_file))
    return dataclasses.replace(settings, model=model, mqtt=mqtt)


def _reject_split_urls(content: dict[str, Any], path: Path) -> None:
    """In braces, YAML splits an unquoted URL at a comma. An unknown-key error would leak it."""
    rooms = content.get("rooms")
    for index, room in enumerate(rooms if isinstance(rooms, list) else []):
        if (
            isinstance(room, dict)
            and "url" in room
            and any(map(re.compile("[@/=]").search, map(str, room)))
        ):
            raise EdgeSerError(f"{path}: rooms[{index}]: put the `url` in single quotes")


def _validate_rooms(rooms: tuple[RoomSettings, ...]) -> None:
    local_rooms = [room for room in rooms if not room.url]
    for index, room in enumerate(rooms):
        name = quote_text(room.name)
        if len(local_rooms) > 1 and not (room.url or room.microphone):
            raise EdgeSerError(f"the room {name} needs a `microphone` or a `url`")
        for other in rooms[:index]:
            if _fold_name(room.name) == _fold_name(other.name):
                raise EdgeSerError(f"two rooms are named {name}")
            if room.microphone and _fold_name(room.microphone) == _fold_name(
                other.microphone or ""
            ):
                raise EdgeSerError(
                    f"{quote_text(other.name)} and {name} have the same `microphone`; add each "
                    "one's port, as `edge-ser doctor` lists it: USB @ 1-1.2"
                )


def _fold_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def _validate_host(host: str) -> None:
    if not _HOST.fullmatch(host) or not _is_encodable(host, "idna"):  # As `socket` encodes it.
        raise EdgeSerError(
            f"{quote_text(host)} is no host; give a name or IP address without scheme or port"
        )


def _is_encodable(text: str, encoding: str) -> bool:
    try:
        text.encode(encoding)
    except UnicodeError:
        return False
    return True


@cache
def _parse_periods(quiet_hours: str | None) -> tuple[tuple[time, time], ...]:
    return tuple(map(_parse_period, quiet_hours.split(","))) if quiet_hours else ()


def _parse_period(text: str) -> tuple[time, time]:
    if match := _PERIOD.fullmatch(text.replace("24:00", "00:00")):
        start, end = (time(int(match[group]), int(match[group + 1])) for group in (1, 3))
        if start != end:
            return start, end
    raise EdgeSerError(
        f"quiet_hours: {quote_text(text.strip())} is no period; write it as 22:00-07:00"
    )
