"""`edge-ser install`, run without a network in a scratch Debian root of the host's architecture."""

import dataclasses
import io
import json
import platform
import shutil
import zipfile

import pytest

from edge_ser.commands.cli import main
from edge_ser.home.settings import load_settings
from edge_ser.home.web.passwords import verify_password
from edge_ser_deploy import server
from edge_ser_deploy.emulation.chroot import Chroot
from edge_ser_deploy.emulation.systems import build_lite_root, build_site_packages
from edge_ser_deploy.own_wheel import build_own_wheel
from edge_ser_deploy.payload import BOARD_FILES
from edge_ser_deploy.releases import BOOKWORM
from edge_ser_deploy.wheels import fetch_locked_wheels

from .cards import check_output, parse_password

INSTALL = "HOME=/root PYTHONPATH=/srv/site python3 -m edge_ser install"


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    """A root after its first `install`, and that command's output."""
    architecture = "arm64" if platform.machine() == "aarch64" else "amd64"
    release = dataclasses.replace(BOOKWORM, architecture=architecture)
    system = Chroot(
        build_lite_root(release, "libportaudio2"), tmp_path_factory.mktemp("s") / "root"
    )
    shutil.copytree(build_site_packages(release), system.root / "srv/site")
    with zipfile.ZipFile(io.BytesIO(build_own_wheel()[1])) as wheel:
        wheel.extractall(system.root / "srv/site")
    (cache := system.root / "root/.cache/edge-ser/wheels").mkdir(parents=True)
    for path in fetch_locked_wheels(release):
        shutil.copy(path, cache)
    check_output(system, "ldconfig && mkdir -p /tmp")
    options = "--room Kitchen --microphone USB --room Hall --url wyoming://127.0.0.1:10600"
    yield system, check_output(system, f"{INSTALL} {options}")
    shutil.rmtree(system.root)


def test_install_enables_board_unit(installation):
    units = installation[0].root / "etc/systemd/system"
    assert (units / "edge-ser.service").read_text() == (
        BOARD_FILES / "edge-ser.service"
    ).read_text()
    assert (units / "multi-user.target.wants/edge-ser.service").is_symlink()


def test_install_prints_login(installation):
    system, output = installation
    password_hash = (system.root / "var/lib/edge-ser/password.hash").read_text().strip()
    assert verify_password(parse_password(output), password_hash)
    assert ".local:8737" in output


def test_install_runs_as_service_user(installation):
    command = "setpriv --reuid=edge-ser --regid=edge-ser --init-groups edge-ser predict --json"
    output = check_output(installation[0], f"{command} /srv/site/edge_ser/assets/example.flac")
    assert json.loads(output)["scores"]


def test_install_again_keeps_password_and_comments(installation):
    system, _ = installation
    path = system.root / "etc/edge-ser/settings.yaml"
    check_output(system, "echo '# my note' >>/etc/edge-ser/settings.yaml")
    assert "Password" not in check_output(system, f"{INSTALL} --model edge")
    settings = load_settings(path)
    assert (settings.model, [room.name for room in settings.rooms]) == ("edge", ["Kitchen", "Hall"])
    assert "# my note" in path.read_text()
    assert not list(system.root.glob("tmp/edge-ser-*"))


def test_install_unsupported_release(monkeypatch, capsys):
    monkeypatch.setattr(server, "RELEASES", {"sid": BOOKWORM})
    assert main(["install"]) == 1
    assert "needs Debian sid on arm64 or amd64, but this is" in capsys.readouterr().err
