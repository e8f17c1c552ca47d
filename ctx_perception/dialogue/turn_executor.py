"""Executes one parsed sentence on one scene: resolves its deictic words and dispatches to a handler."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ctx_perception.common.lessons import Lesson, LessonKind
from ctx_perception.common.ports import Camera
from ctx_perception.common.scene_buffer import find_flow_reference_frame
from ctx_perception.common.text_normalization import has_possessive_prefix
from ctx_perception.dialogue import reference_resolution, text_generation
from ctx_perception.dialogue.handlers import explanation, queries, teaching, zero_shot
from ctx_perception.dialogue.handlers.zero_shot import ZeroShotMatcher
from ctx_perception.dialogue.reference_resolution import Focus, UnresolvedError
from ctx_perception.fewshot.context_labels import collect_context_labels
from ctx_perception.grounding.scene_features import SceneFeatures
from ctx_perception.knowledge.knowledge_base import KnowledgeBase
from ctx_perception.language import lambda_terms, semantics
from ctx_perception.language.function_words import NON_COMMAND_WORDS
from ctx_perception.language.lambda_terms import Constant, Role, Term
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.language.parser import find_unknown_words
from ctx_perception.language.semantics import Act
from ctx_perception.language.term_analysis import (
    LESSON_ACTS,
    extract_prerequisite_term,
    get_head_noun,
    iter_statements,
    unpack_act,
)
from ctx_perception.query.evaluator import QueryEvaluator, filter_true_matches
from ctx_perception.reply import Reply, Status
from ctx_perception.scene import Box, Scene, SceneObject

DEICTIC_CONSTANTS = {semantics.THIS, semantics.IT}
CONTINUOUS_ACTS = (Act.FIND, Act.FIND_ALL, Act.SHOW)


@dataclass(frozen=True)
class DiscourseState:
    """State carried over from the previous sentence.

    Attributes:
        focus: The object that the sentence was about.
        lessons: The lessons that it added.
        is_pinned: "this" keeps referring to `focus`, as it does in a continuous query.
        camera: Name of the camera that gave the reply.
    """

    focus: Focus | None = None
    lessons: Sequence[Lesson] = ()
    is_pinned: bool = False
    camera: str = ""


class TurnExecutor:
    """Executes one term on one scene. `execute_sentence` sets the attributes.

    Args:
        box: The box that the user drew or clicked for "this", in pixels.

    Attributes:
        resolved_referents: The objects that "this" and "it" resolved to.
        new_lessons: The lessons that the sentence added.
        ambiguous_description: The description that the reply asks about, if it is a clarification question.
    """

    def __init__(
        self,
        term: Term,
        scene: Scene,
        box: Box | None,
        discourse_state: DiscourseState,
        knowledge_base: KnowledgeBase,
        camera: Camera,
    ) -> None:
        self._term, self._scene, self._box, self._discourse_state = term, scene, box, discourse_state
        self._knowledge_base, self._camera = knowledge_base, camera
        self._act, self._arguments = unpack_act(term)
        self._focused_object = discourse_state.focus.find_in_scene(scene) if discourse_state.focus else None
        self.resolved_referents: dict[Constant, SceneObject] = {}
        self.new_lessons: list[Lesson] = []
        self.ambiguous_description: Term | None = None
        self._saliency_cue, self._needs_response_map = "", True
        self._scene_features = self._make_scene_features(scene)

    def execute_sentence(
        self, sentence: str, zero_shot_matcher: ZeroShotMatcher, needs_response_map: bool = True
    ) -> Reply:
        """Execute the term and return the reply. An unresolved reference gives a reply that explains the failure.

        Args:
            sentence: The source text of the term, which is stored with any lessons.
            needs_response_map: If false, handlers may skip rendering the response map.
        """
        self._needs_response_map = needs_response_map
        unknown_words = find_unknown_words(extract_prerequisite_term(self._term), self._knowledge_base.lexicon)
        try:
            self._validate_sentence(unknown_words)
            for deictic in DEICTIC_CONSTANTS.intersection(lambda_terms.iter_constants(self._term)):
                self.resolved_referents[deictic] = self._resolve_deictic(deictic)
            if self._act in LESSON_ACTS:
                return self._execute_teaching(sentence, *self._arguments)
            if unknown_words:
                return zero_shot.handle_zero_shot_find(
                    unknown_words,
                    self._arguments[0],
                    is_singular=self._act is Act.FIND,
                    matcher=zero_shot_matcher,
                    scene=self._scene,
                    lexicon=self._knowledge_base.lexicon,
                    make_evaluator=self._make_evaluator_for_scene,
                )
            if self._act is Act.WHY:
                return self._execute_explanation(*self._arguments)
            return queries.QUERY_HANDLERS[self._act](self._make_evaluator(), *self._arguments)
        except UnresolvedError as error:
            evaluator, search_field = self._make_evaluator(), None
            if error.status is Status.AMBIGUOUS:
                self.ambiguous_description = error.ambiguous_description or self._arguments[0]
            if self._act is Act.FIND and not unknown_words and error.status in (Status.AMBIGUOUS, Status.NOT_FOUND):
                search_field = queries.compute_search_field(evaluator, *self._arguments)
            return queries.build_reply(error.status, error.text, error.matches, evaluator, search_field)

    def _validate_sentence(self, unknown_words: list[Constant]) -> None:
        """Raise UnresolvedError for a non-command utterance, or an unknown word that zero-shot matching cannot find."""
        if self._is_non_command_utterance():
            text = 'I took that as a remark and learned nothing; to teach it, name the thing, as in "the cup is ...".'
            raise UnresolvedError(Status.NOT_UNDERSTOOD, text)
        if unresolvable_words := [word for word in unknown_words if not self._can_match_zero_shot(word)]:
            text = text_generation.format_teaching_hint(unresolvable_words[0], self._knowledge_base.lexicon)
            raise UnresolvedError(Status.UNKNOWN_WORD, text)

    def _is_non_command_utterance(self) -> bool:
        """Return whether the sentence parses as a lesson about "this" or "it", but is conversational."""
        if (
            self._act not in LESSON_ACTS
            or self._box
            or not set(lambda_terms.iter_constants(self._arguments[0])) <= DEICTIC_CONSTANTS
        ):
            return False
        words = [statement.word for statement in iter_statements(self._arguments[1]) if not statement.relation_formula]
        lexicon, vocabulary = self._knowledge_base.lexicon, self._knowledge_base.vocabulary
        known_words = {*lexicon.names, *vocabulary.list_taught_words(LessonKind.ATTRIBUTE)} - {"right"}
        head_phrases = (
            re.split(" (?:with|in|for|to) ", word.name)[0] for word in words if word.name not in known_words
        )
        return any(phrase.rpartition(" ")[2] in NON_COMMAND_WORDS for phrase in head_phrases)

    def _can_match_zero_shot(self, word: Constant) -> bool:
        is_common_noun = word.role is Role.NOUN and not has_possessive_prefix(word.name)
        return (
            self._act in (Act.FIND, Act.FIND_ALL)
            and is_common_noun
            and not self._knowledge_base.lexicon.is_forgotten(word.name)
        )

    def _make_scene_features(self, scene: Scene) -> SceneFeatures:
        return self._knowledge_base.vocabulary.method.scene_features_class(
            scene, lambda: find_flow_reference_frame(self._camera.source, self._scene)
        )

    def _make_evaluator(self) -> QueryEvaluator:
        vocabulary, lexicon = self._knowledge_base.vocabulary, self._knowledge_base.lexicon
        return QueryEvaluator(
            self._scene_features, vocabulary, lexicon, self.resolved_referents, self._needs_response_map
        )

    def _make_evaluator_for_scene(self, scene: Scene, lexicon: Lexicon) -> QueryEvaluator:
        """Return an evaluator for a relabeled copy of the turn's scene."""
        scene_features, vocabulary = self._make_scene_features(scene), self._knowledge_base.vocabulary
        return QueryEvaluator(scene_features, vocabulary, lexicon, self.resolved_referents, self._needs_response_map)

    def _execute_teaching(self, sentence: str, subject: Term, claim: Term) -> Reply:
        request = teaching.TeachingRequest(
            sentence=sentence,
            subject=subject,
            claim=claim,
            is_correction=self._act is Act.CORRECT,
            box=self._box,
            referents=self.resolved_referents.values(),
            saliency_cue=self._saliency_cue,
            focused_object=self._focused_object,
            previous_lessons=self._discourse_state.lessons,
        )
        reply, self.new_lessons = teaching.handle_teaching(
            request, self._make_evaluator(), self._knowledge_base, self._camera.recognizer
        )
        return reply

    def _execute_explanation(self, subject: Term, claim: Term) -> Reply:
        nouns = (word.name for word in lambda_terms.iter_constants(claim) if word.role is Role.NOUN)
        queried_labels = self._knowledge_base.lexicon.get_denotation(next(nouns, ""))
        taught_labels = self._knowledge_base.vocabulary.list_taught_words(LessonKind.OBJECT)
        return explanation.explain_classification(
            self._make_evaluator(), self._camera.recognizer, queried_labels, taught_labels, subject
        )

    def _resolve_deictic(self, deictic: Constant) -> SceneObject:
        """Return the referent of "this" or "it": the user's box, else the focused object, else the most salient."""
        if self._box:
            return self._classify_if_needed(reference_resolution.resolve_box(self._box, self._scene))
        is_anaphoric = deictic == semantics.IT or self._discourse_state.is_pinned
        if self._focused_object and (is_anaphoric or self._act is Act.CORRECT):
            return self._focused_object
        if is_anaphoric:
            raise UnresolvedError(Status.NOT_FOUND, "I do not see the thing that you mean; please say its name.")
        noun_filter = self._build_noun_filter()
        matches = filter_true_matches(self._make_evaluator().rank_matches(noun_filter)) if noun_filter else []
        candidates = [match.scene_object for match in matches]
        if self._focused_object and self._focused_object in candidates:
            return self._focused_object
        referent, self._saliency_cue = reference_resolution.resolve_salient_referent(
            self._scene, candidates, self._camera.source
        )
        return self._classify_if_needed(referent)

    def _build_noun_filter(self) -> Term | None:
        """Return a noun term that restricts "this": to cups in "this cup", to whisks in "this is not a whisk"."""
        nouns = [get_head_noun(self._arguments[0])]
        if self._act in LESSON_ACTS:
            statements = iter_statements(self._arguments[1])
            negated_words = (statement.word for statement in statements if not statement.positive)
            nouns += [word.name for word in negated_words if word.role is Role.NOUN]
        if self._act is Act.WHY:
            nouns.append(get_head_noun(self._arguments[1]))
        return next((lambda_terms.reduce_term(semantics.build_noun(noun)) for noun in nouns if noun != "thing"), None)

    def _classify_if_needed(self, referent: SceneObject) -> SceneObject:
        """Return `referent`, classified first if it is not a scene object and the sentence asks about its label."""
        needs_label = self._act in (Act.IDENTIFY, Act.WHY) or (
            self._act is Act.ASK and any(word.role is Role.NOUN for word in lambda_terms.iter_constants(self._term))
        )
        if (
            referent in self._scene.objects
            or not needs_label
            or not self._knowledge_base.vocabulary.list_taught_words(LessonKind.OBJECT)
        ):
            return referent
        context = collect_context_labels(referent.box, self._scene.objects)
        prediction, _ = self._camera.recognizer.classify_box(self._scene.image, referent.box, context, "")
        return prediction.apply_to_object(referent)
