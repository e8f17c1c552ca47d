"""Detects tasks that fail or hang, and decides when the process must restart."""

from __future__ import annotations

import faulthandler
import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ctx_perception.errors import PerceptionError
from ctx_perception.ros.config import ROS_CONFIG
from ctx_perception.ros.runtime.diagnostics import HealthReport

logger = logging.getLogger(__name__)

MAX_CAUSE_CHARACTERS = 300


@dataclass
class _RunningTask:
    name: str
    timeout_multiplier: int
    elapsed_s: int = 0
    """Counted by `poll_health` instead of by a clock, so that a suspended process does not appear to hang."""


@dataclass
class _FailureRecord:
    message: str = ""
    last_time_s: float = -math.inf
    last_log_time_s: float = -math.inf
    first_time_s: float = math.inf
    """Time of the first of the failures in `consecutive_count`."""
    consecutive_count: int = 0
    """Number of unexpected exceptions since the task last succeeded."""


class Watchdog:
    """Thread-safe monitor of a node's tasks. A task name is a verb phrase, such as "process a frame".

    Failure and stall messages can become part of a spoken reply.

    Attributes:
        stall_error: Describes a stalled foreground task. Empty if there is none.
        fatal_error: Why the process must restart. Empty until a restart is requested.
    """

    def __init__(self) -> None:
        self.stall_error = self.fatal_error = ""
        self._tasks_by_thread: dict[int, _RunningTask] = {}
        self._failures_by_task: dict[str, _FailureRecord] = {}

    @contextmanager
    def track_task(self, task_name: str, timeout_multiplier: int = 1) -> Iterator[None]:
        """Monitor the duration of the block. Calls on one thread must not be nested.

        Args:
            timeout_multiplier: Factor on the watchdog's timeouts. Any value but 1 marks a background task.
        """
        self._tasks_by_thread[threading.get_ident()] = _RunningTask(task_name, timeout_multiplier)
        try:
            yield
        finally:
            del self._tasks_by_thread[threading.get_ident()]

    def record_progress(self) -> None:
        """Reset the elapsed time of the calling thread's task."""
        if task := self._tasks_by_thread.get(threading.get_ident()):
            task.elapsed_s = 0

    @contextmanager
    def suppress_read_errors(self, input_name: str) -> Iterator[None]:
        """Report and suppress exceptions from decoding a message. They are sender errors, and never cause a restart."""
        try:
            yield
        except Exception as error:
            self._update_failure_record(f"read {input_name}", error)

    def record_failure(self, task_name: str, error: BaseException) -> str:
        """Record a failure, request a restart if it persists, and return its message.

        A `PerceptionError` is raised deliberately, so it does not count toward a restart.
        """
        failure = self._update_failure_record(task_name, error)
        if not isinstance(error, PerceptionError):
            failure.consecutive_count += 1
            failure.first_time_s = min(failure.first_time_s, failure.last_time_s)
            if (
                failure.consecutive_count >= ROS_CONFIG.persistent_failure_count
                and failure.last_time_s - failure.first_time_s >= ROS_CONFIG.persistent_failure_duration_s
            ):
                self.request_restart(f"{failure.message}, {failure.consecutive_count} times in a row")
        return failure.message

    def record_success(self, task_name: str) -> None:
        """Reset the task's count of consecutive failures."""
        if failure := self._failures_by_task.get(task_name):
            failure.consecutive_count, failure.first_time_s = 0, math.inf

    def request_restart(self, reason: str) -> None:
        """Set `fatal_error`, which makes the node exit. Only the first reason is kept."""
        if not self.fatal_error:
            self.fatal_error = reason
            logger.error("Exiting for a restart: %s", reason)

    def poll_health(self) -> HealthReport:
        """Advance each running task's elapsed time by 1 s, and report timeouts and failures. Call once per second.

        A recent failure is an error. An unexpected one then remains a warning until its task succeeds.
        """
        health, stall_messages = HealthReport(), []
        for task in self._tasks_by_thread.copy().values():
            task.elapsed_s += 1
            if task.elapsed_s > ROS_CONFIG.stall_timeout_s * task.timeout_multiplier:
                health.errors.append(message := f"stuck for {task.elapsed_s} s, trying to {task.name}")
                if task.timeout_multiplier == 1:
                    stall_messages.append(message)
                if task.elapsed_s > ROS_CONFIG.restart_timeout_s * task.timeout_multiplier and not self.fatal_error:
                    faulthandler.dump_traceback()
                    self.request_restart(message)
            elif task.elapsed_s > ROS_CONFIG.warning_timeout_s * task.timeout_multiplier:
                health.warnings.append(f"busy for {task.elapsed_s} s, trying to {task.name}")
        self.stall_error = next(iter(stall_messages), "")
        for failure in self._failures_by_task.copy().values():
            if time.monotonic() - failure.last_time_s < ROS_CONFIG.error_report_duration_s:
                health.errors.append(failure.message)
            elif failure.consecutive_count:
                health.warnings.append(failure.message)
        if self.fatal_error:
            health.errors.insert(0, f"exiting for a restart: {self.fatal_error}")
        return health

    def _update_failure_record(self, task_name: str, error: BaseException) -> _FailureRecord:
        failure = self._failures_by_task.setdefault(task_name, _FailureRecord())
        is_expected = isinstance(error, PerceptionError)
        cause = str(error) if is_expected else f"{type(error).__name__}: {error}"
        failure.message = f"could not {task_name}: {' '.join(cause[:MAX_CAUSE_CHARACTERS].split())}"
        failure.last_time_s = time.monotonic()
        if failure.last_time_s - failure.last_log_time_s > ROS_CONFIG.error_report_duration_s:
            failure.last_log_time_s = failure.last_time_s
            logger.error("%s", failure.message, exc_info=None if is_expected else error)
        return failure
