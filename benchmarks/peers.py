"""Accuracy, false alarms, latency, memory and size beside two peers, on Linux.

Without arguments it measures the costs again, in about a minute, and keeps the stored accuracies.
It writes results/peers.json, its table and its plot.
"""

import argparse
import json
import math
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import peer_systems
from accuracy import FAMILIAR, STEERING
from doc_tables import write_table
from held_out import read_test_clips
from numpy.random import Generator
from peer_systems import EXTRACTORS, TITLES, Probe
from results_file import save

from edge_ser import Recognizer
from edge_ser.audio import SAMPLE_RATE_HZ, Floats, read_audio
from edge_ser.data import Clip
from edge_ser.evaluation import plots
from edge_ser.evaluation.evaluator import Predictor, evaluate, load_noise_sources
from edge_ser.evaluation.outcomes import Outcomes
from edge_ser.inference.model import SHIPPED_MODELS
from edge_ser.inference.prediction import NO_SPEECH, UNCERTAIN

RESULTS_PATH = Path(__file__).with_name("results") / "peers.json"
PLOT_PATH = Path(__file__).parents[1] / "docs/images/peers.png"
_MAX_CLIPS = 400  # Of each familiar corpus, and of the read speech, since the peers are slow.
_ACCURACY_TITLES = {
    "unfamiliar": "Unfamiliar corpora",
    "clean": "Familiar, clean",
    "0_db": "Familiar, 0 dB",
    "false_alarms": "False alarms (%)",
}
_COST_TITLES = {
    "latency_ms": "Time for 3 s (ms)",
    "memory_mb": "Memory (MB)",
    "size_mb": "Weights (MB)",
}


def measure_accuracy(system: Predictor, corpora: Path) -> dict[str, float]:
    """Return means over the corpora. Each clip gets one kind of noise, the same for all systems."""
    sources = load_noise_sources(corpora / "noise" / "test")
    kinds = sorted(sources.keys() - {"synthetic_whistle"})

    def draw_noise(sample_count: int, rng: Generator) -> Floats:
        return sources[kinds[rng.integers(len(kinds))]](sample_count, rng)

    def read_corpus(name: str) -> list[Clip]:
        return [clip for clip in read_test_clips(corpora, name) if clip.label in system.labels]

    def subsample_clips(clips: list[Clip]) -> list[Clip]:
        return clips[:: math.ceil(len(clips) / _MAX_CLIPS)]

    def average_accuracy(outcomes: Iterable[Outcomes]) -> float:
        return round(
            float(np.mean([o.compute_metrics()["unweighted_accuracy"] for o in outcomes])), 1
        )

    familiar = [
        evaluate(system, subsample_clips(read_corpus(name)), {"any": draw_noise}, (0,))
        for name in FAMILIAR
    ]
    clean, at_0_db = map(average_accuracy, zip(*familiar, strict=True))
    is_false_alarm = [
        system.predict(read_audio(clip.path), SAMPLE_RATE_HZ).label
        not in ("neutral", UNCERTAIN, NO_SPEECH)
        for clip in subsample_clips(read_corpus("LibriSpeech"))
    ]
    return {
        "unfamiliar": average_accuracy(evaluate(system, read_corpus(n), {})[0] for n in STEERING),
        "clean": clean,
        "0_db": at_0_db,
        "false_alarms": round(100 * float(np.mean(is_false_alarm)), 1),
    }


def measure_peer(name: str, corpora: Path, work_directory: Path) -> dict[str, Any]:
    """Train a peer's probe, unless `work_directory` holds it, and measure its accuracy."""
    from peer_training import train_probe

    if not (path := work_directory / f"{name}.npz").exists():
        work_directory.mkdir(parents=True, exist_ok=True)
        train_probe(name, corpora, (*FAMILIAR, "nEMO", "BanglaSER", *STEERING), path)
    return measure_accuracy(Probe(name, dict(np.load(path))), corpora)


def measure_costs_in_subprocess(name: str) -> dict[str, float]:
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = sys.executable, peer_systems.__file__, name
    return json.loads(subprocess.check_output(command, env=environment))


def draw_plot(results: dict[str, Any]) -> None:
    figure = plots.create_figure(7.5, 4.2)
    axes = figure.subplots()
    for name, metrics in results.items():
        point = metrics["latency_ms"], metrics["unfamiliar"]
        axes.plot(*point, "o", color="C0" if name in SHIPPED_MODELS else "grey")
        label = TITLES[name].replace("`", "").replace(", ", ",\n")
        axes.annotate(label, point, (0, 8), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="ms for 3 s of speech, on one core")
    axes.set(ylabel="unweighted accuracy (%)\non three unfamiliar corpora")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.2)
    figure.savefig(PLOT_PATH)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, help="also measure edge-ser's accuracy on these")
    parser.add_argument("--work", type=Path, help="also train the peers here, and measure theirs")
    arguments = parser.parse_args()
    if arguments.work and not arguments.corpora:
        parser.error("--work needs --corpora")
    stored = json.loads(RESULTS_PATH.read_bytes())
    results = {name: stored[name] for name in TITLES}
    for name in SHIPPED_MODELS:
        recognizer = Recognizer(name)
        if arguments.corpora:
            accuracy = measure_accuracy(recognizer, arguments.corpora)
            results[name] = {"model": recognizer.model.id, **accuracy}
        elif results[name]["model"] != recognizer.model.id:
            parser.error(f"the stored accuracy of `{name}` is another model's; give --corpora")
    for name in EXTRACTORS if arguments.work else ():
        results[name] = measure_peer(name, arguments.corpora, arguments.work)
    results = {name: results[name] | measure_costs_in_subprocess(name) for name in TITLES}
    save("peers", results)
    titles = _ACCURACY_TITLES | _COST_TITLES
    rows = {TITLES[name]: [metrics.get(key) for key in titles] for name, metrics in results.items()}
    write_table("peers", ["System", *titles.values()], rows)
    draw_plot(results)


if __name__ == "__main__":
    main()
