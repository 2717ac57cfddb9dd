"""`edge-ser study noise`: measure what makes a network robust to noise."""

import argparse
import logging
from pathlib import Path

from edge_ser.commands.output import print_table
from edge_ser.data import read_and_log_clips
from edge_ser_train.run_directory import save_json
from edge_ser_train.studies.noise.page import write_page
from edge_ser_train.studies.noise.plan import BUILT_IN_GRID, load_plan
from edge_ser_train.studies.noise.results import collect_results
from edge_ser_train.studies.noise.study import Study
from edge_ser_train.studies.outputs import prepare_outputs

log = logging.getLogger(__name__)

_COLUMNS = ("corpus", "protocol", "variant", "folds", "clean_accuracy", "noisy_accuracy")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "grid_file",
        type=Path,
        nargs="?",
        default=BUILT_IN_GRID,
        metavar="GRID.yaml",
        help="the experiments (default: the paper's)",
    )
    add("--data", type=Path, action="append", required=True, help="a corpus; repeatable")
    add("--noise", type=Path, required=True, metavar="DIR", help="for training and validation")
    add("--test-noise", type=Path, required=True, metavar="DIR", help="a subdirectory per kind")
    add("--only", action="append", default=[], metavar="PART", help="of the grid; repeatable")
    add("--status", action="store_true", help="check the input and count the jobs; run nothing")
    add("--results", type=Path, metavar="FILE", help="default: noise-study.json in --out")
    add("--page", type=Path, metavar="FILE", help="default: noise-results.md in --out")


def run(arguments: argparse.Namespace) -> int:
    plan, grid = load_plan(arguments.grid_file), arguments.grid
    experiments = plan.list_experiments(arguments.only)
    clips = read_and_log_clips(arguments.data)
    study = Study(plan, clips, arguments.noise.resolve(), arguments.test_noise.resolve())
    study.validate_inputs(experiments)
    finished = study.load_results(grid)
    if arguments.status:
        print_table(
            [
                {
                    "part": name,
                    "jobs": len(part),
                    "finished": sum(e.name in finished for e in part),
                }
                for name, part in plan.parts.items()
            ]
        )
        return 0

    results_path = arguments.results or arguments.out / "noise-study.json"
    page_path = arguments.page or arguments.out / "noise-results.md"
    prepare_outputs(results_path, page_path)
    try:
        study.run(grid, experiments)
    finally:  # Report the finished jobs, also after the deadline or Ctrl-C.
        results = collect_results(plan, study.load_results(grid))
        if results.rows:
            save_json(results_path, results)
            write_page(results, page_path)
            print_table([{key: getattr(row, key) for key in _COLUMNS} for row in results.rows])
            log.info("wrote %s and %s", results_path, page_path)
    return 0
