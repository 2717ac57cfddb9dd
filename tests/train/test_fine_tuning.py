"""What fine-tuning inherits from the parent."""

import dataclasses
from pathlib import Path

import numpy as np

from edge_ser.data import Clip
from edge_ser.inference.pooling import softmax
from edge_ser_train.data.splits import is_test_clip
from edge_ser_train.data.validation import Validation, ValidationRow
from edge_ser_train.fine_tuning import load_bundled_examples, release_test_speakers
from edge_ser_train.recipe import load_recipe
from edge_ser_train.run_directory import SHIPPED_RUNS
from edge_ser_train.training.objective import build_training_model
from edge_ser_train.training.rehearsal import Rehearsal
from edge_ser_train.training.self_distillation import SelfDistillation
from edge_ser_train.training.trainer import Trainer

EDGE = load_recipe("edge")
LABELS = SHIPPED_RUNS["edge"].load_summary().metadata.labels


def create_actor_clips(*names):
    return [Clip(Path(f"{name}.wav"), "sad", speaker=name, corpus="ravdess") for name in names]


def test_release_test_speakers_only_without_others(caplog):
    assert release_test_speakers(EDGE, create_actor_clips("01", "02")) == EDGE
    assert not caplog.text
    released = release_test_speakers(EDGE, create_actor_clips("01", "04"))
    assert not is_test_clip(*create_actor_clips("01"), released)
    assert "test speakers" in caplog.text


def test_release_test_speakers_keeps_custom_ones():
    split = dataclasses.replace(EDGE.split, test_speakers={"ravdess": ("02",)})
    recipe = dataclasses.replace(EDGE, split=split)
    assert release_test_speakers(recipe, create_actor_clips("02")) == recipe


def create_sad_batch(step):
    features = np.random.default_rng(step).normal(size=(8, 96, 64, 2)).astype(np.float32)
    emotion = np.eye(len(LABELS), dtype=np.float32)[[LABELS.index("sad")] * 8]
    speech = {name: np.ones((8, 48), np.float32) for name in ("speech", "speech_weight")}
    return features, {"emotion": emotion, "prior": 0 * emotion, **speech}


def test_rehearsal_targets_are_parent_outputs():
    parent = build_training_model(EDGE, LABELS, SHIPPED_RUNS["edge"])
    is_new = [label == "surprised" for label in LABELS]
    features, targets = Rehearsal.from_parent(
        create_sad_batch, EDGE, load_bundled_examples(EDGE), parent, is_new
    )(0)
    logits = np.where(is_new, -np.inf, parent.predict_on_batch(features)["logits"])[:4]
    is_speech = targets["emotion"][:4].any(axis=1)
    assert is_speech.any()
    assert (targets["emotion"][:4].argmax(axis=1) == logits.argmax(axis=1))[is_speech].all()
    assert not targets["emotion"][:, is_new].any()
    np.testing.assert_array_equal(features[4:], create_sad_batch(0)[0][4:])


def test_trainer_interpolates_with_parent():
    model = build_training_model(EDGE, LABELS, SHIPPED_RUNS["edge"])
    parents, validated = model.network.get_weights(), []
    rows = [ValidationRow(row, "made up", "clean", 0) for row in create_sad_batch(0)[0]]
    Trainer(
        model,
        Validation.from_rows(rows),
        dataclasses.replace(EDGE.fitting, steps=3, parent_share=0.25),
        on_validated=lambda model, _: validated.extend(model.network.get_weights()),
        parent_weights=parents,
    ).fit(create_sad_batch)
    trained = model.network.get_weights()
    assert not np.allclose(trained[0], parents[0])
    for blend, own, parent in zip(validated, trained, parents, strict=True):
        np.testing.assert_allclose(blend, 0.75 * own + 0.25 * parent, atol=1e-6)


def test_self_distillation_targets_are_reference_scores():
    reference = build_training_model(EDGE, LABELS, SHIPPED_RUNS["edge"])
    features, targets = create_sad_batch(0)
    targets["speech"][0] = 0
    _, targets = SelfDistillation(reference)((features, targets))
    expected = softmax(reference.predict_on_batch(features)["logits"])[1:]
    emotions = targets["emotion"][1:]
    np.testing.assert_allclose(emotions / emotions.sum(axis=1, keepdims=True), expected, atol=1e-5)
    assert not targets["emotion"][0].any()
