"""Runs slow tasks on a worker thread under the watchdog, so that the executor keeps spinning."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from ctx_perception.common import thread_limits
from ctx_perception.errors import PerceptionError
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.runtime.watchdog import Watchdog

ResultT = TypeVar("ResultT")


class QueueFullError(PerceptionError):
    """A task was refused because too many are queued."""


class TaskFailedError(PerceptionError):
    """A task raised. The message is the watchdog's, and `__cause__` is the original exception."""


class TaskRunner:
    """Runs tasks in order on one thread. A low-priority runner gets only the CPU time that the frames leave."""

    def __init__(self, watchdog: Watchdog, thread_name: str, is_low_priority: bool = False) -> None:
        self._watchdog = watchdog
        self._timeout_multiplier = ROS_CONFIG.background_timeout_multiplier if is_low_priority else 1
        initializer = thread_limits.lower_thread_priority if is_low_priority else None
        self._pool = ThreadPoolExecutor(1, thread_name, initializer)
        self._free_slots = threading.Semaphore(ROS_CONFIG.max_queued_requests)

    def close(self) -> None:
        """Cancel the queued tasks, and wait for the running one."""
        self._pool.shutdown(cancel_futures=True)

    def submit_task(self, task_name: str, task: Callable[[], ResultT]) -> Future[ResultT]:
        """Queue `task`. The future can be canceled until it starts, and fails only with `TaskFailedError`.

        Raises:
            QueueFullError: `max_queued_requests` tasks are unfinished.
        """
        if not self._free_slots.acquire(blocking=False):
            raise QueueFullError(f"could not {task_name}: too many requests are waiting")
        future = self._pool.submit(self._run_task, task_name, task)
        future.add_done_callback(lambda _: self._free_slots.release())
        return future

    def _run_task(self, task_name: str, task: Callable[[], ResultT]) -> ResultT:
        try:
            with self._watchdog.track_task(task_name, self._timeout_multiplier):
                result = task()
        except BaseException as error:
            raise TaskFailedError(self._watchdog.record_failure(task_name, error)) from error
        self._watchdog.record_success(task_name)
        return result
