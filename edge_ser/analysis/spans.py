"""Operations on spans: `(start, stop)` indices of the steps that analysis divides time into."""

import numpy as np
from numpy.typing import NDArray

from edge_ser.audio import SAMPLE_RATE_HZ

STEP_SAMPLES = 1280
STEP_S = STEP_SAMPLES / SAMPLE_RATE_HZ

Span = tuple[int, int]
Mask = NDArray[np.bool_]


def count_steps(duration_s: float) -> int:
    """Return the number of steps nearest to a duration."""
    return round(duration_s / STEP_S)


def find_runs(mask: Mask) -> list[Span]:
    """Return the spans in which `mask` is true."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def fill_gaps(mask: Mask, max_gap_s: float, is_blocked: Mask | None = None) -> Mask:
    """Return `mask` with its inner gaps of up to `max_gap_s` set, unless `is_blocked` in them."""
    filled = mask.copy()
    for start, stop in find_runs(~mask):
        is_short = start > 0 and stop < len(mask) and stop - start <= count_steps(max_gap_s)
        if is_short and (is_blocked is None or not is_blocked[start:stop].any()):
            filled[start:stop] = True
    return filled


def split_spans(spans: list[Span], costs: np.ndarray, max_duration_s: float) -> list[Span]:
    """Split each span recursively at its step of least cost, until none exceeds the duration."""
    max_steps = count_steps(max_duration_s)
    margin = max(1, max_steps // 4)
    pending, parts = spans[::-1], []
    while pending:
        start, stop = pending.pop()
        if stop - start <= max_steps:
            parts.append((start, stop))
            continue
        # The bounded search keeps the time linear in the span's length.
        candidates = costs[start + margin : min(stop - margin, start + 4 * max_steps)]
        middle = start + margin + int(candidates.argmin())
        pending += (middle, stop), (start, middle)
    return parts
