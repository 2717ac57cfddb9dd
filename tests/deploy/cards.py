"""Boot partitions as Raspberry Pi Imager leaves them."""

import re

STOCK_CMDLINE = (
    "console=serial0,115200 console=tty1 root=PARTUUID=0123abcd-02 rootfstype=ext4 "
    "fsck.repair=yes rootwait"
)
FIRSTRUN = """#!/bin/sh
set +e
if [ -f /usr/lib/raspberrypi-sys-mods/imager_custom ]; then
   /usr/lib/raspberrypi-sys-mods/imager_custom set_hostname hall
else
   echo hall >/etc/hostname
fi
rm -f /boot/firstrun.sh
sed -i 's| systemd.run.*||g' /boot/cmdline.txt
exit 0
"""


def write_boot_partition(boot, date, kernel_parameters="", **files):
    boot.mkdir(exist_ok=True)
    files |= {
        "cmdline.txt": STOCK_CMDLINE + kernel_parameters,
        "config.txt": "arm_64bit=1\n",
        "issue.txt": f"Raspberry Pi reference {date}\n",
        "kernel8.img": "",
    }
    for name, text in files.items():
        (boot / name).write_bytes(text.encode())
    return boot


def create_bookworm_card(boot):
    parameters = (
        " systemd.run=/boot/firstrun.sh systemd.run_success_action=reboot"
        " systemd.unit=kernel-command-line.target"
    )
    return write_boot_partition(boot, "2025-05-13", parameters, **{"firstrun.sh": FIRSTRUN})


def create_trixie_card(boot):
    files = {"meta-data": "instance-id: rpi-imager-1\n", "user-data": "hostname: attic\n"}
    return write_boot_partition(boot, "2026-06-18", " ds=nocloud;i=rpi-imager-1", **files)


def simulate_initramfs(boot):
    """Apply the edits that Bookworm's initramfs makes before it runs `firstrun.sh`."""
    cmdline, firstrun = boot / "cmdline.txt", boot / "firstrun.sh"
    cmdline.write_text(cmdline.read_text().replace("/boot/", "/boot/firmware/"))
    kept = re.split(r"(?m)^.*rm.*firstrun\.sh$", firstrun.read_text())[0]
    firstrun.write_text(
        kept + "rm /boot/firmware/firstrun.sh\n"
        "sed -i -E 's/ systemd[.][^ ]*//g' /boot/firmware/cmdline.txt\n"
    )


def read_tree(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def parse_password(output):
    return re.search(r"Password: ([\w-]{19})\n", output)[1]


def check_output(board, command, status=0):
    result = board.run(command)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout
