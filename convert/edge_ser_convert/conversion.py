"""Convert a run, and check the result against Keras on its validation clips."""

import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, SupportsFloat

import numpy as np

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.errors import EdgeSerError
from edge_ser.inference.model import Model
from edge_ser.inference.outputs import FrameOutputs
from edge_ser.inference.pooling import pool, softmax
from edge_ser.inference.stages import upsample_outputs
from edge_ser.support.atomic_write import write_atomically
from edge_ser_convert.assembly import EMOTION_HEAD, assemble_model, load_model
from edge_ser_convert.decision import fit_decision, raise_emotion_odds
from edge_ser_train.data.validation import Pooled, Validation
from edge_ser_train.fine_tuning import get_shipped_run, load_bundled_examples
from edge_ser_train.run_directory import SHIPPED_RUNS, Run

_TRACED_S = 3.0
_CALIBRATION_CLIPS = 400
_CALIBRATION_VALUES = 8_000_000  # Large inputs show the ranges in fewer clips, and are slow.
# Rounding moves the scores by a hundredth or so; a broken graph moves them by tenths.
_MAX_MEAN_GAPS = {"score_gap": 0.1, "attribute_gap": 0.2}  # The latter in standard deviations.


def convert(
    run: Run, out: Path, precision: str, window_s: float | None, base_model: Path | None = None
) -> dict[str, Any]:
    """Convert a run, and write the model only if it agrees with Keras.

    Args:
        run: A trained run.
        out: The model file to write.
        precision: "int8", "float16" or "float32".
        window_s: A fixed input length, or None for any length.
        base_model: For an emotion head, replaces the recipe's `network.stem_from`.

    Returns:
        The file's size, its agreement with Keras, and both accuracies.

    Raises:
        EdgeSerError: The run has another stem than the base model, or the outputs disagree.
    """
    metadata, recipe = run.load_summary().metadata, run.load_recipe()
    if base_model:
        architecture = dataclasses.replace(recipe.network, stem_from=str(base_model))
        recipe = dataclasses.replace(recipe, network=architecture)
    if recipe.stem:
        run.check_stem(recipe.stem, "--base-model")
    validation = Validation.load(run.validation_path)
    front_end, labels = metadata.front_end, metadata.labels
    if window_s and recipe.kind.reads_stem:
        raise EdgeSerError(f"{run.directory}: only an `edge` or `paper` model takes a --window")
    frames = front_end.count_frames(round((window_s or _TRACED_S) * SAMPLE_RATE_HZ))
    frames = max(frames + -frames % recipe.kind.stride_frames, metadata.min_frames)
    metadata = dataclasses.replace(metadata, window_frames=frames if window_s else None)

    # TensorFlow takes seconds to load, so the input is validated first.
    from edge_ser_convert.export import export_network
    from edge_ser_train.networks.architectures import build_network
    from edge_ser_train.training.objective import build_training_model

    model = build_training_model(recipe, labels, run, metadata.attributes)
    network = build_network(recipe, labels, frames, len(metadata.attributes))
    network.set_weights(model.network.get_weights())

    def iter_examples() -> Iterator[Floats]:
        shape = recipe.get_input_shape(frames)
        count = min(_CALIBRATION_CLIPS, max(_CALIBRATION_VALUES // math.prod(shape), 32))
        for row in np.random.default_rng(0).permutation(len(validation))[:count]:
            yield np.resize(validation[row], shape)

    file = assemble_model(
        export_network(network, precision, None if recipe.stem else iter_examples), metadata, recipe
    )
    own_outputs, model_outputs = _run_validation(load_model(file), validation, run)
    comparison = _compare_outputs(
        _pool_outputs(own_outputs), model.predict_pooled(validation), validation
    )
    for name, limit in _MAX_MEAN_GAPS.items():
        if not comparison.get(name, 0) <= limit * (3 if window_s else 1):  # A window hears less.
            raise EdgeSerError(
                f"{out}: not written, since its {name.removesuffix('_gap')}s differ from Keras's "
                f"by {comparison[name]:.2f} on average; try a longer --window or "
                "--precision float16"
            )
    decision = metadata.decision  # A shipped run has the one that the whole validation set gave.
    if run not in SHIPPED_RUNS.values():
        speech = [outputs.speech for outputs in model_outputs]
        logits, unseen_corpora = _pool_outputs(model_outputs).logits, recipe.split.unseen_corpora
        decision = fit_decision(logits, speech, validation, file.metadata, unseen_corpora)
        # A few acted sentences can't set a fine-tuned model's thresholds.
        is_fine_tuned = labels and run.load_summary().before_and_after
        if is_fine_tuned and (bundled := load_bundled_examples(recipe)):
            logits = model.predict_pooled(bundled).logits
            shipped = get_shipped_run(recipe).load_summary().metadata.decision
            decision = dataclasses.replace(
                raise_emotion_odds(decision, logits, bundled, labels),
                sure_speech=min(decision.sure_speech, shipped.sure_speech),
            )
    metadata = dataclasses.replace(file.metadata, decision=decision)
    content = dataclasses.replace(file, metadata=metadata).to_bytes()
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, content)
    return {
        "model": str(out),
        "precision": precision,
        "window_s": window_s,
        "size_kb": round(len(content) / 1000, 1),
        **comparison,
    }


def _run_validation(
    model: Model, validation: Validation, run: Run
) -> tuple[list[FrameOutputs], list[FrameOutputs]]:
    """Return the converted network's outputs for each row, and the complete model's."""
    rows = range(len(validation))
    if not model.stages:
        outputs = [model.run(validation[row]) for row in rows]
        return outputs, outputs
    vad_validation, head = (
        Validation.load(run.vad_validation_path),
        model.stages.networks[EMOTION_HEAD],
    )
    vad_outputs = [model.run(vad_validation[row]) for row in rows]
    head_outputs = [
        FrameOutputs.from_tensors(upsample_outputs(head(validation[row]), len(vad_outputs[row])))
        for row in rows
    ]
    return head_outputs, list(map(model.fuse, vad_outputs, head_outputs))


def _pool_outputs(rows: list[FrameOutputs]) -> Pooled:
    def pool_field(outputs: FrameOutputs, name: str) -> Any:
        values = getattr(outputs, name)
        return () if values is None else pool(values, outputs.weights)

    return Pooled._make(
        np.array([pool_field(row, name) for row in rows]) for name in Pooled._fields
    )


def _compare_outputs(converted: Pooled, original: Pooled, validation: Validation) -> dict[str, Any]:
    results: dict[str, Any] = {}
    if converted.logits.size:
        logits, keras_logits = converted.logits, original.logits
        gaps = np.abs(softmax(logits) - softmax(keras_logits)).max(axis=1)
        results |= {
            "agreement": _round_optional(
                100 * np.mean(logits.argmax(1) == keras_logits.argmax(1)), 2
            ),
            "score_gap": _round_optional(gaps.mean(), 5),
            "accuracy": _round_optional(validation.compute_accuracy(logits), 2),
            "keras_accuracy": _round_optional(validation.compute_accuracy(keras_logits), 2),
        }
    if converted.attributes.size:
        results |= {
            "attribute_gap": _round_optional(
                np.abs(converted.attributes - original.attributes).mean(), 5
            ),
            "ccc": _round_optional(validation.compute_concordance(converted.attributes), 4),
            "keras_ccc": _round_optional(validation.compute_concordance(original.attributes), 4),
        }
    return results


def _round_optional(value: SupportsFloat | None, digits: int) -> float | None:
    return None if value is None else round(float(value), digits)
