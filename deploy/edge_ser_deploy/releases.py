"""The Debian releases that an installation may run on, and the lock files of each."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

LOCK_DIRECTORY = Path(__file__).with_name("locks")
MACHINE_BY_ARCHITECTURE = {"arm64": "aarch64", "amd64": "x86_64"}  # dpkg's name to uname's.
MIRROR_VARIABLE = "EDGE_SER_DEBIAN_MIRROR"
_DEFAULT_MIRROR = "http://deb.debian.org/debian"  # Downloads are verified by hash or signature.


@dataclass(frozen=True)
class Release:
    """A Debian release on one architecture, with the versions of its Python and glibc."""

    name: str
    python_full_version: str
    glibc_minor: int
    architecture: str = "arm64"

    @property
    def python_version(self) -> str:
        """The major and minor version, such as "3.13"."""
        return self.python_full_version.rpartition(".")[0]

    @property
    def platform_tags(self) -> list[str]:
        """The wheel platform tags that the release supports, newest first."""
        versions = [*(f"_2_{minor}" for minor in range(self.glibc_minor, 16, -1)), "2014"]
        machine = MACHINE_BY_ARCHITECTURE[self.architecture]
        return [f"manylinux{version}_{machine}" for version in versions]

    @property
    def wheel_lock(self) -> Path:
        """A pip requirements file with one hash per wheel, exported from uv.lock."""
        return LOCK_DIRECTORY / f"{self.name}-{self.architecture}-wheels.txt"

    @property
    def deb_lock(self) -> Path:
        """The hash and mirror path of each Debian package. It exists for arm64 only."""
        return LOCK_DIRECTORY / f"{self.name}-{self.architecture}-debs.txt"


BOOKWORM = Release("bookworm", "3.11.2", 36)
TRIXIE = Release("trixie", "3.13.5", 41)
RELEASES = {release.name: release for release in (BOOKWORM, TRIXIE)}


def read_lock(path: Path) -> list[str]:
    """Return the lines of a lock file, without comments."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def compute_sha256(content: bytes) -> str:
    """Return the hexadecimal SHA-256 digest of `content`."""
    return hashlib.sha256(content).hexdigest()


def get_debian_mirror() -> str:
    """Return the URL or directory in `EDGE_SER_DEBIAN_MIRROR`, or else Debian's own URL."""
    return os.environ.get(MIRROR_VARIABLE) or _DEFAULT_MIRROR


def get_cache_directory(name: str) -> Path:
    """Return the subdirectory `name` of the user's cache, creating it if necessary."""
    directory = platformdirs.user_cache_path("edge-ser", appauthor=False) / name
    directory.mkdir(parents=True, exist_ok=True)
    return directory
