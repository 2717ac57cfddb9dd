"""The configurations that the speed benchmarks compare, from the least work to the most."""

import statistics
import time
import timeit
from collections.abc import Callable, Mapping

import numpy as np

from edge_ser import Recognizer, Voice, audio
from edge_ser.audio import EXAMPLE, SAMPLE_RATE_HZ, Floats

WITH_VOICES = "full_with_voices"  # Its streams also give sounds, as the listener's always do.
SETUPS = "edge", "full", WITH_VOICES
SETUP_TITLES = "`edge`", "`full`", "`full` with a voice"

Call = Callable[[], object]


def get_model_name(setup: str) -> str:
    return "full" if setup == WITH_VOICES else setup


def create_recognizer(setup: str, threads: int = 1) -> Recognizer:
    voices = [enroll_example_voice()] if setup == WITH_VOICES else []
    return Recognizer(get_model_name(setup), voices=voices, threads=threads)


def load_example_speech() -> Floats:
    """Return a minute of the bundled example, with a pause after each repeat."""
    return np.resize(np.pad(audio.read_audio(EXAMPLE), (0, SAMPLE_RATE_HZ)), 60 * SAMPLE_RATE_HZ)


def enroll_example_voice() -> Voice:
    """One voice suffices for timing: each further one adds only a dot product."""
    return Recognizer().enroll("Ann", load_example_speech()[: 20 * SAMPLE_RATE_HZ], SAMPLE_RATE_HZ)


def measure_cpu_ms(
    calls: Mapping[str, Call], round_count: int, repeats: int = 1, pause_s: float = 0
) -> dict[str, float]:
    """Return each call's median CPU time, summed over the process's threads.

    Args:
        calls: They are interleaved, so that a change in the machine's speed affects all alike.
        round_count: How often each call gets its turn.
        repeats: The consecutive calls in a turn.
        pause_s: The sleep before each turn, which leaves the caches cold.
    """
    times_s: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(round_count):
        for name, call in calls.items():
            time.sleep(pause_s)
            times_s[name] += timeit.repeat(call, timer=time.process_time, repeat=repeats, number=1)
    return {name: round(1000 * statistics.median(values), 3) for name, values in times_s.items()}
