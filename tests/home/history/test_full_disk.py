"""On a real, small file system. Each scenario runs in a process with its own mounts."""

import errno
import subprocess
import sys
from pathlib import Path

import pytest

from edge_ser.commands.cli import main
from edge_ser.home.health import HealthStatus
from edge_ser.home.history.database import HistoryError
from edge_ser.home.history.database.reserve import allocate_reserve
from edge_ser.home.history.recorder import Recorder
from edge_ser.home.history.store import read_history
from edge_ser.home.system.clock import Clock, get_time_ms
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import ALL_TIME

from ..samples import make_record, make_session, store_events
from .files import RELEASE_0_3, find_files_with, install_release, run_query

MODULE = "tests.home.history.test_full_disk"
UNSHARE = "unshare", "--map-root-user", "--mount"


def fill_disk(data_directory):
    with (data_directory.path.parent / "filler").open("ab", buffering=0) as file:
        try:
            while True:
                file.write(bytes(4096))
        except OSError as error:
            assert error.errno == errno.ENOSPC


def make_read_only(data_directory):
    subprocess.run(["mount", "-o", "remount,ro,bind", data_directory.path.parent], check=True)


def run_history(data_directory, *arguments):
    assert main(["history", "--data-dir", str(data_directory.path), *map(str, arguments)]) == 0


def count_events(data_directory):
    with read_history(data_directory) as opened:
        return opened.count_events(ALL_TIME)


def check_reading(data_directory, events):
    backup = data_directory.path.parents[1] / "backup"
    for arguments in [], ["--csv"], ["--daily"], ["--backup", backup]:
        run_history(data_directory, *arguments)
    assert count_events(data_directory) == events
    assert run_query(backup, "SELECT count(*) FROM events") == [(events,)]


def check_erasing(data_directory):
    run_history(data_directory, "--erase", "--yes", "--from", "2027-01-04", "--to", "2027-01-04")
    assert count_events(data_directory) == 1
    assert not find_files_with("secret", data_directory.path)


def store_two_days(data_directory):
    store_events(data_directory, "2027-01-04", *((n, "secret", 1) for n in range(5000)))
    store_events(data_directory, "2027-01-05", (0,))


def check_full(data_directory):
    store_two_days(data_directory)
    fill_disk(data_directory)
    check_reading(data_directory, 5001)
    check_erasing(data_directory)


def check_full_with_listener(data_directory):
    store_two_days(data_directory)
    recorder = Recorder(data_directory, Clock(), HealthStatus())
    fill_disk(data_directory)
    check_reading(data_directory, 5001)
    check_erasing(data_directory)
    recorder.add(make_record(make_session(get_time_ms()), 0))
    assert count_events(data_directory) == 2


def check_full_before_upgrade(data_directory):
    install_release(RELEASE_0_3, data_directory)
    fill_disk(data_directory)
    check_reading(data_directory, 12)
    run_history(data_directory, "--erase", "--yes", "--from", "2026-12-03", "--to", "2026-12-03")
    assert count_events(data_directory) == 6


def check_too_full_for_upgrade(data_directory):
    install_release(RELEASE_0_3, data_directory)
    run_query(data_directory.history, "CREATE TABLE padding AS SELECT zeroblob(9500000)")
    with pytest.raises(HistoryError, match="needs 43 MB of free space"):
        store_events(data_directory, "2027-01-04", (0,))
    assert count_events(data_directory) == 12


def check_full_at_close(data_directory):
    recorder, session = (
        Recorder(data_directory, Clock(), HealthStatus()),
        make_session(get_time_ms(), tuple("abcdefg")),
    )
    fill_disk(data_directory)
    for start_s in range(10_000):
        recorder.add(make_record(session, start_s))
    assert len(recorder.pending) == 10_000
    recorder.close()
    assert count_events(data_directory) == 10_000


def check_read_only(data_directory):
    store_two_days(data_directory)
    allocate_reserve(data_directory)
    make_read_only(data_directory)
    check_reading(data_directory, 5001)


def check_read_only_after_crash(data_directory):
    script = (
        f"import os, sys; from {MODULE} import *; "
        "directory = DataDirectory(Path(sys.argv[1])); "
        "recorder = Recorder(directory, Clock(), HealthStatus()); "
        "store_events(directory, '2027-01-04', (0,)); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, data_directory.path], check=True)
    assert Path(f"{data_directory.history}-wal").stat().st_size
    Path(f"{data_directory.history}-shm").unlink()
    make_read_only(data_directory)
    check_reading(data_directory, 1)


@pytest.mark.parametrize(
    "scenario",
    [
        *(check_full, check_full_with_listener, check_full_before_upgrade, check_full_at_close),
        *(check_too_full_for_upgrade, check_read_only, check_read_only_after_crash),
    ],
)
def test_history_on_constrained_disk(scenario, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(" ".join([*UNSHARE, "true"]), shell=True).returncode:
        pytest.skip("this system allows no private mounts")
    command = *UNSHARE, sys.executable, "-m", MODULE, scenario.__name__, disk
    process = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


if __name__ == "__main__":
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "disk", sys.argv[2]], check=True)
    globals()[sys.argv[1]](DataDirectory(Path(sys.argv[2], "data")))
