"""Signal health: digital silence, noise gates, full-scale noise, and a bare noise floor."""

import math
from collections import deque

import numpy as np

from edge_ser.audio import Floats

SILENCE_TIMEOUT_S = 5.0
GATED_SILENCE_TIMEOUT_S = 24 * 3600.0
LEVEL_WINDOW_S = 2.0
_FRAME_S = 0.1
_SILENT_POWER = 1e-14  # Below any converter's noise; resampling a constant leaves about this much.
_FAINT_POWER = 10 ** (-50 / 10)
_FULL_SCALE_POWER = 10 ** (-8 / 10)  # Random bytes as PCM give -4.8 dBFS.
_FULL_SCALE_TIMEOUT_S = 5.0
_MAX_BURST_S = 30.0
_MIN_NOISE_FLOOR_S = 3.0  # Longer than a noise gate stays open after a sound.
_FLOOR_RISE_PER_S = 10 ** (0.2 / 10)
_SOUND_TO_FLOOR_RATIO = 10 ** (12 / 10)


class SignalMonitor:
    """Tracks a source's level.

    A mute switch and a noise gate both deliver zeros. A gate passes loud bursts between them,
    whereas an ungated microphone delivers the room's noise floor too.

    Attributes:
        is_dead: The silence timeout has expired. It stays set through `restart`, until a signal.
        floor_power: The estimated noise floor; infinite before the first signal.
        steady_s: Seconds of audio since the level last exceeded the noise floor by 12 dB.
    """

    def __init__(self, has_noise_gate: bool = False, steady_s: float = 0.0) -> None:
        self.has_noise_gate, self.steady_s = has_noise_gate, steady_s
        self.is_dead = False
        self.floor_power = math.inf
        self._recent_powers: deque[float] = deque(maxlen=round(LEVEL_WINDOW_S / _FRAME_S))
        self.restart()

    def restart(self) -> None:
        """Reset the counters, for a source that was opened or closed."""
        self._silence_s = self._signal_s = self._faint_s = self._full_scale_s = 0.0
        self._may_be_burst = self.is_dead
        self._recent_powers.clear()

    @property
    def has_signal(self) -> bool:
        return self._signal_s > 0

    @property
    def has_timed_out(self) -> bool:
        """Whether the source has delivered zeros for too long since it was opened."""
        timeout_s = GATED_SILENCE_TIMEOUT_S if self.has_noise_gate else SILENCE_TIMEOUT_S
        return self._silence_s > timeout_s

    @property
    def is_full_scale_noise(self) -> bool:
        return self._full_scale_s > _FULL_SCALE_TIMEOUT_S

    @property
    def level_dbfs(self) -> float | None:
        """The level of the loudest recent frame and channel, or None without a signal."""
        power = max(self._recent_powers.copy(), default=0)
        return round(10 * math.log10(power), 1) if power > _SILENT_POWER else None

    def add(self, samples: Floats, rate_hz: float) -> None:
        """Take a block, shaped `(n,)` or `(n, channels)`."""
        duration_s = len(samples) / rate_hz
        powers = _compute_frame_powers(samples, max(1, round(duration_s / _FRAME_S)))
        self._recent_powers.extend(powers)
        for power in powers:
            if power > _SILENT_POWER:
                self._add_signal(power, duration_s / len(powers))
            else:
                self._add_silence(duration_s / len(powers))
        self.steady_s += duration_s
        if min(powers) > _SILENT_POWER:
            risen_power = self.floor_power * _FLOOR_RISE_PER_S**duration_s
            self.floor_power = min(risen_power, sum(powers) / len(powers))
        if max(powers) > (
            _FAINT_POWER if self.has_noise_gate else _SOUND_TO_FLOOR_RATIO * self.floor_power
        ):
            self.steady_s = 0.0

    def _add_silence(self, duration_s: float) -> None:
        self.has_noise_gate |= self._may_be_burst and self._signal_s > self._faint_s
        self._silence_s += duration_s
        self._signal_s = self._faint_s = self._full_scale_s = 0.0
        self._may_be_burst = True
        self.is_dead |= self.has_timed_out

    def _add_signal(self, power: float, duration_s: float) -> None:
        self._silence_s, self.is_dead = 0.0, False
        self._signal_s += duration_s
        self._full_scale_s = self._full_scale_s + duration_s if power > _FULL_SCALE_POWER else 0.0
        self._faint_s = self._faint_s + duration_s if power < _FAINT_POWER else 0.0
        self._may_be_burst &= self._signal_s < _MAX_BURST_S
        if self._faint_s > _MIN_NOISE_FLOOR_S:
            self.has_noise_gate = self._may_be_burst = False


def _compute_frame_powers(samples: Floats, frame_count: int) -> list[float]:
    """Return the variance of the loudest channel in each of `frame_count` equal frames."""
    frame_length = len(samples) // frame_count
    frames = samples[: frame_count * frame_length].reshape(frame_count, frame_length, -1)
    frames = np.ascontiguousarray(frames.transpose(0, 2, 1))
    frames = frames - frames[..., :1]  # Makes a constant offset exactly zero.
    sums, squares = frames.sum(axis=2), np.einsum("fct,fct->fc", frames, frames)
    return ((squares - sums * sums / frame_length).max(axis=1) / frame_length).tolist()
