"""Describes the learned meaning of words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ctx_perception.common.lessons import LessonKind
from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.dialogue.config import DIALOGUE_CONFIG
from ctx_perception.dialogue.text_generation import DETECTOR_CLASS_DESCRIPTION, format_count, format_list
from ctx_perception.grounding.gaussian_concept import GaussianConcept
from ctx_perception.knowledge.vocabulary import GROUNDED_KINDS, Vocabulary


def compute_topic_divergences(concept: GaussianConcept) -> dict[str, float]:
    """Return the concept's weighted KL divergence for each feature topic, in nats, largest first (Section 5.2)."""
    topic_divergences: Counter[str] = Counter()
    for feature, divergence in zip(concept.space.features, concept.weighted_divergences.tolist(), strict=True):
        topic_divergences[feature.topic] += divergence
    return dict(topic_divergences.most_common())


def list_dominant_topics(concept: GaussianConcept) -> list[str]:
    """Return the topics whose divergence is comparable to the largest, in descending order."""
    topic_divergences = compute_topic_divergences(concept)
    return [
        topic
        for topic, divergence in topic_divergences.items()
        if divergence >= DIALOGUE_CONFIG.dominant_topic_ratio * max(topic_divergences.values())
    ]


def compute_word_divergences(vocabulary: Vocabulary, word: str) -> dict[str, dict[str, float]]:
    """Return the topic divergences of each grounded sense of `word`, keyed by "attribute" or "relation"."""
    kinds = (kind for kind in GROUNDED_KINDS if word in vocabulary.list_known_words(kind))
    return {kind.value: compute_topic_divergences(vocabulary.get_concept(kind, word, has_depth=True)) for kind in kinds}


def describe_word(vocabulary: Vocabulary, word: str) -> str | None:
    """Return a phrase that follows "<word> is", or None if `word` is neither a taught nor a starter word."""
    senses = []
    for kind in LessonKind:
        examples = [lesson for lesson in vocabulary.get_lessons(kind, word) if lesson.positive]
        is_starter = word in vocabulary.list_starter_words(kind)
        if not examples and not is_starter:
            continue
        primary_examples = [lesson for lesson in examples if not lesson.gathered_for]
        example_count = sum(
            round(lesson.measurement.weight) or 1 if lesson.measurement else 1 for lesson in primary_examples
        )
        source = f"learned from {format_count(example_count, 'example')}" if example_count else "came with"
        if example_count and vocabulary.get_starter_measurement(kind, word):
            source = f"came with and adjusted to {format_count(example_count, 'example')}"
        if len(examples) > len(primary_examples):
            source += f" and {format_count(len(examples) - len(primary_examples), 'further view')}"
        sense = "an object"
        if kind is not LessonKind.OBJECT:
            topics = format_list(list_dominant_topics(vocabulary.get_concept(kind, word, has_depth=True)))
            sense = f"about {topics}, as {'an attribute' if kind is LessonKind.ATTRIBUTE else 'a relation'}"
        senses.append(f"{sense} that I {source}")
    return ", and ".join(senses) or None


def describe_words(vocabulary: Vocabulary, detector_classes: Iterable[str]) -> dict[str, str]:
    """Return the description of every detector class and every known word, keyed by word."""
    class_descriptions = {normalize_text(name): DETECTOR_CLASS_DESCRIPTION for name in sorted(detector_classes)}
    words = (word for kind in LessonKind for word in vocabulary.list_known_words(kind))
    return class_descriptions | {word: describe_word(vocabulary, word) or "" for word in words}
