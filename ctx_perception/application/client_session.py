"""The state that the application keeps for each client."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from ctx_perception.application.reply_debouncer import ReplyDebouncer
from ctx_perception.dialogue.context import DialogueContext
from ctx_perception.dialogue.continuous_query import ContinuousQuery
from ctx_perception.dialogue.dialogue_manager import DialogueManager
from ctx_perception.reply import Reply


@dataclass(eq=False)
class ActiveQuery:
    """A running continuous query, and its answer from the latest update."""

    id: int
    query: ContinuousQuery
    debouncer: ReplyDebouncer = field(default_factory=ReplyDebouncer)
    latest_reply: Reply | None = None


class ClientSession:
    """One client's dialogue, continuous query and subtitle.

    Args:
        query_ids: Gives ids that are unique among all clients' queries.

    Attributes:
        subtitle_reply: The reply to the latest sentence, given at `subtitle_time_s`. None if that started a query.
    """

    def __init__(self, client_id: str, context: DialogueContext, query_ids: Iterator[int]) -> None:
        self.client_id, self._query_ids = client_id, query_ids
        self.dialogue = DialogueManager(context, self._set_query)
        self.active_query: ActiveQuery | None = None
        self.subtitle_reply: Reply | None = None
        self.subtitle_time_s = -math.inf

    def _set_query(self, query: ContinuousQuery | None) -> None:
        self.active_query = ActiveQuery(next(self._query_ids), query) if query else None
