import dataclasses
import pickle

import numpy as np
import pytest

from edge_ser import Calibration, EdgeSerError, Event, Recognizer, Voice
from edge_ser.inference.model_file import ModelFile
from edge_ser.inference.voices.identifier import SpeakerIdentifier

from ..helpers import join_clips, stream_chunks


def predict_speakers(recognizer, clips):
    return [recognizer.predict(clip, 16_000).speaker for clip in clips]


def test_predict_names_residents_and_other(household, clips, stranger):
    recordings = [*clips("08", "N")[:2], *clips("03", "N")[:2], stranger, np.zeros(16_000)]
    assert predict_speakers(household, recordings) == ["Ann", "Ann", "Bob", "Bob", "other", None]
    assert predict_speakers(pickle.loads(pickle.dumps(household)), recordings[:1]) == ["Ann"]


def test_voice_head_skipped_without_voices(speech):
    recognizer = Recognizer()
    recognizer.model.stages.networks["voice"] = None
    (event,) = stream_chunks(recognizer, [speech])
    assert event.speaker is recognizer.predict(speech, 16_000).speaker is None


def test_events_hold_no_embedding(household, speech):
    assert [type(event) for event in stream_chunks(household, [speech])] == [Event]


def test_calibration_by_speaker(recognizer, ann, clips, stranger):
    shared = Calibration(recognizer.model.id, {"sad": 1.0}, 40)
    both = Recognizer(recognizer.model, shared, [ann])
    for samples, calibration in (clips("08", "N")[0], ann.calibration), (stranger, shared):
        expected = Recognizer(recognizer.model, calibration).predict(samples, 16_000)
        assert both.predict(samples, 16_000).scores == expected.scores


def test_voice_print_survives_model_change(recognizer, ann, clips, tmp_path):
    file = ModelFile.from_bytes(recognizer.model.path.read_bytes())
    metadata = dataclasses.replace(file.metadata, seen_clips=())
    (path := tmp_path / "m.tflite").write_bytes(
        dataclasses.replace(file, metadata=metadata).to_bytes()
    )
    without_voices, clip = Recognizer(path), clips("08", "N")[0]
    named = Recognizer(without_voices.model, voices=[ann]).predict(clip, 16_000)
    assert named == dataclasses.replace(without_voices.predict(clip, 16_000), speaker="Ann")


def test_incompatible_voices(recognizer, ann):
    with pytest.raises(EdgeSerError, match="another voice head"):
        Recognizer(recognizer.model, voices=[dataclasses.replace(ann, head_id="0")])
    with pytest.raises(EdgeSerError, match="two voices are named"):
        Recognizer(recognizer.model, voices=[ann, dataclasses.replace(ann, name="ann")])


def test_stream_splits_at_speaker_change(household, clips):
    turns = [clips(speaker, "N")[3] for speaker in ("08", "03")]
    samples = join_clips([turn / turn.std() for turn in turns], pause_s=0.1)
    events = stream_chunks(household, [samples])
    assert [event.speaker for event in events] == ["Ann", "Bob"]
    assert events[1].start_s == pytest.approx(len(turns[0]) / 16_000, abs=0.35)
    assert stream_chunks(household, np.array_split(samples, 333)) == events


@pytest.fixture
def identifier(recognizer):
    """Ann's and Bob's prints are the first two axes."""
    model = recognizer.model
    axes = np.eye(model.stages.voice_size)
    voices = [
        Voice(name, model.voice_head_id, tuple(axis), 60)
        for name, axis in zip(("Ann", "Bob"), axes, strict=False)
    ]
    return SpeakerIdentifier(model, voices)


@pytest.fixture
def build_embedding(recognizer):
    def build(margin, residual_axis, voice_index=0):
        """Return an embedding whose similarity to one print is the threshold plus `margin`."""
        embedding = np.zeros(recognizer.model.stages.voice_size, np.float32)
        embedding[voice_index] = recognizer.model.metadata.voice_threshold + margin
        embedding[residual_axis] = (1 - embedding[voice_index] ** 2) ** 0.5
        return embedding

    return build


def test_identify_similar_resident_turn_accepts(identifier, build_embedding):
    assert identifier.identify(build_embedding(-0.1, 5)) == "other"
    identifier.add_turn(build_embedding(0.2, 5), time_s=5)
    assert identifier.identify(build_embedding(-0.1, 5)) == "Ann"


def test_identify_similar_other_turn_rejects(identifier, build_embedding):
    assert identifier.identify(build_embedding(0.05, 5)) == "Ann"
    identifier.add_turn(build_embedding(-0.2, 5), time_s=5)
    assert identifier.identify(build_embedding(0.05, 5)) == "other"


def test_identify_ignores_dissimilar_turn(identifier, build_embedding):
    identifier.add_turn(build_embedding(0.5, 6), time_s=5)
    assert identifier.identify(build_embedding(-0.01, 5)) == "other"


def test_identify_votes_do_not_choose_between_residents(identifier, build_embedding):
    identifier.add_turn(build_embedding(0.3, 5, voice_index=1), time_s=5)
    embedding = build_embedding(0.05, 5)
    embedding[1] = embedding[0] - 0.02  # Almost as similar to Bob's print as to Ann's.
    assert identifier.identify(embedding / np.linalg.norm(embedding)) == "Ann"


def test_expire_turns_after_one_minute(identifier, build_embedding):
    identifier.add_turn(build_embedding(0.2, 5), time_s=5)
    identifier.expire_turns(time_s=64)
    assert identifier.identify(build_embedding(-0.1, 5)) == "Ann"
    identifier.expire_turns(time_s=66)
    assert identifier.identify(build_embedding(-0.1, 5)) == "other"
