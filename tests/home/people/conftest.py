from types import SimpleNamespace

import pytest

from edge_ser.commands.cli import main
from edge_ser.commands.home.editing import RemoteListener
from edge_ser.home.people.editor import HouseholdEditor


@pytest.fixture
def editor(data_directory):
    return HouseholdEditor(data_directory, RemoteListener(data_directory))


@pytest.fixture
def command(data_directory, capsys):
    """Runs `edge-ser` in this process, on `data_directory`."""

    def run(*arguments, status=0, directory=data_directory):
        assert main([*map(str, arguments), "--data-dir", str(directory.path)]) == status
        output = capsys.readouterr()
        return SimpleNamespace(stdout=output.out, stderr=output.err)

    return run
