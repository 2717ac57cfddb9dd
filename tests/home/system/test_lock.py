import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from edge_ser.commands.cli import main
from edge_ser.home.state import load_state
from edge_ser.home.system import control
from edge_ser.home.system.lock import is_locked, lock_directory

from ..harness import TIMEOUT_S, kill_process, wait_until


def start_command(*arguments):
    command = sys.executable, "-m", "edge_ser", *arguments
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_lock_concurrent_listeners(service_factory):
    service = service_factory(web={"enabled": False})
    processes = [start_command("listen", *service.options) for _ in range(2)]
    try:
        (refused,) = wait_until(lambda: [process for process in processes if process.poll()])
        assert "a listener uses it" in refused.stderr.read()
        assert sum(process.poll() is None for process in processes) == 1
    finally:
        for process in processes:
            kill_process(process)


def test_mute_waits_for_starting_listener(data_directory, monkeypatch):
    def record_poll(directory):
        has_polled.set()
        return is_locked(directory)

    has_polled, requests = threading.Event(), []
    monkeypatch.setattr(control, "is_locked", record_poll)
    with ThreadPoolExecutor() as pool, lock_directory(data_directory):
        exit_code = pool.submit(main, ["listen", "--mute", "--data-dir", str(data_directory.path)])
        assert has_polled.wait(TIMEOUT_S)
        with control.serve_commands(data_directory, {"mute": lambda muted: requests.append(muted)}):
            assert exit_code.result(TIMEOUT_S) == 0
    assert requests == [True]
    assert not load_state(data_directory).muted  # The listener saves it, and not the command.
