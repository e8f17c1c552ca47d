"""The commands that transports submit, and the queue that orders them."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field

from ctx_perception.common import defaults
from ctx_perception.errors import PerceptionError
from ctx_perception.reply import Reply
from ctx_perception.scene import Box, Point

DEFAULT_CLIENT_ID = ""


class CommandRejectedError(PerceptionError):
    """A command was not executed, or its result is not known. The message can be spoken to the user."""


@dataclass(frozen=True, eq=False)
class SentenceCommand:
    """A sentence to execute. Cancel `future` to withdraw it while it is queued.

    Attributes:
        box: What "this" refers to, in pixels of `camera`.
        stamp: Seconds on the stream's clock at which the sentence was spoken. None selects the latest scene.
    """

    sentence: str
    box: Sequence[float] | None = None
    stamp: float | None = None
    camera: str = ""
    client_id: str = DEFAULT_CLIENT_ID
    future: Future[Reply] = field(default_factory=Future, repr=False)


@dataclass(frozen=True, eq=False)
class ClickCommand:
    """A click that "this" then refers to. `future` gives the selected box, or a `PerceptionError`.

    Attributes:
        locate_click: Returns the pixel and the camera's name. It runs on the application's thread, and may block.
    """

    locate_click: Callable[[], tuple[Point, str]]
    lifetime_s: float = defaults.DEFAULT_CLICK_LIFETIME_S
    client_id: str = DEFAULT_CLIENT_ID
    future: Future[Box] = field(default_factory=Future, repr=False)


Command = SentenceCommand | ClickCommand


class CommandQueue:
    """A thread-safe FIFO of commands.

    Args:
        max_size: Further commands are rejected while this many are queued. 0 is unlimited.

    Attributes:
        wake_event: Set when a command is queued. Scene sources set it too, so that one wait covers both.
    """

    def __init__(self, max_size: int = 0) -> None:
        self._commands: queue.Queue[Command] = queue.Queue(max_size)
        self.wake_event = threading.Event()

    @property
    def size(self) -> int:
        return self._commands.qsize()

    def submit_command(self, command: Command) -> None:
        """Queue `command`, or reject it if the queue is full. Never blocks."""
        try:
            self._commands.put_nowait(command)
            self.wake_event.set()
        except queue.Full:
            reject_command(command, "Too many sentences are waiting; say it again.")

    def take_command(self) -> Command | None:
        """Return the oldest command that has not been canceled, marked as running. None if there is none."""
        with suppress(queue.Empty):
            while True:
                if (command := self._commands.get_nowait()).future.set_running_or_notify_cancel():
                    return command
        return None

    def reject_queued_commands(self, reason: str) -> None:
        """Empty the queue, failing each command with `reason`."""
        while command := self.take_command():
            reject_command(command, reason)


def reject_command(command: Command, reason: str) -> None:
    """Fail the command's future with `CommandRejectedError(reason)`, unless it is already resolved."""
    with suppress(InvalidStateError):
        command.future.set_exception(CommandRejectedError(reason))
