"""Which of EmoGator's vocal bursts are laughs, cries and screams.

EmoGator names the emotion that each burst was meant to show, and not the sound. So YAMNet, an
audio tagger, scores each burst, and a burst gets a label where the two agree.
"""

import functools
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from edge_ser.audio import Floats
from edge_ser.audio.activity import trim_silence
from edge_ser_train.data.cache import CachedAudio, compute_cache_key, get_cache_path
from edge_ser_train.run_directory import save_arrays

# EmoGator's numbers for its emotions.
_AMUSEMENT, _SADNESS, _DISTRESS, _FEAR, _PAIN = 2, 24, 11, 15, 19
_JOYFUL = _AMUSEMENT, 13, 14, 30  # Also elation, embarrassment and triumph.
_UPSET = _SADNESS, _DISTRESS, _FEAR, _PAIN, 16, 26  # Also guilt and shame.
_ALARMED = _FEAR, _DISTRESS, _PAIN, 3, 27, 28  # Also anger and the two kinds of surprise.
_TARGET_EMOTIONS = _AMUSEMENT, _SADNESS, _DISTRESS, _FEAR, _PAIN  # All their bursts are used.
BURST_STRIDE = (
    7  # Of the others. It is coprime to a speaker's 90 files, so it samples each emotion.
)

_TAGS = {
    "laughter": ("Laughter", "Giggle", "Snicker", "Belly laugh", "Chuckle, chortle"),
    "crying": ("Crying, sobbing", "Baby cry, infant cry", "Whimper"),
    "wail": ("Wail, moan",),
    "scream": ("Screaming",),
    "cough": ("Cough", "Throat clearing", "Sneeze"),
}
_WINDOW_SAMPLES, _HOP_SAMPLES = 15_600, 5_200


def iter_labelled_bursts(directory: Path, yamnet: Path) -> Iterator[tuple[str, str, CachedAudio]]:
    """Yield the label, speaker and audio of each burst whose label is unambiguous."""
    paths = [
        path
        for index, path in enumerate(sorted(directory.rglob("*.mp3")))
        if index % BURST_STRIDE == 0 or int(path.name[7:9]) in _TARGET_EMOTIONS
    ]
    bursts = list(map(CachedAudio.from_source, paths))
    for path, burst, scores in zip(paths, bursts, _load_scores(bursts, yamnet), strict=True):
        if label := label_burst(int(path.name[7:9]), dict(zip(_TAGS, scores, strict=True))):
            yield label, path.name[:6], burst


def label_burst(emotion: int, scores: dict[str, float]) -> str | None:
    """Return one of the three sounds, "cough", "moan" or "other"; or None if it is ambiguous.

    YAMNet's scores are low for sounds this short, and it tags many sobs as laughter.
    """
    laughter, crying, wail, scream, cough = (scores[tag] for tag in _TAGS)
    if emotion in _JOYFUL and laughter >= (0.02 if emotion == _AMUSEMENT else 0.15):
        return "laughter"
    if emotion in _ALARMED and scream >= max(0.1, crying, cough):
        return "scream"
    if emotion == _SADNESS and max(crying, laughter, wail / 3) >= 0.1:
        return "crying"
    if emotion in _UPSET and crying >= max(0.2, 2 * scream):
        return "crying"
    if emotion not in (*_UPSET, _AMUSEMENT) and max(crying, wail) >= 0.07 > max(laughter, scream):
        return "moan"  # Like a cry, but of pleasure, relief or awe.
    if emotion in (_AMUSEMENT, _SADNESS) or max(laughter, crying, scream) >= 0.07:
        return None
    if cough >= 0.3:
        return "cough"
    return None if emotion in (_DISTRESS, _FEAR) else "other"


def _load_scores(bursts: list[CachedAudio], yamnet: Path) -> Floats:
    """Return `compute_tag_scores` of each burst, cached, shaped `(bursts, tags)`."""
    path = get_cache_path(yamnet, "burst-scores-1").with_suffix(f".{compute_cache_key(bursts)}.npz")
    if not path.exists():
        scores = [list(compute_tag_scores(burst.read(), yamnet).values()) for burst in bursts]
        save_arrays(path, {"scores": np.array(scores)})
    with np.load(path) as saved:
        return np.asarray(saved["scores"])


def compute_tag_scores(samples: Floats, yamnet: Path) -> dict[str, float]:
    """Return YAMNet's highest score for each group of tags, anywhere in a recording."""
    interpreter, tags = _load_yamnet(yamnet)
    sound = 0.5 * trim_silence(samples)
    sound = np.pad(sound, max(0, _WINDOW_SAMPLES + 1 - len(sound)) // 2)
    highest = np.zeros(len(tags), np.float32)
    for start in range(0, len(sound) - _WINDOW_SAMPLES + 1, _HOP_SAMPLES):
        window = sound[start : start + _WINDOW_SAMPLES]
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], window)
        interpreter.invoke()
        scores = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0]
        highest = np.maximum(highest, scores)
    return {
        name: float(highest[list(map(tags.index, group))].max()) for name, group in _TAGS.items()
    }


@functools.cache
def _load_yamnet(yamnet: Path) -> tuple[Interpreter, list[str]]:
    interpreter = Interpreter(str(yamnet), num_threads=1)
    interpreter.allocate_tensors()
    with zipfile.ZipFile(yamnet) as archive:
        return interpreter, archive.read("yamnet_label_list.txt").decode().splitlines()
