"""How well episodes and low weeks are found, into results/episodes.json.

episode_scenes.py streams each clip under up to five acoustic conditions. Its events are laid out
here on timelines, with pauses of 0.7 to 3 s between clips. The constants in edge_ser/home/insights
were chosen on the tuning speakers alone.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from episode_scenes import (
    CONDITIONS,
    ENROLMENT,
    NOISY,
    OTHER_MICROPHONE,
    OTHER_POSITION,
    VERY_NOISY,
    Recording,
    Speaker,
    load_speakers,
)
from numpy.random import Generator
from results_file import save

from edge_ser import Recognizer
from edge_ser.home.history.score_moments import compute_log_scores, pack_moments
from edge_ser.home.insights.departure import DailyMeans, measure_departure
from edge_ser.home.insights.detection import (
    CERTAINTIES,
    compute_baseline_gains,
    compute_fixed_gains,
    find_stretches,
)
from edge_ser.home.insights.mood_baseline import MoodBaseline, estimate_baseline, unpack_moments
from edge_ser.home.insights.moods import MOODS

MOOD_OF = {mood.emotion: mood.label for mood in MOODS}
STRETCH_S, TURN_S, TOLERANCE_S, ENROLMENT_S = 180, 300, 60, 60
PAUSE_S = 0.7, 3.0
TRIALS_PER_SPEAKER = 5
ORDINARY_HOURS = 8
REFERENCE_DAYS, HOURS_PER_DAY, UTTERANCES_PER_HOUR, SAD_FRACTION = 28, 5, 40, 0.2
BASELINES = "enrolment", "earlier_days", "none"
# The conditions that come and go. A new microphone stays, and is tested apart in weeks.
PASSING_CONDITIONS = OTHER_POSITION, NOISY, VERY_NOISY


class Detection(NamedTuple):
    label: str
    start_s: float
    end_s: float
    certainty: str


class Trial:
    """One speaker's timeline. Half of their neutral clips make the baseline, and are not in it."""

    def __init__(
        self, speaker: Speaker, baseline_kind: str, emotions: tuple[str, ...], rng: Generator
    ) -> None:
        self.now_s, self._speaker, self._emotions, self._rng = 0.0, speaker, emotions, rng
        self._events: list[np.ndarray] = []
        clip_count = len(speaker.recordings["neutral", ENROLMENT])
        baseline_clips, self._other_clips = np.array_split(rng.permutation(clip_count), 2)
        self._baseline = self._estimate_baseline(baseline_kind, baseline_clips)

    def _estimate_baseline(self, kind: str, clips: np.ndarray) -> MoodBaseline | None:
        conditions = {
            "enrolment": [ENROLMENT],
            "earlier_days": [ENROLMENT, VERY_NOISY, OTHER_MICROPHONE],
            "none": [],
        }[kind]
        packed = []
        for condition in conditions:
            recordings = [self._speaker.recordings["neutral", condition][index] for index in clips]
            lengths_s = np.cumsum([recording.length_s for recording in recordings])
            scores = stack_scores(recordings[: np.searchsorted(lengths_s, ENROLMENT_S) + 1])
            if len(scores):
                packed.append(pack_moments(compute_log_scores(scores)))
        return estimate_baseline(unpack_moments(packed, self._emotions)) if packed else None

    def get_recordings(self, label: str, condition: int) -> list[Recording]:
        recordings = self._speaker.recordings[label, condition]
        return [recordings[i] for i in self._other_clips] if label == "neutral" else recordings

    def add_speech(self, voices: Sequence[Sequence[Recording]], duration_s: float) -> None:
        """Let the voices alternate. A clip repeats only after that voice's others."""
        end_s = self.now_s + duration_s
        shuffled = [
            cycle([voice[index] for index in self._rng.permutation(len(voice))]) for voice in voices
        ]
        for voice in cycle(shuffled):
            if self.now_s >= end_s:
                return
            recording = next(voice)
            self._events.append(recording.events.copy())
            self._events[-1][:, :2] += self.now_s
            self.now_s += recording.length_s + self._rng.uniform(*PAUSE_S)

    def detect(self) -> list[Detection]:
        events = np.concatenate(self._events)
        start_s, end_s, scores = events[:, 0], events[:, 1], events[:, 3:]
        if self._baseline:
            log_scores = compute_log_scores(scores)
            gains = compute_baseline_gains(
                log_scores, end_s - start_s, self._emotions, self._baseline
            )
        else:
            gains = compute_fixed_gains(scores, end_s - start_s, self._emotions)
        return [
            Detection(one.label, start_s[one.first], end_s[one.last], one.certainty)
            for one in find_stretches(1000 * start_s, 1000 * end_s, gains)
        ]


def stack_scores(recordings: Iterable[Recording]) -> np.ndarray:
    return np.concatenate([recording.events[:, 3:] for recording in recordings])


def compute_percent(outcomes: Iterable[bool]) -> float:
    return round(100 * float(np.mean(list(outcomes))), 1)


class Outcome(NamedTuple):
    corpus: str
    is_found: bool  # With the right label, and both ends within TOLERANCE_S.
    detections: list[Detection]


def run_stretches(
    speakers: Sequence[Speaker],
    emotions: tuple[str, ...],
    emotion: str,
    baseline_kind: str,
    condition: int = OTHER_POSITION,
    partner: str | None = None,
) -> Iterator[Outcome]:
    """Yield the outcomes of a stretch of `emotion` between two turns of ordinary speech.

    Args:
        partner: A calm speaker who alternates with the speaker. The events of an "enrolled" one
            are in a stream of their own. Those of an "unrecognised" one count as the speaker's.
    """
    rng = np.random.default_rng(0)
    actors = [speaker for speaker in speakers if (emotion, condition) in speaker.recordings]
    for speaker in actors * TRIALS_PER_SPEAKER:
        trial = Trial(speaker, baseline_kind, emotions, rng)
        ordinary, voices = (
            [trial.get_recordings(label, condition)] for label in ("neutral", emotion)
        )
        if partner:
            others = [other for other in actors if other is not speaker]
            calm = others[rng.integers(len(others))].recordings["neutral", condition]
            silent = [recording._replace(events=recording.events[:0]) for recording in calm]
            voices.append(silent if partner == "enrolled" else calm)
        trial.add_speech(ordinary, TURN_S)
        start_s = trial.now_s
        trial.add_speech(voices, STRETCH_S)
        end_s = trial.now_s
        trial.add_speech(ordinary, TURN_S)
        detections = trial.detect()
        is_found = any(
            one.label == MOOD_OF[emotion]
            and max(abs(one.start_s - start_s), abs(one.end_s - end_s)) <= TOLERANCE_S
            for one in detections
        )
        overlapping = [one for one in detections if one.start_s < end_s and start_s < one.end_s]
        yield Outcome(speaker.corpus, is_found, overlapping)


def measure_stretches(
    speakers: Sequence[Speaker], emotions: tuple[str, ...], baseline_kind: str
) -> dict[str, Any]:
    results: dict[str, Any] = {}
    is_right: dict[str, list[bool]] = {certainty: [] for certainty in CERTAINTIES}
    for emotion, label in MOOD_OF.items():
        outcomes = list(run_stretches(speakers, emotions, emotion, baseline_kind))
        in_noise = run_stretches(speakers, emotions, emotion, baseline_kind, NOISY)
        detections = [one for outcome in outcomes for one in outcome.detections]
        results[emotion] = {
            "found_percent": compute_percent(outcome.is_found for outcome in outcomes),
            "in_noise": compute_percent(outcome.is_found for outcome in in_noise),
            **{
                corpus: compute_percent(one.is_found for one in outcomes if one.corpus == corpus)
                for corpus in sorted({outcome.corpus for outcome in outcomes})
            },
            "trials": len(outcomes),
            "episodes": dict(Counter(one.label for one in detections)),
        }
        for one in detections:
            is_right[one.certainty].append(one.label == label)
    for partner in "enrolled", "unrecognised":
        outcomes = list(run_stretches(speakers, emotions, "angry", baseline_kind, partner=partner))
        results["angry"][f"with_{partner}_calm_partner"] = compute_percent(
            outcome.is_found for outcome in outcomes
        )
    results["right_label_percent"] = {
        certainty: compute_percent(rights) for certainty, rights in is_right.items() if rights
    }
    return results


def measure_false_episodes(
    speakers: Sequence[Speaker], emotions: tuple[str, ...], baseline_kind: str, is_looped: bool
) -> dict[str, Any]:
    """Count the episodes in ordinary speech, with one turn for each condition.

    Args:
        is_looped: Whether a turn repeats its clips for TURN_S, or plays each once.
    """
    rng, durations_s = np.random.default_rng(0), Counter[str]()
    detections: list[tuple[str, Detection]] = []
    for speaker in [*speakers] * TRIALS_PER_SPEAKER:
        trial = Trial(speaker, baseline_kind, emotions, rng)
        for condition in rng.permutation(len(CONDITIONS)).tolist():
            recordings = trial.get_recordings("neutral", condition)
            once_s = sum(recording.length_s + sum(PAUSE_S) / 2 for recording in recordings)
            trial.add_speech([recordings], TURN_S if is_looped else once_s)
        detections += [(speaker.corpus, detection) for detection in trial.detect()]
        durations_s[speaker.corpus] += round(trial.now_s)

    def compute_rate(count: int, duration_s: int) -> float:
        return round(count * ORDINARY_HOURS * 3600 / duration_s, 2)

    counts = Counter(corpus for corpus, _ in detections)
    likely_count = sum(one.certainty != CERTAINTIES[0] for _, one in detections)
    return {
        "per_8_hours": compute_rate(len(detections), durations_s.total()),
        "likely_per_8_hours": compute_rate(likely_count, durations_s.total()),
        **{
            corpus: compute_rate(counts[corpus], total_s) for corpus, total_s in durations_s.items()
        },
        "hours": round(durations_s.total() / 3600),
        "labels": dict(Counter(one.label for _, one in detections)),
    }


def run_week(
    speaker: Speaker,
    emotions: tuple[str, ...],
    rng: Generator,
    sad_fraction: float = 0,
    week_conditions: Sequence[int] = PASSING_CONDITIONS,
) -> str | None:
    """Return the label that stands out in a week after REFERENCE_DAYS of ordinary speech.

    Each hour has a condition of its own, and draws its utterances from all of a speaker's clips.
    """
    log_scores = {
        key: compute_log_scores(stack_scores(recordings))
        for key, recordings in speaker.recordings.items()
    }
    days = np.repeat(np.arange(REFERENCE_DAYS + 7), HOURS_PER_DAY)
    is_sad = np.zeros(len(days), bool)
    week_hours = np.flatnonzero(days >= REFERENCE_DAYS)
    is_sad[rng.permutation(week_hours)[: round(sad_fraction * len(week_hours))]] = True
    packed, heard_days = [], []
    for day, label in zip(days, np.where(is_sad, "sad", "neutral").tolist(), strict=True):
        conditions = PASSING_CONDITIONS if day < REFERENCE_DAYS else week_conditions
        if len(rows := log_scores[label, int(rng.choice(conditions))]):
            packed.append(pack_moments(rows[rng.integers(len(rows), size=UTTERANCES_PER_HOUR)]))
            heard_days.append(day)
    series = DailyMeans.from_hours(unpack_moments(packed, emotions), np.array(heard_days))
    departure = measure_departure([series], range(REFERENCE_DAYS, REFERENCE_DAYS + 7))
    return departure.label if departure else None


def measure_weeks(speakers: Sequence[Speaker], emotions: tuple[str, ...]) -> dict[str, float]:
    rng = np.random.default_rng(0)
    actors = [speaker for speaker in speakers if ("sad", NOISY) in speaker.recordings]
    sad_weeks = [run_week(one, emotions, rng, SAD_FRACTION) for one in actors * 5]
    return {
        "a_fifth_sad": compute_percent(label == "sad" for label in sad_weeks),
        "a_fifth_sad_other_label": compute_percent(x not in ("sad", None) for x in sad_weeks),
        "ordinary": compute_percent(bool(run_week(one, emotions, rng)) for one in [*speakers] * 5),
        "ordinary_with_another_microphone": compute_percent(
            bool(run_week(one, emotions, rng, 0, [OTHER_MICROPHONE])) for one in [*speakers] * 5
        ),
    }


def count_distinct_clips(speakers: Sequence[Speaker]) -> dict[str, dict[str, float]]:
    """Return the median number of distinct clips that a speaker has, by corpus and label."""
    counts: dict[str, dict[str, list[int]]] = {}
    for speaker in speakers:
        for (label, condition), recordings in speaker.recordings.items():
            if condition == OTHER_POSITION:
                counts.setdefault(speaker.corpus, {}).setdefault(label, []).append(len(recordings))
    return {
        corpus: {"speakers": len(by_label["neutral"])}
        | {label: float(np.median(values)) for label, values in by_label.items()}
        for corpus, by_label in counts.items()
    }


def measure_split(speakers: Sequence[Speaker], emotions: tuple[str, ...]) -> dict[str, Any]:
    return {
        "distinct_clips": count_distinct_clips(speakers),
        "stretches": {kind: measure_stretches(speakers, emotions, kind) for kind in BASELINES},
        "false_episodes": {
            kind: measure_false_episodes(speakers, emotions, kind, is_looped=True)
            for kind in BASELINES
        },
        "false_episodes_unlooped": {
            kind: measure_false_episodes(speakers, emotions, kind, is_looped=False)
            for kind in BASELINES
        },
        "weeks_standing_out_percent": measure_weeks(speakers, emotions),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, required=True, help="the directory of the corpora")
    parser.add_argument("--model")
    parser.add_argument("--tuning", action="store_true", help="print the tuning speakers' instead")
    arguments = parser.parse_args()
    recognizer = Recognizer(arguments.model)
    speakers = load_speakers(
        recognizer, arguments.corpora, "tuning" if arguments.tuning else "test"
    )
    results = measure_split(speakers, recognizer.labels)
    if arguments.tuning:
        print(json.dumps(results, indent=2))
    else:
        save("episodes", {"model": recognizer.model.id, **results})


if __name__ == "__main__":
    main()
