"""The units, scripts, locks and wheel that `flash` copies to the board."""

import io
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from edge_ser_deploy.emulation.systems import require_programs, run_command
from edge_ser_deploy.own_wheel import build_own_wheel
from edge_ser_deploy.payload import BOARD_FILES
from edge_ser_deploy.releases import read_lock
from edge_ser_deploy.relock import TARGETS, export_wheel_lock

from .cards import create_trixie_card

PROJECT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["edge-ser.service", "edge-ser-install.service"])
def test_unit_is_valid(tmp_path, name):
    require_programs("systemd-analyze")
    # It insists that the program exists, which it does only on a board.
    unit = (BOARD_FILES / name).read_text().replace("/opt/edge-ser/current/bin/edge-ser", "true")
    (tmp_path / name).write_text(unit)
    command = ["systemd-analyze", "verify", "--recursive-errors=no", tmp_path / name]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_unit_exposure_level():
    require_programs("systemd-analyze")
    report = run_command(
        "systemd-analyze", "security", "--offline=true", BOARD_FILES / "edge-ser.service"
    )
    assert float(re.search(r"Overall exposure level.*: ([\d.]+)", report)[1]) <= 3.0


def test_scripts_pass_shellcheck():
    require_programs("shellcheck")
    scripts = [*BOARD_FILES.parent.rglob("*.sh"), *(PROJECT / n for n in ("uv", "test", ".ci/run"))]
    result = subprocess.run(["shellcheck", *scripts], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("release", TARGETS, ids=lambda release: release.wheel_lock.stem)
def test_wheel_lock_matches_uv_lock(release):
    expected = export_wheel_lock(release, PROJECT)
    assert read_lock(release.wheel_lock) == expected, "run python -m edge_ser_deploy.relock"


def test_build_own_wheel_reproducible():
    first = build_own_wheel()
    with zipfile.ZipFile(io.BytesIO(first[1])) as wheel:
        assert {info.date_time for info in wheel.infolist()} == {(1980, 1, 1, 0, 0, 0)}
    assert build_own_wheel() == first


def test_flash_from_installed_wheel(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "runs", "tests")
    shutil.copytree(PROJECT, source, ignore=ignored)
    run_command(
        sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, source
    )
    boot = create_trixie_card(tmp_path / "boot")
    flash = f"import sys; sys.path.insert(0, {str(site)!r}); import edge_ser.__main__"
    run_command(sys.executable, "-I", "-c", flash, "flash", boot)

    name, from_checkout = build_own_wheel()
    (tmp_path / name).write_bytes(from_checkout)
    board_wheel = zipfile.ZipFile(boot / "edge-ser/wheels" / name)
    assert board_wheel.namelist() == zipfile.ZipFile(tmp_path / name).namelist()
    assert b"Requires-Dist: pip" in board_wheel.read(
        name.replace("-py3-none-any.whl", ".dist-info/METADATA")
    )


@pytest.mark.parametrize("command", ["train", "convert", "study"])
def test_board_wheel_excludes_trainer(tmp_path, command):
    with zipfile.ZipFile(io.BytesIO(build_own_wheel()[1])) as wheel:
        wheel.extractall(tmp_path)
    assert not [*tmp_path.glob("edge_ser_train"), *tmp_path.glob("edge_ser_convert")]
    # Without `site`, the packages that are installed here for development stay out of reach.
    argv = [sys.executable, "-E", "-S", "-m", "edge_ser", command, "edge"]
    result = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert "desktop" in line
    assert result.returncode == 1
