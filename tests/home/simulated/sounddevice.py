"""Stands in for `sounddevice` on a computer without PortAudio or PulseAudio.

It records, in real time, the room that `SimulatedMicrophone` describes in a directory. Like
PortAudio, it delivers nothing when its device stalls or is unplugged.
"""

import functools
import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import soundfile
import soxr

default = SimpleNamespace(device=(0, None))
_devices = []
_read_recording = functools.cache(soundfile.read)


class PortAudioError(Exception):
    pass


def _get_directory():
    return Path(os.environ["SIMULATED_ROOM"])


def _read_room():
    return json.loads((_get_directory() / "room.json").read_text())


def _initialize():
    plugged = _read_room()["sinks"]
    inputs = {"default": "other", "vmic": "vmic"}
    _devices[:] = [(name, sink) for name, sink in inputs.items() if sink in plugged]


def _terminate():
    _devices.clear()


def query_devices(index=None, kind=None):
    if index is None:
        return [query_devices(index) for index in range(len(_devices))]
    name = _devices[index][0]
    return {"index": index, "name": name, "max_input_channels": 32, "default_samplerate": 48_000}


class RawInputStream:
    def __init__(self, samplerate, blocksize, device, channels, dtype, latency):
        self.samplerate, self._blocksize, self._channels = samplerate, blocksize, channels
        self.latency, self._dtype, self._block_s = latency, dtype, blocksize / samplerate
        self._sink = _devices[device][1]
        self._plugged_at_s = _read_room()["sinks"].get(self._sink)
        self._marker = _get_directory() / f"{os.getpid()}.recording"
        self._position_s, self._has_overflowed = time.monotonic(), False

    def start(self):
        self._marker.touch()

    def close(self):
        self._marker.unlink(missing_ok=True)

    @property
    def read_available(self):
        room, now_s = _read_room(), time.monotonic()
        if room["sinks"].get(self._sink) != self._plugged_at_s:
            raise PortAudioError("unplugged")
        self._has_overflowed |= now_s - self._position_s > self.latency
        if room["is_stalled"] or now_s - self._position_s > self.latency:
            self._position_s = now_s
        return int((now_s - self._position_s) / self._block_s) * self._blocksize

    def read(self, frame_count):
        players, blocks = _read_room()["players"], []
        for _ in range(frame_count // self._blocksize):
            blocks.append(self._mix(players, self._position_s, self._block_s))
            self._position_s += self._block_s
        has_overflowed, self._has_overflowed = self._has_overflowed, False
        samples = np.repeat(np.concatenate(blocks), self._channels).astype(self._dtype)
        return samples.tobytes(), has_overflowed

    def _mix(self, players, start_s, block_s):
        mixed = np.zeros(self._blocksize)
        for sink, path, began_s in players:
            if sink == self._sink and start_s >= began_s:
                samples, rate_hz = _read_recording(path)
                part = samples[int((start_s - began_s) * rate_hz) :][: round(block_s * rate_hz)]
                part = soxr.resample(part, rate_hz, self.samplerate)[: self._blocksize]
                mixed[: len(part)] += part
        return mixed
