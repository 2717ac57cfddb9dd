"""Validating the speech for a calibration or an enrolment: long enough, calm, and not sung."""

from collections.abc import Sequence

import numpy as np

from edge_ser.audio import Floats
from edge_ser.errors import EdgeSerError
from edge_ser.inference.prediction import Event

MIN_SPEECH_S = 10.0
# A low, slow voice scores as sad, and correcting that is the purpose of a calibration.
_CALM_LABELS = "neutral", "calm", "bored", "sad"
# An emotion's mean score over the calm ones'. Some people's calm voice exceeds 1, and they could
# never enrol; while a calibration's limits keep emotional talk from doing much harm.
_MAX_EMOTION_RATIO = 2.5
_MAX_HELD_NOTE_SHARE = 0.12

# Held notes are detected at a quarter of the sample rate, in windows of 128 ms, every 80 ms.
_DECIMATION, _WINDOW, _HOP = 4, np.hanning(512).astype(np.float32), 320
# 234 Hz. Below it, a room's modes and a level speaking pitch resemble a held note.
_LOWEST_BIN = 30
_MIN_HARMONIC_SIMILARITY = 0.7  # Between consecutive windows.


def validate_neutral_speech(events: Sequence[Event]) -> float:
    """Return the seconds of speech in the events of an uncalibrated recognizer.

    Raises:
        EdgeSerError: The speech is shorter than `MIN_SPEECH_S`, sung, or emotional.
    """
    durations_s = np.array([event.end_s - event.start_s for event in events])
    speech_s = float(durations_s.sum())
    if round(speech_s) < MIN_SPEECH_S:
        raise EdgeSerError(
            f"heard only {speech_s:.0f} s of speech, which is too little; talk for about a minute"
        )
    weights = durations_s / speech_s
    if weights @ [event.held_note_share for event in events] > _MAX_HELD_NOTE_SHARE:
        raise EdgeSerError(
            "this sounds like a song or music, and not like ordinary talk; "
            "talk as you usually do, with any music off"
        )
    scores = {label: weights @ [e.scores[label] for e in events] for label in events[0].scores}
    if "neutral" in scores:
        calm_score = sum(scores.pop(label, 0) for label in _CALM_LABELS)
        if max(scores.values(), default=0) > _MAX_EMOTION_RATIO * calm_score:
            raise EdgeSerError(
                f"this talk sounds {max(scores, key=scores.__getitem__)}, and not like ordinary "
                "talk; try again in a calm, everyday voice"
            )
    return speech_s


def compute_held_note_share(samples: Floats) -> float:
    """Return the loudness-weighted fraction of 16 kHz audio whose harmonics hold for 0.08 s."""
    first, *others = samples[len(samples) % _DECIMATION :].reshape(-1, _DECIMATION).T
    low = sum(others, first)  # Several times as fast as a sum along the short axis.
    if len(low) < len(_WINDOW) + _HOP:
        return 0.0
    windows = np.lib.stride_tricks.sliding_window_view(low, len(_WINDOW))[::_HOP] * _WINDOW
    roots = np.sqrt(np.abs(np.fft.rfft(windows, norm="forward")[:, _LOWEST_BIN:]))
    peaks = 2 * roots[:, 2:-2] - roots[:, :-4] - roots[:, 4:]
    peaks /= np.sqrt(np.einsum("tb,tb->t", peaks, peaks))[:, np.newaxis] + 1e-20
    similarities = np.einsum("tb,tb->t", peaks[1:], peaks[:-1])
    loudness = np.square(np.square(roots)).sum(axis=1) ** 0.25
    weights = loudness[1:] * loudness[:-1]
    is_held = similarities > _MIN_HARMONIC_SIMILARITY
    return round(float(weights[is_held].sum() / (weights.sum() + 1e-30)), 2)
