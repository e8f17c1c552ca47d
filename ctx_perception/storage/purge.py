"""Permanently deletes lessons from a memory file, with their images and all mentions of their words."""

from __future__ import annotations

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection

from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.storage import schema

STEM_LENGTH = 4
"""Length of the prefix that counts as a mention of a word, so that inflected forms match too."""


def purge_lessons(database: sqlite3.Connection, words: Collection[str]) -> int:
    """Delete the lessons of `words` and all inactive lessons, and return the deleted count.

    The remaining changesets can no longer be undone. Call inside a transaction.
    """
    rows = database.execute("SELECT id, word, change_id, id IN (SELECT id FROM in_force) AS stands FROM lessons")
    deleted_lessons, kept_words_by_change = [], defaultdict(list)
    for lesson in rows.fetchall():
        if lesson["stands"] and lesson["word"] not in words:
            kept_words_by_change[lesson["change_id"]].append(lesson["word"])
        else:
            deleted_lessons.append(lesson)
    database.executemany("DELETE FROM lessons WHERE id = ?", ([lesson["id"]] for lesson in deleted_lessons))
    database.execute("DELETE FROM pictures WHERE digest NOT IN (SELECT picture FROM lessons WHERE picture NOT NULL)")
    database.execute("DELETE FROM retractions")
    database.execute("DELETE FROM changes WHERE id NOT IN (SELECT change_id FROM lessons)")
    database.execute("UPDATE changes SET final = 1")

    deleted_words = {lesson["word"] for lesson in deleted_lessons}.difference(*kept_words_by_change.values())
    stems = {token[:STEM_LENGTH] for word in deleted_words for token in word.split()}
    for change_id, sentence in database.execute("SELECT id, sentence FROM changes").fetchall():
        if any(
            token[:length] in stems
            for token in normalize_text(sentence).split()
            for length in range(1, STEM_LENGTH + 1)
        ):
            redacted_sentence = f"a lesson about {', '.join(dict.fromkeys(kept_words_by_change[change_id]))}"
            database.execute("UPDATE changes SET sentence = ? WHERE id = ?", (redacted_sentence, change_id))
    for lesson_id, evidence in database.execute("SELECT id, evidence FROM lessons").fetchall():
        if deleted_words.intersection((evidence_fields := json.loads(evidence))["classes"] or ()):
            redacted_evidence = json.dumps(evidence_fields | {"classes": None})
            database.execute("UPDATE lessons SET evidence = ? WHERE id = ?", (redacted_evidence, lesson_id))
            database.execute(f"{schema.UPDATE_LESSON_CHECKSUMS_SQL} WHERE id = ?", (lesson_id,))
    return len(deleted_lessons)
