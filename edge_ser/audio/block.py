"""The unit of decoder output."""

from typing import NamedTuple

import numpy as np

FILE_BLOCK_S = 4  # Longer blocks raise the front end's peak memory, and shorter ones its overhead.
LIVE_BLOCK_S = 0.1


class Block(NamedTuple):
    """Consecutive decoded samples."""

    samples: np.ndarray  # `(n, channels)`, int16 or float32.
    rate_hz: float


DAMAGE = Block(np.empty((0, 1), np.float32), 1)  # A sentinel: audio was lost at this position.
