"""Reads and writes the memory file: a log of changesets that determines the active lessons."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from ctx_perception.common.lessons import Changeset, Lesson
from ctx_perception.common.support_set import Appearance
from ctx_perception.errors import StoreError
from ctx_perception.storage import connection, purge, schema, serialization, writer_lock
from ctx_perception.storage.connection import IN_MEMORY_PATH, translate_storage_errors


class LessonProvenance(NamedTuple):
    """A lesson's user-visible sequence number, and the Unix time and sentence of the changeset that added it."""

    number: int
    time: float
    sentence: str


class LessonStore:
    """SQLite store of lessons. Not thread-safe.

    Several processes may write to one file, unless one of them has acquired the writer lock.

    Args:
        path: The memory file, which is created if it does not exist, or ":memory:".

    Raises:
        StoreError: The file is corrupt, inaccessible, or has an unsupported schema.
    """

    def __init__(self, path: str | Path, read_only: bool = False) -> None:
        self.path = Path(path).expanduser()
        self._lesson_cache: dict[tuple[str, str | None], Lesson] = {}
        self._has_writer_lock, self._exit_stack = False, ExitStack()
        with translate_storage_errors(self.path):
            self._database, self._is_in_memory_copy = connection.open_database(self.path, read_only)
        self._read_only = read_only
        self._exit_stack.callback(self._database.close)

    def close(self) -> None:
        """Release the writer lock, if acquired, and close the database."""
        self._exit_stack.close()

    def acquire_writer_lock(self, holder_description: str) -> None:
        """Become the only writer until `close`. Does nothing for an in-memory or read-only database.

        Args:
            holder_description: Completes the error message "is held by ..." that other writers receive.
        """
        if self.path != IN_MEMORY_PATH and all(map(connection.is_writable, (self.path, self.path.resolve().parent))):
            with self.open_transaction():
                self._exit_stack.enter_context(writer_lock.acquire_writer_lock(self.path, holder_description))
                self._has_writer_lock = True

    @property
    def in_transaction(self) -> bool:
        """Whether a transaction or a snapshot is open."""
        return self._database.in_transaction

    @contextmanager
    def open_transaction(self) -> Iterator[None]:
        """Open a write transaction that commits when the block ends and rolls back if the block raises.

        Raises:
            StoreError: The store is read-only, another process has the writer lock, or the write fails.
        """
        if self._read_only:
            raise StoreError("memory is open for questions only")
        with translate_storage_errors(self.path), self._database:
            if self._is_in_memory_copy or not connection.is_writable(self.path):
                raise PermissionError("it is read-only" if self.path.exists() else "it has been moved or deleted")
            self._database.execute("BEGIN IMMEDIATE")
            if self.path != IN_MEMORY_PATH and not self._has_writer_lock:
                writer_lock.check_unlocked(self.path)
            yield
            # A full disk can abort the transaction. An explicit COMMIT then raises, but Connection.commit does not.
            self._database.execute("COMMIT")

    @contextmanager
    def open_snapshot(self) -> Iterator[None]:
        """Open a read transaction, which is isolated from the writes of other processes."""
        self._database.execute("SAVEPOINT reading")
        try:
            yield
        finally:
            if self._database.in_transaction:
                self._database.execute("RELEASE reading")

    def add_changeset(self, changeset: Changeset) -> None:
        """Insert `changeset` with its lessons and retractions. Call inside `open_transaction`."""
        query = "INSERT INTO changes (time, sentence) VALUES (?, ?)"
        change_id = self._database.execute(query, (changeset.time, changeset.sentence)).lastrowid
        for lesson in changeset.added_lessons:
            self._insert_lesson(lesson, change_id, changeset.jpeg_by_lesson.get(lesson, changeset.image_jpeg))
        self._database.executemany(
            "INSERT INTO retractions VALUES (?, ?)", ((lesson_id, change_id) for lesson_id in changeset.retracted_ids)
        )

    def add_view(self, view: Lesson, image_jpeg: bytes) -> None:
        """Add `view` to the changeset of its primary lesson, if that is active. Call inside `open_transaction`."""
        query = "SELECT change_id FROM in_force WHERE id = ?"
        if primary_row := self._database.execute(query, (view.gathered_for,)).fetchone():
            self._insert_lesson(view, primary_row["change_id"], image_jpeg)

    def add_appearance(self, lesson_id: str, appearance: Appearance) -> None:
        """Store a lesson's features, unless it has some from the same encoder. Call inside `open_transaction`."""
        row = lesson_id, appearance.encoder, appearance.to_bytes()
        query = "INSERT OR IGNORE INTO appearances (lesson_id, encoder, data, digest) VALUES (?, ?, ?, ?)"
        self._database.execute(query, (*row, schema.compute_checksum(*row)))

    def undo_last_changeset(self) -> str | None:
        """Undo the latest undoable changeset and return its sentence, or None. Call inside `open_transaction`."""
        query = "SELECT id, sentence FROM changes WHERE NOT undone AND NOT final ORDER BY id DESC LIMIT 1"
        for change_id, sentence in self._database.execute(query).fetchall():
            self._database.execute("UPDATE changes SET undone = 1 WHERE id = ?", (change_id,))
            return str(sentence)
        return None

    def purge_lessons(self, words: Collection[str] = ()) -> int:
        """Permanently delete the lessons of `words` and all inactive lessons, and return the deleted count."""
        with self.open_transaction():
            deleted_count = purge.purge_lessons(self._database, words)
        try:
            self._database.execute("VACUUM")
        except sqlite3.Error as error:
            raise StoreError(
                f"VACUUM failed, so {self.path} may still contain deleted data; free disk space and purge again"
            ) from error
        return deleted_count

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy of the database to `path`."""
        with translate_storage_errors(self.path), closing(connection.create_connection(path)) as destination:
            self._database.backup(destination)

    def load_active_lessons(self, encoder: str = "") -> list[Lesson]:
        """Return the active lessons, oldest first.

        Args:
            encoder: Id of the encoder whose appearances are loaded. Empty selects that of the newest appearance.
        """
        with translate_storage_errors(self.path), self.open_snapshot():
            latest_row = self._database.execute(
                "SELECT encoder FROM appearances ORDER BY rowid DESC LIMIT 1"
            ).fetchone()
            rows = self._database.execute(
                "SELECT id, encoder FROM in_force LEFT JOIN appearances ON lesson_id = id AND encoder = ? "
                "ORDER BY number",
                (encoder or (latest_row and latest_row["encoder"]),),
            )
            keys = [(lesson_id, lesson_encoder) for lesson_id, lesson_encoder in rows]
            self._lesson_cache = {key: self._lesson_cache.get(key) or self._read_lesson(*key) for key in keys}
        return list(self._lesson_cache.values())

    def load_last_deactivated_lessons(self, word: str) -> list[Lesson]:
        """Return the lessons of `word` that the latest forget, remove or undo deactivated, without appearances."""
        query = """
        WITH lost AS (
            SELECT id, number, max(change_id, coalesce((
                SELECT max(change_id) FROM retractions JOIN changes ON changes.id = change_id
                WHERE lesson_id = lessons.id AND NOT undone
            ), 0)) AS loss
            FROM lessons WHERE word = ? AND origin NOT IN (SELECT origin FROM in_force)
        )
        SELECT id FROM lost WHERE loss = (SELECT max(loss) FROM lost) ORDER BY number"""
        with translate_storage_errors(self.path):
            return [
                self._read_lesson(lesson_id, None) for (lesson_id,) in self._database.execute(query, (word,)).fetchall()
            ]

    def load_provenance(self) -> dict[str, LessonProvenance]:
        """Return the provenance of each active lesson, by lesson id."""
        query = "SELECT in_force.id, number, time, sentence FROM in_force JOIN changes ON changes.id = change_id"
        with translate_storage_errors(self.path):
            return {lesson_id: LessonProvenance(*columns) for lesson_id, *columns in self._database.execute(query)}

    def load_image_jpeg(self, lesson_id: str) -> bytes | None:
        """Return the frame that a lesson refers to, or None if it has none, as for lessons from a dataset."""
        query = "SELECT jpeg FROM lessons JOIN pictures ON pictures.digest = picture WHERE id = ?"
        with translate_storage_errors(self.path):
            return next((row["jpeg"] for row in self._database.execute(query, (lesson_id,)).fetchall()), None)

    def list_stored_words(self) -> set[str]:
        """Return the words of all lessons, active or inactive."""
        with translate_storage_errors(self.path):
            return {row["word"] for row in self._database.execute("SELECT DISTINCT word FROM lessons")}

    def count_inactive_lessons(self) -> int:
        """Return the number of lessons that have been retracted or undone."""
        query = "SELECT (SELECT count(*) FROM lessons) - (SELECT count(*) FROM in_force)"
        with translate_storage_errors(self.path):
            return int(self._database.execute(query).fetchone()[0])

    def list_inactive_object_names(self) -> set[str]:
        """Return the object names that have positive lessons, none of which is active."""
        query_template = "SELECT word FROM {} WHERE kind = 'object' AND positive"
        with translate_storage_errors(self.path):
            query = f"{query_template.format('lessons')} EXCEPT {query_template.format('in_force')}"
            return {row["word"] for row in self._database.execute(query)}

    def get_data_version(self) -> int:
        """Return SQLite's data version, which changes whenever another connection commits to the file."""
        with translate_storage_errors(self.path):
            return connection.read_pragma(self._database, "data_version")

    def _insert_lesson(self, lesson: Lesson, change_id: int | None, image_jpeg: bytes | None) -> None:
        """Insert `lesson`. A copy gets the sequence number of its original, which preserves the lesson order."""
        image_checksum = image_jpeg and schema.compute_checksum(image_jpeg)
        if image_jpeg:
            self._database.execute("INSERT OR IGNORE INTO pictures VALUES (?, ?)", (image_checksum, image_jpeg))
        self._database.execute(
            """INSERT INTO lessons VALUES (:id, :origin, coalesce(
                (SELECT number FROM lessons WHERE origin = :origin), (SELECT max(number) + 1 FROM lessons), 1
            ), :change_id, :kind, :word, :positive, :evidence, :picture, :gathered_for, NULL)""",
            {**serialization.to_row(lesson), "change_id": change_id, "picture": image_checksum},
        )
        self._database.execute(f"{schema.UPDATE_LESSON_CHECKSUMS_SQL} WHERE id = ?", (lesson.id,))
        if lesson.appearance:
            self.add_appearance(lesson.id, lesson.appearance)

    def _read_lesson(self, lesson_id: str, encoder: str | None) -> Lesson:
        query = "SELECT * FROM lessons LEFT JOIN appearances ON lesson_id = id AND encoder = ? WHERE id = ?"
        return serialization.from_row(self._database.execute(query, (encoder, lesson_id)).fetchall()[0])
