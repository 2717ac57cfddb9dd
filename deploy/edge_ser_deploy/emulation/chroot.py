"""A chroot whose arm64 programs run under QEMU. It has no network and no running systemd."""

import subprocess
import time
from pathlib import Path

from edge_ser_deploy.emulation.systems import (
    EMULATION_DIRECTORY,
    MissingToolError,
    fetch_static_qemu,
    run_command,
)

_UNSHARE_TIMEOUT_S = 60


class Chroot:
    def __init__(self, system: Path, root: Path) -> None:
        """Copy the root file system `system` to the new directory `root`."""
        self.root, self.boot = root, root / "boot/firmware"
        run_command("cp", "--archive", "--reflink=auto", system, root)
        (root / "mnt").mkdir(exist_ok=True)
        if (probe := self.run("true")).returncode:
            raise MissingToolError(f"needs user namespaces and Linux 6.7 or later: {probe.stderr}")

    def run(self, command: str, timeout_s: float = 600) -> subprocess.CompletedProcess[str]:
        """Run a shell command as the board's root."""
        argv: list[str | Path] = [
            "unshare", "--user", "sh", "-c", 'read -r _ && exec "$@"', "sh",
            "unshare", "--mount", "--net", "--pid", "--fork", "--kill-child",
            "sh", EMULATION_DIRECTORY / "enter-root.sh", self.root, fetch_static_qemu(), command,
        ]  # fmt: skip
        pipe = subprocess.PIPE
        with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
            try:
                _map_all_ids(process)
                output, errors = process.communicate("mapped\n", timeout_s)
            finally:
                process.kill()
        return subprocess.CompletedProcess(command, process.returncode, output, errors)


def _map_all_ids(process: subprocess.Popen[str]) -> None:
    """Map a namespace's ids one to one, from outside it, so that the board's users exist."""
    directory, own_namespace = (
        Path(f"/proc/{process.pid}"),
        Path("/proc/self/ns/user").stat().st_ino,
    )
    deadline = time.monotonic() + _UNSHARE_TIMEOUT_S
    while process.poll() is None:
        if time.monotonic() > deadline:
            raise subprocess.TimeoutExpired("unshare --user", _UNSHARE_TIMEOUT_S)
        if (directory / "ns/user").stat().st_ino != own_namespace:
            for name in ("uid_map", "gid_map"):
                (directory / name).write_text("0 0 65536")
            return
        time.sleep(0.01)
