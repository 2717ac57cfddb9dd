"""A full-system emulation: Debian's kernel, systemd and a FAT boot partition, with no network."""

import lzma
import queue
import shlex
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_ser_deploy.emulation.systems import (
    build_cached,
    build_lite_root,
    require_programs,
    run_command,
    unpack_packages,
)
from edge_ser_deploy.releases import Release

_INIT = """#!/busybox sh
for module in /*.ko; do /busybox insmod "$module"; done
/busybox mount -t devtmpfs none /dev
until /busybox mount -t ext4 /dev/vda /root; do /busybox sleep 1; done
exec /busybox switch_root /root /sbin/init
"""
_STATUS_MARKER = "@status"
_ROOT_FILES = {
    "etc/fstab": "/dev/vda / ext4 defaults 0 0\n/dev/vdb /boot/firmware vfat defaults 0 0\n",
    # A sound card that records what is played into it.
    "etc/modules-load.d/loopback.conf": "snd-aloop\n",
    "etc/systemd/system/serial-shell.service": f"""[Service]
ExecStart=/bin/sh -c "stty raw -echo; echo; echo {_STATUS_MARKER} 0; cat | sh | cat"
StandardInput=tty
TTYPath=/dev/ttyAMA0
""",
}
_KERNEL_PARAMETERS = (
    "systemd.wants=serial-shell.service systemd.mask=systemd-hwdb-update.service "
    "systemd.firstboot=off systemd.getty_auto=no systemd.default_device_timeout_sec=600 "
    "console=tty1"
)


class Machine:
    def __init__(self, release: Release, directory: Path, system: Path | None = None) -> None:
        """Create the disks in `directory`. The boot partition starts empty.

        The root partition is a copy of the directory `system`, or else a fresh system.
        """
        require_programs("qemu-system-aarch64", "mke2fs", "mkfs.vfat", "mcopy", "depmod", "cpio")
        self._kernel = _build_kernel(release)
        self._root_disk, self._boot_disk = directory / "root.img", directory / "boot.img"
        root = directory / "root"
        run_command("cp", "--archive", system or build_lite_root(release), root)
        run_command("cp", "--archive", self._kernel / "lib/modules", root / "usr/lib")
        for name, text in _ROOT_FILES.items():
            (root / name).write_text(text)
        run_command("mke2fs", "-q", "-t", "ext4", "-d", root, self._root_disk, "2G")
        shutil.rmtree(root)
        run_command("mkfs.vfat", "-F", "32", "-n", "bootfs", "-C", self._boot_disk, str(512 * 1024))

    @contextmanager
    def edit_boot_partition(self, directory: Path) -> Iterator[Path]:
        """Yield the boot partition as the new `directory`, and write it back on exit."""
        directory.mkdir()
        if run_command("mdir", "-i", self._boot_disk, "-b", "::").strip():
            run_command("mcopy", "-i", self._boot_disk, "-s", "::*", directory)
        yield directory
        run_command("mformat", "-i", self._boot_disk, "-F", "-v", "bootfs", "::")
        run_command("mcopy", "-i", self._boot_disk, "-s", *directory.iterdir(), "::")

    @contextmanager
    def power_on(self) -> Iterator["Shell"]:
        """Boot with the card's `cmdline.txt`, as the firmware would. Exiting cuts the power."""
        cmdline = run_command("mtype", "-i", self._boot_disk, "::cmdline.txt").strip()
        command: list[str | Path] = [
            "qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a53", "-m", "512",
            "-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
            "-kernel", self._kernel / "vmlinuz", "-initrd", self._kernel / "initramfs",
            "-append", f"{cmdline} {_KERNEL_PARAMETERS}",
            "-drive", f"file={self._root_disk},format=raw,if=virtio,cache=unsafe",
            "-drive", f"file={self._boot_disk},format=raw,if=virtio,cache=unsafe",
        ]  # fmt: skip
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True, errors="replace"
        ) as qemu:
            try:
                yield Shell(qemu)
            finally:
                qemu.kill()


class Shell:
    """Root's shell on the serial port."""

    def __init__(self, qemu: subprocess.Popen[str]) -> None:
        self._qemu = qemu
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(target=self._read_lines, daemon=True).start()
        self._read_result("boot", 600)

    def run(self, command: str, timeout_s: float = 600) -> subprocess.CompletedProcess[str]:
        line = (
            f"sh -c {shlex.quote(command)} </dev/null 2>&1; printf '\\n{_STATUS_MARKER} %s\\n' $?"
        )
        print(line, file=self._qemu.stdin, flush=True)
        return self._read_result(command, timeout_s)

    def _read_lines(self) -> None:
        for line in self._qemu.stdout or ():
            self._lines.put(line)

    def _read_result(self, command: str, timeout_s: float) -> subprocess.CompletedProcess[str]:
        output = ""
        try:
            while not (line := self._lines.get(timeout=timeout_s)).startswith(_STATUS_MARKER):
                output += line
        except queue.Empty:
            raise subprocess.TimeoutExpired(command, timeout_s, output) from None
        return subprocess.CompletedProcess(command, int(line.split()[1]), output[:-1], "")


def _build_kernel(release: Release) -> Path:
    """Return a directory with `vmlinuz`, its modules, and an initramfs that mounts the root."""

    def build_initramfs(directory: Path) -> None:
        packages = unpack_packages("linux", release, "linux-image-arm64", "busybox-static")
        (version,) = (path.name for path in (packages / "lib/modules").iterdir())
        shutil.copytree(packages / "lib/modules", directory / "lib/modules", symlinks=True)
        shutil.copy(packages / f"boot/vmlinuz-{version}", directory / "vmlinuz")
        run_command("depmod", "--basedir", directory, version)
        initramfs_root = directory / "initramfs_root"
        for name in ("dev", "root"):
            (initramfs_root / name).mkdir(parents=True)
        shutil.copy(packages / "bin/busybox", initramfs_root)
        (initramfs_root / "init").write_text(_INIT)
        (initramfs_root / "init").chmod(0o755)
        modprobe = ("modprobe", "--show-depends", f"--dirname={directory}", f"-S{version}", "--all")
        steps = map(
            str.split, run_command(*modprobe, "virtio_pci", "virtio_blk", "ext4").splitlines()
        )
        modules = dict.fromkeys(Path(argv[1]) for argv in steps if argv[0] == "insmod")
        for number, module in enumerate(modules):
            content = module.read_bytes()
            content = lzma.decompress(content) if module.suffix == ".xz" else content
            (initramfs_root / f"{number:02}.ko").write_bytes(content)
        run_command("sh", "-c", 'cd "$0" && find . | cpio -o -H newc >../initramfs', initramfs_root)

    return build_cached(f"{release.name}-kernel", _INIT, build_initramfs)
