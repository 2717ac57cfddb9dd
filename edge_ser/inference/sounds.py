"""The decision rule for vocal sounds: laughter, crying and screams."""

from dataclasses import replace

import numpy as np

from edge_ser.audio import Floats
from edge_ser.inference.metadata import Metadata
from edge_ser.inference.outputs import FrameOutputs

SOUNDS_OUTPUT = "sounds"  # The sound head's output: the probability of each of `HEAD_CLASSES`.
# Crying needs the longest, because a brief sob resembles a yawn or a moan.
MIN_DURATIONS_S = {"laughter": 0.4, "crying": 2.0, "scream": 0.3}
SOUNDS = tuple(MIN_DURATIONS_S)
HEAD_CLASSES = "other", "speech", *SOUNDS
# Once a voice is detected, the sound extends over the frames whose `vocal` exceeds this. It is
# low because `vocal` is under 0.5 for much of a real laugh or cry.
MIN_VOCAL_PROBABILITY = 0.1


def find_most_probable_sound(probabilities: Floats, hop_s: float) -> tuple[str, float]:
    """Find the sound with the largest total probability.

    Args:
        probabilities: The sound head's output, shaped `(frames, len(HEAD_CLASSES))`.
        hop_s: The duration of a frame.

    Returns:
        The sound, and the highest probability that it reaches for its minimum duration.
    """
    sound_probabilities = probabilities[:, -len(SOUNDS) :]
    index = int(sound_probabilities.sum(axis=0).argmax())
    sound = SOUNDS[index]
    # Parts of a cry are classified as a scream or as laughter, so crying sums all the sounds.
    scores = sound_probabilities.sum(axis=1) if sound == "crying" else sound_probabilities[:, index]
    min_frames = round(MIN_DURATIONS_S[sound] / hop_s)
    return sound, float(np.sort(scores)[-min_frames]) if len(scores) >= min_frames else 0.0


def find_sound(outputs: FrameOutputs, metadata: Metadata) -> str | None:
    """Return the most probable sound, if the model lists it and it exceeds its threshold."""
    if outputs.sounds is None:
        return None
    sound, probability = find_most_probable_sound(outputs.sounds, metadata.front_end.hop_s)
    return sound if probability > metadata.sounds.get(sound, 1) else None


def mask_sound_frames(outputs: FrameOutputs, metadata: Metadata) -> FrameOutputs:
    """If there is a sound, zero `speech` in the frames that the sound head classifies otherwise."""
    if outputs.sounds is None or not find_sound(outputs, metadata):
        return outputs
    is_speech = outputs.sounds.argmax(axis=1) == HEAD_CLASSES.index("speech")
    return replace(outputs, speech=outputs.speech * is_speech)
