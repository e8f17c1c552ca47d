"""The `memory` command and its actions. They load no model, and each returns an exit code."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from tabulate import tabulate

from ctx_perception.cli import example_listing, formatting
from ctx_perception.common import defaults
from ctx_perception.common.lessons import Lesson
from ctx_perception.common.text_normalization import normalize_text, replace_surrogates
from ctx_perception.dialogue import lesson_editing
from ctx_perception.dialogue.handlers import vocabulary_commands
from ctx_perception.dialogue.text_generation import format_count, format_list
from ctx_perception.errors import InputError
from ctx_perception.folders.detection_cache import purge_taught_entries
from ctx_perception.knowledge.knowledge_base import KnowledgeBase
from ctx_perception.reply import Status
from ctx_perception.storage import export
from ctx_perception.storage.connection import IN_MEMORY_PATH
from ctx_perception.storage.lesson_store import LessonStore


def list_words(arguments: Namespace) -> int:
    """Print each taught word with its example counts, and the withdrawn starter words."""
    path = _get_memory_path(arguments)
    with _open_read_only(path if arguments.memory or path.exists() else IN_MEMORY_PATH) as store, store.open_snapshot():
        lessons, inactive_count = store.load_active_lessons(), store.count_inactive_lessons()
    role_counts = Counter(
        (lesson.word, lesson.kind.value, example_listing.get_example_role(lesson))
        for lesson in lessons
        if not lesson.withdraws
    )
    rows = [
        {"word": word, "kind": kind}
        | {f"{role}s": role_counts[word, kind, role] for role in example_listing.EXAMPLE_ROLES}
        for word, kind in sorted({key[:2] for key in role_counts})
    ]
    withdrawn_words = sorted({lesson.word for lesson in lessons if lesson.withdraws})
    lines = [_format_table(rows), ""] if rows else []
    lines.append(f"{path} has {format_count(len(rows), 'taught word')}.")
    if withdrawn_words:
        lines.append(f"Starter words that were forgotten: {', '.join(withdrawn_words)}.")
    if inactive_count:
        lines.append(
            f"It also keeps {format_count(inactive_count, 'lesson')} out of force, which `memory purge` erases."
        )
    text = "\n".join(lines)
    return _print_result(
        arguments, text, memory=str(path), words=rows, withdrawn=withdrawn_words, out_of_force=inactive_count
    )


def show_examples(arguments: Namespace) -> int:
    """Print a word's examples by number, and write them as contact sheets."""
    with _open_read_only(_get_memory_path(arguments)) as store, store.open_snapshot():
        lessons = lesson_editing.find_word_lessons(store, arguments.word)
        word, rows = lessons[0].word, example_listing.build_example_rows(lessons, store)
        first_path = arguments.out or Path("memory_output", f"{normalize_text(word).replace(' ', '_'):.60}.jpg")
        sheet_paths = list(map(str, example_listing.write_contact_sheets(lessons, store, first_path)))
    footer = f"\n\nSee {format_list(sheet_paths)}." if sheet_paths else ""
    return _print_result(arguments, _format_table(rows) + footer, word=word, examples=rows, sheets=sheet_paths)


def rename_word(arguments: Namespace) -> int:
    """Rename a word, or merge it into an existing word of the new name."""
    with _open_knowledge_base(_get_memory_path(arguments)) as knowledge_base:
        existing_words = {lesson.word for lesson in knowledge_base.vocabulary.lessons}
        old_name, new_name = lesson_editing.rename_word(knowledge_base, arguments.word, arguments.new)
    is_merged = new_name in existing_words
    merge_note = f' Its examples have joined those that "{new_name}" had.' if is_merged else ""
    text = f'"{old_name}" is now "{new_name}".{merge_note}'
    return _print_result(arguments, text, old=old_name, new=new_name, joined=is_merged)


def remove_examples(arguments: Namespace) -> int:
    """Deactivate a word's examples by number."""
    with _open_knowledge_base(_get_memory_path(arguments)) as knowledge_base:
        lessons = lesson_editing.remove_examples(knowledge_base, arguments.word, arguments.numbers)
    word = lessons[0].word
    text = f'Removed {_format_role_counts(lessons)} of "{word}".'
    return _print_result(arguments, text, word=word, removed=len(lessons))


def restore_word(arguments: Namespace) -> int:
    """Restore a word's most recently deactivated lessons."""
    with _open_knowledge_base(_get_memory_path(arguments)) as knowledge_base:
        lessons = lesson_editing.restore_word(knowledge_base, arguments.word)
    word = lessons[0].word
    text = f'Restored {_format_role_counts(lessons)} of "{word}".'
    return _print_result(arguments, text, word=word, restored=len(lessons))


def undo_last_change(arguments: Namespace) -> int:
    """Revert the latest changeset. Returns exit code 1 if there is none."""
    with _open_knowledge_base(_get_memory_path(arguments)) as knowledge_base:
        reply = vocabulary_commands.undo_last_change(knowledge_base)
    _print_result(arguments, reply.text, status=reply.status.value, text=reply.text)
    return int(reply.status is not Status.FORGOTTEN)


def export_lessons(arguments: Namespace) -> int:
    """Write the active lessons of the given words, or of all words, to a new memory file."""
    with _open_read_only(_get_memory_path(arguments)) as store:
        words = [lesson_editing.find_word_lessons(store, word)[0].word for word in arguments.only]
        lesson_count = export.export_lessons(store, arguments.file.expanduser(), words)
    return _print_export_result(arguments, lesson_count)


def recover_lessons(arguments: Namespace) -> int:
    """Write the intact lessons of a corrupt memory file to a new file."""
    lesson_count = export.recover_lessons(_require_existing(_get_memory_path(arguments)), arguments.file.expanduser())
    return _print_export_result(arguments, lesson_count)


def merge_lessons(arguments: Namespace) -> int:
    """Add the lessons of another memory file. The destination file is created if it does not exist."""
    with (
        _open_read_only(arguments.file.expanduser()) as source_store,
        _open_knowledge_base(_get_memory_path(arguments), create_if_missing=True) as knowledge_base,
    ):
        existing_words = {lesson.word for lesson in knowledge_base.vocabulary.lessons}
        added_lessons = lesson_editing.merge_store(knowledge_base, source_store)
    words = sorted({lesson.word for lesson in added_lessons})
    merged_words = [word for word in words if word in existing_words]
    text = (
        f"Added {format_count(len(added_lessons), 'lesson')} about {format_list(words)}."
        if added_lessons
        else "Nothing is new."
    )
    if merged_words:
        text += f" This robot had its own lessons about {format_list(merged_words)}, and keeps both."
    return _print_result(arguments, text, lessons=len(added_lessons), words=words, joined=merged_words)


def purge_lessons(arguments: Namespace) -> int:
    """Permanently erase the inactive lessons, all lessons of the given words, and cached taught-object detections."""
    with closing(LessonStore(_require_existing(_get_memory_path(arguments)))) as store:
        stored_words = store.list_stored_words()
        words = [lesson_editing.resolve_stored_word(word, stored_words) for word in arguments.also]
        erased_count = store.purge_lessons(words)
    purge_taught_entries()
    return _print_result(arguments, f"Erased {format_count(erased_count, 'lesson')} for good.", erased=erased_count)


def _get_memory_path(arguments: Namespace) -> Path:
    return (arguments.memory or defaults.get_default_memory_path()).expanduser()


def _require_existing(path: Path) -> Path:
    if path != IN_MEMORY_PATH and not path.exists():
        raise InputError(f"there is no memory file at {path}")
    return path


def _open_read_only(path: Path) -> closing[LessonStore]:
    return closing(LessonStore(_require_existing(path), read_only=True))


@contextmanager
def _open_knowledge_base(path: Path, create_if_missing: bool = False) -> Iterator[KnowledgeBase]:
    with closing(LessonStore(path if create_if_missing else _require_existing(path))) as store:
        yield KnowledgeBase(store, defaults.DEFAULT_GROUNDING, starter=True)


def _format_role_counts(lessons: Sequence[Lesson]) -> str:
    role_counts = Counter(map(example_listing.get_example_role, lessons))
    return format_list([format_count(count, role) for role, count in role_counts.items()])


def _format_table(rows: Sequence[Mapping[str, object]]) -> str:
    printable_rows = [{column: _replace_unprintable(cell) for column, cell in row.items()} for row in rows]
    return tabulate(printable_rows, "keys", disable_numparse=True)


def _replace_unprintable(cell: object) -> str:
    """Replace unprintable characters with spaces, so that a stored sentence cannot inject terminal escape codes."""
    return "".join(character if character.isprintable() else " " for character in str(cell))


def _print_export_result(arguments: Namespace, lesson_count: int) -> int:
    text = f"{arguments.file} has {format_count(lesson_count, 'lesson')}, with the pictures that they were taught on."
    return _print_result(arguments, text, file=str(arguments.file), lessons=lesson_count)


def _print_result(arguments: Namespace, text: str, /, **json_fields: Any) -> int:
    """Print `json_fields` if `--json` is set, or else `text`. Returns exit code 0."""
    if arguments.json:
        formatting.print_json(json_fields)
    else:
        print(replace_surrogates(text))
    return 0
