"""`predict` on 3 s of speech against openSMILE's eGeMAPS features, in one run of about a minute.

Run it on an idle machine, with no thread variables set. It writes results/speed.json and its table.
"""

from functools import partial
from typing import Any

import numpy as np
import opensmile
from ai_edge_litert.interpreter import Interpreter
from doc_tables import write_table
from results_file import save
from setups import (
    SETUP_TITLES,
    SETUPS,
    WITH_VOICES,
    Call,
    create_recognizer,
    load_example_speech,
    measure_cpu_ms,
)

from edge_ser import Recognizer
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.commands.bench import build_stage_calls, load_example_clip, measure_median_ms
from edge_ser.inference.interpreter import count_usable_threads
from edge_ser.inference.model_file import ModelFile
from edge_ser.inference.stages import FEATURES, VOICE

_PAUSE_S = 0.5
_TITLES = {
    "warm_ms": "`predict`, warm (ms)",
    "warm_egemaps_ms": "eGeMAPS, warm (ms)",
    "warm_speedup": "**Times as fast as eGeMAPS, warm**",
    "cold_ms": "`predict`, cold (ms)",
    "cold_egemaps_ms": "eGeMAPS, cold (ms)",
    "cold_speedup": "**Times as fast as eGeMAPS, cold**",
    "cold_all_cores_ms": "`predict`, cold, on all cores (ms of wall time)",
    "lower_bound_ratio": "`predict` as a multiple of its FFTs and interpreter calls alone",
    "front_end_ms": "The FCNN's front end (ms)",
    "network_ms": "The FCNN (ms)",
    "stem_and_heads_ms": "The stem and the heads (ms)",
    "resample_48_khz_ms": "Resampling from 48 kHz adds (ms)",
    "10_s_against_1_s": "Time for 10 s as a multiple of that for 1 s",
    "60_s_against_6_s": "Time for 60 s as a multiple of that for 6 s",
    "enroll_ms": "`enroll` on a minute of speech (ms)",
}


def build_lower_bound_call(recognizer: Recognizer, samples: Floats) -> Call:
    """Return a call that runs only the FFTs and the interpreter invocations of `predict`."""
    model = recognizer.model
    file, front_end = ModelFile.from_bytes(model.path.read_bytes()), model.front_end
    frame_count = front_end.count_frames(len(samples))
    frames = [np.resize(samples, (2 * frame_count, front_end.window_samples))]  # MGD's is a second.
    interpreters = [_create_interpreter(file.network, frame_count)]
    for name, stage in model.metadata.stages.items():
        if stage.front_end:
            frame_count = len(stage.compute_features(samples))
            frames.append(np.resize(samples, (frame_count, stage.front_end.window_samples)))
            step_count = frame_count // stage.stride_frames
        if name != VOICE or recognizer.voices:
            length = frame_count if stage.input == FEATURES else step_count
            interpreters.append(_create_interpreter(file.stages[name], length))
    return lambda: (
        [np.fft.rfft(batch, norm="forward") for batch in frames],
        [interpreter.invoke() for interpreter in interpreters],
    )


def _create_interpreter(flatbuffer: bytes, length: int) -> Interpreter:
    interpreter = Interpreter(model_content=flatbuffer, num_threads=1)
    (details,) = interpreter.get_input_details()
    interpreter.resize_tensor_input(details["index"], (1, length, *details["shape"][2:]))
    interpreter.allocate_tensors()
    return interpreter


def measure_tenfold_length(recognizer: Recognizer, part_s: int) -> float:
    """Return the time for a recording, as a multiple of the mean time for each of its ten parts.

    The parts differ in length, as a user's clips do, so the interpreter is resized for each.
    """
    recording = load_example_clip(10 * part_s)
    ends = (np.arange(1, 10) + np.arange(1, 10) % 2 / 10) * part_s * SAMPLE_RATE_HZ
    parts = np.split(recording, ends.astype(int))
    calls: dict[str, Call] = {
        "recording": partial(recognizer.predict, recording, SAMPLE_RATE_HZ),
        "parts": lambda: [recognizer.predict(part, SAMPLE_RATE_HZ) for part in parts],
    }
    times_ms = measure_cpu_ms(calls, round_count=3)
    return round(10 * times_ms["recording"] / times_ms["parts"], 1)


def measure_setup(setup: str) -> dict[str, Any]:
    recognizer, samples = create_recognizer(setup), load_example_clip()
    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)
    calls = build_stage_calls(recognizer)
    rivals: dict[str, Call] = {
        "predict": calls["predict"],
        "egemaps": partial(smile.process_signal, samples, SAMPLE_RATE_HZ),
    }
    metrics: dict[str, Any] = {"model": recognizer.model.id}
    for pace, times_ms in {
        "warm": measure_cpu_ms(rivals, round_count=4, repeats=8),
        "cold": measure_cpu_ms(rivals, round_count=9, pause_s=_PAUSE_S),
    }.items():
        metrics |= {
            f"{pace}_ms": round(times_ms["predict"], 2),
            f"{pace}_egemaps_ms": round(times_ms["egemaps"], 1),
            f"{pace}_speedup": round(times_ms["egemaps"] / times_ms["predict"], 1),
        }
    del calls["stream"]
    calls["lower_bound"] = build_lower_bound_call(recognizer, samples)
    times_ms = measure_cpu_ms(calls, round_count=3, repeats=5)
    metrics["lower_bound_ratio"] = round(times_ms.pop("predict") / times_ms["lower_bound"], 2)
    metrics |= {f"{name}_ms": round(time_ms, 2) for name, time_ms in times_ms.items()}
    for part_s in 1, 6:
        metrics[f"{10 * part_s}_s_against_{part_s}_s"] = measure_tenfold_length(recognizer, part_s)
    if recognizer.model.stages:
        predict = build_stage_calls(create_recognizer(setup, count_usable_threads()))["predict"]
        metrics["cold_all_cores_ms"] = round(measure_median_ms(predict, 7, _PAUSE_S), 2)
        metrics["thread_count"] = count_usable_threads()
    if setup == WITH_VOICES:
        enroll = partial(recognizer.enroll, "Ann", load_example_speech(), SAMPLE_RATE_HZ)
        metrics["enroll_ms"] = round(measure_cpu_ms({"enroll": enroll}, round_count=3)["enroll"])
    return metrics


def main() -> None:
    results = {setup: measure_setup(setup) for setup in SETUPS}
    save("speed", results)
    rows = {title: [results[s].get(key) for s in SETUPS] for key, title in _TITLES.items()}
    write_table("speed", ["For 3 s of speech", *SETUP_TITLES], rows)


if __name__ == "__main__":
    main()
