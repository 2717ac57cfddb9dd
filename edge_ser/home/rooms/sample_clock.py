"""Maps a source's sample count to the listener's time."""

_MAX_DRIFT = 0.01  # How much slower than the local clock a sender's clock may run.
_MIN_LOSS_S = 0.3
_LOSS_WINDOW_S = 3.0
_MIN_CATCH_UP_S = 0.2  # A delay that shrinks by this much within the window is a backlog.
_RATE_WINDOW_S = 5.0
_MAX_RATE_ERROR = 0.25


class SampleClock:
    """Estimates `origin_s`, the time at which the source's first sample was recorded.

    Audio can arrive late but never early, so the minimum of arrival time minus sample time is the
    estimate. A network pause whose audio arrives afterwards therefore moves nothing. The estimate
    rises slowly to follow a slow sender, and jumps if a delay persists: that audio was lost.
    """

    def __init__(self, origin_s: float) -> None:
        self.origin_s = origin_s
        self._window_start_s: float | None = None  # Set while every block is late.
        self._initial_delay_s = self._min_delay_s = self._window_audio_s = 0.0

    def update(self, position_s: float, duration_s: float, arrival_s: float) -> float:
        """Adjust `origin_s` for one block.

        Args:
            position_s: The sample count at the block's end, divided by the sample rate.
            duration_s: The block's duration.
            arrival_s: When its last sample arrived.

        Returns:
            The seconds of audio that have just been found to be lost; usually 0.
        """
        delay_s = arrival_s - position_s - self.origin_s
        if delay_s < _MIN_LOSS_S:
            self.origin_s += min(delay_s, _MAX_DRIFT * duration_s)
            self._window_start_s = None
        elif self._window_start_s is None or delay_s < self._initial_delay_s - _MIN_CATCH_UP_S:
            self._window_start_s, self._window_audio_s = arrival_s, 0.0
            self._initial_delay_s = self._min_delay_s = delay_s
        else:
            self._min_delay_s = min(self._min_delay_s, delay_s)
            self._window_audio_s += duration_s
            if min(arrival_s - self._window_start_s, self._window_audio_s) >= _LOSS_WINDOW_S:
                self.origin_s += self._min_delay_s
                self._window_start_s = None
                return self._min_delay_s
        return 0.0


class RateMonitor:
    """Detects a sender that is far from real time, as raw PCM is at a wrong rate."""

    def __init__(self) -> None:
        self._window: tuple[float, float, float] | None = None  # Arrival, position and origin.
        self._previous_direction = 0

    def check_rate(self, position_s: float, arrival_s: float, origin_s: float) -> float | None:
        """Return the ratio to real time, if it was wrong in the same direction for two windows."""
        self._window = self._window or (arrival_s, position_s, origin_s)
        start_s, start_position_s, start_origin_s = self._window
        if (elapsed_s := arrival_s - start_s) < _RATE_WINDOW_S:
            return None
        ratio = (position_s - start_position_s) / elapsed_s
        # A backlog arrives fast too, but does not move the origin.
        is_fast = start_origin_s - origin_s > _MAX_RATE_ERROR * elapsed_s
        direction = 1 if is_fast else -1 if ratio < 1 - _MAX_RATE_ERROR else 0
        is_wrong = direction != 0 and direction == self._previous_direction
        self._window, self._previous_direction = (arrival_s, position_s, origin_s), direction
        return ratio if is_wrong else None
