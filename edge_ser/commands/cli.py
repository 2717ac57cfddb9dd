"""The `edge-ser` command. It imports only the module of the selected command."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from edge_ser import __version__
from edge_ser.commands.output import report_error
from edge_ser.errors import EdgeSerError

# Each module has `add_arguments(parser)`, and `run(arguments)`, which returns the exit status.
COMMANDS = {
    "predict": ("edge_ser.commands.predict", "name the emotion in recordings"),
    "analyze": ("edge_ser.commands.analyze", "tell who spoke when, and with which emotion"),
    "explain": ("edge_ser.commands.explain", "draw what the model heard in a recording"),
    "evaluate": ("edge_ser.commands.evaluate", "measure accuracy and latency, clean and in noise"),
    "bench": ("edge_ser.commands.bench", "measure speed and memory on this device"),
    "listen": ("edge_ser.commands.home.listen", "sense the mood of a room, with a page and MQTT"),
    "history": ("edge_ser.commands.home.history", "show, export, back up or erase stored events"),
    "calibrate": ("edge_ser.commands.home.calibrate", "adapt to a household's ordinary talk"),
    "enroll": ("edge_ser.commands.home.enroll", "teach the listener a resident's voice"),
    "password": ("edge_ser.commands.home.password", "set or reset the page's password"),
    "doctor": ("edge_ser.commands.home.doctor", "check the set-up, and say how to fix it"),
    "flash": ("edge_ser_deploy.command", "prepare a freshly imaged Raspberry Pi card"),
    "install": ("edge_ser_deploy.server", "install the listener as a service on this computer"),
    "emulate": ("edge_ser_deploy.emulation.command", "check a model on emulated ARM cores"),
    "train": ("edge_ser_train.command", "train a model on labelled recordings"),
    "convert": ("edge_ser_convert.command", "turn a training run into a TFLite model"),
    "study": ("edge_ser_train.studies.command", "run the experiments of a published study"),
}
_EXTRA_BY_MODULE = {
    "matplotlib": "plot",
    **dict.fromkeys(("keras", "tensorflow", "scipy", "pyroomacoustics", "tqdm"), "train"),
    **dict.fromkeys(("torch", "transformers", "sklearn"), "teacher"),
    "optuna": "study",
    "distributed": "cluster",
    "opensmile": "opensmile",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (default: `sys.argv[1:]`), and return its exit status."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Starting its threads only costs time.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # File names need not be valid text.
    try:
        arguments = _build_parser().parse_args(argv)
        _configure_logging()
        status: int = arguments.run_command(arguments)
        sys.stdout.flush()
        return status
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        if package in ("edge_ser_train", "edge_ser_convert"):  # `flash` does not install them.
            report_error("train and convert on a desktop, then use `edge-ser flash --model`")
        elif extra := _EXTRA_BY_MODULE.get(package):
            report_error(
                f'this needs the `{extra}` extra; in the checkout: pip install ".[{extra}]"'
            )
        else:
            raise
    except BrokenPipeError:  # The reader, such as `head`, has closed the pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (EdgeSerError, OSError) as error:
        report_error(error)
    except KeyboardInterrupt:
        return 130
    return 1


def add_commands(
    parser: argparse.ArgumentParser, commands: Mapping[str, tuple[str, str]], kind: str
) -> dict[str, argparse.ArgumentParser]:
    """Add a subparser per command, and return them by name.

    Args:
        parser: The parent parser.
        commands: Each command's module name and summary, by name.
        kind: Such as "command". The selected module's `run` becomes the argument `run_KIND`.
    """
    choices = parser.add_subparsers(
        metavar=kind.upper(), required=True, parser_class=_LazyCommandParser
    )
    return {
        name: choices.add_parser(name, help=summary, description=summary, module=module, kind=kind)
        for name, (module, summary) in commands.items()
    }


class _LazyCommandParser(argparse.ArgumentParser):
    """Imports its command's module only when the command is selected."""

    def __init__(self, module: str, kind: str, **options: Any) -> None:
        super().__init__(**options)
        self._module_name, self._kind = module, kind

    def parse_known_args(self, *arguments: Any, **options: Any) -> Any:
        module = import_module(self._module_name)
        module.add_arguments(self)
        self.set_defaults(**{f"run_{self._kind}": module.run})
        return super().parse_known_args(*arguments, **options)


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("edge-ser", description="Speech emotion recognition.")
    parser.add_argument("--version", action="version", version=__version__)
    add_commands(parser, COMMANDS, "command")
    return parser


def _configure_logging() -> None:
    """Log to standard error: this project's packages from INFO, and libraries from WARNING."""
    logging.basicConfig(format="%(message)s")
    for package in ("edge_ser", "edge_ser_train", "edge_ser_convert", "edge_ser_deploy"):
        logging.getLogger(package).setLevel(logging.INFO)
