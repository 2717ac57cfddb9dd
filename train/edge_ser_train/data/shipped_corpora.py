"""The training data of the shipped models, assembled from the corpora as published."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from edge_ser.audio import find_recordings
from edge_ser.errors import EdgeSerError
from edge_ser_train.sounds.labels import BURST_STRIDE

_SPEECH_CORPORA = (
    "emodb", "ravdess", "CREMA-D", "nEMO", "BanglaSER", "emospeech", "CommonVoice",
    "speechocean762", "LibriSpeech", "EMOVO", "AESDD", "EmoTale",
)  # fmt: skip
# ESC-50 categories that no training meets: the sound benchmark's, and those like the test noise.
UNSEEN_ESC_KINDS = "airplane", "car_horn", "frog", "hand_saw", "washing_machine"
_TEST_NOISE_ESC_KINDS = (
    "clock_alarm", "crickets", "engine", "footsteps", "rain", "thunderstorm", "vacuum_cleaner",
)  # fmt: skip
_KIND_BY_ESC_CATEGORY = {
    "chirping_birds": "birds", "clock_tick": "clock", "crackling_fire": "fire",
    "crying_baby": "baby", "sea_waves": "waves", "sneezing": "sneeze",
}  # fmt: skip
_HUMAN_ESC_KINDS = "baby", "breathing", "coughing", "laughing", "sneeze", "snoring"
_ESC_VALIDATION_FOLD = "5"
_KITCHEN_TRAINING_FOLDS = "1", "2"  # The benchmark counts false events in the others.
_KITCHEN_TEST_KIND = "boiling-water"


def link_speech_directories(corpora: Path, work_directory: Path) -> list[Path]:
    """Return one directory for each `--data`, linking files where a corpus has no reader."""
    phrases, dictation = work_directory / "phrases", work_directory / "dictation"
    _link_files(find_recordings(corpora / "Precise" / "amelia"), phrases / "neutral" / "amelia")
    for path in find_recordings(corpora / "alphanumeric" / "audio_data"):
        _link_files([path], dictation / "neutral" / path.stem)
    return [*(corpora / name for name in _SPEECH_CORPORA), phrases, dictation]


def link_noise_directories(corpora: Path, work_directory: Path) -> list[Path]:
    """Return one directory for each `--noise`. No recording of the test noise is among them."""
    directory = work_directory / "noise"
    paths_by_kind = {
        "music": [
            *(corpora / "superpowers").glob("*/music*/*.ogg"),
            *(corpora / "game-music/drascula-music").rglob("scummvm/**/*.ogg"),
        ],
        "baby": find_recordings(corpora / "donateacry"),
        "scream": list((corpora / "emospeech").rglob("background-scream-*.wav")),
        "vocal_bursts": sorted((corpora / "EmoGator").rglob("*.mp3"))[::BURST_STRIDE],
    }
    credits = (corpora / "noise/credits.csv").read_text()
    test_ids = set(re.findall(r"^test/\w+/fs(\d+)", credits, re.MULTILINE))
    for kind, freesound_id, path in (*_iter_esc(corpora), *_iter_kitchen(corpora)):
        if freesound_id not in test_ids:
            paths_by_kind.setdefault(kind, []).append(path)
    for kind, paths in paths_by_kind.items():
        _link_files(paths, directory / kind)
    return [corpora / "noise" / "train", directory]


def read_table(path: Path) -> list[dict[str, str]]:
    """Return the rows of a corpus's CSV file."""
    with path.open() as file:
        return list(csv.DictReader(file))


def _iter_esc(corpora: Path) -> Iterator[tuple[str, str, Path]]:
    """Yield the kind, Freesound id and path of each usable ESC-50 clip."""
    for row in read_table(corpora / "ESC-50/meta/esc50.csv"):
        kind = _KIND_BY_ESC_CATEGORY.get(row["category"], row["category"])
        if kind in (*UNSEEN_ESC_KINDS, *_TEST_NOISE_ESC_KINDS):
            continue
        if row["fold"] == _ESC_VALIDATION_FOLD and kind not in _HUMAN_ESC_KINDS:
            kind = "miscellaneous"
        yield kind, row["src_file"], corpora / "ESC-50/audio" / row["filename"]


def _iter_kitchen(corpora: Path) -> Iterator[tuple[str, str, Path]]:
    for row in read_table(corpora / "kitchen20/kitchen20.csv"):
        if row["fold"] in _KITCHEN_TRAINING_FOLDS and row["category"] != _KITCHEN_TEST_KIND:
            kind = row["category"].replace("-", "_")
            yield kind, row["usr_id"], corpora / "kitchen20" / row["path"]


def _link_files(paths: Iterable[Path], directory: Path) -> None:
    if not (paths := list(paths)):
        raise EdgeSerError(f"no recordings for {directory.name}; see the model card's corpora")
    directory.mkdir(parents=True, exist_ok=True)
    for path in paths:
        link = directory / f"{path.parents[1].name}-{path.parent.name}-{path.name}"
        link.unlink(missing_ok=True)
        link.symlink_to(path.resolve())
