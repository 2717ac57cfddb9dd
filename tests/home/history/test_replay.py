import json
import os
import subprocess
import sys

import pytest
import soundfile

from edge_ser.home.replay import replay
from edge_ser.home.settings import Settings
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.local_time import TimeRange
from tests.home.history.files import RELEASE_0_3, RELEASE_0_4, install_release

from ..samples import RATED, SENTENCE, parse_json_lines, read_records


def test_replay_matches_predict(cli, speech_file, tmp_path):
    variables = os.environ | {"EDGE_SER_DATA_DIR": str(tmp_path / "data")}
    events = parse_json_lines(cli("listen", "--input", speech_file, "--json", env=variables))
    segments = parse_json_lines(cli("predict", speech_file, "--segments", "--json"))
    keys = "start_s", "end_s", "label", "confidence", "scores"
    assert len(events) >= 4
    assert [[e[key] for key in keys] for e in events] == [[s[k] for k in keys] for s in segments]
    assert not list(tmp_path.iterdir())


def test_replay_stored_at_start_time(cli, speech_file, data_directory, recognizer, berlin_timezone):
    data = "--json", "--data-dir", data_directory.path
    events = parse_json_lines(
        cli("listen", "--input", speech_file, "--start", "2027-07-01T12:00", *data)
    )
    assert parse_json_lines(cli("history", *data)) == events
    assert events[0]["time"] == f"2027-07-01T12:00:{events[0]['start_s']:06.3f}+02:00"
    assert (events[0]["model"], events[0]["calibration"]) == (recognizer.model.id, None)
    assert not any(
        path.stat().st_mode & 0o077
        for path in (data_directory.path, *data_directory.path.iterdir())
    )


def test_replay_repeated_with_start(speech_file, data_directory, history, tmp_path):
    def replay_file(path, **settings):
        return list(replay(path, 1_800_000_000_000, Settings(**settings), data_directory))

    first = replay_file(speech_file)
    day = history("--daily", "--json").stdout
    history("--backup", tmp_path / "backup")
    replay_file(speech_file)
    history("--restore", tmp_path / "backup")
    assert len(read_records(data_directory)) == len(first)
    assert history("--daily", "--json").stdout == day

    rated = replay_file(speech_file, model=str(RATED))
    assert [record.attributes for record in read_records(data_directory)] == [
        one.attributes for one in rated
    ]
    assert (
        parse_json_lines(history("--daily", "--json"))[0]["listening_s"]
        == json.loads(day)["listening_s"]
    )
    added = replay_file(SENTENCE.with_name("train.flac"))
    assert len(read_records(data_directory)) == len(rated) + len(added) > len(rated)


@pytest.mark.parametrize(("suffix", "length_at"), [("wav", 40), ("flac", 22)])
def test_replay_unknown_duration(speech_file, tmp_path, suffix, length_at):
    samples, rate_hz = soundfile.read(speech_file)
    soundfile.write(path := tmp_path / f"piped.{suffix}", samples, rate_hz)
    with path.open("r+b") as file:
        file.seek(length_at)
        file.write(bytes(4))
    before_ms = get_time_ms()
    origin_ms = next(replay(path, None, Settings(), None)).session.origin_ms
    assert before_ms <= origin_ms + round(1000 * len(samples) / rate_hz) <= get_time_ms()


def test_replay_invalid_recording(cli, tmp_path):
    (tmp_path / "notes.wav").write_text("no audio")
    (line,) = cli("listen", "--input", tmp_path / "notes.wav", status=1).stderr.splitlines()
    assert "notes.wav" in line


@pytest.mark.parametrize("command", ["listen", "history"])
def test_commands_without_portaudio(speech_file, data_directory, command):
    arguments = [
        command,
        "--data-dir",
        data_directory.path,
        *(["--input", speech_file] * (command == "listen")),
    ]
    script = "import sys; sys.modules['sounddevice'] = None; import edge_ser.__main__"
    assert subprocess.run([sys.executable, "-c", script, *arguments]).returncode == 0


def run_replay(directory, start_ms=None, **settings):
    return list(replay(SENTENCE, start_ms, Settings(**settings), directory))


def test_replay_repeated_without_start(data_directory, history, tmp_path):
    run_replay(data_directory)
    history("--backup", tmp_path / "backup")
    records = run_replay(data_directory)
    history("--restore", tmp_path / "backup")
    assert [record.key for record in read_records(data_directory)] == [one.key for one in records]


def test_replay_backup_of_other_model(data_directory, history, tmp_path):
    run_replay(data_directory, 1_800_000_000_000, model=str(RATED))
    history("--backup", tmp_path / "backup")
    records = run_replay(data_directory, 1_800_000_000_000)
    assert history("--restore", tmp_path / "backup").stdout == "Events restored: 0.\n"
    assert [record.key for record in read_records(data_directory)] == [one.key for one in records]


@pytest.mark.parametrize("release", [RELEASE_0_3, RELEASE_0_4], ids=lambda path: path.name)
def test_replay_replaces_earlier_release(data_directory, history, release):
    install_release(release, data_directory)
    session = next(one.session for one in read_records(data_directory) if len(one.scores) > 2)
    records = run_replay(data_directory, session.origin_ms, room=session.room)
    history("--restore", release / "backup.sqlite3")
    replayed = TimeRange(session.origin_ms, records[-1].end_ms)
    stored = [one.key for one in read_records(data_directory) if replayed.contains(one.start_ms)]
    assert stored == [record.key for record in records]
