"""Confidence intervals that account for the correlation between one speaker's clips."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLE_COUNT = 1000


def compute_interval(
    statistic: Callable[[NDArray[np.intp]], ArrayLike], speakers: Sequence[str]
) -> NDArray[np.float64]:
    """Return the 95% percentile interval of a seeded bootstrap of speakers, then of their clips.

    Args:
        statistic: Returns a number or an array, given the indices of a resample's clips.
        speakers: Each clip's speaker.

    Returns:
        The lower and upper bounds, shaped `(*statistic_shape, 2)`.
    """
    rng = np.random.default_rng(0)
    _, speaker_indices, counts = np.unique(speakers, return_inverse=True, return_counts=True)
    by_speaker, starts = np.argsort(speaker_indices, kind="stable"), counts.cumsum() - counts
    values = []
    for _ in range(RESAMPLE_COUNT):
        resampled = rng.integers(len(counts), size=len(counts))
        speaker_per_clip = np.repeat(resampled, counts[resampled])
        values.append(
            statistic(by_speaker[starts[speaker_per_clip] + rng.integers(counts[speaker_per_clip])])
        )
    return np.moveaxis(np.percentile(np.array(values), [2.5, 97.5], axis=0), 0, -1)
