import dataclasses

import numpy as np
import pytest

from edge_ser import Calibration, EdgeSerError, Recognizer, audio
from edge_ser.evaluation import noise
from edge_ser.inference.calibration.neutral_speech import compute_held_note_share


def read_events(recognizer, data, pattern):
    paths = sorted((data / "emodb").glob(f"{pattern}.flac"))
    return [event for path in paths for event in recognizer.segments(path)]


def test_from_talk_rejects_seven_seconds(recognizer):
    (event,) = recognizer.segments(audio.EXAMPLE)
    with pytest.raises(EdgeSerError, match="only 7 s of speech"):
        Calibration.from_talk(recognizer.model, [dataclasses.replace(event, start_s=0, end_s=7)])


def test_from_talk_accepts_calm_voice_that_leans_to_an_emotion(recognizer):
    (event,) = recognizer.segments(audio.EXAMPLE)
    scores = dict.fromkeys(recognizer.labels, 0.08) | {"neutral": 0.2, "happy": 0.4}
    talk = [dataclasses.replace(event, start_s=0, end_s=20, scores=scores)]
    assert Calibration.from_talk(recognizer.model, talk).offsets["happy"] < 0


def test_from_talk_rejects_angry_speech(recognizer, data):
    with pytest.raises(EdgeSerError, match="sounds angry"):
        Calibration.from_talk(recognizer.model, read_events(recognizer, data, "03???W?"))


def test_from_talk_rejects_song(recognizer, data):
    song = list(recognizer.segments(data / "noise/test/music/lets_go_fishin.flac"))
    with pytest.raises(EdgeSerError, match="song" if song else "too little"):
        Calibration.from_talk(recognizer.model, song * 20)


@pytest.mark.parametrize("emotion", ["N", "T"])
def test_calibration_preserves_anger_label(recognizer, data, emotion):
    calibration = Calibration.from_talk(
        recognizer.model, read_events(recognizer, data, f"03???{emotion}?")
    )
    calibrated = read_events(Recognizer(recognizer.model, calibration), data, "03???W?")
    assert np.mean([event.label == "angry" for event in calibrated]) > 0.75


def test_from_talk_limits_anger_reduction(recognizer):
    (event,) = recognizer.segments(audio.EXAMPLE)
    scores = dict.fromkeys(recognizer.labels, 0.04) | {"neutral": 0.41, "angry": 0.39}
    tense = [dataclasses.replace(event, scores=scores)] * 20
    offsets = Calibration.from_talk(recognizer.model, tense).offsets
    assert offsets["neutral"] - offsets["angry"] == pytest.approx(0.3)


def test_held_note_share_separates_song_from_speech(speech):
    tune_hz = np.repeat([220, 247, 262, 294, 330], 8000)
    song = sum(noise.generate_tone(tune_hz * harmonic) / harmonic for harmonic in range(1, 7))
    assert compute_held_note_share(song) > 0.4
    assert compute_held_note_share(speech) < 0.1
    assert (
        compute_held_note_share(speech[:100])
        == compute_held_note_share(np.zeros(9999, np.float32))
        == 0
    )


def test_held_note_share_ignores_room_modes(speech):
    modes = sum(noise.generate_tone(np.full(len(speech), hz)) for hz in (95, 130, 185))
    assert compute_held_note_share(speech + 5 * speech.std() * modes) < 0.06
