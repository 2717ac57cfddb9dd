"""Comparing a track's timestamps with its sample count, to find the gaps that a player shows."""

from typing import Any

import av

_MIN_GAP_S = 0.1  # Smaller differences are timestamp jitter or codec delay.
_MIN_RESET_S = 0.5
# Limits on a track's total silence, since a corrupt timestamp can have any value.
_DURATION_MARGIN_S = 60
_MAX_GAPS_WITHOUT_DURATION_S = 3600
_MAX_GAPS_S = 24 * 3600
# These formats have no timestamps: the demuxer counts frames, so damage leaves no gap.
_UNTIMED_FORMATS = ("mp3", "aac", "ac3", "eac3")
_MAX_FRAME_BYTES = 4096


class Timeline:
    """The playback position of one track. Time 0 is the start of the container's first stream."""

    def __init__(self, container: Any) -> None:
        start_time, duration = container.start_time, container.duration
        self._origin_s: float | None = None if start_time is None else start_time / av.time_base
        self._gap_budget_s: float = _MAX_GAPS_WITHOUT_DURATION_S
        if duration:
            self._gap_budget_s = min(duration / av.time_base + _DURATION_MARGIN_S, _MAX_GAPS_S)
        self._is_untimed = container.format.name in _UNTIMED_FORMATS
        self._valid_bytes, self._valid_s = 0, 0.0
        self.position_s = 0.0

    def advance(self, frame: Any) -> float:
        """Move past a decoded frame, and return the seconds of silence that precede it."""
        gap_s = 0.0
        if (time_s := frame.time) is not None:
            if self._origin_s is None:
                self._origin_s = time_s - self.position_s
            gap_s = time_s - self._origin_s - self.position_s
            if not -_MIN_RESET_S <= gap_s <= self._gap_budget_s:  # A reset, or corruption.
                self._origin_s += gap_s
                gap_s = 0
            elif gap_s < _MIN_GAP_S:
                gap_s = 0
        self._gap_budget_s -= gap_s
        self.position_s += gap_s + frame.samples / frame.sample_rate
        return gap_s

    def count_bytes(self, packet: Any, is_decodable: bool) -> None:
        """In a format without timestamps, convert damaged bytes to time at the mean bit rate."""
        if not self._is_untimed or not packet.duration:
            return
        duration_s = packet.duration * packet.time_base.numerator / packet.time_base.denominator
        if is_decodable and packet.size <= _MAX_FRAME_BYTES:
            self._valid_bytes += packet.size
            self._valid_s += duration_s
        elif self._valid_bytes and self._origin_s is not None and not contains_tag(packet):
            self._origin_s -= packet.size * self._valid_s / self._valid_bytes - duration_s


def contains_tag(packet: Any) -> bool:
    """Detect the metadata between concatenated MP3 files, which is not lost audio."""
    content = bytes(packet)
    return b"ID3" in content or b"TAG" in content
