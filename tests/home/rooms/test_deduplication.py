import math

import numpy as np
import pytest

from edge_ser import audio
from edge_ser.home.rooms.deduplication import MAX_HOLD_S, Candidate, Deduplicator, compute_quality

from ..samples import SENTENCE

FIRST, SECOND = (audio.read_audio(SENTENCE.with_name(n)) for n in ("kitchen.flac", "train.flac"))
IDLE = {"Kitchen": math.inf, "Hall": math.inf}


def make_candidate(room, samples, start_s=0.0, quality=0):
    return Candidate(room, start_s, start_s + len(samples) / 16_000, quality, samples, None)


def release_rooms(*candidates):
    deduplicator = Deduplicator()
    for candidate in candidates:
        deduplicator.add(candidate)
    return [candidate.room for candidate in deduplicator.release(5, IDLE)]


@pytest.mark.parametrize("seed", range(8))
def test_release_duplicate_in_best_room(seed):
    random = np.random.default_rng(seed)
    response = random.normal(0, 0.02, 4000) * np.exp(-np.arange(4000) / 800)
    response[0] = 1
    far = np.convolve(FIRST, response)[: len(FIRST)] * 10 ** (-random.uniform(3, 20) / 20)
    far = (far + random.normal(0, 1e-3, len(far))).astype(np.float32)
    candidates = (
        make_candidate("Hall", far, random.uniform(-1, 1)),
        make_candidate("Kitchen", FIRST, quality=3),
    )
    assert release_rooms(*candidates) == ["Kitchen"]


@pytest.mark.parametrize("bleed", [0, 0.2])
def test_release_simultaneous_conversations(bleed):
    first, second = (clip[:32_000] / clip[:32_000].std() for clip in (FIRST, SECOND))
    kitchen = make_candidate("Kitchen", first + bleed * second, quality=3)
    assert release_rooms(kitchen, make_candidate("Hall", second + bleed * first)) == [
        "Kitchen",
        "Hall",
    ]


def test_release_waits_for_other_room():
    deduplicator, committed_s = Deduplicator(), {"Kitchen": 9, "Hall": 0}
    deduplicator.add(candidate := make_candidate("Kitchen", FIRST))
    assert not deduplicator.release(candidate.end_s + 1, committed_s)
    assert deduplicator.release(candidate.end_s + MAX_HOLD_S, committed_s) == [candidate]


def test_release_drops_late_duplicate():
    deduplicator = Deduplicator()
    deduplicator.add(make_candidate("Kitchen", FIRST))
    assert deduplicator.release(4, IDLE)
    deduplicator.add(make_candidate("Hall", FIRST, quality=10))
    assert not deduplicator.release(14, IDLE)


def test_compute_quality_discounts_gain():
    assert compute_quality(-40, floor_power=1e-7) > compute_quality(-35, floor_power=1e-5)
