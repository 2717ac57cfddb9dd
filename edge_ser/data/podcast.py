"""MSP-Podcast: `Audios/`, and `Labels/labels_consensus.csv` with ratings from 1 to 7."""

import logging
from pathlib import Path

from edge_ser.data.clip import ATTRIBUTES, Clip, Partition
from edge_ser.data.corpora import MSP_PODCAST
from edge_ser.data.ratings import read_ratings
from edge_ser.data.table import read_rows
from edge_ser.errors import EdgeSerError

log = logging.getLogger(__name__)

_LABEL_FILE = "labels_con[sc]ensus*.csv"  # Early releases spell it with a c.
_COLUMNS = {
    "filename": "path", "emoclass": "label", "emoact": "arousal", "emoval": "valence",
    "emodom": "dominance", "spkrid": "speaker", "gender": "sex", "split_set": "partition",
}  # fmt: skip
# The other letters, O for "other" and X for "no agreement", name no emotion.
_EMOTIONS = {
    "N": "neutral", "H": "happy", "S": "sad", "A": "angry", "F": "fearful", "D": "disgusted",
    "U": "surprised", "C": "contemptuous",
}  # fmt: skip
_PARTITIONS: dict[str, Partition] = {
    "train": "training", "development": "validation", "validation": "validation", "test": "test",
}  # fmt: skip


def find_label_file(source: Path) -> Path | None:
    """Return MSP-Podcast's label file if `source` is that file or the corpus's directory."""
    if source.is_dir():
        return min([*source.glob(_LABEL_FILE), *source.glob(f"Labels/{_LABEL_FILE}")], default=None)
    return source if source.match(_LABEL_FILE) else None


def read_podcast(label_file: Path) -> list[Clip]:
    """Return the listed clips whose files exist, with the publisher's partitions."""
    rows = read_rows(
        label_file, _COLUMNS, required_columns=[{"path"}, *({name} for name in ATTRIBUTES)]
    )
    if not rows:
        raise EdgeSerError(
            f"{label_file}: found no clips below MSP-Podcast's header, which names FileName, "
            "EmoAct, EmoVal and EmoDom; rename the file if it is a CSV of your own"
        )
    label_directory = label_file.resolve().parent
    audio_directory = next(
        filter(
            Path.is_dir,
            (label_directory / "Audios", label_directory.parent / "Audios", label_directory),
        )
    )
    ratings = read_ratings(label_file, rows)
    clips = []
    for line, row in rows.items():
        partition = row.get("partition", "").lower().rstrip("0123456789")  # Test1, Test2 and Test3.
        if partition and partition not in _PARTITIONS:
            raise EdgeSerError(
                f"{label_file}, line {line}: the Split_Set {row['partition']!r} is none of "
                "Train, Development and Test; correct it"
            )
        speaker, sex = _normalize_cell(row.get("speaker", "")), _normalize_cell(row.get("sex", ""))
        label, path = _EMOTIONS.get(row.get("label", "").upper(), ""), audio_directory / row["path"]
        if path.is_file():
            fields = path, label, MSP_PODCAST, speaker, sex, ratings[line]
            clips.append(Clip(*fields, partition=_PARTITIONS.get(partition)))
    if not clips:
        raise EdgeSerError(f"{label_file}: none of its clips exists; put Audios/ beside Labels/")
    if missing_count := len(rows) - len(clips):
        log.warning(
            "%s: skipped %d clips that are not in %s", label_file, missing_count, audio_directory
        )
    return clips


def _normalize_cell(text: str) -> str:
    return "" if text.lower() == "unknown" else text.lower()
