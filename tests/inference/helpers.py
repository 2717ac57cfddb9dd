"""Helpers that the inference tests share."""

import numpy as np


def stream_chunks(recognizer, chunks, rate_hz=16_000, sounds=False):
    """Feed the chunks to a new stream, flush it, and return all its events."""
    stream = recognizer.stream(rate_hz, sounds)
    return [event for chunk in chunks for event in stream.feed(chunk)] + stream.flush()


def join_clips(clips, pause_s=0.8):
    """Concatenate 16 kHz clips, with a pause after each."""
    return np.concatenate([np.pad(clip, (0, int(pause_s * 16_000))) for clip in clips])
