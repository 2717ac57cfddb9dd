"""Laughter, crying and screams: their recall and their false alarms.

It uses test speakers and held-out noise, and writes results/sounds.json. See docs/sounds.md.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from held_out import read_test_clips, stream_samples
from results_file import save
from scipy.stats import binomtest
from speech_detection import compute_hourly_rates, read_held_out_noise

from edge_ser import Prediction, Recognizer, audio
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.data import Clip
from edge_ser.evaluation import noise
from edge_ser.evaluation.evaluator import load_noise_sources
from edge_ser.inference.prediction import NO_SPEECH, UNCERTAIN
from edge_ser.inference.sounds import SOUNDS
from edge_ser_train.sounds.deeply import read_deeply_clips

_ROOMS_PER_CLIP = 5
_EMOTIONAL_CORPORA = "emodb", "ravdess", "CREMA-D", "EMOVO", "AESDD", "EmoTale"
_SPEECH_CLIPS = 1000


def summarize_rate(hits: list[bool], draws_per_clip: int = 1) -> dict[str, Any]:
    """Return the percentage with Wilson's 95% interval. A clip's draws count as one."""
    clips = len(hits) // draws_per_clip
    interval = binomtest(round(sum(hits) / draws_per_clip), clips).proportion_ci(method="wilson")
    return {
        "clips": clips,
        "percent": round(100 * sum(hits) / len(hits), 1),
        "interval": [round(100 * bound, 1) for bound in interval],
    }


def predict(recognizer: Recognizer, samples: Floats) -> Prediction:
    return recognizer.predict(samples, SAMPLE_RATE_HZ)


def create_room_simulator(corpora: Path) -> Callable[[Floats], Floats]:
    """Return a function that applies a random measured room, and random test noise at 10 dB."""
    rooms = [audio.read_audio(path) for path in audio.find_recordings(corpora / "IR-Library")]
    kinds = load_noise_sources(corpora / "noise" / "test")
    sources, rng = list(kinds.values()), np.random.default_rng(0)

    def apply(samples: Floats) -> Floats:
        reverberant = noise.reverberate(samples, rooms[rng.integers(len(rooms))])
        return noise.mix(reverberant, sources[rng.integers(len(sources))](len(samples), rng), 10)

    return apply


def measure_recall(
    recognizer: Recognizer, sound: str, recordings: list[Floats], room: Callable[[Floats], Floats]
) -> dict[str, Any]:
    clean = [predict(recognizer, samples) for samples in recordings]
    noisy = [room(samples) for samples in recordings for _ in range(_ROOMS_PER_CLIP)]

    def is_streamed(samples: Floats) -> bool:
        return any(
            event.sound == sound for event in stream_samples(recognizer, samples, sounds=True)
        )

    return {
        "clean": summarize_rate([one.sound == sound for one in clean]),
        "room_10_db": summarize_rate(
            [predict(recognizer, samples).sound == sound for samples in noisy], _ROOMS_PER_CLIP
        ),
        "streamed": summarize_rate(list(map(is_streamed, recordings))),
        "streamed_room_10_db": summarize_rate(list(map(is_streamed, noisy)), _ROOMS_PER_CLIP),
        "taken_for_another_sound": sum(one.sound not in (sound, None) for one in clean),
        "given_an_emotion": sum(one.label not in (NO_SPEECH, UNCERTAIN) for one in clean),
    }


def measure_false_sounds(recognizer: Recognizer, clips: list[Clip]) -> dict[str, Any]:
    sounds = [recognizer.predict_file(clip.path).sound for clip in clips]
    mistakes = (f"{clip.label} as {s}" for clip, s in zip(clips, sounds, strict=True) if s)
    return summarize_rate(list(map(bool, sounds))) | {
        "mistakes": dict(Counter(mistakes).most_common())
    }


def measure_noise(recognizer: Recognizer, kinds: dict[str, list[Floats]]) -> dict[str, Any]:
    """Count a stream's false sounds, and its runs of the stem."""
    stages = recognizer.model.stages
    sounds, runs = {}, {}
    with mock.patch.object(stages, "run", wraps=stages.run) as run:
        for samples in chain(*kinds.values()):
            run.reset_mock()
            sounds[id(samples)] = [
                e.sound for e in stream_samples(recognizer, samples, sounds=True) if e.sound
            ]
            runs[id(samples)] = run.call_count
    return {
        "false_sounds": compute_hourly_rates(kinds, lambda samples: len(sounds[id(samples)])),
        "false_sounds_by_name": dict(Counter(chain(*sounds.values()))),
        "stem_runs": compute_hourly_rates(kinds, lambda samples: runs[id(samples)]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, required=True)
    parser.add_argument("--model", default="full", help="a name or a path")
    arguments = parser.parse_args()
    corpora, recognizer = arguments.corpora, Recognizer(arguments.model)

    clips, room = read_deeply_clips(corpora / "deeply", "test"), create_room_simulator(corpora)
    speech = read_test_clips(corpora, *_EMOTIONAL_CORPORA)
    speech = [clip for clip in speech if clip.label != "neutral"]
    speech = [speech[i] for i in np.random.default_rng(0).permutation(len(speech))[:_SPEECH_CLIPS]]
    kinds = read_held_out_noise(corpora)

    results = {
        "model": recognizer.model.id,
        "thresholds": recognizer.model.metadata.sounds,
        **{
            sound: measure_recall(
                recognizer,
                sound,
                [audio.read_audio(c.path) for c in clips if c.label == sound],
                room,
            )
            for sound in recognizer.sounds
        },
        "other_sounds": measure_false_sounds(
            recognizer, [c for c in clips if c.label not in SOUNDS]
        ),
        "emotional_speech": measure_false_sounds(recognizer, speech),
        **measure_noise(recognizer, kinds),
    }
    save("sounds", results)


if __name__ == "__main__":
    main()
