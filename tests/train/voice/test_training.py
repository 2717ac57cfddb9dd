"""The voice head's training and conversion, on generated crops."""

import numpy as np
import pytest

from edge_ser.inference.interpreter import Network
from edge_ser.inference.stages import VOICE
from edge_ser.inference.voices.embedding import l2_normalize
from edge_ser_train.voice.crops import CROP_FRAMES, LOG_MEL_STEP

pytestmark = pytest.mark.teacher_extra
STEPS = 40


class Crops:
    """Four speakers, each of whom is loud in bands of their own."""

    speakers = "a", "b", "c", "d"

    def load_shard(self, directory, index):
        identities = np.arange(32) % 4
        features = np.random.default_rng(index).normal(0, 20, (32, CROP_FRAMES, 80))
        features += 40 * (np.arange(80) // 10 % 4 == identities[:, None, None])
        return features.clip(-128, 127).astype(np.int8), identities


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A network, and the one that a second run ends with, from the first one's checkpoint."""
    from edge_ser_train.voice import training

    directory = tmp_path_factory.mktemp("voice")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "_BATCH_CROPS", 16)
        patch.setattr(training, "_CHECKPOINT_STEPS", STEPS - 10)
        return [training.train_voice_network(Crops(), directory, STEPS, shards=1) for _ in range(2)]


def test_train_voice_network_resumes(trained):
    uninterrupted, resumed = (network.export_weights() for network in trained)
    for name, values in uninterrupted.items():
        np.testing.assert_allclose(resumed[name], values, atol=1e-5)


@pytest.mark.parametrize("frames", [40, 224])
def test_export_voice_head_matches_pytorch(trained, frames):
    import torch

    from edge_ser_convert.voice_head import export_voice_head

    stored, identities = Crops().load_shard(None, 1)
    features = (stored[:, :frames] * LOG_MEL_STEP).astype(np.float32)
    head = Network(export_voice_head(trained[0].export_weights()))
    embeddings = l2_normalize(
        np.array([head(crop[..., None])[VOICE].sum(axis=0) for crop in features])
    )
    expected = l2_normalize(trained[0](torch.from_numpy(features)).detach().numpy())
    assert (embeddings * expected).sum(axis=1).min() > 0.99
    nearest = (embeddings[4:] @ embeddings[:4].T).argmax(axis=1)
    assert nearest.tolist() == identities[4:].tolist()
