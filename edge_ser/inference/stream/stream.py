"""The stream that `Recognizer.stream` opens."""

from numpy.typing import ArrayLike

from edge_ser.inference.postprocessor import Postprocessor
from edge_ser.inference.prediction import Event
from edge_ser.inference.stream.classification import classify_segment
from edge_ser.inference.stream.endpointing import Endpointer
from edge_ser.inference.stream.segment import Segment
from edge_ser.inference.stream.segmentation import Segmenter


class Stream:
    """Takes audio in chunks, and gives an event per utterance. Use it from one thread at a time.

    Args:
        postprocessor: It gives the model, and holds this stream's recent turns.
        rate_hz: The sample rate of the chunks.
        with_sounds: Whether a vocal sound without speech gives an event too.

    Raises:
        EdgeSerError: The model does not detect speech, or `rate_hz` is out of range.
    """

    def __init__(self, postprocessor: Postprocessor, rate_hz: float, with_sounds: bool) -> None:
        self._segmenter = Segmenter(
            postprocessor.model,
            with_voice=postprocessor.needs_voice,
            with_sounds=with_sounds,
            identifier=postprocessor.identifier,
        )
        self._endpointer = Endpointer(self._segmenter, rate_hz)
        self._postprocessor = postprocessor

    @property
    def due_s(self) -> float:
        """The seconds of audio that must still be fed before an event can come."""
        return self._endpointer.due_s

    @property
    def committed_s(self) -> float:
        """The time before which no later event can start."""
        return self._segmenter.committed_s

    def feed(self, chunk: ArrayLike) -> list[Event]:
        """Take the next samples, shaped `(n,)` or `(n, channels)`; return the events that ended.

        Raises:
            EdgeSerError: The samples are invalid, or their channel count changed. The chunk is
                then ignored, and the stream remains usable.
        """
        return [classify_segment(self._postprocessor, s) for s in self._endpointer.feed(chunk)]

    def flush(self) -> list[Event]:
        """Return the unfinished events. The stream can be fed again, and its clock continues."""
        return [classify_segment(self._postprocessor, s) for s in self._endpointer.flush()]

    def feed_segments(self, chunk: ArrayLike) -> list[tuple[Event, Segment]]:
        """Like `feed`, but pair each event with its segment, which holds its samples."""
        return [(classify_segment(self._postprocessor, s), s) for s in self._endpointer.feed(chunk)]

    def flush_segments(self) -> list[tuple[Event, Segment]]:
        """Like `flush`, but pair each event with its segment."""
        return [(classify_segment(self._postprocessor, s), s) for s in self._endpointer.flush()]
