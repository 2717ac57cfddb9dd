"""A settings file from `flash --settings`, installed in an arm64 root."""

import shutil
from pathlib import Path

import pytest

from audio.media import encode_media
from edge_ser.home.settings import MqttSettings, load_settings
from edge_ser_deploy.emulation.chroot import Chroot
from edge_ser_deploy.emulation.systems import build_lite_root
from edge_ser_deploy.releases import TRIXIE

from .cards import check_output, create_trixie_card

CERTIFICATE = Path(__file__).with_name("ca.crt")
INSTALL = "sh /boot/firmware/edge-ser/install.sh"


@pytest.mark.slow_emulation
def test_install_settings_file_and_replacement(tmp_path, cli, speech):
    board = Chroot(build_lite_root(TRIXIE), tmp_path / "root")
    installed, study = board.root / "etc/edge-ser/settings.yaml", tmp_path / "study.yaml"
    study.write_text(f"model: edge\nmqtt: {{host: hub, tls: true, ca_file: {CERTIFICATE}}}\n")
    cli("flash", create_trixie_card(board.boot), "--settings", study, "--room", "Home 7")
    check_output(board, INSTALL)
    settings = load_settings(installed)
    assert settings.model == "edge"
    assert Path(settings.mqtt.ca_file).read_text() == CERTIFICATE.read_text()

    (board.root / "tmp/memo.m4a").write_bytes(encode_media(speech, "ipod", "aac"))
    assert "memo.m4a" in check_output(board, "edge-ser predict /tmp/memo.m4a")
    assert "desktop" in check_output(board, "edge-ser train edge 2>&1", status=1)

    study.write_text("retention_days: 30\n")
    cli("flash", board.boot, "--settings", study)
    check_output(board, INSTALL)
    settings = load_settings(installed)
    assert (settings.room, settings.retention_days, settings.mqtt) == ("Home 7", 30, MqttSettings())
    assert (settings.model, settings.web.host) == (None, "0.0.0.0")
    shutil.rmtree(board.root)
