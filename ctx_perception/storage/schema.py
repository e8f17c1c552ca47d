"""The current database schema, and the migrations from each earlier version."""

from __future__ import annotations

import hashlib
import json
import re
import sqlite3
from pathlib import Path

SCHEMA_VERSION = 4
APPLICATION_ID = int.from_bytes(b"CTXP", "big")
SCHEMA_STATEMENTS = re.findall(
    r"^(CREATE [^;]*);", Path(__file__).with_name("schema.sql").read_text("utf-8"), re.MULTILINE
)
CHECKSUM_EXPRESSIONS = {
    "pictures": "digest(jpeg)",
    "lessons": "digest(id, origin, number, change_id, kind, word, positive, evidence, picture, gathered_for)",
    "appearances": "digest(lesson_id, encoder, data)",
}
"""For each table, the SQL expression that its `digest` column must equal."""
UPDATE_LESSON_CHECKSUMS_SQL = f"UPDATE lessons SET digest = {CHECKSUM_EXPRESSIONS['lessons']}"
CREATE_ACTIVE_LESSONS_VIEW_SQL = """
CREATE TEMP VIEW in_force AS
SELECT lessons.* FROM lessons JOIN changes ON changes.id = lessons.change_id
WHERE NOT changes.undone AND lessons.id NOT IN (
    SELECT lesson_id FROM retractions JOIN changes ON changes.id = retractions.change_id WHERE NOT changes.undone
)"""
LEGACY_VIEW_NAME = "lessons_in_force"

_VERSION_3_TABLES = ("retractions", "appearances", "views", "photos", "lessons", "pictures", "changes")
_MIGRATIONS = {
    1: [
        "CREATE TABLE views (lesson_id TEXT PRIMARY KEY, gathered_for, jpeg)",
        "CREATE TABLE appearances (lesson_id, encoder, data)",
    ],
    2: [
        "CREATE TABLE photos (lesson_id TEXT PRIMARY KEY, jpeg)",
        "UPDATE lessons SET evidence = json_set(evidence, '$.classes', NULL, '$.marks', json('[]'))",
    ],
    3: [
        f"DROP VIEW {LEGACY_VIEW_NAME}",
        *(f"ALTER TABLE {table} RENAME TO old_{table}" for table in _VERSION_3_TABLES),
        *SCHEMA_STATEMENTS,
        "INSERT INTO changes SELECT id, time, sentence, undone, 0 FROM old_changes",
        *(
            f"INSERT OR IGNORE INTO pictures SELECT digest(jpeg), jpeg FROM old_{table}"
            for table in ("pictures", "views", "photos")
        ),
        """INSERT INTO lessons
        SELECT id, id, number, change_id, kind, coalesce(nullif(plain(word), ''), word), positive, evidence,
            nullif(digest(coalesce(old_views.jpeg, old_photos.jpeg, old_pictures.jpeg)), digest(NULL)),
            gathered_for, NULL
        FROM old_lessons LEFT JOIN old_pictures USING (change_id)
        LEFT JOIN old_views ON old_views.lesson_id = id LEFT JOIN old_photos ON old_photos.lesson_id = id""",
        UPDATE_LESSON_CHECKSUMS_SQL,
        f"INSERT INTO appearances SELECT lesson_id, encoder, {CHECKSUM_EXPRESSIONS['appearances']}, data "
        "FROM old_appearances",
        "INSERT INTO retractions SELECT lesson_id, change_id FROM old_retractions",
        *(f"DROP TABLE old_{table}" for table in _VERSION_3_TABLES),
    ],
}
"""For each schema version, the statements that migrate it to the next version."""


def compute_checksum(*values: object) -> str:
    """Return the first 32 hex digits of the SHA-256 of `values`. Values other than bytes are JSON-encoded."""
    parts = (value if isinstance(value, bytes) else json.dumps(value).encode() for value in values)
    return hashlib.sha256(b"".join(parts)).hexdigest()[:32]


def migrate_schema(database: sqlite3.Connection, version: int) -> None:
    """Migrate from `version`, which is 0 for an empty file, to SCHEMA_VERSION. Call inside a transaction."""
    statements = (
        [statement for source_version in range(version, SCHEMA_VERSION) for statement in _MIGRATIONS[source_version]]
        if version
        else SCHEMA_STATEMENTS
    )
    for statement in [
        *statements,
        f"PRAGMA application_id = {APPLICATION_ID}",
        f"PRAGMA user_version = {SCHEMA_VERSION}",
    ]:
        database.execute(statement)
