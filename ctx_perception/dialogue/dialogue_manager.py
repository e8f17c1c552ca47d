"""One client's dialogue: executes its sentences, and holds the state that one leaves for the next."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ctx_perception.common import validation
from ctx_perception.common.lessons import LessonKind
from ctx_perception.common.text_normalization import replace_surrogates
from ctx_perception.dialogue.camera_registry import select_best_reply
from ctx_perception.dialogue.click_selection import ClickSelection
from ctx_perception.dialogue.context import DialogueContext
from ctx_perception.dialogue.continuous_query import ContinuousQuery
from ctx_perception.dialogue.disambiguation import PendingClarification
from ctx_perception.dialogue.handlers import vocabulary_commands
from ctx_perception.dialogue.handlers.zero_shot import ZeroShotMatcher
from ctx_perception.dialogue.reference_resolution import Focus
from ctx_perception.dialogue.reply_builder import NO_IMAGE_REPLY, build_reply
from ctx_perception.dialogue.scene_freshness import ensure_fresh_scene
from ctx_perception.dialogue.turn_executor import CONTINUOUS_ACTS, DiscourseState, TurnExecutor
from ctx_perception.dialogue.view_collection import ViewCollector
from ctx_perception.errors import InputError, PerceptionError
from ctx_perception.language import lambda_terms, semantics
from ctx_perception.language.lambda_terms import Term
from ctx_perception.language.parser import parse_sentence
from ctx_perception.language.semantics import Act
from ctx_perception.language.term_analysis import LESSON_ACTS, unpack_act
from ctx_perception.reply import Reply, Status
from ctx_perception.scene import Box, Point, Scene

logger = logging.getLogger(__name__)

CLICK_LOST_REPLY = Reply(Status.NOT_FOUND, "I no longer see the thing that you clicked on; click on it again.")
STOPPED_REPLY = Reply(Status.TOLD, "I am no longer searching; I do not control the robot's motion.", score=1.0)
FOCUS_SETTING_STATUSES = (Status.LEARNED, Status.FOUND, Status.GUESSED, Status.YES, Status.NO, Status.TOLD)


class _Utterance(NamedTuple):
    """If `is_answer`, it answers a clarification, and `sentence` begins with the sentence that was unclear."""

    sentence: str
    box: Sequence[float] | None
    stamp: float | None
    camera: str
    is_answer: bool = False


class DialogueManager:
    """Holds one client's "it", pending clarification and click. Not thread-safe.

    Args:
        set_query: Called with the continuous query that a sentence starts, or with None when the client says "stop".
    """

    def __init__(self, context: DialogueContext, set_query: Callable[[ContinuousQuery | None], None]) -> None:
        self._context, self._set_query = context, set_query
        self._knowledge_base, self._cameras = context.knowledge_base, context.cameras
        self._clarification: PendingClarification | None = None
        self._discourse = DiscourseState()
        self._click: ClickSelection | None = None
        self._view_collector: ViewCollector | None = None

    @property
    def active_click(self) -> ClickSelection | None:
        """The click that "this" refers to, until it expires or a lesson consumes it."""
        return None if self._click is None or self._click.has_expired else self._click

    def select_point(self, locate_click: Callable[[], tuple[Point, str]], lifetime_s: float) -> Box:
        """Make "this" refer to a clicked object, and return its box. A failure also clears the previous click.

        Args:
            locate_click: Returns the pixel and the camera's name.

        Raises:
            InputError: There is no scene, or the point is outside it.
        """
        self._click = None
        point, camera_name = locate_click()
        camera_name = self._cameras.resolve_name(camera_name)
        if camera_name not in self._cameras.by_name:
            raise InputError("there is no camera to click on")
        self._click = ClickSelection(point, camera_name, self._cameras.by_name[camera_name], lifetime_s)
        return self._click.box

    def process_sentence(self, sentence: str, box: Sequence[float] | None, stamp: float | None, camera: str) -> Reply:
        """Execute a sentence. A failure gives a reply with status `error`.

        Args:
            box: What "this" refers to, in pixels of `camera`.
            stamp: Seconds on the stream's clock at which the sentence was spoken. None selects the latest scene.
        """
        clarification, self._clarification = self._clarification, None
        utterance = _Utterance(replace_surrogates(sentence), box, stamp, camera)

        def parse_term() -> Term:
            nonlocal utterance
            validation.validate_stamp(stamp)
            self._knowledge_base.refresh_vocabulary()
            lexicon = self._knowledge_base.lexicon
            if clarification and (term := clarification.resolve_answer(sentence, lexicon)):
                utterance = utterance._replace(
                    sentence=f"{clarification.sentence}, {utterance.sentence}", is_answer=True
                )
                if box is None:
                    utterance = utterance._replace(box=clarification.box, camera=clarification.camera)
                return term
            return parse_sentence(sentence, lexicon)

        reply = build_reply(sentence, parse_term, lambda term: self._execute_term(term, utterance), self._cameras)
        if utterance.is_answer and reply.status in (Status.UNKNOWN_WORD, Status.NOT_FOUND):
            self._clarification = clarification
        return reply

    def collect_views(self) -> None:
        """Add further views of the object that was taught last. Call after each new scene."""
        collector = self._view_collector
        if collector is None or (scene := collector.camera.source.get_scene()) is None:
            return
        try:
            if view := collector.process_scene(scene):
                with self._knowledge_base.open_transaction() as store:
                    store.add_view(*view)
        except PerceptionError as error:
            logger.warning("View collection for the latest lesson has stopped: %s", error)
            self._view_collector = None

    def _execute_term(self, term: Term, utterance: _Utterance) -> Reply:
        act, arguments = unpack_act(term)
        word = next((constant.name for part in arguments for constant in lambda_terms.iter_constants(part)), "")
        if act in (Act.FORGET, Act.RESET, Act.UNDO):
            self._discourse = replace(self._discourse, lessons=())
        match act:
            case Act.EXPLAIN:
                return vocabulary_commands.explain_word(self._knowledge_base, word)
            case Act.LIST_WORDS:
                return vocabulary_commands.list_words(self._knowledge_base)
            case Act.FORGET:
                return vocabulary_commands.remove_word(self._knowledge_base, word, utterance.sentence)
            case Act.RESET:
                return vocabulary_commands.reset_word(self._knowledge_base, word, utterance.sentence)
            case Act.UNDO:
                return vocabulary_commands.undo_last_change(self._knowledge_base)
            case Act.STOP:
                self._set_query(None)
                return STOPPED_REPLY
        return self._execute_on_scenes(term, utterance)

    def _execute_on_scenes(self, term: Term, utterance: _Utterance) -> Reply:
        act, query = unpack_act(term)[0], None
        if act in CONTINUOUS_ACTS:
            query = ContinuousQuery(utterance.sentence, term, self._context, is_term_fixed=utterance.is_answer)
            self._set_query(query)
        has_this = semantics.THIS in lambda_terms.iter_constants(term)
        click = self.active_click if has_this and utterance.box is None else None
        box_camera = self._cameras.resolve_name(utterance.camera)
        self._context.synchronizer.sync_cameras()
        scenes = self._cameras.get_scenes(utterance.stamp)
        # A camera reports its encoder with its first scene, which may have arrived since the call above.
        self._context.synchronizer.sync_cameras()
        if has_this and scenes:
            if utterance.box is not None:
                selected = box_camera
            else:
                selected = click.camera if click else self._select_deictic_camera(act, scenes)
            scenes = {selected: scenes[selected]} if selected in scenes else {}

        turns, replies = {}, []
        for name, buffered_scene in scenes.items():
            camera = self._cameras.by_name[name]
            has_box = utterance.box is not None and name == box_camera
            scene = ensure_fresh_scene(
                buffered_scene, camera.source, term, utterance.stamp, has_box, self._knowledge_base
            )
            if scene is None:
                continue
            box = None
            if utterance.box is not None and has_box:
                box = validation.validate_box(utterance.box, scene.size)
            if click and (box := click.locate_box(scene)) is None:
                self._click = None
                return CLICK_LOST_REPLY
            discourse = self._discourse if name == self._discourse.camera else DiscourseState()
            turns[name] = TurnExecutor(term, scene, box, discourse, self._knowledge_base, camera)
            matcher = query.zero_shot_matchers[name] if query else ZeroShotMatcher(camera.recognizer)
            reply = turns[name].execute_sentence(utterance.sentence, matcher)
            replies.append(replace(reply, scene=scene, camera=name))
            if act in LESSON_ACTS and reply.status in (Status.LEARNED, Status.AMBIGUOUS):
                break
        if not replies:
            return NO_IMAGE_REPLY
        best = select_best_reply(replies)
        self._update_state(turns[best.camera], best, term, utterance, query)
        if click and best.status is Status.LEARNED:
            self._click = None
        return best

    def _update_state(
        self, turn: TurnExecutor, reply: Reply, term: Term, utterance: _Utterance, query: ContinuousQuery | None
    ) -> None:
        scene, camera = reply.scene, self._cameras.by_name[reply.camera]
        assert scene
        if turn.ambiguous_description:
            self._clarification = PendingClarification(
                utterance.sentence, term, turn.ambiguous_description, utterance.box, utterance.camera
            )
        if lesson := next((lesson for lesson in turn.new_lessons if lesson.kind is LessonKind.OBJECT), None):
            is_trackable = lesson.positive and scene.stamp is not None
            self._view_collector = ViewCollector(lesson, reply.matches[0].box, scene, camera) if is_trackable else None
        if query:
            query.camera = reply.camera
            query.referent = next((Focus(referent, scene) for referent in turn.resolved_referents.values()), None)
        if reply.status in FOCUS_SETTING_STATUSES:
            focus = Focus(reply.matches[0], scene) if len(reply.matches) == 1 else None
            self._discourse = DiscourseState(focus, turn.new_lessons, camera=reply.camera)

    def _select_deictic_camera(self, act: Act, scenes: dict[str, Scene]) -> str:
        """Return the camera of an unpointed "this". A correction stays with the camera of the previous sentence."""
        if act is Act.CORRECT and self._discourse.focus and self._discourse.camera in scenes:
            return self._discourse.camera
        return self._cameras.select_salient_camera(scenes)
