"""Recording on a board that boots in the past, and jumps when it first finds the network."""

import shutil
import time
from types import SimpleNamespace

import pytest

from edge_ser.home.health import HealthStatus
from edge_ser.home.history import recorder as recorder_module
from edge_ser.home.history.recorder import Recorder
from edge_ser.home.history.records import Span
from edge_ser.home.history.retention import erase_expired
from edge_ser.home.history.store import open_history
from edge_ser.home.system import clock as clock_module
from edge_ser.home.system.clock import Clock, get_time_ms, get_uptime_s
from edge_ser.home.system.local_time import DAY_MS, HOUR_MS, TimeRange, format_iso
from tests.home.harness import wait_until

from ..samples import SENTENCE, make_record, make_session, read_records, store_events


@pytest.fixture
def board(monkeypatch, tmp_path):
    """Its clock is off by `error_days`; `mark` is timesyncd's, and `kernel` says "synchronised"."""
    board = SimpleNamespace(error_days=-21, mark=tmp_path / "timesync/synchronized", kernel=False)
    monkeypatch.setattr(clock_module, "_is_kernel_synchronized", lambda: board.kernel)
    board.mark.parent.mkdir()
    wrong = SimpleNamespace(**vars(time))
    wrong.time = lambda: time.time() + board.error_days * 86_400
    monkeypatch.setattr(clock_module, "time", wrong)
    monkeypatch.setattr(clock_module, "_SYNCHRONIZED_MARKER", board.mark)
    return board


def start_recorder(data_directory):
    """A recorder that has heard two events, as the listener would have it."""
    clock = Clock()
    recorder = Recorder(data_directory, clock, HealthStatus())
    session = make_session(clock.boot_ms + round(1000 * get_uptime_s()))
    recorder.register_session(session)
    recorder.add_span(Span(session, 0, 10))
    recorder.add(make_record(session, 1))
    recorder.add(make_record(session, 5))
    return clock, recorder


def read_ages_days(data_directory):
    return [round((1000 * time.time() - r.start_ms) / DAY_MS) for r in read_records(data_directory)]


def test_clock_sync_moves_current_boot_only(board, listener_factory, microphone, data_directory):
    store_events(
        data_directory, get_time_ms(), (3,)
    )  # From before the power cut, at the time the clock resumes from.
    with listener_factory(retention_days=7) as (listener, shown):
        wait_until(lambda: listener.get_status().level_dbfs)
        microphone.play(SENTENCE).wait()
        wait_until(lambda: shown)
        assert set(read_ages_days(data_directory)) == {21}
        board.error_days = 0
        wait_until(lambda: read_ages_days(data_directory)[-1] == 0)
        assert listener.get_status().last_hour["speech_s"] > 1
    assert read_ages_days(data_directory) == [21] + [0] * len(shown)
    with open_history(data_directory) as history:
        today = TimeRange(get_time_ms() - HOUR_MS, get_time_ms() + HOUR_MS)
        assert history.read_totals([today])[0].events == len(shown)
        assert history.read_totals([TimeRange()])[0].events == len(shown) + 1
        assert history.list_listening_ranges(today)[-1].contains(shown[-1].start_ms)


def test_clock_sync_after_restart(board, data_directory):
    start_recorder(data_directory)[1].close()
    board.error_days = 0
    board.mark.touch()
    Recorder(data_directory, Clock(), HealthStatus()).close()
    assert read_ages_days(data_directory) == [0, 0]


def test_clock_jump_after_sync(board, data_directory):
    clock, recorder = start_recorder(data_directory)
    board.mark.touch()
    for board.error_days in 0, 400:
        assert clock.has_changed()
        recorder.follow_clock()
        recorder.save_if_due()
        assert read_ages_days(data_directory) == [0, 0]
    recorder.close()


@pytest.mark.parametrize(
    ("kernel", "has_timesyncd", "is_moved"),
    [(True, False, False), (False, False, True), (None, False, False), (None, True, True)],
)
def test_clock_step_moves_unsynchronized_events(
    board, data_directory, kernel, has_timesyncd, is_moved
):
    board.error_days, board.kernel = 0, kernel
    if not has_timesyncd:
        board.mark.parent.rmdir()
    clock, recorder = start_recorder(data_directory)
    board.error_days, board.kernel = 2, kernel and False  # A step unsynchronises the kernel.
    assert clock.has_changed()
    recorder.follow_clock()
    recorder.close()
    assert read_ages_days(data_directory) == [-2 * is_moved] * 2


def test_clock_time_zone_change():
    clock = Clock()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Asia/Kolkata")
        assert not clock.has_changed()
        assert format_iso(0) == "1970-01-01T05:30:00.000+05:30"


def test_recorder_pending_limit(board, data_directory, monkeypatch):
    monkeypatch.setattr(recorder_module, "MAX_PENDING", 1)
    data_directory.history.mkdir(parents=True)
    clock, recorder = start_recorder(data_directory)
    assert (len(recorder.pending), recorder.dropped_count) == (1, 1)
    board.error_days = 0
    assert clock.has_changed()
    recorder.follow_clock()
    data_directory.history.rmdir()
    recorder.close()
    assert read_ages_days(data_directory) == [0]


def test_recorder_history_deleted(data_directory):
    _, recorder = start_recorder(data_directory)
    shutil.rmtree(data_directory.path)
    recorder.add(make_record(make_session(get_time_ms()), 0))
    assert len(read_records(data_directory)) == 1
    recorder.close()


@pytest.mark.parametrize(
    ("error_days", "was_synced", "kept_days"), [(0, True, 5), (0, False, 7), (9000, True, 6)]
)
def test_retention_clock_jump(board, data_directory, error_days, was_synced, kept_days):
    board.error_days = 0
    for age_days in range(12):
        store_events(data_directory, get_time_ms() - age_days * DAY_MS - 1000, (0,))
    board.error_days = error_days
    store_events(data_directory, get_time_ms() - 1000, (0,))
    if was_synced:
        board.mark.touch()
    erase_expired(data_directory, 5)
    assert {age for age in read_ages_days(data_directory) if age >= 0} == set(range(kept_days))


def test_recorder_merges_interleaved_spans(data_directory, monkeypatch):
    monkeypatch.setattr(recorder_module, "MAX_PENDING", 2)
    recorder = Recorder(data_directory, Clock(), HealthStatus())
    sessions = [make_session("2027-01-04", room=room) for room in ("Hall", "Kitchen")]
    for start_s in range(10):
        for session in sessions:
            recorder.add_span(Span(session, start_s, start_s + 1))
    recorder.close()
    with open_history(data_directory) as history:
        assert history.sum_listening_ms([TimeRange()], "Hall") == [10_000]
