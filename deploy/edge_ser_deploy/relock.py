"""`python -m edge_ser_deploy.relock`: write the releases' locks. Run it in a checkout on Debian."""

import dataclasses
import subprocess
import sys
import tempfile
import tomllib
import urllib.parse
from pathlib import Path

from packaging import markers, tags
from packaging.pylock import PackageWheel, Pylock

from edge_ser_deploy.releases import MACHINE_BY_ARCHITECTURE, RELEASES, Release, get_debian_mirror
from edge_ser_deploy.wheels import format_requirement

TARGETS = [
    dataclasses.replace(release, architecture=architecture)
    for release in RELEASES.values()
    for architecture in MACHINE_BY_ARCHITECTURE
]

_HEADER = "# Format 1. Written by `python -m edge_ser_deploy.relock`."
# PortAudio, and its dependencies beyond those of ALSA and Python.
_DEBS = ("libportaudio2", "libjack-jackd2-0", "libopus0", "libsamplerate0")
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def export_wheel_lock(release: Release, project_directory: Path) -> list[str]:
    """Return a requirements line for each runtime wheel that uv.lock selects for `release`."""
    exported = _run_command(
        sys.executable, "-m", "uv", "export", "--quiet", "--frozen", "--no-emit-project",
        "--format=pylock.toml", f"--project={project_directory}",
    )  # fmt: skip
    environment = markers.default_environment()
    environment["sys_platform"] = "linux"
    environment["platform_machine"] = MACHINE_BY_ARCHITECTURE[release.architecture]
    environment["python_version"] = release.python_version
    environment["python_full_version"] = release.python_full_version
    version = tuple(map(int, release.python_version.split(".")))
    abi = "cp" + release.python_version.replace(".", "")
    supported_tags = [
        *tags.cpython_tags(version, [abi], release.platform_tags),
        *tags.compatible_tags(version, abi, release.platform_tags),
    ]
    lock = Pylock.from_dict(tomllib.loads(exported))
    lines = []
    for package, file in lock.select(environment=environment, tags=supported_tags):
        if not isinstance(file, PackageWheel):
            raise ValueError(f"{package.name} {package.version} has no wheel for {release}")
        lines.append(format_requirement(file.filename, file.hashes["sha256"]))
    return sorted(lines)


def resolve_deb_lock(release: Release, apt_directory: Path) -> list[str]:
    """Return each Debian package's hash and path, from a private apt that verifies signatures."""
    apt_directory.chmod(0o755)  # apt downloads as its own user.
    (apt_directory / "lists/partial").mkdir(parents=True)
    sources = apt_directory / "sources.list"
    sources.write_text(f"deb [signed-by={_KEYRING}] {get_debian_mirror()} {release.name} main")
    options = {
        "Dir::Etc::SourceList": sources, "Dir::Etc::SourceParts": "/dev/null",
        "Dir::State::Lists": apt_directory / "lists", "Dir::State::status": "/dev/null",
        "Dir::Cache": apt_directory, "APT::Architecture": release.architecture,
        "APT::Architectures": release.architecture, "Acquire::ForceHash": "SHA256",
    }  # fmt: skip
    apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in options.items())]
    _run_command(*apt, "update")
    lines = []
    for line in _run_command(*apt, "download", "--print-uris", *_DEBS).splitlines():
        uri, _, _, digest = line.split()
        path = urllib.parse.unquote(uri.strip("'").rpartition("/pool/")[2])
        lines.append(f"{digest.removeprefix('SHA256:')}  pool/{path}")
    return lines


def _run_command(*command: str) -> str:
    return subprocess.check_output(command, text=True)


def _write_lock(path: Path, lines: list[str]) -> None:
    path.write_text("\n".join([_HEADER, *lines, ""]))
    print(path)


def main() -> None:
    for release in TARGETS:
        _write_lock(release.wheel_lock, export_wheel_lock(release, Path.cwd()))
    for release in RELEASES.values():
        with tempfile.TemporaryDirectory() as directory:
            _write_lock(release.deb_lock, resolve_deb_lock(release, Path(directory)))


if __name__ == "__main__":
    main()
