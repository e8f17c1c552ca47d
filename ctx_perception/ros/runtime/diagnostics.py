"""Health reports and rate measurements for /diagnostics (REP 107)."""

from __future__ import annotations

import statistics
import time
from collections import deque
from dataclasses import dataclass, field

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from ctx_perception.ros.config import ROS_CONFIG


@dataclass
class HealthReport:
    """The state of a node or of one component. `|` merges two reports.

    Attributes:
        errors: Conditions that stop the node's main function. Empty strings are ignored.
        warnings: Conditions that stop a part of it. Empty strings are ignored.
    """

    values: dict[str, object] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __or__(self, other: HealthReport) -> HealthReport:
        return HealthReport(self.values | other.values, self.errors + other.errors, self.warnings + other.warnings)

    def to_message(self, name: str, hostname: str) -> DiagnosticStatus:
        """Return the report as a status with the level of its most severe entry."""
        errors, warnings = list(filter(None, self.errors)), list(filter(None, self.warnings))
        level = DiagnosticStatus.ERROR if errors else DiagnosticStatus.WARN if warnings else DiagnosticStatus.OK
        values = [KeyValue(key=key, value=str(value)) for key, value in self.values.items()]
        message = "; ".join(errors + warnings) or "OK"
        return DiagnosticStatus(level=level, name=name, message=message, hardware_id=hostname, values=values)


class RateMonitor:
    """Measures the rate and duration of events in a sliding window. One thread may record while another reads."""

    def __init__(self) -> None:
        self.event_count = 0
        self._events: deque[tuple[float, float]] = deque(maxlen=1000)

    def record_event(self, duration_s: float = 0.0) -> None:
        """Record an event that ends now."""
        self.event_count += 1
        self._events.append((time.monotonic(), duration_s))

    @property
    def rate_hz(self) -> float:
        """The event rate in the window, rounded to one decimal."""
        return round(len(self._list_recent_durations()) / ROS_CONFIG.rate_window_s, 1)

    @property
    def median_duration_ms(self) -> int:
        """The median duration in the window or, if the window is empty, the duration of the last event."""
        durations_s = self._list_recent_durations() or [self._events[-1][1] if self._events else 0]
        return round(1000 * statistics.median(durations_s))

    def _list_recent_durations(self) -> list[float]:
        return [
            duration_s
            for end_time_s, duration_s in self._events.copy()
            if end_time_s > time.monotonic() - ROS_CONFIG.rate_window_s
        ]
