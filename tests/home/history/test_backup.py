import pytest

from edge_ser.home.history.database import rows as rows_module
from edge_ser.home.history.recovery.restore import restore_backup
from edge_ser.home.system.data_directory import DataDirectory

from ..samples import parse_json_lines, read_records, store_events
from .files import RELEASE_0_3, damage_bytes, damage_table, install_release, run_query


def test_restore_adds_missing_events(data_directory, history, tmp_path):
    store_events(data_directory, "2027-01-04T10:00", (0,), (900, "angry"))
    backup, before = tmp_path / "backup?.db", history("--daily", "--json").stdout
    history("--backup", backup)
    assert not backup.stat().st_mode & 0o077
    assert "exists already" in history("--backup", backup, status=1).stderr

    history("--erase", "--from", "2027-01-04T10:10", "--to", "2027-01-04T10:20", "--yes")
    store_events(data_directory, "2027-01-05T10:00", (0,))
    assert history("--restore", backup, "--include-erased").stdout == "Events restored: 1.\n"
    assert history("--restore", backup).stdout == "Events restored: 0.\n"
    assert history("--daily", "--json").stdout.startswith(before)
    assert len(read_records(data_directory)) == 3

    history("--restore", backup, data_directory=DataDirectory(tmp_path / "new"))
    assert read_records(DataDirectory(tmp_path / "new")) == read_records(data_directory)[:2]


def test_restore_damaged_backup_and_history(data_directory, history, tmp_path):
    store_events(data_directory, "2027-01-04", *((3 * number,) for number in range(500)))
    backup, cut = tmp_path / "backup.db", tmp_path / "cut.db"
    history("--backup", backup)
    cut.write_bytes(backup.read_bytes()[:10_000])
    assert "cut.db: damaged" in history("--restore", cut, status=1).stderr

    data_directory.history.write_bytes(b"rubbish" * 1000)
    assert "--restore" in history(status=1).stderr
    history("--restore", backup)
    assert len(read_records(data_directory)) == 500
    assert [file.read_bytes() for file in data_directory.path.glob("damaged-*")] == [
        b"rubbish" * 1000
    ]


@pytest.mark.parametrize("table", ["spans", "totals", "series", "marked_events", "score_moments"])
def test_restore_salvages_later_events(data_directory, history, tmp_path, table):
    store_events(data_directory, "2027-01-04T10:00", (0,))
    history("--backup", tmp_path / "backup")
    store_events(data_directory, "2027-01-05T10:00", (0,))
    before = read_records(data_directory)
    damage_table(data_directory.history, table)
    assert (
        f"{data_directory.history}: damaged"
        in history("--backup", tmp_path / "next", status=1).stderr
    )
    history("--restore", tmp_path / "backup")
    assert read_records(data_directory) == before
    assert all(
        day["listening_s"] >= day["speech_s"] == 2
        for day in parse_json_lines(history("--daily", "--json"))
    )


def test_salvage_lost_session(data_directory, history, tmp_path):
    store_events(data_directory, "2027-01-04T10:00", (0,))
    history("--backup", tmp_path / "backup")
    store_events(data_directory, "2027-01-05T10:00", (7, "angry"), attributes=("arousal",))
    before = read_records(data_directory)
    damage_table(data_directory.history, "sources")
    history("--restore", tmp_path / "backup")
    old, new = read_records(data_directory)
    assert old == before[0]
    assert (new.range, new.label, new.session.room) == (before[1].range, "angry", "Kitchen")
    assert new.scores == new.attributes == {}


def test_salvage_damaged_page(data_directory, history, tmp_path):
    store_events(data_directory, "2027-01-03", (0,))
    history("--backup", tmp_path / "backup")
    store_events(
        data_directory, "2027-01-04", *((3 * number, f"<{number}>") for number in range(2000))
    )
    content = data_directory.history.read_bytes()
    labels = [record.label for record in read_records(data_directory)]
    scores = bytes.fromhex("000000000000e03f")  # Which tell an event's row from a total's.
    for label in b"<500>", b"<1500>":
        at = content.index(label + scores[::-1] + scores)
        damage_bytes(data_directory.history, at - at % 1024)
    history("--restore", tmp_path / "backup")
    saved = [record.label for record in read_records(data_directory)]
    assert set(saved) < set(labels)
    assert len(saved) > len(labels) - 2 * 25  # A page holds about 20.
    assert {"<0>", "<1000>", "<1999>"} < set(saved)


def test_salvage_format_1_attributes(data_directory, history):
    install_release(RELEASE_0_3, data_directory)
    before = parse_json_lines(history("--json"))
    damage_bytes(data_directory.history, 3072)
    history("--restore", RELEASE_0_3 / "backup.sqlite3")
    assert parse_json_lines(history("--json")) == before


def test_restore_interrupted(data_directory, history, tmp_path, monkeypatch):
    store_events(
        data_directory, "2027-01-04", *((n * 43_200,) for n in range(12)), listening_s=6 * 86_400
    )
    new = DataDirectory(tmp_path / "new")
    monkeypatch.setattr(rows_module, "_BATCH_EVENTS", 4)
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(rows_module, "_PAUSE_S", "interrupt")
        restore_backup(new, data_directory.history)
    days = parse_json_lines(history("--daily", "--json", data_directory=new))
    assert [(day["events"], day["listening_s"]) for day in days] == [(2, 86_400)] * 2
    assert restore_backup(new, data_directory.history).restored_count == 8
    assert (
        history("--daily", "--json", data_directory=new).stdout
        == history("--daily", "--json").stdout
    )
    assert run_query(new.history, "SELECT count(*) FROM spans") == [(1,)]


def test_restore_concurrent_listeners(history, tmp_path):
    cards = [DataDirectory(tmp_path / name) for name in "abc"]
    for card, speech_s in zip(cards, (90, 80, 70), strict=True):
        store_events(
            card, "2027-01-04T10:00", (0, "neutral", speech_s), listening_s=100, room="Home"
        )
    history("--restore", cards[0].history, cards[1].history)
    history("--restore", cards[2].history, "--room", "Home 3")
    assert history("--restore", cards[2].history).stdout == "Events restored: 0.\n"

    def totals(*arguments):
        days = parse_json_lines(history("--daily", "--json", *arguments))
        return [(day["room"], day["speech_s"], day["listening_s"]) for day in days]

    assert totals() == [(None, 240, 100)]
    assert totals("--by-room") == [("Home", 170, 100), ("Home 3", 70, 100)]
    assert totals("--room", "home 3") == [("Home 3", 70, 100)]
    assert len(parse_json_lines(history("--json", "--room", "Home"))) == 2


def test_restore_empty_file(history, tmp_path):
    (tmp_path / "empty").touch()
    assert "empty" in history("--restore", tmp_path / "empty", status=1).stderr
