import numpy as np
import pytest

from edge_ser.home.rooms import signal_monitor
from edge_ser.home.rooms.signal_monitor import SignalMonitor
from edge_ser.home.state import load_state

from ..harness import wait_until
from ..samples import SENTENCE

RATE_HZ = 20
ZEROS, FLOOR, SPEECH = 0, 1e-3, 0.1


def feed_monitor(*stretches, has_noise_gate=False):
    """Return a monitor that was given each `(amplitude, seconds)`."""
    monitor = SignalMonitor(has_noise_gate)
    for amplitude, seconds in stretches:
        for chunk_s in filter(None, [1000] * (seconds // 1000) + [seconds % 1000]):
            monitor.add(np.resize(np.float32([amplitude, -amplitude]), RATE_HZ * chunk_s), RATE_HZ)
    return monitor


@pytest.mark.parametrize(
    "before",
    [
        [],
        [(FLOOR, 9), (SPEECH, 2)],
        [(ZEROS, 9), (FLOOR, 5), (SPEECH, 2)],  # Unmuted for a moment.
        [(ZEROS, 9), (FLOOR, 1)],
        [(ZEROS, 9), (SPEECH, 60)],
    ],
)
def test_signal_monitor_zeros_without_gate(before):
    assert feed_monitor(*before, (ZEROS, 6)).is_dead


def test_signal_monitor_gated_silence_timeout():
    burst = (ZEROS, 9), (SPEECH, 2), (FLOOR, 1)
    assert not feed_monitor(*burst, (ZEROS, 12 * 3600)).is_dead
    assert feed_monitor(*burst, (ZEROS, 25 * 3600)).is_dead


def test_signal_monitor_noise_floor_clears_gate():
    assert feed_monitor((FLOOR, 5), (ZEROS, 6), has_noise_gate=True).is_dead


def test_signal_monitor_constant_offset_is_silence():
    monitor = SignalMonitor()
    monitor.add(np.full((96_000, 2), 0.0123, np.float32), 16_000)
    assert (monitor.is_dead, monitor.level_dbfs) == (True, None)


def test_signal_monitor_steady_time_restarts_at_sound():
    assert feed_monitor((FLOOR, 60)).steady_s == 60
    assert feed_monitor((FLOOR, 60), (SPEECH, 1), (FLOOR, 5)).steady_s == 5


def test_listener_noise_gate_survives_restart(
    listener_factory, microphone, data_directory, monkeypatch
):
    def assert_stays_healthy(listener):
        until_s = listener.get_status().running_s + 3
        wait_until(lambda: (s := listener.get_status()).problems or s.running_s >= until_s)
        assert not listener.get_status().problems

    monkeypatch.setattr(signal_monitor, "SILENCE_TIMEOUT_S", 1)
    microphone.stop_playback()
    with listener_factory() as (listener, _):
        wait_until(lambda: listener.get_status().problems)
        microphone.play(SENTENCE).wait()
        wait_until(
            lambda: (known := load_state(data_directory).microphone) and known.has_noise_gate
        )
        assert_stays_healthy(listener)
    with listener_factory() as (listener, _):
        assert_stays_healthy(listener)
