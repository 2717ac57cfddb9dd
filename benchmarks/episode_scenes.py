"""Streams each speaker's clips under several acoustic conditions, for episodes.py.

The tuning speakers are heard in simulated rooms with training noise, and the test speakers in
measured rooms with test noise. The events are cached by model.
"""

import pickle
import zlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from platformdirs import user_cache_path
from scipy.signal import firwin2

from edge_ser import Recognizer, audio
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.data import Clip, read_clips
from edge_ser.evaluation import noise
from edge_ser.inference.prediction import NO_SPEECH

CORPORA = "EMOVO", "EmoTale", "emodb", "ravdess", "CREMA-D", "BanglaSER"
READ_SPEECH = {"tuning": "speechocean762", "test": "LibriSpeech"}
# For tuning: half of each steering corpus, and validation speakers of the shipped models.
SPEAKERS = {
    "tuning": {
        "emovo": "f1 m1 m2",
        "emotale": "001 003 004 005 006 007 008 009 010",
        "emodb": "12",
        "ravdess": "17 18",
        "cremad": "1004 1010 1018 1019 1033 1045 1046 1073 1085",
        "banglaser": "02",
        "speechocean": "0461 1033 1197 1309 1419 2380 2438 8581 9617 9649",
    },
    "test": {
        "emovo": "f2 f3 m3",
        "emotale": "011 012 013 014 015 016 017 018 019",
        "emodb": "03 08 13",
        "ravdess": "01 04 10 11 12 14 20 21",
        "cremad": "1002 1008 1014 1020 1026 1032 1038 1044 1050 1056 1062 1068 1074 1080 1086",
        "librispeech": "174 422 777 1462 1919 1993 2078 2277 2428 2902 3081 3536 3752 5338 5694 "
        "6241 6313 6345 7976 8842",
    },
}
MEASURED_ROOMS = "Arroyo House Living Room", "College House Living Room"
TUNING_NOISE = "water_flowing", "stove_fan", "frying_pan", "dishwasher", "blender", "cafe", "birds"
MAX_NEUTRAL_CLIPS, MAX_EMOTIONAL_CLIPS = 20, 10  # Of one speaker, with one label.
MAX_CLIP_S = 6
GAP_S = 1.2


class Condition(NamedTuple):
    snr_db: tuple[float, float]
    gain_db: tuple[float, float]
    microphone_spread_db: float = 0  # Standard deviation of a random frequency response.


# Each has a position of its own, as far as the room has positions.
CONDITIONS = (
    Condition((30, 30), (0, 0)),
    Condition((25, 35), (-6, 6)),
    Condition((10, 20), (-10, 6)),
    Condition((5, 15), (-15, 0)),
    Condition((20, 35), (-15, 6), 4),
)
ENROLMENT, OTHER_POSITION, NOISY, VERY_NOISY, OTHER_MICROPHONE = range(len(CONDITIONS))
CONDITIONS_BY_LABEL = {
    "neutral": range(len(CONDITIONS)),
    "sad": (OTHER_POSITION, NOISY, VERY_NOISY),
    "angry": (OTHER_POSITION, NOISY),
    "happy": (OTHER_POSITION, NOISY),
}


class Recording(NamedTuple):
    length_s: float
    events: np.ndarray  # One row per utterance: start_s, end_s, level_dbfs and then the scores.


class Speaker(NamedTuple):
    corpus: str
    name: str
    recordings: dict[tuple[str, int], list[Recording]]  # By label and index of the condition.


def load_speakers(recognizer: Recognizer, corpora: Path, split: str) -> list[Speaker]:
    """Return the streamed speakers of `split`, which is "tuning" or "test"."""
    clips: dict[tuple[str, str], list[Clip]] = defaultdict(list)
    for name in (*CORPORA, READ_SPEECH[split]):
        for clip in read_clips(corpora / name):
            if clip.speaker in SPEAKERS[split].get(clip.corpus, "").split():
                clips[clip.corpus, clip.speaker].append(clip)
    cache_directory = user_cache_path("edge-ser") / f"episodes-2-{recognizer.model.id}"
    cache_directory.mkdir(parents=True, exist_ok=True)
    speakers = []
    for (corpus, name), own_clips in sorted(clips.items()):
        path = cache_directory / f"{corpus}-{name}.pickle"
        if not path.exists():
            rng = np.random.default_rng(zlib.crc32(path.name.encode()))
            recordings = _stream_speaker(recognizer, own_clips, corpora, split, rng)
            path.write_bytes(pickle.dumps(recordings))
        speakers.append(Speaker(corpus, name, pickle.loads(path.read_bytes())))
    return speakers


def _stream_speaker(
    recognizer: Recognizer, clips: Sequence[Clip], corpora: Path, split: str, rng: Generator
) -> dict[tuple[str, int], list[Recording]]:
    if split == "test":
        room = rng.choice(MEASURED_ROOMS)
        paths = audio.find_recordings(corpora / "IR-Library")
        responses = [audio.read_audio(path) for path in paths if path.name.startswith(room)]
        noise_paths = list(noise.find_noise_files(corpora / "noise" / "test").values())
    else:
        from edge_ser_train.augmentation.rooms import get_room_response

        responses = [
            get_room_response(int(seed)) for seed in rng.permutation(24)[: len(CONDITIONS)]
        ]
        kinds = noise.find_noise_files(corpora / "noise" / "train")
        noise_paths = [kinds[kind] for kind in TUNING_NOISE]
    samples = {}
    for label in CONDITIONS_BY_LABEL:
        count = MAX_NEUTRAL_CLIPS if label == "neutral" else MAX_EMOTIONAL_CLIPS
        if paths := [clip.path for clip in clips if clip.label == label]:
            drawn = (paths[index] for index in rng.permutation(len(paths))[:count])
            samples[label] = [
                audio.read_audio(path)[: MAX_CLIP_S * SAMPLE_RATE_HZ] for path in drawn
            ]
    # One gain for all emotions, so that an angry clip stays as much louder as it was recorded.
    power = np.mean([noise.compute_speech_power(clip) for clip in samples["neutral"]])
    recordings = {}
    for index, condition in enumerate(CONDITIONS):
        response = responses[index and 1 + (index - 1) % (len(responses) - 1)]
        kind = noise_paths[rng.integers(len(noise_paths))]
        background = audio.read_audio(kind[rng.integers(len(kind))])
        snr_db, level_db = rng.uniform(*condition.snr_db), rng.uniform(*condition.gain_db) - 35
        gains = 10 ** (rng.normal(0, condition.microphone_spread_db, 9) / 20)
        microphone = firwin2(511, np.linspace(0, 1, len(gains)) ** 2, gains).astype(np.float32)
        for label, own_samples in samples.items():
            if index in CONDITIONS_BY_LABEL[label]:
                gap = round(GAP_S * SAMPLE_RATE_HZ)
                padded = [np.pad(clip, gap // 2) for clip in own_samples]
                scene = noise.reverberate(np.concatenate(padded), response)
                scene = noise.mix(
                    scene, noise.draw_random_segment(background, len(scene), rng), snr_db, power
                )
                scene = noise.reverberate(scene, microphone) * 10 ** (level_db / 20) / power**0.5
                recordings[label, index] = _stream_scene(recognizer, scene, list(map(len, padded)))
    return recordings


def _stream_scene(
    recognizer: Recognizer, scene: Floats, sample_counts: Sequence[int]
) -> list[Recording]:
    """Stream consecutive clips, and assign each utterance to the clip that holds its midpoint."""
    stream = recognizer.stream(SAMPLE_RATE_HZ)
    events = stream.feed(scene.clip(-1, 1).astype(np.float32)) + stream.flush()
    rows = [
        [event.start_s, event.end_s, event.level_dbfs, *event.scores.values()]
        for event in events
        if event.label != NO_SPEECH
    ]
    table = np.array(rows).reshape(len(rows), 3 + len(recognizer.labels))
    edges_s = np.cumsum([0, *sample_counts]) / SAMPLE_RATE_HZ
    clip_index = np.searchsorted(edges_s, table[:, :2].mean(axis=1)) - 1
    recordings = []
    for index, length_s in enumerate(np.diff(edges_s)):
        own_events = table[clip_index == index]
        own_events[:, :2] -= edges_s[index] + GAP_S / 2
        recordings.append(Recording(length_s - GAP_S, own_events))
    return recordings
