"""Trials of a voice head: residents enrol at one spot of a room, and then speak from others.

The same scenes choose the threshold, on validation speakers, and measure it, on test speakers.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.data import Clip
from edge_ser.evaluation import noise
from edge_ser.inference.model import Model
from edge_ser.inference.voices.embedding import l2_normalize, sum_embeddings
from edge_ser_train.data.cache import CachedAudio
from edge_ser_train.data.splits import group_by_corpus
from edge_ser_train.voice.crops import group_by_speaker

ORDINARY_LABELS = "neutral", "calm"
PAUSE_S = 0.8
_TALK_S = 60
_NEUTRAL_CLIPS, _EMOTIONAL_CLIPS = 6, 20
_TELEVISION_CLIPS = 30  # Of each corpus.
_LONGEST_CLIP_S = 5
_SNR_DB = 20, 40
_MICROPHONE_SPREAD_DB = 4


@dataclass(frozen=True)
class Resident:
    """What the microphone hears of one speaker."""

    clip: Clip  # Any of theirs, for the corpus and the sex.
    enrollment_speech: list[Floats]  # To enrol on.
    neutral: list[Floats]
    emotional: list[Floats]


@dataclass(frozen=True)
class Room:
    spots: Sequence[Floats]  # Impulse responses. Residents enrol at the first.

    @classmethod
    def from_simulated_responses(cls, spots: Sequence[Floats], rng: Generator) -> "Room":
        """Colour simulated spots alike, as a real room does; that makes all voices more similar."""
        from scipy.signal import firwin2

        gains = 10 ** (rng.normal(0, _MICROPHONE_SPREAD_DB, 9) / 20)
        microphone = firwin2(511, np.linspace(0, 1, len(gains)) ** 2, gains)
        return cls([np.convolve(spot, microphone).astype(np.float32) for spot in spots])

    def simulate_residents(self, clips: list[Clip], rng: Generator) -> list[Resident]:
        """Each speaker enrols on up to a minute of ordinary clips, and is tested on others."""
        residents = []
        for own in group_by_speaker(clips).values():
            shuffled = [own[index] for index in rng.permutation(len(own))]
            ordinary = [clip for clip in shuffled if clip.label in ORDINARY_LABELS]
            emotional = [clip for clip in shuffled if clip.label not in ORDINARY_LABELS]
            tested = min(_NEUTRAL_CLIPS, len(ordinary) // 4)
            talk: list[Floats] = []
            for clip in ordinary[tested:]:
                if sum(map(len, talk)) < _TALK_S * SAMPLE_RATE_HZ:
                    talk.append(_simulate_recording(_read_clip(clip), self.spots[0], rng))
            if tested:
                tests = ordinary[:tested], emotional[:_EMOTIONAL_CLIPS]
                spoken = (
                    [self._play_at_other_spot(_read_clip(clip), rng) for clip in kind]
                    for kind in tests
                )
                residents.append(Resident(own[0], talk, *spoken))
        return residents

    def simulate_television(self, clips: Sequence[Clip], rng: Generator) -> list[Floats]:
        """Play the clips through a loudspeaker's band."""
        from scipy.signal import butter, sosfilt

        band_hz = rng.uniform(100, 250), rng.uniform(5000, 7500)
        loudspeaker = butter(2, band_hz, "bandpass", fs=SAMPLE_RATE_HZ, output="sos")
        played = (sosfilt(loudspeaker, _read_clip(clip)).astype(np.float32) for clip in clips)
        return [self._play_at_other_spot(samples, rng) for samples in played]

    def _play_at_other_spot(self, samples: Floats, rng: Generator) -> Floats:
        return _simulate_recording(samples, self.spots[int(rng.integers(1, len(self.spots)))], rng)


@dataclass(frozen=True)
class Scores:
    """One resident's similarity to utterances of each kind."""

    corpus: str
    neutral: Floats
    emotional: Floats
    television: Floats  # Of the other corpora.
    same_studio: Floats  # The emotional speech of the corpus's other speakers.
    same_sex: list[Floats]  # Of each such speaker's print, to the neutral and emotional speech.


def sample_programme(clips: list[Clip], rng: Generator) -> list[Clip]:
    """Sample equally many clips of each corpus, for the television."""
    corpora = group_by_corpus(clips).values()
    return [own[n] for own in corpora for n in rng.permutation(len(own))[:_TELEVISION_CLIPS]]


def join_with_pauses(recordings: Iterable[Floats]) -> Floats:
    """Concatenate the recordings, each followed by a pause."""
    pause = round(PAUSE_S * SAMPLE_RATE_HZ)
    return np.concatenate([np.pad(samples, (0, pause)) for samples in recordings])


def embed(model: Model, recordings: list[Floats]) -> Floats:
    """Return each recording's embedding, as `predict` computes it; zeros without speech."""
    rows = np.zeros((len(recordings), model.stages.voice_size), np.float32)
    for row, samples in zip(rows, recordings, strict=True):
        frames = model.refine(model.infer(model.front_end.analyse(samples)), samples, True)
        if model.metadata.has_speech(frames.speech):
            row[:] = sum_embeddings(frames)
    return l2_normalize(rows)


def score_room(
    embed: Callable[[list[Floats]], Floats],
    residents: list[Resident],
    programme: Sequence[Clip],
    television: list[Floats],
) -> list[Scores]:
    """Score every resident. `embed` gives a row of unit length for each recording."""
    broadcast, emotional = embed(television), [embed(resident.emotional) for resident in residents]
    corpora = np.array([resident.clip.corpus for resident in residents])
    prints = [
        l2_normalize(embed(resident.enrollment_speech).mean(axis=0)) for resident in residents
    ]
    scores = []
    for number, (resident, corpus) in enumerate(zip(residents, corpora, strict=True)):
        corpus_peers = [n for n in np.flatnonzero(corpora == corpus) if n != number]
        sex = resident.clip.sex
        same_sex_prints = [prints[n] for n in corpus_peers if sex and residents[n].clip.sex == sex]
        kinds = (
            embed(resident.neutral),
            emotional[number],
            broadcast[[clip.corpus != corpus for clip in programme]],
            np.concatenate([broadcast[:0], *(emotional[n] for n in corpus_peers)]),
        )
        neutral, own, others, studio = (rows @ prints[number] for rows in kinds)
        same_sex = [np.concatenate(kinds[:2]) @ rival for rival in same_sex_prints]
        scores.append(Scores(str(corpus), neutral, own, others, studio, same_sex))
    return scores


def concatenate_scores(scores: Sequence[Scores], kind: str) -> Floats:
    return np.concatenate([getattr(resident, kind) for resident in scores])


def compute_equal_error_rate(targets: Floats, impostors: Floats) -> float:
    """Return the error rate at which misses and false acceptances are equally frequent."""
    misses = np.arange(len(targets)) / len(targets)
    accepted = 1 - np.searchsorted(np.sort(impostors), np.sort(targets)) / len(impostors)
    return float(np.maximum(misses, accepted).min())


def _read_clip(clip: Clip) -> Floats:
    return CachedAudio.from_source(clip).read(0, _LONGEST_CLIP_S * SAMPLE_RATE_HZ)


def _simulate_recording(samples: Floats, response: Floats, rng: Generator) -> Floats:
    reverberant = noise.reverberate(samples, response)
    return noise.mix(
        reverberant, noise.generate_white_noise(len(samples), rng), rng.uniform(*_SNR_DB)
    )
