"""Upgrading a board that runs release 0.4.0, on an emulated computer with a live systemd."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from edge_ser import __version__
from edge_ser_deploy.emulation.chroot import Chroot
from edge_ser_deploy.emulation.machine import Machine
from edge_ser_deploy.emulation.systems import build_lite_root
from edge_ser_deploy.releases import TRIXIE
from installs import get_git_url, install_in_venv

from .cards import check_output, create_trixie_card, parse_password
from .guest import build_curl_command, get_service_property, wait_for_installer, wait_until

pytestmark = pytest.mark.slow_emulation

RELEASE_COMMIT, RELEASE_VERSION = "c94054f", "0.4.0"
TESTS = Path(__file__).parents[1]
DATA = "/var/lib/edge-ser"
# It upgrades the history and stores an event there, and ends before it is ready.
FAILING_LISTENER = """
def run_service(settings, directory, *_):
    from edge_ser.home.history.records import Record, Session, Span
    from edge_ser.home.history.store import open_history
    session = Session(1_800_000_000_000, settings.room, "0123abcd", None, ("neutral",))
    record = Record(session, 0, 2, "neutral", 1, {"neutral": 1}, speaker="Ann", sound="laughter")
    with open_history(directory) as history:
        history.add([record], [Span(session, 0, 60)])
    raise SystemExit(1)
"""


def fold_speaker(event):
    return event | {"speaker": (event["speaker"] or "").casefold()}


def read_events(board):
    return [
        json.loads(line) for line in check_output(board, "edge-ser history --json").splitlines()
    ]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A board that the release's own `flash` and installer set up, with a history of its own."""
    directory = tmp_path_factory.mktemp("released")
    board = Chroot(build_lite_root(TRIXIE), directory / "root")
    old_cli = install_in_venv(directory, get_git_url(RELEASE_COMMIT))
    result = old_cli(
        "flash", create_trixie_card(board.boot), "--microphone", "Loopback", "--room", "Hall"
    )
    check_output(board, "sh /boot/firmware/edge-ser/first-boot.sh")
    check_output(board, "sh /boot/firmware/edge-ser/install.sh")

    shutil.copy(TESTS / "home/history/release_0_4/history.sqlite3", board.root / "tmp")
    shutil.copy(TESTS / "clips/kitchen.flac", board.root / "tmp")
    check_output(board, f"install -m 600 -o edge-ser -g edge-ser /tmp/history.sqlite3 {DATA}")
    check_output(board, f"edge-ser listen --input /tmp/kitchen.flac --data-dir {DATA}")
    check_output(board, "echo '# my note' >>/etc/edge-ser/settings.yaml")
    events = read_events(board)
    assert len(events) == 16 + 1
    yield SimpleNamespace(
        board=board,
        events=events,
        settings=(board.root / "etc/edge-ser/settings.yaml").read_text(),
        page=build_curl_command(parse_password(result.stdout)),
    )
    shutil.rmtree(board.root)


@pytest.fixture
def upgrade(released, tmp_path):
    """Runs a `flash` on that board's card, and returns the computer, ready to boot."""

    def create_machine(flash):
        machine = Machine(TRIXIE, tmp_path, released.board.root)
        with machine.edit_boot_partition(tmp_path / "card") as boot:
            shutil.copytree(released.board.boot, boot, dirs_exist_ok=True)
            # It must not say "Installed." yet. Without the file, `flash` makes a new password.
            (boot / "edge-ser/install.log").write_text("")
            flash(boot)
        return machine

    return create_machine


def check_listener(shell, released, version):
    """Check the version, settings, password and earlier events, and return the new events."""
    assert get_service_property(shell, "ActiveState") == "active"
    assert check_output(shell, "edge-ser --version") == f"{version}\n"
    assert check_output(shell, "cat /etc/edge-ser/settings.yaml") == released.settings
    wait_until(shell, f"{released.page}/api/status | grep -q Loopback", max_attempts=10)
    assert "Hall" in check_output(shell, f"{released.page}/api/events")
    assert "snapshot" not in check_output(shell, f"ls {DATA}")
    events = read_events(shell)
    for earlier in released.events:
        # The migration merges spellings of a name that differ only in case.
        (same,) = (e for e in events if fold_speaker(e).items() >= fold_speaker(earlier).items())
        events.remove(same)
    return events


def test_upgrade_keeps_user_data(released, upgrade, cli):
    with upgrade(lambda boot: cli("flash", boot)).power_on() as shell:
        log = wait_for_installer(shell)
        assert "Installed." in log, log
        assert check_listener(shell, released, __version__) == []
        assert "upgrading the history" in check_output(shell, "journalctl -u edge-ser")


def test_failed_upgrade_falls_back(released, upgrade, flash_next_version):
    def flash(boot):
        flash_next_version("edge_ser/home/service.py", FAILING_LISTENER, boot, "--room", "Attic")

    with upgrade(flash).power_on() as shell:
        log = wait_for_installer(shell)
        assert "Restoring the history's snapshot" in log, log
        (added,) = check_listener(shell, released, RELEASE_VERSION)
        assert (added["room"], added["speaker"], added["sound"]) == ("Attic", "Ann", "laughter")
