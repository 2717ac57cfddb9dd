"""`edge-ser predict`: name the emotion in recordings."""

import argparse
import logging
import os
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from edge_ser.commands import add_jobs_option, add_model_option, expand_paths
from edge_ser.commands.output import (
    drop_empty_columns,
    flatten_prediction,
    print_json,
    print_table,
    report_error,
)
from edge_ser.errors import EdgeSerError
from edge_ser.inference.interpreter import count_usable_threads
from edge_ser.inference.metadata import DERIVED_NOTE
from edge_ser.recognizer import Recognizer
from edge_ser.support.tables import Row, write_csv

# Below both limits, one process finishes before workers would have started.
_MIN_PARALLEL_FILES, _MIN_PARALLEL_BYTES = 50, 2_000_000

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="FILE", help="audio, video, or directories")
    add_model_option(parser)
    parser.add_argument("--segments", action="store_true", help="a result for each utterance")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="a JSON line for each result")
    formats.add_argument("--csv", action="store_true", help="CSV, with a column for each score")
    add_jobs_option(parser)


def run(arguments: argparse.Namespace) -> int:
    files = expand_paths(arguments.paths)
    use_processes = _should_use_processes(files, arguments.jobs)
    threads = 1 if use_processes else arguments.jobs or count_usable_threads()
    recognizer = Recognizer(arguments.model, threads=threads)
    function = partial(_predict_file, recognizer, arguments.segments)
    if recognizer.model.metadata.attributes_are_derived:
        log.info(DERIVED_NOTE)
    has_failed = False

    def report_errors(results: Iterator[Row | EdgeSerError]) -> Iterator[Row]:
        nonlocal has_failed
        for result in results:
            if isinstance(result, EdgeSerError):
                report_error(result)
                has_failed = True
            else:
                yield result

    with closing(_map_files(function, files, arguments.jobs if use_processes else 1)) as results:
        if arguments.json:
            for row in report_errors(results):
                print_json(row)
        elif arguments.csv:
            write_csv(
                (flatten_prediction(row, with_scores=True) for row in report_errors(results)),
                sys.stdout,
            )
        else:
            table = [flatten_prediction(row, with_scores=False) for row in report_errors(results)]
            print_table(drop_empty_columns(table))
    return int(has_failed)


def _map_files(
    function: Callable[[str], Iterator[Row | EdgeSerError]], files: list[str], jobs: int | None
) -> Generator[Row | EdgeSerError, None, None]:
    if jobs == 1:
        return (result for file in files for result in function(file))
    # A lazy import, since it takes as long as predicting one file.
    from edge_ser.support.parallel import compute_max_jobs, parallel_map

    return parallel_map(function, files, jobs or compute_max_jobs())


def _predict_file(
    recognizer: Recognizer, by_segment: bool, file: str
) -> Iterator[Row | EdgeSerError]:
    try:
        predictions = recognizer.segments(file) if by_segment else [recognizer.predict_file(file)]
        yield from ({"file": file, **vars(prediction)} for prediction in predictions)
    except EdgeSerError as error:
        yield EdgeSerError(str(error))  # Without the traceback, which references audio.


def _should_use_processes(files: list[str], jobs: int | None) -> bool:
    """Return whether to use a process per core, instead of threads within each file."""
    return len(files) > 1 and not any(map(_is_pipe, files)) and bool(jobs or _is_large_batch(files))


def _is_pipe(file: str) -> bool:
    """Detect a pipe, such as /dev/stdin, which only this process can read, and only once."""
    return file.startswith(("/dev/fd/", "/dev/stdin")) or Path(file).is_fifo()


def _is_large_batch(files: list[str]) -> bool:
    sizes = map(os.path.getsize, filter(os.path.isfile, files))
    return len(files) >= _MIN_PARALLEL_FILES or sum(sizes) >= _MIN_PARALLEL_BYTES
