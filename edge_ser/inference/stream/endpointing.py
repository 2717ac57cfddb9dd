"""Endpointing: deciding when an utterance could have ended, so that the segmenter must run.

Those moments depend only on the audio, so chunk sizes change no result.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from edge_ser.audio import SAMPLE_RATE_HZ, Converter, Floats, as_floats
from edge_ser.audio.activity import STEP_SAMPLES
from edge_ser.errors import EdgeSerError
from edge_ser.inference.stream.segment import Segment
from edge_ser.inference.stream.segmentation import MAX_UTTERANCE_S, PAUSE_S, Segmenter

_MIN_INTERVAL_S = 0.08
_IDLE_INTERVAL_S = 0.9  # A word that starts in this interval still has its event within a second.

_ENERGY_PAUSE_S = 0.8  # Longer than `PAUSE_S`, because a word's power decays before it ends.
_MIN_ACTIVE_STEPS = 4  # Fewer are a click.
_ONSET_STEPS = 10  # The last steps may be the onset of a word that the VAD has not detected yet.
_FLOOR_RATIO, _BACKGROUND_RATIO, _PEAK_RATIO = 100, 30, 30
_BACKGROUND_DECAY = 0.9  # Per call, so that intermittent noise stays in the estimate.


class EnergyEndpointer:
    """Detects continuing speech by its power, at far less cost than the network.

    A step of 20 ms is active if its power exceeds 100 × floor, 30 × background and peak / 30.
    In noise few steps are, so the network decides.
    """

    def __init__(self) -> None:
        self._background = 0.0
        self._last_powers: list[float] = []
        self._floor, self._peak = math.inf, 0.0

    def estimate_delay_s(self, samples: Floats) -> float:
        """Take the next 16 kHz samples; return the earliest end of a pause after them, or 0."""
        steps = samples[len(samples) % STEP_SAMPLES :].reshape(-1, STEP_SAMPLES)
        powers = self._last_powers = np.einsum("ij,ij->i", steps, steps).tolist()
        self._floor, self._peak = min([self._floor, *powers]), max([self._peak, *powers])
        self._background *= _BACKGROUND_DECAY
        threshold = max(
            _FLOOR_RATIO * self._floor,
            _BACKGROUND_RATIO * self._background,
            self._peak / _PEAK_RATIO,
        )
        active_ages = [age for age, power in enumerate(reversed(powers)) if power > threshold]
        if len(active_ages) < _MIN_ACTIVE_STEPS:
            return 0
        return max(0, _ENERGY_PAUSE_S - active_ages[0] * STEP_SAMPLES / SAMPLE_RATE_HZ)

    def update_background(self) -> None:
        """Count the last samples as background noise. Call it when the VAD finds no speech."""
        self._background = max([self._background, *self._last_powers[:-_ONSET_STEPS]])
        self._floor, self._peak = math.inf, 0.0


class Endpointer:
    """Buffers and resamples chunks, and runs a segmenter whenever an utterance could have ended.

    Args:
        segmenter: A new one, which nothing else uses.
        rate_hz: The sample rate of the chunks.

    Raises:
        EdgeSerError: `rate_hz` is out of range.
    """

    def __init__(self, segmenter: Segmenter, rate_hz: float) -> None:
        self._segmenter, self._rate_hz = segmenter, rate_hz
        self._fed_sample_count = 0
        self._reset()

    @property
    def due_s(self) -> float:
        """The seconds of audio that must still be fed before a segment can come."""
        return self._due_sample_count / self._rate_hz

    def feed(self, chunk: ArrayLike) -> Iterator[Segment]:
        """Take the next samples, shaped `(n,)` or `(n, channels)`; yield the segments that ended.

        The chunk is processed lazily, so exhaust the iterator before the next call.

        Raises:
            EdgeSerError: The samples are invalid, or their channel count changed.
        """
        samples = as_floats(chunk)
        if not len(samples):
            return
        if self._chunks and samples.shape[1:] != self._chunks[0].shape[1:]:
            raise EdgeSerError(
                f"the number of channels changed: a chunk shaped {samples.shape} follows one "
                f"shaped {self._chunks[0].shape}; flush the stream first"
            )
        self._fed_sample_count += len(samples)
        while len(samples) >= self._due_sample_count:
            self._chunks.append(samples[: self._due_sample_count])
            samples = samples[self._due_sample_count :]
            yield from self._check_endpoint()
        self._chunks.append(samples.copy())  # The caller may reuse its buffer.
        self._due_sample_count -= len(samples)

    def flush(self) -> list[Segment]:
        """Return the unfinished segments. It can be fed again, and its clock continues."""
        segments = []
        if self._chunks:
            self._convert_chunks(is_final=True)
            segments = self._segmenter.process(np.concatenate(self._blocks), is_final=True)
        self._reset()
        self._segmenter.reset(self._fed_sample_count / self._rate_hz)
        return segments

    def _reset(self) -> None:
        self._converter = Converter(self._rate_hz)
        self._energy = EnergyEndpointer()
        self._chunks: list[Floats] = []  # As they were fed.
        self._blocks: list[Floats] = []  # At 16 kHz, and not yet passed to the segmenter.
        self._has_segmenter_run = False
        self._schedule_check(PAUSE_S)

    def _schedule_check(self, delay_s: float) -> None:
        self._due_sample_count = round(max(delay_s, _MIN_INTERVAL_S) * self._rate_hz)

    def _convert_chunks(self, is_final: bool) -> None:
        self._blocks.append(self._converter.convert(np.concatenate(self._chunks), is_final))
        self._chunks.clear()

    def _check_endpoint(self) -> list[Segment]:
        self._convert_chunks(is_final=False)
        open_s = self._segmenter.uncommitted_s + sum(map(len, self._blocks)) / SAMPLE_RATE_HZ
        delay_s = self._energy.estimate_delay_s(self._blocks[-1])
        # Never defer the first inference: it initializes the background-noise estimate.
        if delay_s and self._has_segmenter_run and open_s < MAX_UTTERANCE_S + PAUSE_S:
            self._schedule_check(delay_s)
            return []
        segments = self._segmenter.process(np.concatenate(self._blocks))
        self._blocks.clear()
        self._has_segmenter_run = True
        if (silence_s := self._segmenter.trailing_silence_s) is None:
            self._energy.update_background()
            self._schedule_check(_IDLE_INTERVAL_S)
        else:
            self._schedule_check(PAUSE_S - silence_s)
        return segments


def segment_recording(segmenter: Segmenter, blocks: Iterable[Floats]) -> Iterator[Segment]:
    """Yield the segments of a recording's 16 kHz mono blocks, as a stream finds them."""
    endpointer = Endpointer(segmenter, SAMPLE_RATE_HZ)
    for block in blocks:
        yield from endpointer.feed(block)
    yield from endpointer.flush()
