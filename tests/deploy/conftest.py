import dataclasses
import os

import pytest

from edge_ser.commands.cli import main
from edge_ser.inference.model import SHIPPED_MODELS
from edge_ser.inference.model_file import ModelFile
from edge_ser_deploy import own_wheel
from edge_ser_deploy.emulation.systems import MissingToolError


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A missing tool skips a test, except in CI, where it would hide that nothing ran."""
    if (
        call.excinfo
        and call.excinfo.errisinstance(MissingToolError)
        and os.environ.get("CI") != "true"
    ):
        with pytest.raises(pytest.skip.Exception) as skip:
            pytest.skip(str(call.excinfo.value))
        call.excinfo = skip
    return (yield)


@pytest.fixture(scope="session")
def changed_model(tmp_path_factory):
    """Creates a copy of the edge model with the given changes to its metadata."""

    def create_model(**changes):
        file = ModelFile.from_bytes(SHIPPED_MODELS["edge"].read_bytes())
        changed = dataclasses.replace(file.metadata, **changes)
        path = tmp_path_factory.mktemp("model") / "mine.tflite"
        path.write_bytes(ModelFile(file.network, changed).to_bytes())
        return path

    return create_model


@pytest.fixture
def flash_next_version(monkeypatch):
    """Runs `flash` as a version of the package in which one module has one more line."""

    def run_flash(module, line, *argv):
        files = dict(own_wheel._read_package_files())
        files[module] += f"\n{line}\n".encode()
        monkeypatch.setattr(own_wheel, "_read_package_files", files.items)
        assert main(["flash", *map(str, argv)]) == 0

    return run_flash
