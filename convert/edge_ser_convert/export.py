"""A Keras network to a TFLite flatbuffer of built-in operators."""

import tempfile
from collections.abc import Callable, Iterator

import numpy as np

from edge_ser.audio import Floats
from edge_ser.support.native_logs import suppress_native_logs
from edge_ser_train.networks.backend import keras

import tensorflow as tf  # isort: skip  # After the backend, whose settings it must see.

__all__ = ["export_function", "export_network", "tf"]


def export_network(
    network: keras.Model, precision: str, examples: Callable[[], Iterator[Floats]] | None
) -> bytes:
    """Convert a network of fixed length, which the interpreter can still resize.

    A dynamic time axis would add shape operators that split the graph among delegates.
    int8 needs `examples` for its activations; without them, only the weights are int8.
    """

    def serve(features: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs: dict[str, tf.Tensor] = network(features)
        return {name: output for name, output in outputs.items() if name != "embedding"}

    archive = keras.export.ExportArchive()
    archive.track(network)
    signature = [tf.TensorSpec((1, *network.input.shape[1:]), tf.float32, "features")]
    archive.add_endpoint("serving_default", serve, signature)
    with tempfile.TemporaryDirectory() as directory, suppress_native_logs():
        archive.write_out(directory, verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(directory, ["serving_default"])
        if precision != "float32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if precision == "float16":
            converter.target_spec.supported_types = [tf.float16]
        if precision == "int8" and examples:
            converter.representative_dataset = lambda: ([x[np.newaxis]] for x in examples())
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
            converter.inference_input_type = converter.inference_output_type = tf.int8
        return bytes(converter.convert())


def export_function(
    function: Callable[[tf.Tensor], dict[str, tf.Tensor]], shape: tuple[int, ...]
) -> bytes:
    """Convert a function of `features`, with int8 weights and float inputs and outputs."""
    module = tf.Module()
    module.serve = tf.function(function, [tf.TensorSpec((1, *shape), tf.float32, "features")])
    with suppress_native_logs():
        traced = module.serve.get_concrete_function()
        converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], module)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        return bytes(converter.convert())
