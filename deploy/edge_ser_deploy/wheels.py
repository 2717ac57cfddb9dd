"""The locked wheels of a release, downloaded once with pip and cached."""

import logging
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

from edge_ser.errors import EdgeSerError
from edge_ser_deploy.releases import (
    MACHINE_BY_ARCHITECTURE,
    Release,
    compute_sha256,
    get_cache_directory,
    read_lock,
)

log = logging.getLogger(__name__)


def fetch_locked_wheels(release: Release) -> list[Path]:
    """Return the cached path of every wheel in `release.wheel_lock`, verified by its hash.

    Raises:
        EdgeSerError: If pip cannot download a missing wheel.
    """
    cache = get_cache_directory("wheels")
    requirements = {line.rpartition(":")[2]: line for line in read_lock(release.wheel_lock)}
    with FileLock(cache.with_suffix(".lock")):
        paths = _index_by_hash(cache, release)
        if missing := [line for digest, line in requirements.items() if digest not in paths]:
            log.info("fetching %d wheels for %s", len(missing), release.name)
            _download_wheels(release, missing, cache)
            paths = _index_by_hash(cache, release)
    return [paths[digest] for digest in requirements]


def format_requirement(wheel_name: str, sha256: str) -> str:
    """Return the requirements line that pins the wheel with this file name and digest."""
    name, version, *_ = wheel_name.split("-")
    return f"{name.lower().replace('_', '-')}=={version} --hash=sha256:{sha256}"


def _download_wheels(release: Release, requirements: list[str], output_directory: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        requirements_path = Path(temporary_directory, "requirements.txt")
        requirements_path.write_text("\n".join(requirements), encoding="utf-8")
        command = [
            sys.executable, "-m", "pip", "download", "--quiet", "--no-input", "--no-deps",
            "--disable-pip-version-check", "--only-binary=:all:", "--implementation=cp",
            f"--python-version={release.python_full_version}",
            f"--requirement={requirements_path}", f"--dest={output_directory}",
            *(f"--platform={tag}" for tag in release.platform_tags),
        ]  # fmt: skip
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        lines = result.stderr.strip().splitlines() or ["no message"]
        cause = next((line for line in reversed(lines) if line.startswith("ERROR")), lines[-1])
        raise EdgeSerError(
            f"pip could not download the wheels for {release.name} ({cause}); "
            "check the network and pip's index"
        )


def _index_by_hash(directory: Path, release: Release) -> dict[str, Path]:
    """Hash the wheels in `directory`, skipping those of other architectures."""
    suffixes = f"{MACHINE_BY_ARCHITECTURE[release.architecture]}.whl", "any.whl"
    paths = [path for path in directory.iterdir() if path.name.endswith(suffixes)]
    return {compute_sha256(path.read_bytes()): path for path in paths}
