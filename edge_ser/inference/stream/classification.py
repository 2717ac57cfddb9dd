"""Classification: a segment's emotion, speaker, sound and level."""

from edge_ser.inference.calibration.neutral_speech import compute_held_note_share
from edge_ser.inference.postprocessor import Postprocessor
from edge_ser.inference.prediction import NO_SPEECH, Event, compute_level_dbfs
from edge_ser.inference.stream.segment import Segment
from edge_ser.inference.voices.embedding import EmbeddedEvent


def classify_segment(postprocessor: Postprocessor, segment: Segment) -> Event:
    """Convert a segment to an event, and add it to the speaker identifier's recent turns.

    Returns:
        An `EmbeddedEvent` for an utterance if `postprocessor.keep_embeddings`, else an `Event`.
    """
    prediction, embedding = postprocessor.postprocess([segment.outputs])
    has_speech = prediction.label != NO_SPEECH
    event = Event(
        **vars(prediction),
        start_s=segment.start_s,
        end_s=segment.end_s,
        level_dbfs=compute_level_dbfs(segment.samples),
        held_note_share=compute_held_note_share(segment.samples) if has_speech else 0.0,
    )
    if embedding is None:
        return event
    if postprocessor.identifier:
        postprocessor.identifier.add_turn(embedding, event.end_s)
    if postprocessor.keep_embeddings:
        return EmbeddedEvent(**vars(event), embedding=embedding)
    return event
