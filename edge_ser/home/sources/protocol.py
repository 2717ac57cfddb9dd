"""The interface between an audio source and a room's pipeline."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from edge_ser.audio import Floats
from edge_ser.errors import EdgeSerError
from edge_ser.home.settings import RoomSettings
from edge_ser.home.state import KnownMicrophone


class EndOfStreamError(EdgeSerError):
    """The source ended in an orderly way. For a live room, that is a fault."""


class AudioBlock(NamedTuple):
    samples: Floats  # (n,) or (n, channels), with n > 0.
    start_sample: int  # The number of samples that the source delivered before this block.
    arrival_s: float | None  # The uptime at which the last sample arrived; None in a recording.
    follows_gap: bool = False  # Audio was lost between the previous block and this one.


class AudioSource(Protocol):
    """An open source. One thread reads it."""

    @property
    def name(self) -> str:
        """A description for logs and the page. It contains no credentials."""

    @property
    def rate_hz(self) -> float: ...

    def read(self, batch_s: float) -> AudioBlock | None:
        """Return the next block, or None if the wait was interrupted or is to be repeated.

        Args:
            batch_s: The caller has no use for less audio than this, so the source may sleep until
                that much has arrived. A wake-up costs more than processing silence does.

        Raises:
            EdgeSerError: The source stalled, failed or ended. It must then be closed.
        """

    def get_identity(self) -> KnownMicrophone:
        """Return what selects this same input after a restart."""

    def interrupt(self) -> None:
        """End the sleep in `read`. Any thread may call this."""

    def close(self) -> None: ...


class SourceRequest(NamedTuple):
    room: RoomSettings
    known: KnownMicrophone | None = None  # The input that last delivered a signal in this room.
    failed: tuple[str, ...] = ()  # Names of inputs that have failed, oldest first.
    is_isolated: bool = False  # Another room uses this process's PortAudio instance.


SourceOpener = Callable[[SourceRequest], AudioSource]
