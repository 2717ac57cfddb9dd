"""Which days of a period can be compared with which, around enrolments and changes of model."""

from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edge_ser.home.history.records import OTHER
from edge_ser.home.system.local_time import to_local_datetime

MIN_BASELINE_DAYS = 7
_LONG_PERIOD_BASELINE_DAYS = 28  # A week is too little to compare a year with.


class Segment(NamedTuple):
    """Ranges of date ordinals, with no change between or within them."""

    reference: range
    compared: range


def find_segments(
    period: range, listening_days: np.ndarray, change_days: Collection[int]
) -> Iterator[Segment]:
    """Yield the parts of `period` that have enough earlier days since the last change.

    Args:
        listening_days: Ascending ordinals of the period's days with listening, and of earlier ones.
        change_days: Each belongs to neither side of its change.
    """
    needed = MIN_BASELINE_DAYS if len(period) <= 31 else _LONG_PERIOD_BASELINE_DAYS
    for change, stop in pairwise(
        [0, *sorted(day for day in change_days if day < period.stop), period.stop]
    ):
        days = listening_days[(listening_days > change) & (listening_days < stop)].tolist()
        if np.searchsorted(days, period.start) >= MIN_BASELINE_DAYS:
            start = period.start
        elif len(days) > needed:
            start = days[needed - 1] + 1
        else:
            continue
        if start < stop:
            yield Segment(range(days[0], start), range(start, stop))


def list_enrolment_days(first_heard_ms: Mapping[str, int]) -> set[int]:
    """Return the days on which enrolment changed whose speech counts as the household's.

    The first other voice is such a change only if no resident had been heard before it.
    """
    earliest_ms = min(first_heard_ms.values(), default=None)
    return {
        to_local_datetime(time_ms).toordinal()
        for speaker, time_ms in first_heard_ms.items()
        if speaker != OTHER or time_ms == earliest_ms
    }
