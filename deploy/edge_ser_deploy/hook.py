"""The changes to a boot partition that make its next boot run `board/first-boot.sh`."""

import re
from pathlib import Path

from edge_ser.errors import EdgeSerError
from edge_ser_deploy.card import read_boot_file

PAYLOAD_ON_BOARD = "/boot/firmware/edge-ser"
_HOOK = f"{PAYLOAD_ON_BOARD}/first-boot.sh"
# On its own, `systemd.run=` replaces the boot, and powers off afterwards. With the other parameters
# it is one more service of a normal boot, which cloud-init needs, and its failure is ignored.
_HOOK_PARAMETERS = (
    f"systemd.run={_HOOK}",
    "systemd.run_success_action=none",
    "systemd.run_failure_action=none",
    "systemd.unit=multi-user.target",
    "systemd.wants=kernel-command-line.service",
)
_MEMORY_CGROUP = "cgroup_enable=memory"  # Without it, Raspberry Pi's kernel ignores the memory cap.
_IMAGER_HOOK = re.compile(r"systemd\.run=/boot(/firmware)?/firstrun\.sh")
# The initramfs cuts Imager's script from the line that matches this, so the hook goes before it.
_IMAGER_CLEAN_UP = re.compile(r"^.*rm.*firstrun\.sh$", re.MULTILINE)


def build_hook_files(boot: Path) -> dict[str, bytes]:
    """Return the new content of `cmdline.txt` and, where Imager uses it, `firstrun.sh`.

    Raises:
        EdgeSerError: If `cmdline.txt` has several lines, or another `systemd.run` hook.
    """
    cmdline, firstrun = read_boot_file(boot, "cmdline.txt"), read_boot_file(boot, "firstrun.sh")
    parameters = cmdline.split()
    foreign_parameters = set(parameters) - set(_HOOK_PARAMETERS)
    if len(cmdline.rstrip().splitlines()) > 1:
        raise EdgeSerError(f"{boot / 'cmdline.txt'}: the board reads only one line; join them")
    if firstrun and any(map(_IMAGER_HOOK.fullmatch, parameters)):
        files = {"firstrun.sh": _insert_hook(firstrun), "cmdline.txt": _append_parameters(cmdline)}
    elif any(p.startswith(("systemd.run", "systemd.unit=")) for p in foreign_parameters):
        raise EdgeSerError(
            f"{boot / 'cmdline.txt'}: it already sets systemd.run or systemd.unit; "
            "boot the card once, or install over SSH with --bundle"
        )
    else:
        files = {"cmdline.txt": _append_parameters(cmdline, *_HOOK_PARAMETERS)}
    return {name: text.encode("latin-1") for name, text in files.items()}


def _append_parameters(cmdline: str, *parameters: str) -> str:
    line = cmdline.rstrip()
    missing = [
        parameter for parameter in (_MEMORY_CGROUP, *parameters) if parameter not in line.split()
    ]
    return " ".join([line, *missing]) + cmdline[len(line) :]


def _insert_hook(script: str) -> str:
    if _HOOK in script:
        return script
    clean_up = _IMAGER_CLEAN_UP.search(script)
    index = clean_up.start() if clean_up else script.find("\n") + 1
    return f"{script[:index]}sh {_HOOK} || true\n{script[index:]}"
