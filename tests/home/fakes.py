"""A fake source and clock, and a listener that runs on them in this process."""

import queue
import threading

import numpy as np

from edge_ser import audio
from edge_ser.audio import SAMPLE_RATE_HZ
from edge_ser.errors import EdgeSerError
from edge_ser.home.listener import Listener
from edge_ser.home.settings import RoomSettings, Settings
from edge_ser.home.sources.protocol import AudioBlock
from edge_ser.home.state import KnownMicrophone
from edge_ser.home.system.clock import Clock, get_uptime_s

from .harness import TIMEOUT_S, wait_until

BLOCK_S = 0.1
NOISE_FLOOR = 1e-3


class FakeClock(Clock):
    """Real time, with a wall clock that is `offset_s` ahead."""

    offset_s = 0

    def get_time_ms(self):
        return super().get_time_ms() + round(1000 * self.offset_s)


class FakeSource:
    """An `AudioSource` that delivers a noise floor in real time, and `play`s at full speed."""

    rate_hz = SAMPLE_RATE_HZ

    def __init__(self, name):
        self.name, self.is_open, self.open_count = name, False, 0
        self._error, self._sample_count, self._arrival_s = None, 0, get_uptime_s()
        self._random, self._queue = np.random.default_rng(list(name.encode())), queue.SimpleQueue()

    def open(self):
        self.open_count += 1
        if self._error:
            raise self._error
        self.is_open = True
        return self

    def fail(self, message="unplugged"):
        self._error = EdgeSerError(message)

    def recover(self):
        self._error = None

    def play(self, samples):
        """Deliver `samples` and a second of noise floor as if they had just ended.

        Returns:
            An event that is set once the reader has processed them.
        """
        samples, is_done = np.pad(samples, (0, SAMPLE_RATE_HZ)), threading.Event()
        self._queue.put(threading.Event())  # Ends the current read, so that a new task applies.
        self._queue.put(samples + self._generate_noise(len(samples)))
        self._queue.put(is_done)
        return is_done

    def read(self, batch_s):
        if self._error:
            raise self._error
        try:
            item = self._queue.get(timeout=BLOCK_S)
        except queue.Empty:
            elapsed_s = min(get_uptime_s() - self._arrival_s, 10)
            return self._make_block(self._generate_noise(round(elapsed_s * self.rate_hz)), False)
        if isinstance(item, threading.Event):
            item.set()
            return None
        return self._make_block(item, follows_gap=True)  # A gap anchors it to the present.

    def get_identity(self):
        return KnownMicrophone(self.name)

    def interrupt(self):
        pass

    def close(self):
        self.is_open = False

    def _generate_noise(self, sample_count):
        return self._random.normal(0, NOISE_FLOOR, sample_count).astype(np.float32)

    def _make_block(self, samples, follows_gap):
        self._sample_count, self._arrival_s = self._sample_count + len(samples), get_uptime_s()
        return AudioBlock(samples, self._sample_count - len(samples), self._arrival_s, follows_gap)


class FakeHome:
    """A context manager that runs a `listener` with `sources` by room name."""

    def __init__(self, directory, *room_names, clock=None, **settings):
        if room_names:
            settings["rooms"] = tuple(RoomSettings(name, f"{name} mic") for name in room_names)
        self.settings, self.clock, self.records = Settings(**settings), clock or FakeClock(), []
        self.sources = {r.name: FakeSource(f"{r.name} mic") for r in self.settings.all_rooms}
        self.listener = Listener(
            self.settings, directory, self.records.append, self._open_source, self.clock
        )
        self._thread = threading.Thread(target=self.listener.run, daemon=True)

    def __enter__(self):
        self._thread.start()
        wait_until(
            lambda: all(
                room.level_dbfs or room.status != "listening"
                for room in self.listener.get_status().rooms
            )
        )
        return self

    def __exit__(self, *_):
        self.listener.stop()
        self._thread.join(TIMEOUT_S)

    def play(self, room, recording):
        """Play a path or samples in `room`, and return once the events have been recorded."""
        self.play_together({room: recording})

    def play_together(self, recordings):
        """Play in several rooms, given as a dictionary, so that the recordings end together."""
        arrays = {
            room: value if isinstance(value, np.ndarray) else audio.read_audio(value)
            for room, value in recordings.items()
        }
        for is_done in [self.sources[room].play(samples) for room, samples in arrays.items()]:
            assert is_done.wait(TIMEOUT_S), "the source is not being read"
        wait_until(lambda: not self.listener._router.has_pending)
        with self.listener._lock:  # The last release has finished.
            pass

    def _open_source(self, request):
        return self.sources[request.room.name].open()
