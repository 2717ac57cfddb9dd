"""The distilled stem as a TFLite network. Only the shipped models' build converts one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from edge_ser.audio import Floats
from edge_ser.inference.interpreter import Network
from edge_ser_convert.export import export_function, tf
from edge_ser_train.networks.stem import LOG_MEL, STEM, STEM_LIMIT

STEM_OUTPUT = "steps"
_HEAD_WIDTH = 64
_TRACED_FRAMES = 300

Weights = Mapping[str, Floats]
Tensor = Any


class ConvertedStem(NamedTuple):
    """A stem whose outputs are `(x - mean) / deviation`, x being the distilled network's."""

    flatbuffer: bytes
    mean: Floats
    deviation: Floats


def convert_stem(weights: Weights, speech: Sequence[Floats]) -> ConvertedStem:
    """Convert the distillation's weights to int8.

    Args:
        weights: By Whisper's names, with the final layer norm as `norm`.
        speech: 16 kHz recordings, on which the outputs are standardised.
    """
    unscaled = Network(_export_stem(lambda features: _encode(features, weights)))
    steps = np.concatenate([unscaled(STEM.compute_features(x))[STEM_OUTPUT] for x in speech])
    mean, deviation = steps.mean(axis=0), steps.std(axis=0)

    def encode_standardised(features: Tensor) -> Tensor:
        scores = (_encode(features, weights) - mean) * (1 / deviation)
        return tf.clip_by_value(scores, -STEM_LIMIT, STEM_LIMIT)

    gain, bias = weights["norm.weight"], weights["norm.bias"]
    return ConvertedStem(_export_stem(encode_standardised), mean * gain + bias, deviation * gain)


def _export_stem(encode: Callable[[Tensor], Tensor]) -> bytes:
    def serve(features: Tensor) -> dict[str, Tensor]:
        steps = encode(features)
        return {STEM_OUTPUT: tf.reshape(steps, (1, -1, 1, steps.shape[-1]))}

    return export_function(serve, LOG_MEL.get_feature_shape(_TRACED_FRAMES))


def _encode(features: Tensor, weights: Weights) -> Tensor:
    """Return `(steps, width)`, before the final layer norm's gain and bias."""
    width = len(weights["norm.bias"])
    positions = _compute_positions(features, width)
    x = _convolve(_convolve(features, weights, "conv1", 1), weights, "conv2", 2)
    x = _apply_block(tf.reshape(x, (-1, width)) + positions, weights, "layers.0.")
    x = _apply_block(_halve_rate(x), weights, "layers.1.")
    return _normalise_steps(x - _halve_rate(positions))


def _compute_positions(features: Tensor, width: int) -> Tensor:
    """Return Whisper's sinusoids. Their count comes from the input, so it follows a resize."""
    pairs_of_frames = tf.reshape(features, (-1, 2 * features.shape[2]))
    ones = tf.minimum(tf.abs(tf.reduce_max(pairs_of_frames, axis=1, keepdims=True)) + 1, 1)
    rates = np.geomspace(1, 1e-4, width // 2, dtype=np.float32)
    phases = np.repeat(np.array([0, np.pi / 2], np.float32), len(rates))
    return tf.sin(tf.cumsum(ones, exclusive=True) * np.tile(rates, 2) + phases)


def _convolve(x: Tensor, weights: Weights, name: str, stride: int) -> Tensor:
    kernel = weights[f"{name}.weight"].T[:, np.newaxis]
    x = tf.pad(tf.reshape(x, (1, -1, 1, kernel.shape[2])), ((0, 0), (1, 1), (0, 0), (0, 0)))
    return tf.nn.gelu(tf.nn.conv2d(x, kernel, (stride, 1), "VALID") + weights[f"{name}.bias"])


def _apply_block(x: Tensor, weights: Weights, prefix: str) -> Tensor:
    """Apply a transformer block to `(steps, width)`."""

    def apply_dense(x: Tensor, name: str, norm: str | None = None, gain: float = 1.0) -> Tensor:
        kernel, bias = weights[f"{prefix}{name}.weight"].T, weights.get(f"{prefix}{name}.bias", 0)
        if norm:  # The layer norm's own scale and shift are folded in.
            bias = bias + weights[f"{prefix}{norm}.bias"] @ kernel
            kernel = kernel * weights[f"{prefix}{norm}.weight"][:, np.newaxis]
        return tf.matmul(x, kernel * gain) + bias * gain

    width, normalised = x.shape[-1], _normalise_steps(x)

    def project_heads(name: str, gain: float = 1.0) -> Tensor:
        projected = apply_dense(normalised, f"self_attn.{name}_proj", "self_attn_layer_norm", gain)
        return tf.transpose(
            tf.reshape(projected, (-1, width // _HEAD_WIDTH, _HEAD_WIDTH)), (1, 0, 2)
        )

    attention = tf.nn.softmax(
        tf.matmul(project_heads("q", _HEAD_WIDTH**-0.5), project_heads("k"), transpose_b=True)
    )
    attended = tf.transpose(tf.matmul(attention, project_heads("v")), (1, 0, 2))
    x += apply_dense(tf.reshape(attended, (-1, width)), "self_attn.out_proj")
    return x + apply_dense(
        tf.nn.gelu(apply_dense(_normalise_steps(x), "fc1", "final_layer_norm")), "fc2"
    )


def _normalise_steps(x: Tensor) -> Tensor:
    centred = x - tf.reduce_mean(x, axis=-1, keepdims=True)
    return centred * tf.math.rsqrt(tf.reduce_mean(centred * centred, axis=-1, keepdims=True) + 1e-5)


def _halve_rate(x: Tensor) -> Tensor:
    return tf.reduce_mean(tf.reshape(x, (-1, 2, x.shape[-1])), axis=1)
