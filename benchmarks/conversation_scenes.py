"""Conversations with known turns: joined emotional clips, and HarperValleyBank's calls."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from edge_ser import audio
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.audio.activity import trim_silence
from edge_ser.data import Clip
from edge_ser.evaluation import noise

ReferenceTurn = tuple[float, float, str]  # Its start_s, end_s and speaker.

_GAP_RANGE_S = 0.05, 0.5
_SNR_RANGE_DB = 20, 40
_LEVEL, _LEVEL_SPREAD_DB = 0.03, 4
_MAX_CLIP_SAMPLES = 8 * SAMPLE_RATE_HZ
_REVERBERATION_SAMPLES = SAMPLE_RATE_HZ // 2


@dataclass(frozen=True)
class Scene:
    samples: Floats  # 16 kHz mono.
    turns: list[ReferenceTurn]

    @property
    def speaker_count(self) -> int:
        return len({speaker for _, _, speaker in self.turns})


def build_scene(
    speakers: Sequence[Sequence[Clip]], responses: Sequence[Floats], turn_count: int, rng: Generator
) -> Scene:
    """Join random clips as turns, each by another speaker than the one before.

    Args:
        speakers: Each speaker's clips. One is repeated only after all the others are used.
        responses: Each speaker's impulse response.
        turn_count: The number of clips to join.
        rng: It chooses the clips, their levels, the gaps and the SNR of added white noise.
    """
    pending: list[list[int]] = [[] for _ in speakers]
    parts, turns, start, speaker = [], [], 0, 0
    for _ in range(turn_count):
        speaker = (speaker + int(rng.integers(1, max(2, len(speakers))))) % len(speakers)
        pending[speaker] = pending[speaker] or rng.permutation(len(speakers[speaker])).tolist()
        clip = speakers[speaker][pending[speaker].pop()]
        speech = trim_silence(audio.read_audio(clip.path))[:_MAX_CLIP_SAMPLES]
        gain = _LEVEL * 10 ** (rng.uniform(-1, 1) * _LEVEL_SPREAD_DB / 20) / (speech.std() + 1e-9)
        padded = np.pad(speech, (0, _REVERBERATION_SAMPLES)) * np.float32(gain)
        parts.append((start, noise.reverberate(padded, responses[speaker])))
        turns.append((start / SAMPLE_RATE_HZ, (start + len(speech)) / SAMPLE_RATE_HZ, clip.speaker))
        start += len(speech) + round(rng.uniform(*_GAP_RANGE_S) * SAMPLE_RATE_HZ)
    samples = np.zeros(start + _REVERBERATION_SAMPLES, np.float32)
    for start, part in parts:
        samples[start : start + len(part)] += part
    hiss = noise.generate_white_noise(len(samples), rng)
    return Scene(noise.mix(samples, hiss, rng.uniform(*_SNR_RANGE_DB)), turns)


def iter_calls(directory: Path, for_tuning: bool = False) -> Iterator[Scene]:
    """Yield HarperValleyBank's calls, mixed to mono, in the order of their ids.

    The calls between two even speaker ids are for tuning, and those between odd ones for testing.
    A transcript segment without words, such as `[noise]`, is not a turn.
    """
    roles = "agent", "caller"
    for path in sorted((directory / "data" / "metadata").glob("*.json")):
        metadata = json.loads(path.read_text())
        if any(metadata[role]["speaker_id"] % 2 == for_tuning for role in roles):
            continue
        sides = [audio.read_audio(directory / "data/audio" / r / f"{path.stem}.wav") for r in roles]
        samples = np.zeros(max(map(len, sides)), np.float32)
        for side in sides:
            samples[: len(side)] += side
        turns = [
            (s["start_ms"] / 1000, (s["start_ms"] + s["duration_ms"]) / 1000, s["speaker_role"])
            for s in json.loads((directory / "data" / "transcript" / path.name).read_text())
            if re.sub(r"\[.*?\]|<.*?>", "", s["human_transcript"]).strip()
        ]
        yield Scene(samples, turns)
