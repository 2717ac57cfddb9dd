"""The voice head as a TFLite network."""

from typing import Any

from edge_ser.audio import Floats
from edge_ser.inference.stages import VOICE
from edge_ser_convert.export import export_function, tf
from edge_ser_train.networks.stem import LOG_MEL
from edge_ser_train.voice.network import INPUT_CENTRE, INPUT_GAIN, LAYERS, Layer

_TRACED_FRAMES = 300


def export_voice_head(weights: dict[str, Floats]) -> bytes:
    """Return the head with int8 weights. The sum of its steps is the embedding."""

    def convolve(x: Any, name: str, layer: Layer | None = None) -> Any:
        layer = layer or Layer(1, 1, len(weights[f"{name}_bias"]))
        kernel = weights[name].reshape(layer.frames, layer.bands, -1, layer.channels)
        frames, bands = layer.get_padding(x.shape[2])
        if frames or bands:
            x = tf.pad(x, ((0, 0), (frames, frames), (bands, bands), (0, 0)))
        x = tf.raw_ops.Conv2D(  # `tf.nn.conv2d` may dilate by operators that can't be resized.
            input=x,
            filter=kernel,
            strides=(1, layer.stride, layer.stride, 1),
            padding="VALID",
            dilations=(1, layer.dilation, 1, 1),
        )
        return x + weights[f"{name}_bias"]

    def embed(features: Any) -> dict[str, Any]:
        x = (features - INPUT_CENTRE) * INPUT_GAIN
        for index, layer in enumerate(LAYERS):
            y = tf.nn.relu(convolve(x, f"layer{index}", layer))
            x = x + y if x.shape == y.shape else y
        return {VOICE: convolve(x, "projection") * tf.sigmoid(convolve(x, "attention"))}

    return export_function(embed, LOG_MEL.get_feature_shape(_TRACED_FRAMES))
