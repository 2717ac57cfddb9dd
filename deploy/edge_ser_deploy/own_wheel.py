"""The edge-ser wheel for an installation, packed from the installed files without a checkout."""

import tempfile
import zipfile
from collections.abc import Iterator
from importlib import metadata, resources
from pathlib import Path
from typing import Any

from wheel.wheelfile import WheelFile

PACKAGES = ("edge_ser", "edge_ser_deploy")  # The trainer and the converter stay on the desktop.
_WHEEL_FILE = "Wheel-Version: 1.0\nGenerator: edge-ser\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


class _ReproducibleWheel(WheelFile):
    """Gives every entry ZipInfo's constant timestamp, including RECORD."""

    def writestr(self, name: Any, data: Any, *_: Any, **__: Any) -> None:
        # Quantized weights barely compress, and would take most of `flash`'s time.
        method = zipfile.ZIP_STORED if name.endswith(".tflite") else zipfile.ZIP_DEFLATED
        super().writestr(zipfile.ZipInfo(name), data, method)


def build_own_wheel() -> tuple[str, bytes]:
    """Return the wheel's file name and content. The same files always give the same bytes."""
    # A checkout's egg-info may come first on sys.path; an installed distribution has a WHEEL.
    distribution = next(d for d in metadata.distributions(name="edge-ser") if d.read_text("WHEEL"))
    licenses = [f"licenses/{name}" for name in distribution.metadata.get_all("License-File", [])]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, f"edge_ser-{distribution.version}-py3-none-any.whl")
        with _ReproducibleWheel(path, "w") as wheel:
            for name, content in _read_package_files():
                wheel.writestr(name, content)
            wheel.writestr(f"{wheel.dist_info_path}/WHEEL", _WHEEL_FILE)
            for name in ("METADATA", "entry_points.txt", *licenses):
                wheel.writestr(f"{wheel.dist_info_path}/{name}", distribution.read_text(name) or "")
        return path.name, path.read_bytes()


def _read_package_files() -> Iterator[tuple[str, bytes]]:
    for package in PACKAGES:
        directory = Path(str(resources.files(package)))
        for path in sorted(directory.rglob("*")):
            parts = path.relative_to(directory).parts
            if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
                yield "/".join([package, *parts]), path.read_bytes()
