"""Names for the speakers of a recording: those of enrolled voices, or numbers."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from edge_ser.analysis.spans import STEP_S, Mask
from edge_ser.audio import Floats
from edge_ser.inference.voices.embedding import l2_normalize
from edge_ser.inference.voices.voice import Voice

# The least similarity to a print, for so many seconds of speech. More speech raises the similarity
# of every voice, and the model's own threshold is for single utterances.
_DURATIONS_S, _THRESHOLDS = (2, 20), (0.35, 0.55)


def embed_speaker(voice_outputs: np.ndarray, is_active: Mask) -> Floats:
    """Return the unit-length sum of `(steps, voice_size)` outputs over the active steps."""
    return l2_normalize(voice_outputs.sum(axis=0, dtype=np.float32, where=is_active[:, None]))


def match_voices(
    voice_outputs: Sequence[np.ndarray], activity: Mask, voices: Sequence[Voice]
) -> dict[int, str]:
    """Match speakers with enrolled voices one to one, the most similar pair first.

    Args:
        voice_outputs: For each speaker, the voice head's outputs on their channel.
        activity: Shaped `(speakers, steps)`.
        voices: The enrolled voices.

    Returns:
        The name of each matched speaker, by row of `activity`.
    """
    candidates = []
    for row, is_active in enumerate(activity if voices else ()):
        embedding = embed_speaker(voice_outputs[row], is_active)
        threshold = np.interp(is_active.sum() * STEP_S, _DURATIONS_S, _THRESHOLDS)
        for voice in voices:
            if (similarity := float(embedding @ voice.voice_print)) >= threshold:
                candidates.append((similarity, row, voice.name))
    names: dict[int, str] = {}
    for _, row, name in sorted(candidates, reverse=True):
        if row not in names and name not in names.values():
            names[row] = name
    return names


def number_speakers(names: dict[int, str], speaker_count: int) -> list[str]:
    """Return a name for each row: the one in `names`, or the next free `speaker_N`."""
    numbered = (name for n in count(1) if (name := f"speaker_{n}") not in names.values())
    return [names.get(row) or next(numbered) for row in range(speaker_count)]
