"""`edge-ser install`: run the boards' installer on this Debian computer."""

import argparse
import dataclasses
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

from edge_ser.errors import EdgeSerError
from edge_ser_deploy import payload
from edge_ser_deploy.copying import write_files
from edge_ser_deploy.options import add_settings_options, build_settings_files
from edge_ser_deploy.releases import MACHINE_BY_ARCHITECTURE, RELEASES, Release

_SETTINGS_DIRECTORY = Path("/etc/edge-ser")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings_options(parser)
    parser.add_argument("--new-password", action="store_true", help="replace the page's password")


def run(arguments: argparse.Namespace) -> int:
    release = detect_host_release()
    sudo = ["sudo"] if os.geteuid() else []
    if sudo and not shutil.which("sudo"):
        raise EdgeSerError("sudo is not on PATH; run this command as root")
    is_first_install = not _SETTINGS_DIRECTORY.exists()
    with tempfile.TemporaryDirectory(prefix="edge-ser-") as name:
        directory = Path(name)
        settings, settings_files = build_settings_files(arguments, directory)
        files = payload.collect_software([release]) | settings_files
        files |= payload.build_checksum_file(files)
        password = None
        if arguments.new_password or is_first_install:
            password, password_file = payload.generate_password()
            files |= password_file
        write_files(directory, files, payload.SECRET_FILES)
        status = subprocess.run([*sudo, "bash", directory / "install.sh"]).returncode
        # The installer moves the hash first, so the password also holds after a later failure.
        if password and not any((directory / name).exists() for name in password_file):
            payload.print_password(password)
    if not status and is_first_install and settings.web.enabled:
        print(f"Address:  {settings.web.url}")
    return 1 if status else 0


def detect_host_release() -> Release:
    """Return this computer's release. Raises `EdgeSerError` if there is no lock for it."""
    codename, architecture = platform.system(), platform.machine()
    if shutil.which("dpkg"):
        codename = platform.freedesktop_os_release().get("VERSION_CODENAME", "unknown")
        architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    if codename not in RELEASES or architecture not in MACHINE_BY_ARCHITECTURE:
        raise EdgeSerError(
            f"install needs Debian {' or '.join(RELEASES)} on "
            f"{' or '.join(MACHINE_BY_ARCHITECTURE)}, but this is {codename} on {architecture}"
        )
    return dataclasses.replace(RELEASES[codename], architecture=architecture)
