"""Diarisation by `analyze`, and by Resemblyzer with spectral clustering, on test speakers.

It writes results/conversations.json. With --tuning it uses validation speakers, and only prints.
"""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from conversation_scenes import ReferenceTurn, Scene, build_scene, iter_calls
from held_out import find_main_event, read_test_clips
from peer_diarizer import ResemblyzerDiarizer
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from results_file import save

from edge_ser import Recognizer, audio
from edge_ser.analysis.finder import SegmentFinder
from edge_ser.analysis.spool import spool_blocks
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.data import Clip, read_clips
from edge_ser.inference.prediction import NO_SPEECH
from edge_ser_train.augmentation.rooms import get_room_response
from edge_ser_train.data.splits import split_clips
from edge_ser_train.recipe import load_recipe

CORPORA = "emodb", "ravdess", "CREMA-D", "EMOVO", "AESDD", "EmoTale"
ROOMS = "Arroyo House Living Room", "College House Living Room"
TURNS_PER_SPEAKER = 16
CALL_COUNT = 50
SHIFT_S = 0.05  # A control: how many labels change if the true turns only move by this much.
COLLAR_S = 0.25  # On each side of a reference boundary, as NIST's md-eval counts it.

Speakers = list[list[Clip]]


def find_turns(recognizer: Recognizer, scene: Scene) -> list[ReferenceTurn]:
    """Run only the first pass of `analyze`, which decides the number of speakers."""
    with spool_blocks([scene.samples]) as spool:
        finder = SegmentFinder(recognizer.model, (), spool, None, False, lambda fraction: None)
        return [(s.start_s, s.end_s, str(s.speaker)) for s in finder.find_turns()]


def count_errors(scene: Scene, turns: Iterable[ReferenceTurn], collar_s: float) -> dict[str, float]:
    """Return seconds of each kind of error, and in `total` of reference speech."""
    annotations = Annotation(), Annotation()
    for annotation, rows in zip(annotations, (scene.turns, turns), strict=True):
        for start_s, end_s, speaker in rows:
            annotation[Segment(start_s, end_s), speaker] = speaker
    extent = Timeline([Segment(0, len(scene.samples) / SAMPLE_RATE_HZ)])
    metric = DiarizationErrorRate(collar=2 * collar_s)
    return metric.compute_components(annotations[0], annotations[1].support(1e-3), uem=extent)


def summarize_errors(seconds: dict[str, float]) -> dict[str, float]:
    kinds = "missed detection", "false alarm", "confusion"
    values = {kind.replace(" ", "_"): seconds[kind] for kind in ("correct", *kinds)}
    values["error_rate"] = sum(seconds[kind] for kind in kinds)
    fractions = {name: value / seconds["total"] for name, value in values.items()}
    fractions["correct_of_detected"] = values["correct"] / (values["correct"] + values["confusion"])
    return {name: round(100 * fraction, 1) for name, fraction in fractions.items()}


def to_percent(outcomes: Sequence[bool]) -> float:
    return round(100 * float(np.mean(outcomes)), 1)


def iter_scenes(
    corpora: Sequence[Speakers], rooms: Sequence[Sequence[Floats]], speaker_count: int, repeats: int
) -> Iterator[Scene]:
    """Yield scenes of one corpus each. In every other one, all speakers share one position."""
    rng = np.random.default_rng(speaker_count)
    eligible = [speakers for speakers in corpora if len(speakers) >= speaker_count]
    for index in range(repeats * len(corpora)):
        speakers, room = eligible[index % len(eligible)], rooms[int(rng.integers(len(rooms)))]
        selected = [speakers[n] for n in rng.permutation(len(speakers))[:speaker_count]]
        positions = rng.permutation(len(room))[:speaker_count]
        shares_position = index // len(eligible) % 2
        responses = [room[positions[0] if shares_position else n] for n in positions]
        yield build_scene(selected, responses, TURNS_PER_SPEAKER * max(2, speaker_count), rng)


def measure_known_count(
    recognizer: Recognizer,
    peer: ResemblyzerDiarizer | None,
    scenes: Iterable[Scene],
    collar_s: float,
    with_labels: bool,
) -> dict[str, Any]:
    """Score both systems on two-speaker scenes, and compare labels with those of true turns."""
    errors: dict[str, Any] = defaultdict(Counter)
    agreements: dict[str, list[bool]] = defaultdict(list)
    scene_count = 0
    for scene in scenes:
        turns: list[Any] = recognizer.analyze(scene.samples, SAMPLE_RATE_HZ, speakers=2).turns
        detected = [(turn.start_s, turn.end_s, turn.speaker) for turn in turns]
        errors["edge_ser"].update(count_errors(scene, detected, collar_s))
        if peer:
            attributed = peer.diarize(scene.samples, detected, 2)
            errors["resemblyzer"].update(count_errors(scene, attributed, collar_s))
        if with_labels:
            shifted_times = [(a + SHIFT_S, b + SHIFT_S, name) for a, b, name in scene.turns]
            true_turns, shifted_turns = (
                recognizer.analyze(scene.samples, SAMPLE_RATE_HZ, turns=times).turns
                for times in (scene.turns, shifted_times)
            )
            for true, shifted in zip(true_turns, shifted_turns, strict=True):
                match = find_main_event(turns, true.start_s, true.end_s)
                agreements["same_label"].append(true.label == (match.label if match else NO_SPEECH))
                agreements["same_label_shifted"].append(true.label == shifted.label)
        scene_count += 1
    results = {"scenes": scene_count} | {k: summarize_errors(v) for k, v in errors.items()}
    return results | {name: to_percent(outcomes) for name, outcomes in agreements.items()}


def measure_estimated_count(
    recognizer: Recognizer, peer: ResemblyzerDiarizer | None, scenes: Iterable[Scene]
) -> dict[str, Any]:
    """Return the percentage of scenes whose speaker count is estimated correctly, by count."""
    outcomes: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for scene in scenes:
        systems = {"edge_ser": find_turns(recognizer, scene)}
        if peer:
            systems["resemblyzer"] = peer.diarize(scene.samples, systems["edge_ser"], None)
        for name, turns in systems.items():
            is_correct = len({speaker for _, _, speaker in turns}) == scene.speaker_count
            for key in "all", str(scene.speaker_count):
                outcomes[name][key].append(is_correct)
    percents = {k: {n: to_percent(v) for n, v in by.items()} for k, by in outcomes.items()}
    return {"scenes": len(outcomes["edge_ser"]["all"])} | percents


def group_speakers(clips: Iterable[Clip], is_included: Callable[[Clip], bool]) -> list[Speakers]:
    corpora: dict[str, dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
    for clip in filter(is_included, clips):
        corpora[clip.corpus][clip.speaker].append(clip)
    return [list(speakers.values()) for speakers in corpora.values()]


def load_clips_and_rooms(
    directory: Path, for_tuning: bool
) -> tuple[list[Clip], list[list[Floats]]]:
    """Return the clips, and for each room the impulse responses of its positions."""
    if for_tuning:
        clips = [clip for name in CORPORA for clip in read_clips(directory / name)]
        rooms = [[get_room_response(1000 + 4 * room + n) for n in range(4)] for room in range(4)]
        return split_clips(clips, load_recipe("shipped-full")).validation, rooms
    paths = audio.find_recordings(directory / "IR-Library")
    rooms = [[audio.read_audio(p) for p in paths if p.name.startswith(name)] for name in ROOMS]
    return read_test_clips(directory, *CORPORA), rooms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, required=True, help="the directory of the corpora")
    parser.add_argument("--model")
    parser.add_argument("--tuning", action="store_true", help="validation speakers, and no peer")
    arguments = parser.parse_args()
    recognizer = Recognizer(arguments.model)
    peer = None if arguments.tuning else ResemblyzerDiarizer()
    clips, rooms = load_clips_and_rooms(arguments.corpora, arguments.tuning)
    corpora = group_speakers(clips, lambda clip: True)
    neutral_or_angry = group_speakers(clips, lambda clip: clip.label in ("neutral", "angry"))
    calls = iter_calls(arguments.corpora / "HarperValleyBank", arguments.tuning)
    results = {
        "model": recognizer.model.id,
        "two_speakers": measure_known_count(
            recognizer, peer, iter_scenes(corpora, rooms, 2, 4), collar_s=0, with_labels=True
        ),
        "speaker_count": measure_estimated_count(
            recognizer, peer, (s for n in range(1, 5) for s in iter_scenes(corpora, rooms, n, 2))
        ),
        "one_speaker_neutral_and_angry": measure_estimated_count(
            recognizer, peer, iter_scenes(neutral_or_angry, rooms, 1, 3)
        ),
        "calls": measure_known_count(
            recognizer, peer, (next(calls) for _ in range(CALL_COUNT)), COLLAR_S, with_labels=False
        ),
    }
    if arguments.tuning:
        print(json.dumps(results, indent=2))
    else:
        save("conversations", results)


if __name__ == "__main__":
    main()
