"""Accuracy, concordance and latency under each noise condition, through the public interface."""

import functools
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from edge_ser import audio
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.data import Clip, read_samples
from edge_ser.errors import EdgeSerError
from edge_ser.evaluation import noise
from edge_ser.evaluation.noise import NoiseSource
from edge_ser.evaluation.outcomes import Outcomes
from edge_ser.inference.prediction import Prediction
from edge_ser.support.parallel import parallel_map

log = logging.getLogger(__name__)

SNRS_DB = (35, 30, 25, 20, 15, 10, 5, 0)
CLEAN = "clean"


class Predictor(Protocol):
    """A `Recognizer`, or a peer to compare it with."""

    labels: tuple[str, ...]
    attributes: tuple[str, ...]

    def predict(self, samples: Floats, rate_hz: float) -> Prediction: ...


class _ClipResult(NamedTuple):
    """The predictions for one clip, with a row for each condition."""

    scores: np.ndarray
    attributes: np.ndarray
    reported_labels: list[str]
    latencies_ms: np.ndarray


def load_noise_sources(directory: Path | None) -> dict[str, NoiseSource]:
    """Return white noise, a synthetic whistle, and each kind of noise in `directory`, by name.

    Raises:
        EdgeSerError: The directory has no recordings, or one is unreadable or silent.
    """
    sources: dict[str, NoiseSource] = {}
    for kind, paths in (noise.find_noise_files(directory) if directory else {}).items():
        recordings = [audio.read_audio(path) for path in paths]
        for path, recording in zip(paths, recordings, strict=True):
            if not recording.var():
                raise EdgeSerError(f"{path}: is silent, so it can't be mixed at an SNR; remove it")
        sources[kind] = functools.partial(_draw_from_recordings, recordings)
    return {
        "white": noise.generate_white_noise,
        "synthetic_whistle": noise.generate_whistle,
    } | sources


def evaluate(
    recognizer: Predictor,
    clips: Sequence[Clip],
    sources: dict[str, NoiseSource],
    snrs_db: Sequence[float] = SNRS_DB,
    room_responses: Sequence[Floats] = (),
    on_error: Callable[[EdgeSerError], None] = log.warning,
    jobs: int = 1,
) -> list[Outcomes]:
    """Predict every clip, clean and in each kind of noise at each SNR.

    Args:
        recognizer: The model to measure.
        clips: What to measure it on.
        sources: The kinds of noise, as from `load_noise_sources`. It may be empty.
        snrs_db: The levels at which each kind is mixed in.
        room_responses: Impulse responses, which the clips pass through in turn before the noise.
        on_error: Called for each clip that can't be read, and is left out.
        jobs: How many processes work, on one clip each. It changes only the latencies.

    Returns:
        The outcomes for clean speech, and then for each kind at each SNR.

    Raises:
        EdgeSerError: No clip could be read.
    """
    # Warm up: the first prediction builds lookup tables, which would inflate a latency.
    recognizer.predict(
        noise.generate_white_noise(SAMPLE_RATE_HZ, np.random.default_rng(0)), SAMPLE_RATE_HZ
    )
    evaluate_clip = functools.partial(_evaluate_clip, recognizer, sources, snrs_db, room_responses)
    readable: list[Clip] = []
    clip_results: list[_ClipResult] = []
    reported_at = time.monotonic()
    with closing(parallel_map(evaluate_clip, list(enumerate(clips)), jobs)) as results:
        for index, (clip, result) in enumerate(zip(clips, results, strict=True), 1):
            if isinstance(result, EdgeSerError):
                on_error(result)
                continue
            readable.append(clip)
            clip_results.append(result)
            if time.monotonic() - reported_at > 5:
                log.info("%d of %d clips", index, len(clips))
                reported_at = time.monotonic()
    if not clip_results:
        raise EdgeSerError("none of the clips could be read")
    conditions = [(CLEAN, None), *((kind, snr_db) for kind in sources for snr_db in snrs_db)]
    scores = np.stack([result.scores for result in clip_results], axis=1)
    attributes = np.stack([result.attributes for result in clip_results], axis=2)
    latencies_ms = np.stack([result.latencies_ms for result in clip_results], axis=1)
    return [
        Outcomes(
            kind,
            snr_db,
            recognizer.labels,
            readable,
            scores[row],
            [result.reported_labels[row] for result in clip_results],
            latencies_ms[row],
            dict(zip(recognizer.attributes, attributes[row], strict=True)),
        )
        for row, (kind, snr_db) in enumerate(conditions)
    ]


def _evaluate_clip(
    recognizer: Predictor,
    sources: dict[str, NoiseSource],
    snrs_db: Sequence[float],
    room_responses: Sequence[Floats],
    indexed_clip: tuple[int, Clip],
) -> list[_ClipResult | EdgeSerError]:
    """Predict one clip in every condition. Its index seeds the noise, so `jobs` has no effect."""
    index, clip = indexed_clip
    try:
        speech = read_samples(clip)
    except EdgeSerError as error:
        return [error]
    if room_responses:
        speech = noise.reverberate(speech, room_responses[index % len(room_responses)])
    predictions, latencies_s = [], []
    for samples in _iter_conditions(speech, sources, snrs_db, np.random.default_rng(index)):
        started_s = time.perf_counter()
        predictions.append(recognizer.predict(samples, SAMPLE_RATE_HZ))
        latencies_s.append(time.perf_counter() - started_s)
    scores = np.array([list(prediction.scores.values()) for prediction in predictions])
    attributes = np.array([list(prediction.attributes.values()) for prediction in predictions])
    reported_labels = [prediction.label for prediction in predictions]
    return [_ClipResult(scores, attributes, reported_labels, 1000 * np.array(latencies_s))]


def _iter_conditions(
    speech: Floats, sources: dict[str, NoiseSource], snrs_db: Sequence[float], rng: Generator
) -> Iterator[Floats]:
    yield speech
    power = noise.compute_speech_power(speech)
    for source in sources.values():
        segment = source(len(speech), rng)  # The same at every SNR, so that only the level differs.
        yield from (noise.mix(speech, segment, snr_db, power) for snr_db in snrs_db)


def _draw_from_recordings(recordings: list[Floats], count: int, rng: Generator) -> Floats:
    return noise.draw_random_segment(recordings[rng.integers(len(recordings))], count, rng)
