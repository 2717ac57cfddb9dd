"""A local microphone through PortAudio, with a bounded queue."""

import ctypes
import ctypes.util
import threading
from collections import deque
from contextlib import suppress
from functools import cache
from itertools import product

import numpy as np

from edge_ser.audio import MAX_CHANNELS, SAMPLE_RATE_HZ
from edge_ser.errors import EdgeSerError
from edge_ser.home.sources.devices import (
    InputDevice,
    describe_busy_microphone,
    import_sounddevice,
    select_devices,
)
from edge_ser.home.sources.protocol import AudioBlock, SourceRequest
from edge_ser.home.state import KnownMicrophone
from edge_ser.home.system.clock import get_uptime_s

QUEUE_S = 20
STALL_TIMEOUT_S = 2.0
_PERIOD_S = 0.1  # A sound card makes its audio available one period at a time.
_PERIOD_COUNT = 32  # The limit of common drivers.
_MIN_POLL_S = 0.025
_READ_SLACK_S = 0.25
_MIN_LOSS_S = 1.0  # A shortfall of this much audio is a gap, even if the device reports none.


def open_microphone(request: SourceRequest) -> "Microphone":
    """Open the first input of `select_devices` that works.

    Raises:
        EdgeSerError: None opens. The message gives the remedy.
    """
    for device in select_devices(request):
        for channel_count, rate_hz in _list_formats(device):
            try:
                return Microphone(device, rate_hz, channel_count)
            except import_sounddevice().PortAudioError:
                continue  # Its messages, such as "Unanticipated host error", give no remedy.
    remedy = describe_busy_microphone() or "check its plug, and that nothing else uses it"
    raise EdgeSerError(f"{device.label!r} does not open: {remedy}")


def _list_formats(device: InputDevice) -> list[tuple[int, int]]:
    """List the `(channel_count, rate_hz)` pairs to try, best first.

    Asked for fewer channels than the hardware has, PortAudio drops the others, and the microphone
    may be on one of those. An input that offers any number of channels downmixes them itself.
    """
    max_count = min(device.channel_count, MAX_CHANNELS)
    channel_counts = (1, 2) if max_count == MAX_CHANNELS else (max_count, min(2, max_count), 1)
    rates_hz = SAMPLE_RATE_HZ, device.default_rate_hz, 48_000, 44_100
    return list(dict.fromkeys(product(channel_counts, rates_hz)))


@cache
def _set_alsa_period_count() -> None:
    """PortAudio's default of 4 periods would delay the audio by a quarter of the buffer."""
    with suppress(OSError, AttributeError, TypeError):  # PortAudio without ALSA.
        ctypes.CDLL(ctypes.util.find_library("portaudio")).PaAlsa_SetNumPeriods(_PERIOD_COUNT)


class Microphone:
    """An `AudioSource` that records from its creation until `close`.

    Audio collects in the device's buffer, and `read` polls it when a batch is due. That takes
    half the CPU time of a callback per period. While the reader is busy, a thread moves the audio
    to a queue, so that the device's buffer does not overflow.
    """

    def __init__(self, device: InputDevice, rate_hz: int, channel_count: int) -> None:
        self.device, self.name = device, device.label
        self._channel_count, self._sample_count = channel_count, 0
        self._queue: deque[AudioBlock] = deque()
        self._queued_s = self._stalled_s = 0.0
        self._has_lost_audio = self._has_failed = False
        self._lock = threading.Lock()
        self._wakeup_event, self._closed_event = threading.Event(), threading.Event()
        _set_alsa_period_count()
        self._stream = import_sounddevice().RawInputStream(
            samplerate=rate_hz,
            blocksize=round(_PERIOD_S * rate_hz),
            device=device.portaudio_index,
            channels=channel_count,
            dtype="float32",
            latency=_PERIOD_S * (_PERIOD_COUNT - 1),
        )
        self.rate_hz: float = self._stream.samplerate
        try:
            self._stream.start()
        except BaseException:
            self.close()
            raise
        self._polled_s = self._received_s = get_uptime_s()
        interval_s = max(_MIN_POLL_S, self._stream.latency / 3)  # The buffer may be smaller.
        threading.Thread(target=self._prevent_overflow, args=[interval_s], daemon=True).start()

    def read(self, batch_s: float) -> AudioBlock | None:
        deadline_s = get_uptime_s() + batch_s + _READ_SLACK_S
        while self._queued_s < batch_s and (now_s := get_uptime_s()) < deadline_s:
            missing_s = self._received_s + batch_s - self._queued_s - now_s
            if self._wakeup_event.wait(max(0, missing_s) + _MIN_POLL_S):
                self._wakeup_event.clear()
                return None
            self._poll_device()
        with self._lock:
            if self._queue:
                return self._dequeue()
        self._stalled_s += batch_s + _READ_SLACK_S
        if self._has_failed or self._stalled_s > STALL_TIMEOUT_S:
            raise EdgeSerError("it delivers no audio; check its plug")
        return None

    def get_identity(self) -> KnownMicrophone:
        return self.device.get_identity()

    def interrupt(self) -> None:
        self._wakeup_event.set()

    def close(self) -> None:
        self._closed_event.set()
        with self._lock:
            self._stream.close()

    def _prevent_overflow(self, interval_s: float) -> None:
        while not self._closed_event.wait(interval_s):
            if get_uptime_s() - self._polled_s > interval_s:
                self._poll_device()

    def _poll_device(self) -> None:
        with self._lock:
            self._polled_s = now_s = get_uptime_s()
            try:
                if self._closed_event.is_set() or not (count := self._stream.read_available):
                    return
                content, has_overflowed = self._stream.read(count)
            except import_sounddevice().PortAudioError:
                self._has_failed = True
                return
            duration_s = count / self.rate_hz
            is_short = now_s - self._received_s - duration_s > _MIN_LOSS_S
            follows_gap = self._has_lost_audio or has_overflowed or is_short
            self._received_s, self._stalled_s = now_s, 0.0
            self._has_lost_audio = self._queued_s >= QUEUE_S
            if not self._has_lost_audio:
                samples = np.frombuffer(content, np.float32).reshape(-1, self._channel_count)
                self._queue.append(AudioBlock(samples, self._sample_count, now_s, follows_gap))
                self._sample_count += count
                self._queued_s += duration_s

    def _dequeue(self) -> AudioBlock:
        """Join the queued blocks up to the next gap."""
        blocks = [self._queue.popleft()]
        while self._queue and not self._queue[0].follows_gap:
            blocks.append(self._queue.popleft())
        self._queued_s = sum(len(block.samples) for block in self._queue) / self.rate_hz
        if len(blocks) == 1:
            return blocks[0]
        samples = np.concatenate([block.samples for block in blocks])
        return blocks[0]._replace(samples=samples, arrival_s=blocks[-1].arrival_s)
