"""A find, where or show query that is evaluated again on each new scene."""

from __future__ import annotations

from dataclasses import replace

from ctx_perception.dialogue.camera_registry import select_best_reply
from ctx_perception.dialogue.context import DialogueContext
from ctx_perception.dialogue.handlers.zero_shot import ZeroShotMatcher
from ctx_perception.dialogue.reference_resolution import Focus
from ctx_perception.dialogue.reply_builder import NO_IMAGE_REPLY, build_reply
from ctx_perception.dialogue.scene_freshness import ensure_still_image_is_searched
from ctx_perception.dialogue.turn_executor import DEICTIC_CONSTANTS, DiscourseState, TurnExecutor
from ctx_perception.language import lambda_terms
from ctx_perception.language.lambda_terms import Term
from ctx_perception.language.parser import parse_sentence
from ctx_perception.reply import Reply


class ContinuousQuery:
    """A query whose sentence is parsed again when the lexicon changes, since a new word can change the parse.

    Args:
        is_term_fixed: Never parse `sentence` again. For a term that the answer to a clarification has narrowed.

    Attributes:
        camera: The camera of the latest reply.
        referent: The object that the query's "this" or "it" refers to, in that camera.
    """

    def __init__(self, sentence: str, term: Term, context: DialogueContext, is_term_fixed: bool = False) -> None:
        self._sentence, self._term, self._context = sentence, term, context
        self._lexicon = None if is_term_fixed else context.knowledge_base.lexicon
        self.zero_shot_matchers = {
            name: ZeroShotMatcher(camera.recognizer) for name, camera in context.cameras.by_name.items()
        }
        self.camera: str | None = None
        self.referent: Focus | None = None

    @property
    def logic(self) -> str:
        """The lambda term as text."""
        return lambda_terms.to_text(self._term)

    def evaluate_latest_scenes(self, needs_response_map: bool = True) -> Reply:
        """Return the best reply over the cameras' latest scenes. A failure gives a reply with status `error`."""
        return build_reply(
            self._sentence,
            self._refresh_term,
            lambda term: self._evaluate_term(term, needs_response_map),
            self._context.cameras,
        )

    def _refresh_term(self) -> Term:
        lexicon = self._context.knowledge_base.lexicon
        if self._lexicon and self._lexicon is not lexicon:
            self._term, self._lexicon = parse_sentence(self._sentence, lexicon), lexicon
        return self._term

    def _evaluate_term(self, term: Term, needs_response_map: bool) -> Reply:
        knowledge_base, cameras, synchronizer = self._context
        synchronizer.sync_cameras()
        is_pinned = self.camera is not None and not DEICTIC_CONSTANTS.isdisjoint(lambda_terms.iter_constants(term))
        discourse, replies = DiscourseState(self.referent, is_pinned=True), []
        for name, scene in cameras.get_scenes().items():
            if name == self.camera or not is_pinned:
                camera = cameras.by_name[name]
                scene = ensure_still_image_is_searched(scene, camera.source)
                turn = TurnExecutor(term, scene, None, discourse, knowledge_base, camera)
                reply = turn.execute_sentence(self._sentence, self.zero_shot_matchers[name], needs_response_map)
                replies.append(replace(reply, scene=scene, camera=name))
        if not replies:
            return NO_IMAGE_REPLY
        best = select_best_reply(replies, self.camera)
        self.camera = best.camera
        return best
