"""Which clips and kinds of noise are trained on, and which choose the checkpoint."""

import functools
import logging
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edge_ser.data import EMOTIONS, Clip, compute_fingerprint
from edge_ser.data.clip import get_speaker_key
from edge_ser.errors import EdgeSerError
from edge_ser.evaluation.noise import find_noise_files
from edge_ser.inference.metadata import Scale
from edge_ser_train.data.cache import CachedAudio
from edge_ser_train.recipe import Recipe

log = logging.getLogger(__name__)

NoiseKinds = dict[str, list[CachedAudio]]


@dataclass(frozen=True)
class Dataset:
    """The clips of a training run, and the emotions to learn from them."""

    labels: tuple[str, ...]
    training: list[Clip]
    validation: list[Clip]
    scales: dict[str, Scale] = field(default_factory=dict)  # Of the attributes to learn.


def group_by_corpus(clips: Iterable[Clip]) -> dict[str, list[Clip]]:
    """Return the clips grouped by corpus, in the order of the corpora's names."""
    corpora = defaultdict(list)
    for clip in clips:
        corpora[clip.corpus].append(clip)
    return dict(sorted(corpora.items()))


def sample_held_out(names: Iterable[str], fraction: float, seed: int) -> set[str]:
    """Return a seeded sample of `fraction` of the names: at least one, if that leaves another."""
    ordered = sorted(set(names))
    count = min(max(1, round(fraction * len(ordered))), max(0, len(ordered) - 1))
    return {
        ordered[index] for index in np.random.default_rng(seed).permutation(len(ordered))[:count]
    }


def split_noise(directories: Iterable[Path], recipe: Recipe) -> tuple[NoiseKinds, NoiseKinds]:
    """Divide the kinds of noise in `directories` into those for training and for validation."""
    kinds: NoiseKinds = {}
    for kind, paths in (item for root in directories for item in find_noise_files(root).items()):
        kinds.setdefault(kind, []).extend(map(CachedAudio.from_source, paths))
    named = kinds.keys() & recipe.split.validation_noise
    held_out = named or sample_held_out(kinds, recipe.split.validation_share, recipe.seed)
    validation = {kind: kinds.pop(kind) for kind in sorted(held_out)}
    return kinds, validation


def split_clips(clips: list[Clip], recipe: Recipe) -> Dataset:
    """Divide clips into training and validation by the recipe's rules, without its test speakers.

    Raises:
        EdgeSerError: Too little is left to train or validate on.
    """
    uses_ratings = bool(recipe.attributes.weight)
    if not uses_ratings and not any(clip.label for clip in clips):
        raise EdgeSerError("the data has ratings but no emotions; use the recipe `attributes`")

    def has_target(clip: Clip, labels: tuple[str, ...]) -> bool:
        return clip.label in labels or (uses_ratings and bool(clip.attributes))

    requested = recipe.emotions or tuple({clip.label for clip in clips} - {""})
    candidates = [clip for clip in dict.fromkeys(clips) if has_target(clip, requested)]
    usable = [clip for clip in candidates if not is_test_clip(clip, recipe)]
    if test_count := len(candidates) - len(usable):
        log.info("left out %d clips that are kept for testing (split.test_speakers)", test_count)
    training, validation = _split_validation(usable, recipe)

    present = {clip.label for clip in training if clip.label in requested}
    labels = recipe.emotions or (
        *(e for e in EMOTIONS if e in present),
        *sorted(present - {*EMOTIONS}),
    )
    if len(present) < 2 and uses_ratings:
        labels = ()
    elif len(present) < 2:
        raise EdgeSerError(
            f"training needs clips of two emotions or more, and found {sorted(present)} once the "
            "validation speakers and the recipe's split.test_speakers were held out; add data"
        )
    validation = [clip for clip in validation if has_target(clip, labels)]
    if not validation:
        raise EdgeSerError(
            "no clips are left to validate on; add speakers, or use `split: {by: clip}`"
        )
    return Dataset(labels, training, validation)


def is_test_clip(clip: Clip, recipe: Recipe) -> bool:
    """Return whether a clip is in a test partition, or of a test speaker under any of their ids."""
    return clip.partition == "test" or _is_among(clip, recipe.split.test_speakers)


def _is_among(clip: Clip, speakers: Mapping[str, tuple[str, ...]]) -> bool:
    return not _build_speaker_keys(tuple(speakers.items())).isdisjoint(clip.speaker_keys)


@functools.cache
def _build_speaker_keys(speakers: tuple[tuple[str, tuple[str, ...]], ...]) -> set[tuple[str, str]]:
    return {get_speaker_key(f"{corpus}/{name}") for corpus, names in speakers for name in names}


def _split_validation(clips: list[Clip], recipe: Recipe) -> tuple[list[Clip], list[Clip]]:
    """Return the training and validation clips. A clip that several sources list is in only one."""
    has_one_speaker = len({clip.speaker_id for clip in clips}) == 1
    if has_one_speaker:
        log.warning("there is one speaker, so the figures say nothing about other voices")
    by_clip = recipe.split.by == "clip" or has_one_speaker
    corpora = group_by_corpus(clips)

    def get_identities(clip: Clip) -> set[Hashable]:
        if len(corpora) == 1:
            return set()
        return {compute_fingerprint(clip), *(() if by_clip else clip.speaker_keys)} - {""}

    training: list[Clip] = []
    validation: list[Clip] = []
    is_held_out: dict[Hashable, bool] = {}  # By speaker key or fingerprint, in earlier corpora.
    for corpus, members in corpora.items():
        groups, held_out = _choose_validation_groups(members, recipe, by_clip)
        identities = list(map(get_identities, members))
        fixed_groups = {
            group: is_held_out[identity]
            for group, names in zip(groups, identities, strict=True)
            for identity in sorted(names & is_held_out.keys(), key=str)
        }
        for clip, group, names in zip(members, groups, identities, strict=True):
            is_validation = corpus in recipe.split.unseen_corpora or fixed_groups.get(
                group, group in held_out
            )
            (validation if is_validation else training).append(clip)
            is_held_out |= dict.fromkeys(names, is_validation)
    return training, validation


def _choose_validation_groups(
    clips: list[Clip], recipe: Recipe, by_clip: bool
) -> tuple[list[str], set[str]]:
    """Return each clip's group, which is never split, and the validation groups of one corpus."""
    rules, groups = recipe.split, [clip.speaker_id for clip in clips]
    if named := {clip.speaker_id for clip in clips if _is_among(clip, rules.validation_speakers)}:
        return groups, named
    if {clip.partition for clip in clips} == {"training", "validation"}:
        return [str(clip.partition) for clip in clips], {"validation"}
    if by_clip:
        groups = [f"{c.path} {c.start_s}" if c.is_segment else str(c.path) for c in clips]
    elif not all(clip.speaker for clip in clips):
        log.warning("%s has clips of unknown speakers, who may be on both sides", clips[0].corpus)
    return groups, sample_held_out(groups, rules.validation_share, recipe.seed)
