"""Allocator settings that keep a long-running process's resident memory close to its live data.

docs/performance.md gives their measured effect.
"""

from __future__ import annotations

import ctypes
import gc
import os
import platform
import sys

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
MMAP_THRESHOLD_BYTES, TRIM_THRESHOLD_BYTES = 2**20, 2**23


def release_memory() -> None:
    """Collect garbage, and return free heap and cached GPU memory to the system."""
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    if GLIBC:
        GLIBC.malloc_trim(0)


def configure_allocator() -> None:
    """Limit heap fragmentation and kernel caches. Call in a process that this package owns, before any model loads."""
    # oneDNN would otherwise cache kernels for each of the hundreds of ROI shapes.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    if GLIBC:
        # glibc's dynamic threshold would move image-sized blocks to the heap, which then fragments.
        GLIBC.mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES)
        GLIBC.mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES)
