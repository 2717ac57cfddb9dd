"""The paper's clips, and which of them each fold tests on."""

import dataclasses
import io
from collections.abc import Iterable

import numpy as np
import soundfile

from edge_ser import audio
from edge_ser.audio.activity import trim_silence
from edge_ser.data import Clip
from edge_ser.errors import EdgeSerError
from edge_ser.support.atomic_write import write_atomically
from edge_ser_train.data.cache import get_cache_path
from edge_ser_train.studies.noise.plan import Corpus, Protocol


def filter_corpus(name: str, clips: Iterable[Clip]) -> list[Clip]:
    """Return one corpus's distinct clips, in an order that is the same on every machine."""
    by_file = {(c.path.stem, c.label, c.speaker): c for c in clips if c.corpus == name}
    return [by_file[key] for key in sorted(by_file)]


def select_clips(name: str, corpus: Corpus, clips: list[Clip]) -> list[Clip]:
    """Return the clips that the folds test: those of the grid's emotions and intensity."""
    selected_clips = [
        clip
        for clip in clips
        if clip.label in corpus.emotions and (_is_strong(clip) or not corpus.strong_only)
    ]
    if missing := set(corpus.emotions) - {clip.label for clip in selected_clips}:
        raise EdgeSerError(f"corpora.{name}: --data has no such clips that are {min(missing)}")
    return selected_clips


def select_untested_clips(name: str, corpus: Corpus, clips: list[Clip]) -> list[Clip]:
    """Return the clips that `strong_only` excludes."""
    test_clips = set(select_clips(name, corpus, clips))
    return [clip for clip in clips if clip.label in corpus.emotions and clip not in test_clips]


def _is_strong(clip: Clip) -> bool:
    return clip.corpus == "ravdess" and clip.path.stem.split("-")[3] == "02"


def assign_folds(clips: list[Clip], protocol: Protocol, folds: int) -> list[int]:
    """Return each clip's fold, from 1, stratified by emotion or by the speaker's sex."""
    if protocol == "speaker":
        groups = [(clip.sex, clip.speaker_id) for clip in clips]
    else:
        groups = [(clip.label, f"{number:09}") for number, clip in enumerate(clips)]
    distinct = sorted(set(groups))
    if len(distinct) < folds:
        unit = "speakers" if protocol == "speaker" else "clips"
        raise EdgeSerError(f"{clips[0].corpus}: {len(distinct)} {unit} can't fill {folds} folds")
    shuffled = [distinct[index] for index in np.random.default_rng(0).permutation(len(distinct))]
    ordered = sorted(shuffled, key=lambda group: group[0])
    numbers = {group: 1 + index % folds for index, group in enumerate(ordered)}
    return [numbers[group] for group in groups]


def preprocess_clip(clip: Clip) -> Clip:
    """Return a cached copy, preprocessed as in the paper: trimmed and peak-normalised."""
    cache_path = get_cache_path(clip.path, "trimmed-1")
    path = cache_path.with_name(
        f"{clip.path.stem}-{cache_path.name}.wav"
    )  # Splits sort clips by path.
    if not path.exists():
        samples, file = trim_silence(audio.read_audio(clip.path)), io.BytesIO()
        samples = samples / max(np.abs(samples).max(initial=0), 1e-9)
        soundfile.write(file, samples, audio.SAMPLE_RATE_HZ, "PCM_16", format="WAV")
        write_atomically(path, file.getvalue(), sync=False)
    return dataclasses.replace(clip, path=path)
