"""Handles the sentences that inspect or edit the vocabulary and need no scene."""

from __future__ import annotations

from ctx_perception.common.lessons import FULL_IMAGE_BOX, Changeset, Lesson, LessonKind
from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.dialogue import text_generation, word_descriptions
from ctx_perception.knowledge.knowledge_base import KnowledgeBase
from ctx_perception.knowledge.vocabulary import GROUNDED_KINDS
from ctx_perception.reply import Reply, Status


def explain_word(knowledge_base: KnowledgeBase, word: str) -> Reply:
    """Return a reply that describes the meaning of `word`, or of the word that it is a synonym for."""
    lexicon, vocabulary = knowledge_base.lexicon, knowledge_base.vocabulary
    for canonical_word in filter(None, (word, lexicon.resolve_relation(word), lexicon.resolve_attribute(word))):
        if description := word_descriptions.describe_word(vocabulary, canonical_word):
            text = (
                f"{word} is {description}."
                if canonical_word == word
                else f"{word} is my word for {canonical_word}, which is {description}."
            )
            divergences = word_descriptions.compute_word_divergences(vocabulary, canonical_word)
            return Reply(Status.TOLD, text, score=1.0, divergences=divergences)
    if labels := lexicon.get_denotation(word):
        description = (
            text_generation.DETECTOR_CLASS_DESCRIPTION
            if word in labels
            else f"my word for {text_generation.format_list(sorted(labels))}"
        )
        return Reply(Status.TOLD, f"{word} is {description}.", score=1.0)
    return Reply(
        Status.UNKNOWN_WORD,
        text_generation.format_unknown_word(word, lexicon.find_close_matches(word), "show me an example"),
    )


def list_words(knowledge_base: KnowledgeBase) -> Reply:
    """Return a reply that lists the taught words, and counts the starter words and detector classes."""
    vocabulary = knowledge_base.vocabulary
    taught_words = {kind: vocabulary.list_taught_words(kind) for kind in LessonKind}
    taught_phrases = [
        f"the {kind.value}{'s' * (len(words) > 1)} {text_generation.format_list(words)}"
        for kind, words in taught_words.items()
        if words
    ]
    starter_words = [(kind, words) for kind in GROUNDED_KINDS if (words := vocabulary.list_starter_words(kind))]
    starter_phrases = (
        f"{text_generation.format_count(len(words), kind.value)} such as {text_generation.format_list(words[:3])}"
        for kind, words in starter_words
    )
    starter_clause = f"; I came with {', and '.join(starter_phrases)}" if starter_words else ""
    detector_phrase = text_generation.format_count(
        len(knowledge_base.lexicon.names - set(taught_words[LessonKind.OBJECT])), "object name"
    )
    taught_clause = "; ".join(taught_phrases) or "no words yet"
    text = f"I was taught {taught_clause}{starter_clause}, and my detector gives me {detector_phrase}."
    return Reply(Status.TOLD, text, score=1.0)


def remove_word(knowledge_base: KnowledgeBase, word: str, sentence: str) -> Reply:
    """Retract the lessons of `word`, and withdraw its starter definition. `sentence` is stored with the changeset."""
    vocabulary = knowledge_base.vocabulary
    lesson_ids = frozenset(lesson.id for lesson in vocabulary.lessons if lesson.word == word and not lesson.withdraws)
    # Removing a taught object named "light" must not withdraw the starter attribute "light".
    starter_kinds = [
        kind
        for kind in GROUNDED_KINDS
        if vocabulary.get_starter_measurement(kind, word) and not vocabulary.get_lessons(LessonKind.OBJECT, word)
    ]
    withdrawals = tuple(Lesson(kind, word, False, FULL_IMAGE_BOX, withdraws=True) for kind in starter_kinds)
    if not lesson_ids and not withdrawals:
        if word in knowledge_base.lexicon.names:
            return Reply(Status.TOLD, f'"{word}" comes with my detector, so there is no lesson to forget.')
        return _build_untaught_word_reply(word)
    with knowledge_base.open_transaction() as store:
        store.add_changeset(Changeset(sentence, withdrawals, lesson_ids))
    if withdrawals:
        return Reply(Status.FORGOTTEN, f'I forgot "{word}"; "reset {word}" brings back what I came with.', score=1.0)
    return Reply(Status.FORGOTTEN, f'I forgot what you taught me about "{word}".', score=1.0)


def reset_word(knowledge_base: KnowledgeBase, word: str, sentence: str) -> Reply:
    """Retract all lessons of `word`, including withdrawals, which restores its starter definition if it has one."""
    lesson_ids = frozenset(lesson.id for lesson in knowledge_base.vocabulary.lessons if lesson.word == word)
    if not lesson_ids:
        return _build_untaught_word_reply(word)
    with knowledge_base.open_transaction() as store:
        store.add_changeset(Changeset(sentence, retracted_ids=lesson_ids))
    return Reply(Status.FORGOTTEN, f'I took back all that you told me about "{word}".', score=1.0)


def undo_last_change(knowledge_base: KnowledgeBase) -> Reply:
    """Revert the latest changeset, if there is one."""
    with knowledge_base.open_transaction() as store:
        sentence = store.undo_last_changeset()
    if sentence is None:
        return Reply(Status.TOLD, "There is nothing to undo.")
    return Reply(Status.FORGOTTEN, f'I took back "{normalize_text(sentence)}".', score=1.0)


def _build_untaught_word_reply(word: str) -> Reply:
    return Reply(Status.UNKNOWN_WORD, f'I was never taught "{word}"; ask "what words do you know" for a list.')
