"""Runs an application on a thread of its own, for a transport whose commands and scenes arrive asynchronously."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Protocol

from ctx_perception.application.application import Application
from ctx_perception.application.command_queue import Command, reject_command
from ctx_perception.application.config import APPLICATION_CONFIG

PROCESS_SENTENCE_TASK, UPDATE_QUERIES_TASK = "process a sentence", "update the continuous query"


class Supervisor(Protocol):
    """Detects tasks that fail or hang. A task's name is a verb phrase."""

    def track_task(self, task_name: str, /) -> AbstractContextManager[None]:
        """Time the block as the calling thread's task."""

    def record_success(self, task_name: str, /) -> None:
        """Record that the task has succeeded."""

    def record_failure(self, task_name: str, error: BaseException, /) -> str:
        """Record that the task has failed, and return "could not <task_name>: <cause>"."""


class ApplicationWorker:
    """Executes commands in order, and updates the continuous queries when idle or overdue. Starts at once.

    Args:
        needs_response_map: Returns whether anything displays the continuous queries' response maps.
        on_failure: Called after an unexpected exception, when the latest answers can no longer be trusted.
    """

    def __init__(
        self,
        application: Application,
        supervisor: Supervisor,
        needs_response_map: Callable[[], bool],
        on_failure: Callable[[], None],
    ) -> None:
        self._application, self._commands, self._supervisor = application, application.commands, supervisor
        self._needs_response_map, self._on_failure = needs_response_map, on_failure
        self._current_command: Command | None = None
        self._stop_event = threading.Event()
        self.thread = threading.Thread(target=self._run_loop, name="dialogue", daemon=True)
        self.thread.start()

    def close(self) -> None:
        """Wait for the current task to finish, and reject the queued commands."""
        self._stop_event.set()
        self._commands.wake_event.set()
        self.thread.join()
        self._commands.reject_queued_commands("I am being switched off; say it again later.")

    def reject_current_command(self, reason: str) -> None:
        """Fail the running command, because the worker will never finish it. Thread-safe."""
        if command := self._current_command:
            reject_command(command, reason)

    def _run_loop(self) -> None:
        update_time_s = time.monotonic()
        while not self._stop_event.is_set():
            if not self._commands.size:
                self._commands.wake_event.wait(APPLICATION_CONFIG.idle_update_period_s)
                self._commands.wake_event.clear()
            is_update_overdue = time.monotonic() - update_time_s > APPLICATION_CONFIG.busy_update_period_s
            self._current_command = None if is_update_overdue else self._commands.take_command()
            self._run_task(self._current_command)
            if self._current_command is None:
                update_time_s = time.monotonic()

    def _run_task(self, command: Command | None) -> None:
        task_name = PROCESS_SENTENCE_TASK if command else UPDATE_QUERIES_TASK
        try:
            with self._supervisor.track_task(task_name):
                if command:
                    self._application.process_command(command)
                else:
                    self._application.refresh_knowledge()
                    self._application.process_scenes(self._needs_response_map())
            self._supervisor.record_success(task_name)
        except Exception as error:
            self.reject_current_command(f"I {self._supervisor.record_failure(task_name, error)}.")
            with suppress(Exception):
                self._on_failure()
