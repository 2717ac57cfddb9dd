"""The command `edge-ser convert`."""

import argparse
import os
from pathlib import Path

from edge_ser.commands.output import print_json, print_table
from edge_ser.errors import EdgeSerError
from edge_ser_train.fine_tuning import describe_regressions
from edge_ser_train.run_directory import SHIPPED_RUNS, Run

MIN_WINDOW_S, MAX_WINDOW_S = 0.5, 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "directory",
        metavar="RUN",
        help="the --out of `edge-ser train`, or `edge` for the shipped one",
    )
    add("--out", type=Path, required=True, metavar="MODEL", help="the .tflite file to write")
    add("--precision", choices=("int8", "float16", "float32"), default="int8", help="default: int8")
    add("--window", type=float, metavar="SECONDS", help="a fixed input length, for accelerators")
    add("--base-model", type=Path, metavar="MODEL", help="the `full` model that has the run's stem")
    add("--allow-worse", action="store_true", help="even if fine-tuning made the model worse")
    add("--json", action="store_true", help="report as a JSON line")


def run(arguments: argparse.Namespace) -> int:
    if arguments.window is not None and not MIN_WINDOW_S <= arguments.window <= MAX_WINDOW_S:
        raise EdgeSerError(
            f"--window must be from {MIN_WINDOW_S} to {MAX_WINDOW_S} s, not {arguments.window:g}"
        )
    if arguments.out.is_dir():
        raise EdgeSerError(f"{arguments.out}: is a directory; give --out a file name")
    run = _find_run(arguments.directory)
    comparisons = run.load_summary().before_and_after
    if (
        comparisons
        and (regressions := describe_regressions(*comparisons))
        and not arguments.allow_worse
    ):
        raise EdgeSerError(
            f"{run.directory}: worse than its parent model: {'; '.join(regressions)}. "
            "Train on more clips or for fewer steps, or add --allow-worse"
        )
    os.environ["KERAS_BACKEND"] = "tensorflow"  # Whichever trained it, only TensorFlow converts.

    from edge_ser_convert.conversion import convert

    report = convert(
        run, arguments.out, arguments.precision, arguments.window, arguments.base_model
    )
    if arguments.json:
        print_json(report)
    else:
        print_table([report])
    return 0


def _find_run(name: str) -> Run:
    """Return the run directory of that name or, if there is none, the shipped run."""
    if name not in SHIPPED_RUNS or Run(Path(name)).summary_path.exists():
        return Run(Path(name))
    if name != "edge":
        raise EdgeSerError(f"`{name}` has no other variants; convert `edge`, or a run directory")
    return SHIPPED_RUNS[name]
