"""Creates a memory file from another, by exporting its lessons or recovering them after corruption."""

from __future__ import annotations

import sqlite3
import tempfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ctx_perception.errors import InputError, StoreError
from ctx_perception.storage import connection, schema
from ctx_perception.storage.lesson_store import LessonStore

TABLES_IN_DEPENDENCY_ORDER = ("changes", "pictures", "lessons", "appearances", "retractions")
CHANGE_ID_COLUMN_INDEX = 3
MAX_CONSECUTIVE_READ_FAILURES = 5000
"""A corrupt table cannot be scanned, so rows are read by rowid until this many consecutive reads fail."""
_INSERT_PLACEHOLDER_CHANGE_SQL = "INSERT OR IGNORE INTO changes VALUES (?, 0, 'a salvaged lesson', 0, 1)"


def export_lessons(store: LessonStore, destination: Path, words: Collection[str] = ()) -> int:
    """Write active lessons to the new file `destination`, and return their count.

    Args:
        words: The words to export, or empty for all. No data of other lessons remains in the file.
    """
    with _create_file_atomically(destination) as path:
        store.copy_to(path)
        with closing(LessonStore(path)) as exported_store:
            exported_store.purge_lessons(exported_store.list_stored_words() - set(words) if words else ())
            return len(exported_store.load_provenance())


def recover_lessons(corrupt_path: Path, destination: Path) -> int:
    """Copy the valid rows of a corrupt memory file to the new file `destination`.

    A row is valid if its checksum matches and the rows that it references were copied.

    Returns:
        The number of active lessons in `destination`.
    """
    with _create_file_atomically(destination) as path:
        with connection.translate_storage_errors(destination):
            database, _ = connection.open_database(path, read_only=False)
        with (
            closing(database),
            closing(connection.create_connection(corrupt_path)) as source,
            connection.translate_storage_errors(destination),
        ):
            _check_recoverable(source, corrupt_path)
            database.execute("BEGIN")
            for table in TABLES_IN_DEPENDENCY_ORDER:
                for row in _iter_valid_rows(source, table):
                    if table == "lessons":
                        database.execute(_INSERT_PLACEHOLDER_CHANGE_SQL, (row[CHANGE_ID_COLUMN_INDEX],))
                    with suppress(sqlite3.IntegrityError):
                        database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
            database.execute("COMMIT")
        with closing(LessonStore(path, read_only=True)) as recovered_store:
            return len(recovered_store.load_active_lessons())


def _check_recoverable(source: sqlite3.Connection, path: Path) -> None:
    source.execute("PRAGMA writable_schema = ON")  # Required for SQLite to read a truncated file.
    with suppress(sqlite3.Error, UnicodeError):
        if connection.read_schema_version(source, path) == schema.SCHEMA_VERSION:
            return
    raise StoreError(
        f"the schema of {path} is unreadable or older than version {schema.SCHEMA_VERSION}; "
        "try sqlite3's .recover command"
    )


def _iter_valid_rows(source: sqlite3.Connection, table: str) -> Iterator[list[object]]:
    validity_expression = (
        f"digest IS {schema.CHECKSUM_EXPRESSIONS[table]}" if table in schema.CHECKSUM_EXPRESSIONS else "1"
    )
    query = f"SELECT rowid, {validity_expression}, * FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT 1"
    next_rowid = failure_count = 0
    while failure_count < MAX_CONSECUTIVE_READ_FAILURES:
        next_rowid += 1
        try:
            rows = source.execute(query, (next_rowid,)).fetchall()
        except sqlite3.Error:
            failure_count += 1
            continue
        if not rows:
            return
        (rowid, is_valid, *row), failure_count = rows[0], 0
        next_rowid = max(next_rowid, rowid)
        if is_valid:
            yield row


@contextmanager
def _create_file_atomically(destination: Path) -> Iterator[Path]:
    """Yield a path in a private temporary directory, and rename it to `destination` if the block succeeds."""
    if destination.exists():
        raise InputError(f"the destination {destination} already exists; specify a new file")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent) as temporary_directory:
        (path := Path(temporary_directory, destination.name)).touch(mode=connection.OWNER_ONLY_FILE_MODE)
        yield path
        path.replace(destination)
