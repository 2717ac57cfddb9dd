"""Tests whether a speaker's mean on a mood's contrast over some days departs from earlier days."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_ser.home.insights.mood_baseline import Moments, estimate_std, select_reference
from edge_ser.home.insights.moods import LABELS

MIN_REFERENCE_DAYS = 7
_MIN_UTTERANCES = 60
_MIN_STANDARD_ERRORS = 2.5
# The rest are in standard deviations between neighbouring utterances.
_MIN_DEVIATION = 0.2
_MIN_UNIFORM_DEVIATION = 0.9
_MIN_VARIANCE_PER_DEVIATION = 0.5
_MAX_HOUR_DEVIATION = 4  # So that one loud quarrel does not make a tense week.
_MIN_DAY_STD = 0.1  # A few days can agree by chance.


class DailyMeans(NamedTuple):
    """One speaker's speech in one room, as one model scored it, in units of `estimate_std`."""

    day: np.ndarray  # Ascending ordinals of the local dates, shaped `(days,)`.
    utterance_count: np.ndarray  # Shaped `(days,)`.
    mean: np.ndarray  # Shaped `(days, moods)`.
    variance: np.ndarray  # Within each day, likewise.

    @classmethod
    def from_hours(cls, moments: Moments, day: np.ndarray) -> "DailyMeans":
        """Aggregate hourly moments. `day` has the ordinal of each, in ascending order."""
        days, starts = np.unique(day, return_index=True)
        std, count = estimate_std(moments), moments.utterance_count[:, np.newaxis]
        deviation = (moments.mean - _compute_median(moments.mean)) / std
        deviation = deviation.clip(-_MAX_HOUR_DEVIATION, _MAX_HOUR_DEVIATION)
        daily_count = np.add.reduceat(count, starts)
        mean = np.add.reduceat(count * deviation, starts) / daily_count
        squares = np.add.reduceat(count * deviation**2 + moments.scatter / std**2, starts)
        return cls(days, daily_count.ravel(), mean, squares / daily_count - mean**2)


class Departure(NamedTuple):
    deviation: np.ndarray  # In standard deviations, shaped `(moods,)`.
    label: str | None  # Of the largest deviation, if that is significant.


def measure_departure(series: Sequence[DailyMeans], days: range) -> Departure | None:
    """Compare `days` with each series' own reference days, and pool the series by their speech.

    The standard error comes from how much the reference days differ from each other. A new
    microphone or seat shifts all speech alike, while a mood in a part of it also raises the
    variance. So a deviation without more variance must be much larger to be significant.

    Returns:
        None if too little of the speech in `days` has a reference.
    """
    total_count, sums = 0.0, np.zeros((3, len(LABELS)))
    for day, utterance_count, mean, variance in series:
        tested = slice(*day.searchsorted([days.start, days.stop]))
        reference = select_reference(day, days.start)
        counts, reference_days = utterance_count[tested], reference.stop - reference.start
        if reference_days < MIN_REFERENCE_DAYS or not counts.size:
            continue
        count, centre = counts.sum(), _compute_median(mean[reference])
        day_variance = 2.2 * _compute_median((mean[reference] - centre) ** 2)  # As if normal.
        offsets = mean[tested] - centre
        deviation = counts @ offsets / count
        tested_variance = counts @ (variance[tested] + (offsets - deviation) ** 2) / count
        added_variance = tested_variance - _compute_median(variance[reference]) - day_variance
        # The variance of a median is pi / 2 times that of a mean.
        factor = counts @ counts / count**2 + np.pi / 2 / reference_days
        error = np.sqrt(factor * np.maximum(day_variance, _MIN_DAY_STD**2) + 1 / count)
        total_count += count
        sums += count * np.array([deviation, added_variance, error])
    if total_count < _MIN_UTTERANCES:
        return None
    index = int(sums[0].argmax())
    largest, added, standard_error = sums[:, index] / total_count
    is_uneven = added >= _MIN_VARIANCE_PER_DEVIATION * largest
    limit = _MIN_DEVIATION if is_uneven else _MIN_UNIFORM_DEVIATION
    is_significant = largest >= max(limit, _MIN_STANDARD_ERRORS * standard_error)
    return Departure(sums[0] / total_count, LABELS[index] if is_significant else None)


def _compute_median(values: np.ndarray) -> np.ndarray:
    """Return `np.median(values, axis=0)`, without its overhead on small arrays."""
    ordered = np.sort(values, axis=0)
    return (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2
