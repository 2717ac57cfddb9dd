"""Dataset summaries, with which a user can spot a misdetected format."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from edge_ser.data.clip import ATTRIBUTES, Clip
from edge_ser.support.text import escape_unprintable

_MAX_LISTED_LABELS = 12


def summarize_clips(clips: Iterable[Clip]) -> list[str]:
    """Return one line per corpus, with its format, label counts and speaker count."""
    corpora = defaultdict(list)
    for clip in clips:
        corpora[clip.corpus].append(clip)
    return [
        escape_unprintable(_summarize_corpus(corpus_clips)) for corpus_clips in corpora.values()
    ]


def _summarize_corpus(clips: list[Clip]) -> str:
    labels = Counter(clip.label or "unlabelled" for clip in clips)
    counts = [f"{count} {label}" for label, count in labels.most_common(_MAX_LISTED_LABELS)]
    if len(labels) > _MAX_LISTED_LABELS:
        counts.append(_format_count(len(labels) - _MAX_LISTED_LABELS, "more label"))
    noun = "segment" if any(clip.is_segment for clip in clips) else "clip"
    parts = [f"{_format_count(len(clips), noun)} ({', '.join(counts)})"]
    if rated := [name for name in ATTRIBUTES if any(name in clip.attributes for clip in clips)]:
        kind = "derived" if any(clip.attributes_are_derived for clip in clips) else "rated"
        parts.append(f"{kind} {', '.join(rated)}")
    speakers = {clip.speaker for clip in clips} - {""}
    parts.append(_format_count(len(speakers), "speaker") if speakers else "no speakers named")
    if speakers and (unknown := sum(not clip.speaker for clip in clips)):
        parts.append(f"{_format_count(unknown, noun)} of unknown speakers")
    return f"read {clips[0].corpus} as {clips[0].format}: {'; '.join(parts)}"


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
