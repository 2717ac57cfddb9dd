"""The `edge` network on a selection of bands, trained in noise as the shipped model is.

The small models train on clean speech only, so what helps them need not help it.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

from edge_ser.data import Clip
from edge_ser_train.pipeline import train
from edge_ser_train.recipe import Recipe
from edge_ser_train.studies.features.feature_sets import select_groups


@dataclass(frozen=True)
class Trial:
    """The accuracy and cost of `edge` on one selection of bands."""

    accuracies: dict[str, float]  # Unweighted, on validation speakers, by condition.
    multiply_adds_per_s: int

    @property
    def in_noise(self) -> float:
        return mean(value for name, value in self.accuracies.items() if name != "clean")


def create_trial_recipe(base: Recipe, groups: list[str], steps: int, seed: int) -> Recipe:
    """Return a short recipe on `groups`. `seed` also draws the validation set."""
    fitting = replace(base.fitting, steps=steps, min_steps_per_validation=steps)
    return replace(
        base, seed=seed, front_end=select_groups(base.front_end, groups), fitting=fitting
    )


def run_trial(recipe: Recipe, clips: list[Clip], noise: list[Path], directory: Path) -> Trial:
    """Train a trial's recipe in a directory, and return its validation accuracies."""
    summary = train(recipe, clips, directory, noise, with_figures=False)
    by_condition: dict[str, list[float]] = {}
    for name, accuracy in summary.accuracies.items():
        by_condition.setdefault(name.rpartition("/")[2], []).append(accuracy)
    accuracies = {name: round(mean(values), 2) for name, values in by_condition.items()}
    return Trial(accuracies, _count_multiply_adds_per_s(recipe, summary.metadata.labels))


def _count_multiply_adds_per_s(recipe: Recipe, emotions: tuple[str, ...]) -> int:
    from edge_ser_train.networks.architectures import build_network

    network = build_network(recipe, emotions, frames=round(1 / recipe.front_end.hop_s))
    return sum(
        math.prod(layer.kernel.shape) * math.prod(layer.output.shape[1:-1])
        for layer in network.layers
        if hasattr(layer, "kernel")
    )
