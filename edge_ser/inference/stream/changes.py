"""Change-point detection in a run of speech: by level, and by speaker."""

import numpy as np

from edge_ser.audio import Floats
from edge_ser.inference.outputs import FrameOutputs
from edge_ser.inference.voices.embedding import l2_normalize
from edge_ser.inference.voices.identifier import SpeakerIdentifier

_STEP_S = 0.08  # Between candidate change points.
_MIN_RUN_S = 3.2  # A shorter run is not searched for a level change.
_MIN_LOUD_S, _MIN_QUIET_S = 0.7, 1.0
_MIN_POWER_RATIO = 10 ** (7 / 10)  # 7 dB.
_ONSET_S = 0.14  # An utterance's onset and decay are quieter than the speech behind it.
_MIN_TURN_S = 1.0
_MAX_CHANGE_SIMILARITY = 0.17  # Two turns with a lower cosine similarity are of two speakers.


def find_level_change(power: Floats, is_speech: np.ndarray, hop_s: float) -> int | None:
    """Find the first frame at which a much louder speaker starts or stops.

    The loud interval is the maximum-likelihood fit of two power levels to the speech frames.

    Args:
        power: Each frame's power, shaped `(frames,)`.
        is_speech: Booleans of the same shape.
        hop_s: The duration of a frame.

    Returns:
        The frame's index, or None.
    """
    if len(power) * hop_s < _MIN_RUN_S:
        return None
    candidates = np.append(np.arange(0, len(power), max(1, round(_STEP_S / hop_s))), len(power))
    energy = np.append(0, np.cumsum(power * is_speech, dtype=np.float64))[candidates]
    speech_s = np.append(0, np.cumsum(is_speech))[candidates] * hop_s
    start, end = np.triu_indices(len(candidates), 1)
    loud_s, loud_energy = speech_s[end] - speech_s[start] + 1e-9, energy[end] - energy[start]
    quiet_s, quiet_energy = speech_s[-1] - loud_s + 2e-9, energy[-1] - loud_energy
    loud_power, quiet_power = loud_energy / loud_s + 1e-30, quiet_energy / quiet_s + 1e-30
    cost = loud_s * np.log(loud_power) + quiet_s * np.log(quiet_power)
    best = np.where((loud_power > quiet_power) & (loud_s >= _MIN_LOUD_S), cost, np.inf).argmin()
    for index, edge, direction in (start[best], 0, -1), (end[best], -1, 1):
        side_s = abs(speech_s[index] - speech_s[edge])
        side_energy = abs(energy[index] - energy[edge])
        if side_s >= _MIN_QUIET_S and side_energy * _MIN_POWER_RATIO < loud_power[best] * side_s:
            return int(candidates[index]) + direction * round(_ONSET_S / hop_s)
    return None


def find_speaker_change(
    outputs: FrameOutputs, hop_s: float, identifier: SpeakerIdentifier | None = None
) -> int | None:
    """Find the frame at which another speaker takes over.

    Args:
        outputs: A run of speech.
        hop_s: The duration of a frame.
        identifier: If given, the two sides must also be identified as different speakers.

    Returns:
        The frame's index; None if there is no change, or `outputs.voice` is None.
    """
    if outputs.voice is None:
        return None
    speech_s = np.cumsum(outputs.speech > 0.5) * hop_s
    candidates = np.flatnonzero(np.minimum(speech_s, speech_s[-1] - speech_s) >= _MIN_TURN_S)
    if not len(candidates := candidates[:: max(1, round(_STEP_S / hop_s))]):
        return None
    sums = np.cumsum(outputs.voice * outputs.speech[:, np.newaxis], axis=0)
    before, after = l2_normalize(sums[candidates]), l2_normalize(sums[-1] - sums[candidates])
    similarities = np.einsum("tv,tv->t", before, after)
    # A short turn's embedding is noisy, so candidates near the middle get more weight.
    balance = np.sqrt(speech_s[candidates] * (speech_s[-1] - speech_s[candidates]))
    best = int(((1 - similarities) * np.sqrt(balance)).argmax())
    if similarities[best] >= _MAX_CHANGE_SIMILARITY or (
        identifier and identifier.identify(before[best]) == identifier.identify(after[best])
    ):
        return None
    return int(candidates[best]) + 1
