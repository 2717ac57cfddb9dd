"""Speaking time and its shares by label, over any time ranges."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from edge_ser.home.history.records import HOUSEHOLD, Selection
from edge_ser.home.history.store import History
from edge_ser.home.history.totals import Totals
from edge_ser.home.system.local_time import TimeRange, to_local_datetime
from edge_ser.inference.prediction import UNCERTAIN

PERIODS = "day", "week", "month", "year"

Shares = dict[str, float | None]


def compute_shares(speech: Mapping[str, float], labels: Iterable[str]) -> Shares:
    """Return each label's fraction of the speaking time, or None for each if nobody spoke."""
    total = sum(speech.values())
    return {label: round(speech.get(label, 0) / total, 4) if total else None for label in labels}


def round_mean(mean: float | None, digits: int = 3) -> float | None:
    """Round a signed value. Unlike `round`, this never returns -0.0."""
    return None if mean is None else round(mean, digits) or 0.0


def append_uncertain(emotions: Iterable[str]) -> list[str]:
    """Return every label that an utterance can have."""
    return list(dict.fromkeys([*emotions, UNCERTAIN]))


@dataclass(frozen=True)
class Summary:
    """The listening time and the totals of a time range."""

    range: TimeRange
    listening_s: float
    totals: Totals

    @classmethod
    def concatenate(cls, parts: Sequence["Summary"]) -> "Summary":
        """Return the sum of consecutive summaries."""
        sums = {
            field.name: sum(
                (getattr(part.totals, field.name) for part in parts), getattr(Totals(), field.name)
            )
            for field in fields(Totals)
        }
        time_range = TimeRange(parts[0].range.start_ms, parts[-1].range.end_ms)
        return cls(time_range, round(sum(part.listening_s for part in parts), 1), Totals(**sums))

    @property
    def events(self) -> int:
        return self.totals.events

    @property
    def speech_s(self) -> float:
        return self.totals.speech_ms.total() / 1000

    @property
    def speech_s_by_label(self) -> dict[str, float]:
        return {label: time_ms / 1000 for label, time_ms in sorted(self.totals.speech_ms.items())}

    def to_row(self, labels: Iterable[str]) -> dict[str, Any]:
        return {
            "start": to_local_datetime(self.range.start_ms).isoformat(timespec="minutes"),
            "listening_s": self.listening_s,
            "speech_s": self.speech_s,
            "events": self.events,
            "shares": compute_shares(self.totals.speech_ms, labels),
        }


def summarize_ranges(
    history: History, ranges: Sequence[TimeRange], selection: Selection = HOUSEHOLD
) -> list[Summary]:
    """Summarize each range, which must consist of whole quarters of an hour."""
    listening_ms = history.sum_listening_ms(ranges, selection.room)
    return [
        Summary(time_range, round(time_ms / 1000, 1), totals)
        for time_range, time_ms, totals in zip(
            ranges, listening_ms, history.read_totals(ranges, selection), strict=True
        )
    ]
