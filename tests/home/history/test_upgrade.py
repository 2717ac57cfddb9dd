"""What releases 0.1, 0.3.1 and 0.4.0 stored, checked against their own exports of it."""

import csv
import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from edge_ser import Calibration
from edge_ser.home.history.database import HistoryError, migrations
from edge_ser.home.history.database.upgrade import list_snapshots
from edge_ser.home.people.roster import list_people
from edge_ser.home.settings import MqttSettings, Settings, WebSettings, load_settings
from edge_ser.home.state import State, load_state
from tests.home.harness import wait_until

from ..samples import SENTENCE, parse_json_lines, read_records, store_events
from .files import RELEASE_0_1, RELEASE_0_3, RELEASE_0_4, install_release, run_query

CALIBRATION = "calibration-db691230-1.json"

each_release = pytest.mark.parametrize(
    "release", [RELEASE_0_1, RELEASE_0_3, RELEASE_0_4], ids=lambda p: p.name
)


def read_json_lines(path):
    return list(map(json.loads, merge_spellings(path.read_text()).splitlines()))


def merge_spellings(text):
    return text.replace("zoë", "ZOË")


def parse_csv(text):
    """The rows of a CSV, with numbers as numbers, however they are spelt."""

    def parse_cell(cell):
        try:
            return float(cell)
        except ValueError:
            return cell

    return [{key: parse_cell(row[key]) for key in row} for row in csv.DictReader(text.splitlines())]


def assert_extends(new_rows, old_rows):
    """The same rows, which may have gained fields."""
    assert [
        {key: new[key] for key in old} for new, old in zip(new_rows, old_rows, strict=True)
    ] == old_rows


@each_release
def test_migrate_preserves_exports(history, data_directory, release):
    def check():
        assert_extends(
            parse_json_lines(history("--json")), read_json_lines(release / "events.jsonl")
        )
        assert_extends(
            parse_json_lines(history("--daily", "--json")), read_json_lines(release / "days.jsonl")
        )
        assert_extends(
            parse_csv(history("--csv").stdout),
            parse_csv(merge_spellings((release / "events.csv").read_text())),
        )

    install_release(release, data_directory)
    check()
    assert (
        data_directory.history.read_bytes() == (release / data_directory.history.name).read_bytes()
    )
    events = run_query(data_directory.history, "SELECT * FROM events")

    read_records(data_directory)  # It opens for writing.
    assert run_query(data_directory.history, "PRAGMA user_version") == [
        (migrations.FORMAT_VERSION,)
    ]
    check()
    (snapshot,) = list_snapshots(data_directory)
    assert run_query(snapshot, "SELECT * FROM events") == events
    assert not snapshot.stat().st_mode & 0o077


@pytest.mark.parametrize(("release", "count"), [(RELEASE_0_1, 3), (RELEASE_0_3, 6)])
def test_restore_old_backup(history, tmp_path, release, count):
    backup = shutil.copy(release / "backup.sqlite3", tmp_path / "backup")
    history("--restore", backup)
    assert_extends(
        parse_json_lines(history("--json")), read_json_lines(release / "events.jsonl")[:count]
    )
    assert backup.read_bytes() == (release / "backup.sqlite3").read_bytes()


def test_migrate_failure_rolls_back(data_directory, monkeypatch):
    install_release(RELEASE_0_3, data_directory)
    with monkeypatch.context() as patch, pytest.raises(HistoryError):
        *earlier, last = migrations.MIGRATIONS
        patch.setattr(migrations, "MIGRATIONS", (*earlier, f"{last} SELECT * FROM missing;"))
        read_records(data_directory)
    assert (
        data_directory.history.read_bytes()
        == (RELEASE_0_3 / data_directory.history.name).read_bytes()
    )
    assert len(read_records(data_directory)) == 12


def test_migrate_blocked_by_old_listener(data_directory, history):
    install_release(RELEASE_0_3, data_directory)
    with closing(sqlite3.connect(data_directory.history)) as listener:
        listener.execute("SELECT * FROM events").fetchall()
        assert len(parse_json_lines(history("--json"))) == 12
        with pytest.raises(HistoryError, match="earlier release's listener"):
            read_records(data_directory)
    assert run_query(data_directory.history, "PRAGMA user_version") == [(1,)]


@pytest.mark.parametrize(("release", "count"), [(None, 4), (RELEASE_0_3, 16)])
def test_migrate_concurrent_connections(data_directory, release, count):
    if release:
        install_release(release, data_directory)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: store_events(data_directory, "2027-01-04", (0,)), range(4)))
    assert len(read_records(data_directory)) == count


def test_calibration_release_0_3():
    (path,) = RELEASE_0_3.glob("calibration-*")
    assert (
        Calibration.from_json(path.read_bytes()).id
        == read_json_lines(RELEASE_0_3 / "events.jsonl")[6]["calibration"]
    )


def test_settings_state_and_calibration_release_0_1(data_directory):
    shutil.copytree(RELEASE_0_1, data_directory.path)
    assert load_settings(RELEASE_0_1 / "settings.yaml") == Settings(
        room="Küche",
        microphone="vmic",
        quiet_hours="03:00-03:01",
        retention_days=36_500,
        web=WebSettings(port=8738, names=("mood.example.org",)),
        mqtt=MqttSettings(discovery_prefix="house"),
    )
    assert load_state(data_directory) == State(muted=True, installation="c346e5bd47e1880d")
    calibration = Calibration.from_json((RELEASE_0_1 / CALIBRATION).read_bytes())
    assert calibration.id == read_json_lines(RELEASE_0_1 / "events.jsonl")[-1]["calibration"]


def test_listener_outdated_calibration(service_factory, microphone, other_model, cli, speech_file):
    service = service_factory(model=str(other_model))
    shutil.copytree(RELEASE_0_1, service.data, ignore=shutil.ignore_patterns("state.json"))
    service.start().wait_until_listening()
    microphone.play(SENTENCE)
    assert wait_until(lambda: service.events)[0]["calibration"] is None

    doctor = {
        row["check"]: row for row in parse_json_lines(cli("doctor", "--json", *service.options))
    }
    assert doctor["model"]["verdict"] == "warn"
    for text in "".join(service.log), service.request("/manage").text, doctor["model"]["detail"]:
        assert "The model has changed" in text
        assert "Calibrate again" in text
    assert "Calibrate again" in service.request("/").text
    assert service.request("/health").status == 200

    cli("calibrate", speech_file, *service.options)
    assert "Calibrate again" not in service.request("/manage").text
    assert (service.data / CALIBRATION).read_bytes() == (RELEASE_0_1 / CALIBRATION).read_bytes()


def test_migrate_merges_spellings_into_one_person(data_directory):
    shutil.copytree(RELEASE_0_4, data_directory.path)
    before = list_people(data_directory)
    assert [person[1:] for person in before] == [
        ("Jhon", "Jhon", False, 2),
        ("ZOË", "ZOË", True, 8),
    ]
    read_records(data_directory)  # This opens it for writing.
    assert list_people(data_directory) == before
