"""Enumerates PortAudio's inputs, and selects among them by name and USB port."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from edge_ser.errors import EdgeSerError
from edge_ser.home.sources.protocol import SourceRequest
from edge_ser.home.state import KnownMicrophone
from edge_ser.home.urls import is_url

_ALSA_ADDRESS = re.compile(r"\s*\(?(?:plug)?hw:(\d+)(?:,(\d+))?\)?", re.IGNORECASE)
_USB_INTERFACE = re.compile(r"(\d+-[\d.]+):\d+\.\d+")
_PORT_SUFFIX = re.compile(r"(.*?)\s*@\s*(\S+)")
_PROC_DIRECTORY = Path("/proc")
_SOUND_CLASS_DIRECTORY = Path("/sys/class/sound")


class InputDevice(NamedTuple):
    name: str  # Without the ALSA card number, which changes at a reboot.
    portaudio_index: int = 0
    channel_count: int = 1
    default_rate_hz: int = 48_000
    address: tuple[int, int] | None = None  # ALSA's card and device numbers.
    port: str | None = None  # Where the card is attached, such as the USB port "1-1.2".
    has_twin: bool = False  # Another input has the same name.

    @property
    def label(self) -> str:
        """A value of the `microphone` setting that selects this input."""
        return f"{self.name} @ {self.port}" if self.has_twin and self.port else self.name

    def get_identity(self) -> KnownMicrophone:
        other_ports = sorted(set(read_card_ports().values()) - {self.port}) if self.port else []
        return KnownMicrophone(self.name, port=self.port, other_ports=tuple(other_ports))


def import_sounddevice() -> Any:
    """Return the `sounddevice` module. It loads on demand: only microphones need PortAudio."""
    try:
        import sounddevice
    except OSError:
        raise EdgeSerError("PortAudio is missing; run: sudo apt install libportaudio2") from None
    return sounddevice


def list_input_devices() -> list[InputDevice]:
    """List the current inputs, the system's default first.

    PortAudio enumerates only when it initializes, so this restarts it. No stream may be open in
    this process; see `IsolatedMicrophone`.
    """
    sounddevice = import_sounddevice()
    with suppress(sounddevice.PortAudioError):
        sounddevice._terminate()
    try:
        sounddevice._initialize()
        entries, default_index = sounddevice.query_devices(), sounddevice.default.device[0]
    except sounddevice.PortAudioError:
        raise EdgeSerError("the sound system does not answer; restart the computer") from None
    ports, devices = read_card_ports(), []
    for entry in filter(lambda entry: entry["max_input_channels"], entries):
        name, address = _split_address(entry["name"])
        formats = entry["max_input_channels"], round(entry["default_samplerate"])
        port = ports.get(address[0]) if address else None
        devices.append(InputDevice(name, entry["index"], *formats, address, port))
    name_counts = Counter(device.name for device in devices)
    devices = [device._replace(has_twin=name_counts[device.name] > 1) for device in devices]
    return sorted(devices, key=lambda device: device.portaudio_index != default_index)


def read_card_ports() -> dict[int, str]:
    """Return each ALSA card's port by card number, including cards that are in use."""
    ports = {}
    for link in _SOUND_CLASS_DIRECTORY.glob("card[0-9]*/device"):
        parent_name = link.resolve().name
        usb_match = _USB_INTERFACE.fullmatch(parent_name)
        ports[int(link.parent.name[len("card") :])] = usb_match[1] if usb_match else parent_name
    return ports


def select_devices(request: SourceRequest) -> list[InputDevice]:
    """Return the inputs that a room may open, in the order in which to try them.

    The input that worked before is the only candidate, unless the `microphone` setting names
    another. So a muted or unplugged microphone is never replaced without the user's consent.

    Raises:
        EdgeSerError: No input matches.
    """
    devices, setting, known = list_input_devices(), request.room.microphone, request.known
    if known and is_url(known.name):  # The room had a URL before.
        known = None
    name, address = _split_address(setting or "")
    name, port = match.groups() if (match := _PORT_SUFFIX.fullmatch(name)) else (name, None)
    name = name.casefold()

    matches = [device for device in devices if name == device.name.casefold()]
    is_known_input = (
        known is not None
        and port is None
        and (address is None or setting == known.setting)
        and (name == known.name.casefold() if matches else name in known.name.casefold())
    )
    if known and is_known_input:
        matches = _match_known(devices, known)
        port_suffix = f" on port {known.port}" if known.port else ""
        cause = f"{known.name!r}{port_suffix}, which was in use before, is not there"
    else:
        matches = matches or [device for device in devices if name in device.name.casefold()]
        matches = [device for device in matches if port in (None, device.port)]
        if address:  # Beside a name, a card number only chooses among twins: it may be outdated.
            addressed = [device for device in matches if device.address == address]
            matches = addressed or (matches if name and len(matches) == 1 else [])
        cause = f"no input is named {setting!r}" if setting else "none found"
    if not matches:
        raise EdgeSerError(_describe_missing(cause, devices, known))
    ranks = {label: rank for rank, label in enumerate(request.failed)}
    return sorted(matches, key=lambda device: ranks.get(device.label, -1))


def describe_busy_microphone() -> str | None:
    """Name the program that holds a microphone, if ALSA reports one."""
    for path in sorted(_PROC_DIRECTORY.glob("asound/card*/pcm*c/sub*/status")):
        with suppress(OSError):
            if owner := re.search(r"owner_pid\s*:\s*(\d+)", path.read_text()):
                return (
                    f"{_describe_program(owner[1])} is using the microphone; stop it, or share the "
                    'microphone as docs/listening.md describes under "Sharing a microphone"'
                )
    return None


def _split_address(text: str) -> tuple[str, tuple[int, int] | None]:
    """Split "USB Audio (hw:2,0)" into "USB Audio" and (2, 0)."""
    match = _ALSA_ADDRESS.search(text)
    return _ALSA_ADDRESS.sub("", text), (int(match[1]), int(match[2] or 0)) if match else None


def _match_known(devices: list[InputDevice], known: KnownMicrophone) -> list[InputDevice]:
    """Find the known input on its port, or else moved to a port that no other card occupied."""
    namesakes = [device for device in devices if device.name == known.name]
    on_port = [device for device in namesakes if device.port == known.port]
    return on_port or [device for device in namesakes if device.port not in known.other_ports]


def _describe_missing(cause: str, devices: list[InputDevice], known: KnownMicrophone | None) -> str:
    known_name = known.name if known else None
    labels = ", ".join(
        repr(device._replace(has_twin=device.has_twin or device.name == known_name).label)
        for device in devices
    )
    if labels:
        remedy = f"plug it in, or choose one of {labels} with the `microphone` setting"
    else:
        remedy = "plug one in, and check that this user is in group `audio`"
    # PortAudio omits a busy input from its list.
    if busy := describe_busy_microphone():
        return f"{busy}. Otherwise: {cause}; {remedy}" if devices else busy
    return f"{cause}; {remedy}"


def _describe_program(process_id: str) -> str:
    try:
        return f"another program ({(_PROC_DIRECTORY / process_id / 'comm').read_text().strip()})"
    except (OSError, UnicodeDecodeError):  # The service can't see other users' processes.
        return "another program"
