"""A span of a recording, before and after classification."""

from dataclasses import dataclass, field
from typing import NamedTuple

from edge_ser.audio import Floats
from edge_ser.inference.prediction import Event


class Segment(NamedTuple):
    """A time range to classify."""

    start_s: float
    end_s: float
    speaker: str | None = None
    channel: int = 0


@dataclass(frozen=True)
class Turn(Event):
    """One speaker's turn, a user's segment or a fixed window."""

    # The pooled stem layer that the emotion head reads. None without a stem or without speech.
    embedding: Floats | None = field(default=None, kw_only=True, repr=False, compare=False)
