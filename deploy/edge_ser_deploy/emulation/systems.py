"""Debian root file systems and QEMU, unpacked once into the user's cache. Nothing is installed."""

import dataclasses
import logging
import os
import platform
import shlex
import shutil
import subprocess
import zipfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from edge_ser.errors import EdgeSerError
from edge_ser_deploy.releases import (
    TRIXIE,
    Release,
    compute_sha256,
    get_cache_directory,
    get_debian_mirror,
)
from edge_ser_deploy.wheels import fetch_locked_wheels

log = logging.getLogger(__name__)

EMULATION_DIRECTORY = Path(__file__).parent
# The part of Raspberry Pi OS Lite that the installer uses. Lite has no pip, numpy or PortAudio.
_LITE_PACKAGES = (
    "?essential", "alsa-utils", "apt", "curl", "dbus", "kmod", "libstdc++6", "mawk", "netbase",
    "passwd", "python3-venv", "systemd", "systemd-sysv", "udev",
)  # fmt: skip
_MERGE_USR = 'for d in bin lib sbin; do mkdir -p "$1/usr/$d" && ln -s usr/$d "$1/$d"; done'


class MissingToolError(EdgeSerError):
    """The host lacks a program or a privilege that emulation requires."""


def require_programs(*programs: str) -> None:
    """Raise `MissingToolError` unless every one of `programs` is on PATH."""
    if missing := [program for program in programs if not shutil.which(program)]:
        raise MissingToolError(f"not on PATH: {', '.join(missing)}; see docs/emulation.md")


def run_command(*command: str | Path, timeout_s: float | None = 900) -> str:
    """Return a command's standard output. Raises `EdgeSerError` if it fails."""
    result = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=timeout_s
    )
    if result.returncode:
        raise EdgeSerError(
            f"{shlex.join(map(str, command))[:200]} exited with status {result.returncode}: "
            f"{result.stderr[-2000:]}"
        )
    return result.stdout


def build_cached(name: str, cache_key: str, build: Callable[[Path], object]) -> Path:
    """Return a directory that `build` creates once per `cache_key`. Partial builds are redone."""
    directory = (
        get_cache_directory("emulation") / f"{name}-{compute_sha256(cache_key.encode())[:8]}"
    )
    marker = Path(f"{directory}.done")
    with FileLock(f"{directory}.lock"):
        if not (marker.exists() and directory.exists()):
            log.info("building %s", directory)
            marker.unlink(missing_ok=True)
            shutil.rmtree(directory, ignore_errors=True)
            build(directory)
            marker.touch()
    return directory


def build_python_root(release: Release) -> Path:
    """Return a root with only Python and the C++ runtime. Building it needs no privileges."""
    return unpack_packages("python", release, "python3", "libstdc++6", "tzdata")


def build_lite_root(release: Release, *extra_packages: str) -> Path:
    """Return a bootable root that imitates Raspberry Pi OS Lite."""
    if os.geteuid():
        raise MissingToolError("a bootable root needs root privileges, to set its files' owners")
    hook = EMULATION_DIRECTORY / "configure-root.sh"
    return unpack_packages("lite", release, *_LITE_PACKAGES, *extra_packages, hook=hook)


def fetch_static_qemu() -> Path:
    """Return Trixie's QEMU. Under Bookworm's, LiteRT reads the host's /proc/cpuinfo and crashes."""
    architecture = "arm64" if platform.machine() == "aarch64" else "amd64"
    host = dataclasses.replace(TRIXIE, architecture=architecture)
    return unpack_packages("qemu", host, "qemu-user") / "usr/bin/qemu-aarch64"


def build_site_packages(release: Release) -> Path:
    """Return a directory with the release's locked wheels, extracted."""

    def extract_wheels(directory: Path) -> None:
        for wheel in fetch_locked_wheels(release):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(directory)

    return build_cached(f"{release.name}-wheels", release.wheel_lock.read_text(), extract_wheels)


def unpack_packages(name: str, release: Release, *packages: str, hook: Path | None = None) -> Path:
    """Extract Debian packages and their dependencies, without running maintainer scripts.

    Args:
        name: A part of the cache directory's name.
        release: The release and architecture of the packages.
        packages: Package names or apt patterns.
        hook: A script that gets the directory after the extraction.
    """

    def run_mmdebstrap(directory: Path) -> None:
        require_programs("mmdebstrap", "unshare")
        is_root = not os.geteuid()
        run_command(
            *["unshare", "--mount"] * is_root, "mmdebstrap", "--quiet", "--variant=extract",
            "--mode=root" if is_root else "--mode=chrootless", f"--setup-hook={_MERGE_USR}",
            f"--architectures={release.architecture}",
            *(f"--include={package}" for package in packages),
            *([f'--extract-hook=sh "{hook}" "$1" {release.architecture}'] if hook else []),
            release.name, directory, get_debian_mirror(),
        )  # fmt: skip

    cache_key = f"{release.architecture} {packages} {hook and hook.read_text()}"
    return build_cached(f"{release.name}-{name}", cache_key, run_mmdebstrap)
