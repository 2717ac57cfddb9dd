"""A stream's CPU time against `predict`'s, and the delay of its events, on test speakers.

It takes about a minute, and writes results/streaming.json and its tables.
"""

from typing import Any

import numpy as np
import soxr
from doc_tables import write_table
from held_out import parse_benchmark_arguments, read_test_clips
from results_file import save
from setups import SETUP_TITLES, SETUPS, Call, create_recognizer, measure_cpu_ms

from edge_ser import Recognizer
from edge_ser.audio import SAMPLE_RATE_HZ, Floats, read_audio
from edge_ser.audio.activity import trim_silence
from edge_ser.commands.bench import build_stream_call
from edge_ser.evaluation import noise
from edge_ser.evaluation.evaluator import load_noise_sources

_TIMED_UTTERANCES, _DELAY_UTTERANCES, _PASSAGES = 20, 120, 8
_DELAY_SNRS_DB = 40, 10, 0
_TITLES = {
    "utterances": "Acted utterances, a stream for each",
    "utterances_10_ms_chunks": "The same in chunks of 10 ms",
    "utterances_48_khz": "The same at 48 kHz",
    "utterances_10_db": "The same in noise at 10 dB",
    "utterances_joined": "Those utterances as one recording",
    "reading": "Audiobook passages as one recording",
}


def measure_cpu_ratio(
    recognizer: Recognizer,
    recordings: list[Floats],
    rate_hz: int = SAMPLE_RATE_HZ,
    chunk_s: float = 0.032,
) -> float:
    """Return the CPU time of a stream for each recording, as a multiple of `predict`'s."""
    sounds = bool(recognizer.voices)
    streams = [build_stream_call(recognizer, r, rate_hz, chunk_s, sounds) for r in recordings]
    calls: dict[str, Call] = {
        "predict": lambda: [recognizer.predict(recording, rate_hz) for recording in recordings],
        "stream": lambda: [feed_chunks() for feed_chunks in streams],
    }
    times_ms = measure_cpu_ms(calls, round_count=3)
    return round(times_ms["stream"] / times_ms["predict"], 2)


def measure_tenfold_length(recognizer: Recognizer, samples: Floats) -> float:
    """Return a stream's CPU time for ten repeats of the samples, as a multiple of that for one."""
    calls = {
        name: build_stream_call(recognizer, recording, SAMPLE_RATE_HZ, sounds=True)
        for name, recording in {"long": np.tile(samples, 10), "short": samples}.items()
    }
    times_ms = measure_cpu_ms(calls, round_count=3)
    return round(times_ms["long"] / times_ms["short"], 1)


def measure_delays(recognizer: Recognizer, scenes: list[Floats]) -> dict[str, float]:
    """Summarize the audio time from each utterance's end to its event, in chunks of 10 ms."""
    delays_s: list[float] = []
    for scene in scenes:
        stream = recognizer.stream(SAMPLE_RATE_HZ)
        for end in range(160, len(scene) + 1, 160):
            events = stream.feed(scene[end - 160 : end])
            delays_s += (end / SAMPLE_RATE_HZ - event.end_s for event in events)
    return {
        "median_s": round(float(np.median(delays_s)), 2),
        "percent_within_1_s": round(100 * float(np.mean(np.array(delays_s) <= 1)), 1),
        "max_s": round(max(delays_s), 2),
    }


def main() -> None:
    default_recognizer, corpora = parse_benchmark_arguments(__doc__)
    rng = np.random.default_rng(0)

    def sample_recordings(count: int, *names: str) -> list[Floats]:
        clips = read_test_clips(corpora, *names)
        return [read_audio(clips[index].path) for index in rng.permutation(len(clips))[:count]]

    sources = [
        s for kind, s in load_noise_sources(corpora / "noise/test").items() if kind != "babble"
    ]

    def add_noise(recordings: list[Floats], snr_db: float) -> list[Floats]:
        return [
            noise.mix(recording, sources[index % len(sources)](len(recording), rng), snr_db)
            for index, recording in enumerate(recordings)
        ]

    by_corpus = [sample_recordings(_DELAY_UTTERANCES // 2, name) for name in ("emodb", "ravdess")]
    acted = [recording for pair in zip(*by_corpus, strict=True) for recording in pair]
    timed, reading = acted[:_TIMED_UTTERANCES], sample_recordings(_PASSAGES, "LibriSpeech")
    cases: dict[str, tuple[Any, ...]] = {
        "utterances": (timed,),
        "utterances_10_ms_chunks": (timed, SAMPLE_RATE_HZ, 0.01),
        "utterances_48_khz": ([soxr.resample(r, SAMPLE_RATE_HZ, 48_000) for r in timed], 48_000),
        "utterances_10_db": (add_noise(timed, 10),),
        "utterances_joined": ([np.concatenate(timed)],),
        "reading": ([np.concatenate(reading)],),
    }
    results: dict[str, Any] = {}
    for setup in SETUPS:
        recognizer = create_recognizer(setup)
        results[setup] = {
            "model": recognizer.model.id,
            **{name: measure_cpu_ratio(recognizer, *case) for name, case in cases.items()},
            "tenfold_length": measure_tenfold_length(recognizer, np.concatenate(reading[:2])),
        }
    padded = [np.pad(trim_silence(recording), 3 * SAMPLE_RATE_HZ) for recording in acted]
    delays = {
        f"{snr_db} dB": measure_delays(default_recognizer, add_noise(padded, snr_db))
        for snr_db in _DELAY_SNRS_DB
    }
    save("streaming", results | {"delays": delays})
    titles = _TITLES | {"tenfold_length": "Ten times the audio, against the stream's own time"}
    write_table(
        "streaming",
        ["CPU time as a multiple of `predict`'s", *SETUP_TITLES],
        {title: [results[setup][key] for setup in SETUPS] for key, title in titles.items()},
    )
    write_table(
        "delays",
        ["SNR", "Median delay (s)", "Within 1 s (%)", "Longest delay (s)"],
        {snr: metrics.values() for snr, metrics in delays.items()},
    )


if __name__ == "__main__":
    main()
