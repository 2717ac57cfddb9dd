"""The distillation, with whisper-tiny as its teacher. Generated speech proves no accuracy."""

import numpy as np
import pytest

from edge_ser import FrontEnd
from edge_ser.inference.interpreter import Network
from edge_ser_train.networks.stem import LOG_MEL
from edge_ser_train.pretraining.config import DistillationConfig, StudentConfig, TeacherConfig
from edge_ser_train.pretraining.recording import STEP_SAMPLES, UNLABELLED, Content
from edge_ser_train.recipe import load_recipe
from models import distilled_weights

from .conftest import LABELS
from .whisper_reference import compute_reference_layers, correlate_channels

torch = pytest.importorskip("torch", reason="needs the `teacher` extra")
pytestmark = pytest.mark.teacher_extra

from edge_ser_train.pretraining import features, students, whisper  # noqa: E402
from edge_ser_train.pretraining.audio_bank import AudioBank  # noqa: E402
from edge_ser_train.pretraining.distillation import distil_networks  # noqa: E402
from edge_ser_train.pretraining.sampling import CropSampler  # noqa: E402

TINY = "openai/whisper-tiny"


@pytest.fixture
def samples(speech):
    return speech[: 50 * STEP_SAMPLES]


@pytest.fixture(scope="module")
def distilled(recordings):
    """The students that a few steps give, and their exported weights."""
    student = StudentConfig(steps=6, learning_rate=0.01, batch_size=4)
    teacher = TeacherConfig(TINY, (1, 2), clip_components=4, step_components=4)
    config = DistillationConfig(teacher, TINY, student, student, (64, 56), (64, 96))
    trained = distil_networks(recordings, len(LABELS), config)
    return {
        name: (student, {key: x.numpy() for key, x in student.export_weights().items()})
        for name, student in trained.items()
    }


def test_log_mel_matches_runtime(samples):
    actual = features.compute_log_mel(torch.tensor(samples)[None])[0]
    expected = LOG_MEL.compute_features(np.pad(samples, features.LOG_MEL_PADDING))[..., 0]
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_magnitude_mgd_matches_runtime(samples):
    actual = features.compute_magnitude_mgd(torch.tensor(samples)[None])[0].permute(1, 2, 0)
    expected = FrontEnd().compute_features(np.pad(samples, features.MAGNITUDE_MGD_PADDING))
    np.testing.assert_allclose(actual, expected, atol=0.01)


def test_whisper_encoder_matches_transformers(samples):
    encoder = whisper.WhisperEncoder(whisper.download_encoder_weights(TINY), (1, 3))
    # Whisper centres its frames, by reflecting half a window at each end.
    log_mel = LOG_MEL.compute_features(np.pad(samples, 200, "reflect"))[:200, :, 0]
    actual = encoder(torch.tensor(log_mel)[None])[0].detach().numpy()
    layers = compute_reference_layers(TINY, samples)
    assert np.median(correlate_channels(actual, np.hstack([layers[0], layers[2]]))) > 0.98


def test_loading_assigns_labels_and_content(recordings):
    assert {(r.corpus, r.content, r.label, r.is_ordinary) for r in recordings} == {
        ("acted", Content.SPEECH, 1, False),
        ("acted", Content.SPEECH, 2, False),
        ("ordinary", Content.SPEECH, UNLABELLED, True),
        ("baby", Content.VOCAL, UNLABELLED, False),
        ("cafe", Content.BACKGROUND, UNLABELLED, False),
        *((kind, Content.NOISE, UNLABELLED, False) for kind in ("fan", "calls", "notes")),
    }


def test_audio_bank_stretches_clips(recordings):
    bank = AudioBank(recordings[:1], (64, 56))
    step_count = len(recordings[0].activity)
    assert bank.length.tolist() == [step_count, step_count * 56 // 64]
    np.testing.assert_allclose(bank.steps[:step_count].flatten(), recordings[0].samples, atol=1)


def test_crops_stay_within_their_clips(recordings):
    torch.manual_seed(0)
    bank = AudioBank(recordings, (64, 56))
    sampler = CropSampler(bank, [(bank.content == Content.SPEECH, 1)])
    for step_count in 10, 64, 200:
        crops = sampler.draw_crops(200, step_count)
        indices = crops.clip_indices.numpy()
        positions = crops.rows.numpy() - bank.start[indices, None]
        assert ((positions >= 0) & (positions < bank.length[indices, None])).all()
        assert crops.valid.any(dim=1).all()
        assert not crops.samples.view(200, step_count, -1)[crops.valid == 0].any()


def test_distillation_updates_the_stem(distilled):
    name = "layers.1.fc1.weight"
    initial = whisper.download_encoder_weights(TINY)[name].numpy()
    assert 0 < np.abs(distilled["stem"][1][name] - initial).max() < 0.1


def test_distilled_fcnn_matches_keras(distilled, samples):
    from edge_ser_train.networks.architectures import build_network
    from edge_ser_train.networks.weights import assign_weights

    student, weights = distilled["fcnn"]
    network = build_network(load_recipe("shipped"), LABELS)
    assign_weights(network, distilled_weights.map_fcnn_weights(weights), freeze=False)
    inputs = FrontEnd().compute_features(np.pad(samples, features.MAGNITUDE_MGD_PADDING))
    outputs = network.predict_on_batch(inputs[None])
    expected = student(torch.tensor(samples)[None], torch.ones(1, 50)).activity[0].sigmoid()
    actual = np.hstack([outputs[name][0, :, 0] for name in ("speech", "vocal")])
    np.testing.assert_allclose(actual, expected.detach(), atol=1e-3)


@pytest.mark.parametrize("step_count", [8, 50])
def test_converted_stem_and_classifier_match_pytorch(distilled, samples, step_count):
    from edge_ser_convert.stem import STEM_OUTPUT, convert_stem

    student, weights = distilled["stem"]
    assert isinstance(student.encoder, students.StemEncoder)
    stem, clip = convert_stem(weights, [samples]), samples[-step_count * STEP_SAMPLES :]
    log_mel = LOG_MEL.compute_features(np.pad(clip, features.LOG_MEL_PADDING))
    steps = Network(stem.flatbuffer)(log_mel)[STEM_OUTPUT]
    keras_weights = distilled_weights.map_classifier_weights(weights, *stem[1:], steps)
    mean, variance, kernel, bias = keras_weights.values()
    logits = (steps.mean(axis=0) - mean) / np.sqrt(variance + 1e-3) @ kernel[0, 0] + bias
    expected = student(torch.tensor(clip)[None], torch.ones(1, step_count)).logits[0].detach()
    np.testing.assert_allclose(logits[1:], expected[1:-1], atol=0.1)
