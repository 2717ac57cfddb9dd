"""Training targets and augmentation, and the decision rule that `convert` fits."""

from pathlib import Path

import numpy as np
import pytest

from edge_ser.data import Clip
from edge_ser.evaluation import noise
from edge_ser.inference.frontend import FrontEnd
from edge_ser.inference.metadata import Metadata
from edge_ser.inference.outputs import FrameOutputs
from edge_ser.inference.prediction import PredictionAccumulator
from edge_ser_convert.decision import fit_decision
from edge_ser_train.augmentation import distortions, noises
from edge_ser_train.data.splits import Dataset
from edge_ser_train.data.targets import build_emotion_targets
from edge_ser_train.data.validation import Validation, ValidationRow
from edge_ser_train.recipe import load_recipe

LABELS = "neutral", "happy", "surprised"
CORPORA = {"full": LABELS, "no_surprise": LABELS[:2], "ordinary": LABELS[:1]}


def test_emotion_targets_absent_labels():
    clips = [Clip(Path(label), label, name) for name, labels in CORPORA.items() for label in labels]
    recipe = load_recipe("edge")
    targets = build_emotion_targets(recipe, Dataset(LABELS, clips, []))
    assert (targets.priors < 0).sum() == 2 + 2
    assert not targets.emotions[targets.priors < 0].any()
    assert targets.emotions.sum(axis=1) == pytest.approx(
        [1] * 5 + [recipe.fitting.ordinary_speech_weight]
    )
    assert [LABELS[best] for best in targets.emotions.argmax(axis=1)] == [c.label for c in clips]


def test_mix_up_speech_rows_only():
    features = np.arange(5, dtype=np.float32)[:, None]
    targets = {
        "speech": np.array([[1, 1], [0, 0], [1, 0], [1, 0], [1, 0]], np.float32),
        "emotion": features.copy(),
        "prior": np.array([[-2, 0], [0, 0], [-2, -2], [0, -2], [0, -2]], np.float32),
    }
    distortions.mix_up(features, targets, 0.5, np.random.default_rng(0))
    assert (features[:, 0] != range(5)).tolist() == [True, False, True, False, False]
    np.testing.assert_array_equal(targets["emotion"], features)
    assert targets["speech"][0].tolist() == [1, 1]
    assert targets["prior"][[0, 2]].tolist() == [[0, 0], [0, -2]]


def test_change_voice_level_invariant(speech):
    front_end = FrontEnd()
    loud, quiet, silent = (front_end.analyse(speech * np.float32(gain)) for gain in (1, 0.01, 0))
    for spectra in (loud, quiet, silent):
        distortions.change_voice(spectra, np.random.default_rng(0))
    changed = front_end.normalise(loud)
    np.testing.assert_allclose(changed[..., 0], front_end.normalise(quiet)[..., 0], atol=0.01)
    assert 0.05 < np.abs(changed - front_end.compute_features(speech))[..., 0].mean() < 0.5
    assert not silent.any()


@pytest.mark.parametrize("count", [600, 48_000])
def test_generate_calls_nonzero_power(count, speech):
    for seed in range(30):
        sound = noises.generate_calls(count, np.random.default_rng(seed))
        voice = np.resize(speech[8000:], count)
        added = noise.mix(voice, sound, 10, power=1.0) - voice
        assert added.var() == pytest.approx(0.1, rel=0.01)


@pytest.fixture
def classify():
    """Labels logits by a decision that was fitted where ordinary speech leans to happy."""
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=600)
    acted = 2 * np.eye(3)[truth] + rng.normal(0, 2**0.5, (600, 3))  # Calibrated as they stand.
    ordinary = np.c_[np.zeros(100), np.linspace(-3, 1.5, 100), np.full(100, -5)]
    rows = [ValidationRow(np.zeros(1), "acted", "clean", number) for number in truth]
    rows += [ValidationRow(np.zeros(1), "ordinary", "clean", 0, is_ordinary=True)] * 100
    metadata = Metadata(LABELS, FrontEnd(), 2)
    speech = np.ones(100, np.float32)
    logits = np.concatenate([acted, ordinary])
    decision = fit_decision(3 * logits, [speech] * 700, Validation.from_rows(rows), metadata)
    assert decision.temperature == pytest.approx(3, rel=0.15)

    def classify(logits, frame_count=100):
        accumulator = PredictionAccumulator(Metadata(LABELS, FrontEnd(), 2, decision))
        frames = np.tile(3.0 * np.array(logits), (100, 1))
        accumulator.add(FrameOutputs(speech, logits=frames)[:frame_count])
        return accumulator.decide(np.zeros(3)).label

    return classify


@pytest.mark.parametrize(
    ("logits", "expected"),
    [
        ((0, -0.1, -5), "neutral"),
        ((0, 0.9, -5), "uncertain"),  # Ordinary speech often got this far.
        ((0, 1.5, -5), "happy"),
        ((0, 3, 2.9), "happy"),  # Less confident, but surely not neutral.
    ],
)
def test_fit_decision_odds_over_neutral(classify, logits, expected):
    assert classify(logits) == expected


@pytest.mark.parametrize(("logit", "expected"), [(1.5, "uncertain"), (3, "happy")])
def test_decision_needs_higher_odds_for_short_speech(classify, logit, expected):
    assert classify((0, logit, -5), frame_count=25) == expected
