"""The first pass over a channel: spectra, voice activity and voice-head outputs for each step."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_ser.analysis.spans import (
    STEP_SAMPLES,
    Mask,
    count_steps,
    fill_gaps,
    find_runs,
    split_spans,
)
from edge_ser.analysis.spool import Spool
from edge_ser.audio import Floats
from edge_ser.inference.frontend import FrontEnd
from edge_ser.inference.model import Model

_MEL = FrontEnd(pictures=("magnitude",), mel_bands=80, scaling="whisper")
_SPECTRUM_BLOCK_STEPS = 64
_SPECTRUM_FLOOR = 1e-7  # Relative to the strongest frame of a block.
_MIN_POWER = 1e-20
# The networks normalize the level of each piece, so a long one hides a quiet speaker.
_MAX_PIECE_S = 6.0
_SAMPLES_PER_STEP = 4  # How many of a model's frames are averaged into a step.
_SPEECH_THRESHOLD = 0.5
_MIN_PEAK = 0.75  # Lenient, since the second pass drops a turn in which it finds no speech.
_MAX_GAP_S = 0.16
_MIN_SPEECH_S = 0.24


@dataclass(frozen=True)
class StepFeatures:
    """One row per step. The wide arrays are float16, so an hour takes 20 MB."""

    log_power: Floats  # Shaped `(steps,)`.
    log_mel: NDArray[np.float16]  # Shaped `(steps, bands)`.
    speech: Floats  # The probability of speech, shaped `(steps,)`.
    logits: NDArray[np.float16]  # The always-on network's, shaped `(steps, emotions)`.
    voice: NDArray[np.float16]  # Weighted by `speech`; shaped `(steps, voice_size)`, or 0 wide.
    is_speech: Mask

    @property
    def split_costs(self) -> Floats:
        """A value for each step that is low in the pauses between words."""
        return self.log_power + 3 * self.speech


def extract_features(
    model: Model, spool: Spool, channel: int, with_voice: bool, on_progress: Callable[[float], None]
) -> StepFeatures:
    """Run the always-on network, and the voice head if `with_voice`, on one channel.

    `on_progress` receives the fraction that is complete.
    """
    step_count = -(-spool.sample_count // STEP_SAMPLES)
    log_power, log_mel = _compute_spectra(spool, channel, step_count)
    speech = np.zeros(step_count, np.float32)
    logits = np.zeros((step_count, model.network.output_sizes.get("logits", 0)), np.float16)
    voice = np.zeros((step_count, model.stages.voice_size * with_voice), np.float16)
    for start, stop in split_spans([(0, step_count)], log_power, _MAX_PIECE_S):
        samples = _read_steps(spool, channel, start, stop, model.front_end)
        if not samples.any():
            continue
        outputs = model.infer(model.front_end.analyse(samples))
        speech[start:stop] = _average_steps(outputs.speech, stop - start)
        if outputs.logits is not None:
            logits[start:stop] = _average_steps(outputs.logits, stop - start)
        if with_voice and speech[start:stop].max() > _SPEECH_THRESHOLD:
            weighted = model.embed_voice(samples, len(outputs)) * outputs.speech[:, None]
            voice[start:stop] = _average_steps(weighted, stop - start)
        on_progress(stop / step_count)
    is_speech = detect_speech(speech)
    return StepFeatures(log_power, log_mel, speech, logits, voice, is_speech)


def detect_speech(probabilities: Floats) -> Mask:
    """Return the steps in runs of probable speech that are long enough and reach `_MIN_PEAK`."""
    mask = fill_gaps(probabilities > _SPEECH_THRESHOLD, _MAX_GAP_S)
    for start, stop in find_runs(mask):
        if stop - start < count_steps(_MIN_SPEECH_S) or probabilities[start:stop].max() < _MIN_PEAK:
            mask[start:stop] = False
    return mask


def _compute_spectra(
    spool: Spool, channel: int, step_count: int
) -> tuple[Floats, NDArray[np.float16]]:
    log_power = np.empty(step_count, np.float32)
    log_mel = np.empty((step_count, _MEL.band_count), np.float16)
    for start in range(0, step_count, _SPECTRUM_BLOCK_STEPS):
        stop = min(start + _SPECTRUM_BLOCK_STEPS, step_count)
        bands = _MEL.analyse(_read_steps(spool, channel, start, stop, _MEL))[:, 0]
        power = bands.sum(axis=1) + _MIN_POWER
        log_power[start:stop] = np.log(_average_steps(power, stop - start))
        log_bands = np.log(bands + _SPECTRUM_FLOOR * power.max())
        log_mel[start:stop] = _average_steps(log_bands, stop - start)
    return log_power, log_mel


def _read_steps(spool: Spool, channel: int, start: int, stop: int, front_end: FrontEnd) -> Floats:
    """Return the steps' samples, extended so that `front_end` gives a frame for every hop."""
    overlap = front_end.window_samples - front_end.hop_samples
    return spool.read(start * STEP_SAMPLES, stop * STEP_SAMPLES + overlap, channel)


def _average_steps(frames: Floats, step_count: int) -> Floats:
    count = step_count * _SAMPLES_PER_STEP
    resampled = frames[np.arange(count) * len(frames) // count]
    return resampled.reshape(step_count, _SAMPLES_PER_STEP, *frames.shape[1:]).mean(axis=1)
