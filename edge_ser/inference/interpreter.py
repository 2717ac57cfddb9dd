"""The TFLite interpreter, behind one thread-safe and fork-safe call on floats."""

import os
import threading
import weakref
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from edge_ser.audio import Floats
from edge_ser.support.cores import count_usable_cores
from edge_ser.support.native_logs import suppress_native_logs

_MAX_THREADS = 4  # A Raspberry Pi's core count. The threads sleep between calls.


def count_usable_threads() -> int:
    """Return the thread count that gives a large network its lowest latency."""
    return min(count_usable_cores(), _MAX_THREADS)


class _ForkGuard:
    """Delays a fork until no network is being loaded or invoked.

    A child would otherwise inherit a lock that no thread releases, and a half-resized interpreter.
    """

    def __init__(self) -> None:
        self.load_lock = threading.RLock()
        self.networks: weakref.WeakSet[Network] = weakref.WeakSet()
        self._held_locks: list[threading.RLock] = []

    def acquire_locks(self) -> None:
        self.load_lock.acquire()
        for network in list(self.networks):
            network.lock.acquire()
            self._held_locks.append(network.lock)

    def release_locks(self) -> None:
        while self._held_locks:
            self._held_locks.pop().release()
        self.load_lock.release()


_FORK_GUARD = _ForkGuard()
if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(
        before=_FORK_GUARD.acquire_locks,
        after_in_parent=_FORK_GUARD.release_locks,
        after_in_child=_FORK_GUARD.release_locks,
    )


class Network:
    """A TFLite network with one input. Concurrent calls are serialized.

    Args:
        flatbuffer: The content of a `.tflite` file.
        threads: The number of threads that compute one call.

    Attributes:
        frame_shape: The input's `(bands, channels)`.
        output_sizes: The length of each output's last axis, by name.
    """

    def __init__(self, flatbuffer: bytes, threads: int = 1) -> None:
        self.lock = threading.RLock()
        with _FORK_GUARD.load_lock:
            self._interpreter = Interpreter(model_content=flatbuffer, num_threads=threads)
            with suppress_native_logs():
                self._interpreter.allocate_tensors()
            _FORK_GUARD.networks.add(self)
        signature = self._interpreter.get_signature_runner()
        (self._input,) = signature.get_input_details().values()
        self._outputs = signature.get_output_details()
        del signature  # The interpreter refuses to resize while a signature runner exists.
        self._input_shape: tuple[int, ...] = ()
        self.frame_shape: tuple[int, ...] = tuple(self._input["shape"][2:].tolist())
        self.output_sizes = {name: int(d["shape"][-1]) for name, d in self._outputs.items()}

    def __call__(self, features: Floats) -> dict[str, Floats]:
        """Map `(frames, bands, channels)` features to each output, shaped `(steps, size)`."""
        interpreter, index = self._interpreter, self._input["index"]
        batch = _quantize(features, self._input)[None]
        with self.lock:
            if batch.shape != self._input_shape:
                self._input_shape = ()  # In case the allocation fails.
                interpreter.resize_tensor_input(index, batch.shape)
                interpreter.allocate_tensors()
                self._input_shape = batch.shape
            interpreter.set_tensor(index, batch)
            interpreter.invoke()
            return {
                name: _dequantize(interpreter.get_tensor(details["index"])[0, :, 0], details)
                for name, details in self._outputs.items()
            }


def _quantize(values: Floats, details: dict[str, Any]) -> np.ndarray:
    scale, zero_point = details["quantization"]
    if not scale:
        return values
    steps = values * (1 / scale)
    steps += zero_point
    return np.rint(steps, out=steps).clip(-128, 127, out=steps).astype(np.int8)


def _dequantize(values: np.ndarray, details: dict[str, Any]) -> Floats:
    scale, zero_point = details["quantization"]
    return (values.astype(np.float32) - zero_point) * scale if scale else values
