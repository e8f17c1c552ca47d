"""Tuned parameters of the application loop."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class ApplicationConfig:
    """Limits and periods of the application loop."""

    max_queued_commands: int = 100
    """Queue capacity for a transport that takes commands from the network."""
    max_client_count: int = 64
    """Above this, the least recently active client loses its dialogue state and its continuous query."""
    idle_update_period_s: float = 0.5
    """Continuous queries are evaluated at least this often when no scene arrives."""
    busy_update_period_s: float = 1.0
    """Continuous queries are evaluated at least this often while commands are queued."""
    debounce_duration_s: float = 1.0
    """Detections flicker, so a continuous query's answer must be stable for this long before it is announced."""
    subtitle_duration_s: float = 5.0
    """How long a reply's text stays on the live view."""


APPLICATION_CONFIG = ApplicationConfig()
