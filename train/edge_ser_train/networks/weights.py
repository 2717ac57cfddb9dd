"""Network weights by variable path, in a form that every Keras backend reads."""

import numpy as np

from edge_ser.errors import EdgeSerError
from edge_ser_train.networks.backend import keras
from edge_ser_train.run_directory import Run

NamedWeights = dict[str, np.ndarray]


def get_named_weights(network: keras.Model) -> NamedWeights:
    return {variable.path: variable.numpy() for variable in network.weights}


def assign_weights(network: keras.Model, weights: NamedWeights, freeze: bool) -> None:
    """Assign `weights` and, with `freeze`, exclude their layers from training."""
    variables = {variable.path: variable for variable in network.weights}
    for path, values in weights.items():
        variables[path].assign(values)
        network.get_layer(path.partition("/")[0]).trainable = not freeze


def load_weights(
    network: keras.Model, run: Run, labels: tuple[str, ...], attributes: tuple[str, ...]
) -> None:
    """Assign a run's weights. The output of a label or attribute that it lacks starts from zero.

    Raises:
        EdgeSerError: The run has another architecture.
    """
    metadata, path = run.load_summary().metadata, run.weights_path
    heads = {
        "logits_head": (labels, metadata.labels),
        "attributes_head": (attributes, metadata.attributes),
    }
    with np.load(path) as saved:
        for variable in network.weights:
            value = saved[variable.path].astype(np.float32) if variable.path in saved else None
            if head := heads.get(variable.path.split("/")[0]):
                names, saved_names = head
                columns = [] if value is None else np.moveaxis(value, -1, 0)
                known = dict(zip(saved_names, columns, strict=True))
                zeros = np.zeros((variable if value is None else value).shape[:-1], np.float32)
                value = np.stack([known.get(name, zeros) for name in names], axis=-1)
            if value is None and variable.path.startswith("vocal_head/"):  # Speech is vocal.
                value = saved[variable.path.replace("vocal", "speech")].astype(np.float32)
            if value is None or value.shape != tuple(variable.shape):
                raise EdgeSerError(
                    f"{path}: is for another network, with no `{variable.path}` shaped "
                    f"{tuple(variable.shape)}; use the `network` of its own recipe.yaml"
                )
            variable.assign(value)
