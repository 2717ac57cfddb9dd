"""Keras, set up for speed on a CPU. Import it from here, since the settings must come first."""

import os

from edge_ser.support.native_logs import suppress_native_logs

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # Off by default on AMD, and six times as fast.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

with suppress_native_logs():
    import keras

    keras.ops.zeros(1)  # The first tensor makes TensorFlow look for a GPU, and report none.

__all__ = ["get_training_dtype", "keras"]


def get_training_dtype() -> str:
    """Return the dtype policy. Only PyTorch gains from bfloat16, and only if the CPU has it."""
    if keras.backend.backend() == "torch":
        import torch

        if torch.cpu._is_avx512_bf16_supported():
            return "mixed_bfloat16"
    return "float32"
