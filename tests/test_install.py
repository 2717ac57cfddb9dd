"""The product from a fresh install, outside the checkout."""

import json
import zipfile

import pytest
from packaging.metadata import Metadata

from deploy.cards import create_trixie_card, parse_password
from edge_ser import Recognizer
from edge_ser.audio import EXAMPLE
from installs import ROOT, get_git_url, install_in_venv, run_uv

PACKAGES = "edge_ser", "train/edge_ser_train", "convert/edge_ser_convert", "deploy/edge_ser_deploy"
TINY_RECIPE = "augmentation: {rooms: 1}\nfitting: {steps: 10, batch_size: 4}"
FETCH_THE_PAGE = """
from pathlib import Path
from edge_ser.home.listener import Listener
from edge_ser.home.settings import Settings
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.web.access.tokens import load_or_create_token
from edge_ser.home.web.app import create_app

directory = DataDirectory(Path("data"))
client = create_app(Listener(Settings(), directory, print)).test_client()
client.get(f"/login?token={load_or_create_token(directory)}")
print(*(client.get(path).status_code for path in ("/", "/static/page.css", "/static/page.js")))
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    run_uv("build", "--out-dir", directory, ROOT)
    return next(directory.glob("*.whl"))


def assert_both_models_predict(run, tolerance):
    for model, option in ("full", ()), ("edge", ("--model", "edge")):
        result = run("predict", EXAMPLE, "--json", *option)
        assert result.stderr == ""
        expected = Recognizer(model).predict_file(EXAMPLE).scores
        assert json.loads(result.stdout)["scores"] == pytest.approx(expected, abs=tolerance)


def test_wheel_contains_package_data(wheel):
    """Models, templates, recipes, shipped runs and the board's files are no Python modules."""
    expected = {
        path.relative_to((ROOT / package).parent).as_posix()
        for package in PACKAGES
        for path in (ROOT / package).rglob("[!.]*")
        if path.is_file() and path.suffix != ".pyc"
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_install_from_wheel(wheel, tmp_path, two_speakers):
    run = install_in_venv(tmp_path, wheel)
    assert_both_models_predict(run, 0.01)
    assert "macro_f1" in run("evaluate", two_speakers, "--snr", 10).stdout
    assert "[train]" in run("train", "edge", "--data", two_speakers, "--out", "r", status=1).stderr
    assert "[plot]" in run("explain", EXAMPLE, status=1).stderr
    assert run("-c", FETCH_THE_PAGE, program="python").stdout == "200 200 200\n"

    assert parse_password(run("flash", create_trixie_card(tmp_path / "boot")).stdout)
    with zipfile.ZipFile(next(tmp_path.glob("boot/edge-ser/wheels/edge_ser-*"))) as board_wheel:
        names = set(board_wheel.namelist())
    with zipfile.ZipFile(wheel) as archive:
        assert names >= {name for name in archive.namelist() if name.startswith("edge_ser/")}


def test_install_from_git_url(tmp_path):
    run = install_in_venv(tmp_path, get_git_url())
    for model in "full", "edge":
        assert json.loads(run("predict", EXAMPLE, "--json", "--model", model).stdout)["scores"]
    assert json.loads(run("predict", EXAMPLE, "--json").stdout)["label"] == "neutral"
    assert run("-c", FETCH_THE_PAGE, program="python").stdout == "200 200 200\n"
    assert parse_password(run("flash", create_trixie_card(tmp_path / "boot")).stdout)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_install_labels_real_speech(source, wheel, data, tmp_path):
    run = install_in_venv(tmp_path, wheel if source == "wheel" else get_git_url())
    result = run("predict", data / "emodb/03a01Wa.flac", "--json")
    assert json.loads(result.stdout)["label"] == "angry"


def test_install_with_train_extra(wheel, tmp_path, two_speakers):
    """The newest libraries, without the lock, as a user gets them."""
    run = install_in_venv(tmp_path, f"edge-ser[train] @ {wheel.as_uri()}")
    (tmp_path / "recipe.yaml").write_text(TINY_RECIPE)
    run("train", "recipe.yaml", "--data", two_speakers, "--out", "run")
    run("convert", "run", "--out", "mine.tflite")
    assert json.loads(run("predict", EXAMPLE, "--json", "--model", "mine.tflite").stdout)["scores"]


def test_wheel_requires_python(wheel):
    """pip refuses 3.15 with this range, instead of reporting a missing LiteRT wheel."""
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
        supported = Metadata.from_email(archive.read(name)).requires_python
    assert list(supported.filter(["3.10", "3.11", "3.14", "3.15"])) == ["3.11", "3.14"]
