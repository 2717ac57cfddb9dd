"""Downmixing by selecting the channel that contains speech.

An average would cancel an inverted channel and comb-filter a microphone array, and the loudest
channel may contain only hum or noise. Speech is detected by its time-varying harmonics: evenly
spaced spectral peaks that were absent from the preceding frames.
"""

from collections import deque

import numpy as np

from edge_ser.audio.samples import Floats, scale_to_float32

_ANALYSIS_RATE_HZ = 8000  # Approximate: the decimation factor is an integer.
_FRAME_S = 0.04  # 25 Hz per FFT bin.
_FRAMES_PER_STEP = 3  # One channel is selected per step.
_HARMONIC_BINS = slice(6, 64)  # 150 to 1600 Hz.
_LAG_COUNT = 160  # At 4 kHz.
_PITCH_LAGS = slice(9, 56)  # 70 to 440 Hz.
_HISTORY_FRAMES = 3
_ONSET_RATIO = 2
_MAX_PEAK_FRACTION = 0.38

_MIN_VOICING = 0.05  # White, pink and brown noise stay below 0.04.
_LEVEL_EXPONENT = 0.3  # The level only has to separate a voice from its crosstalk.
_SCORE_DECAY = 0.7  # Per step. A slower decay drops the first word of a reply in a two-sided call.
_SWITCH_RATIO = 1.5  # Hysteresis between microphones that record the same source.
_MAX_PENDING_STEPS = 16
_INITIAL_SPEECH_STEPS = 4


class ChannelSelector:
    """Downmixes successive `(n, channels)` blocks. The output is independent of the block sizes.

    The latency is at most one step (0.12 s), or 2 s until the first speech, so that the audio
    before the first word comes from the same channel as that word.
    """

    def __init__(self, rate_hz: float, channel_count: int) -> None:
        self._meter = _VoicingMeter(rate_hz, channel_count)
        self._remainder = np.empty((0, channel_count), np.float32)
        self._pending_steps: deque[Floats] = deque()
        self._scores = np.zeros(channel_count)
        self._activity = np.zeros(channel_count)
        self._steps_since_first_speech = 0
        self._channel = 0

    def select(self, block: np.ndarray, last: bool = False) -> Floats:
        """Consume `block` and return the mono samples that are decided; all of them if `last`."""
        samples = np.concatenate([self._remainder, scale_to_float32(block)])
        step_samples = self._meter.step_samples
        end = len(samples) - len(samples) % step_samples
        self._remainder = samples[end:]
        output = [np.empty(0, np.float32)]
        if end:
            voicing, level = self._meter.measure(samples[:end])
            scores = np.where(voicing > _MIN_VOICING, voicing**2 * level**_LEVEL_EXPONENT, 0)
            for step, start in enumerate(range(0, end, step_samples)):
                self._pending_steps.append(samples[start : start + step_samples])
                output += self._pop_steps(self._update_channel(scores[step], level[step]))
        if last:
            if self._remainder.size and not self._activity.any():  # Shorter than one step.
                self._channel = int(np.ptp(self._remainder, axis=0).argmax())
            self._pending_steps.append(self._remainder)
            output += self._pop_steps(keep_count=0)
        return np.concatenate(output)

    def _update_channel(self, scores: Floats, level: Floats) -> int:
        """Update the selected channel, and return the number of steps to keep pending."""
        self._scores = _SCORE_DECAY * self._scores + scores
        if not self._steps_since_first_speech and not scores.any():
            # Noise may mask the speech, so fall back to the channel with the most spectral flux.
            self._activity = _SCORE_DECAY * self._activity + level
            self._channel = int(self._activity.argmax())
            return _MAX_PENDING_STEPS
        self._activity[:] = 1
        self._steps_since_first_speech += 1
        best = int(self._scores.argmax())
        is_initial = self._steps_since_first_speech <= _INITIAL_SPEECH_STEPS
        if is_initial or self._scores[best] > _SWITCH_RATIO * self._scores[self._channel]:
            self._channel = best
        return _MAX_PENDING_STEPS if self._steps_since_first_speech < _INITIAL_SPEECH_STEPS else 0

    def _pop_steps(self, keep_count: int) -> list[Floats]:
        pop_count = len(self._pending_steps) - keep_count
        return [self._pending_steps.popleft()[:, self._channel] for _ in range(pop_count)]


class _VoicingMeter:
    """Measures the harmonicity and level of the spectral flux, per step and channel."""

    def __init__(self, rate_hz: float, channel_count: int) -> None:
        decimation = int(rate_hz // _ANALYSIS_RATE_HZ)
        frame_samples = 32 * round(_FRAME_S * rate_hz / decimation / 32)  # A fast FFT size.
        self._window = np.hanning(frame_samples).astype(np.float32)
        # A boxcar decimator as a matrix product, which is vectorised on ARM too.
        self._decimator = np.tile(np.eye(channel_count, dtype=np.float32), decimation)
        self._history: Floats | None = None
        self.step_samples = _FRAMES_PER_STEP * frame_samples * decimation

    def measure(self, samples: Floats) -> tuple[Floats, Floats]:
        """Return the voicing and the level, each `(steps, channels)`, of `(n, channels)` input."""
        magnitude = self._compute_magnitude(samples)
        if self._history is None:
            self._history = magnitude[:, :1].repeat(_HISTORY_FRAMES, axis=1)
        frames = np.concatenate([self._history, magnitude], axis=1)
        self._history = frames[:, -_HISTORY_FRAMES:]
        # Compare with frames t-3 and t-2, since a syllable's onset spans more than one frame.
        reference = np.maximum(frames[:, :-_HISTORY_FRAMES], frames[:, 1 : 1 - _HISTORY_FRAMES])
        flux = np.maximum(magnitude - _ONSET_RATIO * reference, 0)
        autocorrelation = np.fft.irfft(flux, _LAG_COUNT, norm="forward")[..., _PITCH_LAGS]
        pitch_peak = autocorrelation.max(axis=-1) - np.abs(autocorrelation).mean(axis=-1)
        magnitude_sum, flux_sum = magnitude.sum(axis=-1), flux.sum(axis=-1)
        # A pure tone is periodic too, but has a single peak.
        has_harmonics = flux.max(axis=-1) < _MAX_PEAK_FRACTION * flux_sum
        voicing = has_harmonics * pitch_peak / (2 * magnitude_sum + 1e-20)
        # The second term ranks a stationary sound above digital silence.
        level = flux_sum + 1e-6 * magnitude_sum
        return _average_per_step(voicing), _average_per_step(level)

    def _compute_magnitude(self, samples: Floats) -> Floats:
        """Return spectra shaped `(channels, frames, bins)`, limited to `_HARMONIC_BINS`."""
        groups = samples.reshape(-1, len(self._window), self._decimator.shape[1])
        frames = (self._decimator @ groups.transpose(0, 2, 1)).transpose(1, 0, 2)
        frames -= frames[..., :1].copy()  # A constant channel becomes exactly zero.
        spectra = np.fft.rfft(frames * self._window, norm="forward")
        magnitude = np.abs(spectra[..., : _HARMONIC_BINS.stop])
        magnitude[..., : _HARMONIC_BINS.start] = 0
        return magnitude


def _average_per_step(frame_values: Floats) -> Floats:
    return frame_values.reshape(len(frame_values), -1, _FRAMES_PER_STEP).mean(axis=-1).T
