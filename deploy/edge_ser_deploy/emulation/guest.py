"""The code that `edge-ser emulate` runs on the emulated core."""

import contextlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from edge_ser.commands.bench import build_stage_calls
from edge_ser.recognizer import Recognizer

WARM_UP = "warm-up"
_MARKER_PID = 0x7ED6E5E4  # As in count.c.

Result = tuple[str, dict[str, float]]  # A label and the scores.


def predict_files(model: str | Path, paths: Sequence[str | Path]) -> list[Result]:
    """Return the label and scores of each recording. The host calls this too."""
    predictions = map(Recognizer(model).predict_file, paths)
    return [(prediction.label, dict(prediction.scores)) for prediction in predictions]


def print_predictions(model: str, *paths: str) -> None:
    """Print the result of `predict_files` as JSON."""
    print(json.dumps(predict_files(model, paths)))


def print_instruction_count(name: str) -> None:
    """Print a line of `name` and the number of instructions since the previous call."""
    os.write(1, name.encode() + b" ")
    with contextlib.suppress(ProcessLookupError):
        os.getpgid(_MARKER_PID)  # The plugin completes the line at this system call.


def print_stage_counts(model: str, *stages: str) -> None:
    """Count three calls of each of `bench`'s `stages`, or of all of them, after a warm-up."""
    for stage, call in build_stage_calls(Recognizer(model)).items():
        if stage in stages or not stages:
            for name in (WARM_UP, stage, stage, stage):
                call()
                print_instruction_count(name)
