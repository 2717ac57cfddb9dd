"""`edge-ser emulate`: check a model on emulated ARM cores, and count its instructions."""

import argparse
import sys
from pathlib import Path
from typing import Any

from edge_ser.audio import EXAMPLE, find_recordings
from edge_ser.commands.bench import CLIP_S
from edge_ser.commands.output import print_json, print_table, report_error
from edge_ser.errors import EdgeSerError
from edge_ser.inference.model import Model
from edge_ser_deploy.emulation.cores import CORES
from edge_ser_deploy.emulation.guest import predict_files
from edge_ser_deploy.emulation.measurements import (
    SCORE_TOLERANCE,
    compare_results,
    count_stage_instructions,
    predict_on_core,
)
from edge_ser_deploy.emulation.systems import MissingToolError
from edge_ser_deploy.releases import RELEASES, TRIXIE

_INSTALL_ADVICE = (
    "emulate downloads QEMU and an arm64 Python, for which it needs Debian or Ubuntu with "
    "`sudo apt install mmdebstrap debian-archive-keyring gcc libc6-dev`, and micromamba "
    "(https://mamba.readthedocs.io)"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="full, edge, or a .tflite file")
    add(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="recordings or directories to compare on (default: the bundled example)",
    )
    add("--core", action="append", choices=CORES, help="may be repeated (default: all)")
    add("--release", choices=RELEASES, default=TRIXIE.name, help=f"default: {TRIXIE.name}")
    add("--stages", action="store_true", help="count every stage of `bench`, not only predict")
    add("--json", action="store_true", help="one JSON object per core")


def run(arguments: argparse.Namespace) -> int:
    if sys.platform != "linux":
        raise MissingToolError(f"this is {sys.platform}, not Linux; {_INSTALL_ADVICE}")
    model, release = Model(arguments.model), RELEASES[arguments.release]
    paths = _find_input_files(arguments.files)
    expected = predict_files(model.path, paths)
    stages = () if arguments.stages else ("predict",)
    rows: list[dict[str, Any]] = []
    for core in dict.fromkeys(arguments.core or CORES):
        try:
            counts = count_stage_instructions(release, core, model.path, stages)
            agreement = compare_results(expected, predict_on_core(release, core, model.path, paths))
        except MissingToolError as error:
            raise MissingToolError(f"{_INSTALL_ADVICE}; {error}") from None
        rows.append(
            {
                "core": core,
                "release": release.name,
                "model_id": model.id,
                "file_count": len(paths),
                "agrees": agreement.is_acceptable,
                "labels_agree": not agreement.mismatch_indices,
                "mismatched_files": [str(paths[index]) for index in agreement.mismatch_indices],
                "max_score_difference": round(agreement.max_score_difference, 5),
                "audio_s": CLIP_S,
                **{f"{stage}_instructions": count for stage, count in counts.items()},
                "estimated_latency_ms": CORES[core].estimate_latency_ms(counts["predict"]),
            }
        )
        if arguments.json:
            print_json(rows[-1])
    if not arguments.json:
        print_table(list(map(_format_row, rows)))
    failures = [row for row in rows if not row["agrees"]]
    for row in failures:
        report_error(
            f"{row['core']} disagrees with this computer: scores differ by up to "
            f"{row['max_score_difference']} (tolerance {SCORE_TOLERANCE}), and labels differ for "
            f"{', '.join(row['mismatched_files']) or 'no file'}"
        )
    return 1 if failures else 0


def _find_input_files(arguments: list[Path]) -> list[Path]:
    paths = []
    for path in arguments or [EXAMPLE]:
        if not (matches := find_recordings(path) if path.is_dir() else [path]):
            raise EdgeSerError(f"{path}: the directory has no audio files")
        paths += matches
    return paths


def _format_row(row: dict[str, Any]) -> dict[str, Any]:
    match_count = row["file_count"] - len(row["mismatched_files"])
    latencies = row["estimated_latency_ms"].items()
    return {
        "core": row["core"],
        "labels agree": f"{match_count} of {row['file_count']}",
        "largest difference": f"{row['max_score_difference']:.4f}",
        **{
            key.replace("_instructions", ", M instructions"): count / 1e6
            for key, count in row.items()
            if key.endswith("_instructions")
        },
        f"estimated ms for {CLIP_S} s": "; ".join(
            f"{board}: {low:g} to {high:g}" for board, (low, high) in latencies
        ),
    }
