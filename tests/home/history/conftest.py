from types import SimpleNamespace

import pytest

from edge_ser.commands.cli import main


@pytest.fixture(autouse=True)
def local_timezone(berlin_timezone):
    pass


@pytest.fixture
def history(data_directory, capsys):
    """`edge-ser history`, in this process."""

    def run(*arguments, status=0, data_directory=data_directory):
        assert (
            main(["history", "--data-dir", str(data_directory.path), *map(str, arguments)])
            == status
        )
        output = capsys.readouterr()
        return SimpleNamespace(stdout=output.out, stderr=output.err)

    return run
