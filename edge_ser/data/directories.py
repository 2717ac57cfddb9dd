"""Reading a directory: a public corpus as published, or a subdirectory per label."""

import logging
import re
from collections import defaultdict
from pathlib import Path

from edge_ser.audio import find_recordings
from edge_ser.data.clip import EMOTIONS, Clip, normalize_emotion_name
from edge_ser.data.corpora import CORPORA, Corpus, find_candidate_corpora
from edge_ser.errors import EdgeSerError

log = logging.getLogger(__name__)

_PARTITION_DIRECTORY = re.compile(
    r".*(train(ing)?|val(id(ation)?)?|dev|test(ing)?|fold.?\d+)", re.I
)

Candidates = dict[Path, list[Corpus]]


def read_directory(source: Path) -> list[Clip]:
    """Return the clips below `source`. Label directories take precedence over file names."""
    directory = source.resolve()
    paths = find_recordings(directory)
    if not paths:
        raise EdgeSerError(f"{source}: no audio files below this directory; check the path")
    candidates = find_candidate_corpora(paths)
    _reject_nested_emotion_directories(directory, paths, candidates)
    if 2 * len(candidates) < len(paths) or _is_sorted_by_label(directory, paths, candidates):
        return [_parse_labelled_path(path, directory, candidates.get(path, [])) for path in paths]
    if skipped_count := len(paths) - len(candidates):
        log.warning("%s: skipped %d files whose names are not the corpus's", source, skipped_count)
    paths_by_corpus = defaultdict(list)
    for path, (corpus, *others) in candidates.items():
        if others:
            raise EdgeSerError(
                f"{path}: the name fits both {corpus.name} and {others[0].name}, whose emotion "
                "codes differ; give one whole corpus at a time, or list the files in a CSV"
            )
        paths_by_corpus[corpus.name].append(path)
    clips = [
        clip for corpus in CORPORA for clip in corpus.parse_clips(paths_by_corpus[corpus.name])
    ]
    if not clips:
        raise EdgeSerError(f"{source}: contains only files that its corpus excludes")
    return clips


def _reject_nested_emotion_directories(
    directory: Path, paths: list[Path], candidates: Candidates
) -> None:
    """Raise for `ann/angry/clip.wav`, where `ann` or the stem would be mistaken for a label."""
    examples = {}
    for path in paths:
        top, *deeper = map(normalize_emotion_name, path.parts[len(directory.parts) : -1] or ("",))
        for emotion in filter(EMOTIONS.__contains__, deeper if top not in EMOTIONS else ()):
            if all(corpus.parse_clip(path).label != emotion for corpus in candidates.get(path, [])):
                examples[emotion] = path
    if len(examples) > 1:  # One alone may be a speaker called Joy.
        raise EdgeSerError(
            f"{min(examples.values())}: its emotion directory is nested in another; pass their "
            "parent, lay them out as EMOTION/SPEAKER/, or use a CSV"
        )


def _is_sorted_by_label(directory: Path, paths: list[Path], candidates: Candidates) -> bool:
    """Return whether the subdirectories are labels, although most files match a corpus."""
    parents = {path: path.parts[len(directory.parts) : -1] for path in paths}
    labels = {path: normalize_emotion_name(parts[0]) for path, parts in parents.items() if parts}
    if any(label in EMOTIONS for label in labels.values()):
        # A corpus can be published in such directories, which then agree with every name.
        return not all(
            len(corpora := candidates.get(path, [])) == 1
            and corpora[0].parse_clip(path).label == label
            and re.fullmatch(corpora[0].directory_pattern, parents[path][0])
            for path, label in labels.items()
        )
    unknown_directories = defaultdict(set)
    for path, (corpus, *_) in candidates.items():
        if parents[path] and not _is_corpus_layout(parents[path], corpus, path):
            unknown_directories[corpus.name].add(parents[path][0])
    for name, subdirectories in unknown_directories.items():
        if len(subdirectories) > 1:
            log.warning(
                "%s: the files are named like %s's, but the directories (%s) are used as labels; "
                "for the corpus's own labels, put its files in one directory",
                *(directory, name, ", ".join(sorted(subdirectories)[:5])),
            )
            return True
    return False


def _is_corpus_layout(subdirectories: tuple[str, ...], corpus: Corpus, path: Path) -> bool:
    """Return whether a file's directories are the publisher's, a partition's or its speaker's."""
    return bool(
        any(re.fullmatch(corpus.directory_pattern, name) for name in subdirectories)
        or _PARTITION_DIRECTORY.fullmatch(subdirectories[0])
        or ((speaker := corpus.parse_clip(path).speaker) and subdirectories[0].endswith(speaker))
    )


def _parse_labelled_path(path: Path, directory: Path, corpora: list[Corpus]) -> Clip:
    label, *subpath = path.relative_to(directory).parts
    if not subpath:
        raise EdgeSerError(
            f"{path}: has no label; put it in a directory named for its emotion, "
            "or list it in a CSV of path, label and speaker"
        )
    published = [corpus.parse_clip(path) for corpus in corpora]
    return Clip(
        path,
        normalize_emotion_name(label),
        directory.name,
        speaker=subpath[0] if len(subpath) > 1 else published[0].speaker if published else "",
        published_speakers=tuple(i for clip in published for i in clip.speaker_ids),
        format="a directory for each label",
    )
