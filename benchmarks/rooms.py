"""The listener's cost by number of rooms, into results/rooms.json. It takes about four minutes.

Each room is a Wyoming service on loopback, which sends faint noise in 50 ms chunks. Up to two of
them send continuous speech too, each a different sentence. Linux only.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from results_file import save

from edge_ser import audio
from edge_ser.audio import SAMPLE_RATE_HZ

TESTS = Path(__file__).parents[1] / "tests"
sys.path.append(str(TESTS))
from home.harness import ListenerProcess, wait_until  # noqa: E402
from home.senders import PcmSender  # noqa: E402

ROOM_COUNTS = 1, 2, 4, 8, 16, 32
SPEECH_ROOM_COUNT = 2
WARM_UP_S = 6
PAUSE_S = 0.4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rooms", type=int, nargs="+", default=ROOM_COUNTS)
    parser.add_argument("--seconds", type=int, default=24)
    arguments = parser.parse_args()
    results = {count: measure_rooms(count, arguments.seconds) for count in arguments.rooms}
    baseline_percent = results[arguments.rooms[0]]["cpu_percent"]
    for result in results.values():
        result["cpu_ratio"] = round(result["cpu_percent"] / baseline_percent, 2)
    save("rooms", {"by_room_count": results})


def measure_rooms(room_count: int, duration_s: int) -> dict[str, float]:
    sentences = [audio.read_audio(path) for path in sorted((TESTS / "clips").glob("*.flac"))]
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        senders = [
            stack.enter_context(closing(PcmSender("wyoming", seed=index)))
            for index in range(room_count)
        ]
        rooms = [{"name": f"Room {index}", "url": one.url} for index, one in enumerate(senders)]
        service = ListenerProcess(Path(directory), {}, rooms=rooms).start()
        stack.callback(service.stop)
        wait_until(lambda: all(room["level_dbfs"] for room in service.get_status()["rooms"]))
        for sender, sentence in zip(senders[:SPEECH_ROOM_COUNT], sentences, strict=False):
            padded = np.pad(sentence, (0, round(PAUSE_S * SAMPLE_RATE_HZ)))
            sender.play(np.resize(padded, (WARM_UP_S + duration_s) * SAMPLE_RATE_HZ))
        time.sleep(WARM_UP_S)
        first_event_count, cpu_s = len(service.events), service.read_cpu_time_s()
        time.sleep(duration_s)
        cpu_s, status = service.read_cpu_time_s() - cpu_s, service.get_status()
        if status["problems"] or status["gaps"]:
            raise SystemExit(f"{room_count} rooms fell behind; run this on an idle computer")
        return {
            "cpu_percent": round(100 * cpu_s / duration_s, 2),
            "peak_resident_mb": service.read_memory_mb("VmHWM"),
            "event_count": len(service.events) - first_event_count,
        }


if __name__ == "__main__":
    main()
