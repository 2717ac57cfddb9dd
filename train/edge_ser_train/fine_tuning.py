"""What a fine-tuned model inherits from its parent, and how the two are compared."""

import dataclasses
import logging
from collections.abc import Iterable

import numpy as np

from edge_ser.data import Clip
from edge_ser.errors import EdgeSerError
from edge_ser_train.data.splits import is_test_clip
from edge_ser_train.data.validation import Validation
from edge_ser_train.recipe import Recipe, load_recipe
from edge_ser_train.run_directory import SHIPPED_RUNS, Comparison, Run

log = logging.getLogger(__name__)

_MAX_SCORE_LOSS = 2
_MAX_NEUTRAL_SHARE_LOSS = 25


def get_shipped_run(recipe: Recipe) -> Run:
    """Return the shipped run of the recipe's kind. Raises `EdgeSerError` if there is none."""
    if recipe.network.kind not in SHIPPED_RUNS:
        raise EdgeSerError(f"no {recipe.network.kind} model is shipped; start from a run directory")
    return SHIPPED_RUNS[recipe.network.kind]


def inherit_emotions(recipe: Recipe, parent: Run, clips: Iterable[Clip]) -> Recipe:
    """Unless the recipe names its emotions, give it the parent's, and then the data's new ones."""
    parent_labels = parent.load_summary().metadata.labels
    if recipe.emotions or not parent_labels:
        return recipe
    new_labels = sorted({clip.label for clip in clips} - {"", *parent_labels})
    return dataclasses.replace(recipe, emotions=(*parent_labels, *new_labels))


def release_test_speakers(recipe: Recipe, clips: Iterable[Clip]) -> Recipe:
    """Clear the built-in test speakers if `clips` has no other speakers to train on."""
    is_built_in = recipe.split.test_speakers == load_recipe("edge").split.test_speakers
    if not is_built_in or not all(is_test_clip(clip, recipe) for clip in clips):
        return recipe
    log.warning("training on the model card's test speakers, so its figures can't be compared")
    return dataclasses.replace(recipe, split=dataclasses.replace(recipe.split, test_speakers={}))


def load_bundled_examples(recipe: Recipe) -> Validation | None:
    """Return the package's rehearsal set, if it has the recipe's front end and stem."""
    run = SHIPPED_RUNS.get(recipe.network.kind)
    if not run or run.load_summary().metadata.front_end != recipe.front_end:
        return None
    if recipe.stem and recipe.stem.id != run.load_stem_id():
        return None
    return Validation.load(run.validation_path)


def compute_neutral_share(
    logits: np.ndarray, examples: Validation, labels: tuple[str, ...]
) -> float:
    """Return the percentage of the examples' ordinary speech whose top label is neutral."""
    predicted = np.array(labels)[logits[examples.is_ordinary].argmax(axis=1)]
    return round(100 * float(np.mean(predicted == "neutral")), 1)


def describe_regressions(before: Comparison, after: Comparison) -> list[str]:
    """Return a sentence for each metric that fine-tuning made clearly worse."""
    regressions = []
    standard_error = 50 / before.clips**0.5  # The largest that a percentage can have.
    if after.score < before.score - max(_MAX_SCORE_LOSS, standard_error):
        regressions.append(
            f"its validation score fell from {before.score:.1f} to {after.score:.1f}"
        )
    if (after.neutral_share or 0) < (before.neutral_share or 0) - _MAX_NEUTRAL_SHARE_LOSS:
        regressions.append(
            f"it classifies {after.neutral_share:.0f}% of ordinary speech as neutral, "
            f"and its parent {before.neutral_share:.0f}%"
        )
    return regressions
