"""Residents and recent speech for tests that run a listener."""

from edge_ser import Voice
from edge_ser.home.history.records import Record, Span
from edge_ser.home.history.store import open_history
from edge_ser.home.people.baselines import store_baseline
from edge_ser.home.people.voices import write_voice
from edge_ser.home.system.clock import get_time_ms
from tests.home.samples import make_session


def enrol_residents(data_directory, recognizer, *names):
    model = recognizer.model
    for index, name in enumerate(names):
        voice_print = tuple(float(at == index) for at in range(model.stages.voice_size))
        write_voice(data_directory, Voice(name, model.voice_head_id, voice_print, 60))
        store_baseline(data_directory, model.id, [], name)


def store_speech(data_directory, label, from_s, until_s, room="Home", speaker=None):
    """Store an utterance every 4 s between two times, which count from now."""
    session = make_session(get_time_ms() + 1000 * from_s, room=room)
    scores = {name: 0.95 if name == label else 0.05 for name in session.labels}
    starts_s = range(0, until_s - from_s, 4)
    records = [Record(session, at, at + 3, label, 0.95, scores, speaker=speaker) for at in starts_s]
    with open_history(data_directory) as history:
        history.add(records, [Span(session, 0, until_s - from_s)])
