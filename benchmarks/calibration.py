"""What calibration accepts and rejects, and its effect on the steering corpora's test speakers.

It writes results/calibration.json.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from held_out import parse_benchmark_arguments, read_test_clips, stream_samples
from results_file import save

from edge_ser import Calibration, EdgeSerError, Prediction, Recognizer, audio
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.data import Clip
from edge_ser_train.data.splits import group_by_corpus
from edge_ser_train.voice.crops import group_by_speaker
from edge_ser_train.voice.trials import join_with_pauses

_CALIBRATION_CLIPS = 8  # Of a speaker's neutral clips. The others are tested.
_SONG_S = 40


def try_calibration(recognizer: Recognizer, recordings: Iterable[Floats]) -> Calibration | None:
    """Return the calibration from the recordings, or None if they are rejected."""
    events = stream_samples(recognizer, join_with_pauses(recordings))
    try:
        return Calibration.from_talk(recognizer.model, events)
    except EdgeSerError:
        return None


def read_recordings(clips: list[Clip]) -> list[Floats]:
    return [audio.read_audio(clip.path) for clip in clips]


def compute_accuracy(results: list[tuple[str, Prediction]]) -> dict[str, float]:
    """Return the unweighted accuracy by `scores`, and the two metrics by `label`, in percent."""
    labels = sorted({truth for truth, _ in results})
    by_label = {label: [p for truth, p in results if truth == label] for label in labels}
    recalls = [
        np.mean([max(labels, key=p.scores.__getitem__) == label for p in predictions])
        for label, predictions in by_label.items()
    ]
    neutral = [p.label in ("neutral", "uncertain", "no_speech") for p in by_label.pop("neutral")]
    named = [np.mean([p.label == label for p in by_label[label]]) for label in by_label]
    fractions = {"unweighted": recalls, "emotions_named": named, "neutral_left_alone": neutral}
    return {name: round(100 * float(np.mean(np.array(v))), 1) for name, v in fractions.items()}


def measure_effect(recognizer: Recognizer, clips: list[Clip]) -> dict[str, Any]:
    """Calibrate each speaker of a corpus on some neutral clips, and test on all their others."""
    results: dict[str, list[tuple[str, Prediction]]] = {"before": [], "after": []}
    speakers = group_by_speaker(clip for clip in clips if clip.label in recognizer.labels)
    rejected_count = 0
    for speaker_clips in speakers.values():
        neutral = [clip for clip in speaker_clips if clip.label == "neutral"][:_CALIBRATION_CLIPS]
        calibration = try_calibration(recognizer, read_recordings(neutral))
        rejected_count += calibration is None
        tested = [clip for clip in speaker_clips if clip not in neutral]
        calibrated = Recognizer(recognizer.model, calibration)
        for clip, samples in zip(tested, read_recordings(tested), strict=True):
            results["before"].append((clip.label, recognizer.predict(samples, SAMPLE_RATE_HZ)))
            results["after"].append((clip.label, calibrated.predict(samples, SAMPLE_RATE_HZ)))
    accuracies = {name: compute_accuracy(pairs) for name, pairs in results.items()}
    return {"speakers": len(speakers), "rejected": rejected_count, **accuracies}


def count_rejections(recognizer: Recognizer, attempts: Iterable[list[Floats]]) -> dict[str, int]:
    is_rejected = [try_calibration(recognizer, recordings) is None for recordings in attempts]
    return {"attempts": len(is_rejected), "rejected": sum(is_rejected)}


def iter_songs(directory: Path) -> Iterator[list[Floats]]:
    """Yield the vocal channel of every second MIR-1K singer. The others set the song threshold."""
    paths_by_singer = defaultdict(list)
    for path in audio.find_recordings(directory):
        paths_by_singer[path.name.partition("_")[0].lower()].append(path)
    for singer in sorted(paths_by_singer)[1::2]:
        vocals = [
            soundfile.read(path, dtype="float32")[0][:, 1] for path in paths_by_singer[singer]
        ]
        yield [np.concatenate(vocals)[-_SONG_S * SAMPLE_RATE_HZ :]]


def main() -> None:
    recognizer, directory = parse_benchmark_arguments(__doc__)
    corpora = group_by_corpus(
        read_test_clips(directory, "EMOVO", "EmoTale", "AESDD", "LibriSpeech")
    )
    readers = group_by_speaker(corpora.pop("librispeech")).values()
    actors = group_by_speaker(clip for clips in corpora.values() for clip in clips).values()
    reading = (clips[:_CALIBRATION_CLIPS] for clips in readers)
    angry = ([clip for clip in clips if clip.label == "angry"] for clips in actors)
    metrics = {
        "model": recognizer.model.id,
        # AESDD has no neutral speech to calibrate on.
        **{name: measure_effect(recognizer, corpora[name]) for name in ("emovo", "emotale")},
        "reading": count_rejections(recognizer, map(read_recordings, reading)),
        "angry_speech": count_rejections(recognizer, map(read_recordings, angry)),
        "songs": count_rejections(recognizer, iter_songs(directory / "MIR-1K")),
    }
    save("calibration", metrics)


if __name__ == "__main__":
    main()
