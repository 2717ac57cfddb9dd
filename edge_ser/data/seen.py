"""Detecting overlap between a dataset and a model's training data."""

import dataclasses
import hashlib
import re
from collections.abc import Iterable, Sequence

from edge_ser.data.clip import Clip, get_speaker_key
from edge_ser.data.corpora import PUBLIC_CORPORA
from edge_ser.data.samples import compute_fingerprint

_HASH_DIGITS = 12
_HASH = re.compile(f"#[0-9a-f]{{{_HASH_DIGITS}}}")


def collect_speaker_ids(clips: Iterable[Clip], base_ids: Iterable[str] = ()) -> tuple[str, ...]:
    """Return a model's `seen_speakers`. Ids that are not a public corpus's are hashed.

    Args:
        clips: The training and validation clips.
        base_ids: The `seen_speakers` of the model that is fine-tuned, hashed or not.
    """
    speaker_ids = {*base_ids, *(speaker_id for clip in clips for speaker_id in clip.speaker_ids)}
    return tuple(sorted(set(map(_hash_private_id, speaker_ids))))


def collect_fingerprints(clips: Iterable[Clip]) -> tuple[str, ...]:
    """Return the clips' fingerprints, for a model's `seen_clips`."""
    return tuple(sorted(set(map(compute_fingerprint, clips)) - {""}))


def find_seen(
    clips: Sequence[Clip], seen_speakers: Iterable[str], seen_clips: Iterable[str] = ()
) -> list[bool]:
    """Find the clips that overlap with a model's training data.

    Args:
        clips: The clips to be scored.
        seen_speakers: From `collect_speaker_ids` of the training data. Unhashed ids match too.
        seen_clips: From `collect_fingerprints` of the training data.

    Returns:
        For each clip, whether the training data has the clip, the file that it is a segment of, or
        its speaker. One seen clip marks all clips of its speaker. If the model was trained on a
        corpus with published partitions, only the test partition is unseen.
    """
    speakers, fingerprints = set(map(_get_hashed_key, seen_speakers)), set(seen_clips)
    training_corpora = {corpus for corpus, _ in speakers}

    def is_seen(clip: Clip) -> bool:
        if not speakers.isdisjoint(map(_get_hashed_key, clip.speaker_ids)):
            return True
        if clip.partition not in (None, "test") and clip.corpus in training_corpora:
            return True
        parent_clip = dataclasses.replace(clip, start_s=0, end_s=None)
        return bool(fingerprints) and not fingerprints.isdisjoint(
            map(compute_fingerprint, {clip, parent_clip})
        )

    direct_matches = list(map(is_seen, clips))
    matched_speakers = {
        key
        for clip, seen in zip(clips, direct_matches, strict=True)
        if seen
        for key in clip.speaker_keys
    }
    return [
        seen or bool(clip.speaker_keys & matched_speakers)
        for clip, seen in zip(clips, direct_matches, strict=True)
    ]


def find_name_collisions(clips: Iterable[Clip], seen_speakers: Iterable[str]) -> list[str]:
    """Return the speaker names that occur both in `clips` and in a model's non-public data.

    They may or may not be the same people.
    """
    keys = map(_get_hashed_key, seen_speakers)
    seen_hashes = {name for corpus, name in keys if corpus not in PUBLIC_CORPORA}
    own = {get_speaker_key(c.speaker_id) for c in clips if c.speaker and not c.published_speakers}
    names = {name for corpus, name in own if corpus not in PUBLIC_CORPORA}
    return sorted(name for name in names if _hash_name(name) in seen_hashes)


def _get_hashed_key(speaker_id: str) -> tuple[str, str]:
    return get_speaker_key(_hash_private_id(speaker_id))


def _hash_private_id(speaker_id: str) -> str:
    """Hash the directory and the name separately, so that names can be compared on their own."""
    corpus, name = get_speaker_key(speaker_id)
    return speaker_id if corpus in PUBLIC_CORPORA else f"{_hash_name(corpus)}/{_hash_name(name)}"


def _hash_name(name: str) -> str:
    if _HASH.fullmatch(name):
        return name
    return "#" + hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:_HASH_DIGITS]
