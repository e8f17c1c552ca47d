"""Decides when a continuous query's answer has changed enough to be announced."""

from __future__ import annotations

from ctx_perception.application.config import APPLICATION_CONFIG
from ctx_perception.reply import Reply, Status

ReplyKey = tuple[Status, tuple[str, ...]]


class ReplyDebouncer:
    """Reports a change of status or of matched labels once, after it has been stable for the debounce duration."""

    def __init__(self) -> None:
        self._announced_key: ReplyKey | None = None
        self._latest_key: ReplyKey | None = None
        self._stable_since_s = 0.0

    def record_announcement(self, reply: Reply) -> None:
        """Record that the user has been given `reply`."""
        self._announced_key = self._latest_key = _compute_key(reply)

    def has_changed(self, reply: Reply, now_s: float) -> bool:
        """Return whether `reply` should be announced, and if so record it as announced."""
        key = _compute_key(reply)
        if key != self._latest_key:
            self._latest_key, self._stable_since_s = key, now_s
        if key == self._announced_key or now_s - self._stable_since_s < APPLICATION_CONFIG.debounce_duration_s:
            return False
        self._announced_key = key
        return True


def _compute_key(reply: Reply) -> ReplyKey:
    matches = reply.matches if reply.status is Status.FOUND else []
    return reply.status, tuple(sorted(match.label or "" for match in matches))
