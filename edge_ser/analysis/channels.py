"""Each channel's own speech, where every speaker has a microphone that also picks up the others."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from edge_ser.analysis.features import StepFeatures, detect_speech
from edge_ser.analysis.spans import Mask, count_steps
from edge_ser.errors import EdgeSerError

_NEPERS_PER_DB = np.log(10) / 10  # Converts decibels to differences of log power.
_DOMINANCE_MARGIN = 3 * _NEPERS_PER_DB
_MIN_MODE_DISTANCE = 10 * _NEPERS_PER_DB
_MIN_SHARED_SPEECH_S = 2.0
_MIN_OWN_FRACTION = 0.25  # Of a step's power, in bands where its channel is the strongest.
_SMOOTHING_STEPS = 3
_MIN_ASSIGNED_FRACTION = 0.2
_BLOCK_STEPS = 2048


def remove_crosstalk(channels: Sequence[StepFeatures]) -> Mask:
    """Return the steps at which each channel's own speaker talks, shaped `(channels, steps)`.

    Crosstalk is weaker than its source in every band. Simultaneous speakers each dominate some
    bands, so both are kept.

    Args:
        channels: The features of two or more channels.

    Raises:
        EdgeSerError: No channel dominates the speech, as in a mono recording saved as stereo.
    """
    gains = np.zeros((len(channels),) * 2, np.float32)
    for one, other in combinations(range(len(channels)), 2):
        gains[one, other] = _estimate_relative_gain(channels[one], channels[other])
    gains -= gains.T
    activity = np.zeros((len(channels), len(channels[0].speech)), bool)
    for index, channel in enumerate(channels):
        rivals = [
            (c, gain) for c, gain in zip(channels, gains[index], strict=True) if c is not channel
        ]
        is_own = _compute_own_fractions(channel, rivals) > _MIN_OWN_FRACTION
        activity[index] = detect_speech(channel.speech * is_own)
    has_speech = np.any([channel.is_speech for channel in channels], axis=0)
    if activity.any(axis=0).sum() < _MIN_ASSIGNED_FRACTION * has_speech.sum():
        raise EdgeSerError(
            f"all {len(channels)} channels carry the same speech, so they are not one per speaker; "
            "analyze it without --by-channel"
        )
    return activity


def _estimate_relative_gain(one: StepFeatures, other: StepFeatures) -> float:
    """Return the log power ratio of two channels that is due to their recording gains.

    The ratio has a mode for each of the two speakers, and the gain is midway between the modes.
    Without crosstalk, or if only one of them speaks, the result is 0.
    """
    ratios = (one.log_power - other.log_power)[one.is_speech & other.is_speech]
    if len(ratios) < count_steps(_MIN_SHARED_SPEECH_S):
        return 0.0
    low, high = np.percentile(ratios, [3, 97])
    if high - low < 1e-3:  # One channel is a scaled copy of the other.
        return float(low)
    for _ in range(5):
        is_high = ratios > (low + high) / 2
        low, high = np.median(ratios[~is_high]), np.median(ratios[is_high])
    return float(low + high) / 2 if high - low > _MIN_MODE_DISTANCE else 0.0


def _compute_own_fractions(
    channel: StepFeatures, rivals: list[tuple[StepFeatures, float]]
) -> np.ndarray:
    """Return the smoothed fraction of each step's power in bands that exceed every rival's."""
    own, total = np.empty((2, len(channel.speech)))
    for start in range(0, len(own), _BLOCK_STEPS):
        block = slice(start, start + _BLOCK_STEPS)
        log_mel = channel.log_mel[block].astype(np.float64)
        strongest = np.max([rival.log_mel[block] + gain for rival, gain in rivals], axis=0)
        power = np.exp(log_mel)
        own[block] = power.sum(axis=1, where=log_mel > strongest + _DOMINANCE_MARGIN)
        total[block] = power.sum(axis=1)
    kernel, delay = np.ones(_SMOOTHING_STEPS), _SMOOTHING_STEPS // 2
    own, total = (np.convolve(values, kernel)[delay:-delay] for values in (own, total))
    return own / total
