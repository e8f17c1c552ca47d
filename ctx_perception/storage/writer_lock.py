"""Exclusive writer lock on a memory file. The kernel releases it when the process exits, even on a crash."""

from __future__ import annotations

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ctx_perception.errors import StoreError


@contextmanager
def acquire_writer_lock(memory_path: Path, holder_description: str) -> Iterator[None]:
    """Hold the writer lock for the duration of the block.

    Enter inside a write transaction on the memory file, as for `check_unlocked`, so that acquisitions cannot race.

    Args:
        holder_description: Written to the lock file, and quoted in the error that other writers receive.
    """
    check_unlocked(memory_path)
    # A killed node leaves a stale lock file, which another user may own.
    (lock_path := _get_lock_path(memory_path)).unlink(missing_ok=True)
    with lock_path.open("xb", buffering=0) as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        with suppress(OSError):  # On a full disk the lock is still valid without the description.
            lock_file.write(holder_description.encode())
        try:
            yield
        finally:
            with suppress(OSError):
                lock_path.unlink()


def check_unlocked(memory_path: Path) -> None:
    """Raise StoreError if the writer lock of `memory_path` is held."""
    with suppress(FileNotFoundError), _get_lock_path(memory_path).open(encoding="utf-8") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StoreError(
                f"the memory file {memory_path} is held by {lock_file.read() or 'a running node'}"
            ) from None


def _get_lock_path(memory_path: Path) -> Path:
    return Path(f"{memory_path.resolve()}.lock")
