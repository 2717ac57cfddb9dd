"""Count the shipped models' ARM instructions on each Raspberry Pi core, into results/arm.json.

For any other model, use `edge-ser emulate`.
"""

import json
from pathlib import Path
from typing import Any

from edge_ser.commands.bench import CLIP_S
from edge_ser.commands.output import print_table
from edge_ser.inference.model import Model
from edge_ser_deploy.emulation.cores import CORES
from edge_ser_deploy.emulation.measurements import count_stage_instructions
from edge_ser_deploy.releases import TRIXIE

RESULTS = Path(__file__).with_name("results") / "arm.json"
ASSUMED_SPEEDUPS = (3, 2)  # Of the stem on four cores, which share cache and memory: best, worst.
ENDPOINT_DELAY_S = 0.7  # From an utterance's end until it is detected: the median in listener.py.


def estimate_event_delay_s(core: str, counts: dict[str, int]) -> dict[str, list[float]]:
    """Return each board's lower and upper delay, with the stem running on four cores."""
    parallel_count = counts.get("stem_and_heads", 0)
    best, worst = (
        CORES[core].estimate_latency_ms(counts["predict"] - parallel_count * (1 - 1 / speedup))
        for speedup in ASSUMED_SPEEDUPS
    )
    return {
        board: [round(ENDPOINT_DELAY_S + ms / 1000, 2) for ms in (best[board][0], worst[board][1])]
        for board in best
    }


def measure_model(name: str, core: str) -> dict[str, Any]:
    """Return the counts and estimates of the shipped model `name` on `core`."""
    model = Model(name)
    counts = count_stage_instructions(TRIXIE, core, model.path)
    return {
        "model": name,
        "model_id": model.id,
        "core": core,
        "instructions": counts,
        "estimated_latency_ms": CORES[core].estimate_latency_ms(counts["predict"]),
        "estimated_event_delay_s": estimate_event_delay_s(core, counts),
    }


def main() -> None:
    rows = [measure_model(name, core) for name in ("full", "edge") for core in CORES]
    results = {"format_version": 2, "audio_s": CLIP_S, "release": TRIXIE.name, "results": rows}
    RESULTS.write_text(json.dumps(results, indent=2) + "\n")
    print_table(
        [
            {"model": row["model"], "core": row["core"], "stage": stage, "millions": count / 1e6}
            for row in rows
            for stage, count in row["instructions"].items()
        ]
    )


if __name__ == "__main__":
    main()
