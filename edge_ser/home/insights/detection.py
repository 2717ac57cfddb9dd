"""Segments one speaker's events into stretches of one mood, with a hidden Markov model.

Labels are not used, since a single utterance is often mislabelled. Each event has a gain for each
mood, positive or negative. The best path through the states (ordinary, or a mood) maximises the
sum of gains, less a cost for each second of silence and `MIN_EVIDENCE` for each stretch.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from edge_ser.home.insights.mood_baseline import MoodBaseline
from edge_ser.home.insights.moods import LABELS, MOODS, build_contrast_matrix, build_fixed_matrix

MIN_EVIDENCE = 10.0
MAX_PAUSE_MS = 180_000
CERTAINTIES = "possible", "likely", "very likely"
MIN_EVENTS = 8
_MAX_CALM_SPEECH_MS = 45_000  # More ordinary speech than this ends a stretch.
_SILENCE_COST_PER_S = 0.05  # So that scattered outbursts do not add up.
_FULL_WEIGHT_S = 1.5  # A shorter utterance counts in proportion.
_GAIN_LIMITS = -1.5, 3.0  # So that one outlier, or a calm partner, decides nothing.
_FIXED_EXCESS_LIMITS = -0.25, 0.6
_FIXED_MAX_DURATION_S = 4
# The evidence and its mean per event that "likely" and "very likely" need. Neighbouring utterances
# share their errors, so a small deviation stays doubtful however long it lasts.
_CERTAINTY_LIMITS = (1.5 * MIN_EVIDENCE, 0.6), (3 * MIN_EVIDENCE, 1.2)


class Stretch(NamedTuple):
    first: int  # Index of its first event.
    last: int
    label: str
    certainty: str  # One of CERTAINTIES.
    may_continue: bool  # Too little ordinary speech follows to end it.


def compute_baseline_gains(
    log_scores: np.ndarray,
    duration_s: np.ndarray,
    emotions: tuple[str, ...],
    baseline: MoodBaseline,
) -> np.ndarray:
    """Return the gains, shaped `(events, moods)`, of utterances against a speaker's baseline.

    Args:
        log_scores: The output of `compute_log_scores`, shaped `(events, emotions)`.
        duration_s: Shaped `(events,)`.
    """
    deviations = (log_scores @ build_contrast_matrix(emotions) - baseline.mean) / baseline.std
    excess = deviations - baseline.threshold
    # All moods are lowered alike, so that strong emotions are still told apart.
    excess -= np.maximum(0, excess.max(axis=1, keepdims=True) - _GAIN_LIMITS[1])
    weights = np.minimum(1, duration_s / _FULL_WEIGHT_S)[:, np.newaxis]
    return weights * np.maximum(excess, _GAIN_LIMITS[0])


def compute_fixed_gains(
    scores: np.ndarray, duration_s: np.ndarray, emotions: tuple[str, ...]
) -> np.ndarray:
    """Return the gains, shaped `(events, moods)`, of probabilities shaped `(events, emotions)`."""
    return _apply_fixed_thresholds(scores @ build_fixed_matrix(emotions), duration_s)


def compute_sound_gains(sounds: Sequence[str | None], duration_s: np.ndarray) -> np.ndarray:
    """Return the gains, shaped `(events, moods)`, of vocal sounds such as laughter."""
    mood_scores = [[1 if mood.sound == sound else -1 for mood in MOODS] for sound in sounds]
    return _apply_fixed_thresholds(np.array(mood_scores), duration_s)


def _apply_fixed_thresholds(mood_scores: np.ndarray, duration_s: np.ndarray) -> np.ndarray:
    excess = np.clip(mood_scores - [mood.fixed.score for mood in MOODS], *_FIXED_EXCESS_LIMITS)
    scale = [MIN_EVIDENCE / mood.fixed.evidence_s for mood in MOODS]
    return np.minimum(duration_s, _FIXED_MAX_DURATION_S)[:, np.newaxis] * excess * scale


def find_stretches(start_ms: np.ndarray, end_ms: np.ndarray, gains: np.ndarray) -> list[Stretch]:
    """Return the stretches in order, without overlaps.

    Args:
        start_ms: When each event began, in ascending order, shaped `(events,)`.
        end_ms: When each ended.
        gains: Shaped `(events, moods)`.
    """
    pause_ms = np.maximum(0, start_ms - np.concatenate([start_ms[:1], end_ms[:-1]]))
    costs = _SILENCE_COST_PER_S * pause_ms / 1000
    # A vectorised CUSUM test rules out most conversations before they are decoded.
    sums = np.cumsum(gains - costs[:, np.newaxis], axis=0)
    rise = sums - np.minimum.accumulate(sums - gains, axis=0)
    is_candidate = rise.max(axis=1, initial=0) > MIN_EVIDENCE
    speech_ms = np.cumsum(end_ms - start_ms)

    def is_near(last: int, first: int) -> bool:
        is_soon = start_ms[first] - end_ms[last] <= MAX_PAUSE_MS
        return bool(is_soon and speech_ms[first - 1] - speech_ms[last] <= _MAX_CALM_SPEECH_MS)

    runs: list[tuple[int, int, int]] = []
    for start, stop in pairwise([0, *np.flatnonzero(pause_ms > MAX_PAUSE_MS).tolist(), len(gains)]):
        if is_candidate[start:stop].any():
            for mood, first, last in _decode(gains[start:stop], costs[start:stop], start):
                if runs and runs[-1][0] == mood and is_near(runs[-1][2], first):
                    runs[-1] = mood, runs[-1][1], last
                else:
                    runs.append((mood, first, last))
    return [
        Stretch(
            first,
            last,
            LABELS[mood],
            _rate_certainty(gains[first : last + 1, mood]),
            may_continue=last == runs[-1][2]
            and bool(speech_ms[-1] - speech_ms[last] <= _MAX_CALM_SPEECH_MS),
        )
        for mood, first, last in runs
        if last - first + 1 >= MIN_EVENTS
    ]


def _decode(gains: np.ndarray, costs: np.ndarray, offset: int) -> Iterator[tuple[int, int, int]]:
    """Yield `(mood, first, last)` for each run of the Viterbi path, with `offset` added."""
    ordinary = len(MOODS)
    totals = [-np.inf] * len(MOODS) + [0.0]
    backpointers = []
    for event_gains, cost in zip(gains.tolist(), costs.tolist(), strict=True):
        best_total = max(totals)
        best, entry = totals.index(best_total), best_total - MIN_EVIDENCE
        previous = [best] * len(totals)
        for mood, gain in enumerate(event_gains):
            if (stay := totals[mood] - cost) > entry:
                totals[mood], previous[mood] = stay + gain, mood
            else:
                totals[mood] = entry + gain
        totals[ordinary] = best_total
        backpointers.append(previous)
    path = [totals.index(max(totals))]
    for previous in backpointers[:0:-1]:
        path.append(previous[path[-1]])
    for state, run in groupby(reversed(path)):
        length = len(list(run))
        if state != ordinary:
            yield state, offset, offset + length - 1
        offset += length


def _rate_certainty(gains: np.ndarray) -> str:
    passed = (gains.sum() >= total and gains.mean() >= mean for total, mean in _CERTAINTY_LIMITS)
    return CERTAINTIES[sum(passed)]
