import numpy as np
import pytest

from edge_ser.home.rooms.sample_clock import RateMonitor, SampleClock

BLOCK_S = 0.5


def feed_clock(arrivals_s):
    """Return the origin after each block, the total loss, and whether the rate was refused."""
    clock, monitor = SampleClock(arrivals_s[0] - BLOCK_S), RateMonitor()
    origins_s, lost_s, is_refused = [], 0, False
    for index, arrival_s in enumerate(arrivals_s, 1):
        lost_s += clock.update(index * BLOCK_S, BLOCK_S, arrival_s)
        is_refused |= monitor.check_rate(index * BLOCK_S, arrival_s, clock.origin_s) is not None
        origins_s.append(clock.origin_s)
    return np.array(origins_s), lost_s, is_refused


@pytest.mark.parametrize("seed", range(20))
def test_sample_clock_late_audio_moves_nothing(seed):
    random = np.random.default_rng(seed)
    recorded_s = BLOCK_S * np.arange(1, 400)
    delays_s = random.uniform(0, 0.1, len(recorded_s))
    delays_s[random.choice(np.arange(20, 380, 30), 5)] = random.uniform(1, 9, 5)
    arrivals_s, catch_up_speed = recorded_s + delays_s, random.uniform(3, 100)
    for index in range(1, len(arrivals_s)):
        arrivals_s[index] = max(arrivals_s[index], arrivals_s[index - 1] + BLOCK_S / catch_up_speed)
    origins_s, lost_s, is_refused = feed_clock(arrivals_s)
    assert np.abs(origins_s).max() <= 0.1
    assert (lost_s, is_refused) == (0, False)


@pytest.mark.parametrize("drift", [-0.005, 0.005])
def test_sample_clock_follows_drift(drift):
    positions_s = BLOCK_S * np.arange(1, 7200)
    origins_s, lost_s, is_refused = feed_clock(positions_s * (1 + drift))
    assert origins_s == pytest.approx(positions_s * drift, abs=0.01)
    assert (lost_s, is_refused) == (0, False)


def test_sample_clock_persistent_delay_is_loss():
    positions_s = BLOCK_S * np.arange(1, 60)
    origins_s, lost_s, is_refused = feed_clock(positions_s + 4 * (positions_s > 10))
    assert (origins_s[-1], lost_s, is_refused) == (4, 4, False)


@pytest.mark.parametrize("speed", [0.5, 2, 6])
def test_rate_monitor_wrong_rate(speed):
    assert feed_clock(np.arange(BLOCK_S, 12 * speed, BLOCK_S) / speed)[2]
