"""The events that the application emits, and their dispatch to the transports."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ctx_perception.language.lexicon import Lexicon
from ctx_perception.reply import Reply


@dataclass(frozen=True)
class ReplyReady:
    """A sentence has been executed, in `duration_s` seconds, and its future has been resolved."""

    client_id: str
    reply: Reply
    duration_s: float


@dataclass(frozen=True)
class QueryUpdated:
    """A client's continuous query has a new answer. A new `query_id` replaces that client's previous query.

    Attributes:
        reply: The answer on the latest scenes. None if the query has ended or has no current answer.
        should_announce: Whether the answer has stably changed since the user was last told.
    """

    client_id: str
    query_id: int
    reply: Reply | None
    should_announce: bool = False


@dataclass(frozen=True)
class SceneUpdated:
    """All continuous queries have been evaluated on the latest scenes, in `duration_s` seconds."""

    duration_s: float


@dataclass(frozen=True)
class VocabularyChanged:
    """The known words have changed. `taught_words` is oldest first."""

    lexicon: Lexicon
    taught_words: list[str]


Event = ReplyReady | QueryUpdated | SceneUpdated | VocabularyChanged
EventT = TypeVar("EventT", bound=Event)


class EventBus:
    """Calls handlers synchronously, on the thread that runs the application, in the order of subscription."""

    def __init__(self) -> None:
        self._handlers: dict[type, list[Callable[[Any], None]]] = {}

    def add_handler(self, event_type: type[EventT], handler: Callable[[EventT], None]) -> None:
        """Subscribe `handler` to the events of `event_type`."""
        self._handlers.setdefault(event_type, []).append(handler)

    def has_handlers(self, event_type: type[Event]) -> bool:
        """Return whether anything subscribes to `event_type`."""
        return event_type in self._handlers

    def emit_event(self, event: Event) -> None:
        """Call the handlers of `event`. An exception in a handler propagates."""
        for handler in self._handlers.get(type(event), ()):
            handler(event)
