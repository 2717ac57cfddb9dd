"""Analysis of a recording in two passes: find the turns, and then classify each one."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edge_ser import audio
from edge_ser.analysis.finder import SegmentFinder
from edge_ser.analysis.readers import parse_segments, read_segments
from edge_ser.analysis.result import Analysis
from edge_ser.analysis.spans import STEP_SAMPLES, Mask
from edge_ser.analysis.spool import Spool, spool_blocks
from edge_ser.analysis.turn import Segment, Turn
from edge_ser.audio import SAMPLE_RATE_HZ, AnyPath, Floats, Recording
from edge_ser.errors import EdgeSerError
from edge_ser.inference.calibration import Calibration
from edge_ser.inference.model import Model
from edge_ser.inference.postprocessor import Postprocessor
from edge_ser.inference.prediction import NO_SPEECH
from edge_ser.inference.recording import classify_recording
from edge_ser.inference.voices.voice import Voice

MAX_SPEAKERS = 20
_MIN_WINDOW_S, _MIN_HOP_S = 0.5, 0.05
_FIRST_PASS_FRACTION = 0.15  # Of the time, for progress reports.
_BLOCK_SAMPLES = 12 * SAMPLE_RATE_HZ


def analyze_recording(
    model: Model,
    calibration: Calibration | None,
    voices: Sequence[Voice],
    recording: Recording | ArrayLike,
    rate_hz: float | None = None,
    *,
    speakers: int | None = None,
    by_channel: bool = False,
    turns: AnyPath | Iterable[Sequence[Any]] | None = None,
    window_s: float | None = None,
    hop_s: float | None = None,
    embeddings: bool = True,
    on_progress: Callable[[float], None] | None = None,
) -> Analysis:
    """Find who spoke when in a recording, and with which emotion.

    Args:
        model: It needs a voice head to tell speakers apart within one channel.
        calibration: The household's, for speakers without one of their own.
        voices: The enrolled voices, whose names and calibrations matching speakers get.
        recording: A path, an open file or its bytes; or with `rate_hz`, samples shaped `(n,)` or
            `(n, channels)`.
        rate_hz: The sample rate of an array.
        speakers: The number of speakers, from 1 to `MAX_SPEAKERS`. None estimates it.
        by_channel: Whether each channel of each audio track is one speaker.
        turns: The segments to classify: a CSV, RTTM, TextGrid or Audacity label file, or
            `(start_s, end_s)` or `(start_s, end_s, speaker)` tuples.
        window_s: The length of fixed windows to classify instead of turns.
        hop_s: The time between the windows' starts; by default `window_s`.
        embeddings: Whether each turn gets its emotion embedding.
        on_progress: Called with the fraction of the work that is complete.

    Raises:
        EdgeSerError: The recording or `turns` is unreadable, or the arguments conflict.
    """
    _validate_options(speakers, by_channel, turns is not None, window_s, hop_s)
    path = Path(os.fsdecode(recording)) if isinstance(recording, str | os.PathLike) else None
    segments = None
    if isinstance(turns, str | os.PathLike):
        segments = read_segments(Path(turns), path)
    elif turns is not None:
        segments = parse_segments(turns)
    report = on_progress or (lambda fraction: None)
    postprocessor = Postprocessor(model, calibration, voices)
    with spool_blocks(_open_blocks(recording, rate_hz, by_channel)) as spool:
        finder = SegmentFinder(
            model, voices, spool, speakers, by_channel, lambda f: report(_FIRST_PASS_FRACTION * f)
        )
        if segments is not None:
            segments = finder.attribute_segments(_clip_segments(segments, spool.duration_s))
        elif window_s:
            segments = finder.find_windows(window_s, hop_s or window_s)
        else:
            segments = finder.find_turns()
        segments.sort(key=lambda segment: (segment.start_s, segment.channel))
        total_s, completed_s = sum(segment.end_s - segment.start_s for segment in segments), 0.0
        results = []
        for segment in segments:
            mask = None if finder.channel_masks is None else finder.channel_masks[segment.channel]
            turn = _classify_segment(postprocessor, spool, segment, mask, embeddings)
            # A detected turn in which the stem finds neither speech nor a sound is a false alarm.
            if turns is not None or window_s or turn.label != NO_SPEECH or turn.sound:
                results.append(turn)
            completed_s += segment.end_s - segment.start_s
            report(1 - (1 - _FIRST_PASS_FRACTION) * (1 - completed_s / total_s))
    metadata = model.metadata
    scales = dict(zip(metadata.attributes, metadata.attribute_scales, strict=True))
    return Analysis(results, spool.duration_s, metadata.labels, scales, path)


def _validate_options(
    speakers: object, by_channel: bool, has_turns: bool, window_s: object, hop_s: object
) -> None:
    if speakers is not None and not (
        isinstance(speakers, Integral) and 1 <= int(speakers) <= MAX_SPEAKERS
    ):
        raise EdgeSerError(f"speakers must be from 1 to {MAX_SPEAKERS}, not {speakers!r:.40}")
    for name, value, minimum in ("window", window_s, _MIN_WINDOW_S), ("hop", hop_s, _MIN_HOP_S):
        if value is not None and not (
            isinstance(value, Real) and minimum <= float(value) < math.inf
        ):
            raise EdgeSerError(f"the {name} must be at least {minimum} s, not {value!r:.40}")
    if hop_s and not window_s:
        raise EdgeSerError(f"a hop of {hop_s} s needs a window; give both")
    if has_turns and (window_s or by_channel):
        raise EdgeSerError("turns can't be combined with a window or with analysis by channel")
    if by_channel and speakers:
        raise EdgeSerError(f"each channel is one speaker, so leave out speakers={speakers}")


def _open_blocks(recording: Any, rate_hz: float | None, by_channel: bool) -> Iterator[Floats]:
    if rate_hz is not None:
        iter_array = audio.iter_array_channels if by_channel else audio.iter_array_blocks
        return iter_array(recording, rate_hz)
    if isinstance(recording, np.ndarray | list):
        raise EdgeSerError("an array of samples needs its rate_hz")
    return (audio.iter_file_channels if by_channel else audio.iter_file_blocks)(recording)


def _clip_segments(segments: list[Segment], duration_s: float) -> list[Segment]:
    for segment in segments:
        if round(segment.start_s, 3) >= round(duration_s, 3):
            raise EdgeSerError(
                f"a turn starts at {segment.start_s:g} s, but the recording lasts {duration_s:g} "
                "s; check that the times are seconds in this recording"
            )
    return [segment._replace(end_s=min(segment.end_s, duration_s)) for segment in segments]


def _classify_segment(
    postprocessor: Postprocessor,
    spool: Spool,
    segment: Segment,
    mask: Mask | None,
    with_embedding: bool,
) -> Turn:
    """Classify a segment of any length in constant memory, silencing the steps outside `mask`."""
    start, stop = (round(time_s * SAMPLE_RATE_HZ) for time_s in (segment.start_s, segment.end_s))
    energy = 0.0

    def iter_blocks() -> Iterator[Floats]:
        nonlocal energy
        for first in range(start, stop, _BLOCK_SAMPLES):
            block = spool.read(first, min(first + _BLOCK_SAMPLES, stop), segment.channel)
            if mask is not None:
                block *= mask[np.arange(first, first + len(block)) // STEP_SAMPLES]
            energy += float(block.var()) * len(block)
            yield block

    prediction, embedding = classify_recording(
        postprocessor, iter_blocks(), segment.speaker, with_embedding
    )
    return Turn(
        **vars(replace(prediction, speaker=segment.speaker)),
        start_s=round(segment.start_s, 3),
        end_s=round(segment.end_s, 3),
        level_dbfs=round(10 * math.log10(energy / max(1, stop - start) + 1e-20), 1),
        embedding=embedding,
    )
