"""QoS profiles, and the helpers that nodes use to create their topics and timers."""

from __future__ import annotations

from rclpy.clock import Clock, ClockType
from rclpy.qos import DurabilityPolicy, QoSProfile

QOS_LATEST = QoSProfile(depth=1)
QOS_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
QOS_DEPTH_100 = QoSProfile(depth=100)
QOS_DEPTH_2000 = QoSProfile(depth=2000)
"""For sentences and their replies. DDS drops any overflow silently, so it cannot get an error reply."""
MAX_TEXT_LENGTH = 4000
"""Incoming text is truncated to this number of characters, which is far above the limit for a sentence."""


def join_namespace(namespace: str, name: str) -> str:
    """Return `name` under `namespace`, which may be empty."""
    return f"{namespace}/{name}" if namespace else name


def create_steady_clock() -> Clock:
    """Return a clock for timers that must keep running while simulated time is paused."""
    return Clock(clock_type=ClockType.STEADY_TIME)
