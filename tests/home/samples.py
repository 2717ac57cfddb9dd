"""Sample clips, models and history records."""

import dataclasses
import json
from pathlib import Path

from edge_ser.home.history.records import Record, Session, Span
from edge_ser.home.history.store import open_history
from edge_ser.home.system.local_time import TimeRange, parse_time_ms
from edge_ser.inference.model_file import ModelFile

SENTENCE = Path(__file__).parents[1] / "clips" / "kitchen.flac"
# Tiny models from the `attributes` recipe. They learnt the two clips by heart, with these ratings.
RATED, RATED_ONLY = (
    Path(__file__).with_name("models") / f"{name}.tflite" for name in ("rated", "rated_only")
)
RATINGS = {
    SENTENCE: {"arousal": 2, "valence": 5, "dominance": 3},
    SENTENCE.with_name("train.flac"): {"arousal": 6, "valence": 2, "dominance": 6},
}


def copy_with_metadata(model, target, **changes):
    file = ModelFile.from_bytes(model.read_bytes())
    changed = dataclasses.replace(file.metadata, **changes)
    target.write_bytes(dataclasses.replace(file, metadata=changed).to_bytes())
    return target


def make_session(time, labels=("neutral", "angry"), room="Kitchen", attributes=()):
    origin_ms = parse_time_ms(time) if isinstance(time, str) else time
    return Session(origin_ms, room, "0123abcd", None, labels, attributes=attributes)


def make_record(session, start_s, label="neutral", length_s=2.0, fields=None):
    scores = {name: 1 / len(session.labels) for name in session.labels}
    attributes = {name: start_s + index / 8 for index, name in enumerate(session.attributes)}
    return Record(
        session, start_s, start_s + length_s, label, 0.5, scores, attributes, **fields or {}
    )


def store_events(directory, time, *events, listening_s=3600, **session_fields):
    """Events, as `(start_s, label, length_s, {"speaker": …})`, in a stretch of listening."""
    session = make_session(time, **session_fields)
    with open_history(directory) as history:
        history.add(
            [make_record(session, *event) for event in events], [Span(session, 0, listening_s)]
        )


def read_records(directory):
    with open_history(directory) as history:
        return list(history.iter_records(TimeRange()))


def parse_json_lines(process):
    return [json.loads(line) for line in process.stdout.splitlines()]
