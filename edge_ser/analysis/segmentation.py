"""From each speaker's activity to the segments that are classified."""

import math
from collections.abc import Iterator

import numpy as np

from edge_ser.analysis.spans import STEP_S, Mask, fill_gaps, find_runs, split_spans

_MAX_PAUSE_S = 0.72  # A longer pause ends a turn.
_MAX_TURN_S = 12.0  # A longer turn is split, so that a change of emotion within it shows.
_MIN_REMAINDER_S = 0.01  # No window starts just to cover less than this.


def build_turn_masks(activity: Mask, allow_overlap: bool) -> Mask:
    """Bridge each speaker's short pauses, and add a step to both ends of their turns.

    Args:
        activity: Shaped `(speakers, steps)`, as the result is.
        allow_overlap: Whether a turn may be extended over another speaker's.
    """
    masks = activity.copy()

    def find_blocked_steps() -> Mask:
        return masks.any(axis=0) & (not allow_overlap)

    for mask in masks:
        mask[:] = fill_gaps(mask, _MAX_PAUSE_S, find_blocked_steps())
    masks[:, :-1] |= masks[:, 1:] & ~find_blocked_steps()[:-1]
    masks[:, 1:] |= masks[:, :-1] & ~find_blocked_steps()[1:]
    return masks


def iter_turn_times(mask: Mask, split_costs: np.ndarray) -> Iterator[tuple[float, float]]:
    """Yield `(start_s, end_s)` for each run of `mask`, splitting long ones at the least cost."""
    for start, stop in split_spans(find_runs(mask), split_costs, _MAX_TURN_S):
        yield start * STEP_S, stop * STEP_S


def iter_window_times(
    duration_s: float, window_s: float, hop_s: float
) -> Iterator[tuple[float, float]]:
    """Yield `(start_s, end_s)` every `hop_s`. The last window is cut at `duration_s`."""
    for start_s in np.arange(0, duration_s - _MIN_REMAINDER_S, hop_s).tolist():
        yield start_s, min(start_s + window_s, duration_s)
        if start_s + window_s >= duration_s - _MIN_REMAINDER_S:
            return


def find_main_speaker(activity: Mask, start_s: float, end_s: float) -> int | None:
    """Return the row of `activity` with the most steps in a time range; None without speech."""
    counts = activity[:, int(start_s / STEP_S) : math.ceil(end_s / STEP_S)].sum(axis=1)
    return int(counts.argmax()) if counts.any() else None
