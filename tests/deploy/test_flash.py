"""`edge-ser flash` on the desktop, with the real wheels and Debian packages."""

import itertools
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from edge_ser.commands.cli import main
from edge_ser.data import read_clips
from edge_ser.evaluation.noise import find_noise_files
from edge_ser.home.settings import RoomSettings, Settings, load_settings
from edge_ser.home.web.passwords import verify_password
from edge_ser.inference.model import Model
from edge_ser_deploy import debs
from edge_ser_deploy.emulation.systems import MissingToolError, require_programs
from edge_ser_deploy.releases import BOOKWORM, MIRROR_VARIABLE, read_lock

from .cards import (
    FIRSTRUN,
    create_bookworm_card,
    create_trixie_card,
    parse_password,
    read_tree,
    write_boot_partition,
)

CLIPS = Path(__file__).parents[1] / "clips"
SPECIAL_TEXT = "no: #1 \"Küche\" '$(reboot)' `id` %n \\ \u2028\n{x} 😀"


@pytest.fixture
def boot(tmp_path):
    return create_bookworm_card(tmp_path / "boot fs")


@pytest.fixture
def flash(capsys):
    """Runs `flash` in this process, and checks its exit status."""

    def run_flash(*argv, status=0):
        assert main(["flash", *map(str, argv)]) == status
        return capsys.readouterr()

    return run_flash


@pytest.fixture
def empty_deb_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(debs, "get_cache_directory", lambda _name: tmp_path)


def test_flash_firstrun_card(boot, cli):
    cmdline = (boot / "cmdline.txt").read_text()
    result = cli("flash", boot, stdin=subprocess.DEVNULL)

    directory = boot / "edge-ser"
    assert (boot / "cmdline.txt").read_text() == f"{cmdline} cgroup_enable=memory"
    hook = "sh /boot/firmware/edge-ser/first-boot.sh || true\n"
    assert (boot / "firstrun.sh").read_text() == FIRSTRUN.replace("rm -f", f"{hook}rm -f")
    assert len(list(directory.glob("wheels/*.whl"))) == len(read_lock(BOOKWORM.wheel_lock)) + 1
    assert list(directory.glob("bookworm/libportaudio2_*_arm64.deb"))
    assert "network" not in result.stderr
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=directory, check=True)

    web = load_settings(directory / "settings.yaml").web
    assert web.host == "0.0.0.0"
    assert f"http://hall.local:{web.port}" in result.stdout
    password = parse_password(result.stdout)
    assert verify_password(password, (directory / "password.hash").read_text().strip())
    assert not any(password.encode() in content for content in read_tree(boot).values())


@pytest.mark.parametrize("ending", ["", "\n", "\r\n"])
def test_flash_cloud_init_card(tmp_path, flash, ending):
    boot = create_trixie_card(tmp_path)
    cmdline = boot / "cmdline.txt"
    line = cmdline.read_bytes()
    cmdline.write_bytes(line + ending.encode())
    before = read_tree(boot)
    assert "http://attic.local:" in flash(boot).out
    after = read_tree(boot)
    assert [path for path in before if after[path] != before[path]] == [cmdline]
    assert after[cmdline].startswith(line + b" ")
    assert after[cmdline].endswith(b".service" + ending.encode())
    assert b" systemd.run=/boot/firmware/edge-ser/first-boot.sh " in after[cmdline]
    assert {path.parent.name for path in boot.glob("*/*/requirements.txt")} == {"trixie"}


def test_flash_unknown_release(tmp_path, flash):
    boot = write_boot_partition(tmp_path, "2025-11-24")
    flash(boot)
    assert len(list(boot.glob("edge-ser/wheels/numpy-*"))) == 2
    flash(boot, "--release", "trixie")
    assert len(list(boot.glob("edge-ser/wheels/numpy-*"))) == 1
    assert not (boot / "edge-ser/bookworm").exists()


@pytest.mark.parametrize("create_card", [create_bookworm_card, create_trixie_card])
def test_flash_idempotent(tmp_path, flash, changed_model, create_card):
    boot, model = create_card(tmp_path), changed_model(seen_speakers=())
    flash(boot, "--room", "Hall", "--model", model, "--noise", CLIPS, "--broker", "hub:1884")
    before = read_tree(boot)
    assert "--new-password" in flash(boot).out
    assert read_tree(boot) == before
    assert Model(load_settings(boot / "edge-ser/settings.yaml").model).id == Model(model).id

    password = parse_password(flash(boot, "--new-password").out)
    assert verify_password(password, (boot / "edge-ser/password.hash").read_text().strip())


def test_flash_special_characters(boot, flash, monkeypatch):
    monkeypatch.setenv("EDGE_SER_BROKER_PASSWORD", SPECIAL_TEXT)
    broker = ("--broker", "[::1]:8884", "--broker-user", "007", "--broker-tls")
    output = flash(boot, "--room", SPECIAL_TEXT, "--microphone", "null", *broker)
    settings = load_settings(boot / "edge-ser/settings.yaml")
    assert (settings.room, settings.microphone) == (SPECIAL_TEXT, "null")
    mqtt = settings.mqtt
    assert (mqtt.host, mqtt.port, mqtt.tls) == ("::1", 8884, True)
    assert (mqtt.username, mqtt.password) == ("007", SPECIAL_TEXT)
    assert "reboot" not in output.out + output.err


def test_flash_several_rooms(boot, flash):
    url = "rtsp://user:secret@camera.local/stream"
    output = flash(
        boot, "--room", "Hall", "--microphone", "USB", "--room", SPECIAL_TEXT[:8], "--url", url
    )
    expected = RoomSettings("Hall", microphone="USB"), RoomSettings(SPECIAL_TEXT[:8], url=url)
    assert load_settings(boot / "edge-ser/settings.yaml").rooms == expected
    assert "secret" not in output.out + output.err
    assert list(boot.glob("edge-ser/wheels/wyoming-*"))
    flash(boot, "--model", "edge")
    assert load_settings(boot / "edge-ser/settings.yaml").rooms == expected


@pytest.mark.usefixtures("empty_deb_cache")
def test_flash_unavailable_mirror(boot, flash, caplog, tmp_path, monkeypatch):
    monkeypatch.setenv(MIRROR_VARIABLE, str(tmp_path))
    flash(boot)
    assert "will need the network once" in caplog.text
    assert not list(boot.rglob("*.deb"))


@pytest.mark.usefixtures("empty_deb_cache")
def test_flash_mirror_hash_mismatch(boot, flash, tmp_path):
    for line in read_lock(BOOKWORM.deb_lock):
        deb = tmp_path / "mirror" / line.split()[1]
        deb.parent.mkdir(parents=True)
        deb.write_text("something else")
    assert "its SHA-256 is" in flash(boot, "--debian-mirror", tmp_path / "mirror", status=1).err
    assert not (boot / "edge-ser").exists()


@pytest.mark.parametrize(
    ("files", "argv", "message"),
    [
        ({"cmdline.txt": ""}, [], "not the boot partition"),
        ({"kernel7l.img": ""}, [], "32-bit"),
        ({"issue.txt": "Raspberry Pi reference 2023-05-03"}, [], "older than Bookworm"),
        ({"cmdline.txt": "rootwait\nquiet"}, [], "one line"),
        ({"cmdline.txt": "rootwait systemd.run=/boot/mine.sh"}, [], "already sets systemd.run"),
        ({"edge-ser/notes.txt": "mine"}, [], "move it away"),
        ({}, ["--model", CLIPS / "train.flac"], "not an edge-ser model"),
        ({}, ["--clips", CLIPS], "has no label"),
        ({}, ["--noise", CLIPS / "missing"], "no audio files"),
        ({}, ["--broker", "mqtt://hub"], "HOST:PORT"),
        ({}, ["--broker", "hub:99999"], "port"),
        ({}, ["--broker-user", "me"], "need --broker"),
        ({}, ["--room", "x" * 200], "room"),
        ({}, ["--url", "tcp://hall:1"], "needs a --room"),
        ({}, ["--room", "A", "--url", "tcp://a:1", "--microphone", "USB"], "takes one"),
        ({}, ["--room", "A", "--url", "tcp://a:1", "--room", "a", "--url", "tcp://b:1"], "room"),
    ],
)
def test_flash_invalid_input(boot, flash, files, argv, message):
    for name, text in files.items():
        (boot / name).parent.mkdir(exist_ok=True)
        (boot / name).write_text(text)
    before = read_tree(boot)
    assert message in flash(boot, *argv, status=1).err
    assert read_tree(boot) == before


def test_flash_insufficient_space(boot, tmp_path):
    require_programs("unshare")
    small = tmp_path / "small"
    small.mkdir()
    script = """mount -t tmpfs -o size=20m none "$1" && cp "$0"/* "$1" || exit 77
        "$2" -m edge_ser flash "$1" 2>&1; diff -r "$0" "$1" """
    command = ["unshare", "-rm", "sh", "-c", script, boot, small, sys.executable]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.stderr:
        raise MissingToolError(f"can't mount a small disk: {result.stderr}")
    assert "insufficient space" in result.stdout
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("create_card", [create_bookworm_card, create_trixie_card])
def test_flash_interrupted(tmp_path, flash, monkeypatch, create_card):
    boot = create_card(tmp_path)
    flash(boot)
    finished = read_tree(boot)
    shutil.rmtree(boot / "edge-ser")
    stock, syncs = read_tree(create_card(boot)), itertools.count(1)

    def check_and_sometimes_interrupt(_descriptor):
        now = {path: path.read_bytes() for path in stock}
        assert all(content in (stock[path], finished[path]) for path, content in now.items())
        assert now == stock or (boot / "edge-ser/SHA256SUMS").exists()  # The hook comes last.
        if next(syncs) % 11 == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", check_and_sometimes_interrupt)
    while main(["flash", str(boot)]) == 130:
        assert not list(boot.rglob("*.part"))
    assert next(syncs) > 50
    assert read_tree(boot).keys() == finished.keys()
    assert all(path.read_bytes() == finished[path] for path in stock)


@pytest.mark.parametrize("data", ["mine", "mine/list.csv"])
def test_flash_recordings(boot, flash, tmp_path, data):
    for label, name in ("happy", "kitchen.flac"), ("sad", "train.flac"):
        (tmp_path / "mine" / label / "ann").mkdir(parents=True)
        shutil.copy(CLIPS / name, tmp_path / "mine" / label / "ann/1.flac")
    rows = "path,label,speaker,valence,start,end\nhappy/ann/1.flac,happy,ann,,,1.5\n"
    rows += "happy/ann/1.flac,sad,ann,,1.5,\nsad/ann/1.flac,sad,ann,,,\n"
    rows += f"{CLIPS / 'train.flac'},sad,bo,-0.5,,\n"
    (tmp_path / "mine/list.csv").write_text(rows)
    output = flash(boot, "--clips", tmp_path / data, "--noise", CLIPS).out
    assert f"edge-ser evaluate clips/{data} --noise noise" in output

    def describe_clips(source):
        return [
            (
                c.label,
                c.attributes,
                c.speaker_id,
                c.start_s,
                c.end_s,
                c.path.name,
                c.path.read_bytes(),
            )
            for c in read_clips(source)
        ]

    assert describe_clips(boot / "edge-ser/clips" / data) == describe_clips(tmp_path / data)
    assert list(find_noise_files(boot / "edge-ser/noise")) == ["kitchen", "train"]


def test_flash_invalid_fat_name(boot, flash, tmp_path):
    shutil.copy(CLIPS / "train.flac", tmp_path / "10:30.flac")
    assert "10:30.flac: invalid name on FAT" in flash(boot, "--noise", tmp_path, status=1).err


def test_flash_bundle_twice(tmp_path, flash):
    bundle = (tmp_path, "--bundle", "--release", "trixie")
    assert "the board's own" in flash(*bundle).out
    flash(*bundle, "--room", "Hall", "--new-password")
    before = read_tree(tmp_path)
    assert "Password: as before" in flash(*bundle).out
    assert read_tree(tmp_path) == before
    assert [path.name for path in tmp_path.iterdir()] == ["edge-ser"]
    assert load_settings(tmp_path / "edge-ser/settings.yaml").room == "Hall"


@pytest.mark.parametrize("has_inventory", [True, False])
def test_flash_keeps_user_files(boot, flash, changed_model, has_inventory):
    directory = boot / "edge-ser"
    flash(boot, "--model", changed_model(seen_speakers=()), "--noise", CLIPS)
    if not has_inventory:  # As release 0.3.1 left it.
        (directory / "FILES").unlink()
    user_files = [
        "notes.txt",
        "results/a.json",
        "noise/credits.csv",
        "wheels/mine.whl",
        "mine.tflite",
    ]
    for name in user_files:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text("mine")
    (boot / "fan").mkdir()
    shutil.copy(CLIPS / "train.flac", boot / "fan/fan.flac")
    flash(boot, "--model", "edge", "--noise", boot / "fan", "--release", "trixie")
    assert [(directory / name).read_text() for name in user_files] == ["mine"] * len(user_files)
    assert not [*directory.glob("model-*"), *directory.glob("bookworm")]
    assert (directory / "noise/kitchen.flac").exists() != has_inventory
    assert load_settings(directory / "settings.yaml").model == "edge"


def test_flash_uncustomised_trixie_card(tmp_path, flash):
    boot = create_trixie_card(tmp_path)
    assert "is ready" in flash(boot).out
    (boot / "user-data").write_text("#cloud-config\n\n  # users:\r\n#hostname: raspberrypi\n")
    (boot / "network-config").write_text("# network:\n")
    output = flash(boot).out
    assert "is ready" not in output
    assert "Imager 2" in output


@pytest.fixture
def study(tmp_path, changed_model):
    """A settings file that names a model, and a certificate that has a private key beside it."""
    (directory := tmp_path / "study").mkdir()
    shutil.copy(changed_model(seen_speakers=()), directory)
    certificate = (Path(__file__).with_name("ca.crt")).read_text()
    key = "-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n-----END PRIVATE KEY-----\n"
    (directory / "ca.pem").write_text(key + certificate)
    (directory / "all.yaml").write_text(
        "model: mine.tflite\nquiet_hours: 22:00-07:00\nretention_days: 30\nweb: {port: 81}\n"
        "mqtt: {host: hub, username: me, password: '007', tls: yes, ca_file: ca.pem}\n"
    )
    return directory / "all.yaml"


def test_flash_settings_file(boot, flash, study):
    assert "hall.local:81" in flash(boot, "--settings", study, "--room", "Home 7").out
    expected, settings = load_settings(study), load_settings(boot / "edge-ser/settings.yaml")
    assert settings == replace(
        expected,
        room="Home 7",
        model=str(boot / f"edge-ser/model-{Model(expected.model).id}.tflite"),
        web=replace(expected.web, host="0.0.0.0"),
        mqtt=replace(expected.mqtt, ca_file=str(next(boot.glob("edge-ser/ca-*.crt")))),
    )
    assert Path(settings.mqtt.ca_file).read_text() == Path(__file__).with_name("ca.crt").read_text()

    before = read_tree(boot)
    flash(boot)
    assert read_tree(boot) == before

    study.write_text("web: {host: 127.0.0.1}\n")
    assert "Address:  none" in flash(boot, "--settings", study).out
    assert load_settings(boot / "edge-ser/settings.yaml") == Settings(room="Home 7")
    assert not [*boot.glob("edge-ser/ca-*"), *boot.glob("edge-ser/model-*")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("ca.pem", None, "ca.pem: No such file"),
        ("ca.pem", "a note", "not a PEM certificate"),
        ("mine.tflite", None, "mine.tflite: No such file"),
        ("all.yaml", None, "all.yaml: No such file"),
        ("all.yaml", "# room: Hall", "no settings"),
        ("all.yaml", "rooom: Hall", "did you mean 'room'"),
    ],
)
def test_flash_invalid_settings_file(boot, flash, study, name, text, message):
    study.with_name(name).unlink()
    if text:
        study.with_name(name).write_text(text)
    assert message in flash(boot, "--settings", study, status=1).err
    assert not (boot / "edge-ser").exists()
