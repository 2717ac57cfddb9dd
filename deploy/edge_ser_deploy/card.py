"""Inspecting a boot partition: its release, host name and customisation."""

import re
from pathlib import Path

from edge_ser.errors import EdgeSerError
from edge_ser_deploy.releases import BOOKWORM, TRIXIE, Release

_FIRST_BOOKWORM_IMAGE, _FIRST_TRIXIE_IMAGE = "2023-10-10", "2025-10-01"
_KERNELS_64_BIT = ("kernel8.img", "kernel_2712.img")
_KERNELS_32_BIT = ("kernel.img", "kernel7.img", "kernel7l.img")
_HOSTNAME_PATTERNS = {
    "firstrun.sh": r"(?:set_hostname|echo(?=.*>\s*/etc/hostname)) +['\"]?([\w-]+)",
    "user-data": r"^hostname: *['\"]?([\w-]+)",
    "rpi-preseed.toml": r"^hostname *= *['\"]([\w-]+)",
    "custom.toml": r"^hostname *= *['\"]([\w-]+)",
}
_OTHER_SET_UP_FILES = ("firstrun.sh", "rpi-preseed.toml", "custom.toml", "userconf", "userconf.txt")
_REIMAGE = "write Raspberry Pi OS Lite (64-bit) to the card with Raspberry Pi Imager"


def check_boot_partition(boot: Path) -> None:
    """Raise `EdgeSerError` unless this is 64-bit Raspberry Pi OS, Bookworm or later."""

    def has_any(*names: str) -> bool:
        return any((boot / name).is_file() for name in names)

    is_pi_os = has_any("config.txt") and has_any(*_KERNELS_32_BIT, *_KERNELS_64_BIT)
    if not is_pi_os or not read_boot_file(boot, "cmdline.txt").strip():
        raise EdgeSerError(
            f"{boot}: not the boot partition of Raspberry Pi OS; "
            "give the card's drive named bootfs, which holds cmdline.txt and kernel8.img"
        )
    # 32-bit images carry a 64-bit kernel too, so only the 32-bit kernels identify them.
    if has_any(*_KERNELS_32_BIT):
        raise EdgeSerError(f"{boot}: this image is 32-bit; {_REIMAGE}")
    if (date := _read_image_date(boot)) and date < _FIRST_BOOKWORM_IMAGE:
        raise EdgeSerError(f"{boot}: this image of {date} is older than Bookworm; {_REIMAGE}")


def detect_releases(boot: Path) -> list[Release]:
    """Return the candidate releases. An image has only a date, and both are still built."""
    date = _read_image_date(boot)
    if date and date < _FIRST_TRIXIE_IMAGE:
        return [BOOKWORM]
    if date and (boot / "meta-data").is_file():  # Only Trixie has cloud-init.
        return [TRIXIE]
    return [BOOKWORM, TRIXIE]


def read_hostname(boot: Path) -> str | None:
    """Return the host name that Imager's set-up will assign, if any."""
    for name, pattern in _HOSTNAME_PATTERNS.items():
        if match := re.search(pattern, read_boot_file(boot, name), re.MULTILINE):
            return match[1]
    return None


def lacks_customisation(boot: Path) -> bool:
    """Return whether cloud-init has only its stock files, which set no user and no Wi-Fi."""
    if not (boot / "meta-data").is_file() or any(
        read_boot_file(boot, name) for name in _OTHER_SET_UP_FILES
    ):
        return False
    cloud_config = read_boot_file(boot, "user-data") + "\n" + read_boot_file(boot, "network-config")
    return not re.search(r"(?m)^[ \t]*[^#\s]", cloud_config)  # The stock files are all comments.


def read_boot_file(boot: Path, name: str) -> str:
    """Return a file decoded as Latin-1, which round-trips any bytes, or "" if it is absent."""
    return (boot / name).read_bytes().decode("latin-1") if (boot / name).is_file() else ""


def _read_image_date(boot: Path) -> str | None:
    match = re.search(r"\d{4}-\d\d-\d\d", read_boot_file(boot, "issue.txt"))
    return match[0] if match else None
