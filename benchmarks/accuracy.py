"""The model card's figures, through the public interface, into results/accuracy-MODEL.json."""

import argparse
import functools
import io
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from held_out import read_test_clips
from numpy.random import Generator
from results_file import save

from edge_ser import Recognizer, audio
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.data import Clip, read_clips, read_samples
from edge_ser.evaluation import bootstrap, metrics
from edge_ser.evaluation.evaluator import evaluate, load_noise_sources
from edge_ser.evaluation.noise import NoiseSource
from edge_ser.evaluation.outcomes import Outcomes
from edge_ser.inference.prediction import NO_SPEECH, UNCERTAIN
from edge_ser.support.parallel import compute_max_jobs
from edge_ser_train.data.splits import is_test_clip
from edge_ser_train.recipe import load_recipe

SHIPPED = load_recipe("shipped-data")
FAMILIAR = "ravdess", "emodb", "CREMA-D"
STEERING = "EMOVO", "AESDD", "EmoTale"
LEFT_ALONE = "neutral", UNCERTAIN, NO_SPEECH
PIECE_SAMPLES = 3 * SAMPLE_RATE_HZ
CONFIDENT = 0.7
MIN_NOISY_CLIPS = 600  # For each corpus and SNR. A smaller corpus is repeated, with other noise.
WORD_SAMPLES = round(0.3 * SAMPLE_RATE_HZ)
ROOM_NAMES = "Living Room", "Bedroom", "Office"


def to_percent(flags: Any) -> float:
    return round(100 * float(np.mean(flags)), 1)


def read_known_clips(corpora: Path, name: str) -> list[Clip]:
    """Return a corpus's clips without calm and boredom, which the models don't name."""
    return [clip for clip in read_clips(corpora / name) if clip.label in SHIPPED.emotions]


def compute_accuracy(conditions: Sequence[Outcomes], rows: np.ndarray) -> float:
    """Return the unweighted accuracy of `rows`, each under all the conditions."""
    truth = np.tile(conditions[0].truth[rows], len(conditions))
    selected = np.concatenate([condition.predicted[rows] for condition in conditions])
    confusion = metrics.compute_confusion_matrix(truth, selected, len(conditions[0].labels))
    return round(metrics.compute_unweighted_accuracy(confusion), 1)


def summarize_accuracy(conditions: Sequence[Outcomes]) -> dict[str, Any]:
    clips = conditions[0].clips
    bounds = bootstrap.compute_interval(
        lambda rows: compute_accuracy(conditions, rows), [clip.speaker_id for clip in clips]
    )
    return {
        "unweighted_accuracy": compute_accuracy(conditions, np.arange(len(clips))),
        "interval": bounds.round(1).tolist(),
    }


def summarize_labels(corpora: Sequence[Outcomes]) -> dict[str, float]:
    """Return the metrics of `Prediction.label`. Corpora, and their emotions, have equal weight."""
    named, anger, neutral = [], [], []
    for outcomes in corpora:
        labels, truth = (
            np.array(outcomes.reported_labels),
            np.array([clip.label for clip in outcomes.clips]),
        )
        recalls = {label: np.mean(labels[truth == label] == label) for label in set(truth)}
        anger.append(recalls["angry"])
        if recalls.pop("neutral", None) is not None:
            neutral.append(np.mean(np.isin(labels[truth == "neutral"], LEFT_ALONE)))
        named.append(np.mean(list(recalls.values())))
    return {
        "emotions_named": to_percent(named),
        "anger_named": to_percent(anger),
        "neutral_left_alone": to_percent(neutral),
        "calibration_error": compute_calibration_error(corpora),
    }


def compute_calibration_error(corpora: Sequence[Outcomes]) -> float:
    """Return the expected calibration error of the top score, over ten bins of equal width."""
    confidence = np.concatenate([c.scores.max(axis=1) for c in corpora])
    is_correct = np.concatenate([c.scores.argmax(axis=1) == c.truth for c in corpora])
    gaps = np.bincount((confidence * 10).astype(int).clip(max=9), is_correct - confidence)
    return round(float(np.abs(gaps).sum() / len(confidence)), 3)


def measure_unfamiliar(recognizer: Recognizer, corpora: Path) -> dict[str, Any]:
    """Measure the steering corpora's test half and tuning half."""
    clips = [read_known_clips(corpora, name) for name in STEERING]
    results = {}
    for half, kept in {"test": {True}, "tuning": {False}}.items():
        selected = [[c for c in each if is_test_clip(c, SHIPPED) in kept] for each in clips]
        outcomes = [evaluate(recognizer, each, {}, jobs=compute_max_jobs())[0] for each in selected]
        accuracies = {o.clips[0].corpus: summarize_accuracy([o]) for o in outcomes}
        mean = np.mean([each["unweighted_accuracy"] for each in accuracies.values()])
        results[half] = {
            "mean": round(float(mean), 1),
            **accuracies,
            **summarize_labels(outcomes),
            "emotale_pearson": outcomes[-1].compute_correlations("pearson"),
        }
    return results


def draw_any_noise(sources: list[NoiseSource], count: int, rng: Generator) -> Floats:
    return sources[rng.integers(len(sources))](count, rng)


def measure_familiar(recognizer: Recognizer, corpora: Path) -> dict[str, Any]:
    """Measure the test speakers of the training corpora, with random kinds of test noise."""
    sources, jobs = load_noise_sources(corpora / "noise" / "test"), compute_max_jobs()
    del sources["synthetic_whistle"]
    mixed: NoiseSource = functools.partial(draw_any_noise, list(sources.values()))
    homes = audio.find_recordings(corpora / "IR-Library" / "Rooms" / "Residential")
    rooms = [audio.read_audio(p) for p in homes if any(name in p.stem for name in ROOM_NAMES)]
    results: dict[str, Any] = {"rooms": len(rooms)}
    for name in FAMILIAR:
        clips = [clip for clip in read_known_clips(corpora, name) if is_test_clip(clip, SHIPPED)]
        draws = {str(index): mixed for index in range(math.ceil(MIN_NOISY_CLIPS / len(clips)))}
        clean, *noisy = evaluate(recognizer, clips, draws, (10, 0), jobs=jobs)
        _, *in_rooms = evaluate(recognizer, clips, draws, (10,), rooms, jobs=jobs)
        results[clips[0].corpus] = {
            "clean": summarize_accuracy([clean]),
            **{
                f"{db}_db": summarize_accuracy([c for c in noisy if c.snr_db == db])
                for db in (10, 0)
            },
            "room_10_db": summarize_accuracy(in_rooms),
            **summarize_labels([clean]),
        }
    return results


def find_home_phrases(corpora: Path) -> list[Path]:
    """Return short phrases on their speakers' own microphones."""
    directories = (corpora / "Precise" / name for name in ("not-wake-words", "heysavant"))
    return [
        p for each in directories for p in audio.find_recordings(each) if "noises" not in p.parts
    ]


def measure_ordinary(recognizer: Recognizer, corpora: Path) -> dict[str, Any]:
    """Count the labels of the test speakers' speech without emotion."""
    readers = read_test_clips(corpora, "LibriSpeech")[::2]
    pieces = [
        samples[end - PIECE_SAMPLES : end]
        for samples in map(read_samples, readers)
        for end in range(PIECE_SAMPLES, len(samples) + 1, PIECE_SAMPLES)
    ]
    paths = find_home_phrases(corpora)
    results = {}
    for name, sounds in {
        "librispeech": pieces,
        "home_microphones": map(audio.read_audio, paths),
    }.items():
        labels = np.array([recognizer.predict(samples, SAMPLE_RATE_HZ).label for samples in sounds])
        results[name] = {
            "pieces": len(labels),
            **{label: to_percent(labels == label) for label in LEFT_ALONE},
            "an_emotion": to_percent(~np.isin(labels, LEFT_ALONE)),
        }
    return results


def measure_short_words(recognizer: Recognizer, corpora: Path) -> dict[str, float]:
    """Count `no_speech` among the loudest 0.3 s of each of EmoDB's test clips."""
    labels = []
    for clip in read_test_clips(corpora, "emodb"):
        samples = read_samples(clip)
        energy = np.cumsum(samples.astype(np.float64) ** 2)
        start = int((energy[WORD_SAMPLES:] - energy[:-WORD_SAMPLES]).argmax())
        labels.append(recognizer.predict(samples[start:][:WORD_SAMPLES], SAMPLE_RATE_HZ).label)
    return {"clips": len(labels), NO_SPEECH: to_percent(np.array(labels) == NO_SPEECH)}


def transcode_mp3(samples: Floats) -> Floats:
    soundfile.write(file := io.BytesIO(), samples, SAMPLE_RATE_HZ, format="MP3")
    return audio.read_audio(file.getvalue())


DEGRADATIONS: dict[str, Callable[[Floats], Floats]] = {
    "8_khz": lambda x: soxr.resample(soxr.resample(x, SAMPLE_RATE_HZ, 8000), 8000, SAMPLE_RATE_HZ),
    "mp3": transcode_mp3,
    "20_s_of_silence": lambda x: np.pad(x, 10 * SAMPLE_RATE_HZ),
    "clipped_20_db": lambda x: (10 * x / np.abs(x).max()).clip(-1, 1),
}


def measure_surviving_labels(recognizer: Recognizer, corpora: Path) -> dict[str, float]:
    """Measure how many confident labels of clean test clips each degradation leaves unchanged."""
    clips = [c for name in FAMILIAR[:2] for c in read_known_clips(corpora, name)]
    sounds = [read_samples(clip) for clip in clips if is_test_clip(clip, SHIPPED)]
    predictions = [(samples, recognizer.predict(samples, SAMPLE_RATE_HZ)) for samples in sounds]
    confident = [
        (samples, prediction.label)
        for samples, prediction in predictions
        if prediction.label in recognizer.labels and prediction.confidence >= CONFIDENT
    ]
    return {"clips": len(confident)} | {
        name: to_percent(
            [recognizer.predict(degrade(x), SAMPLE_RATE_HZ).label == y for x, y in confident]
        )
        for name, degrade in DEGRADATIONS.items()
    }


MEASUREMENTS = {
    "unfamiliar": measure_unfamiliar,
    "familiar": measure_familiar,
    "ordinary": measure_ordinary,
    "short_words": measure_short_words,
    "surviving_labels": measure_surviving_labels,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "corpora", type=Path, help="the directory of corpora that the model card lists"
    )
    parser.add_argument("--model", default="full", help="a name or a path")
    arguments = parser.parse_args()
    recognizer = Recognizer(arguments.model)
    results = {
        name: measure(recognizer, arguments.corpora) for name, measure in MEASUREMENTS.items()
    }
    save(f"accuracy-{Path(arguments.model).stem}", {"model": recognizer.model.id, **results})


if __name__ == "__main__":
    main()
