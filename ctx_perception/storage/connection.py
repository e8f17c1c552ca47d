"""Opens a memory file after verifying its application id, its integrity, and that its schema executes no code."""

from __future__ import annotations

import os
import re
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ctx_perception.common.text_normalization import normalize_text
from ctx_perception.errors import StoreError
from ctx_perception.storage import schema, serialization

IN_MEMORY_PATH = Path(":memory:")
OWNER_ONLY_FILE_MODE = 0o600
BUSY_TIMEOUT_S = 10
_DATA_ONLY_TABLE_PATTERN = re.compile(r"CREATE TABLE (?!.*\bAS\b)", re.IGNORECASE | re.DOTALL)
_CORRUPTION_PATTERN = re.compile("malformed|no such |decode|unsupported file")


@contextmanager
def translate_storage_errors(path: Path) -> Iterator[None]:
    """Convert SQLite, OS and Unicode errors to a StoreError that names `path` and identifies corruption."""
    try:
        yield
    except (sqlite3.Error, OSError, UnicodeError) as error:
        if isinstance(error, sqlite3.DataError) or _CORRUPTION_PATTERN.search(str(error)):
            recovery_hint = "`ctx-perception memory salvage` copies the lessons that are whole"
            raise StoreError(
                f"the memory file {path} is damaged ({error}) and was left as it is; {recovery_hint}"
            ) from error
        raise StoreError(f"the memory file {path} cannot be used: {error}") from error


def open_database(path: Path, read_only: bool) -> tuple[sqlite3.Connection, bool]:
    """Open or create the database at `path`, verify it, and migrate it to the current schema.

    Returns:
        The connection, and whether it is to an in-memory copy. A copy is migrated if the file must not be modified.
    """
    if path != IN_MEMORY_PATH and not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=OWNER_ONLY_FILE_MODE)
    database, is_in_memory_copy = create_connection(path), False
    try:
        version = read_schema_version(database, path)
        if (integrity_result := database.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DataError(integrity_result.splitlines()[-1])
        database.execute("PRAGMA synchronous = EXTRA")  # Commits must survive power loss.
        if version == schema.SCHEMA_VERSION:
            _verify_rows(database)
        else:
            if not is_writable(path) or (read_only and version):
                with closing(database) as file_database:
                    database, is_in_memory_copy = create_connection(IN_MEMORY_PATH), True
                    file_database.backup(database)
            _migrate_and_verify(database)
        database.execute(schema.CREATE_ACTIVE_LESSONS_VIEW_SQL)
        database.execute("PRAGMA foreign_keys = ON")
        if path != IN_MEMORY_PATH and is_writable(path) and not (read_only and version):
            _limit_permissions(path)
    except BaseException:
        database.close()
        raise
    return database, is_in_memory_copy


def create_connection(path: Path) -> sqlite3.Connection:
    """Connect in autocommit mode, register the schema's SQL functions and set the security pragmas."""
    database = sqlite3.connect(path, timeout=BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False)
    database.row_factory = sqlite3.Row
    database.create_function("digest", -1, schema.compute_checksum)
    database.create_function("plain", 1, normalize_text)
    for pragma in ("trusted_schema = OFF", "ignore_check_constraints = ON", "secure_delete = ON"):
        database.execute(f"PRAGMA {pragma}")
    return database


def read_pragma(database: sqlite3.Connection, name: str) -> int:
    """Return the value of the integer pragma `name`."""
    return int(database.execute(f"PRAGMA {name}").fetchone()[0])


def is_writable(path: Path) -> bool:
    """Return whether `path` is writable. The owner write bit also applies to root, as which containers often run."""
    return path == IN_MEMORY_PATH or (os.access(path, os.W_OK) and bool(path.stat().st_mode & stat.S_IWUSR))


def read_schema_version(database: sqlite3.Connection, path: Path) -> int:
    """Validate the schema and return its version, which is 0 for an empty file.

    Raises:
        StoreError: The file belongs to another application or a newer release, or has an unexpected schema object.
            Triggers, views and generated columns are rejected before they can execute.
        sqlite3.DataError: A table or index of the current schema is missing or altered.
    """
    with database:
        database.execute("BEGIN")
        statements = database.execute("SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
        application_id, version = read_pragma(database, "application_id"), read_pragma(database, "user_version")
    if not statements:
        return 0
    if application_id != schema.APPLICATION_ID or version < 1:
        raise StoreError(f"{path} is another program's database; choose another memory file")
    if version > schema.SCHEMA_VERSION:
        raise StoreError(f"{path} was written by a newer release of ctx_perception; upgrade to open it")
    for object_type, name, sql in statements:
        is_legacy_view = (object_type, name) == ("view", schema.LEGACY_VIEW_NAME)
        if not (sql in schema.SCHEMA_STATEMENTS or is_legacy_view or _DATA_ONLY_TABLE_PATTERN.match(str(sql))):
            raise StoreError(f"{path} contains the unexpected {object_type} {name!r}; nothing in it was run")
    if version == schema.SCHEMA_VERSION and not set(schema.SCHEMA_STATEMENTS) <= {sql for _, _, sql in statements}:
        raise sqlite3.DataError(f"its tables do not match schema version {version}")
    return version


def _verify_rows(database: sqlite3.Connection) -> None:
    """Verify row checksums and foreign keys. SQLite's integrity check covers page structure, not row content."""
    for table, checksum_expression in schema.CHECKSUM_EXPRESSIONS.items():
        if database.execute(f"SELECT 1 FROM {table} WHERE digest IS NOT {checksum_expression} LIMIT 1").fetchall():
            raise sqlite3.DataError(f"checksum mismatch in table {table}")
    if database.execute("PRAGMA foreign_key_check").fetchall():
        raise sqlite3.DataError("a foreign key refers to a missing row")


def _migrate_and_verify(database: sqlite3.Connection) -> None:
    """Migrate atomically. The version is read again under the write lock, in case another process migrated first."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        schema.migrate_schema(database, read_pragma(database, "user_version"))
        _verify_rows(database)
        for row in database.execute("SELECT * FROM lessons LEFT JOIN appearances ON lesson_id = id"):
            serialization.from_row(row)


def _limit_permissions(path: Path) -> None:
    """Restrict a world-readable file, such as a copy, to its owner. Group-only access is deliberate and is kept."""
    if (mode := path.stat().st_mode) & stat.S_IROTH:
        with suppress(OSError):  # Another user may own the file, or the file system may lack permission bits.
            path.chmod(mode & OWNER_ONLY_FILE_MODE)
