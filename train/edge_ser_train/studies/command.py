"""`edge-ser study`: run the experiments of a published study."""

import argparse
import math
import time
from pathlib import Path

from edge_ser.commands import parse_positive_int
from edge_ser.commands.cli import add_commands
from edge_ser_train.studies.grid import Grid

# Each module is a command. Its `run` gets the shared options as `arguments.grid`, a `Grid`.
STUDIES = {
    "noise": ("edge_ser_train.studies.noise.command", "what makes a network robust to noise"),
    "features": ("edge_ser_train.studies.features.command", "which features survive noise"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, study in add_commands(parser, STUDIES, "study").items():
        add = study.add_argument_group("the grid").add_argument
        out = Path("runs", f"{name}-study")
        add(
            "--out",
            type=Path,
            default=out,
            metavar="DIR",
            help=f"working directory (default: {out})",
        )
        add("--cells", type=Path, metavar="DIR", help="finished jobs (default: cells/ in --out)")
        add(
            "--jobs",
            type=parse_positive_int,
            default=1,
            metavar="N",
            help="local worker processes",
        )
        add("--scheduler", metavar="ADDRESS", help="run the jobs on this Dask cluster instead")
        add(
            "--hours",
            type=_parse_hours,
            default=math.inf,
            metavar="H",
            help="start no job after this",
        )


def run(arguments: argparse.Namespace) -> int:
    arguments.grid = Grid(
        results_directory=arguments.cells or arguments.out / "cells",
        work_directory=arguments.out / "work",
        worker_count=arguments.jobs,
        scheduler=arguments.scheduler,
        deadline=time.time() + 3600 * arguments.hours,
    )
    status: int = arguments.run_study(arguments)
    return status


def _parse_hours(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of hours, such as 1.5")
    return float(text)
