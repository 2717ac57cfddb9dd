"""From recordings and a recipe to a run directory."""

import dataclasses
import functools
import logging
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from edge_ser.audio import Floats
from edge_ser.audio.activity import STEP_SAMPLES
from edge_ser.data import Clip
from edge_ser.data.corpora import PUBLIC_CORPORA
from edge_ser.data.seen import collect_fingerprints, collect_speaker_ids
from edge_ser.errors import EdgeSerError
from edge_ser.inference.metadata import Metadata
from edge_ser.inference.model import Model
from edge_ser.support.text import escape_unprintable
from edge_ser_train.augmentation.augmenter import Augmenter
from edge_ser_train.data.batches import Batches, BatchSource
from edge_ser_train.data.cache import CachedAudio
from edge_ser_train.data.scales import fit_scales, standardize_ratings
from edge_ser_train.data.splits import Dataset, split_clips, split_noise
from edge_ser_train.data.validation import Validation, build_validation, compute_clip_features
from edge_ser_train.fine_tuning import compute_neutral_share, load_bundled_examples
from edge_ser_train.recipe import Recipe
from edge_ser_train.run_directory import (
    Comparison,
    CurvePoint,
    Run,
    Summary,
    save_arrays,
    save_json,
)
from edge_ser_train.training.memory import disable_heap_trimming

if TYPE_CHECKING:
    from edge_ser_train.training.objective import TrainingModel

log = logging.getLogger(__name__)

_MIN_CLIP_SAMPLES = 5 * STEP_SAMPLES


def train(
    recipe: Recipe,
    clips: list[Clip],
    run_directory: Path,
    noise_directories: Sequence[Path] = (),
    start_from: Run | None = None,
    workers: int = 0,
    on_validated: Callable[["TrainingModel", CurvePoint], object] | None = None,
    with_figures: bool = True,
    keeps_parent: bool = False,
    pretrained_weights: dict[str, np.ndarray] | None = None,
) -> Summary:
    """Train a network, or resume the run in `run_directory`.

    Args:
        recipe: The settings.
        clips: All clips, which the recipe splits.
        run_directory: Where the run is written.
        noise_directories: Each has a subdirectory for each kind of noise.
        start_from: The run whose weights initialise the network.
        workers: The number of processes that prepare batches; with 0, this one does.
        on_validated: Called with the model and its metrics at each validated checkpoint.
        with_figures: Whether to plot the curves and the confusion matrix.
        keeps_parent: Whether `start_from` is rehearsed, and compared with the result.
        pretrained_weights: By variable path. Training keeps the emotions that they give: in a
            head by freezing them, and in an FCNN by self-distillation.

    Returns:
        The summary of the best checkpoint.

    Raises:
        EdgeSerError: The data is unusable, or the directory holds another run.
    """
    run = Run(run_directory)
    metadata, batches = prepare_run(recipe, clips, run, noise_directories, start_from)

    # Keras takes seconds to load, so the input is validated first.
    from edge_ser_train.networks.weights import load_weights
    from edge_ser_train.training.checkpointer import Checkpointer
    from edge_ser_train.training.neutral_bias import set_neutral_bias
    from edge_ser_train.training.objective import build_training_model
    from edge_ser_train.training.rehearsal import Rehearsal
    from edge_ser_train.training.self_distillation import SelfDistillation
    from edge_ser_train.training.trainer import Trainer

    disable_heap_trimming()
    labels, attributes = metadata.labels, metadata.attributes
    model = build_training_model(recipe, labels, start_from, attributes, pretrained_weights)
    validation = Validation.load(run.validation_path)
    parent = start_from.load_summary().metadata if start_from and keeps_parent else None
    examples = load_bundled_examples(recipe) if parent and parent.labels else None

    def measure_model() -> Comparison:
        score = round(validation.compute_score(model.predict_pooled(validation)), 1)
        clip_count = int(np.sum(validation.condition == "clean"))
        if not examples or "neutral" not in labels:
            return Comparison(score, clip_count)
        logits = model.predict_pooled(examples).logits
        return Comparison(score, clip_count, compute_neutral_share(logits, examples, labels))

    before = measure_model() if parent else None
    checkpointer = Checkpointer(run, metadata, with_figures)
    trainer = Trainer(model, validation, recipe.fitting, checkpointer, on_validated)
    if pretrained_weights and not recipe.stem:
        reference = build_training_model(recipe, labels, None, attributes, pretrained_weights)
        trainer.transform_batch = SelfDistillation(reference)
    source: BatchSource = batches
    if parent and examples:
        is_new = [label not in parent.labels for label in labels]
        if not all(is_new):
            source = Rehearsal.from_parent(batches, recipe, examples, model, is_new)
            # A new output starts from zero, so interpolating would only weaken it.
            if not any(is_new) and set(attributes) <= set(parent.attributes):
                trainer.parent_weights = model.network.get_weights()
    trainer.fit(source, workers)
    if recipe.fitting.neutral_share:
        set_neutral_bias(model, validation, run, recipe.fitting.neutral_share)
    if before:
        load_weights(model.network, run, labels, attributes)
        comparisons = before, measure_model()
        summary = dataclasses.replace(run.load_summary(), before_and_after=comparisons)
        save_json(run.summary_path, summary)
    return run.load_summary()


def prepare_run(
    recipe: Recipe,
    clips: list[Clip],
    run: Run,
    noise_directories: Sequence[Path],
    start_from: Run | None,
) -> tuple[Metadata, Batches]:
    """Claim the run directory, write its validation sets, and return what training needs."""
    parent = start_from.load_summary().metadata if start_from else None
    if start_from and parent and parent.front_end != recipe.front_end:
        raise EdgeSerError(f"{start_from.directory}: has another front end; use its recipe")
    if start_from and recipe.stem:
        start_from.check_stem(recipe.stem, "the recipe's network.stem_from")
    dataset = filter_readable_clips(split_clips(clips, recipe))
    if attributes := list(recipe.attributes.loss_weights):
        dataset = fit_scales(dataset, attributes)
    kinds, validation_kinds = split_noise(noise_directories, recipe)
    augmenter = Augmenter.from_recipe(recipe, dataset.training, kinds)

    inputs: dict[str, object] = {
        "training": list(map(_describe_clip, dataset.training)),
        "validation": list(map(_describe_clip, dataset.validation)),
        "noise": sorted(kinds | validation_kinds),
        "validation_noise": list(validation_kinds),
        "start_from": start_from and str(start_from.directory.resolve()),
    }
    if dataset.scales:
        ratings = standardize_ratings(dataset.training + dataset.validation, dataset.scales)
        inputs["ratings_crc32"] = zlib.crc32(ratings.round(3).tobytes())
    if recipe.stem:
        inputs["stem"] = recipe.stem.id
    run.claim(recipe, inputs)
    counts = Counter(escape_unprintable(c.label or "unlabelled") for c in dataset.training)
    log.info("training on %s", ", ".join(f"{n} {name}" for name, n in counts.most_common()))
    log.info("validating on %d clips", len(dataset.validation))

    for path, compute_input in _get_input_functions(recipe, run).items():
        if not path.exists():
            noise = list(validation_kinds.values())
            save_arrays(path, vars(build_validation(recipe, dataset, noise, compute_input)))
    return _build_metadata(recipe, dataset, parent), Batches(recipe, dataset, augmenter)


def filter_readable_clips(dataset: Dataset) -> Dataset:
    """Decode each clip into the cache. An unusable one is logged and left out."""

    def is_usable(clip: Clip) -> bool:
        try:
            audio = CachedAudio.from_source(clip)
            if audio.length < _MIN_CLIP_SAMPLES or not audio.read().any():
                raise EdgeSerError(f"{clip.path}: silent, or shorter than 0.1 s")
        except EdgeSerError as error:
            log.warning("left out %s", error)
            return False
        return True

    training, validation = (
        [clip for clip in tqdm(part, "reading", unit="clip", delay=2) if is_usable(clip)]
        for part in (dataset.training, dataset.validation)
    )
    if not training or not validation:
        raise EdgeSerError(
            f"too few readable clips remain: {len(training)} to train on and {len(validation)} "
            "to validate on; add data"
        )
    return dataclasses.replace(dataset, training=training, validation=validation)


def _describe_clip(clip: Clip) -> str:
    times_s = (clip.start_s, clip.end_s) if clip.is_segment else ()
    return ascii((str(clip.path), clip.label, *times_s))


def _get_input_functions(recipe: Recipe, run: Run) -> dict[Path, Callable[[Floats], Floats]]:
    """Return, for each validation file, the function from samples to its network's input."""
    compute_features = functools.partial(compute_clip_features, recipe)
    if not (stem := recipe.stem):
        return {run.validation_path: compute_features}
    return {
        run.validation_path: lambda samples: stem(compute_features(samples)),
        run.vad_validation_path: Model(stem.path).front_end.compute_features,
    }


def _build_metadata(recipe: Recipe, dataset: Dataset, parent: Metadata | None) -> Metadata:
    clips = dataset.training + dataset.validation
    is_derived = bool(dataset.scales) and any(c.attributes_are_derived for c in dataset.training)
    # Public corpora are recognised by their speakers, and their fingerprints would fill the file.
    fingerprints = collect_fingerprints(c for c in clips if c.corpus not in PUBLIC_CORPORA)
    return Metadata(
        dataset.labels,
        recipe.front_end,
        recipe.min_frames,
        seen_speakers=collect_speaker_ids(clips, parent.seen_speakers if parent else ()),
        seen_clips=tuple(sorted({*fingerprints, *(parent.seen_clips if parent else ())})),
        attributes=tuple(dataset.scales),
        attributes_are_derived=is_derived,
        attribute_scales=tuple(dataset.scales.values()),
    )
