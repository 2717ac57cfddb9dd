"""The controls of the simulated microphone, which are those of `harness.VirtualMicrophone`."""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

import soundfile

from edge_ser.support.atomic_write import write_atomically
from tests.home.harness import write_noise_floor

from . import sounddevice


class SimulatedMicrophone:
    def __init__(self, directory):
        self._directory, self._noise_path = directory, write_noise_floor(directory)
        self._room = {"sinks": {}, "players": [], "is_stalled": False}
        self._update()
        (directory / "sounddevice.py").symlink_to(sounddevice.__file__)
        python_path = filter(None, [str(directory), os.environ.get("PYTHONPATH")])
        self.environment = {"SIMULATED_ROOM": str(directory), "PYTHONPATH": ":".join(python_path)}

    def plug_in(self, name="vmic"):
        self._update(sinks=self._room["sinks"] | {name: time.monotonic()})

    def unplug(self):
        self._update(sinks={}, players=[], is_stalled=False)

    def set_stalled(self, is_stalled):
        self._update(is_stalled=is_stalled)

    def play_noise_floor(self, name="vmic"):
        self.play(self._noise_path, name)

    def play(self, path, name="vmic"):
        end_s = time.monotonic() + soundfile.info(path).duration
        self._update(players=[*self._room["players"], (name, str(path), time.monotonic())])
        return SimpleNamespace(wait=lambda: time.sleep(max(0, end_s - time.monotonic())))

    def stop_playback(self):
        self._update(players=[])

    def is_recorded(self):
        """A process that was killed has left its marker behind."""
        return any(
            Path("/proc", path.stem).exists() for path in self._directory.glob("*.recording")
        )

    def close(self):
        self.unplug()

    def _update(self, **changes):
        self._room |= changes
        write_atomically(self._directory / "room.json", json.dumps(self._room).encode(), sync=False)
