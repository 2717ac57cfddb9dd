"""The method: probe each feature, rank them, choose how many to keep, and only then test."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge_ser_train.studies.features.plan import CLEAN, NOISY, Plan

RANKINGS = ("performance", "robustness", "joint")
RANDOM, ALL = "random", "all"
SELECTIONS = (*RANKINGS, RANDOM, ALL)
MIN_CLEAN_SCORE = 0.05  # Below it, the relative drop is dominated by sampling noise.

Scores = dict[str, float]  # By condition. 0 is chance, and 1 is perfect.
Outcome = dict[str, Scores]  # Under "development" and, for a final model, "test".


class ModelSpec(NamedTuple):
    """A model to train on clean speech."""

    target: str
    features: tuple[str, ...]
    seed: int = 0
    is_final: bool = False


Measure = Callable[[list[ModelSpec]], dict[ModelSpec, Outcome]]


@dataclass(frozen=True)
class Findings:
    """The results for one target. All fields but `probes` are keyed by selection."""

    probes: dict[str, Scores]
    curves: dict[str, dict[int, Scores]]  # On the development set, by the number of features.
    chosen: dict[str, list[str]]  # The best first.
    finals: dict[str, list[Outcome]]  # One for each seed.

    def get_scores(self, selection: str, part: str, condition: str) -> list[float]:
        """Return the final models' scores, one for each seed."""
        return [outcome[part][condition] for outcome in self.finals[selection]]

    @property
    def best_ranking(self) -> str:
        """The ranking that is best in noise on the development set, never on the test set."""
        return max(RANKINGS, key=lambda name: sum(self.get_scores(name, "development", NOISY)))


def rank_features(probes: dict[str, Scores]) -> dict[str, list[str]]:
    """Return the features in the order of each ranking, the best first."""
    usable = [name for name, scores in probes.items() if scores[CLEAN] >= MIN_CLEAN_SCORE]
    weak = sorted(
        (name for name in probes if name not in usable), key=lambda name: -probes[name][NOISY]
    )
    performance = sorted(usable, key=lambda name: -probes[name][NOISY])
    robustness = sorted(usable, key=lambda name: 1 - probes[name][NOISY] / probes[name][CLEAN])
    joint = sorted(performance, key=lambda name: performance.index(name) + robustness.index(name))
    orders = zip(RANKINGS, (performance, robustness, joint), strict=True)
    return {ranking: order + weak for ranking, order in orders}


def select_features(names: Sequence[str], target: str, plan: Plan, measure: Measure) -> Findings:
    """Run the method for one target. `measure` trains and scores the models that it is given."""

    def make_spec(features: Sequence[str], seed: int = 0) -> ModelSpec:
        """Order the features canonically, so that equal sets share one model."""
        return ModelSpec(target, tuple(name for name in names if name in features), seed, seed > 0)

    outcomes = measure([make_spec([name]) for name in names])
    probes = {name: outcomes[make_spec([name])]["development"] for name in names}
    orders = rank_features(probes) | {RANDOM: _shuffle_names(names, 0)}

    counts = sorted({math.ceil(round(coverage * len(names), 6)) for coverage in plan.coverages})
    points = {name: {n: make_spec(order[:n]) for n in counts} for name, order in orders.items()}
    points[ALL] = {len(names): make_spec(names)}
    outcomes = measure([point for curve in points.values() for point in curve.values()])
    curves = {
        selection: {count: outcomes[point]["development"] for count, point in curve.items()}
        for selection, curve in points.items()
    }
    orders[ALL] = list(names)
    chosen = {name: orders[name][: _find_best_count(curve)] for name, curve in curves.items()}

    # Use new seeds, since seed 0 biased the selection. `random` is redrawn for each seed.
    seeds = range(1, plan.seeds + 1)
    finals = {
        name: [make_spec(features, seed) for seed in seeds] for name, features in chosen.items()
    }
    finals[RANDOM] = [
        make_spec(_shuffle_names(names, seed)[: len(chosen[RANDOM])], seed) for seed in seeds
    ]
    outcomes = measure([final for specs in finals.values() for final in specs])
    final_outcomes = {name: [outcomes[final] for final in specs] for name, specs in finals.items()}
    return Findings(probes, curves, chosen, final_outcomes)


def _find_best_count(curve: dict[int, Scores]) -> int:
    return max(curve, key=lambda count: curve[count][NOISY])


def _shuffle_names(names: Sequence[str], seed: int) -> list[str]:
    return [names[index] for index in np.random.default_rng(seed).permutation(len(names))]
