"""The networks' layers. Each takes `(batch, time, bands, channels)` of any length."""

import dataclasses
from typing import Any

from edge_ser.inference.pooling import compute_frame_weights
from edge_ser.inference.sounds import HEAD_CLASSES, SOUNDS_OUTPUT
from edge_ser_train.networks.backend import keras
from edge_ser_train.recipe import Architecture, Recipe

layers, ops = keras.layers, keras.ops

CLASSIFIER_LAYERS = "expression", "plainness", "logits_head", "neutral_head", "attributes_head"
_RELU = {"activation": "relu", "kernel_initializer": "he_normal"}
_DETECTOR_WIDTH = 32
_PAUSE_STEPS = 7  # Pauses this short are pooled too: they indicate the tempo.


def build_network(
    recipe: Recipe, labels: tuple[str, ...], frames: int | None = None, attributes: int = 0
) -> keras.Model:
    """Build the recipe's network for inputs of `frames` frames, or of any length.

    Its outputs are shaped `(batch, steps, 1, values)`, with a step per 40 ms, or one if pooled.
    """
    columns, bands, channels = recipe.get_input_shape(frames or 1)
    features = layers.Input((frames and columns, bands, channels), name="features")
    sizes = {"logits": len(labels), "attributes": attributes}
    heads = {name: size for name, size in sizes.items() if size}
    recipe = dataclasses.replace(recipe, emotions=labels)
    return keras.Model(features, _BUILDERS[recipe.network.kind](features, recipe, heads))


def apply_dropout(x: Any, rate: float) -> Any:
    return layers.Dropout(rate)(x) if rate else x


class FrameConvolution(keras.layers.Conv2D):
    """A convolution that spans all bands. It trains as a matrix product, three times as fast."""

    def call(self, inputs: Any, training: bool = False) -> Any:
        return self._apply_as_matmul(inputs) if training else super().call(inputs)

    def _apply_as_matmul(self, taps: Any) -> Any:
        kernel = ops.reshape(self.kernel, (-1, self.filters))
        rows = ops.reshape(taps, (ops.shape(taps)[0], -1, 1, kernel.shape[0]))
        return self.activation(ops.matmul(rows, kernel) + self.bias)


class TimeConvolution(FrameConvolution):
    """A dilated convolution over three steps, padded so that it converts to one operator."""

    def __init__(self, filters: int, dilation: int, **settings: Any) -> None:
        super().__init__(filters, (3, 1), dilation_rate=(dilation, 1), **settings)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*input_shape[:-1], self.filters)

    def call(self, inputs: Any, training: bool = False) -> Any:
        dilation = self.dilation_rate[0]
        padded = ops.pad(inputs, ((0, 0), (dilation, dilation), (0, 0), (0, 0)))
        if not training:
            return super().call(padded)
        taps = [padded[:, : -2 * dilation], inputs, padded[:, 2 * dilation :]]
        return self._apply_as_matmul(ops.concatenate(taps, axis=-1))


def _build_edge(features: Any, recipe: Recipe, heads: dict[str, int]) -> dict[str, Any]:
    network = recipe.network
    # Small kernels detect harmonics and onsets at any pitch. Later layers span all bands.
    x = layers.ZeroPadding2D((1, 2))(apply_dropout(features, network.input_dropout))
    x = layers.Conv2D(32, (4, 8), (recipe.kind.stride_frames, 4), name="patches", **_RELU)(x)
    x = layers.ZeroPadding2D(1)(x)
    x = layers.Conv2D(40, 3, strides=(1, 2), name="shapes", **_RELU)(x)
    x = FrameConvolution(network.width, (1, x.shape[2]), name="projection")(x)
    outputs = build_attention_network(x, network, heads)
    if recipe.augmentation.vocal_sounds:
        outputs["vocal"] = _build_head("vocal", 1, outputs["embedding"], "sigmoid")
    return outputs


def _build_full(stem_outputs: Any, recipe: Recipe, heads: dict[str, int]) -> dict[str, Any]:
    """Find the main talker's speech, and classify the mean of the stem's outputs over it.

    Classifying each step before pooling fits the training corpora as well, and new ones far worse.
    """
    network = recipe.network
    x = FrameConvolution(_DETECTOR_WIDTH, 1, name="projection")(stem_outputs)
    outputs = build_attention_network(x, network, {})
    dilate = layers.MaxPooling2D((_PAUSE_STEPS, 1), 1, "same", dtype="float32")
    weights = dilate(ops.stop_gradient(compute_frame_weights(outputs)))
    mean = layers.GlobalAveragePooling2D(keepdims=True, dtype="float32")
    standardised = layers.BatchNormalization(
        momentum=0.995, center=False, scale=False, name="standardisation", dtype="float32"
    )
    pooled = standardised(mean(stem_outputs * weights) / mean(weights))
    pooled = apply_dropout(pooled, network.input_dropout)

    def build_hidden(name: str, width: int) -> Any:
        layer = FrameConvolution(width, 1, activation="gelu", name=name)
        return apply_dropout(layer(pooled), network.dropout)

    if not network.width:
        return outputs | {name: _build_head(name, size, pooled) for name, size in heads.items()}
    expression = build_hidden("expression", network.width)
    outputs |= {name: _build_head(name, size, expression) for name, size in heads.items()}
    if recipe.emotions[:1] == ("neutral",) and "logits" in heads:
        # Neutral has a branch of its own, so that ordinary speech, which is all neutral, can't
        # bias the choice among the emotions.
        neutral = _build_head("neutral", 1, build_hidden("plainness", network.width // 2))
        emotions = ops.log_softmax(outputs["logits"][..., 1:])
        outputs["logits"] = layers.Concatenate(dtype="float32")([neutral, emotions])
    return outputs


def build_attention_network(x: Any, network: Architecture, heads: dict[str, int]) -> dict[str, Any]:
    """Apply residual dilated convolutions over time, and return the outputs for each step."""
    width = x.shape[-1]
    # Small initial weights keep this depth stable without batch normalisation.
    for index, dilation in enumerate(network.dilations):
        initializer = keras.initializers.VarianceScaling(0.2)
        block = TimeConvolution(
            width,
            dilation,
            activation="relu",
            kernel_initializer=initializer,
            name=f"block{index}",
        )
        x = x + block(x)
    embedding = FrameConvolution(2 * width, 1, name="embedding", **_RELU)(x)
    dropped_out = _apply_channel_dropout(embedding, network.dropout)
    outputs = {
        "embedding": embedding,
        **{name: _build_head(name, size, dropped_out) for name, size in heads.items()},
        "speech": _build_head("speech", 1, embedding, "sigmoid"),
    }
    if network.attention:
        outputs["attention"] = _build_head("attention", 1, embedding, "sigmoid")
    return outputs


def _build_head(name: str, values: int, source: Any, activation: str = "linear") -> Any:
    layer = FrameConvolution(values, 1, kernel_initializer="zeros", name=f"{name}_head")
    return layers.Activation(activation, dtype="float32")(layer(source))


def _apply_channel_dropout(x: Any, rate: float) -> Any:
    """Drop whole channels, since pooling would average out the loss of single values."""
    return layers.Dropout(rate, (None, 1, 1, None))(x)


def _build_paper(features: Any, recipe: Recipe, heads: dict[str, int]) -> dict[str, Any]:
    network = recipe.network
    x = apply_dropout(features, network.input_dropout)
    for name, filters in (("first", network.width), ("second", 2 * network.width)):
        x = layers.Conv2D(filters, 3, name=name)(x)
        x = layers.ReLU()(layers.MaxPooling2D()(x))  # In this order, a quarter of the work.
    x = layers.Conv2D(network.maps, network.kernel, activation="relu", name="third")(x)
    if network.attention:  # Equations 8 and 9.
        penalty = keras.regularizers.L2(network.attention_penalty)
        x = x * layers.Conv2D(
            network.maps,
            network.kernel,
            padding="same",
            activation="sigmoid",
            kernel_regularizer=penalty,
            name="attention",
        )(x)
    x = layers.Dropout(network.dropout)(x)
    maps = {name: layers.Conv2D(size, 3, name=f"{name}_head")(x) for name, size in heads.items()}
    return {
        name: layers.GlobalAveragePooling2D(keepdims=True, dtype="float32")(values)
        for name, values in maps.items()
    }


_BUILDERS = {"edge": _build_edge, "full": _build_full, "paper": _build_paper}


def build_sound_head(recipe: Recipe, frames: int | None = None) -> keras.Model:
    """Build the network from the stem's outputs to each sound class's probability at each step."""
    step_count, *step_shape = recipe.get_input_shape(frames or 1)
    features = layers.Input((frames and step_count, *step_shape), name="features")
    x = layers.SpatialDropout2D(recipe.network.input_dropout)(features)
    x = FrameConvolution(recipe.network.width, 1, name="projection")(x)
    logits = build_attention_network(x, recipe.network, {"logits": len(HEAD_CLASSES)})["logits"]
    return keras.Model(features, {SOUNDS_OUTPUT: layers.Softmax()(logits)})
