"""The real hook and installer, offline in an arm64 root, from what `flash` wrote."""

import dataclasses
import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from edge_ser.home.history.database.upgrade import list_snapshots
from edge_ser.home.settings import load_settings
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.web.passwords import verify_password
from edge_ser.inference.model import Model
from edge_ser_deploy.debs import fetch_locked_debs
from edge_ser_deploy.emulation.chroot import Chroot
from edge_ser_deploy.emulation.systems import build_lite_root, run_command
from edge_ser_deploy.releases import (
    BOOKWORM,
    MIRROR_VARIABLE,
    TRIXIE,
    compute_sha256,
    get_cache_directory,
    get_debian_mirror,
)
from home.samples import store_events

from .cards import (
    STOCK_CMDLINE,
    check_output,
    create_bookworm_card,
    create_trixie_card,
    parse_password,
    read_tree,
    simulate_initramfs,
)

CLIP = Path(__file__).parents[1] / "clips/kitchen.flac"
RELEASE_HISTORY = Path(__file__).parents[1] / "home/history/release_0_4/history.sqlite3"
INSTALL = "sh /boot/firmware/edge-ser/install.sh"
ROOM, SECRET = "Hall: $(reboot) #1", 'it\'s a "secret" %i'
OPTIONS = ("--room", ROOM, "--broker", "hub", "--broker-user", "me", "--broker-password", SECRET)


def is_enabled(board, unit):
    return (board.root / "etc/systemd/system/multi-user.target.wants" / unit).is_symlink()


def read_settings(board):
    return load_settings(board.root / "etc/edge-ser/settings.yaml")


def check_installation(board, password, labels):
    assert is_enabled(board, "edge-ser.service")
    assert not is_enabled(board, "edge-ser-install.service")
    assert "Installed." in (board.boot / "edge-ser/install.log").read_text()
    assert (read_settings(board).room, read_settings(board).mqtt.password) == (ROOM, SECRET)
    stored = (board.root / "var/lib/edge-ser/password.hash").read_bytes().strip()
    assert verify_password(password, stored.decode())
    remaining = [
        content for path, content in read_tree(board.boot).items() if path.suffix != ".whl"
    ]
    assert not any(secret in content for content in remaining for secret in (stored, b"it's a"))
    modes = "stat -c '%a %U:%G' /etc/edge-ser/settings.yaml /var/lib/edge-ser/password.hash"
    assert check_output(board, modes) == "640 root:edge-ser\n600 edge-ser:edge-ser\n"

    shutil.copy(CLIP, board.root / "tmp")
    as_service = "setpriv --reuid=edge-ser --regid=edge-ser --init-groups"
    result = json.loads(
        check_output(board, f"{as_service} edge-ser predict --json /tmp/{CLIP.name}")
    )
    assert max(result["scores"], key=result["scores"].get) in labels
    assert result["label"] in (*labels, "uncertain")


@pytest.fixture(scope="module")
def installed(tmp_path_factory, cli):
    """A Trixie board with cloud-init after its first boot, and the password that was printed."""
    board = Chroot(build_lite_root(TRIXIE), tmp_path_factory.mktemp("installed") / "root")
    password = parse_password(cli("flash", create_trixie_card(board.boot), *OPTIONS).stdout)
    parameters = (board.boot / "cmdline.txt").read_text().split()
    check_output(
        board, dict(parameter.partition("=")[::2] for parameter in parameters)["systemd.run"]
    )
    assert is_enabled(board, "edge-ser-install.service")
    check_output(board, INSTALL)
    yield board, password
    shutil.rmtree(board.root)


@pytest.fixture
def board(installed, tmp_path):
    """A copy of that board, with some history."""
    copy = Chroot(installed[0].root, tmp_path / "root")
    (copy.root / "var/lib/edge-ser/history.sqlite3").write_text("years of history")
    yield copy
    shutil.rmtree(copy.root)


def test_first_boot_cloud_init(installed, recognizer):
    check_installation(*installed, recognizer.labels)
    cmdline = (installed[0].boot / "cmdline.txt").read_text()
    assert cmdline == f"{STOCK_CMDLINE} ds=nocloud;i=rpi-imager-1 cgroup_enable=memory"


def test_first_boot_firstrun(tmp_path, cli, recognizer):
    board = Chroot(build_lite_root(BOOKWORM), tmp_path / "root")
    password = parse_password(cli("flash", create_bookworm_card(board.boot), *OPTIONS).stdout)
    simulate_initramfs(board.boot)
    check_output(board, "sh /boot/firmware/firstrun.sh")
    assert (board.root / "etc/hostname").read_text() == "hall\n"
    assert (board.boot / "cmdline.txt").read_text() == f"{STOCK_CMDLINE} cgroup_enable=memory"
    assert is_enabled(board, "edge-ser-install.service")
    check_output(board, INSTALL)
    check_installation(board, password, recognizer.labels)
    shutil.rmtree(board.root)


def test_install_new_model(board, cli, changed_model):
    before, data = read_settings(board), read_tree(board.root / "var/lib/edge-ser")
    model = changed_model(seen_speakers=())
    cli("flash", board.root / "tmp", "--bundle", "--release", "trixie", "--model", model)
    check_output(board, "sh /tmp/edge-ser/install.sh")
    assert Model(read_settings(board).model).id == Model(model).id
    assert dataclasses.replace(read_settings(board), model=None) == before
    assert read_tree(board.root / "var/lib/edge-ser") == data


def test_install_new_package(board, flash_next_version):
    def read_user_data():
        settings = (board.root / "etc/edge-ser/settings.yaml").read_bytes()
        return settings, read_tree(board.root / "var/lib/edge-ser")

    before = read_user_data()
    flash_next_version("edge_ser/__init__.py", "__version__ = 'next'", board.boot)
    check_output(board, INSTALL)
    assert check_output(board, "edge-ser --version") == "next\n"
    assert read_user_data() == before
    assert len(list(board.root.glob("opt/edge-ser/versions/*"))) == 1


def test_install_failed_self_test(board, cli, changed_model, recognizer):
    before = read_settings(board)
    no_speech_decision = dataclasses.replace(
        recognizer.model.metadata.decision, min_speech_s=5, sure_speech=1
    )
    cli(
        "flash",
        board.boot,
        "--model",
        changed_model(decision=no_speech_decision),
        "--room",
        "Attic",
    )
    assert "self-test failed" in check_output(board, INSTALL, status=1)
    assert read_settings(board) == before
    assert check_output(board, "edge-ser --version")


def test_fallback_restores_snapshot(board):
    """As after a power cut, while a new version that upgraded the history was unconfirmed."""
    history = board.root / "var/lib/edge-ser/history.sqlite3"
    history.write_bytes(RELEASE_HISTORY.read_bytes())
    history.chmod(0o600)
    directory = DataDirectory(history.parent)
    fields = {"speaker": "Ann", "sound": "laughter"}
    store_events(directory, "2027-01-05", (0, "neutral", 2, fields))
    assert list_snapshots(directory)
    check_output(
        board,
        "chown -R edge-ser: /var/lib/edge-ser && cd /opt/edge-ser && "
        "cp -al current/. versions/earlier && ln -s $PWD/versions/earlier fallback && "
        "cp /etc/systemd/system/edge-ser.service previous.service && "
        "cp /etc/edge-ser/settings.yaml /etc/edge-ser/settings.previous.yaml",
    )

    next(board.boot.glob("edge-ser/wheels/numpy-*")).write_text("truncated")
    assert "Restoring the history's snapshot" in check_output(board, INSTALL, status=1)
    owner = check_output(board, "stat -c '%a %U' /var/lib/edge-ser/history.sqlite3")
    assert owner == "600 edge-ser\n"
    with closing(sqlite3.connect(history)) as restored:
        assert restored.execute("PRAGMA user_version").fetchone() == (2,)
        rows = restored.execute("SELECT speaker, sound FROM events ORDER BY start_ms").fetchall()
    assert (len(rows), rows[-1]) == (16 + 1, ("Ann", "laughter"))


def test_install_damaged_files(board):
    next(board.boot.glob("edge-ser/wheels/numpy-*")).write_text("truncated")
    check_output(board, INSTALL, status=1)
    assert "damaged or missing" in (board.boot / "edge-ser/install.log").read_text()
    assert check_output(board, "edge-ser --version")


@pytest.mark.slow_emulation
def test_install_waits_for_apt(tmp_path, cli):
    board = Chroot(build_lite_root(TRIXIE), tmp_path / "root")
    no_debs = {"XDG_CACHE_HOME": str(tmp_path), MIRROR_VARIABLE: str(tmp_path)}
    shutil.copytree(get_cache_directory("wheels"), tmp_path / "edge-ser/wheels")
    cli("flash", create_trixie_card(board.boot), env=os.environ | no_debs)
    check_output(board, "/boot/firmware/edge-ser/first-boot.sh")
    assert "WAITING" in check_output(board, INSTALL, status=75)
    assert is_enabled(board, "edge-ser-install.service")
    assert not (board.boot / "edge-ser/password.hash").exists()

    index = ""
    for name, path in fetch_locked_debs(TRIXIE, get_debian_mirror()).items():
        deb = path.read_bytes()
        (board.root / "tmp" / name).write_bytes(deb)
        control = run_command("dpkg-deb", "--field", board.root / "tmp" / name)
        index += f"{control}Filename: ./{name}\nSize: {len(deb)}\nSHA256: {compute_sha256(deb)}\n\n"
    (board.root / "tmp/Packages").write_text(index)
    (board.root / "etc/apt/sources.list").write_text("deb [trusted=yes] file:/tmp ./\n")
    assert "Installed." in check_output(board, INSTALL)
    shutil.rmtree(board.root)


def test_uninstall_and_purge(board):
    def list_installed_paths():
        return {path.relative_to(board.root).as_posix() for path in board.root.rglob("edge-ser*")}

    check_output(board, "edge-ser-uninstall")
    kept = {name for name in list_installed_paths() if not name.startswith("boot/")}
    assert kept == {"etc/edge-ser", "var/lib/edge-ser", "usr/local/sbin/edge-ser-uninstall"}
    assert (board.root / "var/lib/edge-ser/history.sqlite3").read_text() == "years of history"
    check_output(board, "edge-ser-uninstall --purge")
    assert not list_installed_paths()
    assert "edge-ser" not in (board.root / "etc/passwd").read_text()
