"""PortAudio's Debian packages, which Raspberry Pi OS Lite lacks. Their hashes are locked."""

import http.client
import urllib.request
from pathlib import Path, PurePosixPath

from edge_ser.errors import EdgeSerError
from edge_ser_deploy.releases import Release, compute_sha256, get_cache_directory, read_lock

_MAX_DEB_BYTES = 20_000_000
_TIMEOUT_S = 30


def fetch_locked_debs(release: Release, mirror: str) -> dict[str, Path]:
    """Return the cached path of each package in `release.deb_lock`, by file name.

    Args:
        release: An arm64 release.
        mirror: The URL or directory of a Debian mirror, for packages that are not cached.

    Raises:
        EdgeSerError: If the mirror lacks a package, or serves one with another hash.
    """
    paths = {}
    for digest, mirror_path in map(str.split, read_lock(release.deb_lock)):
        name = PurePosixPath(mirror_path).name
        paths[name] = path = get_cache_directory("debs") / name
        if not path.is_file() or compute_sha256(path.read_bytes()) != digest:
            path.write_bytes(_download_deb(mirror, mirror_path, digest))
    return paths


def _download_deb(mirror: str, mirror_path: str, expected_digest: str) -> bytes:
    base_url = Path(mirror).resolve().as_uri() if Path(mirror).is_dir() else mirror.rstrip("/")
    try:
        with urllib.request.urlopen(f"{base_url}/{mirror_path}", timeout=_TIMEOUT_S) as response:
            content: bytes = response.read(_MAX_DEB_BYTES)
        if (digest := compute_sha256(content)) != expected_digest:
            raise ValueError(f"its SHA-256 is {digest[:12]}, expected {expected_digest[:12]}")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise EdgeSerError(
            f"cannot download {mirror_path} from the Debian mirror ({error}); "
            "set another with --debian-mirror, or upgrade edge-ser"
        ) from None
    return content
