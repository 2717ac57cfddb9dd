"""Selects the source implementation for a room's settings."""

import threading

from edge_ser.home.sources.protocol import AudioSource, SourceRequest

# PortAudio enumerates devices by opening each one, which would make them look busy to another room.
_enumeration_lock = threading.Lock()
_ENUMERATION_TIMEOUT_S = 5


def open_source(request: SourceRequest) -> AudioSource:
    """Open a room's source. Each implementation is imported on demand, to save memory.

    Raises:
        EdgeSerError: It does not open. The message gives the remedy, and no credentials.
    """
    if request.room.url:
        from edge_ser.home.sources.network import NetworkSource

        return NetworkSource(request.room.url)

    from edge_ser.home.sources.isolated import IsolatedMicrophone
    from edge_ser.home.sources.microphone import open_microphone

    is_locked = _enumeration_lock.acquire(timeout=_ENUMERATION_TIMEOUT_S)
    try:
        return IsolatedMicrophone(request) if request.is_isolated else open_microphone(request)
    finally:
        if is_locked:
            _enumeration_lock.release()
