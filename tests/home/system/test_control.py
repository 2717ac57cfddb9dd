import pytest

from edge_ser.errors import EdgeSerError
from edge_ser.home.system import control


@pytest.fixture
def directory(data_directory):
    data_directory.create()
    with control.serve_commands(data_directory, {"look_up": lambda key: {"a": 1}[key]}):
        yield data_directory


def test_send_command_result(directory):
    assert control.send_command(directory, "look_up", "a") == 1


@pytest.mark.parametrize("request_values", [["unknown"], ["look_up", "a", "b"]])
def test_send_command_version_mismatch(directory, request_values):
    with pytest.raises(EdgeSerError, match="another version"):
        control.send_command(directory, *request_values)


def test_send_command_handler_exception_is_logged(directory, caplog):
    with pytest.raises(EdgeSerError, match="look_up raised KeyError"):
        control.send_command(directory, "look_up", "b")
    assert "Traceback" in caplog.text
