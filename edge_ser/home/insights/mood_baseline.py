"""A speaker's ordinary mean and spread on each mood's contrast, from stored score moments."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_ser.home.insights.moods import MOODS, build_contrast_matrix

REFERENCE_DAYS = 182
MIN_UTTERANCES = 4
_GUARD_DAYS = 28
_MIN_GUARDED_DAYS = 14
_FULL_WEIGHT_UTTERANCES = 30  # An hour with more is no better a sample of positions and noise.
# In log odds, a little above a typical speaker's. A few utterances, or an even reading, vary less
# than that person's speech does over a day, and would make episodes of small differences.
_MIN_STD = 0.8
_PRIOR_UTTERANCES = 10  # Each mood's variance is shrunk towards that of all moods by this weight.
_DRIFT_DEVIATIONS = 2.5
_MEAN_ERROR_DEVIATIONS = 1.0
# A block whose typical score is higher is no ordinary speech. A low, slow voice can score as sad.
_MAX_ORDINARY_SCORES = {"angry": 0.5, "fearful": 0.5, "happy": 0.5, "sad": 0.75}


class Moments(NamedTuple):
    """Moments of the mood contrasts in some blocks of speech, such as hours."""

    utterance_count: np.ndarray  # Shaped `(blocks,)`. The others are `(blocks, moods)`.
    mean: np.ndarray
    scatter: np.ndarray  # Sum of squares about the mean.
    step_scatter: np.ndarray  # Half the sum of squared successive differences.
    is_ordinary: np.ndarray  # Shaped `(blocks,)`.

    def select(self, index: np.ndarray | slice) -> "Moments":
        return Moments._make(field[index] for field in self)


class MoodBaseline(NamedTuple):
    """Each field is shaped `(moods,)`."""

    mean: np.ndarray
    std: np.ndarray  # Between neighbouring utterances.
    threshold: np.ndarray  # In units of `std`. A smaller deviation is evidence against the mood.


def unpack_moments(packed: Sequence[bytes], emotions: tuple[str, ...]) -> Moments:
    """Project the output of `pack_moments` for a model with `emotions` on the mood contrasts."""
    size, contrasts = len(emotions), build_contrast_matrix(emotions)
    row, column = np.triu_indices(size)
    table = np.frombuffer(b"".join(packed), "<f4").reshape(-1, 1 + size + 2 * len(row))
    count, sums, scatter, steps = np.split(table.astype(float), [1, 1 + size, -len(row)], axis=1)
    quadratic = contrasts[row] * contrasts[column] * np.where(row == column, 1, 2)[:, np.newaxis]
    scores = np.exp(sums / count)
    max_scores = [_MAX_ORDINARY_SCORES.get(name, 1) for name in emotions]
    return Moments(
        count.ravel(),
        sums / count @ contrasts,
        scatter @ quadratic,
        steps @ quadratic / 2,
        (scores <= scores.sum(axis=1, keepdims=True) * max_scores).all(axis=1),
    )


def select_reference(day: np.ndarray, first_day: int) -> slice:
    """Return the blocks that the days from `first_day` on are compared with.

    They lie in the `REFERENCE_DAYS` before it. The latest `_GUARD_DAYS` are left out, so that a
    lasting mood does not become the baseline, except as far as the first two weeks need them.

    Args:
        day: The ordinal of each block's local date, in ascending order.
    """
    start, guard, stop = day.searchsorted(
        [first_day - REFERENCE_DAYS, first_day - _GUARD_DAYS, first_day]
    ).tolist()
    day_starts = start + 1 + np.flatnonzero(day[start:stop][1:] != day[start:stop][:-1])
    needed = day_starts[_MIN_GUARDED_DAYS - 1] if len(day_starts) >= _MIN_GUARDED_DAYS else stop
    return slice(start, max(guard, int(needed)))


def estimate_std(moments: Moments) -> np.ndarray:
    """Return the standard deviation between neighbouring utterances, shaped `(moods,)`.

    It is estimated from successive differences, so that episodes and drift do not inflate it.
    """
    degrees = float((moments.utterance_count - 1).sum())
    variance = moments.step_scatter.sum(axis=0) / max(degrees, 1)
    shrunk = (degrees * variance + _PRIOR_UTTERANCES * variance.mean()) / (
        degrees + _PRIOR_UTTERANCES
    )
    return np.maximum(np.sqrt(shrunk), _MIN_STD)


def estimate_baseline(moments: Moments) -> MoodBaseline | None:
    """Return the baseline of some blocks of speech, or None if they hold too few utterances.

    Medians keep blocks with episodes from moving it. The threshold grows with the error of the
    mean, and with the drift: the variance that neighbouring utterances share, which comes from the
    position, the noise, the topic or, while nobody is enrolled, the speaker.
    """
    moments = moments.select(moments.is_ordinary)
    if (moments.utterance_count - 1).sum() < MIN_UTTERANCES - 1:
        return None
    std, count = estimate_std(moments), moments.utterance_count[:, np.newaxis]
    # The total variance over that between neighbours, less two standard errors.
    degrees = np.maximum(count - 1, 1)
    ratio = moments.scatter / np.maximum(moments.step_scatter, degrees * _MIN_STD**2)
    drift_within = np.maximum(0, ratio - 1 - 2 / np.sqrt(degrees))
    weights = np.minimum(count, _FULL_WEIGHT_UTTERANCES) / (1 + drift_within) ** 2
    mean = compute_weighted_median(moments.mean, weights)
    # 2.2 turns the median of squares into a variance, for a normal distribution.
    excess = 2.2 * ((moments.mean - mean) / std) ** 2 - 1 / count
    drift = compute_weighted_median(drift_within, weights)
    if len(count) >= 3:
        drift += np.maximum(0, compute_weighted_median(excess, weights))
    threshold = np.maximum([mood.min_deviation for mood in MOODS], _DRIFT_DEVIATIONS * drift**0.5)
    return MoodBaseline(
        mean, std, np.hypot(threshold, _MEAN_ERROR_DEVIATIONS * 2 / count.sum() ** 0.5)
    )


def compute_weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the interpolated median of each column. Both arguments are `(rows, columns)`."""
    medians = []
    for column, column_weights in zip(values.T, weights.T, strict=True):
        order = np.argsort(column)
        ordered_weights = column_weights[order]
        positions = np.cumsum(ordered_weights) - ordered_weights / 2
        medians.append(np.interp(ordered_weights.sum() / 2, positions, column[order]))
    return np.array(medians)
