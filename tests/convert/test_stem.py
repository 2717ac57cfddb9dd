"""The converted stem. tests/train/pretraining compares it with PyTorch's."""

import numpy as np
import pytest

from edge_ser.inference.interpreter import Network
from edge_ser_convert import stem
from edge_ser_train.networks.stem import STEM, STEM_LIMIT, Stem


@pytest.fixture(scope="module")
def position_network():
    return Network(stem._export_stem(lambda features: stem._compute_positions(features, 384)))


@pytest.mark.parametrize("step_count", [2, 150, 325])
def test_positions_are_sinusoids_at_any_length(position_network, step_count):
    features = np.random.default_rng(0).normal(size=(2 * step_count, 80, 1)).astype(np.float32)
    angles = np.outer(np.arange(step_count), np.exp(-np.log(10_000) * np.arange(192) / 191))
    expected = np.hstack([np.sin(angles), np.cos(angles)])
    assert position_network(features)[stem.STEM_OUTPUT] == pytest.approx(expected, abs=1e-3)


def test_shipped_stem_outputs_standard_scores(speech):
    outputs = Stem("full")(STEM.compute_features(speech))
    assert outputs.shape == (pytest.approx(len(speech) / 640, abs=2), 1, 384)
    assert (outputs.mean(), outputs.std()) == pytest.approx((0, 1), abs=0.25)
    assert np.abs(outputs).max() <= STEM_LIMIT
