"""Simulated rooms of a home, with the talker near the microphone or across the room."""

import functools

import numpy as np

from edge_ser.audio import SAMPLE_RATE_HZ, Floats
from edge_ser.support.atomic_write import write_atomically
from edge_ser_train.data.cache import get_cache_directory

_RESPONSE_SAMPLES = int(0.6 * SAMPLE_RATE_HZ)


@functools.cache
def get_room_response(seed: int) -> Floats:
    """Return the impulse response of the simulated room with this `seed`. It is cached."""
    path = get_cache_directory("rooms-1") / str(seed)
    if not path.exists():
        write_atomically(path, _simulate_room(np.random.default_rng(seed)).tobytes(), sync=False)
    return np.fromfile(path, np.float32)


def _simulate_room(rng: np.random.Generator) -> Floats:
    import pyroomacoustics

    size_m = rng.uniform((2.5, 3, 2.3), (6, 9, 3.3))
    absorption, order = pyroomacoustics.inverse_sabine(rng.uniform(0.18, 0.8), size_m)
    room = pyroomacoustics.ShoeBox(
        size_m,
        SAMPLE_RATE_HZ,
        materials=pyroomacoustics.Material(absorption),
        max_order=min(order, 45),
        air_absorption=True,
    )
    talker_m, far_m = rng.uniform(0.4, size_m - 0.4, (2, 3))
    room.add_source(talker_m)
    room.add_microphone(talker_m + rng.uniform(0.15, 1) * (far_m - talker_m))
    room.compute_rir()
    return np.asarray(room.rir[0][0][:_RESPONSE_SAMPLES], np.float32)
