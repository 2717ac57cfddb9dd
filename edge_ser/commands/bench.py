"""`edge-ser bench`: a model's latency and capacity on this device."""

import argparse
import dataclasses
import math
import platform
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import soxr

from edge_ser import __version__
from edge_ser.audio import EXAMPLE, SAMPLE_RATE_HZ, Floats, iter_array_blocks, read_audio
from edge_ser.commands import add_model_option, parse_positive_int
from edge_ser.commands.output import print_json, print_table
from edge_ser.recognizer import Recognizer
from edge_ser.support import hardware

CLIP_S = 3
_MICROPHONE_RATE_HZ = 48_000
_CHUNK_S = 0.032
_LENGTH_RANGE_S = 0.1, 600
_MAX_ROOMS = 64
_ROOM_AUDIO_S = 15
_MAX_LOAD = 0.8  # The listener's history, page and MQTT need the remaining time.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_model_option(parser)
    add(
        "--lengths",
        type=_parse_length_s,
        nargs="+",
        default=[1, 3, 10],
        metavar="SECONDS",
        help="of the speech to predict and to stream; default: 1 3 10",
    )
    add("--rooms", type=_parse_room_count, default=1, help="simultaneous streams; default: 1")
    add("--repeats", type=parse_positive_int, default=50, help="default: 50")
    add(
        "--threads",
        type=parse_positive_int,
        default=1,
        help="default: 1; the listener uses up to 4",
    )
    add("--json", action="store_true", help="one JSON object")


def run(arguments: argparse.Namespace) -> int:
    recognizer = Recognizer(arguments.model, threads=arguments.threads)
    start_temperature_c = hardware.read_temperature_c()
    times_ms = {
        name: measure_times_ms(call, arguments.repeats)
        for name, call in build_stage_calls(recognizer).items()
    }
    medians_ms = {name: round(statistics.median(ms), 3) for name, ms in times_ms.items()}
    lengths = [_measure_length(recognizer, s, arguments.repeats) for s in arguments.lengths]
    rooms = _measure_rooms(recognizer, arguments.rooms) if recognizer.model.has_vad else None
    throttling = hardware.read_throttling()
    report = {
        "machine": platform.machine(),
        "processor": hardware.read_processor_name(),
        "int8_instructions": hardware.read_int8_instructions(),
        "board": hardware.read_board_name(),
        "model_id": recognizer.model.id,
        "threads": recognizer.model.threads,
        "version": __version__,
        "audio_s": CLIP_S,
        "stages_ms": medians_ms,
        "stages_p95_ms": {name: _compute_p95(ms) for name, ms in times_ms.items()},
        "real_time_factor": _compute_real_time_factor(medians_ms["predict"], CLIP_S),
        "lengths": lengths,
        "rooms": rooms,
        "start_temperature_c": start_temperature_c,
        "end_temperature_c": hardware.read_temperature_c(),
        "throttling": dataclasses.asdict(throttling) if throttling else None,
        "peak_memory_mb": _read_peak_memory_mb(),
    }
    (print_json if arguments.json else _print_report)(report)
    return 0


def load_example_clip(duration_s: float = CLIP_S) -> Floats:
    """Return the bundled example at 16 kHz, cut or repeated to `duration_s`."""
    return np.resize(read_audio(EXAMPLE), round(duration_s * SAMPLE_RATE_HZ))


def build_stage_calls(recognizer: Recognizer) -> dict[str, Callable[[], object]]:
    """Return a call for each stage, on `CLIP_S` of speech. `predict` and `stream` are totals."""
    model, samples = recognizer.model, load_example_clip()
    recorded = soxr.resample(samples, SAMPLE_RATE_HZ, _MICROPHONE_RATE_HZ)
    features = model.front_end.compute_features(samples)
    calls: dict[str, Callable[[], object]] = {
        "resample_48_khz": lambda: list(iter_array_blocks(recorded, _MICROPHONE_RATE_HZ)),
        "front_end": lambda: model.front_end.compute_features(samples),
        "network": lambda: model.run(features),
    }
    if model.stages:
        calls["stem_and_heads"] = lambda: model.stages.run(
            samples, len(features), with_voice=bool(recognizer.voices)
        )
    calls["predict"] = lambda: recognizer.predict(samples, SAMPLE_RATE_HZ)
    if model.has_vad:
        calls["stream"] = build_stream_call(recognizer, samples, SAMPLE_RATE_HZ)
    return calls


def build_stream_call(
    recognizer: Recognizer,
    samples: Floats,
    rate_hz: int,
    chunk_s: float = _CHUNK_S,
    sounds: bool = False,
) -> Callable[[], None]:
    """Return a call that feeds the samples to a new stream, `chunk_s` at a time."""
    chunk_size = round(chunk_s * rate_hz)
    chunks = [samples[start : start + chunk_size] for start in range(0, len(samples), chunk_size)]

    def feed_chunks() -> None:
        stream = recognizer.stream(rate_hz, sounds)
        for chunk in chunks:
            stream.feed(chunk)
        stream.flush()

    return feed_chunks


def measure_median_ms(call: Callable[[], object], repeats: int, pause_s: float = 0) -> float:
    """Return the median of `measure_times_ms`."""
    return round(statistics.median(measure_times_ms(call, repeats, pause_s)), 3)


def measure_times_ms(call: Callable[[], object], repeats: int, pause_s: float = 0) -> list[float]:
    """Return the wall-clock time of each of `repeats` calls, each after an untimed `pause_s`."""
    times_ms = []
    for _ in range(repeats):
        if pause_s:
            time.sleep(pause_s)
        start_s = time.perf_counter()
        call()
        times_ms.append(1000 * (time.perf_counter() - start_s))
    return times_ms


def _measure_length(recognizer: Recognizer, audio_s: float, repeats: int) -> dict[str, float]:
    samples = load_example_clip(audio_s)
    calls: dict[str, Callable[[], object]] = {
        "predict": partial(recognizer.predict, samples, SAMPLE_RATE_HZ)
    }
    if recognizer.model.has_vad:
        calls["stream"] = build_stream_call(recognizer, samples, SAMPLE_RATE_HZ)
    row = {"audio_s": audio_s}
    for name, call in calls.items():
        median_ms = measure_median_ms(call, math.ceil(repeats * min(1, CLIP_S / audio_s)))
        row[f"{name}_ms"] = median_ms
        row[f"{name}_real_time_factor"] = _compute_real_time_factor(median_ms, audio_s)
    return row


def _measure_rooms(recognizer: Recognizer, room_count: int) -> dict[str, Any]:
    """Time the listener's worst case: continuous speech in every room, a thread for each."""
    samples = soxr.resample(load_example_clip(_ROOM_AUDIO_S), SAMPLE_RATE_HZ, _MICROPHONE_RATE_HZ)
    feed_room = build_stream_call(recognizer, samples, _MICROPHONE_RATE_HZ, sounds=True)

    def feed_rooms() -> None:
        with ThreadPoolExecutor(room_count) as executor:
            for future in [executor.submit(feed_room) for _ in range(room_count)]:
                future.result()

    factor = _compute_real_time_factor(measure_median_ms(feed_rooms, 1), _ROOM_AUDIO_S)
    return {
        "count": room_count,
        "real_time_factor": factor,
        "keeps_up": factor <= _MAX_LOAD,
        "estimated_max_count": math.floor(room_count * _MAX_LOAD / factor),
    }


def _print_report(report: dict[str, Any]) -> None:
    print_table(
        [
            {
                "stage": name,
                f"ms for {CLIP_S} s": ms,
                "95th percentile": report["stages_p95_ms"][name],
            }
            for name, ms in report["stages_ms"].items()
        ]
    )
    print()
    print_table(
        [
            {
                "call": name,
                "seconds": float(row["audio_s"]),
                "ms": row[f"{name}_ms"],
                "real-time factor": f"{row[f'{name}_real_time_factor']:.5f}",
            }
            for name in ("predict", "stream")
            for row in report["lengths"]
            if f"{name}_ms" in row
        ]
    )
    print(f"\nprocessor: {report['board'] or report['processor']}")
    if (instructions := report["int8_instructions"]) is not None:
        print(f"int8 dot products: {', '.join(instructions) or 'none'}")
    if rooms := report["rooms"]:
        print(f"rooms with continuous speech: {rooms['count']}")
        print(f"their real-time factor: {rooms['real_time_factor']:.5f}")
        verdict = "yes" if rooms["keeps_up"] else "no"
        print(
            f"keeps up: {verdict} (estimated maximum of such rooms: {rooms['estimated_max_count']})"
        )
    if report["end_temperature_c"] is not None:
        print(f"temperature: {report['start_temperature_c']} to {report['end_temperature_c']} C")
    for period, conditions in (report["throttling"] or {}).items():
        print(f"throttling {period}: {', '.join(conditions) or 'none'}".replace("_", " "))
    if report["peak_memory_mb"]:
        print(f"peak memory: {report['peak_memory_mb']} MB")


def _compute_p95(times_ms: list[float]) -> float:
    return round(float(np.percentile(times_ms, 95)), 3)


def _compute_real_time_factor(time_ms: float, audio_s: float) -> float:
    return round(time_ms / (1000 * audio_s), 6)


def _parse_length_s(text: str) -> float:
    min_s, max_s = _LENGTH_RANGE_S
    try:
        if min_s <= (length_s := float(text)) <= max_s:
            return length_s
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected seconds from {min_s} to {max_s}, not {text!r}")


def _parse_room_count(text: str) -> int:
    if (room_count := parse_positive_int(text)) > _MAX_ROOMS:
        raise argparse.ArgumentTypeError(f"expected at most {_MAX_ROOMS} rooms, not {room_count}")
    return room_count


def _read_peak_memory_mb() -> float | None:
    if sys.platform == "win32":
        return None
    import resource

    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit_bytes / 1e6, 1)
