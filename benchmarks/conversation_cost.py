"""CPU time and memory of `analyze` against `predict --segments`, on one thread.

It writes results/conversation-cost.json.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from conversation_scenes import build_scene
from held_out import parse_benchmark_arguments, read_test_clips
from results_file import save

from edge_ser.audio import SAMPLE_RATE_HZ

SHORT_S, LONG_S = 360, 3600
# The peak of the command itself. A child's `ru_maxrss` starts from that of its parent.
RUNNER = (
    "import sys; from edge_ser.commands.cli import main; status = main(sys.argv[1:]); "
    "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]); sys.exit(status)"
)


def measure_command(*argv: object) -> dict[str, float]:
    """Return the CPU time and the peak resident memory of an `edge-ser` command."""
    started = os.times()
    command = [sys.executable, "-c", RUNNER, *map(str, argv), "--json", "--jobs", "1"]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    ended = os.times()
    user_s = ended.children_user - started.children_user
    return {
        "cpu_s": round(user_s + ended.children_system - started.children_system, 2),
        "peak_memory_mb": round(int(output.split()[-1]) * 1024 / 1e6),
    }


def main() -> None:
    recognizer, corpora = parse_benchmark_arguments(__doc__)
    clips = read_test_clips(corpora, "ravdess")
    speakers = [[clip for clip in clips if clip.speaker == name] for name in ("01", "04")]
    scene = build_scene(speakers, [np.ones(1, np.float32)] * 2, 120, np.random.default_rng(0))
    samples, model = np.resize(scene.samples, SHORT_S * SAMPLE_RATE_HZ), recognizer.model
    with tempfile.TemporaryDirectory() as directory:
        short_path, long_path = Path(directory, "short.wav"), Path(directory, "long.wav")
        for path, duration_s in (short_path, SHORT_S), (long_path, LONG_S):
            with soundfile.SoundFile(path, "w", SAMPLE_RATE_HZ, 1) as file:
                for _ in range(duration_s // SHORT_S):
                    file.write(samples)
        six_minutes = measure_command("analyze", short_path, "--model", model.path)
        hour = measure_command("analyze", long_path, "--model", model.path)
        segments = measure_command("predict", long_path, "--segments", "--model", model.path)
    results = {
        "model": model.id,
        "analyze_six_minutes": six_minutes,
        "analyze_hour": hour,
        "segments_hour": segments,
        "hour_over_six_minutes": round(hour["cpu_s"] / six_minutes["cpu_s"], 2),
        "analyze_over_segments": round(hour["cpu_s"] / segments["cpu_s"], 2),
    }
    save("conversation-cost", results)


if __name__ == "__main__":
    main()
