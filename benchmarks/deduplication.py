"""How well two rooms' events are de-duplicated, into results/deduplication.json.

Each trial simulates two microphones with measured impulse responses of one house and independent
household noise, and passes both signals through the listener's detector and de-duplicator.
The thresholds were chosen on `--split tuning`, which shares no speaker, house or noise with
the default split. It needs EDGE_SER_DATA, and takes about six minutes.
"""

import argparse
import math
import os
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from results_file import save
from scipy.signal import fftconvolve

from edge_ser import Recognizer, audio
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.home.rooms.deduplication import Candidate, Deduplicator, compute_quality
from edge_ser.home.rooms.detector import EventDetector
from edge_ser.home.rooms.signal_monitor import SignalMonitor
from edge_ser.home.sources.protocol import AudioBlock

ROOMS = "near", "far"
LEVEL_DIFFERENCE_DB = 3, 20
BLEED_DB = 10, 20
NEAR_SNR_DB = 20, 35
MAX_LAG_S = 1.0
SPEECH_DURATION_S = 1.5, 9.0
PADDING_S = 2.0
BLOCK_SAMPLES = SAMPLE_RATE_HZ // 2
TUNING_HOUSES = "Old Home", "Ranch House", "Colonial House"
SPEECH_NOISES = "babble", "announcements", "cafe", "children", "music"  # They hold other talkers.

read_audio = cache(audio.read_audio)


class Dataset(NamedTuple):
    speech: list[list[Path]]  # By speaker.
    responses: list[list[Path]]  # By house.
    noises: list[Path]


class Truth(NamedTuple):
    lag_s: float
    is_own: bool  # The room's own talker is louder in this event than the other room's.


class Step(NamedTuple):
    now_s: float
    candidates: list[Candidate[Truth]]
    committed_s: dict[str, float]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="LibriSpeech's dev-clean directory")
    parser.add_argument("responses", type=Path, help="a directory of impulse responses per house")
    parser.add_argument("--split", choices=("tuning", "test"), default="test")
    parser.add_argument("--trials", type=int, default=150)
    arguments = parser.parse_args()
    recognizer = Recognizer()
    results: dict[str, Any] = {"model": recognizer.model.id, "trials": arguments.trials}
    for name, dataset in load_datasets(arguments.speech, arguments.responses, arguments.split):
        results[name] = {
            kind: score_trials(kind, list(run_trials(kind, dataset, recognizer, arguments.trials)))
            for kind in ("duplicate", "distinct", "distinct_with_bleed")
        }
    if arguments.split == "test":
        save("deduplication", results)
    else:
        print(results)


def load_datasets(speech: Path, responses: Path, split: str) -> Iterator[tuple[str, Dataset]]:
    data_directory, is_tuning = Path(os.environ["EDGE_SER_DATA"]), split == "tuning"
    houses = [
        paths
        for house in sorted(responses.iterdir())
        if (house.name in TUNING_HOUSES) == is_tuning
        and len(paths := sorted(house.glob("*.wav"))) > 1
    ]
    noise_paths = audio.find_recordings(
        data_directory / "noise" / ("train" if is_tuning else "test")
    )
    noises = [path for path in noise_paths if path.parent.name not in SPEECH_NOISES]
    readers = list(
        filter(None, (sorted(path.rglob("*.flac")) for path in sorted(speech.iterdir())))
    )
    yield "librispeech", Dataset(readers[is_tuning::2], houses, noises)
    if not is_tuning:  # Emotional speech, in which all actors say the same two sentences.
        paths = audio.find_recordings(data_directory / "ravdess")
        actors = [[p for p in paths if p.stem.endswith(f"-{n:02}")] for n in range(1, 25)]
        yield "ravdess", Dataset(list(filter(None, actors)), houses, noises)


def simulate_microphones(
    kind: str, dataset: Dataset, lag_s: float, random: np.random.Generator
) -> list[Floats]:
    """Return each room's own talker, the other talker and noise, shaped `(3, n)`.

    The second room's clock is off by `lag_s`.
    """

    def choose(items: list[Any], count: int) -> list[Any]:
        return [items[index] for index in random.choice(len(items), count, replace=False)]

    def reverberate(speech: Floats, response: Path, attenuation_db: float) -> Floats:
        impulse = read_audio(response)
        wet = fftconvolve(speech, impulse[max(0, np.abs(impulse).argmax() - 80) :][:24_000])
        gain = 0.03 * 10 ** (-attenuation_db / 20) / wet[: len(speech)].std()
        return np.pad(gain * wet, (padding, total_count))[:total_count]

    sample_count = round(random.uniform(*SPEECH_DURATION_S) * SAMPLE_RATE_HZ)
    talkers = [
        read_audio(choose(clips, 1)[0])[:sample_count] for clips in choose(dataset.speech, 2)
    ]
    padding = round(PADDING_S * SAMPLE_RATE_HZ)
    total_count = max(map(len, talkers)) + 3 * padding
    responses = choose(choose(dataset.responses, 1)[0], 2)
    stems = np.zeros((2, 3, total_count), np.float32)
    stems[0, 0] = reverberate(talkers[0], responses[0], 0)
    if kind == "duplicate":
        stems[1, 1] = reverberate(talkers[0], responses[1], random.uniform(*LEVEL_DIFFERENCE_DB))
    else:
        stems[1, 0] = reverberate(talkers[1], responses[1], 0)
    if kind == "distinct_with_bleed":
        for index in 0, 1:
            stems[index, 1] = reverberate(
                talkers[1 - index], responses[index], random.uniform(*BLEED_DB)
            )
    stems[1] = np.roll(stems[1], round(lag_s * SAMPLE_RATE_HZ), axis=1)
    noise_level = 0.03 * 10 ** (-random.uniform(*NEAR_SNR_DB) / 20)
    for index, path in enumerate(choose(dataset.noises, 2)):
        noise = np.resize(read_audio(path), total_count)
        stems[index, 2] = noise * noise_level / (noise.std() + 1e-9)
    stems[:, 2] += random.normal(0, 1e-4, (2, total_count))
    return list(stems)


def run_trials(
    kind: str, dataset: Dataset, recognizer: Recognizer, count: int
) -> Iterator[list[Step]]:
    random = np.random.default_rng(list(kind.encode()))
    for _ in range(count):
        lags_s = {"near": 0.0, "far": random.uniform(-MAX_LAG_S, MAX_LAG_S)}
        stems = dict(
            zip(ROOMS, simulate_microphones(kind, dataset, lags_s["far"], random), strict=True)
        )
        signals = {room: stems[room].sum(axis=0) for room in ROOMS}
        first_block = AudioBlock(np.empty(0, np.float32), 0, None)
        detectors = {
            room: EventDetector(recognizer, SAMPLE_RATE_HZ, first_block, 0) for room in ROOMS
        }
        monitors, steps = {room: SignalMonitor() for room in ROOMS}, []
        for start in range(0, len(signals["near"]), BLOCK_SAMPLES):
            candidates: list[Candidate[Truth]] = []
            for room, detector in detectors.items():
                block = AudioBlock(signals[room][start : start + BLOCK_SAMPLES], start, None)
                monitors[room].add(block.samples, SAMPLE_RATE_HZ)
                for event, samples in detector.process(block):
                    quality = compute_quality(event.level_dbfs, monitors[room].floor_power)
                    span = slice(*(round(t * SAMPLE_RATE_HZ) for t in (event.start_s, event.end_s)))
                    own_level, other_level, _ = stems[room][:, span].std(axis=1)
                    truth = Truth(lags_s[room], bool(own_level > other_level))
                    candidates.append(
                        Candidate(room, event.start_s, event.end_s, quality, samples, truth)
                    )
            committed_s = {room: detector.committed_s for room, detector in detectors.items()}
            steps.append(Step(detectors["near"].end_s, candidates, committed_s))
        yield steps


def score_trials(kind: str, trials: list[list[Step]]) -> dict[str, float]:
    """Return the share of duplicate pairs, or of distinct simultaneous events, that merged."""
    totals: Counter[str] = Counter()
    for steps in trials:
        deduplicator: Deduplicator[Truth] = Deduplicator()
        detected, kept = [candidate for step in steps for candidate in step.candidates], []
        for step in [*steps, Step(math.inf, [], steps[-1].committed_s)]:
            for candidate in step.candidates:
                deduplicator.add(candidate)
            kept += deduplicator.release(step.now_s, step.committed_s)
        if kind == "duplicate":
            totals["count"] += count_pairs(detected)
            totals["merged"] += count_pairs(detected) - count_pairs(kept)
        else:
            own = [one for one in select_simultaneous(detected) if one.payload.is_own]
            totals["count"] += len(own)
            totals["merged"] += sum(one not in kept for one in own)
        totals["near_ms"] += sum_duration_ms([one for one in detected if one.room == "near"])
        totals["kept_ms"] += sum_duration_ms(kept)
        totals["kept_near_ms"] += sum_duration_ms([one for one in kept if one.room == "near"])
    scores = {
        "count": totals["count"],
        "merged_percent": round(100 * totals["merged"] / totals["count"], 1),
    }
    if kind == "duplicate":
        scores["speech_time_ratio"] = round(totals["kept_ms"] / totals["near_ms"], 3)
        scores["nearer_room_percent"] = round(100 * totals["kept_near_ms"] / totals["kept_ms"], 1)
    return scores


def count_pairs(events: list[Candidate[Truth]]) -> int:
    counts = Counter(event.room for event in select_simultaneous(events))
    return min(counts[room] for room in ROOMS)


def select_simultaneous(events: list[Candidate[Truth]]) -> list[Candidate[Truth]]:
    """Return the events that overlap one in the other room by half of the shorter of the two."""
    return [
        event
        for event in events
        if any(
            other.room != event.room
            and min(event.end_s - event.payload.lag_s, other.end_s - other.payload.lag_s)
            - max(event.start_s - event.payload.lag_s, other.start_s - other.payload.lag_s)
            > min(event.end_s - event.start_s, other.end_s - other.start_s) / 2
            for other in events
        )
    ]


def sum_duration_ms(events: list[Candidate[Truth]]) -> int:
    return round(1000 * sum(event.end_s - event.start_s for event in events))


if __name__ == "__main__":
    main()
