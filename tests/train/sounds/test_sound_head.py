import dataclasses

import numpy as np
import pytest
import soundfile

from edge_ser.inference.interpreter import Network
from edge_ser.inference.sounds import HEAD_CLASSES
from edge_ser_train.augmentation.augmenter import Augmenter
from edge_ser_train.data.batches import StemCrops
from edge_ser_train.data.cache import CachedAudio
from edge_ser_train.recipe import load_recipe
from edge_ser_train.sounds.crops import SoundCropper
from edge_ser_train.sounds.deeply import read_deeply_clips
from edge_ser_train.sounds.labels import label_burst
from edge_ser_train.sounds.sources import RECIPE_PATH, SoundSource

AMUSEMENT, FEAR, RELIEF, SADNESS = 2, 15, 22, 24


@pytest.mark.parametrize(
    ("emotion", "scores", "label"),
    [
        (AMUSEMENT, {"laughter": 0.3}, "laughter"),
        (SADNESS, {"laughter": 0.3}, "crying"),
        (FEAR, {"scream": 0.3}, "scream"),
        (RELIEF, {"wail": 0.3}, "moan"),
        (RELIEF, {"cough": 0.5}, "cough"),
        (RELIEF, {}, "other"),
        (RELIEF, {"laughter": 0.3}, None),
        (AMUSEMENT, {}, None),
        (SADNESS, {}, None),
    ],
)
def test_label_burst_requires_agreement(emotion, scores, label):
    silent = dict.fromkeys(("laughter", "crying", "wail", "scream", "cough"), 0)
    assert label_burst(emotion, silent | scores) == label


def test_read_deeply_clips_partitions(tmp_path):
    (directory := tmp_path / "dataset" / "laughing").mkdir(parents=True)
    for speaker in "3S0D", "GZZZ", "H000":
        (directory / f"{speaker}_12_8.wav").touch()
    assert [(c.speaker, c.label) for c in read_deeply_clips(tmp_path, "test")] == [
        ("H000", "laughter")
    ]
    assert [c.speaker for c in read_deeply_clips(tmp_path, "validation")] == ["3S0D", "GZZZ"]


def test_train_sound_head_learns_and_converts(tmp_path, monkeypatch, speech):
    """A tone substitutes for a scream."""
    from edge_ser_convert.export import export_network
    from edge_ser_train.networks.architectures import build_sound_head
    from edge_ser_train.sounds.training import train_sound_head

    def cache_audio(name, samples):
        soundfile.write(tmp_path / name, samples, 16_000)
        return CachedAudio.from_source(tmp_path / name)

    monkeypatch.setenv("EDGE_SER_CACHE", str(tmp_path / "cache"))
    recipe = load_recipe(RECIPE_PATH)
    recipe = dataclasses.replace(
        recipe,
        augmentation=dataclasses.replace(recipe.augmentation, room_share=0, vocal_sounds=()),
        fitting=dataclasses.replace(
            recipe.fitting, steps=60, batch_size=16, distinct_batches=6, crop_s=(2, 2)
        ),
    )
    voice, tone = cache_audio("voice.wav", speech), np.sin(0.4 * np.arange(16_000)) / 2
    sources = {
        "tones": SoundSource("scream", 0.45, [[cache_audio("tone.wav", tone)]]),
        "speech": SoundSource("speech", 0.45, [[voice]]),
    }
    cropper = SoundCropper(recipe, Augmenter(recipe.augmentation, {}, [voice]), sources)
    network = build_sound_head(recipe, 200)
    network.set_weights(train_sound_head(cropper))
    flatbuffer = export_network(network, "int8", None)
    assert len(flatbuffer) <= 130_000

    head, unseen = Network(flatbuffer), cropper(np.random.default_rng(1))
    predicted = np.array([head(recipe.stem(x))["sounds"].argmax(1) for x in unseen["features"]])
    for index in map(HEAD_CLASSES.index, ("scream", "speech")):
        is_active = (unseen["labels"] == index) & (unseen["step_weight"] == 1)
        assert np.mean(predicted[is_active] == index) > 0.7


def test_stem_crops_cache_depends_on_recordings(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_SER_CACHE", str(tmp_path))
    recipe = load_recipe(RECIPE_PATH)

    def get_cache_directory(name):
        source = SoundSource("laughter", 1, [[CachedAudio(tmp_path / name, 16_000)]])
        return StemCrops.from_inputs(recipe, None, source).directory

    assert get_cache_directory("a") == get_cache_directory("a") != get_cache_directory("b")
