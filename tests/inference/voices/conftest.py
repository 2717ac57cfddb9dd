import functools

import pytest

from edge_ser import Recognizer, audio
from edge_ser.audio.activity import trim_silence
from generated import CLIPS

from ..helpers import join_clips


@pytest.fixture(scope="session")
def clips(data):
    """EmoDB's clips of a speaker and an emotion: N neutral, W angry, L bored."""

    @functools.cache
    def read(speaker, emotion):
        paths = sorted((data / "emodb").glob(f"{speaker}???{emotion}?.flac"))
        return [trim_silence(audio.read_audio(path)) for path in paths]

    return read


@pytest.fixture(scope="session")
def stranger():
    """A sentence well below the threshold. The one in `speech` lies just above it for Ann."""
    return audio.read_audio(CLIPS / "train.flac")


@pytest.fixture(scope="session")
def ann(recognizer, clips):
    return recognizer.enroll("Ann", join_clips(clips("08", "N")[2:]), 16_000)


@pytest.fixture(scope="session")
def bob(recognizer, clips):
    return recognizer.enroll("Bob", join_clips(clips("03", "N")[2:]), 16_000)


@pytest.fixture(scope="session")
def household(recognizer, ann, bob):
    return Recognizer(recognizer.model, voices=[ann, bob])
