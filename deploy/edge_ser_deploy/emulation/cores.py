"""Running a release's Python and locked wheels on each of the Raspberry Pi's processor cores."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from edge_ser_deploy.emulation.systems import (
    EMULATION_DIRECTORY,
    build_cached,
    build_python_root,
    build_site_packages,
    fetch_static_qemu,
    require_programs,
    run_command,
)
from edge_ser_deploy.own_wheel import PACKAGES
from edge_ser_deploy.releases import Release

_PLUGIN_QEMU_PACKAGE = "qemu-execve-aarch64=10.2"  # From conda-forge: Debian's takes no plugins.


@dataclass(frozen=True)
class Core:
    """The boards that have a core, and the assumed range of its instructions per cycle."""

    clock_ghz_by_board: dict[str, float]
    instructions_per_cycle: tuple[float, float]

    def estimate_latency_ms(self, instruction_count: float) -> dict[str, list[float]]:
        """Return the lower and upper estimate of each board's time on one core."""
        return {
            board: [
                round(instruction_count / (clock_ghz * 1e6 * rate), 1)
                for rate in reversed(self.instructions_per_cycle)
            ]
            for board, clock_ghz in self.clock_ghz_by_board.items()
        }


CORES = {
    "cortex-a53": Core({"Zero 2 W": 1.0, "Pi 3": 1.2}, (0.4, 0.8)),
    "cortex-a72": Core({"Pi 4": 1.5}, (0.8, 1.5)),
    "cortex-a76": Core({"Pi 5": 2.4}, (1.5, 2.5)),
}


def run_python(release: Release, core: str, *argv: str | Path, counting: bool = False) -> str:
    """Run `python ARGV` under QEMU, and return its standard output.

    Args:
        release: Selects the interpreter and the wheels. edge-ser itself is this installation.
        core: A key of `CORES`.
        argv: The interpreter's arguments.
        counting: Whether to load the plugin that `guest.print_instruction_count` needs.

    Raises:
        MissingToolError: If the host lacks a program that the first run needs.
        EdgeSerError: If the emulated process fails.
    """
    qemu = _build_counting_qemu() if counting else [fetch_static_qemu()]
    root = build_python_root(release)
    python_path = f"{build_site_packages(release)}:{_link_own_packages()}"
    return run_command(
        "/usr/bin/env", "--ignore-environment", "LC_ALL=C.UTF-8", "PYTHONHASHSEED=0",
        "OPENBLAS_NUM_THREADS=1", f"PYTHONPATH={python_path}", *qemu, "-cpu", core, "-L", root,
        root / f"usr/bin/python{release.python_version}", "-s", "-P", *argv,
        timeout_s=None,  # The duration is proportional to the user's recordings.
    )  # fmt: skip


def _link_own_packages() -> Path:
    """Return a directory of links to our packages, so that the host's other ones stay hidden."""
    targets = {package: str(resources.files(package)) for package in PACKAGES}

    def create_links(directory: Path) -> None:
        directory.mkdir()
        for package, target in targets.items():
            (directory / package).symlink_to(target)

    return build_cached("packages", str(targets), create_links)


def _build_counting_qemu() -> list[str | Path]:
    source = EMULATION_DIRECTORY / "count.c"

    def install_qemu(directory: Path) -> None:
        require_programs("micromamba", "cc")
        run_command(
            "micromamba", "create", "--yes", "--quiet", "--override-channels",
            "--channel=conda-forge", "--prefix", directory, _PLUGIN_QEMU_PACKAGE,
        )  # fmt: skip
        run_command("cc", "-O2", "-shared", "-fPIC", "-o", directory / "count.so", source)

    cache_key = _PLUGIN_QEMU_PACKAGE + source.read_text()
    directory = build_cached("counting-qemu", cache_key, install_qemu)
    return [directory / "bin/qemu-execve-aarch64", "-plugin", directory / "count.so"]
