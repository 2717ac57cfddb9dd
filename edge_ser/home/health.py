"""The current fault of each part of the listener, such as "microphone" or "storage"."""

import logging

from edge_ser.support.text import escape_unprintable

log = logging.getLogger(__name__)


class HealthStatus:
    """Logs each distinct fault once, however often it recurs before its part recovers."""

    def __init__(self, log_prefix: str = "") -> None:
        self.faults: dict[str, str] = {}
        self._log_prefix = log_prefix
        self._logged_messages: dict[str, set[str]] = {}

    def report(self, part: str, fault: object) -> None:
        message = self.faults[part] = escape_unprintable(fault)
        logged_messages = self._logged_messages.setdefault(part, set())
        if message not in logged_messages:
            logged_messages.add(message)
            log.warning("%s%s: %s", self._log_prefix, part, message)

    def clear(self, part: str) -> None:
        """Record that `part` has recovered."""
        if part in self.faults:
            self.discard(part)
            log.info("%s%s: working again", self._log_prefix, part)

    def discard(self, part: str) -> None:
        """Drop the fault of `part` without claiming that it has recovered."""
        self.faults.pop(part, None)
        self._logged_messages.pop(part, None)
