"""The recordings that the sound head is trained on, and the probability of each source."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from edge_ser.data import Clip
from edge_ser_train.data.cache import CachedAudio
from edge_ser_train.data.splits import NoiseKinds, group_by_corpus
from edge_ser_train.sounds.labels import compute_tag_scores, iter_labelled_bursts

RECIPE_PATH = Path(__file__).with_name("recipe.yaml")
_YAMNET = Path("yamnet", "yamnet_audio_classifier_with_metadata.tflite")  # Among the corpora.
_URBAN_SOUND_PATTERN = "UrbanSound8K/audio/fold*/*-{}-*-*.wav"  # By the id of a class.
_URBAN_DOG, _URBAN_SIREN = 3, 8
_MIN_SCREAM_SCORE = 0.1
_WIDEBAND_FFT_SIZE = 2**16


@dataclass(frozen=True)
class SoundSource:
    """Recordings of one class. A crop concatenates several of one group, such as a speaker."""

    label: str
    probability: float  # Of a crop. The sources' remainder to 1 is noise alone.
    groups: list[list[CachedAudio]]
    octaves: tuple[float, float] = -0.25, 0.3  # The range of speeds, which also move the pitch.
    tempos: tuple[float, float] = 0.8, 1.2  # A further change that leaves the pitch.


def build_sound_sources(
    corpora: Path, speech: list[Clip], noise: NoiseKinds
) -> dict[str, SoundSource]:
    """Return the sources by name. EmoGator's bursts are short and mild, so they are stretched."""
    yamnet = corpora / _YAMNET
    by_speaker: dict[str, dict[str, list[CachedAudio]]] = defaultdict(lambda: defaultdict(list))
    for label, speaker, burst in iter_labelled_bursts(corpora / "EmoGator", yamnet):
        by_speaker[label][speaker].append(burst)
    bursts = {label: list(speakers.values()) for label, speakers in by_speaker.items()}
    others, moans = (_ungroup(chain(*bursts[label])) for label in ("other", "moan"))
    screams = _ungroup(
        recording
        for recording in noise["scream"]
        if compute_tag_scores(recording.read(), yamnet)["scream"] >= _MIN_SCREAM_SCORE
    )
    voices = bursts["laughter"] + bursts["crying"] + bursts["moan"]
    wideband_babies = _ungroup(filter(_is_wideband, noise["baby"]))
    speakers = [[*map(CachedAudio.from_source, c)] for c in group_by_corpus(speech).values()]

    def select_kinds(names: str) -> list[list[CachedAudio]]:
        return _ungroup(chain(*(noise[kind] for kind in names.split())))

    def read_urban_sounds(class_id: int) -> list[list[CachedAudio]]:
        paths = sorted(corpora.glob(_URBAN_SOUND_PATTERN.format(class_id)))
        return _ungroup(map(CachedAudio.from_source, paths))

    def build_negatives(probability: float, groups: list[list[CachedAudio]]) -> SoundSource:
        return SoundSource("other", probability, groups, (-1, 1.1), (0.4, 1.4))

    return {
        "laughs": SoundSource("laughter", 0.09, bursts["laughter"]),
        "long_laughs": SoundSource("laughter", 0.02, select_kinds("laughing")),
        "sobs": SoundSource("crying", 0.08, bursts["crying"], tempos=(0.5, 1.1)),
        # Most babies were recorded at 8 kHz. Only the others show how a cry differs from a mew.
        "babies": SoundSource("crying", 0.015, select_kinds("baby"), (-0.25, 0.15)),
        "wideband_babies": SoundSource("crying", 0.04, wideband_babies, (-0.3, 0.2)),
        # An octave lower, a baby's cry resembles an adult's wail.
        "wails": SoundSource("crying", 0.015, select_kinds("baby"), (-0.9, -0.5), (0.9, 1.5)),
        "shrieks": SoundSource("scream", 0.015, bursts["scream"], (0.1, 0.8), (0.35, 1)),
        "screams": SoundSource("scream", 0.01, screams, (-0.4, 0.4), (0.5, 1.1)),
        "bursts": SoundSource("other", 0.035, bursts["other"], tempos=(0.5, 1.2)),
        "repeated_bursts": SoundSource("other", 0.025, others, tempos=(0.4, 1.2)),
        # Stretched, these substitute for yawns.
        "moans": SoundSource("other", 0.05, moans, (-0.3, 0.5), (0.35, 1)),
        "coughs": SoundSource("other", 0.03, bursts["cough"]),
        "breaths": SoundSource("other", 0.03, select_kinds("breathing coughing sneeze snoring")),
        "cats": build_negatives(0.06, select_kinds("cat")),
        "dogs": build_negatives(0.07, select_kinds("dog") + read_urban_sounds(_URBAN_DOG)),
        "birds": build_negatives(0.08, select_kinds("birds crow hen rooster")),
        "livestock": build_negatives(0.06, select_kinds("cow sheep")),
        "machines": build_negatives(
            0.04, select_kinds("chainsaw door_wood_creaks drill insects juicer siren")
        ),
        "sirens": build_negatives(0.01, read_urban_sounds(_URBAN_SIREN)),
        # No human has these vocal tracts, so they substitute for smaller and larger animals.
        "squeals": SoundSource("other", 0.03, voices, (1.3, 2), (0.25, 0.7)),
        "growls": SoundSource("other", 0.015, voices, (-2, -1.4), (1.5, 3)),
        "speech": SoundSource("speech", 0.1, speakers, (-0.2, 0.4)),
        # There is no singing to train on.
        "stretched_speech": SoundSource("speech", 0.02, speakers, (0, 0.7), (0.25, 0.6)),
    }


def _is_wideband(recording: CachedAudio) -> bool:
    """Return whether the top 3 kHz are within 50 dB of the total power."""
    power = np.abs(np.fft.rfft(recording.read(0, _WIDEBAND_FFT_SIZE), _WIDEBAND_FFT_SIZE)) ** 2
    return bool(power[len(power) * 5 // 8 :].sum() > 1e-5 * power.sum())


def _ungroup(recordings: Iterable[CachedAudio]) -> list[list[CachedAudio]]:
    return [[recording] for recording in recordings]
