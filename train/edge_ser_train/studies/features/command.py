"""`edge-ser study features`: select the features that are robust to noise."""

import argparse
import functools
import logging
from dataclasses import asdict, replace
from pathlib import Path

from edge_ser.commands.output import print_table
from edge_ser.data import Clip, read_and_log_clips
from edge_ser.errors import EdgeSerError
from edge_ser.evaluation.noise import find_noise_files
from edge_ser.support import yaml_file
from edge_ser_train.recipe import load_recipe
from edge_ser_train.run_directory import save_json
from edge_ser_train.studies.features import feature_sets
from edge_ser_train.studies.features.cross_validation import CrossValidation, Fold, score_reference
from edge_ser_train.studies.features.plan import EMOTION, Plan
from edge_ser_train.studies.features.results import DataSummary, Results, build_result_rows
from edge_ser_train.studies.features.study import Study
from edge_ser_train.studies.features.study_data import (
    StudyData,
    create_speaker_folds,
    split_radio,
    split_speech,
)
from edge_ser_train.studies.outputs import prepare_outputs

log = logging.getLogger(__name__)

_PARTS = ("bands", "descriptors")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = functools.partial(parser.add_argument, type=Path)
    add_directories = functools.partial(add, action="append", metavar="DIR")
    add("plan", nargs="?", metavar="PLAN.yaml", help="other steps, seeds or coverages")
    add("--data", action="append", required=True, help="rated clips, or CREMA-D; repeatable")
    add("--talk", required=True, metavar="DIR", help="speech to use as noise, such as LibriSpeech")
    add_directories("--music", required=True, help="for the development set; repeatable")
    add_directories("--test-music", required=True, help="other music, for the test set; repeatable")
    add_directories("--noise", default=[], help="training noise for `edge`; repeatable")
    add("--only", type=str, choices=_PARTS, help="one part; bands need no opensmile")
    add(
        "--folds",
        type=int,
        choices=range(2, 101),
        metavar="N",
        help="test each speaker once, in N folds; descriptors only",
    )
    add(
        "--compare",
        type=str,
        action="append",
        default=[],
        metavar="MODEL",
        help="with --folds: also score this model; repeatable",
    )
    add("--results", metavar="FILE", help="default: feature-selection.json in --out")
    add("--page", metavar="FILE", help="default: feature-results.md in --out")


def run(arguments: argparse.Namespace) -> int:
    plan = Plan()
    if arguments.plan:
        plan = yaml_file.convert_to_dataclass(
            Plan, yaml_file.read_yaml(arguments.plan), arguments.plan
        )
    results_path = arguments.results or arguments.out / "feature-selection.json"
    page_path = arguments.page or arguments.out / "feature-results.md"
    prepare_outputs(results_path, page_path)

    if arguments.folds and arguments.only == "bands":
        raise EdgeSerError("--folds studies only descriptors; omit --only bands")
    if arguments.compare and not arguments.folds:
        raise EdgeSerError("--compare needs --folds")
    clips = read_and_log_clips(arguments.data)

    results = (_cross_validate if arguments.folds else _run_once)(arguments, plan, clips)
    save_json(results_path, asdict(results))

    from edge_ser_train.studies.features.page import write_page

    write_page(results, page_path)
    if results.rows and any(clip.attributes_are_derived for clip in clips):
        log.info("these CCCs are of attributes derived from votes on emotions, not of ratings")
    print_table(results.rows)
    log.info("wrote %s and %s", results_path, page_path)
    return 0


def _cross_validate(
    arguments: argparse.Namespace, plan: Plan, clips: list[Clip]
) -> CrossValidation:
    recipe = load_recipe("attributes")
    speech = create_speaker_folds(clips, recipe, plan.max_clips, arguments.folds)
    radios = split_radio(arguments.talk, arguments.music, arguments.test_music, recipe)
    fold_data = [StudyData(*split, *radios) for split in speech]
    descriptors = feature_sets.create_descriptor_set()
    references = [score_reference(name, fold_data) for name in arguments.compare]
    folds = []
    for fold_number, study_data in enumerate(fold_data, 1):
        log.info("fold %d of %d", fold_number, len(fold_data))
        results_directory = arguments.grid.results_directory / f"fold{fold_number}"
        grid = replace(arguments.grid, results_directory=results_directory)
        study = Study(plan, study_data, grid, arguments.out / "tables")
        findings = {
            name: study.select_features(descriptors, name) for name in study_data.dataset.scales
        }
        folds.append(
            Fold(
                DataSummary.from_data(study_data),
                sorted({c.speaker for c in study_data.test}),
                findings,
            )
        )
    return CrossValidation(plan, folds, references)


def _run_once(arguments: argparse.Namespace, plan: Plan, clips: list[Clip]) -> Results:
    recipe, edge = load_recipe("attributes"), load_recipe("edge")
    study_data = StudyData(
        *split_speech(clips, recipe, plan.max_clips),
        *split_radio(arguments.talk, arguments.music, arguments.test_music, recipe),
    )
    study = Study(plan, study_data, arguments.grid, arguments.out / "tables")

    # Validate the later stages' input now, since the first stage takes long.
    descriptors = None if arguments.only == "bands" else feature_sets.create_descriptor_set()
    for directory in arguments.noise:
        find_noise_files(directory)
    if arguments.only == "bands" and not study_data.has_emotions:
        raise EdgeSerError("--data: bands are chosen for emotions; give clips with labels too")

    bands, trials, by_attribute, longer = None, {}, {}, {}
    if arguments.only != "descriptors" and study_data.has_emotions:
        bands = study.select_features(feature_sets.create_band_set(edge.front_end), EMOTION)
        trials = study.run_band_trials(bands.chosen, edge, arguments.noise)
    if descriptors:
        by_attribute = {
            name: study.select_features(descriptors, name) for name in study_data.dataset.scales
        }
        longer = {
            n: study.train_longer(descriptors, n, findings) for n, findings in by_attribute.items()
        }
    rows = build_result_rows(by_attribute)
    return Results(
        DataSummary.from_data(study_data), plan, rows, by_attribute, longer, bands, trials
    )
