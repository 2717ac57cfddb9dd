"""Files and commands: times as ratios within one run, and peak memory.

Run it on an idle Linux machine with two cores or more. It takes about three minutes and 400 MB of
disk, and writes results/interfaces.json and its tables.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from doc_tables import write_table
from results_file import save
from setups import Call, measure_cpu_ms

from edge_ser import Recognizer
from edge_ser.audio import SAMPLE_RATE_HZ, read_audio

EDGE_SER = sys.executable, "-m", "edge_ser"
_MODELS = "edge", "full"
_CLIPS_DIRECTORY = Path(__file__).parents[1] / "tests/clips"
_FILE_COUNT, _EVALUATED_CLIP_COUNT = 400, 20
_FORMATS = {  # The sample rate, the channel count and the suffix.
    "WAV, 16 kHz": (16_000, 1, "wav"),
    "WAV, 48 kHz": (48_000, 1, "wav"),
    "WAV, 44.1 kHz stereo": (44_100, 2, "wav"),
    "MP3, 16 kHz": (16_000, 1, "mp3"),
    "MP3, 48 kHz": (48_000, 1, "mp3"),
}
_ROUNDS_BY_LENGTH_S = {0.3: 30, 3: 15, 60: 3}
_COMMAND_TITLES = {
    "predict_against_numpy": "`predict` on one file, as a multiple of the time of `import numpy`",
    "help_against_numpy": "`--help`, as a multiple of the same",
    "minute_peak_mb": "Peak memory of `predict` on a minute's WAV (MB)",
    "hour_peak_mb": "Peak memory of `predict` on an hour's WAV (MB)",
    "tenfold_length": "Time for an hour's file as a multiple of that for 6 minutes",
    "tenfold_files": f"Time for {_FILE_COUNT} files as a multiple of that for {_FILE_COUNT // 10}",
    "files_speedup": f"Speed-up on two cores: `predict` on {_FILE_COUNT} files",
    "long_file_speedup": "Speed-up on two cores: `predict` on a file of 6 minutes",
    "evaluate_speedup": "Speed-up on two cores: `evaluate`",
}
# A small process starts the command, because a child's peak memory starts at its parent's.
_LAUNCHER = """
import resource, subprocess, sys, time
start_s = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start_s, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class CommandCost(NamedTuple):
    time_s: float
    peak_mb: int


def measure_command(*argv: object, core_count: int = 2, repeats: int = 1) -> CommandCost:
    """Return the wall time and the peak memory of the fastest of `repeats` runs."""
    set_affinity = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:core_count])
    command = [sys.executable, "-c", _LAUNCHER, *map(str, argv)]
    costs = []
    for _ in range(repeats):
        result = subprocess.run(command, capture_output=True, text=True, preexec_fn=set_affinity)
        if result.returncode:
            raise RuntimeError(f"{argv} failed:\n{result.stderr}")
        time_s, peak_kb = map(float, result.stdout.split())
        costs.append(CommandCost(time_s, round(1024e-6 * peak_kb)))
    return min(costs)


def write_recording(directory: Path, length_s: float, format_name: str) -> Path:
    """Write the tests' sentences, repeated to `length_s`, unless that file exists."""
    rate_hz, channel_count, suffix = _FORMATS[format_name]
    path = directory / f"{rate_hz}-{length_s}.{suffix}"
    if not path.exists():
        speech = np.concatenate([read_audio(p) for p in sorted(_CLIPS_DIRECTORY.glob("*.flac"))])
        gains = [0.8, 0.6][:channel_count]
        samples = np.outer(soxr.resample(speech, SAMPLE_RATE_HZ, rate_hz), gains)
        frame_count = round(length_s * rate_hz)
        with soundfile.SoundFile(path, "w", rate_hz, channel_count) as file:
            for start in range(0, frame_count, len(samples)):
                file.write(samples[: frame_count - start])
    return path


def link_copies(directory: Path, path: Path, count: int) -> Path:
    directory.mkdir(parents=True)
    for index in range(count):
        (directory / f"{index}{path.suffix}").hardlink_to(path)
    return directory


def measure_format(directory: Path, recognizer: Recognizer, format_name: str) -> dict[str, float]:
    """Return the CPU time of `predict_file`, as a multiple of `predict`'s on a 16 kHz array."""
    ratios = {}
    for length_s, round_count in _ROUNDS_BY_LENGTH_S.items():
        path = write_recording(directory, length_s, format_name)
        calls: dict[str, Call] = {
            "file": partial(recognizer.predict_file, path),
            "array": partial(recognizer.predict, read_audio(path), SAMPLE_RATE_HZ),
        }
        times_ms = measure_cpu_ms(calls, round_count)
        ratios[f"{length_s} s"] = round(times_ms["file"] / times_ms["array"], 1)
    return ratios


def measure_commands(directory: Path, model: str) -> dict[str, float]:
    predict, evaluate = (
        partial(measure_command, *EDGE_SER, command, "--json", "--model", model)
        for command in ("predict", "evaluate")
    )
    clip, minute, six_minutes, hour = (
        write_recording(directory, length_s, "WAV, 48 kHz") for length_s in (3, 60, 360, 3600)
    )
    many = link_copies(directory / model / "many", clip, _FILE_COUNT)
    few = link_copies(directory / model / "few", clip, _FILE_COUNT // 10)
    corpus = link_copies(directory / model / "corpus/neutral", clip, _EVALUATED_CLIP_COUNT).parent
    numpy_s = measure_command(sys.executable, "-c", "import numpy", repeats=5).time_s
    hour_cost, six_minutes_s = predict(hour), predict(six_minutes).time_s
    many_s = predict(many, core_count=1).time_s
    ratios = {
        "predict_against_numpy": predict(clip, repeats=5).time_s / numpy_s,
        "help_against_numpy": measure_command(*EDGE_SER, "--help", repeats=5).time_s / numpy_s,
        "tenfold_length": hour_cost.time_s / six_minutes_s,
        "tenfold_files": many_s / predict(few, core_count=1).time_s,
        "files_speedup": many_s / predict(many).time_s,
        "long_file_speedup": predict(six_minutes, core_count=1).time_s / six_minutes_s,
        "evaluate_speedup": evaluate(corpus, core_count=1).time_s / evaluate(corpus).time_s,
    }
    peaks = {"minute_peak_mb": predict(minute).peak_mb, "hour_peak_mb": hour_cost.peak_mb}
    return {name: round(ratio, 1) for name, ratio in ratios.items()} | peaks


def main() -> None:
    recognizers = {model: Recognizer(model) for model in _MODELS}
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        commands = {model: measure_commands(Path(directory), model) for model in _MODELS}
        formats = {
            model: {name: measure_format(Path(directory), recognizer, name) for name in _FORMATS}
            for model, recognizer in recognizers.items()
        }
    save(
        "interfaces",
        {
            model: {"model": r.model.id, "commands": commands[model], "formats": formats[model]}
            for model, r in recognizers.items()
        },
    )
    write_table(
        "formats",
        ["Format", *(f"`{model}`, {s} s" for model in _MODELS for s in _ROUNDS_BY_LENGTH_S)],
        {
            name: [r for model in _MODELS for r in formats[model][name].values()]
            for name in _FORMATS
        },
    )
    write_table(
        "commands",
        ["Command", *(f"`{model}`" for model in _MODELS)],
        {title: [commands[m][key] for m in _MODELS] for key, title in _COMMAND_TITLES.items()},
    )


if __name__ == "__main__":
    main()
