"""Renders docs/images/page.png from generated events: `cd tests; python -m home.web.screenshot`."""

import io
import tempfile
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from edge_ser.home.history.records import Record, Session, Span
from edge_ser.home.history.store import open_history
from edge_ser.home.people.voices import write_voice
from edge_ser.home.system.clock import get_time_ms
from edge_ser.home.system.data_directory import DataDirectory
from edge_ser.home.system.local_time import get_midnight_ms
from edge_ser.inference.model import Model
from edge_ser.inference.voices.voice import Voice

from ..fakes import FakeHome
from ..insights.events import EMOTIONS
from .site import Site, launch_chromium

ROOMS, RESIDENTS = ("Kitchen", "Living room", "Bedroom"), ("Ann", "Bob")
UTTERANCES_BY_HOUR = [0] * 7 + [60, 90, 30, 20, 30, 80, 60, 20, 30, 50, 70, 120, 110, 70, 40, 10, 0]
MEAN_LOGITS = np.array([2.5, 0, 0, -0.3, -1.5, -1.5, -1.5])  # In the order of EMOTIONS.
# By age in days: the emotion, the speaker, the start in seconds from midnight, and the minutes.
EPISODES = {
    0: ("angry", "Bob", 45_660, 14),
    2: ("sad", "Ann", 68_500, 25),
    5: ("happy", "Bob", 70_860, 22),
}
LOW_DAY_COUNT = 20  # Ann's speech is sadder for this many days up to today.


def generate_record(session, start_s, speaker, emotion, random):
    logits = MEAN_LOGITS + random.normal(size=len(EMOTIONS))
    if emotion:
        logits[EMOTIONS.index(emotion)] += 4
    probabilities = np.exp(logits) / np.exp(logits).sum()
    scores = dict(zip(EMOTIONS, probabilities.tolist(), strict=True))
    label = max(scores, key=scores.get)
    return Record(session, start_s, start_s + 3, label, scores[label], scores, speaker=speaker)


def store_generated_day(history, age_days, random):
    origin_ms = get_midnight_ms(date.today() - timedelta(age_days))
    sessions = [Session(origin_ms, room, "0123abcd", None, EMOTIONS) for room in ROOMS]
    end_s, records = min(86_400, (get_time_ms() - origin_ms) / 1000), {}
    for hour, mean_count in enumerate(UTTERANCES_BY_HOUR):
        for slot in random.choice(900, int(mean_count * random.uniform(0.6, 1.4))):
            start_s, speaker = 3600 * hour + 4 * int(slot), RESIDENTS[random.integers(2)]
            is_low = speaker == "Ann" and age_days < LOW_DAY_COUNT and random.random() < 0.25
            emotion = "sad" if is_low else None
            records[start_s] = generate_record(
                sessions[hour > 15], start_s, speaker, emotion, random
            )
    if age_days in EPISODES:
        emotion, speaker, first_s, minutes = EPISODES[age_days]
        for start_s in range(first_s, first_s + 60 * minutes, 8):
            session = sessions[first_s >= 16 * 3600]
            records[start_s] = generate_record(session, start_s, speaker, emotion, random)
    if not age_days:
        records[end_s] = generate_record(sessions[1], end_s - 6, "Ann", "neutral", random)
    past_records = [record for _, record in sorted(records.items()) if record.end_s < end_s]
    history.add(past_records, [Span(session, 0, end_s) for session in sessions])


def enrol_generated_voices(directory):
    model = Model(None)
    for name, voice_print in zip(RESIDENTS, np.eye(model.stages.voice_size), strict=False):
        write_voice(directory, Voice(name, model.voice_head_id, tuple(voice_print.tolist()), 60))


def main():
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        directory, random = DataDirectory(Path(name)), np.random.default_rng(0)
        enrol_generated_voices(directory)
        with open_history(directory) as history:
            for age_days in reversed(range(130)):
                store_generated_day(history, age_days, random)
        browser, images = launch_chromium(playwright), []
        page = browser.new_page(viewport={"width": 390, "height": 1205}, device_scale_factor=1.5)
        with FakeHome(directory, *ROOMS) as home, closing(Site(home.listener)) as site:
            home.listener.set_muted(True, "Bedroom")
            page.goto(site.login_link)
            for scheme, path in ("light", "day"), ("dark", "week?speaker=Ann#timeline"):
                page.emulate_media(color_scheme=scheme)
                page.goto(f"{site.url}/{path}")
                images.append(np.asarray(Image.open(io.BytesIO(page.screenshot()))))
    Image.fromarray(np.hstack(images)).save(Path(__file__).parents[3] / "docs/images/page.png")


if __name__ == "__main__":
    main()
