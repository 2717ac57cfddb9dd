"""The stream's parts and the whole-recording functions, used on their own."""

import numpy as np
import pytest

from edge_ser import Recognizer
from edge_ser.inference.postprocessor import Postprocessor
from edge_ser.inference.recording import classify_recording
from edge_ser.inference.stream import Segmenter, classify_segment, segment_recording

from .helpers import join_clips, stream_chunks


@pytest.fixture
def scene(speech):
    return join_clips([speech] * 3, pause_s=1.5)


def test_segment_recording_with_classification_equals_stream(recognizer, scene):
    postprocessor = Postprocessor(recognizer.model)
    segments = list(segment_recording(Segmenter(recognizer.model), np.array_split(scene, 7)))
    events = [classify_segment(postprocessor, segment) for segment in segments]
    assert len(events) == 3
    assert events == stream_chunks(recognizer, [scene])


def test_segment_samples_match_times(recognizer, scene):
    for segment in segment_recording(Segmenter(recognizer.model), [scene]):
        expected = scene[round(segment.start_s * 16_000) :][: len(segment.samples)]
        np.testing.assert_array_equal(segment.samples, expected)
        assert segment.outputs_start_s <= segment.start_s


def test_committed_s_precedes_every_later_event(recognizer, scene):
    stream, event_count = recognizer.stream(16_000, sounds=True), 0
    for chunk in np.array_split(scene, 200):
        committed_s = stream.committed_s
        for event, _ in stream.feed_segments(chunk):
            assert event.start_s >= committed_s
            event_count += 1
        assert stream.committed_s >= committed_s
    assert event_count == 3
    assert stream.committed_s > len(scene) / 16_000 - 2


def test_classify_recording_equals_predict(recognizer, speech):
    postprocessor = Postprocessor(recognizer.model)
    prediction, embedding = classify_recording(postprocessor, [speech], with_embedding=True)
    assert prediction == recognizer.predict(speech, 16_000)
    assert embedding.ndim == 1
    assert embedding.std() > 0


def test_classify_recording_without_stem_has_no_embedding(speech):
    postprocessor = Postprocessor(Recognizer("edge").model)
    prediction, embedding = classify_recording(postprocessor, [speech], "Ann", with_embedding=True)
    assert (prediction.speaker, embedding) == ("Ann", None)


def test_embed_voice_equals_voice_output_of_stages(recognizer, speech):
    expected = recognizer.model.stages.run(speech, 50, with_voice=True)["voice"]
    np.testing.assert_array_equal(recognizer.model.embed_voice(speech, 50), expected)
