"""The application that the Python, command-line and ROS transports share."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import InvalidStateError
from contextlib import suppress

from ctx_perception.application.client_session import ActiveQuery, ClientSession
from ctx_perception.application.command_queue import (
    DEFAULT_CLIENT_ID,
    ClickCommand,
    Command,
    CommandQueue,
    SentenceCommand,
)
from ctx_perception.application.config import APPLICATION_CONFIG
from ctx_perception.application.events import EventBus, QueryUpdated, ReplyReady, SceneUpdated, VocabularyChanged
from ctx_perception.common import defaults
from ctx_perception.common.ports import Camera
from ctx_perception.dialogue import word_descriptions
from ctx_perception.dialogue.camera_registry import CameraRegistry
from ctx_perception.dialogue.context import DialogueContext
from ctx_perception.dialogue.support_set_sync import SupportSetSynchronizer
from ctx_perception.errors import PerceptionError
from ctx_perception.knowledge.knowledge_base import KnowledgeBase
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.reply import Reply
from ctx_perception.scene import Box, Scene
from ctx_perception.storage.lesson_store import LessonStore
from ctx_perception.visualization.view_state import ViewState


class Application:
    """Executes commands in order, holds each client's dialogue and continuous query, and emits events.

    It has no thread. A transport calls `process_commands` and `process_scenes`, or starts an `ApplicationWorker`.
    Every method that changes state holds `lock`, so any thread may call it. Submitting a command and the `get_query_*`
    methods never wait for that lock.

    Args:
        cameras: By name. Without one, only sentences about words can be answered.
        detector_classes: The detector's class names, for use when there is no camera.
        commands: The queue to take commands from. The default is unbounded.
        clock: Seconds, for debouncing and subtitles. A recording passes its own clock.
    """

    def __init__(
        self,
        store: LessonStore,
        cameras: Mapping[str, Camera],
        grounding: str = defaults.DEFAULT_GROUNDING,
        starter: bool = True,
        *,
        detector_classes: frozenset[str] = frozenset(),
        commands: CommandQueue | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.lock, self.events, self.commands = threading.RLock(), EventBus(), commands or CommandQueue()
        self.cameras = registry = CameraRegistry(cameras)
        self._knowledge_base = KnowledgeBase(store, grounding, starter, lambda: registry.classes or detector_classes)
        self._synchronizer = SupportSetSynchronizer(self._knowledge_base, registry)
        self._context = DialogueContext(self._knowledge_base, registry, self._synchronizer)
        self._clock, self._query_ids = clock, itertools.count(1)
        self._sessions: dict[str, ClientSession] = {}
        self._emitted_lexicon: Lexicon | None = None
        self._synchronizer.sync_cameras()

    @property
    def lexicon(self) -> Lexicon:
        return self._knowledge_base.lexicon

    @property
    def taught_words(self) -> list[str]:
        """The words that have a positive lesson, oldest first."""
        return list(dict.fromkeys(lesson.word for lesson in self._knowledge_base.vocabulary.lessons if lesson.positive))

    def execute_sentence(self, command: SentenceCommand) -> Reply:
        """Execute `command` on the calling thread, after those that are queued, and return its reply."""
        with self.lock:
            self.commands.submit_command(command)
            self.process_commands()
        return command.future.result()

    def execute_click(self, command: ClickCommand) -> Box:
        """Execute `command` as `execute_sentence` does, and return the selected box.

        Raises:
            InputError: There is no scene, or the point is outside it.
        """
        with self.lock:
            self.commands.submit_command(command)
            self.process_commands()
        return command.future.result()

    def process_commands(self) -> None:
        """Execute the queued commands on the calling thread."""
        with self.lock:
            while command := self.commands.take_command():
                self.process_command(command)

    def process_command(self, command: Command) -> None:
        """Execute a command that was taken from the queue, and resolve its future."""
        with self.lock:
            session = self._activate_session(command.client_id)
            if isinstance(command, SentenceCommand):
                self._process_sentence(command, session)
            else:
                self._process_click(command, session)
            self._emit_vocabulary()

    def refresh_knowledge(self) -> None:
        """Load other processes' changes, and embed the stored examples for the cameras' encoder."""
        with self.lock:
            self._knowledge_base.refresh_vocabulary()
            self._synchronizer.sync_cameras()

    def process_scenes(self, needs_response_map: bool = True) -> None:
        """Collect views for recent lessons, and update the continuous queries. Call after each new scene.

        If nothing subscribes to `QueryUpdated`, the queries are evaluated only by `evaluate_query`.
        """
        with self.lock:
            start_time_s = time.monotonic()
            for session in self._sessions.values():
                session.dialogue.collect_views()
                if (active := session.active_query) and self.events.has_handlers(QueryUpdated):
                    reply = active.latest_reply = active.query.evaluate_latest_scenes(needs_response_map)
                    should_announce = active.debouncer.has_changed(reply, self._clock())
                    self.events.emit_event(QueryUpdated(session.client_id, active.id, reply, should_announce))
            self.events.emit_event(SceneUpdated(time.monotonic() - start_time_s))
            self._emit_vocabulary()

    def get_query_id(self, client_id: str = DEFAULT_CLIENT_ID) -> int | None:
        """Return the id of the client's continuous query, or None if it has none."""
        return active.id if (active := self._get_active_query(client_id)) else None

    def get_query_logic(self, client_id: str = DEFAULT_CLIENT_ID) -> str | None:
        """Return the lambda term of the client's continuous query, or None if it has none."""
        return active.query.logic if (active := self._get_active_query(client_id)) else None

    def get_query_reply(self, client_id: str = DEFAULT_CLIENT_ID) -> Reply | None:
        """Return the answer that the latest `process_scenes` gave to the client's continuous query."""
        return active.latest_reply if (active := self._get_active_query(client_id)) else None

    def evaluate_query(self, query_id: int) -> Reply | None:
        """Return a continuous query's answer on the latest scenes, or None if the query has ended."""
        with self.lock:
            session = self._find_query_session(query_id)
            return session.active_query.query.evaluate_latest_scenes() if session and session.active_query else None

    def cancel_query(self, query_id: int) -> None:
        """End a continuous query, unless it has already ended."""
        with self.lock:
            if session := self._find_query_session(query_id):
                session.active_query = None
                self.events.emit_event(QueryUpdated(session.client_id, query_id, None))

    def locate_click(self, scene: Scene, camera: str = "", client_id: str = DEFAULT_CLIENT_ID) -> Box | None:
        """Return the box in `scene` of the object that the client clicked in `camera`, while the click lasts."""
        with self.lock:
            click = session.dialogue.active_click if (session := self._sessions.get(client_id)) else None
            return click.locate_box(scene) if click and click.camera == camera else None

    def build_view(
        self, scene: Scene, reply: Reply | None, camera: str = "", client_id: str = DEFAULT_CLIENT_ID
    ) -> ViewState:
        """Return the client's live view of `scene`: `reply`, the current subtitle and the clicked box."""
        with self.lock:
            session, subtitle_reply = self._sessions.get(client_id), None
            if session and self._clock() - session.subtitle_time_s < APPLICATION_CONFIG.subtitle_duration_s:
                subtitle_reply = session.subtitle_reply
            return ViewState(scene, reply, subtitle_reply, self.locate_click(scene, camera, client_id))

    def describe_vocabulary(self) -> dict[str, str]:
        """Return a description of each known word."""
        with self.lock:
            knowledge_base = self._knowledge_base
            knowledge_base.refresh_vocabulary()
            return word_descriptions.describe_words(knowledge_base.vocabulary, knowledge_base.detector_classes)

    def _process_sentence(self, command: SentenceCommand, session: ClientSession) -> None:
        start_time_s, previous = time.monotonic(), session.active_query
        reply = session.dialogue.process_sentence(command.sentence, command.box, command.stamp, command.camera)
        started = session.active_query if session.active_query is not previous else None
        session.subtitle_reply, session.subtitle_time_s = None if started else reply, self._clock()
        try:
            # Subscribers get the new target before the client gets the reply.
            if started:
                started.debouncer.record_announcement(reply)
                if command.stamp is None:
                    self.events.emit_event(QueryUpdated(session.client_id, started.id, reply))
                elif not (previous and previous.query.logic == reply.logic):
                    # A stamped sentence is answered on a past frame, so its match is not a current target.
                    self.events.emit_event(QueryUpdated(session.client_id, started.id, None))
            elif previous and not session.active_query:
                self.events.emit_event(QueryUpdated(session.client_id, previous.id, None))
        finally:
            with suppress(InvalidStateError):  # A watchdog may have rejected the command meanwhile.
                command.future.set_result(reply)
        self.events.emit_event(ReplyReady(session.client_id, reply, time.monotonic() - start_time_s))

    def _process_click(self, command: ClickCommand, session: ClientSession) -> None:
        with suppress(InvalidStateError):
            try:
                command.future.set_result(session.dialogue.select_point(command.locate_click, command.lifetime_s))
            except PerceptionError as error:
                command.future.set_exception(error)

    def _activate_session(self, client_id: str) -> ClientSession:
        """Return the client's session, which is created if it is new. Evicts the least recently active named client."""
        session = self._sessions.get(client_id) or ClientSession(client_id, self._context, self._query_ids)
        # A new dict, so that a reader without the lock never misses the session.
        self._sessions = {key: other for key, other in self._sessions.items() if key != client_id} | {
            client_id: session
        }
        if len(self._sessions) > APPLICATION_CONFIG.max_client_count:
            evicted_id = next(key for key in self._sessions if key != DEFAULT_CLIENT_ID)
            if query_id := self.get_query_id(evicted_id):
                self.cancel_query(query_id)
            del self._sessions[evicted_id]
        return session

    def _get_active_query(self, client_id: str) -> ActiveQuery | None:
        return session.active_query if (session := self._sessions.get(client_id)) else None

    def _find_query_session(self, query_id: int) -> ClientSession | None:
        return next((session for key, session in self._sessions.items() if self.get_query_id(key) == query_id), None)

    def _emit_vocabulary(self) -> None:
        if self.events.has_handlers(VocabularyChanged) and (lexicon := self.lexicon) is not self._emitted_lexicon:
            self._emitted_lexicon = lexicon
            self.events.emit_event(VocabularyChanged(lexicon, self.taught_words))
