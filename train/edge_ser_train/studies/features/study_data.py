"""The study's speech and simulated radio noise, each split into disjoint sets."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from edge_ser.audio import Floats
from edge_ser.data import ATTRIBUTES, Clip
from edge_ser.data.corpora import find_candidate_corpora
from edge_ser.errors import EdgeSerError
from edge_ser.evaluation.noise import find_noise_files
from edge_ser_train.augmentation import noises
from edge_ser_train.data.cache import CachedAudio
from edge_ser_train.data.scales import fit_scales
from edge_ser_train.data.splits import Dataset, is_test_clip, sample_held_out, split_clips
from edge_ser_train.recipe import Recipe

Item = TypeVar("Item")

_TEST_FRACTION = 0.2
_FOLD_DEVELOPMENT_FRACTION = 0.25
_MAX_RECORDINGS = 300


@dataclass(frozen=True)
class Radio:
    """A noise source that gives speech for half of the clips, and music for the others."""

    speech: list[Path]
    music: list[Path]

    def __call__(self, count: int, rng: np.random.Generator) -> Floats:
        return noises.draw_recorded(self._sources[rng.integers(2)], count, rng)

    @cached_property
    def _sources(self) -> list[list[CachedAudio]]:
        return [list(map(CachedAudio.from_source, paths)) for paths in (self.speech, self.music)]


@dataclass(frozen=True)
class StudyData:
    """The speech and noise of one run of the method."""

    dataset: Dataset  # Its validation clips are the development set.
    test: list[Clip]
    radio: Radio
    test_radio: Radio

    @property
    def has_emotions(self) -> bool:
        """Whether the development set and the test set each have two of the training labels."""
        parts, labels = (self.dataset.validation, self.test), set(self.dataset.labels)
        return all(len(labels & {clip.label for clip in part}) > 1 for part in parts)

    @cached_property
    def fingerprint(self) -> int:
        """A checksum of the clips and the noise that does not depend on their directories."""
        parts = self.dataset.training, self.dataset.validation, self.test
        clips: list[object] = [
            [(c.path.name, c.label, c.speaker, c.attributes) for c in part] for part in parts
        ]
        if times := [(c.start_s, c.end_s) for part in parts for c in part if c.is_segment]:
            clips.append(times)
        noise_names = [[p.name for p in r.speech + r.music] for r in (self.radio, self.test_radio)]
        return zlib.crc32(ascii((clips, noise_names)).encode())


def split_speech(clips: list[Clip], recipe: Recipe, max_clips: int) -> tuple[Dataset, list[Clip]]:
    """Split the rated clips into a dataset and a test set.

    The test set is the recipe's or the publisher's, or else a fifth of the speakers.
    """
    rated = _select_rated(clips, min_speakers=3)
    test = {clip for clip in rated if is_test_clip(clip, recipe)}
    if not test:
        speakers = sample_held_out((clip.speaker_id for clip in rated), _TEST_FRACTION, recipe.seed)
        test = {clip for clip in rated if clip.speaker_id in speakers}
    return _split_clips_by_test_set(rated, test, recipe, max_clips)


def create_speaker_folds(
    clips: list[Clip], recipe: Recipe, max_clips: int, count: int
) -> list[tuple[Dataset, list[Clip]]]:
    """Like `split_speech`, but return `count` splits that test each speaker once."""
    rated = _select_rated(clips, min_speakers=max(count, 4))
    speakers = np.random.default_rng(recipe.seed).permutation(sorted({c.speaker_id for c in rated}))
    # With few speakers, the default fraction would leave one development speaker.
    rules = replace(recipe.split, validation_share=_FOLD_DEVELOPMENT_FRACTION, test_speakers={})
    tests = (set(speakers[index::count]) for index in range(count))
    return [
        _split_clips_by_test_set(
            rated,
            {c for c in rated if c.speaker_id in test},
            replace(recipe, split=rules),
            max_clips,
        )
        for test in tests
    ]


def _select_rated(clips: list[Clip], min_speakers: int) -> list[Clip]:
    rated = [clip for clip in dict.fromkeys(clips) if clip.attributes]
    if len({clip.speaker_id for clip in rated}) < min_speakers:
        raise EdgeSerError(
            f"--data: the study needs rated clips of {min_speakers} speakers or more; give "
            "EmoTale, MSP-Podcast, a CSV of ratings, or CREMA-D with its processedResults directory"
        )
    if len({clip.attributes_are_derived for clip in rated}) > 1:
        raise EdgeSerError("--data: mixes ratings with CREMA-D's derived values; give one kind")
    return rated


def _split_clips_by_test_set(
    rated: list[Clip], test: set[Clip], recipe: Recipe, max_clips: int
) -> tuple[Dataset, list[Clip]]:
    full_dataset = split_clips([clip for clip in rated if clip not in test], recipe)
    parts = full_dataset.training, full_dataset.validation, [clip for clip in rated if clip in test]
    training, development, test_clips = (_subsample(max_clips, part) for part in parts)
    dataset = replace(full_dataset, training=training, validation=development)
    return fit_scales(dataset, ATTRIBUTES), test_clips


def split_radio(
    speech_directory: Path, music: Sequence[Path], test_music: Sequence[Path], recipe: Recipe
) -> tuple[Radio, Radio]:
    """Return the noise sources of the development set and of the test set.

    The test set's speech is by the recipe's test speakers, or else half of the recordings.
    """
    speech_paths, music_paths, test_music_paths = map(
        _list_recordings, ([speech_directory], music, test_music)
    )
    test_paths = {
        path
        for path, corpora in find_candidate_corpora(speech_paths).items()
        if is_test_clip(corpora[0].parse_clip(path), recipe)
    }
    if len(test_paths) in (0, len(speech_paths)):
        test_paths = set(speech_paths[len(speech_paths) // 2 :])
    if len(speech_paths) < 2:
        raise EdgeSerError(
            f"{speech_directory}: give two recordings or more, so that the test has its own"
        )
    if shared := set(music_paths) & set(test_music_paths):
        raise EdgeSerError(
            f"{min(shared)}: is in both --music and --test-music; use different recordings"
        )
    return (
        Radio(
            _subsample(_MAX_RECORDINGS, [p for p in speech_paths if p not in test_paths]),
            music_paths,
        ),
        Radio(_subsample(_MAX_RECORDINGS, sorted(test_paths)), test_music_paths),
    )


def _list_recordings(directories: Sequence[Path]) -> list[Path]:
    kinds = [
        paths
        for directory in directories
        for paths in find_noise_files(directory.resolve()).values()
    ]
    return [path for paths in kinds for path in paths]


def _subsample(count: int, items: list[Item]) -> list[Item]:
    return [items[i] for i in sorted(np.random.default_rng(0).permutation(len(items))[:count])]
