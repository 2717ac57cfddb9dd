"""How many right labels survive a quieter talker who never stops, in a stream.

RAVDESS's emotional test clips come one every 10 s, over LibriSpeech's test readers. It writes
results/background-talk.json.
"""

import numpy as np
from held_out import find_main_event, parse_benchmark_arguments, read_test_clips, stream_samples
from numpy.random import Generator
from results_file import save

from edge_ser import Recognizer, audio
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.audio.activity import trim_silence
from edge_ser.data import Clip

SLOT_S, ONSET_S = 10, 3
LEVEL = 0.05  # The RMS of the talker in front.
BELOW_DB = 10


def read_normalized(clip: Clip) -> Floats:
    speech = trim_silence(audio.read_audio(clip.path))
    return speech * (LEVEL / speech.std())


def measure_survival(
    recognizer: Recognizer, clips: list[Clip], readings: list[Clip], rng: Generator
) -> dict[str, float]:
    """Stream the clips alone and over the readings, and compare the labels."""
    foreground, spans_s = np.zeros(len(clips) * SLOT_S * SAMPLE_RATE_HZ, np.float32), []
    for index, speech in enumerate(map(read_normalized, clips)):
        start_s = index * SLOT_S + ONSET_S
        foreground[start_s * SAMPLE_RATE_HZ :][: len(speech)] = speech
        spans_s.append((start_s, start_s + len(speech) / SAMPLE_RATE_HZ))
    pieces: list[Floats] = []
    while sum(map(len, pieces)) < len(foreground):
        pieces.append(read_normalized(readings[rng.integers(len(readings))]))
    background = np.concatenate(pieces)[: len(foreground)] * 10 ** (-BELOW_DB / 20)

    def check_labels(samples: Floats) -> np.ndarray:
        events = stream_samples(recognizer, samples)
        main_events = (find_main_event(events, *span_s) for span_s in spans_s)
        return np.array(
            [bool(e and e.label == c.label) for e, c in zip(main_events, clips, strict=True)]
        )

    alone, over_talk = check_labels(foreground), check_labels(foreground + background)
    return {
        "clips": len(clips),
        "right_alone": int(alone.sum()),
        "right_over_talk": int(over_talk.sum()),
        "percent_surviving": round(100 * float(over_talk[alone].mean()), 1),
    }


def main() -> None:
    recognizer, corpora = parse_benchmark_arguments(__doc__)
    acted, readings = read_test_clips(corpora, "ravdess"), read_test_clips(corpora, "LibriSpeech")
    emotional = [clip for clip in acted if clip.label in set(recognizer.labels) - {"neutral"}]
    results = measure_survival(recognizer, emotional, readings, np.random.default_rng(0))
    save("background-talk", {"model": recognizer.model.id, **results})


if __name__ == "__main__":
    main()
