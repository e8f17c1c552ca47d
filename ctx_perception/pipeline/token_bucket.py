"""Limits the processor time that searches take from a stream."""

from __future__ import annotations

import time
from collections.abc import Callable

from ctx_perception.pipeline.config import PIPELINE_CONFIG


class TokenBucket:
    """A token bucket of search time.

    Args:
        clock: Returns monotonic time in seconds.

    Attributes:
        budget_s: Unspent search time, in seconds on all cores. It is negative after a long search.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.budget_s = 0.0
        self._clock, self._last_refill_time = clock, clock()

    @property
    def can_run_high_priority(self) -> bool:
        """Whether a high-priority search may start, which it may until the deficit reaches the capacity."""
        return self.budget_s > -PIPELINE_CONFIG.budget_capacity_s

    @property
    def is_nearly_full(self) -> bool:
        """Whether the budget suffices for a low-priority search of the full frame."""
        return self.budget_s >= PIPELINE_CONFIG.nearly_full_budget_fraction * PIPELINE_CONFIG.budget_capacity_s

    def refill_budget(self, idle_s: float, static_s: float, used_core_fraction: float) -> None:
        """Add the budget accrued since the previous call, less what a running search used in that interval.

        Args:
            idle_s: Part of the interval that the pipeline spent waiting for a frame.
            static_s: Stream time of the interval if the view was static, otherwise 0.
            used_core_fraction: Fraction of the cores that the running search occupies, or 0 if none is running.
        """
        now = self._clock()
        elapsed_s, self._last_refill_time = now - self._last_refill_time, now
        accrued_s = (
            PIPELINE_CONFIG.base_refill_rate * elapsed_s
            + PIPELINE_CONFIG.idle_refill_rate * max(idle_s - PIPELINE_CONFIG.caller_overhead_s, 0)
            + PIPELINE_CONFIG.static_refill_rate * static_s
        )
        self.budget_s = min(
            self.budget_s + accrued_s - elapsed_s * used_core_fraction, PIPELINE_CONFIG.budget_capacity_s
        )

    def consume_budget(self, duration_s: float) -> None:
        """Subtract `duration_s` from the budget, which may become negative."""
        self.budget_s -= duration_s

    def reset_deficit(self) -> None:
        """Raise a negative budget to 0, so that a new view is not charged for searches of the previous view."""
        self.budget_s = max(self.budget_s, 0.0)
