"""A labelled recording, and the names of the emotions and attributes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Partition = Literal["training", "validation", "test"]

_EMOTION_ALIASES = {
    "neutral": ("neu", "neutrality"),
    "happy": ("hap", "happiness", "joy"),
    "sad": ("sadness",),
    "angry": ("ang", "anger"),
    "fearful": ("fea", "fear", "afraid"),
    "disgusted": ("dis", "disgust"),
    "surprised": ("sur", "surprise"),
    "calm": (),
    "bored": ("boredom",),
}
EMOTIONS = tuple(_EMOTION_ALIASES)
ATTRIBUTES = ("arousal", "valence", "dominance")
_EMOTION_BY_ALIAS = {alias: name for name, aliases in _EMOTION_ALIASES.items() for alias in aliases}


@dataclass(frozen=True, slots=True)
class Clip:
    """A recording, or a segment of one, with its label, ratings and speaker."""

    path: Path
    label: str  # Empty for a clip that has ratings only.
    corpus: str
    speaker: str = ""  # Empty where it is unknown.
    sex: str = ""
    attributes: dict[str, float] = field(default_factory=dict, hash=False)  # On their own scale.
    attributes_are_derived: bool = False  # Computed from emotion votes, not rated directly.
    partition: Partition | None = None  # The publisher's split, if there is one.
    start_s: float = 0.0
    end_s: float | None = None  # None is the end of the file.
    # For a public corpus's file in a user's CSV or directory: its `speaker_id` in that corpus.
    published_speakers: tuple[str, ...] = field(default=(), compare=False)
    format: str = field(default="a public corpus", compare=False)  # The source format, for logs.

    @property
    def is_segment(self) -> bool:
        """Whether the clip is only a part of its file."""
        return bool(self.start_s) or self.end_s is not None

    @property
    def speaker_id(self) -> str:
        """Unique across corpora. A clip of an unknown speaker counts as a speaker of its own."""
        return f"{self.corpus}/{self.speaker or f'{self.label}/{self.path.name}'}"

    @property
    def speaker_ids(self) -> tuple[str, ...]:
        """All ids of the speaker; empty for an unknown speaker."""
        return (self.speaker_id,) * bool(self.speaker) + self.published_speakers

    @property
    def speaker_keys(self) -> set[tuple[str, str]]:
        """The `get_speaker_key` of each id. Clips that share one are of the same speaker."""
        return set(map(get_speaker_key, self.speaker_ids))


def normalize_speaker_name(text: str) -> str:
    """Lowercase a name, and strip a number's leading zeros, as spreadsheets do."""
    name = text.lower()
    return (name.lstrip("0") or "0") if name.isdigit() else name


def get_speaker_key(speaker_id: str) -> tuple[str, str]:
    """Return the `(corpus, name)` by which speaker ids are compared.

    A CSV's corpus is `DIRECTORY/STEM`, of which only the directory is compared. So the CSVs in a
    directory, and its label subdirectories, share their speakers.
    """
    parts = speaker_id.split("/")
    return parts[0], normalize_speaker_name(parts[-1])


def normalize_emotion_name(text: str) -> str:
    """Map an alias such as `" Anger"` to `"angry"`. Other labels are only lowercased."""
    word = text.strip().lower()
    return _EMOTION_BY_ALIAS.get(word, word)
