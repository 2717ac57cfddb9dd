"""The command `edge-ser train`."""

import argparse
import dataclasses
import functools
import logging
import os
from pathlib import Path

from edge_ser.commands import parse_positive_int
from edge_ser.commands.output import print_table
from edge_ser.data import read_and_log_clips
from edge_ser_train.fine_tuning import (
    describe_regressions,
    get_shipped_run,
    inherit_emotions,
    release_test_speakers,
)
from edge_ser_train.recipe import BUILT_IN_RECIPES, load_recipe
from edge_ser_train.run_directory import Comparison, Run

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recipe", metavar="RECIPE", help=f"{', '.join(BUILT_IN_RECIPES)} or a YAML file")
    add_repeatable = functools.partial(add, type=Path, action="append")
    add_repeatable(
        "--data", required=True, help="a corpus, a directory per emotion or a CSV; repeatable"
    )
    add_repeatable(
        "--noise", default=[], metavar="DIR", help="noise, a subdirectory per kind; repeatable"
    )
    add("--out", type=Path, required=True, metavar="RUN", help="the run directory; again to resume")
    add("--steps", type=parse_positive_int, metavar="N", help="instead of the recipe's")
    add("--start-from", metavar="RUN", help="fine-tune a run, or the `shipped` model of that kind")
    workers = min(4, (os.cpu_count() or 1) // 2)
    add(
        "--workers",
        type=int,
        choices=range(65),
        default=workers,
        metavar="N",
        help="processes that augment",
    )


def run(arguments: argparse.Namespace) -> int:
    recipe = load_recipe(arguments.recipe)
    if arguments.steps:
        fitting = dataclasses.replace(recipe.fitting, steps=arguments.steps)
        recipe = dataclasses.replace(recipe, fitting=fitting)
    clips = read_and_log_clips(arguments.data)
    parent = None
    if name := arguments.start_from:
        parent = get_shipped_run(recipe) if name == "shipped" else Run(Path(name))
        recipe = release_test_speakers(inherit_emotions(recipe, parent, clips), clips)

    from edge_ser_train.pipeline import train

    out, noise, workers = arguments.out, arguments.noise, arguments.workers
    summary = train(recipe, clips, out, noise, parent, workers, keeps_parent=True)
    print(f"{arguments.out}: kept step {summary.step}")
    print_table(
        [{"validation": k, "unweighted_accuracy": x} for k, x in summary.accuracies.items()]
    )
    column = "ccc_of_derived" if summary.metadata.attributes_are_derived else "ccc"
    print_table([{"validation": k, column: x} for k, x in summary.concordances.items()])
    if summary.before_and_after:
        _print_comparison(*summary.before_and_after)
    return 0


def _print_comparison(before: Comparison, after: Comparison) -> None:
    titles = {"score": "validation score", "neutral_share": "ordinary speech read as neutral, %"}
    print_table(
        [
            {"fine-tuning": title, "before": getattr(before, name), "after": getattr(after, name)}
            for name, title in titles.items()
            if getattr(before, name) is not None
        ]
    )
    for regression in describe_regressions(before, after):
        log.warning("worse than its parent: %s", regression)
