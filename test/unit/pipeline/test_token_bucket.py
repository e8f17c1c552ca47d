"""The search budget, on a simulated clock."""

import pytest

from ctx_perception.pipeline.config import PIPELINE_CONFIG
from ctx_perception.pipeline.token_bucket import TokenBucket

FRAME_PERIOD_S = 0.01


def test_searches_get_the_base_fraction_of_a_busy_stream():
    time_s, search_time_s = 0.0, 0.0
    bucket = TokenBucket(lambda: time_s)
    for _ in range(10_000):
        is_searching = bucket.budget_s > 0
        time_s, search_time_s = time_s + FRAME_PERIOD_S, search_time_s + FRAME_PERIOD_S * is_searching
        bucket.refill_budget(idle_s=0, static_s=0, used_core_fraction=float(is_searching))
    assert search_time_s / time_s == pytest.approx(PIPELINE_CONFIG.base_refill_rate, abs=0.001)


def test_long_idle_period_accrues_only_the_capacity():
    bucket = TokenBucket(iter([0.0, 3600.0]).__next__)
    bucket.refill_budget(idle_s=3600, static_s=3600, used_core_fraction=0)
    assert bucket.budget_s == PIPELINE_CONFIG.budget_capacity_s
    bucket.consume_budget(2.1 * PIPELINE_CONFIG.budget_capacity_s)
    assert not bucket.can_run_high_priority
    bucket.reset_deficit()
    assert (bucket.budget_s, bucket.can_run_high_priority) == (0, True)
