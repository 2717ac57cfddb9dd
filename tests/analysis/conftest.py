import numpy as np
import pytest

from edge_ser import audio
from edge_ser.analysis import Analysis, Turn
from edge_ser.audio.activity import trim_silence
from edge_ser.inference.metadata import Scale


@pytest.fixture(scope="session")
def actors(data):
    """RAVDESS's validation actors 17 (a man) and 18 (a woman): clips by actor and emotion code."""

    def read_clips(actor, emotions):
        paths = sorted((data / "ravdess" / f"Actor_{actor}").glob(f"03-01-0[{emotions}]-*"))
        clips = [trim_silence(audio.read_audio(path)) for path in paths]
        return [clip * np.float32(0.03 / clip.std()) for clip in clips]

    return read_clips


@pytest.fixture(scope="session")
def dialogue(actors):
    """Sixteen alternating turns, neutral and then angry: `(n, 2)` samples, and the true turns."""
    clips = [actors(actor, "15")[:8] for actor in (17, 18)]
    samples, turns, start = np.zeros((60 * 16_000, 2), np.float32), [], 8000
    for index in range(16):
        clip = clips[index % 2][index // 2]
        samples[start : start + len(clip), index % 2] = clip
        turns.append((start / 16_000, (start + len(clip)) / 16_000, index % 2))
        start += len(clip) + 4000
    return samples[:start], turns


@pytest.fixture
def analysis(tmp_path):
    """Three turns, of which two overlap, by speakers whose names need escaping."""

    def build_turn(start_s, end_s, speaker, label, arousal, sound=None):
        scores = {"neutral": 0.25, "angry": 0.75}
        extras = {"attributes": {"arousal": arousal}, "speaker": speaker, "sound": sound}
        return Turn(label, 0.75, scores, start_s, end_s, level_dbfs=-30.0, **extras)

    turns = [
        build_turn(0.5, 1.5, 'Zoë "Z" <$x^$>', "neutral", -1.0),
        build_turn(1.25, 4.0, "=Bob", "angry", 0.5, "laughter"),
        build_turn(5.0, 8.0, 'Zoë "Z" <$x^$>', "angry", 1.0),
    ]
    scales = {"arousal": Scale(0, 1, -1, 1)}
    return Analysis(turns, 10.0, ("neutral", "angry"), scales, tmp_path / "our talk.wav")
