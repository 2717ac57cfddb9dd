"""From flashing to listening, on an emulated computer with 512 MB, a kernel and a live systemd."""

import json

import pytest
import soundfile

from edge_ser.audio import SAMPLE_RATE_HZ
from edge_ser_deploy.emulation.machine import Machine
from edge_ser_deploy.releases import TRIXIE

from .cards import check_output, create_trixie_card, parse_password
from .guest import (
    ADDRESS,
    LOG,
    build_curl_command,
    get_service_property,
    wait_for_installer,
    wait_until,
)


@pytest.mark.slow_emulation
def test_board_life_cycle(tmp_path, cli, speech, flash_next_version):
    machine = Machine(TRIXIE, tmp_path)
    with machine.edit_boot_partition(tmp_path / "new") as boot:
        result = cli(
            "flash", create_trixie_card(boot), "--microphone", "Loopback", "--room", "Hall"
        )
        soundfile.write(boot / "speech.wav", speech, SAMPLE_RATE_HZ)
    page = build_curl_command(parse_password(result.stdout))

    # The first boot completes while the installer still works. Then the power fails.
    with machine.power_on() as shell:
        wait_until(shell, f"grep -qs 'Installing the wheels' {LOG}")
        check_output(shell, "systemctl is-active multi-user.target edge-ser-install")
        assert "systemd." not in check_output(shell, "cat /boot/firmware/cmdline.txt")
        check_output(shell, "test ! -e /opt/edge-ser/current")

    with machine.power_on() as shell:
        assert "Installed." in wait_for_installer(shell)
        assert get_service_property(shell, "ActiveState") == "active"
        assert (
            check_output(shell, f"curl -so /dev/null -w '%{{http_code}}' {ADDRESS}/api/status")
            == "401"
        )
        assert " 00000000:2221 " in check_output(shell, "cat /proc/net/tcp")  # 0.0.0.0:8737
        memory_limit = check_output(
            shell, "cat /sys/fs/cgroup/system.slice/edge-ser.service/memory.max"
        )
        assert 200 * 2**20 < int(memory_limit) < 0.6 * 512 * 2**20

        # The hardened service hears speech through ALSA.
        assert "Loopback" in json.loads(check_output(shell, f"{page}/api/status"))["microphone"]
        play = "aplay -q -D plughw:Loopback,1 /boot/firmware/speech.wav"
        wait_until(shell, f"{play} && sleep 5 && {page}/api/events | grep -q Hall", max_attempts=10)

        # A listener that hangs is replaced.
        stopped_pid = get_service_property(shell, "MainPID")
        check_output(shell, f"kill -STOP {stopped_pid}")
        wait_until(shell, f"[ ! -d /proc/{stopped_pid} ] && systemctl --quiet is-active edge-ser")
        assert "Watchdog timeout" in check_output(shell, "journalctl -u edge-ser")
        working = check_output(
            shell, "readlink /opt/edge-ser/current; cat /etc/edge-ser/settings.yaml"
        )
        check_output(shell, "umount /boot/firmware && sync")

    # An upgrade that passes the self-test, but whose listener does not start.
    with machine.edit_boot_partition(tmp_path / "upgrade") as boot:
        flash_next_version(
            "edge_ser/home/service.py", "run_service = None", boot, "--room", "Attic"
        )
    with machine.power_on() as shell:
        wait_until(shell, f"grep -q 'stays, with its settings' {LOG}")
        assert "Falling back" in check_output(shell, f"cat {LOG}")
        now = check_output(shell, "readlink /opt/edge-ser/current; cat /etc/edge-ser/settings.yaml")
        assert now == working
        assert "Hall" in check_output(shell, f"{page}/api/events")
        assert "Hall" in check_output(shell, "edge-ser history --json")
