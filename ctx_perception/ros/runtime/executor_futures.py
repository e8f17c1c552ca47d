"""Lets a worker thread resume a service coroutine, while the executor keeps spinning."""

from __future__ import annotations

import queue
from typing import Any

from rclpy.node import Node
from rclpy.task import Future


class FutureCompleter:
    """Completes rclpy futures on the executor's thread, which a coroutine that awaits one requires."""

    def __init__(self, node: Node) -> None:
        self._results: queue.SimpleQueue[tuple[Future, Any]] = queue.SimpleQueue()
        self._guard_condition = node.create_guard_condition(self._set_results)

    def complete_future(self, future: Future, result: Any) -> None:
        """Set the result of `future` soon, unless it is done by then. Thread-safe."""
        self._results.put((future, result))
        self._guard_condition.trigger()

    def _set_results(self) -> None:
        while not self._results.empty():
            future, result = self._results.get()
            if not future.done():
                future.set_result(result)
