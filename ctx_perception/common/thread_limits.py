"""Thread counts and priorities: frame processing may use all cores, and background work the idle capacity."""

from __future__ import annotations

import functools
import os
import sys
import threading
from contextlib import ExitStack

import threadpoolctl

from ctx_perception.common.config import COMMON_CONFIG


def count_available_cores() -> int:
    """Return the number of cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def count_background_cores() -> int:
    """Return the thread count for background work: half the available cores, and at least 1."""
    return max(count_available_cores() // 2, 1)


def lower_thread_priority() -> None:
    """Increase the calling thread's nice value. Does nothing outside Linux, where niceness is not per-thread."""
    if sys.platform == "linux":
        thread_id = threading.get_native_id()
        os.setpriority(
            os.PRIO_PROCESS, thread_id, os.getpriority(os.PRIO_PROCESS, thread_id) + COMMON_CONFIG.background_niceness
        )


class _BlasThreadLimiter:
    """Reentrant, thread-safe context manager that limits BLAS to one thread while any thread has entered it.

    Additional BLAS threads would busy-wait on the cores that model inference needs.
    """

    def __init__(self) -> None:
        self._lock, self._entry_count, self._active_limit = threading.Lock(), 0, ExitStack()
        self._get_controller = functools.cache(threadpoolctl.ThreadpoolController)

    def __enter__(self) -> None:
        with self._lock:
            if not self._entry_count:
                self._active_limit.enter_context(self._get_controller().limit(limits=1, user_api="blas"))
            self._entry_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._entry_count -= 1
            if not self._entry_count:
                self._active_limit.close()


limit_blas_threads = _BlasThreadLimiter()
