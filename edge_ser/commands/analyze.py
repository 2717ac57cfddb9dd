"""`edge-ser analyze`: tell who spoke when in a conversation, and with which emotion."""

import argparse
import logging
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from edge_ser.analysis import Analysis
from edge_ser.analysis.writers import get_formatter
from edge_ser.commands import add_jobs_option, add_model_option, expand_paths, parse_positive_int
from edge_ser.commands.output import drop_empty_columns, print_json, print_table, report_error
from edge_ser.errors import EdgeSerError
from edge_ser.inference.interpreter import count_usable_threads
from edge_ser.inference.metadata import DERIVED_NOTE
from edge_ser.inference.model import Model
from edge_ser.recognizer import Recognizer
from edge_ser.support.tables import iter_csv_lines
from edge_ser.support.text import escape_unprintable

_NAME_PLACEHOLDER = "{name}"
_PLOT_EXTENSIONS = ".png", ".svg", ".pdf"
_PROGRESS_INTERVAL_S = 5

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="FILE", help="audio, video, or directories of them")
    add_model_option(parser)
    speakers = parser.add_mutually_exclusive_group().add_argument
    speakers("--speakers", type=parse_positive_int, metavar="N", help="default: an estimate")
    speakers("--by-channel", action="store_true", help="each channel or track is one speaker")
    add("--voices", action="store_true", help="name the speakers who are enrolled")
    add("--data-dir", type=Path, metavar="DIR", help="where --voices finds them, as for `enroll`")
    segments = parser.add_mutually_exclusive_group().add_argument
    segments("--turns", type=Path, metavar="FILE", help="your own: .csv, .rttm, .TextGrid or .txt")
    segments("--window", type=float, metavar="S", help="fixed windows instead of turns")
    add("--hop", type=float, metavar="S", help="between the windows' starts (default: --window)")
    formats = parser.add_mutually_exclusive_group().add_argument
    formats("--json", action="store_true", help="a JSON line for each turn")
    formats("--csv", action="store_true", help="CSV, with a column for each score")
    add("--summary", action="store_true", help="print only a row for each speaker")
    add(
        "--out",
        action="append",
        default=[],
        metavar="FILE",
        help="also write .csv, .jsonl, .rttm, .TextGrid, .eaf or .txt (Audacity); repeatable; "
        "{name} stands for the recording's name",
    )
    add("--plot", metavar="FILE", help="also draw a timeline, as .png, .svg or .pdf")
    add_jobs_option(parser)


def run(arguments: argparse.Namespace) -> int:
    files = expand_paths(arguments.paths)
    _validate_outputs(arguments, files)
    recognizer = _load_recognizer(arguments)
    if recognizer.model.metadata.attributes_are_derived:
        log.info(DERIVED_NOTE)
    printed_count = 0
    for file in files:
        try:
            analysis = recognizer.analyze(
                file,
                speakers=arguments.speakers,
                by_channel=arguments.by_channel,
                turns=arguments.turns,
                window_s=arguments.window,
                hop_s=arguments.hop,
                embeddings=False,
                on_progress=_create_progress_logger(file),
            )
        except EdgeSerError as error:
            report_error(error if len(files) == 1 or file in str(error) else f"{file}: {error}")
            continue
        if not analysis.turns:
            log.warning("%s: found no speech", escape_unprintable(file))
        # Files come first, since a reader such as `head` may close standard output.
        for template in arguments.out:
            analysis.save(_expand_template(template, file))
        if arguments.plot:
            analysis.plot().savefig(_expand_template(arguments.plot, file))
        if len(files) > 1 and not (arguments.json or arguments.csv):
            print("\n" * bool(printed_count) + escape_unprintable(file))
        _print_analysis(analysis, arguments, with_header=not printed_count)
        printed_count += 1
    return int(printed_count < len(files))


def _validate_outputs(arguments: argparse.Namespace, files: list[str]) -> None:
    """Fail before the analysis if an output can't be written, or would replace another file."""
    templates = list(arguments.out)
    for template in templates:
        get_formatter(Path(template))
    if arguments.plot:
        if Path(arguments.plot).suffix.lower() not in _PLOT_EXTENSIONS:
            raise EdgeSerError(f"--plot {arguments.plot}: must end in .png, .svg or .pdf")
        import_module("edge_ser.analysis.timeline")
        templates.append(arguments.plot)
    if arguments.turns and len(files) > 1:
        raise EdgeSerError(f"--turns takes one recording at a time, not {len(files)}")
    inputs = {Path(path).resolve() for path in (*files, arguments.turns) if path}
    outputs = set()
    for path in (_expand_template(template, file) for template in templates for file in files):
        if path.resolve() in inputs:
            raise EdgeSerError(f"{path}: is an input; give the output another name")
        if path.resolve() in outputs:
            raise EdgeSerError(
                f"{path}: would be written twice; put {_NAME_PLACEHOLDER} in it, and give the "
                "recordings different names"
            )
        if path.is_dir() or not path.parent.is_dir():
            raise EdgeSerError(f"{path}: must be a file in an existing directory")
        outputs.add(path.resolve())


def _expand_template(template: str, file: str) -> Path:
    return Path(template.replace(_NAME_PLACEHOLDER, Path(file).stem))


def _load_recognizer(arguments: argparse.Namespace) -> Recognizer:
    model = Model(arguments.model, arguments.jobs or count_usable_threads())
    if not arguments.voices:
        return Recognizer(model)
    from edge_ser.commands.home.options import resolve_data_directory
    from edge_ser.home.people.voices import read_voices

    directory = resolve_data_directory(arguments)
    stored = read_voices(directory)
    if note := stored.describe_unused(model):
        log.warning("%s", escape_unprintable(note))
    if not (voices := stored.select_usable(model)):
        raise EdgeSerError(f"{directory.path}: has no voice for --voices; run `edge-ser enroll`")
    return Recognizer(model, voices=voices)


def _create_progress_logger(file: str) -> Callable[[float], None]:
    due_s = time.monotonic() + _PROGRESS_INTERVAL_S

    def log_progress(fraction: float) -> None:
        nonlocal due_s
        if time.monotonic() >= due_s:
            log.info("%s: %d%%", escape_unprintable(file), 100 * fraction)
            due_s = time.monotonic() + _PROGRESS_INTERVAL_S

    return log_progress


def _print_analysis(analysis: Analysis, arguments: argparse.Namespace, with_header: bool) -> None:
    summary = analysis.summarize()
    summary_rows = [{"file": str(analysis.path)} | row for row in summary]
    if arguments.json:
        for record in summary_rows if arguments.summary else analysis.to_records():
            print_json(record)
    elif arguments.csv:
        header, rows = analysis.columns, analysis.to_rows()
        if arguments.summary:
            header, rows = ["file", *analysis.summary_columns], summary_rows
        lines = [header] * with_header + [list(row.values()) for row in rows]
        sys.stdout.writelines(iter_csv_lines(lines))
    else:
        if analysis.turns and not arguments.summary:
            columns = analysis.columns[1 : len(analysis.columns) - len(analysis.labels)]
            rows = [{name: row[name] for name in columns} for row in analysis.to_rows()]
            print_table(drop_empty_columns(rows))
            print()
        print_table(summary)
