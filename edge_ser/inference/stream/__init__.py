"""Audio in chunks to an event per utterance: endpointing, segmentation and classification."""

from edge_ser.inference.stream.changes import find_speaker_change
from edge_ser.inference.stream.classification import classify_segment
from edge_ser.inference.stream.endpointing import Endpointer, segment_recording
from edge_ser.inference.stream.segment import Segment
from edge_ser.inference.stream.segmentation import Segmenter
from edge_ser.inference.stream.stream import Stream

__all__ = [
    "Endpointer",
    "Segment",
    "Segmenter",
    "Stream",
    "classify_segment",
    "find_speaker_change",
    "segment_recording",
]
