"""The default model: a stem and heads behind the always-on network."""

import dataclasses

import numpy as np
import pytest

from edge_ser import EdgeSerError, Recognizer
from edge_ser.evaluation import noise
from edge_ser.inference.frontend import FrontEnd, get_band_power
from edge_ser.inference.metadata import Decision, Stage
from edge_ser.inference.model import SHIPPED_MODELS
from edge_ser.inference.model_file import ModelFile
from edge_ser.inference.outputs import FrameOutputs


@pytest.fixture(scope="module")
def file():
    return ModelFile.from_bytes(SHIPPED_MODELS["full"].read_bytes())


@pytest.fixture
def stem_samples(recognizer, monkeypatch):
    """The sample count of each run of the stages."""
    counts, run = [], recognizer.model.stages.run

    def count_and_run(samples, *arguments, **options):
        counts.append(len(samples))
        return run(samples, *arguments, **options)

    monkeypatch.setattr(recognizer.model.stages, "run", count_and_run)
    return counts


def test_default_model_contains_edge_network(recognizer, file):
    assert recognizer.model.id == Recognizer("full").model.id != Recognizer("edge").model.id
    assert SHIPPED_MODELS["full"].stat().st_size <= 6_000_000
    assert file.network == ModelFile.from_bytes(SHIPPED_MODELS["edge"].read_bytes()).network


def test_predict_skips_stem_on_noise(recognizer, speech, stem_samples):
    hiss = 1e-4 * noise.generate_white_noise(40 * 16_000, np.random.default_rng(0))
    assert recognizer.predict(hiss, 16_000).label == "no_speech"
    assert stem_samples == []
    hiss[300_000:][: len(speech)] += speech
    padded, alone = (recognizer.predict(x, 16_000) for x in (hiss, speech))
    assert stem_samples[0] < len(speech) + 16_000
    assert padded.label == alone.label


def test_stream_runs_stem_once_per_utterance(recognizer, speech, stem_samples):
    stream = recognizer.stream(16_000)
    chunks = np.array_split(np.tile(np.pad(speech, 16_000), 3), 500)
    events = [event for chunk in chunks for event in stream.feed(chunk)] + stream.flush()
    assert len(events) == len(stem_samples) == 3


def test_attributes_follow_emotion(recognizer, data):
    angry, happy, sad = (
        np.mean([[*recognizer.predict_file(p).attributes.values()] for p in paths], axis=0)
        for paths in ((data / "emodb").glob(f"08???{letter}?.flac") for letter in "WFT")
    )
    assert recognizer.attributes == ("arousal", "valence")
    assert -1 <= sad[0] < 0 < happy[0] <= 1
    assert angry[0] > 0.5
    assert angry[1] < 0 < happy[1]


def test_log_mel_matches_whisper_bands(file):
    """Slaney's scale is linear up to 1 kHz, at 15 of 45.25 mels, in 81 equal steps."""
    for frequency_hz, band in {372: 9, 1006: 26, 4008: 62}.items():
        power = get_band_power(
            file.metadata.stages["stem"].front_end.analyse(
                noise.generate_tone(np.full(4000, frequency_hz))
            )
        )
        assert power.mean(axis=0).argmax() == band


def test_load_flipped_bit_in_stem(file, tmp_path):
    content = bytearray(SHIPPED_MODELS["full"].read_bytes())
    content[content.index(file.stages["stem"]) + 100_000] ^= 1
    (tmp_path / "m.tflite").write_bytes(content)
    with pytest.raises(EdgeSerError, match="damaged"):
        Recognizer(tmp_path / "m.tflite")


def test_load_stage_without_input(file, tmp_path):
    wrong = file.with_stage("emotion", Stage("layer9"), file.stages["emotion"])
    (tmp_path / "m.tflite").write_bytes(wrong.to_bytes())
    with pytest.raises(EdgeSerError, match="stage `emotion` takes `layer9`"):
        Recognizer(tmp_path / "m.tflite")


def test_load_model_over_100_mb(file, recognizer, speech, tmp_path):
    large = dataclasses.replace(file, network=file.network + bytes(101_000_000))
    (tmp_path / "m.tflite").write_bytes(large.to_bytes())
    predicted = Recognizer(tmp_path / "m.tflite").predict(speech, 16_000)
    assert predicted == recognizer.predict(speech, 16_000)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"labels": ("neutral", "angry"), "decision": Decision(), "emotion_coordinates": ()},
            "`logits` is 2 by the metadata, but 7 in the network",
        ),
        ({"front_end": FrontEnd(mel_bands=40)}, r"is \(40, 2\) by the metadata, but \(64, 2\)"),
        ({"sounds": {}}, r"`sounds` is 0 by the metadata, but \d in the network"),
    ],
)
def test_load_metadata_mismatch_names_values(file, tmp_path, changes, message):
    metadata = dataclasses.replace(file.metadata, **changes)
    (tmp_path / "m.tflite").write_bytes(dataclasses.replace(file, metadata=metadata).to_bytes())
    with pytest.raises(EdgeSerError, match=message):
        Recognizer(tmp_path / "m.tflite")


def test_fuse_lets_only_a_doubting_vad_veto_speech(recognizer):
    vad, stem = (FrameOutputs(np.float32(x)) for x in ([0.1, 0.6, 0.9], [0.99, 0.99, 0.3]))
    assert recognizer.model.fuse(vad, stem).speech == pytest.approx([0.2, 0.99, 0.3])
