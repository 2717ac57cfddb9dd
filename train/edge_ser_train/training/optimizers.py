"""The optimiser that a recipe names."""

from typing import Any

from edge_ser_train.networks.backend import get_training_dtype, keras
from edge_ser_train.recipe import TrainingConfig

ops = keras.ops


class ConvolutionMuon(keras.optimizers.Muon):
    """Keras applies Muon to matrices only; this treats a hidden convolution's kernel as one."""

    def _should_use_adamw(self, variable: Any) -> bool:
        return len(variable.shape) < 2 or "_head" in variable.path

    def zeropower_via_newtonschulz5(self, x: Any, steps: int) -> Any:
        dtype = keras.DTypePolicy(get_training_dtype()).compute_dtype
        matrix = ops.cast(ops.reshape(x, (-1, x.shape[-1])), dtype)
        update = ops.cast(super().zeropower_via_newtonschulz5(matrix, steps), "float32")
        return ops.reshape(update * (0.2 * max(matrix.shape) ** 0.5), x.shape)  # Adam's step size.


def build_optimizer(config: TrainingConfig) -> keras.Optimizer:
    if config.optimizer == "adam":
        return keras.optimizers.Adam(config.learning_rate, weight_decay=config.weight_decay or None)
    decay = keras.optimizers.schedules.PolynomialDecay(config.learning_rate, config.steps, 0.0)
    if config.optimizer == "adamw":
        optimizer = keras.optimizers.AdamW(decay, config.weight_decay)
        optimizer.exclude_from_weight_decay(var_names=["bias", "offsets"])
        return optimizer
    return ConvolutionMuon(
        decay,
        weight_decay=config.weight_decay,
        adam_weight_decay=None,
        rms_rate=None,
        global_clipnorm=2.0,
    )
