"""The public corpora, and the file name patterns that encode their labels."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from edge_ser.data import side_files
from edge_ser.data.clip import EMOTIONS, Clip, normalize_emotion_name
from edge_ser.data.votes import add_derived_attributes


@dataclass(frozen=True)
class Corpus:
    """How a publisher names and lays out a corpus."""

    name: str
    stem_pattern: str  # Its groups `emotion` and `speaker` are both optional.
    directory_pattern: str  # The publisher's own directories, which are not labels.
    emotions: Mapping[str, str] = field(default_factory=dict)  # For codes that are not aliases.
    female_pattern: str = ""  # Matches the female speakers, where the sexes are known.
    requires_directory_match: bool = False  # For stems too generic to identify the corpus.
    excluded_pattern: str = ""  # Matches the stems of unusable files.
    unknown_speaker: str = ""  # The id that the publisher gives to anonymous speakers.
    add_metadata: Callable[[list[Clip]], list[Clip]] = list  # From the publisher's tables.

    def matches_path(self, path: Path) -> bool:
        """Return whether `path` is named like a file of this corpus."""
        if not re.fullmatch(self.stem_pattern, path.stem):
            return False
        return not self.requires_directory_match or bool(
            re.fullmatch(self.directory_pattern, path.parent.name)
        )

    def parse_clip(self, path: Path) -> Clip:
        """Return the clip that a path's name describes. Requires `matches_path(path)`."""
        match = re.fullmatch(self.stem_pattern, path.stem)
        assert match
        code, speaker = match.groupdict().get("emotion"), match.groupdict().get("speaker", "")
        label = self.emotions.get(code, normalize_emotion_name(code)) if code else "neutral"
        sex = (
            ("female" if re.fullmatch(self.female_pattern, speaker) else "male")
            if self.female_pattern
            else ""
        )
        return Clip(path, label, self.name, "" if speaker == self.unknown_speaker else speaker, sex)

    def parse_clips(self, paths: Iterable[Path]) -> list[Clip]:
        """Return the usable clips of matching paths, without duplicates."""
        # CREMA-D is published as both WAV and MP3, and RAVDESS often in two directories.
        lossless_last = sorted(paths, key=lambda path: path.suffix.lower() != ".mp3")
        path_by_stem = {path.stem: path for path in lossless_last}
        usable = [
            path
            for stem, path in path_by_stem.items()
            if not re.fullmatch(self.excluded_pattern, stem)
        ]
        return self.add_metadata([self.parse_clip(path) for path in usable])


def _map_codes(codes: str, emotions: str) -> dict[str, str]:
    return dict(zip(codes.split(), emotions.split(), strict=True))


CORPORA = (
    Corpus(
        "aesdd",
        r"(?P<emotion>[adfhs])\d\d ?\(0?(?P<speaker>\d\d?)\)[a-z]?",
        directory_pattern="anger|disgust|fear|happiness|sadness",
        emotions=_map_codes("a d f h s", "angry disgusted fearful happy sad"),
        excluded_pattern=r"s05 \(3\)",  # The published file is corrupt.
    ),
    Corpus(
        "banglaser",
        # Anger and surprise are strong (02), the rest normal (01). Three names begin with 01.
        r"0[13]-01-(?=0[125]-01|0[34]-02)(?P<emotion>\d\d)-\d\d-0[123]-0[123]-(?P<speaker>[0-3]\d)",
        directory_pattern=r"Actor.?\d+",
        emotions=_map_codes("01 02 03 04 05", "happy sad angry surprised neutral"),
        female_pattern=r"\d[02468]",
    ),
    Corpus(
        "commonvoice",
        r"common_voice_[A-Za-z-]+_\d+",
        directory_pattern="clips",
        add_metadata=side_files.add_common_voice_speakers,
    ),
    Corpus(
        "cremad",
        r"(?P<speaker>1\d{3})_[A-Z]{3}_(?P<emotion>NEU|HAP|SAD|ANG|FEA|DIS)_[A-Z]{1,2}",
        directory_pattern="AudioWAV|AudioMP3",
        add_metadata=add_derived_attributes,
    ),
    Corpus(
        "emodb",
        r"(?P<speaker>\d\d)[ab]\d\d(?P<emotion>[NFTWAEL])[a-z]",
        directory_pattern="wav",
        emotions=_map_codes("N F T W A E L", "neutral happy sad angry fearful disgusted bored"),
        female_pattern="08|09|13|14|16",
    ),
    Corpus(
        "emospeech",
        r"\w+-safe-(?P<emotion>calm|happy|angry|fearful)-\d+-(?P<speaker>\w{8})\w{48}",
        directory_pattern=".*",  # Recording locations.
        emotions={"calm": "neutral"},  # Its class for unemotional speech.
        excluded_pattern="background-.*",  # They contain no speech.
        unknown_speaker="d14a028c",
    ),
    Corpus(
        "emotale",
        r"(DK|EN)_(?P<speaker>\d{3})_(?P<emotion>[ABHNS])_\d",
        directory_pattern="wav",
        emotions=_map_codes("A B H N S", "angry bored happy neutral sad"),
        add_metadata=side_files.add_emotale_ratings,
    ),
    Corpus(
        "emovo",
        r"(?P<emotion>neu|gio|tri|rab|pau|dis|sor)-(?P<speaker>[fm][123])-[bdln]\d",
        directory_pattern="[fm][123]",
        emotions=_map_codes("gio tri rab pau sor", "happy sad angry fearful surprised"),
        female_pattern="f.",
    ),
    Corpus(
        "librispeech",
        r"(?P<speaker>[1-9]\d*)-[1-9]\d*-0\d{3}",  # No date looks like this.
        directory_pattern=r"\d+",
    ),
    Corpus(
        "nemo",
        r"(?P<speaker>[A-Z]{2}\d)_(?P<emotion>neutral|happiness|sadness|anger|fear|surprised)_\d+",
        directory_pattern="samples",
    ),
    Corpus(
        "ravdess",
        r"03-01-(?P<emotion>0[1-8])-0[12]-0[12]-0[12]-(?P<speaker>[01]\d|2[0-4])",
        directory_pattern=r"Actor.?\d+",
        emotions=_map_codes(
            "01 02 03 04 05 06 07 08", " ".join(("neutral", "calm", *EMOTIONS[1:7]))
        ),
        female_pattern=r"\d[02468]",
    ),
    Corpus(
        "speechocean",
        r"[01](?P<speaker>\d{4})0\d{3}",
        directory_pattern=r"SPEAKER\d{4}",
        requires_directory_match=True,
    ),
)
MSP_PODCAST = "msp-podcast"  # It has a label file instead of a pattern: see podcast.py.
PUBLIC_CORPORA = frozenset({MSP_PODCAST, *(corpus.name for corpus in CORPORA)})


def find_candidate_corpora(paths: Iterable[Path]) -> dict[Path, list[Corpus]]:
    """Map each path that is named like a public corpus's file to the corpora that match it.

    BanglaSER and RAVDESS share many names. Such a path is assigned to the corpus that unambiguously
    matches other paths in its directory or, failing that, anywhere. Otherwise it maps to both.
    """
    matches = {
        path: corpora for path in paths if (corpora := [c for c in CORPORA if c.matches_path(path)])
    }
    unambiguous: dict[Path | None, set[str]] = defaultdict(set)
    for path, (corpus, *others) in matches.items():
        if not others:
            unambiguous[path.parent].add(corpus.name)
            unambiguous[None].add(corpus.name)

    def narrow_candidates(path: Path, corpora: list[Corpus]) -> list[Corpus]:
        nearby = [corpus for corpus in corpora if corpus.name in unambiguous[path.parent]]
        return (
            nearby or [corpus for corpus in corpora if corpus.name in unambiguous[None]] or corpora
        )

    return {path: narrow_candidates(path, corpora) for path, corpora in matches.items()}


def find_published_speakers(paths: Iterable[Path]) -> dict[Path, tuple[str, ...]]:
    """Map each path that is named like a public corpus's file to its possible speaker ids."""
    return {
        path: tuple(i for corpus in corpora for i in corpus.parse_clip(path).speaker_ids)
        for path, corpora in find_candidate_corpora(paths).items()
    }
