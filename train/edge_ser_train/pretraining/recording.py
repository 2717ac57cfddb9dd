"""The unit of pretraining data."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

STEP_SAMPLES = 640  # One output step of the teacher and the students: 40 ms at 16 kHz.
UNLABELLED = -1


class Content(IntEnum):
    SPEECH = 0
    VOCAL = 1  # A human voice without words.
    NOISE = 2
    BACKGROUND = 3  # Noise with voices in it: mixed in, but no example of anything.


class Recording(NamedTuple):
    """Up to 10 s of 16 kHz audio, with its targets."""

    samples: NDArray[np.int16]  # A whole number of steps.
    activity: NDArray[np.bool_]  # For each step, whether the sound is present.
    corpus: str  # Or the kind of noise.
    content: Content
    label: int = UNLABELLED  # The index of an acted emotion.
    is_ordinary: bool = False  # From a corpus of speech without emotion.
    is_clean: bool = True  # If not, `activity` may mark noise, and is no target.
