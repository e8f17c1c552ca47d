"""Clarification questions for ambiguous descriptions, and the resolution of their answers."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ctx_perception.common.lessons import LessonKind
from ctx_perception.dialogue import text_generation
from ctx_perception.dialogue.config import DIALOGUE_CONFIG
from ctx_perception.grounding.features.geometry import BoxExtents
from ctx_perception.language import lambda_terms, semantics, term_analysis
from ctx_perception.language.lambda_terms import Term
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.language.parser import find_unknown_words, parse_answer
from ctx_perception.language.question_marks import has_question_mark
from ctx_perception.query.evaluator import QueryEvaluator
from ctx_perception.scene import SceneObject


@dataclass(frozen=True)
class PendingClarification:
    """A clarification question that awaits its answer.

    Attributes:
        sentence: The ambiguous sentence. `term`, `box` and `camera` belong to it.
        description: The subterm of `term` that matches several objects.
        asked_at: Monotonic time of the question, in seconds.
    """

    sentence: str
    term: Term
    description: Term
    box: Sequence[float] | None
    camera: str
    asked_at: float = field(default_factory=time.monotonic)

    def resolve_answer(self, sentence: str, lexicon: Lexicon) -> Term | None:
        """Return `term` refined by the answer in `sentence`, or None if `sentence` is late or is not an answer."""
        is_pending = time.monotonic() - self.asked_at < DIALOGUE_CONFIG.clarification_timeout_s
        answer = parse_answer(sentence, lexicon) if is_pending else None
        if answer is None:
            return None
        if has_question_mark(sentence) and term_analysis.unpack_act(self.term)[0] in term_analysis.LESSON_ACTS:
            return None
        nouns = {term_analysis.get_head_noun(term) for term in (self.description, answer)} - {"thing"}
        has_unknown_noun = any(word.name in nouns for word in find_unknown_words(answer, lexicon))
        is_uninformative = set(lambda_terms.iter_constants(answer)) <= {semantics.ANY_OBJECT, semantics.IT}
        # After "front cup", "left cup" is a new query. It does not mean the leftmost of the cups in front.
        is_new_query = (
            term_analysis.get_head_noun(answer) != "thing" and parse_answer(self.sentence, lexicon) is not None
        )
        if len(nouns) > 1 or has_unknown_noun or is_uninformative or is_new_query:
            return None
        return term_analysis.refine_description(self.term, self.description, answer)


def build_clarification_question(noun: str, candidates: list[SceneObject], evaluator: QueryEvaluator) -> str:
    """Return a question that asks which of `candidates` is meant, and names each by color or position if possible."""
    prefix = f"I see {text_generation.format_count(len(candidates), noun)} that fit"
    modifiers = None
    if len(candidates) <= DIALOGUE_CONFIG.max_clarification_options:
        modifiers = _find_color_modifiers(candidates, evaluator) or _find_position_modifiers(candidates, evaluator)
    if not modifiers:
        return f"{prefix}; can you say which, by its colour, its place or what it is next to?"
    options = text_generation.format_list([f"the {modifier} one" for modifier in modifiers], "or")
    return f"{prefix}; can you say which, {options}?"


def compute_color_memberships(objects: list[SceneObject], evaluator: QueryEvaluator) -> dict[str, np.ndarray]:
    """Return the membership degrees of `objects`, shape (N,), for each known attribute that is a color word."""
    words = evaluator.vocabulary.list_known_words(LessonKind.ATTRIBUTE)[: DIALOGUE_CONFIG.max_color_candidate_words]
    concepts = {word: evaluator.get_concept(LessonKind.ATTRIBUTE, word) for word in words}
    return {
        word: evaluator.scene_features.compute_memberships(concept, objects)
        for word, concept in concepts.items()
        if concept.is_dominant_topic("colour")
    }


def _find_color_modifiers(candidates: list[SceneObject], evaluator: QueryEvaluator) -> list[str] | None:
    """Return a color word for each candidate that applies to it alone, or None if some candidate has no such word."""
    memberships_by_word = compute_color_memberships(candidates, evaluator)
    modifiers = []
    for index in range(len(candidates)):
        exclusive_memberships = {
            word: memberships[index]
            for word, memberships in memberships_by_word.items()
            if np.delete(memberships, index).max() < DIALOGUE_CONFIG.max_distractor_membership
        }
        if max(exclusive_memberships.values(), default=0) < DIALOGUE_CONFIG.min_distinguishing_membership:
            return None
        modifiers.append(max(exclusive_memberships, key=exclusive_memberships.__getitem__))
    return modifiers


def _find_position_modifiers(candidates: list[SceneObject], evaluator: QueryEvaluator) -> list[str] | None:
    """Return position words along the axis of larger spread, or None if the lexicon lacks any of them."""
    extents = BoxExtents.from_objects(candidates)
    first, last = ("left", "right") if np.ptp(extents.x) >= np.ptp(extents.y) else ("top", "bottom")
    modifiers = [first, *["middle"] * (len(candidates) - 2), last]
    return modifiers if all(map(evaluator.lexicon.resolve_modifier, modifiers)) else None
