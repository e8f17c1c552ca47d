"""Runs one search at a time on a worker thread, and charges its time to a token bucket."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from ctx_perception.common import thread_limits
from ctx_perception.fewshot.detector import SearchResult
from ctx_perception.pipeline.config import PIPELINE_CONFIG
from ctx_perception.pipeline.frame import Frame
from ctx_perception.pipeline.search_job import SearchJob
from ctx_perception.pipeline.token_bucket import TokenBucket


class _Submission(NamedTuple):
    job: SearchJob
    future: Future[SearchResult]


class SearchExecutor:
    """Runs search jobs concurrently with a stream. `poll_result` raises the exception of a failed search.

    Attributes:
        active_job: The job whose result is awaited.
        token_bucket: The time budget of searches.
        search_context_factory: Creates the context manager in which each search runs, on its worker thread.
    """

    def __init__(self) -> None:
        self.active_job: SearchJob | None = None
        self.token_bucket = TokenBucket()
        self.search_context_factory: Callable[[], AbstractContextManager[object]] = nullcontext
        self._high_priority_pool = ThreadPoolExecutor(1, "search")
        self._low_priority_pool = ThreadPoolExecutor(1, "search", thread_limits.lower_thread_priority)
        self._last_submission: _Submission | None = None

    def close(self) -> None:
        """Cancel the active job, and wait for the worker threads to exit."""
        self.discard_job()
        self._high_priority_pool.shutdown()
        self._low_priority_pool.shutdown()

    def refill_budget(self, idle_s: float, static_s: float) -> None:
        """Refill the token bucket, once per frame. The time since the previous frame is charged if a search is running.

        `TokenBucket.refill_budget` describes the arguments.
        """
        submission = self._last_submission
        used_core_fraction = submission.job.core_fraction if submission and submission.future.running() else 0.0
        self.token_bucket.refill_budget(idle_s, static_s, used_core_fraction)

    def submit_job(self, job: SearchJob) -> None:
        """Queue `job` on the worker thread of its priority, and make it the active job."""
        pool = self._high_priority_pool if job.is_high_priority else self._low_priority_pool
        self.active_job, self._last_submission = job, _Submission(job, pool.submit(self._run_job, job))

    def cancel_job(self) -> None:
        """Request that the active job stop. It remains active until the next `poll_result`. Thread-safe."""
        if job := self.active_job:
            job.search.cancel_event.set()

    def discard_job(self) -> None:
        """Cancel the active job, and clear it immediately."""
        self.cancel_job()
        self.active_job = None

    def poll_result(self, frame: Frame) -> SearchResult | None:
        """Return the active job's result, or None if it is running or was canceled.

        A finished or canceled job is cleared. The call blocks until the search ends if the stamp of `frame` has run
        too far ahead of the wall clock.
        """
        job, start_time = self.active_job, time.monotonic()
        if job is None or self._last_submission is None or job.search.cancel_event.is_set():
            self.active_job = None
            return None
        is_time_critical = job.is_high_priority or (job.roi and frame.has_same_content_as(job.frame))
        max_lead_s = (
            PIPELINE_CONFIG.max_time_critical_lead_s if is_time_critical else PIPELINE_CONFIG.max_background_lead_s
        )
        clock_offset_s = (frame.stamp or 0) - start_time
        job.clock_offset_s = clock_offset_s if job.clock_offset_s is None else job.clock_offset_s
        lead_s, future = clock_offset_s - job.clock_offset_s, self._last_submission.future
        if not future.done() and lead_s <= max_lead_s:
            return None
        self.active_job = None
        result = future.result()
        self.token_bucket.consume_budget(time.monotonic() - start_time)
        return None if job.search.cancel_event.is_set() else result

    def _run_job(self, job: SearchJob) -> SearchResult:
        with self.search_context_factory():
            return job.run_search()
