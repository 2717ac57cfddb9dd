"""The files of the install directory, from which `install.sh` installs."""

import logging
import secrets
from pathlib import Path

from edge_ser.errors import EdgeSerError
from edge_ser.home.system.data_directory import PASSWORD_FILE
from edge_ser.home.web.passwords import hash_password
from edge_ser_deploy.copying import Content, Files, read_content
from edge_ser_deploy.debs import fetch_locked_debs
from edge_ser_deploy.inventory import CHECKSUMS_FILE
from edge_ser_deploy.options import SETTINGS_FILE
from edge_ser_deploy.own_wheel import build_own_wheel
from edge_ser_deploy.releases import Release, compute_sha256, get_debian_mirror, read_lock
from edge_ser_deploy.wheels import fetch_locked_wheels, format_requirement

log = logging.getLogger(__name__)

BOARD_FILES = Path(__file__).with_name("board")
FORMAT_FILE = "FORMAT"  # Written first: it identifies an install directory.
SECRET_FILES = (SETTINGS_FILE, PASSWORD_FILE)  # The installer moves them, so they get no checksum.

_PASSWORD_CHARACTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # Without look-alike characters.


def collect_software(releases: list[Release]) -> dict[str, Content]:
    """Return the installer and the wheels for `releases`, by path in the install directory."""
    files: dict[str, Content] = {FORMAT_FILE: b"edge-ser install folder, format 1\n"}
    for path in sorted(BOARD_FILES.glob("[!.]*")):
        # Read as text, since git on Windows may have converted the line endings.
        files[path.name] = path.read_text(encoding="utf-8").encode()
    wheel_name, wheel = build_own_wheel()
    files[f"wheels/{wheel_name}"] = wheel
    own_requirement = format_requirement(wheel_name, compute_sha256(wheel))
    for release in releases:
        files |= {f"wheels/{path.name}": path for path in fetch_locked_wheels(release)}
        lines = [*read_lock(release.wheel_lock), own_requirement, ""]
        files[f"{release.name}/requirements.txt"] = "\n".join(lines).encode()
        files[f"{release.name}/architecture"] = f"{release.architecture}\n".encode()
    return files


def collect_debs(releases: list[Release], mirror: str | None) -> dict[str, Content]:
    """Return PortAudio's packages for `releases`, by path in the install directory.

    Raises:
        EdgeSerError: If `mirror` is given and fails. The default mirror's failure is a warning.
    """
    files: dict[str, Content] = {}
    for release in releases:
        try:
            debs = fetch_locked_debs(release, mirror or get_debian_mirror())
        except EdgeSerError as error:
            if mirror:
                raise
            log.warning("%s. The board will need the network once, to get PortAudio.", error)
        else:
            files |= {f"{release.name}/{name}": path for name, path in debs.items()}
    return files


def build_checksum_file(files: Files) -> dict[str, Content]:
    """Return the file with which `sha256sum --check` verifies `files`, by its name."""
    lines = [
        f"{compute_sha256(read_content(content))}  {name}\n"
        for name, content in files.items()
        if name not in SECRET_FILES
    ]
    return {CHECKSUMS_FILE: "".join(lines).encode()}


def generate_password() -> tuple[str, dict[str, Content]]:
    """Return a random password of about 79 bits, and the file with its hash, by its name."""
    groups = ("".join(secrets.choice(_PASSWORD_CHARACTERS) for _ in range(4)) for _ in range(4))
    password = "-".join(groups)
    return password, {PASSWORD_FILE: f"{hash_password(password)}\n".encode()}


def print_password(password: str) -> None:
    """Show a password from `generate_password`."""
    print(f"Password: {password}\nKeep the password: it is not shown again.", flush=True)
