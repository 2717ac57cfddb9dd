"""The installer's way back to a release that reads an earlier format."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from edge_ser.home.history.database.upgrade import list_snapshots
from edge_ser.home.history.erasure import erase
from edge_ser.home.history.recovery.fallback import restore_snapshot
from edge_ser.home.history.sessions import correct_clock
from edge_ser.home.history.store import open_history
from edge_ser.home.people.renaming import rename_person
from edge_ser.home.system.local_time import ALL_TIME, DAY_MS, parse_range
from edge_ser_deploy.payload import BOARD_FILES

from ..samples import read_records, store_events
from .files import (
    RELEASE_0_1,
    RELEASE_0_3,
    RELEASE_0_4,
    damage_table,
    find_files_with,
    install_release,
    run_query,
)

LAYOUT = (
    "SELECT sql, user_version FROM sqlite_schema, pragma_user_version "
    "WHERE name NOT LIKE '%fallback_fields' ORDER BY sql"
)


def read_core_fields(data_directory):
    return [
        (one.range, one.label, one.scores, one.session.room) for one in read_records(data_directory)
    ]


@pytest.mark.parametrize("release", [RELEASE_0_1, RELEASE_0_3], ids=lambda path: path.name)
def test_restore_snapshot_keeps_later_events(data_directory, release):
    install_release(release, data_directory)
    layout = run_query(data_directory.history, LAYOUT)
    laughter = 9, "no_speech", 1, {"sound": "laughter"}
    store_events(data_directory, "2027-01-04T10:00", (0, "angry", 2, {"speaker": "Ann"}), laughter)
    erase(data_directory, read_records(data_directory)[0].range)
    expected = read_core_fields(data_directory)

    assert restore_snapshot(data_directory) == 2
    assert not list_snapshots(data_directory)
    assert run_query(data_directory.history, LAYOUT) == layout
    assert run_query(data_directory.history, "PRAGMA journal_mode") == [("wal",)]
    assert run_query(data_directory.history, "SELECT sum(events) FROM totals") == [
        (len(expected) - 1,)
    ]
    assert restore_snapshot(data_directory) == 0
    assert read_core_fields(data_directory) == expected  # This upgrades it again.
    with open_history(data_directory) as history:
        today = [parse_range("2027-01-04", "2027-01-04")]
        assert history.read_totals(today)[0].speech_ms == {"angry": 2000}
        assert history.sum_listening_ms(today) == [3_600_000]


def test_restore_snapshot_corrected_clock(data_directory):
    install_release(RELEASE_0_3, data_directory)
    with open_history(data_directory) as history:
        session = next(iter(history.read_sessions().values()))
        history.execute("UPDATE sources SET boot_id = 'boot' WHERE id = ?", [session.id])
        correct_clock(history.connection, "boot", session.origin_ms + DAY_MS, is_final=True)
    expected = read_core_fields(data_directory)
    restore_snapshot(data_directory)
    assert read_core_fields(data_directory) == expected


def test_restore_snapshot_damaged_history(data_directory):
    install_release(RELEASE_0_3, data_directory)
    store_events(data_directory, "2027-01-04T10:00", (0,))
    expected = read_core_fields(data_directory)
    damage_table(data_directory.history, "spans")
    restore_snapshot(data_directory)
    assert read_core_fields(data_directory) == expected


@pytest.mark.parametrize(("current", "version"), [("new", 1), ("old", 3)])
def test_installer_restores_snapshot_before_activation(data_directory, tmp_path, current, version):
    """Its own functions, with stand-ins for systemd and the change of user."""
    install_release(RELEASE_0_3, data_directory)
    store_events(data_directory, "2027-01-04T10:00", (0,))
    opt = tmp_path / "opt"
    for name in "old", "new":
        (opt / name / "bin").mkdir(parents=True)
    # Without -I, so that it finds this checkout.
    (opt / "new/bin/python").write_text(f'#!/bin/sh\nshift; exec "{sys.executable}" "$@"')
    (opt / "new/bin/python").chmod(0o755)
    (opt / "current").symlink_to(opt / current)
    (opt / "fallback").symlink_to(opt / "old")
    installer = (BOARD_FILES / "install.sh").read_text()
    functions = re.findall(r"(?ms)^(?:fall_back_if_switching|restore_snapshot)\(\).*?^}", installer)
    script = [
        "set -Eeuo pipefail; shopt -s nullglob; opt=$1 data=$2 etc=$1",
        'say() { :; }; sync() { :; }; has_systemd() { :; }; systemctl() { echo "$1"; }',
        'setpriv() { "${@:4}" && echo restored; }; activate() { echo "activate ${1##*/}"; }',
        *functions,
        "fall_back_if_switching",
    ]
    command = "bash", "-c", "\n".join(script), "-", opt, data_directory.path
    steps = subprocess.check_output(command, text=True, cwd=Path(__file__).parents[3]).splitlines()
    assert steps == ["stop", "restored"] * (current == "new") + ["activate old"]
    state = "SELECT count(*), user_version FROM events, pragma_user_version"
    assert run_query(data_directory.history, state) == [(13, version)]


LATER_EVENTS = (
    (0, "angry", 2, {"speaker": "Annika", "level_dbfs": -30.0, "mark": "wrong"}),
    (9, "neutral", 1, {"speaker": "other", "sound": "laughter", "media_playing": True}),
)


@pytest.mark.parametrize("release", [RELEASE_0_1, RELEASE_0_3, RELEASE_0_4], ids=lambda p: p.name)
def test_restore_snapshot_keeps_speakers_and_sounds(data_directory, history, release):
    install_release(release, data_directory)
    store_events(data_directory, "2027-01-04T10:00", *LATER_EVENTS, attributes=("dominance",))
    expected = history("--json").stdout
    restore_snapshot(data_directory)
    assert history("--json").stdout == expected


def test_restore_snapshot_format_2_has_current_names(data_directory):
    install_release(RELEASE_0_4, data_directory)
    layout = run_query(data_directory.history, LAYOUT)
    store_events(data_directory, "2027-01-04T10:00", *LATER_EVENTS)
    rename_person(data_directory, "Jhon", "John")
    restore_snapshot(data_directory)
    assert run_query(data_directory.history, LAYOUT) == layout
    counts = "SELECT speaker, sum(events) FROM totals JOIN series ON id = series GROUP BY 1"
    assert run_query(data_directory.history, counts) == [
        *(("", 4), ("Annika", 1), ("John", 2), ("ZOË", 8), ("other", 3))
    ]
    assert not (data_directory.path / "corrections.json").exists()


def test_erase_speaker_after_fallback_to_format_1(data_directory):
    install_release(RELEASE_0_3, data_directory)
    store_events(data_directory, "2027-01-04T10:00", *LATER_EVENTS)
    restore_snapshot(data_directory)
    assert erase(data_directory, ALL_TIME, "annika") == 1
    assert not find_files_with("Annika", data_directory.path)
