"""Derives the lexicon, the Gaussian concepts and the support set from the active lessons."""

from __future__ import annotations

import array
import hashlib
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from ctx_perception.common.lessons import Lesson, LessonKind, Measurement
from ctx_perception.common.support_set import Example, SupportSet
from ctx_perception.grounding.concept_statistics import ConceptStatistics
from ctx_perception.grounding.gaussian_concept import GaussianConcept
from ctx_perception.grounding.methods import DEFAULT_METHOD, GroundingMethod
from ctx_perception.grounding.moments import Moments
from ctx_perception.grounding.starter_vocabulary import StarterVocabulary
from ctx_perception.language.function_words import ATTRIBUTE_SYNONYMS, RELATION_SYNONYMS
from ctx_perception.language.lexicon import Lexicon

GROUNDED_KINDS = (LessonKind.ATTRIBUTE, LessonKind.RELATION)
MIN_INLIER_MEMBERSHIP = 0.02
"""An example whose membership degree in a starter word's concept is lower than this is an outlier."""
_SYNONYMS = {LessonKind.ATTRIBUTE: ATTRIBUTE_SYNONYMS, LessonKind.RELATION: RELATION_SYNONYMS}

WordKey = tuple[LessonKind, str]


class Vocabulary:
    """Immutable, lazily computed view of a list of lessons. New lessons require a new instance.

    Args:
        lessons: The active lessons, oldest first.
        forgotten_words: Words that were taught and are no longer active.
        previous: An earlier vocabulary. If its lessons are a prefix of `lessons`, its statistics are reused.
    """

    def __init__(
        self,
        lessons: list[Lesson],
        forgotten_words: Iterable[str] = (),
        method: GroundingMethod = DEFAULT_METHOD,
        starter: StarterVocabulary | None = None,
        previous: Vocabulary | None = None,
    ) -> None:
        self.lessons, self.method, self._starter = lessons, method, starter or {}
        self._withdrawn_words = {lesson.word for lesson in lessons if lesson.withdraws}
        self._forgotten_words = {*forgotten_words, *self._withdrawn_words}
        self._lessons_by_word: dict[WordKey, list[Lesson]] = defaultdict(list)
        for lesson in lessons:
            if not lesson.withdraws:
                self._lessons_by_word[lesson.kind, lesson.word].append(lesson)
        self._concepts: dict[tuple[LessonKind, str, bool], GaussianConcept] = {}
        self._lexicons: dict[frozenset[str], Lexicon] = {}
        # Each cached statistic is paired with the number of lessons that it has consumed.
        self._statistics: dict[WordKey, tuple[int, ConceptStatistics]] = {}
        self._environments = {kind: (0, Moments.make_empty(len(method.spaces[kind].names))) for kind in GROUNDED_KINDS}
        if (
            previous
            and previous.lessons == lessons[: len(previous.lessons)]
            and previous._withdrawn_words == self._withdrawn_words
        ):
            self._statistics, self._environments = dict(previous._statistics), dict(previous._environments)

    def list_taught_words(self, kind: LessonKind) -> list[str]:
        """Return the words of `kind` that have a positive lesson, oldest first."""
        word_lessons = ((key, lessons) for key, lessons in self._lessons_by_word.items() if key[0] is kind)
        return [word for (_, word), lessons in word_lessons if any(lesson.positive for lesson in lessons)]

    def list_starter_words(self, kind: LessonKind) -> list[str]:
        """Return the starter words of `kind` that have not been withdrawn."""
        return [word for word_kind, word in self._starter if word_kind is kind and word not in self._withdrawn_words]

    def list_known_words(self, kind: LessonKind) -> list[str]:
        """Return the starter words of `kind`, then the taught words, without duplicates."""
        return list(dict.fromkeys([*self.list_starter_words(kind), *self.list_taught_words(kind)]))

    def get_lessons(self, kind: LessonKind, word: str) -> list[Lesson]:
        """Return the positive and negative lessons of `word`, oldest first."""
        return self._lessons_by_word.get((kind, word), [])

    def get_starter_measurement(self, kind: LessonKind, word: str) -> Measurement | None:
        """Return the starter statistics of `word` or of its synonym, or None if it has none or was withdrawn."""
        if word in self._withdrawn_words or kind is LessonKind.OBJECT:
            return None
        return self._starter.get((kind, word)) or self._starter.get((kind, _SYNONYMS[kind].get(word, "")))

    def get_lexicon(self, classes: frozenset[str]) -> Lexicon:
        """Return the lexicon of the known words and the detector's `classes`. The latest result is cached."""
        if classes not in self._lexicons:
            names = [*classes, *self.list_taught_words(LessonKind.OBJECT)]
            attributes, relations = map(self.list_known_words, GROUNDED_KINDS)
            self._lexicons = {classes: Lexicon(names, attributes, relations, self._forgotten_words)}
        return self._lexicons[classes]

    def get_concept(self, kind: LessonKind, word: str, has_depth: bool = False) -> GaussianConcept:
        """Return the Gaussian concept of an attribute or relation, for scenes with or without depth."""
        key = kind, word, has_depth
        if key not in self._concepts:
            self._concepts[key] = self.method.concept_class(
                self.get_statistics(kind, word), self._get_environment_moments(kind), has_depth
            )
        return self._concepts[key]

    def get_statistics(self, kind: LessonKind, word: str) -> ConceptStatistics:
        """Return the sufficient statistics of `word`: its starter statistics, updated with its lessons."""
        consumed_count, statistics = self._statistics.get((kind, word)) or (
            0,
            self._build_initial_statistics(kind, word),
        )
        lessons = self.get_lessons(kind, word)
        if consumed_count < len(lessons):
            statistics = statistics.copy()
            for lesson in lessons[consumed_count:]:
                statistics.add_lesson(lesson)
        self._statistics[kind, word] = len(lessons), statistics
        return statistics

    @cached_property
    def support_set(self) -> SupportSet:
        """The object examples that have features. Its revision is a hash of their ids."""
        examples = tuple(
            Example(
                _compute_example_id(lesson.id, lesson.appearance.encoder),
                lesson.word,
                lesson.positive,
                lesson.appearance,
                lesson.context,
                lesson.normalized_box,
                lesson.primary_lesson_id,
            )
            for lesson in self.lessons
            if lesson.appearance
        )
        example_ids = array.array("Q", (example.id for example in examples))
        revision = hashlib.sha256(example_ids).hexdigest()[:16] if examples else ""
        return SupportSet(revision, examples)

    def _build_initial_statistics(self, kind: LessonKind, word: str) -> ConceptStatistics:
        space, starter_measurement = self.method.spaces[kind], self.get_starter_measurement(kind, word)
        if starter_measurement is None:
            return ConceptStatistics(space)
        # Features that the starter examples lack get the prior mean and the environment's prior variance.
        measured_moments, priors = space.compute_moments(starter_measurement), space.columns
        moments = measured_moments + Moments(
            starter_measurement.weight - measured_moments.weight, priors["mean"], priors["environment_std"] ** 2
        )
        concept = GaussianConcept(
            ConceptStatistics(space, moments), Moments.make_empty(len(space.names)), has_depth=False
        )
        return ConceptStatistics(
            space, moments, lambda point: concept.compute_point_membership(point) >= MIN_INLIER_MEMBERSHIP
        )

    def _get_environment_moments(self, kind: LessonKind) -> Moments:
        """Return the environment statistics pooled over all lessons of `kind`."""
        consumed_count, pooled_moments = self._environments[kind]
        for lesson in self.lessons[consumed_count:]:
            if lesson.kind is kind and lesson.measurement and lesson.measurement.environment:
                pooled_moments += self.method.spaces[kind].compute_environment_moments(lesson.measurement)
        self._environments[kind] = len(self.lessons), pooled_moments
        return pooled_moments


def _compute_example_id(lesson_id: str, encoder_name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{lesson_id} {encoder_name}".encode()).digest()[:8], "big")
