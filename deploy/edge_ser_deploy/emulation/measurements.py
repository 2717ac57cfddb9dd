"""A model's agreement with the host, and its instruction counts, on an emulated core."""

import json
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_ser_deploy.emulation import guest
from edge_ser_deploy.emulation.cores import run_python
from edge_ser_deploy.emulation.guest import Result
from edge_ser_deploy.releases import Release

SCORE_TOLERANCE = 0.05  # The int8 kernels of ARM and x86 round differently.


@dataclass(frozen=True)
class Agreement:
    """How the emulated results differ from the host's."""

    max_score_difference: float
    mismatch_indices: list[int]  # Of the results whose labels differ.

    @property
    def is_acceptable(self) -> bool:
        return not self.mismatch_indices and self.max_score_difference <= SCORE_TOLERANCE


def compare_results(expected: Sequence[Result], actual: Sequence[Result]) -> Agreement:
    """Compare two equally long lists of labels and scores."""
    pairs = list(zip(expected, actual, strict=True))
    # A result without speech may have no scores.
    differences = [abs(a.get(k, 0) - b.get(k, 0)) for (_, a), (_, b) in pairs for k in a | b]
    mismatch_indices = [index for index, ((a, _), (b, _)) in enumerate(pairs) if a != b]
    return Agreement(max(differences, default=0.0), mismatch_indices)


def predict_on_core(
    release: Release, core: str, model: Path, paths: Sequence[Path]
) -> list[Result]:
    """Return each recording's label and scores, as `release` computes them on `core`."""
    output = _call_guest(release, core, guest.print_predictions, model, *paths)
    return [(label, scores) for label, scores in json.loads(output)]


def count_stage_instructions(
    release: Release, core: str, model: Path, stages: Sequence[str] = ()
) -> dict[str, int]:
    """Return the median instruction count of three calls, for each stage of `edge-ser bench`.

    Args:
        release: Selects the interpreter and the wheels.
        core: A key of `CORES`.
        model: The model file.
        stages: The names of the stages to count. By default, all.
    """
    output = _call_guest(release, core, guest.print_stage_counts, model, *stages, counting=True)
    counts = defaultdict(list)
    for stage, count in map(str.split, output.splitlines()):
        counts[stage].append(int(count))
    del counts[guest.WARM_UP]
    return {stage: statistics.median_low(values) for stage, values in counts.items()}


def _call_guest(
    release: Release,
    core: str,
    function: Callable[..., None],
    *arguments: str | Path,
    counting: bool = False,
) -> str:
    code = f"import sys, {guest.__name__} as guest; guest.{function.__name__}(*sys.argv[1:])"
    return run_python(release, core, "-c", code, *arguments, counting=counting)
