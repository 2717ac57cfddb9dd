"""The Deeply nonverbal vocalization set. Nothing trains on it."""

from pathlib import Path

from edge_ser.data import Clip
from edge_ser.data.clip import Partition

_SOUND_BY_DIRECTORY = {"laughing": "laughter", "screaming": "scream"}
_FIRST_TEST_SPEAKER = "H"


def read_deeply_clips(directory: Path, partition: Partition) -> list[Clip]:
    """Return the clips of the test or the validation speakers, labelled by sound."""
    clips = []
    for path in sorted(directory.glob("dataset/*/*.wav")):
        label, speaker = _SOUND_BY_DIRECTORY.get(path.parent.name, path.parent.name), path.name[:4]
        if (speaker >= _FIRST_TEST_SPEAKER) == (partition == "test"):
            clips.append(Clip(path, label, "deeply", speaker, partition=partition))
    return clips
