"""Handles teaching and correction sentences: builds lessons from a claim about an object, and stores them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ctx_perception.common import boxes, images
from ctx_perception.common.lessons import Changeset, Lesson, LessonKind
from ctx_perception.common.ports import RecognitionService
from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.dialogue import text_generation
from ctx_perception.dialogue.config import DIALOGUE_CONFIG
from ctx_perception.dialogue.handlers import queries
from ctx_perception.dialogue.reference_resolution import resolve_landmark, resolve_subjects
from ctx_perception.fewshot.context_labels import collect_context_labels
from ctx_perception.grounding.gaussian_concept import MEMBERSHIP_THRESHOLD
from ctx_perception.knowledge.knowledge_base import KnowledgeBase
from ctx_perception.language.function_words import SIDE_WORDS
from ctx_perception.language.lambda_terms import Role, Term
from ctx_perception.language.term_analysis import Statement, iter_statements
from ctx_perception.query.evaluator import Match, QueryEvaluator, make_center_landmark
from ctx_perception.reply import Reply, Status
from ctx_perception.scene import Box, Image, SceneObject

STORED_IMAGE_MAX_SIZE_PX = 1280
STORED_IMAGE_JPEG_QUALITY = 90


@dataclass(frozen=True)
class TeachingRequest:
    """A teaching sentence and its discourse context.

    Attributes:
        subject: The description of the objects that the sentence is about.
        claim: The statements that it makes about them.
        is_correction: The sentence has the form "no, ...".
        box: The box that the user drew or clicked, in pixels.
        referents: The objects that "this" and "it" resolved to.
        saliency_cue: The cue that selected "this", for the reply. Empty if there is none.
        focused_object: The object that the previous sentence was about, located in the current scene.
        previous_lessons: The lessons that the previous sentence added.
    """

    sentence: str
    subject: Term
    claim: Term
    is_correction: bool
    box: Box | None
    referents: Collection[SceneObject]
    saliency_cue: str
    focused_object: SceneObject | None
    previous_lessons: Sequence[Lesson]


def handle_teaching(
    request: TeachingRequest, evaluator: QueryEvaluator, knowledge_base: KnowledgeBase, recognizer: RecognitionService
) -> tuple[Reply, list[Lesson]]:
    """Store the request's lessons as one changeset, which also retracts the lessons that a correction supersedes.

    Returns:
        The confirmation reply and the added lessons.

    Raises:
        UnresolvedError: The subject or a landmark has no unique match.
    """
    target, *other_targets = resolve_subjects(request.subject, evaluator)
    box = request.box if request.box and target in request.referents else target.box
    builder = LessonBuilder(target, box, evaluator, recognizer)
    lessons = builder.build_lessons(request.claim, request.is_correction)
    for other_target in other_targets:
        lessons += LessonBuilder(other_target, other_target.box, evaluator, recognizer).build_lessons(request.claim)

    superseded_lessons = _find_superseded_lessons(request, target, lessons) if request.is_correction else []
    labels = [lesson.word for lesson in lessons if lesson.kind is LessonKind.OBJECT and lesson.positive]
    # A correction that supersedes another correction inherits its precedence over the word's earlier lessons.
    corrected_words = {(lesson.kind, lesson.word) for lesson in superseded_lessons if lesson.corrects}
    lessons = [
        replace(lesson, corrects=True) if (lesson.kind, lesson.word) in corrected_words else lesson
        for lesson in lessons
    ]
    if request.is_correction and labels and not superseded_lessons:
        lessons += [lesson for lesson in builder.build_negative_examples() if lesson.word not in labels]
    target_lessons = [lesson for lesson in lessons if lesson.normalized_box == lessons[0].normalized_box]
    text = builder.format_confirmation(target_lessons, request.saliency_cue, len(other_targets))
    with knowledge_base.open_transaction() as store:
        superseded_ids = {lesson.id for lesson in superseded_lessons}
        retracted_ids = frozenset(
            lesson.id for lesson in knowledge_base.vocabulary.lessons if lesson.primary_lesson_id in superseded_ids
        )
        image_jpeg = encode_lesson_image(evaluator.scene.image)
        store.add_changeset(Changeset(request.sentence, tuple(lessons), retracted_ids, image_jpeg))

    if labels:
        target = replace(target, box=box, label=labels[0], taught=True, score=1.0)
    matches = [Match(scene_object, 1.0) for scene_object in (target, *other_targets)]
    return queries.build_reply(Status.LEARNED, text, matches, evaluator), lessons


def _find_superseded_lessons(request: TeachingRequest, target: SceneObject, lessons: list[Lesson]) -> list[Lesson]:
    """Return the previous sentence's positive lessons of the same kinds as `lessons`, if it was about `target`."""
    if (
        not request.focused_object
        or boxes.find_best_overlap(target.box, [request.focused_object.box], DIALOGUE_CONFIG.referent_iou) is None
    ):
        return []
    kinds = {lesson.kind for lesson in lessons if lesson.positive}
    return [lesson for lesson in request.previous_lessons if lesson.kind in kinds and lesson.positive]


class LessonBuilder:
    """Builds lessons about one object.

    Args:
        box: The example's box, in pixels. It differs from `target.box` if the user drew it.
    """

    def __init__(
        self, target: SceneObject, box: Box, evaluator: QueryEvaluator, recognizer: RecognitionService
    ) -> None:
        self._target, self._box = target, box
        self._evaluator, self._lexicon, self._recognizer = evaluator, evaluator.lexicon, recognizer
        self._scene = evaluator.scene

    def build_lessons(self, claim: Term, is_correction: bool = False) -> list[Lesson]:
        """Return the lessons for all statements in `claim`."""
        return [
            lesson
            for statement in iter_statements(claim)
            for lesson in self._build_statement_lessons(statement, is_correction)
        ]

    def _build_statement_lessons(self, statement: Statement, is_correction: bool) -> list[Lesson]:
        word, is_positive = statement.word.name, statement.positive
        if statement.word.role is Role.NOUN:
            labels = [word] if is_positive else sorted(self._lexicon.get_denotation(word))
            return [self._build_object_lesson(label, is_positive) for label in labels]
        landmark = None
        if statement.relation_formula:
            landmark = resolve_landmark(statement.relation_formula, self._evaluator, self._target)
        elif not self._lexicon.resolve_attribute(word) and word in self._lexicon.relations | SIDE_WORDS:
            landmark = make_center_landmark(self._scene)
        measured_object = self._target if self._target.mask is not None else replace(self._target, box=self._box)
        lesson = self._build_base_lesson(LessonKind.RELATION if landmark else LessonKind.ATTRIBUTE, word, is_positive)
        labels = [
            scene_object.label for scene_object in (self._target, landmark) if scene_object and scene_object.label
        ]
        return [
            replace(
                lesson,
                measurement=self._evaluator.scene_features.measure_object(measured_object, landmark),
                landmark=self._normalize_box(landmark.box) if landmark else None,
                classes=(normalize_text(labels[0]), normalize_text(labels[1])) if len(labels) == 2 else None,
                corrects=is_positive and self._is_corrective(lesson, measured_object, landmark, is_correction),
            )
        ]

    def _is_corrective(
        self, lesson: Lesson, measured_object: SceneObject, landmark: SceneObject | None, is_correction: bool
    ) -> bool:
        """Return whether the word's concept rejects this example and the user signaled an error.

        The signal is a sentence of the form "no, ...", or a negative example as the word's latest lesson.
        """
        previous_lessons = self._evaluator.vocabulary.get_lessons(lesson.kind, lesson.word)
        known_words = self._lexicon.relations if landmark else self._lexicon.attributes
        is_error_signaled = is_correction or (previous_lessons and not previous_lessons[-1].positive)
        if lesson.word not in known_words or not is_error_signaled:
            return False
        concept = self._evaluator.get_concept(lesson.kind, lesson.word)
        membership = self._evaluator.scene_features.compute_memberships(concept, [measured_object], landmark)[0]
        return bool(membership < MEMBERSHIP_THRESHOLD)

    def build_negative_examples(self) -> list[Lesson]:
        """Return the negative example of the object's current label, if any, which "no, that's a whisk" implies."""
        return [self._build_object_lesson(normalize_text(self._target.label), False)] if self._target.label else []

    def format_confirmation(self, lessons: list[Lesson], saliency_cue: str, other_target_count: int) -> str:
        """Return reply text that identifies the object and states each lesson with its kind.

        Args:
            other_target_count: Number of additional objects that the same claim was learned for.
        """
        is_naming = any(lesson.kind is LessonKind.OBJECT for lesson in lessons)
        subject = "the object" if is_naming else text_generation.add_definite_article(self._target.label)
        location = text_generation.describe_location(replace(self._target, position=None), self._scene)
        qualifier = f"{saliency_cue} {location}".strip()
        predicates = text_generation.format_list([_format_predicate(lesson) for lesson in lessons])
        suffix = f", and the same of {other_target_count} more" if other_target_count else ""
        return f"I learned that {subject} {qualifier} {predicates}{suffix}."

    def _build_object_lesson(self, label: str, is_positive: bool) -> Lesson:
        appearance = self._recognizer.embed_box(self._scene.image, self._box, label)
        return replace(self._build_base_lesson(LessonKind.OBJECT, label, is_positive), appearance=appearance)

    def _build_base_lesson(self, kind: LessonKind, word: str, is_positive: bool) -> Lesson:
        context = collect_context_labels(self._box, self._scene.objects)
        return Lesson(kind, word, is_positive, self._normalize_box(self._box), context=context)

    def _normalize_box(self, box: Box) -> Box:
        return boxes.as_box(np.divide(box, self._scene.size * 2))


def _format_predicate(lesson: Lesson) -> str:
    if lesson.kind is LessonKind.OBJECT:
        complement = text_generation.add_indefinite_article(lesson.word)
    else:
        prefix = "an example of " if lesson.kind is LessonKind.RELATION else ""
        complement = f'{prefix}the {lesson.kind.value} "{lesson.word}"'
    verb_forms = ("has", "does not have") if lesson.kind is LessonKind.ATTRIBUTE else ("is", "is not")
    return f"{verb_forms[not lesson.positive]} {complement}"


def encode_lesson_image(image: Image, max_size_px: int = STORED_IMAGE_MAX_SIZE_PX) -> bytes:
    """Return a lesson's frame as JPEG, downscaled so that neither dimension exceeds `max_size_px`."""
    return cv2.imencode(
        ".jpg", images.downscale_to_fit(image, max_size_px), [cv2.IMWRITE_JPEG_QUALITY, STORED_IMAGE_JPEG_QUALITY]
    )[1].tobytes()
