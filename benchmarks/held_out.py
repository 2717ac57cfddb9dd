"""What the speech benchmarks share: their arguments, the test speakers, and streaming a scene."""

import argparse
from pathlib import Path

import numpy as np

from edge_ser import Event, Recognizer
from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.data import Clip, read_clips
from edge_ser_train.data.splits import is_test_clip
from edge_ser_train.recipe import load_recipe


def parse_benchmark_arguments(description: str | None) -> tuple[Recognizer, Path]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--corpora", type=Path, required=True, help="the directory of the corpora")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    return Recognizer(arguments.model), arguments.corpora


def read_test_clips(corpora: Path, *names: str) -> list[Clip]:
    """Return the clips of the named corpora's test speakers."""
    recipe = load_recipe("shipped-data")
    clips = (clip for name in names for clip in read_clips(corpora / name))
    return [clip for clip in clips if is_test_clip(clip, recipe)]


def stream_samples(recognizer: Recognizer, samples: Floats, sounds: bool = False) -> list[Event]:
    stream = recognizer.stream(SAMPLE_RATE_HZ, sounds=sounds)
    return stream.feed(samples) + stream.flush()


def find_main_event(events: list[Event], start_s: float, end_s: float) -> Event | None:
    """Return the event that overlaps most with a time range, if any."""
    overlaps_s = [min(event.end_s, end_s) - max(event.start_s, start_s) for event in events]
    return events[int(np.argmax(overlaps_s))] if max(overlaps_s, default=0) > 0 else None
