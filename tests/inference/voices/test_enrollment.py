import dataclasses

import numpy as np
import pytest
import soxr

from edge_ser import EdgeSerError, Recognizer

from ..helpers import join_clips


def test_enroll_gives_small_calibrated_voice(recognizer, ann):
    assert len(ann.to_json()) < 2000
    assert ann.fits(recognizer.model)
    assert ann.calibration.model_id == recognizer.model.id


def test_enroll_independent_of_rate_and_channels(recognizer, clips, ann):
    mono = soxr.resample(join_clips(clips("08", "N")[2:]), 16_000, 44_100)
    again = recognizer.enroll("Ann", (np.stack([mono, mono], 1) * 9000).astype(np.int16), 44_100)
    assert np.dot(again.voice_print, ann.voice_print) > 0.93


def test_enroll_existing_name_adds_speech(household, clips, ann):
    more = household.enroll("ANN ", join_clips(clips("08", "N")[:7]), 16_000)
    assert more.name == "Ann"
    assert more.speech_s == pytest.approx(more.calibration.speech_s, abs=0.2)
    assert more.speech_s > ann.speech_s + 9
    assert 0.9 < np.dot(more.voice_print, ann.voice_print) < 0.9999
    assert household.voices[0] == ann


@pytest.mark.parametrize(
    ("name", "parts", "reason"),
    [
        ("Cat", [("13", "N", 3)], "too little"),
        ("Cat", [("13", "W", 12)], "sounds angry"),
        ("Cat", [("13", "N", 6), ("03", "N", 6)], "two voices"),
        ("Cat", [("08", "N", 7)], "already enrolled, as Ann"),
        ("Ann", [("03", "N", 9)], "already enrolled, as Bob"),
        ("Bob", [("13", "N", 9)], "not the voice"),
        ("other", [("13", "N", 9)], "another name"),
    ],
)
def test_enroll_rejection_reason(household, clips, name, parts, reason):
    samples = join_clips(
        clip for speaker, emotion, count in parts for clip in clips(speaker, emotion)[:count]
    )
    with pytest.raises(EdgeSerError, match=reason):
        household.enroll(name, samples, 16_000)


def test_enroll_rejects_silence(recognizer):
    with pytest.raises(EdgeSerError, match="only 0 s"):
        recognizer.enroll("Ann", np.zeros(60 * 16_000), 16_000)


def test_enroll_rejects_ninth_voice(recognizer, clips, bob):
    eight = [dataclasses.replace(bob, name=f"Bob {index}") for index in range(8)]
    with pytest.raises(EdgeSerError, match="forget one"):
        Recognizer(recognizer.model, voices=eight).enroll(
            "Ann", join_clips(clips("08", "N")), 16_000
        )
    with pytest.raises(EdgeSerError, match="at most 8"):
        Recognizer(recognizer.model, voices=[*eight, bob])


def test_voices_require_voice_head(speech, ann):
    with pytest.raises(EdgeSerError, match="use the `full` model"):
        Recognizer("edge").enroll("Ann", speech, 16_000)
    with pytest.raises(EdgeSerError, match="use the `full` model"):
        Recognizer("edge", voices=[ann])
