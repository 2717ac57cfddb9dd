"""Generated events for tests of the insights and of the page."""

from datetime import date, timedelta

import numpy as np

from edge_ser.home.history.records import Record, Session, Span
from edge_ser.home.history.store import open_history
from edge_ser.home.system.local_time import get_midnight_ms

EMOTIONS = "neutral", "happy", "sad", "angry", "fearful", "disgusted", "surprised"
MODEL_ID = "0123abcd"
NO_LISTENING = "00:00", "00:00"
_LOGIT_STD = 0.8


def parse_seconds(clock_time):
    hours, minutes = map(int, clock_time.split(":"))
    return 3600 * hours + 60 * minutes


def make_utterances(start, minutes, *labels, every_s=5, **fields):
    """Return confident utterances of 3 s from a time of day on, whose labels alternate."""
    labels = labels or ("neutral",)
    starts_s = range(parse_seconds(start), parse_seconds(start) + round(60 * minutes), every_s)
    return [(at_s, labels[index % len(labels)], fields) for index, at_s in enumerate(starts_s)]


def draw_scores(rng, count, shifts=(), scale=1):
    """Return noisy scores in which neutral prevails.

    Args:
        shifts: Added to each emotion's logit, in standard deviations of the noise.
        scale: Multiplies all logits, as another model's temperature would.
    """
    means = [dict(shifts).get(name, 0) + 8 * (name == "neutral") for name in EMOTIONS]
    odds = np.exp(scale * _LOGIT_STD * rng.normal(means, 1, (count, len(EMOTIONS))))
    return [dict(zip(EMOTIONS, (row / row.sum()).tolist(), strict=True)) for row in odds]


def make_subdued_utterances(start, minutes, rng, shifts=(), scale=1, every_s=5, **fields):
    """Return utterances that are all labelled neutral, with scores from `draw_scores`."""
    utterances = make_utterances(start, minutes, every_s=every_s)
    rows = zip(utterances, draw_scores(rng, len(utterances), shifts, scale), strict=True)
    return [(start_s, label, fields | {"scores": scores}) for (start_s, label, _), scores in rows]


def store_day(
    data_directory, day, *speeches, listening=("00:00", "24:00"), room="Home", model=MODEL_ID
):
    """Store utterances on `day`, which is a date, an ISO date, or a number of days ago."""
    if isinstance(day, int):
        day = date.today() - timedelta(day)
    origin_ms = get_midnight_ms(date.fromisoformat(str(day)))
    session = Session(origin_ms, room, model, None, EMOTIONS, attributes=("arousal", "valence"))
    records = []
    for start_s, label, fields in (utterance for speech in speeches for utterance in speech):
        arousal, valence = {"angry": (0.7, -0.6), "happy": (0.5, 0.7)}.get(label, (-0.1, 0))
        defaults = {
            "scores": {name: 0.88 if name == label else 0.02 for name in EMOTIONS},
            "attributes": {"arousal": arousal, "valence": valence},
        }
        records.append(Record(session, start_s, start_s + 3, label, 0.88, **defaults | fields))
    with open_history(data_directory) as history:
        history.add(records, [Span(session, *map(parse_seconds, listening))])


def query_history(function, data_directory, *arguments, **options):
    with open_history(data_directory) as history:
        return function(history, *arguments, **options)
