"""The number of processor cores available to this process."""

import os
import sys


def count_usable_cores() -> int:
    """Return the core count, limited on Linux by `taskset` or systemd's `CPUAffinity=`."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
