"""Thread priority and BLAS thread limits."""

import os
import sys
import threading

import numpy as np  # noqa: F401  (loads a BLAS library for threadpoolctl to control)
import pytest
import threadpoolctl

from ctx_perception.common import thread_limits
from ctx_perception.common.config import COMMON_CONFIG

MAX_NICENESS = 19


def get_blas_thread_counts():
    return [library["num_threads"] for library in threadpoolctl.threadpool_info() if library["user_api"] == "blas"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has per-thread priorities")
def test_thread_limits_preserve_caller_priority_and_blas_thread_counts():
    initial_thread_counts, initial_niceness = get_blas_thread_counts(), os.nice(0)
    worker_niceness = []

    def run_worker():
        thread_limits.lower_thread_priority()
        worker_niceness.append(os.nice(0))

    worker = threading.Thread(target=run_worker)
    worker.start()
    worker.join()
    with thread_limits.limit_blas_threads, thread_limits.limit_blas_threads:
        assert 1 in get_blas_thread_counts()
    assert get_blas_thread_counts() == initial_thread_counts
    assert os.nice(0) == initial_niceness
    assert worker_niceness == [min(initial_niceness + COMMON_CONFIG.background_niceness, MAX_NICENESS)]
