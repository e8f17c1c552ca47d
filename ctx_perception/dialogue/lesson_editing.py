"""Edits of stored lessons for the `memory` command. Each edit is one changeset, which "undo" reverts."""

from __future__ import annotations

import difflib
import uuid
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from ctx_perception.common.lessons import Changeset, Lesson, LessonKind
from ctx_perception.common.text_normalization import normalize_text, replace_surrogates, to_basic_latin
from ctx_perception.dialogue import text_generation
from ctx_perception.errors import InputError
from ctx_perception.knowledge import import_validation
from ctx_perception.knowledge.knowledge_base import KnowledgeBase
from ctx_perception.language import term_analysis
from ctx_perception.language.lambda_terms import Role
from ctx_perception.language.lexicon import Lexicon
from ctx_perception.language.parser import parse_sentence
from ctx_perception.language.phrase_semantics import NotUnderstoodError
from ctx_perception.storage.lesson_store import LessonStore

_TEACHING_TEMPLATES = {
    LessonKind.OBJECT: ("this is called {}", Role.NOUN),
    LessonKind.ATTRIBUTE: ("this is {}", Role.ATTRIBUTE),
    LessonKind.RELATION: ("this is {} the thing", Role.RELATION),
}


def resolve_stored_word(input_word: str, stored_words: Collection[str]) -> str:
    """Return the element of `stored_words` that equals `input_word`, verbatim or after normalization.

    Raises:
        InputError: No element matches. The message lists the closest ones.
    """
    normalized_word = normalize_text(input_word)
    spellings = (input_word, normalized_word, to_basic_latin(normalized_word))
    if word := next((spelling for spelling in spellings if spelling in stored_words), None):
        return word
    close_matches = difflib.get_close_matches(normalized_word, stored_words)
    hint = f"; did you mean {text_generation.format_list(close_matches, 'or')}?" if close_matches else ""
    raise InputError(f'the memory file has no lesson about "{replace_surrogates(input_word)}"{hint}')


def find_word_lessons(store: LessonStore, input_word: str) -> list[Lesson]:
    """Return the active lessons of `input_word`, excluding withdrawals. Raises InputError if it has none."""
    lessons = [lesson for lesson in store.load_active_lessons() if not lesson.withdraws]
    word = resolve_stored_word(input_word, {lesson.word for lesson in lessons})
    return [lesson for lesson in lessons if lesson.word == word]


def parse_teachable_word(kind: LessonKind, phrase: str, lexicon: Lexicon) -> str | None:
    """Return the word of `kind` that a teaching sentence with `phrase` would define, or None if there is none."""
    template, role = _TEACHING_TEMPLATES[kind]
    with suppress(NotUnderstoodError):
        act, arguments = term_analysis.unpack_act(parse_sentence(template.format(normalize_text(phrase)), lexicon))
        match list(term_analysis.iter_statements(arguments[1])) if act in term_analysis.LESSON_ACTS else []:
            case [statement] if statement.positive and statement.word.role is role:
                return statement.word.name
    return None


def rename_word(knowledge_base: KnowledgeBase, old_name: str, new_name: str) -> tuple[str, str]:
    """Rename a word. If `new_name` already has lessons, the two words are merged.

    Returns:
        The old and the new name, in their stored spelling.
    """
    with knowledge_base.open_transaction() as store:
        lessons = find_word_lessons(store, old_name)
        words = {parse_teachable_word(kind, new_name, Lexicon()) for kind in {lesson.kind for lesson in lessons}}
        if len(words) > 1 or (word := words.pop()) is None:
            raise InputError(
                f'"{replace_surrogates(new_name)}" does not parse as a single {lessons[0].kind.value} name'
            )
        if word == lessons[0].word:
            raise InputError(f'"{word}" has that name already')
        # An appearance includes the text embedding of its name, so it is cleared and recomputed on the next start.
        renamed_lessons = [replace(lesson, word=word, appearance=None) for lesson in lessons]
        changeset = _build_copy_changeset(f"rename {lessons[0].word} to {word}", renamed_lessons, store, {})
        store.add_changeset(replace(changeset, retracted_ids=frozenset(lesson.id for lesson in lessons)))
    return lessons[0].word, word


def remove_examples(knowledge_base: KnowledgeBase, word: str, numbers: Collection[int]) -> list[Lesson]:
    """Retract examples of `word`, together with the views collected for them, and return the retracted lessons.

    Args:
        numbers: Example numbers, as `memory show` lists them.
    """
    with knowledge_base.open_transaction() as store:
        provenance = store.load_provenance()
        lessons_by_number = {provenance[lesson.id].number: lesson for lesson in find_word_lessons(store, word)}
        if missing_numbers := [number for number in numbers if number not in lessons_by_number]:
            valid_numbers = text_generation.format_list(list(map(str, lessons_by_number)))
            raise InputError(
                f'"{normalize_text(word)}" has no example {missing_numbers[0]}; its numbers are {valid_numbers}'
            )
        selected_ids = {lessons_by_number[number].id for number in numbers}
        removed_lessons = [
            lesson
            for lesson in lessons_by_number.values()
            if not selected_ids.isdisjoint((lesson.id, lesson.gathered_for))
        ]
        retracted_ids = frozenset(lesson.id for lesson in removed_lessons)
        store.add_changeset(Changeset(f"remove examples of {removed_lessons[0].word}", retracted_ids=retracted_ids))
    return removed_lessons


def restore_word(knowledge_base: KnowledgeBase, input_word: str) -> list[Lesson]:
    """Restore and return the word's most recently deactivated lessons. Lessons taught since then stay active."""
    with knowledge_base.open_transaction() as store:
        word = resolve_stored_word(input_word, store.list_stored_words())
        deactivated_lessons = [lesson for lesson in store.load_last_deactivated_lessons(word) if not lesson.withdraws]
        if not deactivated_lessons:
            raise InputError(f'"{word}" has no deactivated lesson; to restore a starter word, say "reset {word}"')
        active_lessons = store.load_active_lessons()
        changeset = _build_copy_changeset(
            f"restore {word}", deactivated_lessons, store, {lesson.id: lesson.id for lesson in active_lessons}
        )
        # Lessons that adjusted a starter word were deactivated together with it, so its withdrawal is retracted too.
        word_lessons = [lesson for lesson in active_lessons if lesson.word == word]
        withdrawals = word_lessons if all(lesson.withdraws for lesson in word_lessons) else []
        store.add_changeset(replace(changeset, retracted_ids=frozenset(lesson.id for lesson in withdrawals)))
    return deactivated_lessons


def merge_store(knowledge_base: KnowledgeBase, source_store: LessonStore) -> list[Lesson]:
    """Copy and return the lessons that are active in `source_store` and not in `knowledge_base`.

    The withdrawal of a starter word is copied only if `source_store` also has lessons that replace the word.
    """
    with knowledge_base.open_transaction() as store, source_store.open_snapshot():
        local_ids = {lesson.original_id: lesson.id for lesson in store.load_active_lessons()}
        source_lessons = source_store.load_active_lessons()
        taught_words = {lesson.word for lesson in source_lessons if not lesson.withdraws}
        new_lessons = [
            lesson for lesson in source_lessons if lesson.original_id not in local_ids and lesson.word in taught_words
        ]
        existing_ids = {
            lesson.id: local_ids[lesson.original_id] for lesson in source_lessons if lesson.original_id in local_ids
        }
        changeset = _build_copy_changeset(
            replace_surrogates(f"merge {source_store.path.name}"), new_lessons, source_store, existing_ids
        )
        import_validation.validate_imported_change(changeset, source_store.path)
        if new_lessons:
            store.add_changeset(changeset)
    return new_lessons


def _build_copy_changeset(
    sentence: str, lessons: Sequence[Lesson], source_store: LessonStore, existing_ids: Mapping[str, str]
) -> Changeset:
    """Return a changeset that adds copies of `lessons`, with new IDs and their stored images.

    Args:
        existing_ids: Source ID to destination ID for the lessons that need no copy. Copied views may refer to them.
    """
    id_map = {**existing_ids, **{lesson.id: uuid.uuid4().hex for lesson in lessons}}
    source_id_by_copy = {
        replace(
            lesson, id=id_map[lesson.id], origin=lesson.original_id, gathered_for=id_map.get(lesson.gathered_for or "")
        ): lesson.id
        for lesson in lessons
    }
    jpeg_by_lesson = {
        copy: jpeg for copy, source_id in source_id_by_copy.items() if (jpeg := source_store.load_image_jpeg(source_id))
    }
    return Changeset(sentence, tuple(source_id_by_copy), jpeg_by_lesson=jpeg_by_lesson)
