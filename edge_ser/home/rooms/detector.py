"""From a source's blocks to timed events. Live rooms and replays both use it."""

import dataclasses
from typing import NamedTuple

from edge_ser import Event, Recognizer
from edge_ser.audio import Floats
from edge_ser.home.rooms.sample_clock import SampleClock
from edge_ser.home.sources.protocol import AudioBlock
from edge_ser.inference.stream import Segment


class Detection(NamedTuple):
    event: Event
    samples: Floats  # The event's audio, as 16 kHz mono.


class EventDetector:
    """Feeds one continuous run of blocks to a stream, and times the events by sample count.

    Args:
        first_block: The run's first block. It only anchors the times; pass it to `process` too.
        time_origin_s: The uptime from which the times count. A recording's count from its start.
    """

    def __init__(
        self, recognizer: Recognizer, rate_hz: float, first_block: AudioBlock, time_origin_s: float
    ) -> None:
        self._rate_hz, self._time_origin_s = rate_hz, time_origin_s
        self.position_s = self._stream_start_s = first_block.start_sample / rate_hz
        self._stream = recognizer.stream(rate_hz, sounds=True)
        self.clock = SampleClock(0.0)
        if first_block.arrival_s is not None:
            end_s = self.position_s + len(first_block.samples) / rate_hz
            self.clock.origin_s = first_block.arrival_s - time_origin_s - end_s
        self.lost_s = 0.0  # The loss that the latest block revealed.

    @property
    def due_s(self) -> float:
        """Seconds of audio that are needed before an event can end."""
        return self._stream.due_s

    @property
    def end_s(self) -> float:
        """The time of the latest sample."""
        return self.clock.origin_s + self.position_s

    @property
    def committed_s(self) -> float:
        """The time before which no later event can start."""
        return self.clock.origin_s + self._stream_start_s + self._stream.committed_s

    def process(self, block: AudioBlock) -> list[Detection]:
        """Return the utterances and sounds that ended in `block`."""
        duration_s = len(block.samples) / self._rate_hz
        self.position_s = block.start_sample / self._rate_hz + duration_s
        if block.arrival_s is not None:
            arrival_s = block.arrival_s - self._time_origin_s
            self.lost_s = self.clock.update(self.position_s, duration_s, arrival_s)
        return self._make_detections(self._stream.feed_segments(block.samples))

    def flush(self) -> list[Detection]:
        """End the utterance in progress."""
        return self._make_detections(self._stream.flush_segments())

    def replace_recognizer(self, recognizer: Recognizer) -> None:
        """Use `recognizer` from the next block on. Call `flush` first."""
        self._stream = recognizer.stream(self._rate_hz, sounds=True)
        self._stream_start_s = self.position_s

    def _make_detections(self, results: list[tuple[Event, Segment]]) -> list[Detection]:
        offset_s = self.clock.origin_s + self._stream_start_s
        return [
            Detection(
                dataclasses.replace(
                    event,
                    start_s=round(offset_s + event.start_s, 3),
                    end_s=round(offset_s + event.end_s, 3),
                ),
                segment.samples.copy(),  # The stream reuses its buffer.
            )
            for event, segment in results
        ]
