"""Command-line arguments that several commands share."""

import argparse
from collections.abc import Iterable
from pathlib import Path


def add_model_option(parser: argparse.ArgumentParser) -> None:
    """Add `--model`, whose value is None for the default model."""
    parser.add_argument("--model", help="full (the default), edge, or a .tflite file")


def add_jobs_option(parser: argparse.ArgumentParser) -> None:
    """Add `--jobs`, whose value is None unless it is given."""
    parser.add_argument(
        "--jobs",
        type=parse_positive_int,
        metavar="N",
        help="cores to use (default: all, as far as memory allows)",
    )


def parse_positive_int(text: str) -> int:
    """Parse an argument as an integer above 0, or raise `argparse.ArgumentTypeError`."""
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected an integer above 0, not {text!r}")
    return int(text)


def expand_paths(paths: Iterable[str]) -> list[str]:
    """Replace directories by their recordings. An empty directory stays, so that it fails."""
    from edge_ser.audio import find_recordings  # Lazily, so that `--help` does not import numpy.

    return [file for path in paths for file in [*map(str, find_recordings(Path(path)))] or [path]]
