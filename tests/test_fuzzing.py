"""Seeded fuzzing of the file readers: each input is read, or raises `EdgeSerError`."""

import io
import json
import math
import os
import random
import shutil
import zipfile
from contextlib import suppress

import pytest

from audio.media import Track, encode_media, encode_tracks
from edge_ser import EdgeSerError, Recognizer, audio
from edge_ser.data import read_clips
from edge_ser.inference.model import SHIPPED_MODELS
from generated import CLIPS

SEEDS = range(int(os.environ.get("EDGE_SER_FUZZ_SEEDS", 300)))
FUZZ_VALUES = [
    None, True, 0, 1, -1, 2, 7, 63, 10**5, 10**30, 0.5, 1e-9, 1e300, "", "mgd", "comb2", "min_max",
    [], [0], ["a", "a"], ["phase"], ["arousal"], [1.0] * 9, {}, {"mgd": [[0, 9]]},
]  # fmt: skip
FUZZ_TEXT = [*',;\t"\n\r\0\\/ ~', "\ufeff", "é", "..", "nan", "1e999", "-", "path", "x" * 300]


def iter_entries(content):
    for key, value in content.items():
        yield content, key
        if isinstance(value, dict):
            yield from iter_entries(value)


def test_fuzz_model_metadata(speech, tmp_path):
    with zipfile.ZipFile(SHIPPED_MODELS["edge"]) as archive:
        (member,) = archive.infolist()
        text, network = (
            archive.read(member),
            SHIPPED_MODELS["edge"].read_bytes()[: member.header_offset],
        )
    path, accepted_count = tmp_path / "model.tflite", 0
    for seed in SEEDS:
        rng, envelope = random.Random(seed), json.loads(text)
        for mapping, key in rng.sample(list(iter_entries(envelope)), rng.randint(1, 2)):
            mapping[key] = rng.choice(FUZZ_VALUES)
        file = io.BytesIO(network)
        with zipfile.ZipFile(file, "a") as archive:
            archive.writestr(member.filename, json.dumps(envelope))
        path.write_bytes(file.getvalue())
        with suppress(EdgeSerError):
            scores = Recognizer(path).predict(speech[:16_000], 16_000).scores
            assert len(scores) == 7, seed
            assert sum(scores.values()) == pytest.approx(1), seed
            accepted_count += 1
    assert 0 < accepted_count < len(SEEDS)


def test_fuzz_recordings(speech):
    formats = [("wav", "pcm_s16le"), ("flac", "flac"), ("ogg", "libopus"), ("mp3", "libmp3lame")]
    formats += [("ipod", "aac"), ("adts", "aac"), ("webm", "libopus"), ("caf", "alac")]
    formats += [("flv", "aac"), ("mpegts", "aac")]
    clean, accepted_count = (
        [encode_media(speech[:9000], *arguments, 16_000) for arguments in formats],
        0,
    )
    clean.append(encode_tracks([Track(speech[:9000]), Track(speech[:5000], "aac", start_s=1)]))
    for seed in SEEDS:
        rng = random.Random(seed)
        content = bytearray(rng.choice(clean) * rng.randint(1, 2))
        for _ in range(rng.randint(1, 4)):
            offset = rng.randrange(rng.choice([64, len(content)]))
            content[offset : offset + rng.choice([1, 1, 1, 99])] = rng.randbytes(1)
        with suppress(EdgeSerError):
            assert math.isfinite(audio.read_audio(content).sum()), seed
            accepted_count += 1
    assert 0 < accepted_count < len(SEEDS)


def test_fuzz_manifests(tmp_path):
    for name in ("a.flac", "b.flac"):
        shutil.copy(CLIPS / "kitchen.flac", tmp_path / name)
    clean = "path,label,speaker,arousal\na.flac,angry,01,3.5\nb.flac,sad,02,1\n"
    path, accepted_count = tmp_path / "clips.csv", 0
    for seed in SEEDS:
        rng, text = random.Random(seed), clean
        for _ in range(rng.randint(1, 3)):
            offset = rng.randrange(len(text))
            text = text[:offset] + rng.choice(FUZZ_TEXT) + text[offset + rng.randrange(4) :]
        path.write_bytes(text.encode())
        with suppress(EdgeSerError):
            for clip in read_clips(path):
                assert clip.path.is_file(), seed
                assert all(map(math.isfinite, clip.attributes.values())), seed
            accepted_count += 1
    assert 0 < accepted_count < len(SEEDS)
